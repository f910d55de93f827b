"""Training-only losses that teach long multiplication's intermediate values. They are in neither paper.

With the answer loss alone, the middle digits of a long product stay at chance: each depends on many digit products at
once, and getting only some of them right earns nothing. Here, linear heads read the residual stream at the position
that writes a place, and predict values of that place's column. They are dropped before saving, so the model that is
kept is a stock one.

The running sum is an idea from "Why Can't Transformers Learn Multiplication?" (arXiv 2510.00184).

`residue_loss` finds a column's last digit from its remainders by 2 and by 5. Each product's remainder is a small table,
their total is a small number whose error shrinks with every term that is right, and only then is it folded.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.digits import Digits
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.tasks.columns import column_products, running_sums
from numeral_arith.trainer_scripts.losses.written import Written
from numeral_arith.trainer_scripts.models.families import blocks
from numeral_arith.trainer_scripts.settings.multiplication import MultiplicationSettings

# It brings a quantity, which is at most about 10 for each digit product, near the residual stream's scale.
_GAIN = 4


@dataclass(frozen=True)
class _Lesson:
    """What one head predicts, after which block."""

    block: int
    # From the digit products, which are [row, place, term], the values [row, place, value].
    values: Callable[[Digits], np.ndarray]
    # With one, the values' remainders are classes. Without, the values are quantities.
    modulus: int | None = None
    weight: float = 1


def _lessons(last: int) -> dict[str, dict[str, _Lesson]]:
    """For a model with that last block, by setting and then by the head's name in a checkpoint."""
    middle, late, second, third = last // 2, max(last - 1, 0), min(1, last), min(2, last)
    return {
        "running_sum_loss": {"running": _Lesson(last, lambda terms: running_sums(_total(terms)) / 10)},
        "column_loss": {
            "products": _Lesson(middle, lambda terms: terms, 10),
            "sum": _Lesson(middle, lambda terms: _total(terms) / 10),
            "digit": _Lesson(late, _total, 10),
        },
        "residue_loss": {
            "products_mod_5": _Lesson(0, lambda terms: terms, 5, weight=4),
            "odd_products": _Lesson(0, lambda terms: _total(terms % 2)),
            "rough_sum": _Lesson(0, lambda terms: _total(terms) / 10),
            # Remainders from -2 to 2 keep their total small.
            "total_of_remainders": _Lesson(second, lambda terms: _total((terms + 2) % 5 - 2)),
            "carry": _Lesson(second, _carry),
            "sum_mod_5": _Lesson(third, _total, 5),
            "sum_mod_2": _Lesson(third, _total, 2),
            "carry_mod_10": _Lesson(third, _carry, 10),
        },
    }


def _total(terms: Digits) -> Digits:
    return terms.sum(axis=2, dtype=np.int16, keepdims=True)


def _carry(terms: Digits) -> Digits:
    """Into each column."""
    sums = _total(terms)
    return running_sums(sums) - sums


class ColumnLosses(nn.Module):
    def __init__(self, model: PreTrainedModel, widths: tuple[int, int], settings: MultiplicationSettings) -> None:
        super().__init__()
        self._widths, self.heads = widths, nn.ModuleDict()
        self._taught: dict[str, tuple[float, _Lesson]] = {}
        lessons, sample = _lessons(len(blocks(model)) - 1), np.zeros((1, 1, widths[0]), np.int16)
        for setting, weight in settings.losses.items():
            for name, lesson in lessons[setting].items():
                self._taught[name] = weight * lesson.weight, lesson
                size = lesson.values(sample).size * (lesson.modulus or 1)
                self.heads[name] = nn.Linear(model.config.hidden_size, size)
        self.layers = sorted({lesson.block for _, lesson in self._taught.values()})

    def forward(self, outputs: Written, rows: Rows) -> Tensor:
        """For rows that each hold `a*b=` and its answer."""
        (m, n), digits = self._widths, rows.ids.astype(np.int16)
        terms = column_products(digits[:, :m][:, ::-1], digits[:, m + 1 : m + 1 + n][:, ::-1])
        # A row's last state writes its EOS.
        states = {layer: outputs.states[layer].unflatten(0, (len(rows), -1))[:, :-1] for layer in self.layers}
        total = outputs.logits.new_zeros(())
        for name, (weight, lesson) in self._taught.items():
            values = outputs.tensor(lesson.values(terms).astype(np.float32))
            error = _error(self.heads[name], states[lesson.block], values, lesson.modulus)
            total = total + weight * error / values.shape[2]
        return total / len(outputs.targets)


def _error(head: nn.Module, states: Tensor, values: Tensor, modulus: int | None) -> Tensor:
    """Summed over all values."""
    if not modulus:
        return functional.smooth_l1_loss(_GAIN * head(states).float(), values, reduction="sum")
    logits = head(functional.layer_norm(states, states.shape[-1:])).float().view(-1, modulus)
    # The classes go in the middle dimension, where a CPU's softmax over so few of them is vectorised.
    # CUDA has no deterministic kernel that reduces in that layout, so the sum comes afterwards.
    return functional.cross_entropy(logits.T[None], values.long().reshape(1, -1) % modulus, reduction="none").sum()
