"""A stock model's logits at chosen positions, without the work that cannot affect them.

Two shortcuts give the same logits and gradients as the plain pass:

- The output head runs only where logits are wanted.
- In GPT-NeoX, what enters the first block depends on the token alone. Its QKV projection, and its MLP if the residual
  is parallel as in Pythia, run once for each vocabulary entry instead of once for each position.

They are in place for one call only, so the model stays a stock one.
"""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from numeral_arith.trainer_scripts.models.families import blocks
from numeral_arith.trainer_scripts.plain.passes import at


class Forward:
    """`in_blocks` and `in_head` say where it may put hooks."""

    def __init__(self, model: PreTrainedModel, in_blocks: bool = True, in_head: bool = True) -> None:
        self._stock, self._in_head, layers, config = model, in_head, blocks(model), model.config
        self._per_token: list[nn.Module] = []
        if in_blocks and config.model_type == "gpt_neox" and not config.hidden_dropout:
            self._per_token.append(layers[0].get_submodule("attention.query_key_value"))
            if config.use_parallel_residual:
                self._per_token.append(layers[0].get_submodule("mlp"))

    def __call__(self, model: nn.Module, input_ids: Tensor, wanted: Tensor, **inputs: Any) -> Any:
        """The output of `model`, which may be a wrapper, with one row of logits for each flat index in `wanted`."""
        with ExitStack() as hooks:
            if self._in_head:
                head = self._stock.get_output_embeddings()
                hooks.enter_context(head.register_forward_pre_hook(lambda _, states: at(states[0], wanted)))
            if 2 * self._stock.config.vocab_size < input_ids.numel():
                for module in self._per_token:
                    _run_by_vocabulary(hooks, module, input_ids, self._stock.config.vocab_size)
            output = model(input_ids=input_ids, use_cache=False, **inputs)
        if not self._in_head:
            output.logits = at(output.logits, wanted)
        return output


def replace_forward(hooks: ExitStack, module: nn.Module, forward: Callable[..., Any]) -> None:
    own = vars(module)
    # Under mixed precision, Accelerate has put a wrapper there already.
    hooks.callback(partial(own.update, forward=own["forward"]) if "forward" in own else partial(own.pop, "forward"))
    own["forward"] = partial(forward, module)


def _run_by_vocabulary(hooks: ExitStack, module: nn.Module, ids: Tensor, vocabulary: int) -> None:
    """Make a position-wise module see one position of each token, and give its output to all of them."""
    tokens, positions = ids.flatten(), torch.arange(ids.numel(), device=ids.device)
    examples = tokens.new_zeros(vocabulary).scatter_(0, tokens, positions)

    def spread(_: nn.Module, __: Any, output: Tensor) -> Tensor:
        # A token's gradient is a sum over thousands of positions, which CUDA adds in the tensor's own type.
        return output.float().index_select(0, tokens).to(output.dtype).unflatten(0, ids.shape)

    hooks.enter_context(module.register_forward_pre_hook(lambda _, states: at(states[0], examples)))
    hooks.enter_context(module.register_forward_hook(spread))
