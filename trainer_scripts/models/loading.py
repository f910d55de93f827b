"""Stored models and configs, without running any code but the library's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedConfig, PreTrainedModel

from numeral_arith.errors import InputError, first_line, shortened, suggestion
from numeral_arith.trainer_scripts.models.families import OWN_MODEL
from numeral_arith.trainer_scripts.models.positions import place_model  # noqa: F401 (registers its model type)
from numeral_arith.trainer_scripts.settings.groups import BUILT_IN_MODELS

_PYTHIA = [f"EleutherAI/pythia-{size}" for size in ("14m", "70m", "160m", "410m", "1b", "1.4b", "2.8b", "6.9b", "12b")]


def load_config(name: str | Path, attention: str | None = None) -> PreTrainedConfig:
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    # A config can name kernels on the Hub. None replaces them with the best that the library has of its own.
    config._attn_implementation, config._experts_implementation = attention, None
    return config


def load_weights(name: str | Path, dtype: Any = torch.float32, attention: str | None = None) -> PreTrainedModel:
    """Transformers would make up any weights that are missing."""
    # Given a Hub repo without safetensors, it would also have a Space open a pull request there, in order to add them.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    options = {"use_safetensors": True, "trust_remote_code": False, "output_loading_info": True}
    model, found = AutoModelForCausalLM.from_pretrained(
        name, config=load_config(name, attention), dtype=dtype, **options
    )
    if found["missing_keys"]:
        raise InputError(f"the weights in {name} lack {min(found['missing_keys'])}")
    return model


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, ImportError, SafetensorError, StrictDataclassError) as error:
        if OWN_MODEL in str(error):
            raise InputError(f"{name} needs its author's code, so only commands with --trust_code open it") from None
        reason = " ".join(str(error).split()) if isinstance(error, StrictDataclassError) else first_line(error)
        hint = "" if Path(name).is_dir() else suggestion(name, [*BUILT_IN_MODELS, *_PYTHIA])
        raise InputError(f"cannot load the model {name!r}{hint} ({shortened(reason, 300)})") from None


def accept_saved_head_name(module: torch.nn.Module, state: dict[str, torch.Tensor], prefix: str, *_: Any) -> None:
    """GPT-NeoX saves `lm_head` as `embed_out`. Trainer reloads by raw name, and only warns that it is lost."""
    if hasattr(module, "lm_head"):
        for name in [name for name in state if name.startswith(f"{prefix}embed_out.")]:
            state[name.replace("embed_out.", "lm_head.", 1)] = state.pop(name)
