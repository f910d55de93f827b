"""The problems of several tasks, in turns. Each task has the same problems as it has alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.sources.source import Source
from numeral_arith.dataset_builder.tasks.task import Task


class Mixed:
    def __init__(self, parts: Sequence[tuple[Task, Source]], rows_each: int | None) -> None:
        self._parts, self._rows_each = parts, rows_each

    @property
    def capacity(self) -> int:
        return sum(self._rows_each or source.capacity for _, source in self._parts)

    @property
    def held_out_splits(self) -> list[str]:
        return list(dict.fromkeys(split for _, source in self._parts for split in source.held_out_splits))

    def held_out(self, split: str, limit: int | None = None) -> Problems:
        return self._in_turns(lambda own: own.held_out(split, limit) if split in own.held_out_splits else None)[:limit]

    def train(self, rows: int) -> Problems:
        return self._in_turns(lambda own: own.train(min(rows, self._rows_each or own.capacity)))[:rows]

    def stream(self, start: int, stop: int) -> Problems:
        count = len(self._parts)
        first, skipped = divmod(start, count)
        return self._in_turns(lambda own: own.stream(first, -(-stop // count)))[skipped : skipped + stop - start]

    def _in_turns(self, take: Callable[[Source], Problems | None]) -> Problems:
        taken = [as_part(task, own) for task, source in self._parts if (own := take(source)) is not None]
        turns = np.concatenate([np.arange(len(own)) for own in taken])
        return Problems.join(taken)[turns.argsort(kind="stable")]


def as_part(task: Task, problems: Problems) -> Problems:
    """As a mixture has this task's problems."""
    return replace(task.written(problems), groups=np.full(len(problems), task.group, object))
