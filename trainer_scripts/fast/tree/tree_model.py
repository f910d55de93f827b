"""A stock model's forward pass over a tree of tokens, from that model's own weights.

Beyond what the tree saves, the last block does only what its queries need, and in GPT-NeoX, whatever depends on the
token alone runs once for each distinct token.
"""

import ctypes
import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from numeral_arith.trainer_scripts.fast.tree.compiling import library
from numeral_arith.trainer_scripts.fast.tree.kernels import Attention, Gelu, Heads, Norm, are_exact
from numeral_arith.trainer_scripts.fast.tree.places import embeddings_and_biases
from numeral_arith.trainer_scripts.fast.tree.products import product
from numeral_arith.trainer_scripts.fast.tree.token_tree import Nodes, TokenTree
from numeral_arith.trainer_scripts.models.families import FAMILIES, PLACE_MODEL, blocks
from numeral_arith.trainer_scripts.models.positions.place_model import PlaceModelForCausalLM
from numeral_arith.trainer_scripts.plain.passes import Outputs

# On longer rows, PyTorch's own attention is faster.
LONGEST_ROW = 256
_MOST_LANES = 8
# Where each family keeps the modules of a _Block, in the order of its fields.
_NEOX = (
    "input_layernorm attention attention.query_key_value attention.dense "
    "post_attention_layernorm mlp.dense_h_to_4h mlp.act mlp.dense_4h_to_h"
)
_MODULES = {
    "gpt_neox": _NEOX,
    PLACE_MODEL: _NEOX,
    "gpt2": "ln_1 attn attn.c_attn attn.c_proj ln_2 mlp.c_fc mlp.act mlp.c_proj",
}
_DROPOUTS = ("hidden_dropout", "attention_dropout", "resid_pdrop", "embd_pdrop", "attn_pdrop")


@dataclass(frozen=True)
class _Block:
    attention_norm: Any
    attention: Any
    projection: Any
    attention_output: Any
    mlp_norm: Any
    up: Any
    activation: Any
    down: Any


