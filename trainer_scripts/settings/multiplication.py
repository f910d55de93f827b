"""The curricula and extra losses that help with long multiplication."""

from dataclasses import dataclass

from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.sources.fixed_width import TrainingMix
from numeral_arith.errors import InputError
from numeral_arith.fields import setting

# The losses read every digit product, and their number grows with the square of the width.
_WIDEST = 100


@dataclass(frozen=True)
class MultiplicationSettings:
    zeroed_digit_share: float = setting(0.0, "Fixed widths: zero this share of the first operand's digits in training.")
    large_digit_share: float = setting(0.0, "Fixed widths: the share of training rows that favour large digits.")
    simple_digits: int = setting(1, "A simple sample keeps from one multiplier digit up to this many.")
    thin_simple_by: float | None = setting(
        None, "Thin a stream's simple samples to a fifth by this share of the steps."
    )
    running_sum_loss: float = setting(0.0, "The weight of a training-only loss on each column's sum plus its carry.")
    column_loss: float = setting(0.0, "The weight of training-only losses on each column's products and their sum.")

    @property
    def has_losses(self) -> bool:
        return bool(self.running_sum_loss or self.column_loss)

    def mix(self, first_row: int = 0, rows: int = 0) -> TrainingMix:
        """For a run that reads `rows` of a stream from `first_row`. Thinning takes the second half of its time."""
        end = round((self.thin_simple_by or 0) * rows)
        thinning = (first_row + end // 2, first_row + end) if self.thin_simple_by and rows else None
        return TrainingMix(self.zeroed_digit_share, self.large_digit_share, self.simple_digits, thinning)

    def check(self, data: DataSettings) -> None:
        if (self.zeroed_digit_share or self.large_digit_share) and not data.widths:
            raise InputError("--zeroed_digit_share and --large_digit_share need fixed widths, such as _5x5")
        if self.simple_digits > 1 and not data.simple:
            raise InputError("--simple_digits needs a config with simple samples, such as _simple50")
        if self.thin_simple_by and not (data.simple and data.is_stream):
            example = "base10_mul_stream_5x5_simple50"
            raise InputError(f"--thin_simple_by needs a stream with simple samples, such as {example}")
        if not self.has_losses:
            return
        losses = "--running_sum_loss and --column_loss"
        if not (data.task_name == "mul" and data.numerals.numeric_ids == 10 and data.reverse and data.widths):
            raise InputError(f"{losses} need a config like base10_mul_stream_5x5_rev")
        if data.scratchpad or data.reverse_operands:
            raise InputError(f"{losses} cannot be combined with --scratchpad or --reverse_operands")
        if data.longest > _WIDEST:
            raise InputError(f"{losses} take widths of at most {_WIDEST}")
