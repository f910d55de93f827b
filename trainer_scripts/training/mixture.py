"""A step's rows, drawn from weighted groups.

Weights take effect at the very next step: each group's rows are encoded ahead, but none is chosen ahead. Every rank
holds the same state, and a checkpoint keeps it.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from numeral_arith.dataset_builder.groups import Group
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.randomness import Ints, make_key
from numeral_arith.trainer_scripts.runs.group_order import GroupOrder
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.mixture import CURRICULA, stages_in
from numeral_arith.trainer_scripts.training.text_rows import TextGroup

TEXT = "ordinary text"
Floats = NDArray[np.float64]
# How far each row moves its group's running accuracy.
_RATE = 0.01
# Keeps a group in training that is still out of reach, or that has been learnt.
_FLOOR = 0.003
# The share of the steps by which `staged` has opened a task's last difficulty.
_ALL_OPEN = 0.5


class Mixture:
    def __init__(self, groups: list[Group], order: RowOrder, settings: RunSettings, steps: int) -> None:
        self._names, self._steps, self._seed = [group.name for group in groups], steps, order.seed
        self._queues = [_Queue(partial(_encoded, GroupOrder(group, order))) for group in groups]
        self._curriculum = curriculum = settings.mixture.curriculum
        self._parts, self._shares = np.array([own.part for own in groups]), np.array([own.share for own in groups])
        self._part_stages = np.array(settings.mixture.part_stages(settings.data))
        self._stages = None if curriculum in CURRICULA else np.array(stages_in(curriculum, "curriculum", self._names))
        # Each group's rank within its task, from 0 to 1.
        ranks = np.arange(len(groups)) - np.searchsorted(self._parts, self._parts)
        self._ranks = ranks / np.maximum(1, np.bincount(self._parts)[self._parts] - 1)
        self._rows = np.zeros(len(groups), np.int64)
        self._accuracies = np.zeros(len(groups))
        self._text: _Text | None = None

    def add_text(self, group: TextGroup) -> None:
        """Its rows come on top of a step's problems, so that a run has the same problems with text as without."""
        self._text = _Text(_Queue(group.blocks), group.share, group.rows_for_a_problem)
        self._text.queue.start_at(group.order.start.of_group(TEXT)["place"])

    def __len__(self) -> int:
        return len(self._names)

    @property
    def adapts(self) -> bool:
        return self._curriculum == "adaptive"

    def weights(self, step: int) -> Floats:
        """Each group's share of that step's rows."""
        done = step / max(1, self._steps - 1)
        if self._stages is not None:
            return _between(self._stages, done)
        within, part_shares = self._within_tasks(done), _between(self._part_stages, done)
        totals = np.bincount(self._parts, within)
        if self.adapts:
            # Half of the rows keep to the tasks' weights, or a task that can be guessed would starve the others.
            part_shares = (part_shares + part_shares * totals / (part_shares @ totals)) / 2
        return np.asarray(within * (part_shares / totals)[self._parts])

    def _within_tasks(self, done: float) -> Floats:
        if self.adapts:
            # The variance of a row's outcome, which is greatest halfway through learning.
            return self._shares * (self._accuracies * (1 - self._accuracies) + _FLOOR)
        if self._curriculum == "staged":
            return self._shares * (self._ranks * _ALL_OPEN <= done)
        return np.ones(len(self)) if self._curriculum == "even" else self._shares

    def draw(self, step: int, count: int) -> tuple[Rows, Ints]:
        """The rows, and each one's group, which for text is -1. A group's share is rounded up or down at random."""
        offset = make_key("groups", self._seed, step) % 2**30 / 2**30
        ends = np.minimum(np.cumsum(self.weights(step)) * count + offset, count).astype(np.int64)
        counts = np.diff(ends, prepend=0)
        self._rows += counts
        wanted = ((queue, own) for queue, own in zip(self._queues, counts.tolist(), strict=True) if own)
        parts = [rows for queue, own in wanted for rows in queue.take(own)]
        if self._text:
            parts += self._text.take(int(self._text.rows_for_a_problem * count + offset))
        rows = Rows.join(parts)
        return rows, np.repeat([*range(len(self)), -1], [*counts, len(rows) - count])

    def update(self, rows: Ints, right: Ints) -> None:
        """With how many rows each group had in a step, over all ranks, and how many of them were wholly right."""
        self._accuracies += (1 - (1 - _RATE) ** rows) * (right / np.maximum(1, rows) - self._accuracies)

    def logged(self, step: int) -> dict[str, float]:
        share = self._text.share if self._text else 0
        weights = dict(zip(self._names, (self.weights(step) * (1 - share)).tolist(), strict=True))
        weights |= {TEXT: share} if share else {}
        return {f"weights/{name}": round(weight, 5) for name, weight in weights.items()}

    def state(self) -> dict[str, Any]:
        """For each group, what has been `Drawn`, and under an adaptive curriculum its running accuracy."""
        text = self._text and {"rows": self._text.rows, "tokens": self._text.tokens, "place": self._text.queue.place}
        return {
            name: {"rows": int(rows), "place": queue.place} | ({"accuracy": float(accuracy)} if self.adapts else {})
            for name, rows, queue, accuracy in zip(self._names, self._rows, self._queues, self._accuracies, strict=True)
        } | ({TEXT: text} if text else {})

    def restore(self, state: Mapping[str, Any]) -> None:
        for index, name in enumerate(self._names):
            self._rows[index], self._accuracies[index] = state[name]["rows"], state[name].get("accuracy", 0.0)
            self._queues[index].start_at(state[name]["place"])
        if self._text:
            self._text.rows, self._text.tokens = state[TEXT]["rows"], state[TEXT]["tokens"]
            self._text.queue.start_at(state[TEXT]["place"])


class _Queue:
    """One group's next rows."""

    def __init__(self, blocks_from: Callable[[int], Iterator[tuple[Rows, Ints]]]) -> None:
        self._blocks_from = blocks_from
        self.start_at(0)

    def start_at(self, place: int) -> None:
        self.place, self._blocks = place, self._blocks_from(place)
        self._rows, self._places, self._taken = Rows.of([], []), np.zeros(0, np.int64), 0

    def take(self, count: int) -> Iterator[Rows]:
        while count:
            if self._taken == len(self._places):
                (self._rows, self._places), self._taken = next(self._blocks), 0
            rows = self._rows[self._taken : self._taken + count]
            self._taken, count = self._taken + len(rows), count - len(rows)
            self.place = int(self._places[self._taken - 1]) + 1
            yield rows


@dataclass
class _Text:
    queue: _Queue
    share: float
    rows_for_a_problem: float
    rows: int = 0
    tokens: int = 0

    def take(self, count: int) -> list[Rows]:
        parts = list(self.queue.take(count))
        self.rows += count
        self.tokens += sum(int(part.lengths.sum()) for part in parts)
        return parts


def _encoded(order: GroupOrder, place: int) -> Iterator[tuple[Rows, Ints]]:
    return ((order.group.corpus.encode(problems), places) for problems, places in order.blocks(place))


def _between(stages: Floats, done: float) -> Floats:
    """A straight line from each stage to the next."""
    stages = stages / stages.sum(axis=1, keepdims=True)
    place = min(done, 1) * (len(stages) - 1)
    before = int(place)
    return np.asarray(stages[before] + (place - before) * (stages[min(before + 1, len(stages) - 1)] - stages[before]))
