"""The problems of a task that draws its own. A hash of each prompt puts it in one split, so splits never share one."""

from collections.abc import Iterator
from itertools import count, islice
from random import Random

from numeral_arith.dataset_builder.problems import Example, Problems, in_any_order
from numeral_arith.dataset_builder.randomness import MAX_INDEX, make_key
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.errors import InputError

# Each split's percentiles of the hash.
_POOLS = {"test": range(10), "validation": range(10, 15), "train": range(15, 100)}
_MOST_ROWS = {"test": 5000, "validation": 1000}
# After so many draws in a row that bring nothing new, a split has all that it will get.
_PATIENCE = 5000


class Drawn:
    def __init__(self, task: Task, seed: int, nomirror: bool) -> None:
        self._task, self._seed, self._nomirror = task, seed, nomirror

    @property
    def capacity(self) -> int:
        return MAX_INDEX

    @property
    def held_out_splits(self) -> list[str]:
        return ["validation", "test"]

    def held_out(self, split: str, limit: int | None = None) -> Problems:
        """Distinct problems."""
        return Problems.of_examples(
            list(islice(self._distinct(split, split), min(_MOST_ROWS[split], limit or MAX_INDEX)))
        )

    def train(self, rows: int) -> Problems:
        return self.stream(0, rows)

    def stream(self, start: int, stop: int) -> Problems:
        """With replacement, so that each problem is as common as the task makes it."""
        return Problems.of_examples([next(self._distinct("train", row)) for row in range(start, stop)])

    def _distinct(self, split: str, sequence: str | int) -> Iterator[Example]:
        prompts: set[str] = set()
        last_new = 0
        for index in count():
            example = self._task.drawn(Random(make_key("draw", self._seed, sequence, index)))
            if example.prompt not in prompts and self._percentile(example.prompt) in _POOLS[split]:
                prompts.add(example.prompt)
                last_new = index
                yield example
            elif index - last_new > _PATIENCE:
                break
        if not prompts:
            remedy = (
                "; if they differ only in the order of their numbers, add --nomirror false" if self._nomirror else ""
            )
            raise InputError(f"{self._task.noun} draws too few different problems to fill a {split} split{remedy}")

    def _percentile(self, prompt: str) -> int:
        return make_key("pool", self._seed, in_any_order(prompt) if self._nomirror else prompt) % 100
