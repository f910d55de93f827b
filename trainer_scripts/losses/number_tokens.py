"""The number token loss (arXiv 2411.02083): a near miss on a numeric token costs less than a far one.

It is the expected distance between the true token's value and the predicted one's, among numeric tokens. We read a
token's digits as d.dd, so that one weight suits every base. In base 10 that is the digit itself, as in the paper.
"""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.numerals.token_text import digits_of
from numeral_arith.trainer_scripts.losses.written import Written


class NumberTokenLoss(nn.Module):
    def __init__(self, tokens: Sequence[str], weight: float) -> None:
        super().__init__()
        digits, self._weight = list(map(digits_of, tokens)), weight
        self._values = np.array([int(own) / 10 ** (len(own) - 1) if own else np.nan for own in digits], np.float32)
        self._ids = np.flatnonzero(~np.isnan(self._values))

    def forward(self, outputs: Written, rows: Rows) -> Tensor:
        chances = outputs.logits.index_select(1, outputs.tensor(self._ids)).softmax(dim=1)
        values, truths = (outputs.tensor(self._values[ids]) for ids in (self._ids, rows.ids[rows.is_answer]))
        # A symbol has no value, and costs nothing.
        return self._weight * (chances * (values - truths[:, None]).abs().nan_to_num()).sum(dim=1).mean()
