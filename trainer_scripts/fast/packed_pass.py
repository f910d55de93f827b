"""A training pass on packed rows, with logits at the answers alone."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.fast.forward import Forward
from numeral_arith.trainer_scripts.fast.packing import LONGEST_PACKED, pack, shared_opening
from numeral_arith.trainer_scripts.models.families import FAMILIES
from numeral_arith.trainer_scripts.plain.passes import Outputs, padded, recording


class PackedPass:
    def __init__(self, model: PreTrainedModel, pad_id: int, forward: Forward) -> None:
        self._stock, self._pad_id, self._forward = model, pad_id, forward
        self._shares_prefixes = FAMILIES[model.config.model_type].shares_prefixes

    def collate(self, rows: Rows) -> dict[str, Ints]:
        if self._shares_prefixes and rows.lengths.max() <= LONGEST_PACKED and (shared := shared_opening(rows)):
            return pack(rows, self._pad_id, shared)
        # Rows of one length need no packing, and then no mask.
        if rows.lengths.max() > LONGEST_PACKED or rows.lengths.min() == rows.lengths.max():
            return padded(rows, self._pad_id)
        return pack(rows, self._pad_id)

    def run(self, model: nn.Module, batch: dict[str, Any], layers: Collection[int]) -> Outputs:
        inputs = {"position_ids": batch.get("position_ids")}
        if "opening" in batch:
            inputs["attention_mask"] = _sharing_mask(batch["row_start"], batch["opening"], self._stock.dtype)
        with recording(self._stock, layers, batch["wanted"]) as states:
            output = self._forward(model, batch["input_ids"], batch["wanted"], **inputs)
        return Outputs(output.logits, states)


def _sharing_mask(row_start: Tensor, opening: Tensor, dtype: torch.dtype) -> Tensor:
    """Added to the attention scores, so that a token sees its own row so far, and any opening that the row shares."""
    slots = torch.arange(row_start.shape[1], device=row_start.device)
    sees = ((slots >= row_start[..., None]) | (slots < opening[..., None])).tril()
    return torch.where(sees, 0.0, -torch.inf).to(dtype)[:, None]
