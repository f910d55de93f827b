"""The fixed-width sampler: uniform digits, zero-padded, with multiplier masks and simple samples.

A hash of the two operands puts every problem in one pool: 10 % test, 2 % validation, the rest training. It ignores
widths, masks and simple shares, so no fixed-width config trains on a test problem of any other with the same seed.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from numeral_arith.dataset_builder.digits import INT64_DIGITS, from_digits, to_digits
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints, PairShuffle, make_key, uniform
from numeral_arith.dataset_builder.sources.sampled_grid import held_out_rows

# Each held-out split's percentiles of the hash, and the most rows that it takes from them.
_POOLS = {"test": (range(10), 1_000_000), "validation": (range(10, 12), 20_000)}
_HELD_OUT_PERCENT = 12
_CHUNK = 2**17


@dataclass(frozen=True)
class TrainingMix:
    """Changes to the training rows that a config's name does not state. Held-out rows never change."""

    # The share of the multiplicand's digits that is set to zero.
    zeroed_digit_share: float = 0.0
    # The share of rows in which every digit is the largest of three draws. Uniform rows rarely have large column sums.
    large_digit_share: float = 0.0
    # A simple sample keeps from one multiplier digit up to this many, uniformly.
    simple_digits: int = 1
    # Between these two rows of the stream, the simple share falls linearly to a fifth of itself, and then stays there.
    thinning: tuple[int, int] | None = None


class FixedWidth:
    def __init__(
        self,
        widths: tuple[int, int],
        mask: str | None,
        simple_percent: int,
        seed: int,
        nomirror: bool,
        mix: TrainingMix,
    ) -> None:
        self._a_width, self._b_width = widths
        self._is_long = max(widths) > INT64_DIGITS
        self._chunk = _CHUNK // (1 + sum(widths) // 40)
        self._free_places = np.array(
            [place for place, mark in enumerate((mask or "d" * widths[1])[::-1]) if mark == "d"]
        )
        self._simple_percent = simple_percent
        self._seed = seed
        self._nomirror = nomirror
        self._mix = mix
        self._order = PairShuffle(make_key("fixed", seed), 10**self._a_width, 10 ** len(self._free_places))

    @property
    def capacity(self) -> int:
        """The most rows that `train` may have: as many as there are problems."""
        return self._order.size

    @property
    def held_out_splits(self) -> list[str]:
        return [split for split in ("validation", "test") if self._order.size > 10_000 or len(self.held_out(split))]

    def held_out(self, split: str, limit: int | None = None) -> Problems:
        """Distinct problems of the split's pool, in uniformly random order. None is made simple."""
        pool, most = _POOLS[split]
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
        scale = np.interp(rows, self._mix.thinning, (1, 0.2)) if self._mix.thinning else 1
        simple = uniform(make_key("simple", self._seed), 100, rows) < self._simple_percent * scale
        problems = Problems(tuple(np.empty_like(rows, object if self._is_long else np.int64) for _ in range(2)))
        pending, attempt = np.arange(len(rows)), 0
        while len(pending):
            a, b = self._draw(rows[pending], simple[pending], attempt)
            problems.a[pending], problems.b[pending] = a, b
            held_out = self._percentile(a, b) < _HELD_OUT_PERCENT
            if self._nomirror:
                held_out |= self._percentile(b, a) < _HELD_OUT_PERCENT
            pending, attempt = pending[held_out], attempt + 1
        return problems

    def _draw(self, rows: Ints, simple: NDArray[np.bool_], attempt: int) -> tuple[Ints, Ints]:
        def draw(purpose: str, bound: int, columns: int) -> Ints:
            return uniform(make_key(purpose, self._seed, attempt), bound, rows[:, None], np.arange(columns))

        def digits(operand: str, columns: int) -> Ints:
            plain = draw(operand, 10, columns)
            if not self._mix.large_digit_share:
                return plain
            largest = np.max([plain, *(draw(f"{operand}{extra}", 10, columns) for extra in (1, 2))], axis=0)
            # This ignores `attempt`, so that a redrawn row stays the same kind.
            large = uniform(make_key("large", self._seed), 2**30, rows) < self._mix.large_digit_share * 2**30
            return np.where(large[:, None], largest, plain)

        a = digits("a", self._a_width)
        if self._mix.zeroed_digit_share:
            a *= draw("zeroed", 2**30, self._a_width) >= self._mix.zeroed_digit_share * 2**30
        free = len(self._free_places)
        ranks = draw("place", 2**62, free).argsort(axis=1)
        kept = ~simple[:, None] | (ranks <= draw("count", self._mix.simple_digits, 1))
        return from_digits(a), self._spread(digits("b", free) * kept)

    def _spread(self, digits: NDArray[np.integer]) -> Ints:
        """The multipliers that have these digits at the mask's free places."""
        spread = np.zeros((len(digits), self._b_width), np.int64)
        spread[:, self._free_places] = digits
        return from_digits(spread)

    def _percentile(self, a: Ints, b: Ints) -> Ints:
        return uniform(make_key("pool", self._seed), 100, a, b)
