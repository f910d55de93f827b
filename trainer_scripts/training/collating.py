"""A micro-batch's rows as tensors.

Whatever depends on the rows' values is worked out here, in NumPy, so that a step never waits for its device. Off the
CPU, sizes are also rounded up to a few, since kernels there are planned anew for each shape. Only the rounding has been
tested, and no GPU.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from numeral_arith.dataset_builder.numerals.rows import IGNORE, Rows
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.plain.passes import Pass, sent


@dataclass(frozen=True)
class Collator:
    way: Pass
    pad_id: int
    # The longest input that the model takes.
    position_limit: int | None
    device: torch.device
    few_shapes: bool

    def __call__(self, rows: Rows) -> dict[str, Any]:
        """The pass's inputs, the flat indices of the positions whose logits are `wanted`, and the `targets` there."""
        arrays = self.way.collate(rows)
        if self.few_shapes:
            arrays = self._padded(arrays)
        labels = arrays.pop("shift_labels").ravel()
        wanted = np.flatnonzero(labels != IGNORE)
        if "row_of" in arrays:
            # Losses get the tokens row by row, however those were packed.
            wanted = wanted[arrays.pop("row_of").ravel()[wanted].argsort(kind="stable")]
        spare = rounded_up(len(wanted)) - len(wanted) if self.few_shapes else 0
        arrays["wanted"] = np.concatenate([wanted, np.full(spare, 0)])
        arrays["targets"] = labels[wanted]
        return {name: sent(array, self.device) for name, array in arrays.items()} | {"rows": rows}

    def _padded(self, arrays: dict[str, Ints]) -> dict[str, Ints]:
        """What is added comes after every real token, and has no labels."""
        count, width = arrays["input_ids"].shape
        wider = rounded_up(width) if self.position_limit is None else min(rounded_up(width), self.position_limit)
        margins = (0, rounded_up(count) - count), (0, max(0, wider - width))
        fillers = {"input_ids": self.pad_id, "shift_labels": IGNORE}
        return {name: np.pad(array, margins, constant_values=fillers.get(name, 0)) for name, array in arrays.items()}


def rounded_up(size: int) -> int:
    """To one of four sizes in each doubling, which adds less than a quarter.

    >>> sorted(set(map(rounded_up, range(16, 65))))
    [16, 20, 24, 28, 32, 40, 48, 56, 64]
    """
    return size + -size % 2 ** max(0, size.bit_length() - 3)
