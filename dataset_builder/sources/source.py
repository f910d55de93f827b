"""What a source of problems offers, and the one that holds problems that were given."""

from collections.abc import Hashable, Mapping
from typing import Protocol

from numeral_arith.dataset_builder.problems import Problems


class Source(Hashable, Protocol):
    """Each method gives the same problems every time, and takes time and memory for the rows that are asked for."""

    @property
    def capacity(self) -> int:
        """The most rows that `train` can have."""

    @property
    def held_out_splits(self) -> list[str]: ...

    def held_out(self, split: str, limit: int | None = None) -> Problems: ...

    def train(self, rows: int) -> Problems:
        """A prefix of every longer `train`."""

    def stream(self, start: int, stop: int) -> Problems:
        """Rows of a training set without end."""


class GivenProblems:
    """Splits from files or from a run folder. Any others come from `rest`."""

    def __init__(self, splits: Mapping[str, Problems], rest: Source | None) -> None:
        self.splits, self._rest = splits, rest

    @property
    def capacity(self) -> int:
        return self._rest.capacity if self._rest else len(self.splits.get("train", ()))

    @property
    def held_out_splits(self) -> list[str]:
        names = [*(self._rest.held_out_splits if self._rest else ()), *self.splits]
        return [name for name in dict.fromkeys(names) if name != "train"]

    def held_out(self, split: str, limit: int | None = None) -> Problems:
        return (
            self._rest.held_out(split, limit) if self._rest and split not in self.splits else self.splits[split][:limit]
        )

    def train(self, rows: int) -> Problems:
        return self._rest.train(rows) if self._rest and "train" not in self.splits else self.splits["train"][:rows]

    def stream(self, start: int, stop: int) -> Problems:
        assert self._rest is not None
        return self._rest.stream(start, stop)
