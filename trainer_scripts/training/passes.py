"""How a step's rows go through a model. The plain way takes any causal model, and `fast/` has the other."""

from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from numeral_arith.dataset_builder.numerals.rows import GAP, IGNORE, Rows


class Pass(Protocol):
    def collate(self, rows: Rows) -> dict[str, Tensor]:
        """`input_ids`, whatever else the model needs, and `shift_labels`: each position's next token, or IGNORE."""

    def logits(self, model: nn.Module, batch: dict[str, Any], wanted: Tensor) -> Tensor:
        """One row for each True in `wanted`."""


class PaddedPass:
    """One row for each problem. Padding on the right cannot reach earlier positions, so it needs no mask."""

    def __init__(self, pad_id: int) -> None:
        self._pad_id = pad_id

    def collate(self, rows: Rows) -> dict[str, Tensor]:
        width = rows.lengths.max()
        # A row's EOS is a label but never an input.
        inputs = np.where(rows.ids[:, 1:width] == GAP, self._pad_id, rows.ids[:, : width - 1])
        labels = np.where(rows.is_answer, rows.ids, IGNORE)[:, 1:width]
        return {
            "input_ids": torch.tensor(inputs, dtype=torch.long),
            "shift_labels": torch.tensor(labels, dtype=torch.long),
        }

    def logits(self, model: nn.Module, batch: dict[str, Any], wanted: Tensor) -> Tensor:
        return model(input_ids=batch["input_ids"], use_cache=False).logits[wanted]
