"""A few rows with what was read from them, so that a person sees a misreading at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from numeral_arith.analysis.answers.answer_files import Batch
from numeral_arith.analysis.answers.tally import OUTCOMES, outcome_codes

_EACH = 3
_WRONG = 12
_SHOWN_CHARACTERS = 200


class Examples:
    def __init__(self) -> None:
        self._by_kind: dict[str, list[dict[str, Any]]] = {kind: [] for kind in (*OUTCOMES, "disputed")}
        self._not_right: list[dict[str, Any]] = []

    def add(self, table: pa.Table, batch: Batch, disputed: Sequence[int]) -> None:
        """`disputed` are the rows that the table's own marks judge otherwise."""
        codes = outcome_codes(table)

        def row(index: int) -> dict[str, Any]:
            read = {name: shown(table[name][index].as_py()) for name in ("a", "operation", "b", "answer", "prediction")}
            output = shown(batch.cells["prediction"][index].strip())
            return read | {"output": output, "row": batch.numbers[index], "outcome": OUTCOMES[codes[index]]}

        for code, (kind, kept) in enumerate(self._by_kind.items()):
            indices = disputed if kind == "disputed" else np.flatnonzero(codes == code)[:_EACH].tolist()
            kept += map(row, indices[: _EACH - len(kept)])
        self._not_right += map(row, np.flatnonzero(codes)[: _WRONG - len(self._not_right)].tolist())

    def summary(self) -> dict[str, Any]:
        rows = [row for kept in self._by_kind.values() for row in kept]
        distinct = [row for index, row in enumerate(rows) if row not in rows[:index]]
        distinct.sort(key=lambda row: OUTCOMES.index(row["outcome"]))
        return {"examples": distinct, "wrong_examples": self._not_right}


def shown(text: str | None) -> str | None:
    """The end of a long text, where its answer is. JSON can hold half a character, which no file can."""
    return (
        text and ("..." * (len(text) > _SHOWN_CHARACTERS) + text[-_SHOWN_CHARACTERS:]).encode(errors="replace").decode()
    )
