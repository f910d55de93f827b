"""Greedy decoding, or sampling, with stock `generate`."""

from collections.abc import Callable

import numpy as np
from transformers import GenerationConfig, PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import GAP, Rows, Tokens
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.machine import without_message
from numeral_arith.trainer_scripts.plain.batching import in_batches, rows_that_fit
from numeral_arith.trainer_scripts.plain.teacher_forcing import on_device

_BATCH_TOKENS = 2**14
# Whatever is left out here, `generate` takes from the model.
_GREEDY = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0}
_SAMPLING = _GREEDY | {"do_sample": True, "temperature": 1.0, "top_k": 0, "top_p": 1.0}


# `generate` warns past `max_position_embeddings`. A model that cannot go there has been refused already.
@without_message("transformers.generation.stopping_criteria", "predefined maximum length")
def generated(
    model: PreTrainedModel,
    rows: Rows,
    limits: Ints,
    batch_size: int | None,
    count: Callable[[int], object],
    samples: bool = False,
    pads: bool = False,
) -> Tokens:
    """A batch holds prompts of one length unless it `pads`, since not every model takes padding."""
    eos, choosing = rows.eos, _SAMPLING if samples else _GREEDY
    room = limits - rows.prompt_lengths
    outputs = np.full((len(rows), room.max()), GAP, rows.ids.dtype)

    def write(batch: Ints) -> None:
        length = rows.prompt_lengths[batch].max()
        is_real = np.arange(length) >= length - rows.prompt_lengths[batch, None]
        prompts = np.full(is_real.shape, eos, np.int64)
        prompts[is_real] = rows.ids[batch][rows[batch].is_prompt]
        most = int(room[batch].max())
        options = GenerationConfig(**choosing, max_new_tokens=most, eos_token_id=eos, pad_token_id=eos)
        mask = on_device(is_real, model).long()
        written = model.generate(on_device(prompts, model), options, attention_mask=mask)[:, length:]
        outputs[batch, : written.shape[1]] = written.cpu().numpy()
        count(len(batch))

    order = rows.prompt_lengths.argsort(kind="stable")
    for alike in [order] if pads else np.split(order, np.flatnonzero(np.diff(rows.prompt_lengths[order])) + 1):
        length = rows.prompt_lengths[alike].max()
        fit = rows_that_fit(model, limits[alike].max(), pairs=length**2, logits=1)
        in_batches(write, alike, batch_size or min(fit, max(1, _BATCH_TOKENS // length)))
    has_ended = np.cumsum(outputs == eos, axis=1) > (outputs == eos)
    outputs[has_ended | (np.arange(outputs.shape[1]) >= room[:, None])] = GAP
    return outputs
