"""Greedy decoding. The plain decoder is stock `generate`, and `fast/decoding.py` gives its tokens for less work."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import GenerationConfig, PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import GAP, Rows, Tokens
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.inference.batching import in_batches, rows_that_fit
from numeral_arith.trainer_scripts.inference.teacher_forcing import evaluating, on_device
from numeral_arith.trainer_scripts.models.families import check_positions, has_shortcuts, position_limit

# An output may be this much longer than its prompt, or one token more than that longer than the true answer.
SPARE_TOKENS = 2
_BATCH_TOKENS = 2**14
# Whatever is left out here, `generate` takes from the model.
_GREEDY = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0}


@dataclass(frozen=True)
class Decoder:
    model: PreTrainedModel
    shortcuts: bool = True
    batch_size: int | None = None
    progress: bool = False

    def __call__(self, rows: Rows, room: int | Ints = 0) -> Tokens:
        """Each row's output up to its EOS, then GAP. One that never stops is cut off, after `room` tokens at least."""
        check_positions(self.model.config, rows.lengths.max() - 1)
        limits = self._limits(rows, room)
        bar = tqdm(total=len(rows), desc="Decoding", leave=False, disable=not self.progress or None)
        with evaluating(self.model), bar:
            if not (self.shortcuts and has_shortcuts(self.model.config)):
                return generated(self.model, rows, limits, self.batch_size, bar.update)
            from numeral_arith.trainer_scripts.fast.decoding import CheckingDecoder

            return CheckingDecoder(self.model, rows, limits, self.batch_size, bar.update).run()

    def stepwise_rate(self, rows: Rows) -> float:
        """Problems a second when one batch is decoded token by token, as it must be where the answers are not known."""
        seconds, limits = [], self._limits(rows, 0)
        with evaluating(self.model):
            for _ in range(2):
                start = time.perf_counter()
                if self.shortcuts and has_shortcuts(self.model.config):
                    from numeral_arith.trainer_scripts.fast.decoding import CheckingDecoder

                    CheckingDecoder(self.model, rows, limits, len(rows), int).finish()
                else:
                    generated(self.model, rows, limits, len(rows), int)
                seconds.append(time.perf_counter() - start)
        return len(rows) / min(seconds)

    def _limits(self, rows: Rows, room: int | Ints) -> Ints:
        limits = np.maximum(length_limits(rows), rows.prompt_lengths + room)
        positions = position_limit(self.model.config)
        return limits if positions is None else np.minimum(limits, positions + 1)


def length_limits(rows: Rows) -> Ints:
    """The most tokens that each row may have, with its prompt."""
    return np.maximum(2 * rows.prompt_lengths, rows.lengths + 1) + SPARE_TOKENS


@contextmanager
def _without_length_reminder() -> Iterator[None]:
    """`generate` warns past `max_position_embeddings`. A model that cannot go there has been refused already."""

    def keep(record: logging.LogRecord) -> bool:
        return "predefined maximum length" not in record.getMessage()

    logger = logging.getLogger("transformers.generation.stopping_criteria")
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)


@_without_length_reminder()
def generated(
    model: PreTrainedModel, rows: Rows, limits: Ints, batch_size: int | None, count: Callable[[int], object]
) -> Tokens:
    """A batch holds prompts of one length, since not every model takes padding."""
    eos, pad = model.generation_config.eos_token_id, model.generation_config.pad_token_id
    room = limits - rows.prompt_lengths
    outputs = np.full((len(rows), room.max()), GAP, rows.ids.dtype)

    def write(batch: Ints) -> None:
        length = rows.prompt_lengths[batch[0]]
        prompts = on_device(rows.ids[batch, :length], model).long()
        options = GenerationConfig(**_GREEDY, max_new_tokens=int(room[batch].max()), eos_token_id=eos, pad_token_id=pad)
        written = model.generate(prompts, options, attention_mask=torch.ones_like(prompts))[:, length:]
        outputs[batch, : written.shape[1]] = written.cpu().numpy()
        count(len(batch))

    for length in np.unique(rows.prompt_lengths):
        alike = np.flatnonzero(rows.prompt_lengths == length)
        fit = rows_that_fit(model, limits[alike].max(), pairs=length**2, logits=1)
        in_batches(write, alike, batch_size or min(fit, max(1, _BATCH_TOKENS // length)))
    has_ended = np.cumsum(outputs == eos, axis=1) > (outputs == eos)
    outputs[has_ended | (np.arange(outputs.shape[1]) >= room[:, None])] = GAP
    return outputs
