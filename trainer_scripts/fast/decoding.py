"""Greedy decoding, with the same tokens as `generate` for much less work.

One pass over a row with its true answer shows whether greedy decoding would write that answer: it would if the true
token has the top logit at every position. Otherwise the same pass gives the output up to and including its first wrong
token, and a better guess at the rest, which is checked in turn. The true answer is only the first guess, and cannot
change the result. Checking goes on while it finishes most rows; what is left is decoded step by step. For a model that
is mostly wrong, that is everything but a first sample.

The check runs on packs that share prefixes. Stepwise batches hold rows of one length, so they need no padding or mask.
"""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.grouped import GAP, Rows, Tokens, close_gaps
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.fast.forward import Forward
from numeral_arith.trainer_scripts.fast.prefix_packing import pack_prefixes
from numeral_arith.trainer_scripts.inference.teacher_forcing import evaluating, on_device
from numeral_arith.trainer_scripts.machine import keep_freed_memory

# An output may be this much longer than its prompt, which leaves room for three tokens more than any true answer.
SPARE_TOKENS = 2
_SAMPLE_ROWS = 64
_CHECK_PAYS_ABOVE = 0.5
# Activations in one pass on a CPU, where staying in cache matters. A GPU takes more.
_CHECK_ACTIVATIONS = 2**19
_STEP_ACTIVATIONS = 2**20
_GPU_FACTOR = 64


def decode(model: PreTrainedModel, rows: Rows, batch_size: int | None = None, progress: bool = False) -> Tokens:
    """Each row's greedy output up to its EOS, then GAP. An output that never stops is cut off, and has no EOS."""
    keep_freed_memory()
    positions = model.config.max_position_embeddings
    if rows.lengths.max() - 1 > positions:
        raise InputError(f"a problem needs {rows.lengths.max() - 1} positions, but the model has only {positions}")
    with evaluating(model), tqdm(total=len(rows), desc="Decoding", leave=False, disable=not progress or None) as bar:
        return _Decoder(model, rows, batch_size, bar).run()


def stepwise_rate(model: PreTrainedModel, rows: Rows) -> float:
    """Problems a second when one batch is decoded token by token, as it must be where the answers are not known."""
    seconds = []
    with evaluating(model), tqdm(disable=True) as bar:
        for _ in range(2):
            decoder, start = _Decoder(model, rows, len(rows), bar), time.perf_counter()
            decoder.finish()
            seconds.append(time.perf_counter() - start)
    return len(rows) / min(seconds)


