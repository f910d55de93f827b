"""The graded simple samples that runs of formats 1 and 2 could train on. Such a run keeps its rows."""

from dataclasses import replace

import numpy as np

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.randomness import Ints, make_key, uniform
from numeral_arith.dataset_builder.sources.fixed_width import FixedWidth
from numeral_arith.dataset_builder.sources.source import GivenProblems


def with_older_rows(corpus: Corpus, first_row: int, rows: int) -> Corpus:
    """For a run that reads this many rows of its stream."""
    data = corpus.config
    if not (data.widths and (data.large_digit_share or data.thin_simple_by or data.simple_digits > 1)):
        return corpus
    source = _Graded(data, first_row, rows)
    return replace(corpus, source=GivenProblems(corpus.given, source) if corpus.given else source)


class _Graded(FixedWidth):
    def __init__(self, data: DataSettings, first_row: int, rows: int) -> None:
        super().__init__(data)
        end = round((data.thin_simple_by or 0) * rows)
        # Between these two rows, the simple share falls to a fifth of itself.
        self._thinning = (first_row + end // 2, first_row + end) if data.thin_simple_by and rows else None

    def _digits(self, operand: str, columns: int, rows: Ints, attempt: int) -> Ints:
        draws = [self._uniform(f"{operand}{extra}", 10, columns, rows, attempt) for extra in ("", 1, 2)]
        is_large = uniform(make_key("large", self._seed), 2**30, rows) < self._data.large_digit_share * 2**30
        return np.where(is_large[:, None], np.max(draws, axis=0), draws[0])

    def _kept(self, rows: Ints, attempt: int) -> Ints:
        scale = np.interp(rows, self._thinning, (1, 0.2)) if self._thinning else 1
        is_simple = uniform(make_key("simple", self._seed), 100, rows) < self._data.simple * scale
        counts = 1 + self._uniform("count", self._data.simple_digits, 1, rows, attempt)
        return np.where(is_simple[:, None], counts, self._b_width)
