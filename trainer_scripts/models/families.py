"""Where each supported model family keeps its parts.

A family is listed only if tests show that it isolates packed rows. Others might leak between rows without any error.
"""

from dataclasses import dataclass

from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel

from numeral_arith.errors import InputError


@dataclass(frozen=True)
class _Family:
    blocks: str
    attention_output: str


_FAMILIES = {
    "gpt_neox": _Family("gpt_neox.layers", "attention.dense"),
    "gpt2": _Family("transformer.h", "attn.c_proj"),
    "llama": _Family("model.layers", "self_attn.o_proj"),
}


def check_family(config: PreTrainedConfig, name: str) -> None:
    if config.model_type not in _FAMILIES:
        raise InputError(f"{name} is a {config.model_type} model; the supported families are {', '.join(_FAMILIES)}")


def blocks(model: PreTrainedModel) -> list[nn.Module]:
    return list(model.get_submodule(_FAMILIES[model.config.model_type].blocks))


def attention_output(model: PreTrainedModel, layer: int) -> nn.Module:
    """The projection whose input is the outputs of a block's heads, side by side."""
    return blocks(model)[layer].get_submodule(_FAMILIES[model.config.model_type].attention_output)
