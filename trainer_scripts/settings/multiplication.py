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
    residue_loss: float = setting(
        0.0, "The weight of training-only losses on each column's remainders by 2 and 5, and on its carry."
    )

    @property
    def losses(self) -> dict[str, float]:
        """The weights of those that are on, by setting."""
        return {name: weight for name, weight in vars(self).items() if weight}

    @property
    def flags(self) -> str:
        return " and ".join(f"--{name}" for name in self.losses)

    def check(self, data: DataSettings) -> None:
        if not self.losses:
            return
        if not (data.task_name == "mul" and data.numerals.numeric_ids == 10 and data.reverse and data.widths):
            raise InputError(f"for {self.flags}, name a config like base10_mul_stream_5x5_rev")
        if data.scratchpad or data.reverse_operands:
            raise InputError(f"{self.flags} cannot be combined with --scratchpad or --reverse_operands")
        if data.longest > _WIDEST:
            raise InputError(f"for {self.flags}, the widths must be at most {_WIDEST}")
