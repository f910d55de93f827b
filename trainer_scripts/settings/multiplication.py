"""The extra losses that help with long multiplication."""

from dataclasses import dataclass

from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.errors import InputError
from numeral_arith.fields import setting

# The losses read every digit product, and their number grows with the square of the width.
_WIDEST = 100


@dataclass(frozen=True)
class MultiplicationSettings:
    running_sum_loss: float = setting(0.0, "The weight of a training-only loss on each column's sum plus its carry.")
    column_loss: float = setting(0.0, "The weight of training-only losses on each column's products and their sum.")

    @property
    def has_losses(self) -> bool:
        return bool(self.running_sum_loss or self.column_loss)

    def check(self, data: DataSettings) -> None:
        if not self.has_losses:
            return
        losses = "--running_sum_loss and --column_loss"
        if not (data.task_name == "mul" and data.numerals.numeric_ids == 10 and data.reverse and data.widths):
            raise InputError(f"{losses} need a config like base10_mul_stream_5x5_rev")
        if data.scratchpad or data.reverse_operands:
            raise InputError(f"{losses} cannot be combined with --scratchpad or --reverse_operands")
        if data.longest > _WIDEST:
            raise InputError(f"{losses} take widths of at most {_WIDEST}")
