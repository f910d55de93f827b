"""A training pass on packed rows, with logits at the answers alone."""

from collections.abc import Collection
from typing import Any

from torch import nn
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.fast.forward import Forward
from numeral_arith.trainer_scripts.fast.packing import LONGEST_PACKED, pack
from numeral_arith.trainer_scripts.plain.passes import Outputs, padded, recording


class PackedPass:
    def __init__(self, model: PreTrainedModel, pad_id: int, forward: Forward) -> None:
        self._stock, self._pad_id, self._forward = model, pad_id, forward

    def collate(self, rows: Rows) -> dict[str, Ints]:
        # Rows of one length need no packing, and then no mask.
        if rows.lengths.max() > LONGEST_PACKED or rows.lengths.min() == rows.lengths.max():
            return padded(rows, self._pad_id)
        return pack(rows, self._pad_id)

    def run(self, model: nn.Module, batch: dict[str, Any], layers: Collection[int]) -> Outputs:
        with recording(self._stock, layers, batch["wanted"]) as states:
            output = self._forward(model, batch["input_ids"], batch["wanted"], position_ids=batch.get("position_ids"))
        return Outputs(output.logits, states)
