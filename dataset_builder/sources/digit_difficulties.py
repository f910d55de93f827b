"""Fixed-width problems from easy to hard: by how large their digits are.

With digits of 0 and 1 a product has no carries and needs no table, so a model first learns which places meet. Uniform
digits seldom fill a column, so the last size favours large ones.
"""

import numpy as np

from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints, hashed, make_key
from numeral_arith.dataset_builder.sources.fixed_width import POOLS, FixedWidth

# By name: the largest digit, and of how many draws each digit is the largest.
_SIZES = {f"digits to {top}": (top, 1) for top in (1, 2, 3, 5, 7, 9)} | {"large digits": (9, 3)}
# Fewer problems than this might all be held out.
_FEWEST_PROBLEMS = 32
_HELD_OUT_ROWS = 1000


class DigitDifficulty(FixedWidth):
    """It keeps to the pools of the whole corpus, so it never trains on a held-out problem."""

    def __init__(self, data: DataSettings, top: int, draws: int) -> None:
        super().__init__(data)
        self._top, self._draws = top, draws
        self._seed_of_draws = make_key(data.dataset_seed, top, draws)

    def held_out(self, split: str, limit: int | None = None) -> Problems:
        """Distinct problems, of which an easy group may have only a few."""
        pool, most = POOLS[split][0], min(_HELD_OUT_ROWS, limit or _HELD_OUT_ROWS)
        drawn = Problems(self._draw(np.arange(120 * most // len(pool)), attempt=-1))
        drawn = drawn[np.isin(self._percentile(drawn.a, drawn.b), pool)]
        return drawn[np.sort(np.unique(hashed(0, *drawn.operands), return_index=True)[1])[:most]]

    def _digits(self, operand: str, columns: int, rows: Ints, attempt: int) -> Ints:
        purposes = (f"{operand}{draw}" for draw in range(self._draws))
        return np.max([self._uniform(own, self._top + 1, columns, rows, attempt) for own in purposes], axis=0)


def difficulties_of(data: DataSettings) -> dict[str, DigitDifficulty]:
    """By name, from the easiest."""
    assert data.numerals.widths
    first, second = data.numerals.widths
    digits = first + (data.mask.count("d") if data.mask else second)
    sizes = {name: size for name, size in _SIZES.items() if (size[0] + 1) ** digits >= _FEWEST_PROBLEMS}
    return {name: DigitDifficulty(data, *size) for name, size in sizes.items()}
