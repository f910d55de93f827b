"""Greedy decoding, with the same tokens as `generate` for much less work.

One pass over a row with its true answer shows whether greedy decoding would write that answer: it would if the true
token has the top logit at every position. Otherwise the same pass gives the output up to and including its first wrong
token, and a better guess at the rest, which is checked in turn. The true answer is only the first guess, and cannot
change the result. Checking goes on while it finishes most rows; what is left is decoded step by step. For a model that
is mostly wrong, that is everything but a first sample.

The check runs on packs that share prefixes, and `generate` takes the steps. A model that goes by place value shares no
prefixes, since a digit's place depends on what follows it. With a window, long rows are not checked, and take their
steps together whatever their lengths. Where `tree/` suits the model, it does both the checks and the steps.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import GAP, Rows, Tokens, close_gaps
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.fast.forward import Forward
from numeral_arith.trainer_scripts.fast.packing import LONGEST_PACKED
from numeral_arith.trainer_scripts.fast.prefix_packing import pack_prefixes
from numeral_arith.trainer_scripts.fast.tree.token_tree import Nodes, TokenTree
from numeral_arith.trainer_scripts.fast.tree.tree_model import LONGEST_ROW, TreeModel
from numeral_arith.trainer_scripts.fast.tree.tree_steps import TreeSteps
from numeral_arith.trainer_scripts.fast.window_steps import WindowSteps
from numeral_arith.trainer_scripts.models.families import FAMILIES, takes_padding
from numeral_arith.trainer_scripts.plain.batching import in_batches, rows_that_fit
from numeral_arith.trainer_scripts.plain.generating import generated
from numeral_arith.trainer_scripts.plain.teacher_forcing import on_device

_SAMPLE_ROWS = 64
_CHECK_PAYS_ABOVE = 0.5
# Activations in one pass on a CPU, where staying in cache matters. A GPU takes more.
_CHECK_ACTIVATIONS = 2**19
_STEP_ACTIVATIONS = 2**20
_GPU_FACTOR = 64
# With a window, a step's work does not grow with the row, so only memory limits a batch.
_WINDOW_ACTIVATIONS = 2**23
_LONGEST_CHECKED_WITH_WINDOW = 100


class CheckingDecoder:
    """`limits` are the most tokens that each row may have, with its prompt. `count` is told of finished rows."""

    def __init__(
        self, model: PreTrainedModel, rows: Rows, limits: Ints, batch_size: int | None, count: Callable[[int], object]
    ) -> None:
        self._model, self._limits, self._batch_size, self._count = model, limits, batch_size, count
        # Each row's prompt and the current guess at its output.
        self._rows = replace(rows, ids=rows.ids.copy())
        self._forward = Forward(model)
        self._tree_model = TreeModel.of(model, training=False) if limits.max() <= LONGEST_ROW else None
        # A check costs the square of a row's length, which a window's steps do not.
        self._by_window = WindowSteps.suits(model) and rows.lengths.max() > _LONGEST_CHECKED_WITH_WINDOW
        self._given, self._eos = rows, rows.eos
        # Each row's prompt and the output that is settled so far.
        self._ids = np.full((len(rows), self._limits.max(initial=rows.ids.shape[1])), GAP, rows.ids.dtype)
        self._ids[:, : rows.ids.shape[1]] = np.where(rows.is_prompt, rows.ids, GAP)
        self._lengths = rows.prompt_lengths.copy()

    def run(self) -> Tokens:
        if self._by_window:
            return self.finish()
        everything = np.arange(len(self._rows))
        sample = everything[:: max(1, len(everything) // _SAMPLE_ROWS)]
        self._check_all(sample)
        pending, checked = self._sorted(everything), sample
        while self._finished(checked).mean() > _CHECK_PAYS_ABOVE:
            # A guess that has been followed to its end has nothing left to check.
            pending = checked = pending[
                ~self._finished(pending) & (self._lengths[pending] < self._rows.lengths[pending])
            ]
            if not len(pending):
                break
            self._check_all(pending)
        return self.finish()

    def finish(self) -> Tokens:
        """Decode whatever is not settled step by step."""
        left, longest = np.flatnonzero(~self._finished(np.arange(len(self._rows)))), self._limits.max()
        if self._tree_model:
            size = self._size(_STEP_ACTIVATIONS, self._limits.mean(), tokens=longest, pairs=0, logits=1)
            in_batches(self._continue, self._sorted(left), size)
        elif self._by_window:
            size = self._size(_WINDOW_ACTIVATIONS, longest, tokens=longest, pairs=0, logits=1)
            in_batches(self._continue, left[np.argsort(self._limits[left])], size)
        elif len(left):
            rows, limits, pads = self._given[left], self._limits[left], takes_padding(self._model.config)
            outputs = generated(self._model, rows, limits, self._batch_size, self._count, pads=pads)
            row, position = np.nonzero(outputs != GAP)
            self._ids[left[row], self._rows.prompt_lengths[left[row]] + position] = outputs[row, position]
            self._lengths[left] = self._rows.prompt_lengths[left] + np.bincount(row, minlength=len(left))
        positions = np.arange(self._ids.shape[1])
        self._ids[(positions < self._rows.prompt_lengths[:, None]) | (positions >= self._lengths[:, None])] = GAP
        return close_gaps(self._ids)[0]

    def _sorted(self, indices: Ints) -> Ints:
        """So that neighbours share prefixes."""
        return indices[np.lexsort(self._ids[indices, : self._rows.prompt_lengths.max()].T[::-1])]

    def _check_all(self, indices: Ints) -> None:
        lengths, answers = self._rows.lengths, self._rows.lengths - self._rows.prompt_lengths
        size = self._size(_CHECK_ACTIVATIONS, lengths.mean(), lengths.max(), lengths.max() ** 2, answers.max())
        in_batches(self._check, indices, size)

    def _size(self, activations: int, length: float, tokens: int, pairs: int, logits: int) -> int:
        """As many rows of a typical `length` as run fastest, if that many of the longest fit in memory."""
        factor = 1 if self._model.device.type == "cpu" else _GPU_FACTOR
        fastest = max(2048, factor * activations // self._model.config.hidden_size) / length
        return self._batch_size or max(1, min(int(fastest), rows_that_fit(self._model, tokens, pairs, logits)))

    def _finished(self, indices: Ints) -> np.ndarray:
        lengths = self._lengths[indices]
        return (self._ids[indices, lengths - 1] == self._eos) | (lengths >= self._limits[indices])

    def _check(self, indices: Ints) -> None:
        """Settle each row up to the first token that its guess has wrong, and guess again at the rest."""
        rows = self._rows[indices]
        preferred, positions = rows.ids.copy(), np.arange(rows.ids.shape[1])
        preferred[rows.is_answer] = self._preferred_tokens(rows)
        is_unsettled = positions >= self._lengths[indices, None]
        is_at_the_end = (preferred == self._eos) | (positions == rows.lengths[:, None] - 1)
        is_last_known = is_unsettled & ((preferred != rows.ids) | is_at_the_end)
        self._lengths[indices] = lengths = is_last_known.argmax(axis=1) + 1
        self._rows.ids[indices] = guess = np.where(is_unsettled, preferred, rows.ids)
        self._ids[indices, : len(positions)] = np.where(positions < lengths[:, None], guess, GAP)
        self._count(int(self._finished(indices).sum()))

    def _preferred_tokens(self, rows: Rows) -> np.ndarray:
        """The top token at each answer position, given the guess before it."""
        model, longest = self._model, rows.lengths.max()
        predicts_answer = rows.is_answer[:, 1:longest]
        if self._tree_model:
            tree = TokenTree.of(rows.ids[:, :longest], rows.lengths - 1)
            return self._tree_model(tree, Nodes.of(*np.nonzero(predicts_answer))).logits.argmax(dim=-1).numpy()
        if longest > LONGEST_PACKED or not FAMILIES[model.config.model_type].shares_prefixes:
            inputs = on_device(rows.ids[:, : longest - 1].clip(0), model).long()
            wanted = on_device(np.flatnonzero(predicts_answer), model)
            return self._forward(model, inputs, wanted).logits.argmax(dim=-1).cpu().numpy()
        packs = pack_prefixes(rows)
        slots, slot_of_token = np.unique(packs.slots[predicts_answer], return_inverse=True)
        logits = self._forward(
            model,
            packs.input_ids.to(model.device),
            on_device(slots, model),
            position_ids=packs.position_ids.to(model.device),
            attention_mask=packs.attention_mask.to(model.device, model.dtype),
        ).logits
        return logits.argmax(dim=-1).cpu().numpy()[slot_of_token]

    def _continue(self, indices: Ints) -> None:
        """Decode rows step by step."""
        batch, settled, model = indices, self._lengths[indices], self._model
        padding = settled.max() - settled
        ids = np.full((len(indices), settled.max()), self._eos)
        ids[np.arange(settled.max()) >= padding[:, None]] = self._ids[indices][
            np.arange(self._ids.shape[1]) < settled[:, None]
        ]
        steps: TreeSteps | WindowSteps
        if self._tree_model:
            steps = TreeSteps(self._tree_model, self._limits[indices], padding)
        else:
            room = (self._limits[indices] - settled).max()
            steps = WindowSteps(model, int(settled.max() + room), on_device(padding, model))
        inputs, active = on_device(ids, model), np.ones(len(indices), bool)
        try:
            while active.any():
                if active.mean() < steps.least_active_share:
                    kept = on_device(np.flatnonzero(active), model)
                    steps.keep(kept)
                    inputs, indices, active = inputs[kept], indices[active], active[active]
                inputs, going = steps.next_tokens(inputs), indices[active]
                self._ids[going, self._lengths[going]] = inputs.cpu().numpy()[active, 0]
                self._lengths[going] += 1
                active &= ~self._finished(indices)
        except RuntimeError:
            # After memory has run out, smaller batches start again from here.
            self._lengths[batch] = settled
            raise
        self._count(len(batch))