class TreeModel:
    @classmethod
    def of(cls, model: PreTrainedModel, training: bool, in_bfloat16: bool = False) -> "TreeModel | None":
        """None unless this gives what the model itself would, and the kernels can be had."""
        config = model.config
        suits = (
            config.model_type in _MODULES
            and (model.device.type, model.dtype) == ("cpu", torch.float32)
            and not (training and any(getattr(config, name, 0) for name in _DROPOUTS))
            # Places are read off whole rows, which a cache does not keep.
            and (training or FAMILIES[config.model_type].shares_prefixes)
            and (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default") == "default"
            and _is_unchanged(model)
        )
        kernels = library("kernels.c", are_exact, f"-DLANES={_lanes(model)}") if suits else None
        return cls(model, kernels, in_bfloat16) if kernels else None

    def __init__(self, model: PreTrainedModel, kernels: ctypes.CDLL, in_bfloat16: bool) -> None:
        config, lanes = model.config, _lanes(model)
        self._model, self._kernels, self._blocks = model, kernels, _blocks_of(model)
        self._product = partial(product, in_bfloat16=in_bfloat16)
        is_neox = config.model_type != "gpt2"
        self.shares_prefixes = FAMILIES[config.model_type].shares_prefixes
        self._is_parallel = is_neox and config.use_parallel_residual
        self._is_gelu = (config.hidden_act if is_neox else config.activation_function) == "gelu"
        self._final_norm = _final_norm(model)

        groups, size = config.num_attention_heads // lanes, config.hidden_size // config.num_attention_heads
        outputs = torch.arange(3 * config.hidden_size)
        by_part = outputs.view(-1, 3, size).transpose(0, 1) if is_neox else outputs.view(3, -1, size)
        # The projection's outputs, in the order that the kernels read them.
        self._order = by_part.unflatten(1, (groups, lanes)).mT.flatten()
        turns = (torch.empty(1, LONGEST_ROW, 0),) * 2
        if is_neox:
            turns = model.base_model.rotary_emb(turns[0], torch.arange(LONGEST_ROW)[None])
        cosines, sines = (table[0, :, : table.shape[2] // 2].contiguous() for table in turns)
        self._heads = [Heads(kernels, groups, size, block.attention.scaling, cosines, sines) for block in self._blocks]

    def new_cache(self, tokens: int) -> Tensor:
        """Room for every block's projections of that many tokens."""
        return torch.empty(len(self._blocks), tokens, len(self._order))

    def __call__(
        self, tree: TokenTree, queries: Nodes, layers: Collection[int] = (), cache: Tensor | None = None
    ) -> Outputs:
        """The logits at the queries, and the outputs of `layers` there.

        The tree's tokens go at the end of a `cache`, and its paths may name the tokens before them.
        """
        assert tree.paths.shape[1] <= LONGEST_ROW
        asked = tree.indices(queries) - (0 if cache is None else cache.shape[1] - len(tree.ids))
        states, spread, biases = self._embed(tree)
        kept = {}
        for layer, (block, heads) in enumerate(zip(self._blocks, self._heads, strict=True)):
            is_last = block is self._blocks[-1]
            projected, asking = _rows(self._project(block, states), spread), queries if is_last else tree.nodes
            if cache is None:
                mixed = Attention.apply(projected, biases, heads, tree, asking)
            else:
                heads.turn(projected, tree)
                cache[layer, -len(projected) :] = projected
                mixed = heads.attend(tree, asking, cache[layer], None)
            if is_last:
                states, spread = _rows(states, asked if spread is None else spread[asked]), None
            if self._is_parallel:
                states = self._add_linear(_rows(self._add_mlp(block, states), spread), block.attention_output, mixed)
            else:
                states = self._add_mlp(block, self._add_linear(_rows(states, spread), block.attention_output, mixed))
            spread = None
            if layer in layers:
                kept[layer] = _rows(states, None if is_last else asked)
        return Outputs(self._model.get_output_embeddings()(self._norm(self._final_norm, states)), kept)

    def _embed(self, tree: TokenTree) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """The first states; which of them each token has, if equal tokens share one; and any attention biases."""
        model, table = self._model, self._model.get_input_embeddings()
        if isinstance(model, PlaceModelForCausalLM):
            embeddings, biases = embeddings_and_biases(model, tree)
            return table(tree.ids) + embeddings, None, biases
        if model.config.model_type == "gpt2":
            return table(tree.ids) + model.base_model.wpe(tree.nodes.positions), None, None
        distinct, spread = tree.ids.unique(return_inverse=True)
        return table(distinct), spread, None

    def _project(self, block: _Block, states: Tensor) -> Tensor:
        weight = _matrix(block.projection).T.index_select(0, self._order)
        bias = block.projection.bias.index_select(0, self._order)
        normed = self._norm(block.attention_norm, states)
        return self._product(normed, weight.T, onto=bias.expand(len(states), -1).clone())

    def _add_mlp(self, block: _Block, states: Tensor) -> Tensor:
        hidden = self._product(self._norm(block.mlp_norm, states), _matrix(block.up))
        if self._is_gelu:
            return self._add_linear(states, block.down, Gelu.apply(hidden, block.up.bias, self._kernels))
        return self._add_linear(states, block.down, block.activation(hidden + block.up.bias))

    def _add_linear(self, states: Tensor, linear: nn.Linear | Conv1D, inputs: Tensor) -> Tensor:
        return self._product(inputs, _matrix(linear), onto=states + linear.bias)

    def _norm(self, norm: nn.LayerNorm, states: Tensor) -> Tensor:
        return Norm.apply(states, norm.weight, norm.bias, norm.eps, self._kernels)


def _blocks_of(model: PreTrainedModel) -> list[_Block]:
    return [_Block(*map(block.get_submodule, _MODULES[model.config.model_type].split())) for block in blocks(model)]


def _is_unchanged(model: PreTrainedModel) -> bool:
    """Adapters, replaced modules and hooks, such as an ablation's, would be passed over here."""
    maps, norms = [], [_final_norm(model)]
    for block in _blocks_of(model):
        maps += [block.projection, block.attention_output, block.up, block.down]
        norms += [block.attention_norm, block.mlp_norm]
    return (
        all(type(own) in (nn.Linear, Conv1D) for own in maps)
        and all(type(own) is nn.LayerNorm for own in norms)
        and all(own.bias is not None for own in maps + norms)
        and not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())
    )


def _final_norm(model: PreTrainedModel) -> Any:
    return model.base_model.ln_f if model.config.model_type == "gpt2" else model.base_model.final_layer_norm


def _lanes(model: PreTrainedModel) -> int:
    return math.gcd(model.config.num_attention_heads, _MOST_LANES)


def _matrix(linear: nn.Linear | Conv1D) -> Tensor:
    """Its weight, with a row for each input."""
    return linear.weight if isinstance(linear, Conv1D) else linear.weight.T


def _rows(states: Tensor, indices: Tensor | None) -> Tensor:
    return states if indices is None else states.index_select(0, indices)
