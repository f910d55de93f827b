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

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.numerals import Numerals
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.tasks.columns import column_products, running_sums
from numeral_arith.trainer_scripts.models.families import blocks
from numeral_arith.trainer_scripts.multiplication.settings import MultiplicationSettings

_ATTRIBUTE = "column_losses"


class ColumnLosses(nn.Module):
    def __init__(self, model: PreTrainedModel, widths: tuple[int, int], settings: MultiplicationSettings) -> None:
        super().__init__()
        self._widths, self._column_weight, self._running_weight = (
            widths,
            settings.column_loss,
            settings.running_sum_loss,
        )
        last = len(blocks(model)) - 1
        self._layers = {"products": last // 2, "digit": max(last - 1, 0), "running": last}
        sizes = {"running": 1} if self._running_weight else {}
        if self._column_weight:
            sizes |= {"products": 10 * widths[0], "sum": 1, "digit": 10}
        self.heads = nn.ModuleDict({name: nn.Linear(model.config.hidden_size, size) for name, size in sizes.items()})

    @classmethod
    def attach(
        cls, model: PreTrainedModel, numerals: Numerals, settings: MultiplicationSettings
    ) -> "ColumnLosses | None":
        """Add the heads, if the run wants any, to the model, so that they are optimized, synced and checkpointed."""
        if not (numerals.widths and settings.has_losses):
            return None
        losses = cls(model, numerals.widths, settings)
        model.add_module(_ATTRIBUTE, losses)
        return losses

    @staticmethod
    def detach(model: PreTrainedModel) -> None:
        if hasattr(model, _ATTRIBUTE):
            delattr(model, _ATTRIBUTE)

    @property
    def layers(self) -> set[int]:
        """The blocks whose outputs the heads read."""
        return set(self._layers.values())

    def targets(self, rows: Rows) -> dict[str, np.ndarray]:
        """What the heads should predict, for rows that each hold `a*b=` and its answer."""
        m, n = self._widths
        digits = rows.ids.astype(np.int16)
        products = column_products(digits[:, :m][:, ::-1], digits[:, m + 1 : m + 1 + n][:, ::-1])
        sums = products.sum(axis=2, dtype=np.int16)
        return {"digit_products": products, "column_sums": sums, "running_sums": running_sums(sums)}

    def forward(self, states: dict[int, Tensor], targets: dict[str, Any]) -> Tensor:
        """The losses, summed over places and rows. `states` write the answers and their EOS, and then any padding."""
        sums = targets["column_sums"]
        rows, places = sums.shape
        by_row = {layer: own[: rows * (places + 1)].unflatten(0, (rows, -1))[:, :-1] for layer, own in states.items()}
        read = {name: by_row[layer] for name, layer in self._layers.items()}

        def size_loss(head: str, state: Tensor, target: Tensor) -> Tensor:
            # Sums reach 81 for each digit product. These factors bring both sides near the residual stream's scale.
            return functional.smooth_l1_loss(4 * self.heads[head](state).float()[..., 0], target / 10, reduction="sum")

        def digit_loss(head: str, state: Tensor, target: Tensor) -> Tensor:
            logits = self.heads[head](functional.layer_norm(state, state.shape[-1:])).float().view(-1, 10)
            # The classes go in the middle dimension, where a CPU's softmax over only ten of them is vectorised.
            # CUDA has no deterministic kernel that reduces in that layout, so the sum comes afterwards.
            return functional.cross_entropy(logits.T[None], target.view(1, -1) % 10, reduction="none").sum()

        total = sums.new_zeros((), dtype=torch.float32)
        if self._running_weight:
            total = total + self._running_weight * size_loss("running", read["running"], targets["running_sums"])
        if self._column_weight:
            total = total + self._column_weight * (
                digit_loss("products", read["products"], targets["digit_products"]) / self._widths[0]
                + size_loss("sum", read["products"], sums)
                + digit_loss("digit", read["digit"], sums)
            )
        return total
