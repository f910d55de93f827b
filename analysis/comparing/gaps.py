"""The gap between two candidates' mean scores, and how much of it may be luck."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, variance

from scipy.special import chdtri, stdtr, stdtrit

from numeral_arith.analysis.results import BITS

SIGNIFICANCE = 0.05
_CONFIDENCE = 0.9
# Seeds that agree exactly still leave the rounding of floats.
_LEAST_VARIANCE = 1e-12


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
        Bits per byte have only the luck of the seeds, so their gap holds for these held-out passages.
        """
        total, parts = 0.0, []
        for side in (first, second):
            mean, count = side.mean(metric), seeds or len(side.by_seed[metric])
            of_seeds = variance(side.by_seed[metric]) / count
            of_problems = _LEAST_VARIANCE if metric == BITS else max(mean * (1 - mean), 1 / side.rows) / side.rows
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


def pairs_ahead(candidates: Sequence[Scores], metric: str) -> set[tuple[str, str]]:
    """Of candidates that are given best first, each pair of names whose first is shown to be ahead of its second.

    Holm's method keeps the chance of any false order at the significance level, however many pairs there are.
    """
    p_values = {
        (first.name, second.name): Gap.between(first, second, metric).p_value
        for first, second in combinations(candidates, 2)
    }
    ahead: set[tuple[str, str]] = set()
    for pair in sorted(p_values, key=p_values.__getitem__):
        if p_values[pair] >= SIGNIFICANCE / (len(p_values) - len(ahead)):
            break
        ahead.add(pair)
    return ahead
