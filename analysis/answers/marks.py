"""A table's own marks of right and wrong, beside ours."""

from collections.abc import Collection, Sequence
from typing import Any

from numeral_arith.tables.blocks import Block, Cell
from numeral_arith.tables.names import leaf

_NAMES = ("exactmatch", "iscorrect", "correct", "correctness", "em", "acc", "accuracy", "passed", "score", "reward")
_MARKS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "y", "correct", "right", "pass", "c"), True),
    **dict.fromkeys(("0", "0.0", "false", "no", "n", "incorrect", "wrong", "fail", "i"), False),
}
_NAMED_ROWS = 3


def are_marks(cells: Sequence[Cell]) -> bool:
    texts = {
        str(text).strip().casefold() for cell in cells for text in (cell if isinstance(cell, list) else [cell]) if text
    }
    return bool(texts) and texts <= _MARKS.keys()


def marks_column(block: Block, taken: Collection[str]) -> str | None:
    named = (name for usual in _NAMES for name in block.names if _stem(name) == usual and name not in taken)
    return next((name for name in named if are_marks(block.column(name))), None)


def _stem(name: str) -> str:
    """A name may go on to say who marked, as `exact_match,strict-match` and Inspect AI's `scores.match.value` do."""
    if name.startswith("scores.") and name.endswith(".value"):
        return "score"
    return next((start for start in ("exactmatch", "correctness") if leaf(name).startswith(start)), leaf(name))


class MarkTally:
    def __init__(self) -> None:
        self._rows = self._right = self._differing = 0
        self._first: list[int] = []

    def add(self, numbers: Sequence[int], cells: Sequence[Cell], exact: Sequence[bool | None]) -> list[int]:
        """Return the indices of the rows that we mark otherwise. Those for which we have no mark are left out."""
        marks = [
            None if ours is None else _MARKS.get(str(cell).strip().casefold())
            for cell, ours in zip(cells, exact, strict=True)
        ]
        differing = [index for index, mark in enumerate(marks) if mark is not None and mark != exact[index]]
        self._rows += len(marks) - marks.count(None)
        self._right += marks.count(True)
        self._differing += len(differing)
        self._first = [*self._first, *(numbers[index] for index in differing[:_NAMED_ROWS])][:_NAMED_ROWS]
        return differing

    def summary(self) -> dict[str, Any]:
        return {"rows": self._rows, "right": self._right, "disagreements": self._differing, "first_rows": self._first}
