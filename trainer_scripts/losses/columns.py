"""Training-only losses that teach long multiplication's intermediate values. They are in neither paper.

With the answer loss alone, the middle digits of a long product stay at chance: each depends on many digit products at
once, and getting only some of them right earns nothing. Here, linear heads read the residual stream at the position
that writes place p, and predict:

| Setting | After block | Target |
|---|---|---|
| `column_loss` | half of them | the last digit of each product a[i] b[p - i], and the sum of those products |
| `column_loss` | the last but one | the last digit of that sum |
| `running_sum_loss` | the last | that sum plus the incoming carry |

The running sum is an idea from "Why Can't Transformers Learn Multiplication?" (arXiv 2510.00184). The heads
are dropped before saving, so the model that is kept is a stock one.
"""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.tasks.columns import column_products, running_sums
from numeral_arith.trainer_scripts.losses.written import Written
from numeral_arith.trainer_scripts.models.families import blocks
from numeral_arith.trainer_scripts.settings.multiplication import MultiplicationSettings


class ColumnLosses(nn.Module):
    def __init__(self, model: PreTrainedModel, widths: tuple[int, int], settings: MultiplicationSettings) -> None:
        super().__init__()
        self._widths, self._weights, last = widths, settings, len(blocks(model)) - 1
        self.layers = (last // 2, max(last - 1, 0), last)
        sizes = {"running": 1} if settings.running_sum_loss else {}
        if settings.column_loss:
            sizes |= {"products": 10 * widths[0], "sum": 1, "digit": 10}
        self.heads = nn.ModuleDict({name: nn.Linear(model.config.hidden_size, size) for name, size in sizes.items()})

    def forward(self, outputs: Written, rows: Rows) -> Tensor:
        """For rows that each hold `a*b=` and its answer."""
        (m, n), digits = self._widths, rows.ids.astype(np.int16)
        products = column_products(digits[:, :m][:, ::-1], digits[:, m + 1 : m + 1 + n][:, ::-1])
        sums = products.sum(axis=2, dtype=np.int16)
        # A row's last state writes its EOS.
        middle, late, last = (outputs.states[layer].unflatten(0, (len(rows), -1))[:, :-1] for layer in self.layers)

        def size_loss(head: str, state: Tensor, target: np.ndarray) -> Tensor:
            # Sums reach 81 for each digit product. These factors bring both sides near the residual stream's scale.
            predicted = 4 * self.heads[head](state).float()[..., 0]
            return functional.smooth_l1_loss(predicted, outputs.tensor(target) / 10, reduction="sum")

        def digit_loss(head: str, state: Tensor, target: np.ndarray) -> Tensor:
            logits = self.heads[head](functional.layer_norm(state, state.shape[-1:])).float().view(-1, 10)
            # The classes go in the middle dimension, where a CPU's softmax over only ten of them is vectorised.
            # CUDA has no deterministic kernel that reduces in that layout, so the sum comes afterwards.
            last_digits = outputs.tensor(target).long().view(1, -1) % 10
            return functional.cross_entropy(logits.T[None], last_digits, reduction="none").sum()

        total = outputs.logits.new_zeros(())
        if weight := self._weights.running_sum_loss:
            total = total + weight * size_loss("running", last, running_sums(sums))
        if weight := self._weights.column_loss:
            of_products = digit_loss("products", middle, products) / m + size_loss("sum", middle, sums)
            total = total + weight * (of_products + digit_loss("digit", late, sums))
        return total / len(outputs.targets)
