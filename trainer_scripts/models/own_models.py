"""A model with a user's class or position scheme. It takes no shortcut, and no cache, which its code might ignore."""

from functools import wraps
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_model
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin, PreTrainedModel

from numeral_arith.files import read_json
from numeral_arith.trainer_scripts.models.families import OWN_MODEL
from numeral_arith.trainer_scripts.models.loading import accept_saved_head_name
from numeral_arith.trainer_scripts.models.positions.own_scheme import model_with
from numeral_arith.trainer_scripts.settings.own_parts import Part

_SAMPLE_TOKENS = 64


def class_of(part: Part) -> Any:
    if part.setting == "positions":
        return model_with(part)
    part.check_subclass(PreTrainedModel, GenerationMixin, example="a causal model, such as GPTNeoXForCausalLM")
    if not isinstance(part.value.config_class, type):
        raise part.fault("needs a config_class")
    return part.value


def own_model(part: Part, values: dict[str, Any], attention: str | None = None) -> PreTrainedModel:
    """With new weights. `values` are those of its config."""
    base = class_of(part)

    class Config(base.config_class):  # type: ignore[name-defined]
        model_type = OWN_MODEL

    class Model(base):  # type: ignore[misc, valid-type]
        config_class = Config

        # `generate` reads the signature.
        @wraps(base.forward)
        def forward(self, *arguments: Any, **options: Any) -> Any:
            with part.blamed():
                output = super().forward(*arguments, **options)
            if not isinstance(getattr(output, "logits", None), Tensor):
                raise part.fault(
                    f"must return an output with logits, such as CausalLMOutput, not a {type(output).__name__}"
                )
            return output

    Model.__name__ = part.reference.function
    with part.blamed():
        config = Config(
            **{name: value for name, value in values.items() if name != "model_type"} | {"use_cache": False}
        )
        config._attn_implementation, config._experts_implementation = attention, None
        return Model(config).float()


def load_own_model(part: Part, folder: Path, attention: str | None = None) -> PreTrainedModel:
    """`from_pretrained` would leave whatever tensors the constructor makes, other than weights, without values."""
    with torch.random.fork_rng(devices=[]):
        model = own_model(part, read_json(folder / "config.json"), attention)
    model.register_load_state_dict_pre_hook(accept_saved_head_name)
    try:
        load_model(model, folder / "model.safetensors")
    except RuntimeError:
        raise part.fault("has other weights than the model that was saved") from None
    model.generation_config = GenerationConfig.from_pretrained(folder)
    return model.eval()


def keep_sample(model: PreTrainedModel, ids: list[int]) -> None:
    """Put what the model does on a row into its config. Its code may be edited later, as long as that stays."""
    model.config.sample = {"ids": ids[:_SAMPLE_TOKENS], "logits": _sampled(model, ids[:_SAMPLE_TOKENS]).tolist()}


def gives_its_sample(model: PreTrainedModel) -> bool:
    sample = model.config.sample
    return torch.allclose(_sampled(model, sample["ids"]), torch.tensor(sample["logits"]), rtol=1e-3, atol=1e-3)


@torch.no_grad()
def _sampled(model: PreTrainedModel, ids: list[int]) -> Tensor:
    """Each next token's logit, on the CPU."""
    row = torch.tensor(ids)
    return model.cpu().eval()(input_ids=row[None, :-1], use_cache=False).logits[0].gather(1, row[1:, None])[:, 0]
