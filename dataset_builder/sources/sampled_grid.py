"""The length grid for any number of operands and any length, where there are too many cells to visit each.

Every row draws its operands' lengths uniformly, and takes the next problem of that cell. As in `length_grid.py`, a
cell's problems stand in one random order, with `test` first, then `validation`, then `train`. That order depends on
the seed and the lengths alone, so no length grid trains on a held-out problem of any other.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import count, islice, product

import numpy as np

from numeral_arith.dataset_builder.digits import INT64_DIGITS, MAX_DIGITS
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import MAX_INDEX, Ints, hashed, make_key, shuffled_index, uniform
from numeral_arith.dataset_builder.sources.length_grid import (
    EXTRAPOLATION_DIGITS,
    EXTRAPOLATION_PER_CELL,
    TEST_PER_CELL,
    VALIDATION_PER_CELL,
    Cell,
)

Lengths = tuple[int, ...]
# A grid with more cells than this has more problems than any split can take.
_COUNTED_CELLS = 1000
_DRAWS = 1024


def held_out_rows(split: str, digits: int) -> int:
    """The size of a split whose prompts have this many digits. Decoding a row costs the square of its length."""
    rows = min(10_000, max(50, 10**8 // digits**2))
    return rows if split == "test" else max(50, rows // 5)


class LongCell:
    """All problems whose operands have these lengths and no leading zero."""

    def __init__(self, lengths: Lengths, seed: int) -> None:
        self._lengths, self._key = lengths, make_key("long cell", seed, *lengths)
        operands, free = len(lengths), sum(lengths) - len(lengths)
        # The cell has 9^operands x 10^free problems, and the shuffle mixes best between two equal factors.
        self._sides = 3**operands * 10 ** (free - free // 2), 3**operands * 10 ** (free // 2)
        size = min(self._sides[0] * self._sides[1], MAX_INDEX)
        self.test_rows = min(TEST_PER_CELL, size // 2)
        self.validation_rows = VALIDATION_PER_CELL if self.test_rows == TEST_PER_CELL else 0
        self.train_rows = size - self.test_rows - self.validation_rows

    def at(self, indices: Ints) -> Problems:
        return Problems.of([self._operands(index) for index in indices.tolist()], len(self._lengths))

    def _operands(self, index: int) -> list[int]:
        rest, operands = shuffled_index(self._key, *self._sides, index), []
        for length in self._lengths:
            lowest = 10 ** (length - 1)
            rest, offset = divmod(rest, 9 * lowest)
            operands.append(lowest + offset)
        return operands


@lru_cache(maxsize=4096)
def cell_of(lengths: Lengths, seed: int) -> Cell | LongCell:
    is_short_pair = len(lengths) == 2 and max(lengths) <= INT64_DIGITS
    return Cell(lengths[0], lengths[1], seed, nomirror=False) if is_short_pair else LongCell(lengths, seed)


def unseen_problems(cells: Sequence[Lengths], rows: int, seed: int) -> Problems:
    """The first test problems of each cell, which no length grid with this seed trains on."""
    own = (cell_of(lengths, seed) for lengths in cells)
    return Problems.join([cell.at(np.arange(min(rows, cell.test_rows))) for cell in own])


class SampledGrid:
    def __init__(self, operands: int, longest: int, seed: int) -> None:
        self._operands, self._longest, self._seed = operands, longest, seed

    @property
    def capacity(self) -> int:
        return self._sizes["train"]

    @property
    def held_out_splits(self) -> list[str]:
        return [split for split in ("validation", "test", "extrapolation") if self._sizes[split]]

    def held_out(self, split: str, limit: int | None = None) -> Problems:
        rows = min(self._sizes[split], held_out_rows(split, self._operands * self._longest))
        return self._problems(list(islice(self._dealt(split), min(rows, limit or rows))))

    def train(self, rows: int) -> Problems:
        return self._problems(list(islice(self._dealt("train"), rows)))

    def stream(self, start: int, stop: int) -> Problems:
        """A uniform cell, then any of its training problems, with replacement."""
        rows = np.arange(start, stop)
        draws = zip(self._lengths("stream", rows), hashed(make_key("stream", self._seed), rows).tolist(), strict=True)
        shares = ((lengths, self._share("train", lengths), draw) for lengths, draw in draws)
        return self._problems([(lengths, share[draw % len(share)]) for lengths, share, draw in shares])

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """The most rows that each split can have."""
        further = min(EXTRAPOLATION_DIGITS, MAX_DIGITS - self._longest)
        longer_cells = (self._longest + further) ** self._operands - self._longest**self._operands
        sizes = dict.fromkeys(("train", "validation", "test"), MAX_INDEX)
        if self._longest**self._operands <= _COUNTED_CELLS:
            cells = list(product(range(1, self._longest + 1), repeat=self._operands))
            sizes = {split: sum(len(self._share(split, lengths)) for lengths in cells) for split in sizes}
        # Even the smallest of the longer cells has 45 to give.
        return sizes | {"extrapolation": 45 * longer_cells}

    def _share(self, split: str, lengths: Lengths) -> range:
        """The indices in a cell that belong to a split."""
        cell = cell_of(lengths, self._seed)
        held_out = cell.test_rows + cell.validation_rows
        return {
            "test": range(cell.test_rows),
            "extrapolation": range(min(EXTRAPOLATION_PER_CELL, cell.test_rows)),
            "validation": range(cell.test_rows, held_out),
            "train": range(held_out, held_out + cell.train_rows),
        }[split]

    def _lengths(self, split: str, rows: Ints) -> list[Lengths]:
        further = min(EXTRAPOLATION_DIGITS, MAX_DIGITS - self._longest) if split == "extrapolation" else 0
        key, columns = make_key("lengths", self._seed, split), np.arange(self._operands)
        lengths = 1 + uniform(key, self._longest + further, rows[:, None], columns)
        if further:
            longer = uniform(make_key(key, "which"), self._operands, rows)
            lengths[np.arange(len(rows)), longer] = self._longest + 1 + uniform(make_key(key, "by"), further, rows)
        return list(map(tuple, lengths.tolist()))

    def _dealt(self, split: str) -> Iterator[tuple[Lengths, int]]:
        """Each row's cell and its index there. A cell that has run out is passed over."""
        taken: Counter[Lengths] = Counter()
        for start in count(0, _DRAWS):
            for lengths in self._lengths(split, np.arange(start, start + _DRAWS)):
                if taken[lengths] < len(share := self._share(split, lengths)):
                    yield lengths, share[taken[lengths]]
                    taken[lengths] += 1

    def _problems(self, picks: Sequence[tuple[Lengths, int]]) -> Problems:
        rows_by_cell = defaultdict(list)
        for row, (lengths, _) in enumerate(picks):
            rows_by_cell[lengths].append(row)
        parts = [
            cell_of(lengths, self._seed).at(np.array([picks[row][1] for row in rows]))
            for lengths, rows in rows_by_cell.items()
        ]
        return Problems.join(parts)[np.argsort(np.concatenate(list(rows_by_cell.values())))]
