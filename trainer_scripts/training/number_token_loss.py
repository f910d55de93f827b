"""The number token loss (arXiv 2411.02083): a near miss on a numeric token costs less than a far one.

It is the expected distance between the true token's value and the predicted one's, among numeric tokens. We read a
token's digits as d.dd, so that one weight suits every base. In base 10 that is the digit itself, as in the paper.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from numeral_arith.dataset_builder.numerals.rows import IGNORE
from numeral_arith.dataset_builder.numerals.token_text import digits_of


class NumberTokenLoss:
    def __init__(self, tokens: Sequence[str], device: torch.device) -> None:
        digits = list(map(digits_of, tokens))
        values = [int(own) / 10 ** (len(own) - 1) if own else 0.0 for own in digits]
        self._values = torch.tensor(values, device=device)
        self._is_numeric = torch.tensor(list(map(bool, digits)), device=device)
        self._ids = torch.tensor([id_ for id_, own in enumerate(digits) if own], device=device)

    def __call__(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Summed over the rows whose label is numeric."""
        counts, labels = labels != IGNORE, labels.clamp(min=0)
        chances = logits.index_select(1, self._ids).float().softmax(dim=1)
        distances = (self._values[self._ids] - self._values[labels, None]).abs()
        return ((chances * distances).sum(dim=1) * (counts & self._is_numeric[labels])).sum()
