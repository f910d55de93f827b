"""Which rows a held-out score counts. Every score of a trained model is divided up here, and nowhere else.

A split's own name stands for its unseen rows. Those that occur in training are scored apart, as `SPLIT_seen`. Where
order is no matter, a *mirror* of a training row has the same operands in another order. With `_nomirror` it counts as
seen. Without, it stays in its split, and `SPLIT_nomirror` is the score without such rows. What a run's
ancestors trained on counts as its own.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.groups import Group, groups_of
from numeral_arith.dataset_builder.problems import Problems, in_any_order
from numeral_arith.dataset_builder.randomness import Ints, hashed
from numeral_arith.dataset_builder.tasks.task import Task, without_spaces
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.runs.group_order import Drawn, GroupOrder
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.settings.groups import RunSettings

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
    # Those of its parent, its parent's parent and so on.
    ancestors: tuple["TrainingRows", ...] = ()

    @classmethod
    def of(
        cls, corpus: Corpus, settings: RunSettings, trained: Mapping[str, Any], ancestors: Iterable["TrainingRows"] = ()
    ) -> "TrainingRows":
        """From what a run has recorded of its training."""
        return cls(corpus, RowOrder(settings, trained), trained["train"]["rows"], trained.get("drawn"), (*ancestors,))

    @property
    def longest(self) -> int:
        """The most digits of an operand that the run or an ancestor was to train on."""
        return max(own.corpus.longest for own in (self, *self.ancestors))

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
            order, rows = GroupOrder(group, self.order), math.ceil(self.rows * group.share)
            expected = Drawn(rows=rows, place=order.start + (self.rows if group.holds else rows))
            yield order, self.drawn[group.name] if self.drawn else expected

    def training_set(self) -> Iterator[Problems]:
        """Without its ancestors'."""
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
        found = self._matches(problems, self.training_set())
        for ancestor in self.ancestors:
            rows, own = _as_in(ancestor.corpus, self.corpus.task, problems)
            found[:, rows] |= ancestor._matches(own, map(_spaceless, ancestor.training_set()))
        same, mirrored = found
        seen = same | mirrored if self.corpus.config.nomirror else same
        return {"seen": seen, "mirrored": mirrored & ~seen}

    def _matches(self, problems: Problems, training_set: Iterable[Problems]) -> Flags:
        """Which of these problems are in it, and which in any order. Only their own hashes are kept in memory."""
        mixed_in = (self.corpus.given[split].longest() for split in self.corpus.config.mixed_files)
        if not len(problems) or np.maximum(*problems.digits()).min() > max([self.corpus.longest, *mixed_in]):
            return np.zeros((2, len(problems)), bool)
        if self.corpus.is_text:
            problems = self.corpus.task.written(problems)
        kinds = (_keys, _keys_in_any_order) if self.corpus.task.commutes else (_keys,)
        wanted = [np.unique(keys_of(problems), return_inverse=True) for keys_of in kinds]
        found = [np.zeros(len(keys), bool) for keys, _ in wanted]
        for part in training_set:
            for keys_of, (keys, _), flags in zip(kinds, wanted, found, strict=True):
                trained = keys_of(part)
                places = np.searchsorted(keys, trained) % len(keys)
                flags[places[keys[places] == trained]] = True
        matches = [flags[inverse] for flags, (_, inverse) in zip(found, wanted, strict=True)]
        return np.array([matches[0], matches[-1]])


def _as_in(corpus: Corpus, task: Task, problems: Problems) -> tuple[Ints, Problems]:
    """Which of a task's problems another corpus could hold, and those in its form. Spaces make no difference."""
    every = np.arange(len(problems))
    if corpus.is_text:
        return every, _spaceless(task.written(problems))
    form = without_spaces(corpus.task.prompt or "")
    if problems.prompts is None:
        rows = every if without_spaces(task.prompt or "") == form else every[:0]
        return rows, problems[rows]
    fits = re.compile(f"([0-9]{{1,{MAX_DIGITS}}})".join(map(re.escape, form.split("{}")))).fullmatch
    matches = [fits(without_spaces(prompt)) for prompt in problems.prompts]
    operands = [list(map(int, match.groups())) for match in matches if match]
    return np.flatnonzero(list(map(bool, matches))), Problems.of(operands, corpus.task.operand_count)


def _spaceless(problems: Problems) -> Problems:
    if problems.prompts is None:
        return problems
    return replace(
        problems, prompts=np.array([without_spaces(own) if " " in own else own for own in problems.prompts], object)
    )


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
