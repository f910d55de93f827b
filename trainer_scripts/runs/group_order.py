"""The order in which a run reads each of its groups. How far it has read then tells which rows it has trained on."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TypedDict

import numpy as np

from numeral_arith.dataset_builder.groups import Group
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.dataset_builder.sources.source import Source
from numeral_arith.trainer_scripts.runs.row_order import RowOrder

_BLOCK_ROWS, _DRAWN_BLOCK_ROWS = 2**13, 2**10
# A group that picks its rows out of a stream may keep one in a hundred, and each block has a fixed cost.
_PICKED_BLOCK_ROWS = 2**16


class Drawn(TypedDict):
    """What a run has taken from one group."""

    rows: int
    # Where it goes on in the group's order. This is ahead of `rows` where problems of other groups lie in between.
    place: int


class GroupOrder:
    """It has no end: a stream goes on, and stored rows are shuffled anew for each pass."""

    def __init__(self, group: Group, order: RowOrder) -> None:
        self.group, self._order, corpus = group, order, group.corpus
        rows = _PICKED_BLOCK_ROWS if group.holds and not corpus.train_rows else _BLOCK_ROWS
        self._block_rows = corpus.rows_at_once(_DRAWN_BLOCK_ROWS if corpus.task.draw else rows)
        self.start: int = order.start.of_group(group.name)["place"]
        self._pass: tuple[int, Ints] | None = None

    @cached_property
    def _stored(self) -> Problems | None:
        rows = self.group.corpus.train_rows
        return self.group.own(self.group.corpus.source.train(rows)) if rows else None

    def blocks(self, start: int, stop: int | None = None) -> Iterator[tuple[Problems, Ints]]:
        """The group's problems between two places, some at a time, with the place of each."""
        while stop is None or start < stop:
            end = start - start % self._block_rows + self._block_rows
            places = np.arange(start, min(end, stop or end))
            start += len(places)
            problems, places = self._at(places)
            if len(problems):
                yield problems, places

    def training_set(self, drawn: Drawn) -> Iterator[Problems]:
        """All that the run could have seen."""
        if self._stored is None or (self._order.is_cut_short and drawn["rows"] < len(self._stored)):
            yield from (problems for problems, _ in self.blocks(self.start, drawn["place"]))
        elif drawn["rows"]:
            yield self._stored

    def first(self, drawn: Drawn, limit: int) -> list[Problems]:
        """The first rows that the run read, within one pass."""
        parts, end_of_pass = [], self.start + len(self._stored) if self._stored else drawn["place"]
        for problems, _ in self.blocks(self.start, min(drawn["place"], end_of_pass)):
            parts.append(problems[:limit])
            if (limit := limit - len(parts[-1])) <= 0:
                break
        return parts

    def _at(self, places: Ints) -> tuple[Problems, Ints]:
        if self._stored is not None:
            passes, indices = np.divmod(places, len(self._stored))
            parts = np.split(indices, np.flatnonzero(np.diff(passes)) + 1)
            rows = [self._shuffled(number)[part] for number, part in enumerate(parts, int(passes[0]))]
            return self._stored[np.concatenate(rows)], places
        first = self._order.stream_start + int(places[0])
        problems = _streamed(self.group.corpus.source, first, first + len(places))
        is_own = self.group.holds(problems) if self.group.holds else slice(None)
        return problems[is_own], places[is_own]

    def _shuffled(self, number: int) -> Ints:
        if self._pass is None or self._pass[0] != number:
            self._pass = number, self._order.epoch(number, len(self._stored or ()))
        return self._pass[1]


@lru_cache(maxsize=32)
def _streamed(source: Source, start: int, stop: int) -> Problems:
    """A task's groups each pick their rows from the same blocks of its stream."""
    return source.stream(start, stop)
