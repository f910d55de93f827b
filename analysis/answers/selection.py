"""Which rows are answers to score: those that `--where` keeps, without totals, failed requests and repeats."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numeral_arith.analysis.answers.columns import candidates
from numeral_arith.analysis.answers.notes import Notes
from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.errors import InputError
from numeral_arith.tables.blocks import Block, Cell
from numeral_arith.tables.names import column_named, key, leaf
from numeral_arith.tables.numbers import read_stated

Conditions = str | Iterable[str] | Mapping[str, Any] | None

_TOTAL = re.compile(r"(?i)[ *]*+(?:(?:[\w.-]++ ){0,3}?(?:sub)?totals?|summe|gesamt|totale?)[ :*]*+")
# These also name tasks and splits, so only a row at the end that has one to itself is a summary.
_STATISTIC = re.compile(r"(?i)[ *]*+(?:sum|mean|average|avg|median|overall|accuracy|count|all)[ :*]*+")
_LAST_ROWS = 5


class Where:
    """Conditions like `kind=int` or `model!=old`. Several values for one column keep a row that has any of them."""

    def __init__(self, conditions: Conditions) -> None:
        self._values: dict[tuple[str, bool], set[str]] = defaultdict(set)
        self.seen: dict[str, list[str]] = {}
        if isinstance(conditions, Mapping):
            for name, values in conditions.items():
                several = isinstance(values, list | tuple | set)
                self._values[str(name), True] = {_plain(str(value)) for value in (values if several else [values])}
            return
        for text in [conditions] if isinstance(conditions, str) else conditions or ():
            if not (match := re.fullmatch(r"(?s)(.+?)(!=|==?)(.*)", text)):
                raise InputError(f"--where takes COLUMN=VALUE or COLUMN!=VALUE, such as kind=int, not {text!r}")
            self._values[match[1].strip(), match[2] != "!="].add(_plain(match[3]))

    @property
    def columns(self) -> list[str]:
        return [name for name, _ in self._values]

    def __call__(self, block: Block, names: Sequence[str]) -> Block:
        for (name, wanted), values in self._values.items():
            cells = [str(cell or "") for cell in block.column(column_named(name, names))]
            kept = {text: (_plain(text) in values) == wanted for text in dict.fromkeys(cells)}
            self.seen.setdefault(name, list(kept)[:8])
            block = block.without(index for index, text in enumerate(cells) if not kept[text])
        return block


class OtherRows:
    """Finds the rows of a table that are not a model's answer to a problem, and notes each."""

    def __init__(self, columns: Mapping[str, str], names: Sequence[str], notes: Notes) -> None:
        self._columns, self._names, self._notes = columns, names, notes
        # The filter under which each of lm-evaluation-harness's replies was first logged.
        self._filters: dict[int, Cell] = {}

    def drop(self, block: Block, is_last: bool) -> Block:
        for reason, find in (
            ("a total or summary", lambda block: self._summaries(block, is_last)),
            ("a failed request", self._failures),
            ("the same reply under another filter (--where filter=NAME chooses one)", self._repeats),
        ):
            indices = find(block)
            self._notes.count(f"Left out as {reason}", [block.numbers[index] for index in indices])
            block = block.without(indices)
        self._check_missing(block)
        return block

    def _summaries(self, block: Block, is_last: bool) -> list[int]:
        roles = [name for role, name in self._columns.items() if role != "group"]
        own = (self._columns["prediction"], self._columns.get("operation"))
        labels = [name for name in self._names[:2] if name not in own]
        found: set[int] = set()
        for cells in map(block.column, labels):
            words = Counter(cell for cell in cells if type(cell) is str and not cell.isdecimal())
            # A word that most rows have is the name of a task or a model.
            totals = {word for word in words if _TOTAL.fullmatch(word) and 2 * words[word] <= len(block)}
            if is_last:
                last = [str(cell) for cell in cells[-_LAST_ROWS:][::-1]] if len(block) > 2 else []
                for word in last:
                    if words[word] != 1 or not (word in totals or _STATISTIC.fullmatch(word)):
                        break
                    totals.add(word)
            found.update(index for index, cell in enumerate(cells if totals else ()) if str(cell) in totals)
        if is_last and self._ends_in_bare_sums(block):
            found.add(len(block) - 1)
        if None in (first := block.column(roles[-1])):
            # A record with none of the fields, such as the settings or the scores of a run.
            columns = list(map(block.column, roles))
            lacking = (index for index, cell in enumerate(first) if cell is None)
            found.update(index for index in lacking if all(column[index] is None for column in columns))
        return sorted(found)

    def _ends_in_bare_sums(self, block: Block) -> bool:
        """Whether the last row has no label or no prediction, and each of its operands adds up those above it."""
        if "a" not in self._columns or len(block) < 3:
            return False
        if block.column(self._names[0])[-1] and block.column(self._columns["prediction"])[-1]:
            return False
        for name in (self._columns["a"], self._columns["b"]):
            texts = [read_stated(str(cell)) or "" for cell in block.column(name)]
            if not all(0 < len(text) <= MAX_DIGITS for text in texts) or sum(map(int, texts[:-1])) != int(texts[-1]):
                return False
        return True

    def _failures(self, block: Block) -> list[int]:
        # A batch interface's replies, or Inspect AI's samples.
        if "custom_id" not in self._names and "error.traceback" not in block.names:
            return []
        errors = [block.column(name) for name in block.names if "error" in name.split(".")]
        statuses = [block.column(name) for name in block.names if name in ("response.status_code", "result.type")]
        return [
            index
            for index, text in enumerate(block.column(self._columns["prediction"]))
            if not text
            and (
                any(column[index] for column in errors)
                or any(column[index] not in (None, "", "200", "succeeded") for column in statuses)
            )
        ]

    def _repeats(self, block: Block) -> list[int]:
        """lm-evaluation-harness logs a problem once for each way in which it filters the reply."""
        if not {"doc_id", "filter"} <= set(self._names) or self._columns.get("group") == "filter":
            return []
        identity = [
            "doc_id",
            *(name for role, name in self._columns.items() if role in ("reference", "problem", "group")),
        ]
        problems = zip(*(map(str, block.column(name)) for name in identity), strict=True)
        return [
            index
            for index, (problem, own) in enumerate(zip(problems, block.column("filter"), strict=True))
            if self._filters.setdefault(hash(problem), own) != own
        ]

    def _check_missing(self, block: Block) -> None:
        """An empty prediction is a wrong answer, unless the row has its answer under another name."""
        name = self._columns["prediction"]
        cells = block.column(name)
        # The other answers in a file of `probe` are its worked examples.
        if all(cells) or {"scenario", "cut_off"} <= set(self._names):
            return
        # A table with marks has read its answers already, and keeps the raw text beside those that it could not.
        free = [] if "marks" in self._columns else [own for own in block.names if own not in self._columns.values()]
        for other in {one for own in free for one in candidates("prediction", [own], block.names)}:
            pairs = [(bool(own), bool(theirs)) for own, theirs in zip(cells, block.column(other), strict=True)]
            if (False, True) in pairs and (True, True) not in pairs:
                raise InputError(
                    f"row {block.numbers[pairs.index((False, True))]} has nothing in {name!r} but has {other!r}; give "
                    f"them one name, or score one with --prediction_column {other} --where '{other}!='"
                )
        lacking = [number for number, cell in zip(block.numbers, cells, strict=True) if cell is None]
        self._notes.count(f"Counted as no number, for lack of the field {name!r}", lacking)


def where_hint(block: Block, index: int, name: str, columns: Mapping[str, str]) -> str:
    """A `--where` that leaves out a row: by a column that tells its kind if there is one, or else by its value."""
    kinds = [own for own in block.names[:20] if own not in columns.values() or own == columns.get("operation")]
    for own in sorted(kinds, key=lambda own: own != name):
        cells = list(map(str, block.column(own)))
        usual = next((text for text, _ in Counter(cells).most_common(2) if text != cells[index]), "")
        is_a_kind = own == name or (2 * cells.count(usual) >= len(cells) and leaf(own) != "id")
        if is_a_kind and re.fullmatch(r"[A-Za-z+][\w+.-]{0,30}", usual) and key(usual) not in ("true", "false", "none"):
            return f"{own}={usual}"
    value = str(block.column(name)[index] or "")
    return f"{name}!={value}" if len(value) <= 40 and "\n" not in value else "COLUMN=VALUE"


def _plain(text: str) -> str:
    """A table may hold 3.0 or TRUE where the user types 3 or true."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text.strip().casefold())
