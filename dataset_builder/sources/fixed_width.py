"""The fixed-width sampler: uniform digits, zero-padded, with multiplier masks and simple samples.

A hash of the two operands puts every problem in one pool: 10 % test, 2 % validation, the rest training. It ignores
widths, masks and simple shares, so no fixed-width config trains on a test problem of any other with the same seed.
"""

import numpy as np
from numpy.typing import NDArray

from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.digits import INT64_DIGITS, from_digits, to_digits
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints, PairShuffle, make_key, uniform
from numeral_arith.dataset_builder.sources.sampled_grid import held_out_rows

# Each held-out split's percentiles of the hash, and the most rows that it takes from them.
POOLS = {"test": (range(10), 1_000_000), "validation": (range(10, 12), 20_000)}
_HELD_OUT_PERCENT = 12
_CHUNK = 2**17


class FixedWidth:
    def __init__(self, data: DataSettings) -> None:
        assert data.numerals.widths
        self._data, self._seed = data, data.dataset_seed
        self._seed_of_draws = self._seed
        self._a_width, self._b_width = widths = data.numerals.widths
        self._is_long = max(widths) > INT64_DIGITS
        self._chunk = _CHUNK // (1 + sum(widths) // 40)
        self._free_places = np.array(
            [place for place, mark in enumerate((data.mask or "d" * widths[1])[::-1]) if mark == "d"]
        )
        self._order = PairShuffle(make_key("fixed", self._seed), 10**self._a_width, 10 ** len(self._free_places))

    @property
    def capacity(self) -> int:
        """The most rows that `train` may have: as many as there are problems."""
        return self._order.size

    @property
    def held_out_splits(self) -> list[str]:
        return [split for split in ("validation", "test") if self._order.size > 10_000 or len(self.held_out(split))]

    def held_out(self, split: str, limit: int | None = None) -> Problems:
        """Distinct problems of the split's pool, in uniformly random order. None is made simple."""
        pool, most = POOLS[split]
        most = min(most, limit or most)
        if self._is_long:
            most = min(most, held_out_rows(split, self._a_width + self._b_width))
        parts, found, step = [], 0, min(self._chunk, 100 * most)
        for start in range(0, self._order.size, step):
            a, b = self._candidates(np.arange(start, min(start + step, self._order.size)))
            percentile = self._percentile(a, b)
            parts.append(Problems((a, b))[(percentile >= pool.start) & (percentile < pool.stop)])
            found += len(parts[-1])
            if found >= most:
                break
        return Problems.join(parts)[:most]

    def _candidates(self, indices: Ints) -> tuple[Ints, Ints]:
        free = len(self._free_places)
        if max(self._a_width, free) <= INT64_DIGITS:
            a, b = self._order.pairs(indices)
            return a, self._spread(to_digits(b, free))
        # Among so many problems, independent draws do not repeat.
        digits = uniform(make_key("long", self._seed), 10, indices[:, None], np.arange(self._a_width + free))
        return from_digits(digits[:, free:]), self._spread(digits[:, :free])

    def train(self, rows: int) -> Problems:
        starts = range(0, rows, self._chunk)
        return Problems.join([self.stream(start, min(start + self._chunk, rows)) for start in starts])

    def stream(self, start: int, stop: int) -> Problems:
        """Rows of an endless stream. A held-out draw is redrawn as the same kind, so the simple share stays put."""
        rows = np.arange(start, stop)
        problems = Problems(tuple(np.empty_like(rows, object if self._is_long else np.int64) for _ in range(2)))
        pending, attempt = np.arange(len(rows)), 0
        while len(pending):
            a, b = self._draw(rows[pending], attempt)
            problems.a[pending], problems.b[pending] = a, b
            held_out = self._percentile(a, b) < _HELD_OUT_PERCENT
            if self._data.nomirror:
                held_out |= self._percentile(b, a) < _HELD_OUT_PERCENT
            pending, attempt = pending[held_out], attempt + 1
        return problems

    def _draw(self, rows: Ints, attempt: int) -> tuple[Ints, Ints]:
        a, free = self._digits("a", self._a_width, rows, attempt), len(self._free_places)
        if share := self._data.zeroed_digit_share:
            a *= self._uniform("zeroed", 2**30, self._a_width, rows, attempt) >= share * 2**30
        is_kept = self._uniform("place", 2**62, free, rows, attempt).argsort(axis=1) < self._kept(rows, attempt)
        return from_digits(a), self._spread(self._digits("b", free, rows, attempt) * is_kept)

    def _digits(self, operand: str, columns: int, rows: Ints, attempt: int) -> Ints:
        return self._uniform(operand, 10, columns, rows, attempt)

    def _kept(self, rows: Ints, attempt: int) -> Ints:
        """A column with how many digits each row's second operand keeps. The others become zero."""
        is_simple = uniform(make_key("simple", self._seed), 100, rows) < self._data.simple
        return np.where(is_simple, 1, self._b_width)[:, None]

    def _uniform(self, purpose: str, bound: int, columns: int, rows: Ints, attempt: int) -> Ints:
        return uniform(make_key(purpose, self._seed_of_draws, attempt), bound, rows[:, None], np.arange(columns))

    def _spread(self, digits: NDArray[np.integer]) -> Ints:
        """The multipliers that have these digits at the mask's free places."""
        spread = np.zeros((len(digits), self._b_width), np.int64)
        spread[:, self._free_places] = digits
        return from_digits(spread)

    def _percentile(self, a: Ints, b: Ints) -> Ints:
        return uniform(make_key("pool", self._seed), 100, a, b)
