"""Where a model keeps its parts, and whether our shortcuts are safe for it.

A family is listed only if tests show that it isolates packed rows. Others might leak between rows without any error,
so they take the plain path.
"""

from dataclasses import dataclass, field

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel

from numeral_arith.errors import InputError, first_line


@dataclass(frozen=True)
class Family:
    blocks: str
    attention_output: str
    # What the family's config calls some of our settings.
    config_names: dict[str, str] = field(default_factory=dict)
    # Whether a token's states depend on no later token. A digit's place depends on the digits after it.
    shares_prefixes: bool = True


# GPT-NeoX with positions that go by place value.
PLACE_MODEL = "numeral_arith_places"
# A user's class or position scheme. No such type is registered, so Transformers cannot load it without that code.
OWN_MODEL = "numeral_arith_own"
FAMILIES = {
    PLACE_MODEL: Family("gpt_neox.layers", "attention.dense", shares_prefixes=False),
    "gpt_neox": Family("gpt_neox.layers", "attention.dense"),
    "gpt2": Family(
        "transformer.h", "attn.c_proj", {"intermediate_size": "n_inner", "hidden_act": "activation_function"}
    ),
    "llama": Family("model.layers", "self_attn.o_proj"),
}
_ATTENTION_OUTPUTS = ("o_proj", "out_proj", "dense", "c_proj")


def has_shortcuts(config: PreTrainedConfig) -> bool:
    return config.model_type in FAMILIES


def takes_padding(config: PreTrainedConfig) -> bool:
    """On the left, in `generate`. With a table of positions, a long prompt could run past it while others finish."""
    return has_shortcuts(config) and FAMILIES[config.model_type].shares_prefixes and position_limit(config) is None


def blocks(model: PreTrainedModel) -> list[nn.Module]:
    if family := FAMILIES.get(model.config.model_type):
        return list(model.get_submodule(family.blocks))
    stacks = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    if not stacks:
        raise InputError(f"{type(model).__name__} has no ModuleList of blocks, which --use_muon and dissect need")
    return list(max(stacks, key=lambda stack: sum(parameter.numel() for parameter in stack.parameters())))


def attention_output(model: PreTrainedModel, layer: int) -> nn.Module:
    """The projection whose input is the outputs of a block's heads, side by side."""
    block = blocks(model)[layer]
    if family := FAMILIES.get(model.config.model_type):
        return block.get_submodule(family.attention_output)
    for name, module in block.named_modules():
        if name.endswith(_ATTENTION_OUTPUTS) and ("attn" in name or "attention" in name):
            return module
    raise InputError(f"cannot find the attention heads of a {model.config.model_type} model")


def position_limit(config: PreTrainedConfig) -> int | None:
    """The longest input of a model that keeps a table of positions. Rotary ones go on without end."""
    config = config.get_text_config()
    limit = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    return None if getattr(config, "rope_parameters", None) or not limit or limit < 0 else limit


def check_positions(config: PreTrainedConfig, needed: int) -> None:
    if needed > (limit := position_limit(config) or needed):
        raise InputError(
            f"a problem needs {needed:,} positions, but the model has only {limit:,}; use shorter operands, rotary "
            "positions, or a model from scratch with a larger --max_position_embeddings"
        )


@torch.no_grad()
def check_causal(model: PreTrainedModel, name: str) -> None:
    """Transformers also builds encoders as language models. One that sees ahead would learn to copy its labels."""
    was_training = model.training
    try:
        logits = model.eval()(input_ids=torch.tensor([[1, 2, 3, 4], [1, 2, 3, 5]]), use_cache=False).logits[:, :-1]
    except (RuntimeError, ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"{name} does not run in this shape ({first_line(error)}); set its sizes in its config.json"
        ) from None
    model.train(was_training)
    if not torch.allclose(logits[0], logits[1], rtol=1e-4, atol=1e-5):
        hint = "; set is_decoder in its config.json" if hasattr(model.config, "is_decoder") else ""
        raise InputError(f"{name} is not a causal model: what it predicts depends on later tokens{hint}")
