"""Which rows a held-out score counts. Every score of a trained model is divided up here, and nowhere else.

A split's own name stands for its unseen rows. Those that occur in training are scored apart, as `SPLIT_seen`. Where
order is no matter, a *mirror* of a training row has the same operands in another order. With `_nomirror` it counts as
seen. Without, it stays in its split, and `SPLIT_nomirror` is the score without such rows.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.groups import Group, groups_of
from numeral_arith.dataset_builder.problems import Problems, in_any_order
from numeral_arith.dataset_builder.randomness import hashed
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.runs.group_order import Drawn, GroupOrder
from numeral_arith.trainer_scripts.runs.row_order import RowOrder

SEEN, NOMIRROR = "_seen", "_nomirror"
Flags = NDArray[np.bool_]
Keys = NDArray[np.uint64]


@dataclass(frozen=True)
class TrainingRows:
    """Those of a run that has read `rows` of its corpus, over all epochs."""

    corpus: Corpus
    order: RowOrder
    rows: int
    # What it has taken from each group, if it draws from groups. Before training, each counts as read to the end.
    drawn: Mapping[str, Drawn] | None = None

    @cached_property
    def groups(self) -> list[Group]:
        return groups_of(self.corpus, self.order.by_difficulty) if self.order.draws_groups else []

    def problems(self, split: str, limit: int | None) -> Problems:
        if split != "train":
            return self.corpus.problems(split, limit)
        if not self.groups or (limit is None and self.corpus.config.is_stream):
            return self.order.problems(self.corpus, self.rows, limit)
        parts = []
        for order, drawn in self._group_orders():
            group, wanted = order.group, math.ceil(drawn["rows"] * min(1, (limit or self.rows) / self.rows))
            for own in (group.as_in(self.corpus, own) for own in order.first(drawn, wanted)):
                parts.append(replace(own, answers=np.array(group.corpus.task.answers(own).to_pylist(), object)))
        problems = Problems.join(parts)
        return problems[hashed(0, np.arange(len(problems))).argsort()[:limit]]

    def _group_orders(self) -> Iterator[tuple[GroupOrder, Drawn]]:
        for group in self.groups:
            rows = math.ceil(self.rows * group.share)
            drawn = self.drawn[group.name] if self.drawn else Drawn(rows=rows, place=self.rows if group.holds else rows)
            yield GroupOrder(group, self.order), drawn

    def _training_set(self) -> Iterator[Problems]:
        if not self.groups:
            yield from self.order.training_set(self.corpus, self.rows)
        for order, drawn in self._group_orders():
            yield from (order.group.as_in(self.corpus, part) for part in order.training_set(drawn))

    def unseen(self, split: str, limit: int | None) -> Problems:
        """For what needs a held-out score, and has no place for any other."""
        problems = self.problems(split, limit)
        return without_seen(split, problems, self.marks(problems))

    def marks(self, problems: Problems) -> dict[str, Flags]:
        """Two columns for a table of these problems: `seen`, and for the other rows `mirrored`."""
        same, mirrored = np.zeros((2, len(problems)), bool)
        mixed_in = (self.corpus.given[split].longest() for split in self.corpus.config.mixed_files)
        if len(problems) and np.maximum(*problems.digits()).min() <= max([self.corpus.longest, *mixed_in]):
            same, mirrored = self._matches(problems)
        seen = same | mirrored if self.corpus.config.nomirror else same
        return {"seen": seen, "mirrored": mirrored & ~seen}

    def _matches(self, problems: Problems) -> list[Flags]:
        """It goes through the training set, and keeps only these problems' hashes in memory."""
        if self.corpus.is_text:
            problems = self.corpus.task.written(problems)
        kinds = (_keys, _keys_in_any_order) if self.corpus.task.commutes else (_keys,)
        wanted = [np.unique(keys_of(problems), return_inverse=True) for keys_of in kinds]
        found = [np.zeros(len(keys), bool) for keys, _ in wanted]
        for part in self._training_set():
            for keys_of, (keys, _), flags in zip(kinds, wanted, found, strict=True):
                trained = keys_of(part)
                places = np.searchsorted(keys, trained) % len(keys)
                flags[places[keys[places] == trained]] = True
        matches = [flags[inverse] for flags, (_, inverse) in zip(found, wanted, strict=True)]
        return [matches[0], matches[-1]]


def without_seen(split: str, problems: Problems, marks: dict[str, Flags]) -> Problems:
    if marks and marks["seen"].all():
        raise all_seen(split)
    return problems[~marks["seen"]] if marks else problems


def all_seen(split: str) -> InputError:
    return InputError(
        f"every {split} problem also occurs in training, so there is no held-out score; without a --{split}_file, "
        "some are held out for you"
    )


def divided(name: str, table: pa.Table) -> dict[str, pa.Table]:
    """The parts of a table with the columns of `marks`, by name. A part without rows is left out."""
    if "seen" not in table.column_names:
        return {name: table}
    unseen = table.filter(pc.invert(table["seen"]))
    parts = {name: unseen}
    if pc.any(unseen["mirrored"]).as_py():
        parts[name + NOMIRROR] = unseen.filter(pc.invert(unseen["mirrored"]))
    parts[name + SEEN] = table.filter(table["seen"])
    return {own: part for own, part in parts.items() if len(part)}


def with_marks(table: pa.Table, marks: dict[str, Any]) -> pa.Table:
    for name, flags in marks.items():
        table = table.append_column(name, pa.array(flags, pa.bool_()))
    return table


def _keys(problems: Problems) -> Keys:
    if problems.prompts is None:
        return hashed(0, *problems.operands)
    return _hashes(list(problems.prompts))


def _keys_in_any_order(problems: Problems) -> Keys:
    """A file's training rows may hold no two mirrors to show that order matters, so the answer is part of the key."""
    if problems.prompts is None:
        return np.sum([hashed(1, column) for column in problems.operands], axis=0, dtype=np.uint64)
    assert problems.answers is not None
    return _hashes(list(zip(map(in_any_order, problems.prompts), problems.answers, strict=True)))


def _hashes(values: list[Any]) -> Keys:
    """Python's own, which hold within one process."""
    return np.array(list(map(hash, values)), np.int64).view(np.uint64)
