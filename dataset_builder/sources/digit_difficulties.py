"""Fixed-width problems from easy to hard, by how common each digit is.

With digits of 0 and 1 a product has no carries and needs no table, so a model first learns which places meet. Its last
errors are on what uniform digits seldom give: columns whose products are nearly all odd, all even, or large.
"""

import numpy as np

from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints, hashed, make_key
from numeral_arith.dataset_builder.sources.fixed_width import POOLS, FixedWidth

# By name, the weight of each digit from 0 up.
_WEIGHTS = {f"digits to {top}": [1] * (top + 1) for top in (1, 2, 3, 5, 7, 9)} | {
    "mostly even digits": [17, 3] * 5,
    "mostly odd digits": [3, 17] * 5,
    "mostly large digits": list(range(1, 20, 2)),
}
# Fewer problems than this might all be held out.
_FEWEST_PROBLEMS = 32
_HELD_OUT_ROWS = 1000


class DigitDifficulty(FixedWidth):
    """It keeps to the pools of the whole corpus, so it never trains on a held-out problem."""

    def __init__(self, data: DataSettings, weights: list[int]) -> None:
        super().__init__(data)
        self._bag = np.repeat(np.arange(len(weights)), weights)
        self._seed_of_draws = make_key(data.dataset_seed, *weights)

    def held_out(self, split: str, limit: int | None = None) -> Problems:
        """Distinct problems, of which an easy group may have only a few."""
        pool, most = POOLS[split][0], min(_HELD_OUT_ROWS, limit or _HELD_OUT_ROWS)
        drawn = Problems(self._draw(np.arange(120 * most // len(pool)), attempt=-1))
        drawn = drawn[np.isin(self._percentile(drawn.a, drawn.b), pool)]
        return drawn[np.sort(np.unique(hashed(0, *drawn.operands), return_index=True)[1])[:most]]

    def _digits(self, operand: str, columns: int, rows: Ints, attempt: int) -> Ints:
        return self._bag[self._uniform(operand, len(self._bag), columns, rows, attempt)]


def difficulties_of(data: DataSettings) -> dict[str, DigitDifficulty]:
    """By name, from the easiest."""
    assert data.numerals.widths
    first, second = data.numerals.widths
    digits = first + (data.mask.count("d") if data.mask else second)
    return {
        name: DigitDifficulty(data, weights)
        for name, weights in _WEIGHTS.items()
        if len(weights) ** digits >= _FEWEST_PROBLEMS
    }
