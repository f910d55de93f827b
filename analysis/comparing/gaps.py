"""The gap between two candidates' mean scores, and how much of it may be luck."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from scipy.special import chdtri, stdtr, stdtrit

_CONFIDENCE = 0.9


@dataclass(frozen=True)
class Scores:
    name: str
    # By metric, a score for each seed, all on the same `rows` test problems.
    by_seed: Mapping[str, Sequence[float]]
    rows: int
    tokens_per_problem: float

    def mean(self, metric: str) -> float:
        return fmean(self.by_seed[metric])


@dataclass(frozen=True)
class Gap:
    size: float
    standard_error: float
    degrees_of_freedom: float

    @classmethod
    def between(cls, first: Scores, second: Scores, metric: str, seeds: int | None = None) -> "Gap":
        """With `seeds`, the gap as it would be if that many had these means and spreads.

        Each side has the luck of its seeds and that of the test problems, which more seeds do not average away. The
        four variances each bring their own degrees of freedom to Satterthwaite's formula. A few seeds often agree by
        chance, which would pass for certainty, so their variance enters that formula at its upper confidence bound.
        """
        total, parts = 0.0, []
        for side in (first, second):
            mean, count = side.mean(metric), seeds or len(side.by_seed[metric])
            of_seeds = variance(side.by_seed[metric]) / count
            of_problems = max(mean * (1 - mean), 1 / side.rows) / side.rows
            total += of_seeds + of_problems
            upper_bound = of_seeds * (count - 1) / float(chdtri(count - 1, _CONFIDENCE))
            parts += [(upper_bound, count - 1), (of_problems, max(side.rows - 1, 1))]
        freedom = sum(part for part, _ in parts) ** 2 / sum(part**2 / own for part, own in parts)
        return cls(abs(first.mean(metric) - second.mean(metric)), math.sqrt(total), freedom)

    @property
    def p_value(self) -> float:
        """Two-sided."""
        return 2 * float(stdtr(self.degrees_of_freedom, -self.size / self.standard_error))

    def luck(self, tail: float) -> float:
        """What luck adds to a gap in no more than that share of comparisons."""
        return -float(stdtrit(self.degrees_of_freedom, tail)) * self.standard_error
