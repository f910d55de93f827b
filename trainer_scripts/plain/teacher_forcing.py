"""How a model does on each answer token when it is given the true tokens before it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import GAP, Rows, Tokens
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.machine import without_mask_advice
from numeral_arith.trainer_scripts.plain.batching import in_batches, rows_that_fit

_BATCH_ROWS = 256
_BATCH_TOKENS = 2**15
# Not cuDNN's attention, which plans anew for each shape: in decoding, every step has another.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class Forced:
    """Both arrays have the shape of `Rows.ids`, and hold NaN or GAP outside the answer and its EOS."""

    losses: NDArray[np.float32]
    choices: Tokens


@contextmanager
def evaluating(model: PreTrainedModel) -> Iterator[None]:
    """No dropout and no gradients, after which the model is as it was."""
    was_training = model.training
    model.eval()
    try:
        with torch.inference_mode(), sdpa_kernel(_ATTENTION):
            yield
    finally:
        model.train(was_training)


def on_device(array: np.ndarray, model: PreTrainedModel) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(array)).to(model.device)


def teacher_forced(model: PreTrainedModel, rows: Rows) -> Forced:
    result = Forced(np.full(rows.ids.shape, np.nan, np.float32), np.full_like(rows.ids, GAP))

    def force(batch: Ints) -> None:
        width = rows.lengths[batch].max()
        ids, is_answer = rows.ids[batch, :width], rows[batch].is_answer[:, :width]
        # What follows the end of a row cannot reach it, so any token will do there, and no mask is needed.
        inputs = on_device(ids[:, :-1].clip(0), model).long()
        logits = model(input_ids=inputs, use_cache=False).logits[on_device(is_answer[:, 1:], model)]
        losses = functional.cross_entropy(logits.float(), on_device(ids[is_answer], model).long(), reduction="none")
        row, position = np.nonzero(is_answer)
        result.losses[batch[row], position] = losses.cpu()
        result.choices[batch[row], position] = logits.argmax(dim=-1).cpu()

    longest = rows.ids.shape[1]
    size = min(_BATCH_ROWS, max(1, _BATCH_TOKENS // longest), rows_that_fit(model, longest, longest**2, longest))
    with evaluating(model), without_mask_advice():
        in_batches(force, np.arange(len(rows)), size)
    return result
