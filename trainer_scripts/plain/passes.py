"""How a step's rows go through a model."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import GAP, IGNORE, Rows
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.models.families import blocks


class Outputs(NamedTuple):
    """The logits and the states have one row for each wanted position."""

    logits: Tensor
    # The outputs of some blocks, by layer.
    states: dict[int, Tensor]
    # What the model itself adds to the mean cross-entropy, such as a router's loss for balancing its experts.
    own_loss: Tensor | None = None


class Pass(Protocol):
    def collate(self, rows: Rows) -> dict[str, Ints]:
        """`input_ids`, whatever else the model needs, and `shift_labels`: each position's next token, or IGNORE."""

    def run(self, model: nn.Module, batch: dict[str, Any], layers: Collection[int]) -> Outputs:
        """`model` may be a wrapper around the stock one, and `batch` is a `Collator`'s."""


class PaddedPass:
    """One row for each problem. Padding on the right cannot reach earlier positions, so attention needs no mask."""

    def __init__(self, model: PreTrainedModel, pad_id: int) -> None:
        self._stock, self._pad_id = model, pad_id
        self._has_router = hasattr(model.config.get_text_config(), "output_router_logits")
        # This is the default, which Transformers warns of when it has to fill it in.
        model.loss_type = model.loss_type or "ForCausalLM"

    def collate(self, rows: Rows) -> dict[str, Ints]:
        arrays = padded(rows, self._pad_id)
        if self._has_router:
            # It keeps padding out of the experts' balance.
            arrays["attention_mask"] = (rows.ids[:, 1 : rows.lengths.max()] != GAP).astype(np.int64)
        return arrays

    def run(self, model: nn.Module, batch: dict[str, Any], layers: Collection[int]) -> Outputs:
        ids, wanted = batch["input_ids"], batch["wanted"]
        routing = {"output_router_logits": True, "attention_mask": batch["attention_mask"]} if self._has_router else {}
        with recording(self._stock, layers, wanted) as states, _without_cross_entropy(self._stock):
            # A model adds its own losses only when it is given labels.
            output = model(input_ids=ids, labels=torch.full_like(ids, IGNORE), use_cache=False, **routing)
        # One that does not ask `loss_function` has taken a mean over no labels.
        own_loss = getattr(output, "loss", None)
        return Outputs(at(output.logits, wanted), states, None if own_loss is None else own_loss.nan_to_num())


def padded(rows: Rows, pad_id: int) -> dict[str, Ints]:
    width = rows.lengths.max()
    ids = rows.ids[:, :width].astype(np.int64)
    # A row's EOS is a label but never an input.
    return {
        "input_ids": np.where(ids[:, 1:] == GAP, pad_id, ids[:, :-1]),
        "shift_labels": np.where(rows.is_answer[:, 1:width], ids[:, 1:], IGNORE),
    }


def sent(array: np.ndarray, device: torch.device) -> Tensor:
    """A blocking copy would wait for the step before. CUDA takes the bytes at once even so, which MPS may not."""
    return torch.from_numpy(np.ascontiguousarray(array)).to(device, non_blocking=device.type == "cuda")


def at(values: Tensor, wanted: Tensor) -> Tensor:
    """Of a vector for each row and position, those at the flat indices."""
    return values.flatten(0, 1).index_select(0, wanted)


@contextmanager
def _without_cross_entropy(model: PreTrainedModel) -> Iterator[None]:
    cross_entropy, model.loss_function = model.loss_function, _no_loss
    try:
        yield
    finally:
        model.loss_function = cross_entropy


def _no_loss(logits: Tensor, *_: Any, **__: Any) -> Tensor:
    return logits.new_zeros((), dtype=torch.float32)


@contextmanager
def recording(model: PreTrainedModel, layers: Collection[int], wanted: Tensor) -> Iterator[dict[int, Tensor]]:
    """Collect the outputs of those blocks at the wanted positions, which are a mask or flat indices."""
    states: dict[int, Tensor] = {}
    layer_of = {blocks(model)[layer]: layer for layer in layers}

    def keep(block: nn.Module, _: Any, output: Tensor | tuple[Tensor, ...]) -> None:
        # Some families' blocks return their attention weights too.
        states[layer_of[block]] = (output[0] if isinstance(output, tuple) else output).flatten(0, 1)[wanted.flatten()]

    with ExitStack() as hooks:
        for block in layer_of:
            hooks.enter_context(block.register_forward_hook(keep))
        yield states
