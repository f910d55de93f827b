"""The named places in a block where activations can be read or replaced, on the plain pass."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn
from transformers import PreTrainedModel

from numeral_arith.trainer_scripts.models.families import attention_output, blocks

# A block's input, what its attention and its MLP add to that, and the outputs of its heads, side by side.
SITES = ("residual", "attention", "mlp", "heads")
_INPUTS = ("residual", "heads")
_MLP_NAMES = ("mlp", "feed_forward", "ffn")


def module_at(model: PreTrainedModel, site: str, layer: int) -> nn.Module | None:
    """None for an MLP that is no module of its own."""
    block = blocks(model)[layer]
    if site == "mlp":
        return next((module for name, module in block.named_children() if name in _MLP_NAMES), None)
    return block if site == "residual" else attention_output(model, layer)


@contextmanager
def hooked(
    model: PreTrainedModel, site: str, layer: int, change: Callable[[Tensor, int], Tensor | None]
) -> Iterator[None]:
    """`change` may return a replacement for the activations that it gets.

    It also gets how often the block has run in this pass, since a user's model may loop.
    """
    visits: list[None] = []

    def changed(states: Tensor) -> Tensor:
        visits.append(None)
        replacement = change(states, len(visits) - 1)
        return states if replacement is None else replacement

    def on_input(_: nn.Module, inputs: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if inputs:
            return (changed(inputs[0]), *inputs[1:]), named
        return inputs, named | {"hidden_states": changed(named["hidden_states"])}

    def on_output(_: nn.Module, __: Any, output: Any) -> Any:
        # A mixture of experts may return its router's scores too.
        return (changed(output[0]), *output[1:]) if isinstance(output, tuple) else changed(output)

    module = module_at(model, site, layer)
    assert module is not None
    with (
        model.register_forward_pre_hook(lambda *_: visits.clear()),
        module.register_forward_pre_hook(on_input, with_kwargs=True)
        if site in _INPUTS
        else module.register_forward_hook(on_output),
    ):
        yield
