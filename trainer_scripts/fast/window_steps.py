"""Greedy steps of a `window` or `local` model, each in constant time and memory.

The plain pass scores every pair of tokens, and then hides nearly all of them. Here, a query gathers only the few keys
that its window could hold. The scheme's own table then decides among them, so the two cannot disagree on what is seen.
"""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from numeral_arith.trainer_scripts.fast.forward import replace_forward
from numeral_arith.trainer_scripts.models.positions.layout import Layout
from numeral_arith.trainer_scripts.models.positions.local import Local
from numeral_arith.trainer_scripts.models.positions.place_model import PlaceModelForCausalLM
from numeral_arith.trainer_scripts.models.positions.window import NEAR_NUMBERS, NEAR_PLACES, Window

# Queries of a prompt that gather their keys together.
_QUERIES = 1024


class WindowSteps:
    """For rows of at most `length` tokens, of which the first `padding` are symbols that do not count."""

    least_active_share = 0.75

    _layout: Layout
    # Each block's keys and values.
    _cache: Tensor
    # The index of each number's units, and of each operand's highest token.
    _units: Tensor
    _highest: Tensor

    def __init__(self, model: PreTrainedModel, length: int, padding: Tensor) -> None:
        assert isinstance(model, PlaceModelForCausalLM) and isinstance(model.scheme, Window | Local)
        self._model, self._scheme, self._table, self._length = model, model.scheme, model.scheme.table(), length
        self._places, self._numbers = (torch.tensor(near, device=model.device) for near in (NEAR_PLACES, NEAR_NUMBERS))
        self._padding, self._filled = padding, 0

    @staticmethod
    def suits(model: PreTrainedModel) -> bool:
        return isinstance(getattr(model, "scheme", None), Window | Local)

    def next_tokens(self, ids: Tensor) -> Tensor:
        """Given whole prompts at first, and then the tokens that it returned last."""
        if self._filled:
            last = self._layout.map(lambda values: values[:, self._filled - 1, None])
            new = last.following(ids, self._model.alphabet)
        else:
            starts = torch.arange(ids.shape[1], device=ids.device) <= self._padding[:, None]
            new = Layout.of(ids, starts, self._model.alphabet)
            self._allocate(new)
        end, size = self._filled + ids.shape[1], max(1, _QUERIES // len(ids))
        for name, values in vars(new).items():
            getattr(self._layout, name)[:, self._filled : end] = values
        self._units.scatter_(1, torch.where(new.place == 0, new.number, self._length).long(), new.index)
        while self._filled < end:
            states = self._run(slice(self._filled, min(end, self._filled + size)))
            self._filled += states.shape[1]
        return self._model.lm_head(self._model.gpt_neox.final_layer_norm(states[:, -1:])).argmax(dim=-1)

    def keep(self, rows: Tensor) -> None:
        self._layout, self._cache = self._layout.map(lambda values: values[rows]), self._cache.index_select(1, rows)
        self._units, self._highest = self._units[rows], self._highest[rows]

    def _allocate(self, prompts: Layout) -> None:
        config, rows = self._model.config, len(prompts.ids)
        self._layout = prompts.map(lambda values: values.new_zeros(rows, self._length))
        shape = (config.num_hidden_layers, rows, self._length, 2 * config.hidden_size)
        self._cache = self._table.new_empty(shape)
        # In both, a last entry takes the writes of all other tokens.
        self._units = prompts.index.new_zeros(rows, self._length + 1)
        operands = int((prompts.rank == 0).sum(dim=1).max())
        slots = torch.where(prompts.rank == 0, prompts.number, operands).long()
        self._highest = self._units.new_zeros(rows, operands + 1).scatter_(1, slots, prompts.index)[:, :-1]

    def _candidates(self, queries: Layout) -> Tensor:
        """Sorted indices that include every key in each query's window."""
        rows, count = queries.ids.shape[:2]
        upwards = 1 if self._model.alphabet.reverse_operands else -1
        places, operands = (queries.place + self._places)[:, :, None], self._highest.shape[1]
        numbers = (queries.number - self._numbers).clamp(min=0)
        parts = (
            self._units[:, None, :operands, None] + upwards * places,
            self._highest[:, None, :, None] - upwards * self._scheme.far_ranks(queries)[:, :, None],
            self._units.gather(1, numbers.flatten(1)).view(rows, count, -1, 1) + places,
            queries.opener,
        )
        return torch.cat([part.flatten(2) for part in parts], dim=2).clamp(min=0).minimum(queries.index).sort().values

    def _run(self, span: slice) -> Tensor:
        """The last block's output for these tokens."""
        tokens = self._layout.map(lambda values: values[:, span])
        queries = tokens.map(lambda values: values[..., None])
        candidates = self._candidates(queries)
        keys = self._layout.map(lambda values: values.gather(1, candidates.flatten(1)).view_as(candidates))
        is_repeat = candidates.diff(prepend=candidates[..., :1] - 1) == 0
        bias = self._scheme.look_up(self._table, queries, keys).masked_fill(is_repeat[:, None], -torch.inf)
        slots = (candidates + self._length * torch.arange(len(candidates), device=bias.device)[:, None, None]).flatten()

        def attend(attention: Any, states: Tensor, **_: Any) -> tuple[Tensor, None]:
            projected = attention.query_key_value(states).unflatten(2, (-1, 3, attention.head_size))
            cache = self._cache[attention.layer_idx]
            cache[:, span] = projected[:, :, :, 1:].flatten(2)
            gathered = cache.flatten(0, 1).index_select(0, slots).view(*candidates.shape, -1, 2, attention.head_size)
            scores = (gathered[..., 0, :] * projected[:, :, None, :, 0]).sum(dim=-1) * attention.scaling
            weights = (scores + bias.permute(0, 2, 3, 1)).softmax(dim=2)
            return attention.dense((weights[..., None] * gathered[..., 1, :]).sum(dim=2).flatten(2)), None

        states = self._model.get_input_embeddings()(tokens.ids) + self._scheme.embeddings(tokens)
        with ExitStack() as hooks:
            for block in self._model.gpt_neox.layers:
                replace_forward(hooks, block.attention, attend)
                states = block(states)
        return states
