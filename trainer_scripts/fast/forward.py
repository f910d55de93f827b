"""A stock model's logits at chosen positions, without the work that cannot affect them.

Three shortcuts give the same logits and gradients as the plain pass:

- The last block's MLP matters only where logits are wanted.
- In GPT-NeoX, what enters the first block depends on the token alone. Its QKV projection, and its MLP if the residual
  is parallel as in Pythia, run once for each vocabulary entry instead of once for each position.
- On a CPU, GPT-NeoX's rotary positions are one complex multiplication (`rotary.py`).

They are in place for one call only, so the model stays a stock one.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from numeral_arith.trainer_scripts.fast.rotary import ComplexRotary
from numeral_arith.trainer_scripts.models.families import blocks


class Forward:
    """`hooks=False` is for training that replays, compiles, shards or adds noise to the pass."""

    def __init__(self, model: PreTrainedModel, hooks: bool = True) -> None:
        layers, config = blocks(model), model.config
        self._vocabulary = config.vocab_size
        self._last_mlp = layers[-1].get_submodule("mlp") if hooks else None
        rotary = hooks and config.model_type == "gpt_neox"
        self._attentions: list[Any] = [layer.attention for layer in layers] if rotary else []
        self._rotary = ComplexRotary(self._attentions[0]) if rotary else None
        self._per_token: list[nn.Module] = []
        if hooks and config.model_type == "gpt_neox" and not config.hidden_dropout:
            self._per_token.append(layers[0].get_submodule("attention.query_key_value"))
            if config.use_parallel_residual and len(layers) > 1:
                self._per_token.append(layers[0].get_submodule("mlp"))

    def __call__(
        self, model: nn.Module, input_ids: Tensor, wanted: Tensor, use_cache: bool = False, **inputs: Any
    ) -> Any:
        """The output of `model`, which may be a wrapper, with one row of logits for each True in `wanted`."""
        tokens = input_ids.flatten()
        with ExitStack() as hooks:
            if self._last_mlp is not None and input_ids.shape[1] > 1:
                rows = wanted.flatten().nonzero().squeeze(1)

                def scatter(output: Tensor) -> Tensor:
                    return output.new_zeros(len(tokens), output.shape[1]).index_copy_(0, rows, output)

                _run_on_rows(hooks, self._last_mlp, rows, scatter)
            if self._per_token and 2 * self._vocabulary < len(tokens):
                positions = torch.arange(len(tokens), device=tokens.device)
                examples = tokens.new_zeros(self._vocabulary).scatter_reduce_(0, tokens, positions, "amax")

                def expand(output: Tensor) -> Tensor:
                    # A token's gradient is a sum over thousands of positions, which CUDA adds in the tensor's own type.
                    return output.float().index_select(0, tokens).to(output.dtype)

                for module in self._per_token:
                    _run_on_rows(hooks, module, examples, expand)
            if self._rotary and self._rotary.suits(self._attentions[0]):
                for attention in self._attentions:
                    replace_forward(hooks, attention, self._rotary.attend)
                    replace_forward(hooks, attention.query_key_value, self._rotary.project)
            return model(input_ids=input_ids, logits_to_keep=wanted, use_cache=use_cache, **inputs)


def replace_forward(hooks: ExitStack, module: nn.Module, forward: Callable[..., Any]) -> None:
    own = vars(module)
    # Under mixed precision, Accelerate has put a wrapper there already.
    hooks.callback(partial(own.update, forward=own["forward"]) if "forward" in own else partial(own.pop, "forward"))
    own["forward"] = partial(forward, module)


def _run_on_rows(hooks: ExitStack, module: nn.Module, rows: Tensor, restore: Callable[[Tensor], Tensor]) -> None:
    """Make a position-wise module see only `rows` of its flattened input. `restore` makes a row for every position."""
    shape: list[int] = []

    def before(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor]:
        shape[:] = inputs[0].shape[:2]
        return (inputs[0].flatten(0, 1).index_select(0, rows),)

    hooks.enter_context(module.register_forward_pre_hook(before))
    hooks.enter_context(module.register_forward_hook(lambda _, __, output: restore(output).unflatten(0, shape)))
