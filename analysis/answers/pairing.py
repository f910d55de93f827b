"""`score A B`: find the problems that two tables of answers share, and compare the tables on those."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from numeral_arith.analysis.answers.answer_files import Batch
from numeral_arith.analysis.answers.joining import ID_NAMES
from numeral_arith.analysis.answers.significance import paired_test
from numeral_arith.analysis.answers.tally import Tally
from numeral_arith.errors import InputError
from numeral_arith.metrics.percentages import percent
from numeral_arith.tables.names import named_like
from numeral_arith.tables.reading import Source

_LEVEL = 0.05
# A row's group and its problem.
Place = tuple[str, Hashable]


class JudgedRows:
    """One table's rows, held in memory without their replies."""

    def __init__(self, name: str) -> None:
        self.name = name
        # What `score` gives for the table alone.
        self.scores: dict[str, Any] = {}
        # For each way to tell problems apart, from the surest down: each row's key, or None if it has none.
        self.keys: dict[str, list[Hashable]] = {way: [] for way in ("operands", "text", "id", "order")}
        self.answers: list[str] = []
        self._groups: list[str] = []
        # The samples that one row of the file holds share its number.
        self._order: dict[int, int] = {}
        self._tables: list[pa.Table] = []

    def add(self, batch: Batch, table: pa.Table, groups: Mapping[str, list[int]]) -> None:
        a, b, answers = (table[name].to_pylist() for name in ("a", "b", "answer"))
        blank = [""] * len(table)
        ids = next(map(batch.block.column, named_like(ID_NAMES, batch.block.names, nested=False)), blank)
        self.keys["operands"] += [problem if all(problem) else None for problem in zip(a, b, answers, strict=True)]
        self.keys["text"] += [hash(text.strip()) if text else None for text in batch.cells.get("problem", blank)]
        self.keys["id"] += [str(cell).strip() if cell else None for cell in ids]
        self.keys["order"] += [self._order.setdefault(number, len(self._order)) for number in batch.numbers]
        labels = {index: label for label, indices in groups.items() for index in indices}
        self._groups += [labels.get(index, "") for index in range(len(table))]
        self.answers += answers
        self._tables.append(table)

    @property
    def table(self) -> pa.Table:
        return pa.concat_tables(self._tables, promote_options="default")

    def places(self, way: str) -> dict[Place, list[int]]:
        """The rows of each, without those that were cut off."""
        rows = defaultdict(list)
        for index in np.flatnonzero(~self.table["cut_off"].to_numpy()).tolist():
            rows[self._groups[index], self.keys[way][index]].append(index)
        return rows


def short_names(first: Source, second: Source) -> Sequence[str]:
    """
    >>> short_names("runs/old/answers.jsonl", "runs/new/answers.jsonl"), short_names("a.csv", [])
    (['old', 'new'], ['first', 'second'])
    """
    if isinstance(first, str | PathLike) and isinstance(second, str | PathLike):
        for names in zip(*(reversed(Path(path).absolute().parts) for path in (first, second)), strict=False):
            if names[0] != names[1]:
                return list(names)
    return ["first", "second"]


def compared(first: JudgedRows, second: JudgedRows) -> dict[str, Any]:
    sides, way = (first, second), _way_to_pair(first, second)
    places = [side.places(way) for side in sides]
    if not (shared := [place for place in places[0] if place in places[1]]):
        raise InputError(f"{first.name} and {second.name} have no problem in common that both answer in full")
    by_group: dict[str, list[Place]] = defaultdict(list)
    for place in shared:
        by_group[place[0]].append(place)
    by_group.pop("", None)

    def measured(chosen: Sequence[Place]) -> tuple[dict[str, float], list[dict[str, Any]]]:
        shares, scores = zip(*map(_on, sides, places, (chosen, chosen)), strict=True)
        return paired_test(*shares), list(scores)

    test, scores = measured(shared)
    groups = {label: measured(own) for label, own in by_group.items()}
    models, notes = {}, []
    for index, side in enumerate(sides):
        own_groups = {
            label: _with_cut_offs(own[index], side.scores["groups"][label]) for label, (_, own) in groups.items()
        }
        extras = {"columns": side.scores["columns"], "groups": own_groups}
        models[side.name] = _with_cut_offs(scores[index], side.scores) | extras
        notes += [f"{side.name}: {note}" for note in side.scores["notes"]]
        if alone := side.scores["rows"] - scores[index]["rows"]:
            notes.append(
                f"{side.name}: Left out, since the other has no whole reply to the problem: "
                f"{alone:,} of {side.scores['rows']:,} rows"
            )
    return {
        "verdict": _verdict(test, first.name, second.name),
        "paired": test,
        "paired_by": way,
        "groups": {label: own for label, (own, _) in groups.items()},
        "models": models,
        "notes": notes,
    }


def _with_cut_offs(shared: dict[str, Any], whole: Mapping[str, Any]) -> dict[str, Any]:
    """No reply that was cut off is paired, so their count is that of the whole table."""
    return shared | {"outcomes": shared["outcomes"] | {"cut_off": whole["outcomes"]["cut_off"]}}


def _way_to_pair(first: JudgedRows, second: JudgedRows) -> str:
    """A key will do if every row has one, the tables share some, and rows that share one have the same true answer."""
    sides = (first, second)
    for way in first.keys:
        if any(None in side.keys[way] for side in sides):
            continue
        if way == "operands":
            return way
        # Rows that one table lacks would shift the rest.
        if way == "order" and first.keys[way][-1] != second.keys[way][-1]:
            break
        shared = set(first.keys[way]) & set(second.keys[way])
        truths = {
            pair for side in sides for pair in zip(side.keys[way], side.answers, strict=True) if pair[0] in shared
        }
        if shared and len(truths) == len(shared):
            return way
    raise InputError(
        f"cannot pair the rows of {first.name} and {second.name}: they share no operands, problems or ids, "
        "and their true answers are not the same row by row"
    )


def _on(
    side: JudgedRows, rows: Mapping[Place, list[int]], chosen: Sequence[Place]
) -> tuple[np.ndarray, dict[str, Any]]:
    """The share of each problem's rows that is right, and the scores of those rows. Groups may repeat a problem."""
    numbers: dict[Hashable, int] = {}
    problems = [numbers.setdefault(place[1], len(numbers)) for place in chosen for _ in rows[place]]
    table = side.table.take([index for place in chosen for index in rows[place]])
    tally = Tally()
    tally.add(table, scattered=False)
    shares = np.bincount(problems, table["exact_match"].to_numpy()) / np.bincount(problems)
    return shares, tally.summary(len(shares))


def _verdict(test: Mapping[str, float], first: str, second: str) -> str:
    sign = 1 if test["difference"] >= 0 else -1
    lead, low, high = abs(test["difference"]), *sorted(sign * test[end] for end in ("low", "high"))
    chance = "p < 0.0001" if test["p_value"] < 1e-4 else f"p = {test['p_value']:.2g}"
    figures = (
        f"by {percent(lead)} points of exact match on {test['problems']:,} problems "
        f"(95 % interval {percent(low)} to {percent(high)}, {chance})"
    )
    ahead = first if sign > 0 else second
    if test["p_value"] < _LEVEL:
        return f"{ahead} does better, {figures}."
    return f"No clear difference: {f'{ahead} leads' if lead else 'they differ'} {figures}."