class _Decoder:
    def __init__(self, model: PreTrainedModel, rows: Rows, batch_size: int | None, bar: tqdm) -> None:
        self._model, self._batch_size, self._bar = model, batch_size, bar
        # Each row's prompt and the current guess at its output.
        self._rows = replace(rows, ids=rows.ids.copy())
        self._forward = Forward(model)
        self._eos = model.config.eos_token_id
        self._limits = np.minimum(2 * rows.prompt_lengths + SPARE_TOKENS, model.config.max_position_embeddings + 1)
        # Each row's prompt and the output that is settled so far.
        self._ids = np.full((len(rows), self._limits.max(initial=rows.ids.shape[1])), GAP, np.int16)
        self._ids[:, : rows.ids.shape[1]] = np.where(rows.is_prompt, rows.ids, GAP)
        self._lengths = rows.prompt_lengths.copy()

    def run(self) -> Tokens:
        everything = np.arange(len(self._rows))
        sample = everything[:: max(1, len(everything) // _SAMPLE_ROWS)]
        self._check(sample)
        pending, checked = np.lexsort(self._ids[:, : self._rows.prompt_lengths.max()].T[::-1]), sample
        while self._finished(checked).mean() > _CHECK_PAYS_ABOVE:
            # A guess that has been followed to its end has nothing left to check.
            pending = checked = pending[
                ~self._finished(pending) & (self._lengths[pending] < self._rows.lengths[pending])
            ]
            if not len(pending):
                break
            for batch in self._batches(pending, self._rows.lengths.mean(), _CHECK_ACTIVATIONS):
                self._check(batch)
        return self.finish()

    def finish(self) -> Tokens:
        """Decode whatever is not settled step by step."""
        everything = np.arange(len(self._rows))
        unfinished = everything[~self._finished(everything)]
        settled = self._lengths[unfinished]
        for length in np.unique(settled):
            for batch in self._batches(unfinished[settled == length], length, _STEP_ACTIVATIONS):
                self._continue(batch)
        self._ids[np.arange(self._ids.shape[1]) < self._rows.prompt_lengths[:, None]] = GAP
        return close_gaps(self._ids)[0]

    def _batches(self, indices: Ints, length: float, activations: int) -> Iterator[Ints]:
        factor = 1 if self._model.device.type == "cpu" else _GPU_FACTOR
        tokens = max(2048, factor * activations // self._model.config.hidden_size)
        if len(indices):
            yield from np.array_split(indices, -(-len(indices) // (self._batch_size or max(1, int(tokens / length)))))

    def _finished(self, indices: Ints) -> np.ndarray:
        lengths = self._lengths[indices]
        return (self._ids[indices, lengths - 1] == self._eos) | (lengths >= self._limits[indices])

    def _check(self, indices: Ints) -> None:
        """Settle each row up to the first token that its guess has wrong, and guess again at the rest."""
        rows = self._rows[indices]
        packs, is_answer, model = pack_prefixes(rows), rows.is_answer, self._model
        # The slot before each answer token is the one that predicts it.
        slots, slot_of_token = np.unique(packs.slots[is_answer[:, 1 : packs.slots.shape[1] + 1]], return_inverse=True)
        wanted = np.zeros(packs.input_ids.shape, bool)
        wanted.flat[slots] = True
        logits = self._forward(
            model,
            packs.input_ids.to(model.device),
            on_device(wanted, model),
            position_ids=packs.position_ids.to(model.device),
            attention_mask=packs.attention_mask.to(model.device, model.dtype),
        ).logits
        chosen, positions = rows.ids.copy(), np.arange(rows.ids.shape[1])
        chosen[is_answer] = logits.argmax(dim=-1).cpu().numpy()[slot_of_token]
        open_ = positions >= self._lengths[indices, None]
        last = open_ & ((chosen != rows.ids) | (chosen == self._eos) | (positions == rows.lengths[:, None] - 1))
        self._lengths[indices] = lengths = last.argmax(axis=1) + 1
        self._rows.ids[indices] = guess = np.where(open_, chosen, rows.ids)
        self._ids[indices, : len(positions)] = np.where(positions < lengths[:, None], guess, GAP)
        self._bar.update(int(self._finished(indices).sum()))

    def _continue(self, indices: Ints) -> None:
        """Decode rows of one settled length step by step, dropping finished ones once they are a quarter."""
        self._bar.update(len(indices))
        length = self._lengths[indices[0]]
        inputs, cache = on_device(self._ids[indices, :length], self._model).long(), None
        active = np.ones(len(indices), bool)
        while active.any():
            if active.mean() <= 0.75 and cache is not None:
                kept = on_device(np.flatnonzero(active), self._model)
                cache.batch_select_indices(kept)
                inputs, indices, active = inputs[kept], indices[active], active[active]
            wanted = torch.zeros_like(inputs, dtype=torch.bool)
            wanted[:, -1] = True
            output = self._forward(self._model, inputs, wanted, use_cache=True, cache=cache)
            inputs, cache = output.logits.argmax(dim=-1, keepdim=True), output.cache
            self._ids[indices[active], length] = inputs.cpu().numpy()[active, 0]
            length += 1
            self._lengths[indices[active]] = length
            active &= ~self._finished(indices)
