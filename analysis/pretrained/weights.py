"""Open a pretrained model: at a revision, with an adapter, and with its tokenizer."""

import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from transformers import AutoTokenizer, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from numeral_arith.dataset_builder.numerals.tokenizer_files import names_a_file, names_a_rule, open_rule_or_tokenizer
from numeral_arith.errors import InputError, first_line, shortened
from numeral_arith.files import read_json
from numeral_arith.trainer_scripts.machine import device_named, without_weight_bars
from numeral_arith.trainer_scripts.models.loading import load_weights, loading

_ADAPTER_CONFIG = "adapter_config.json"


def at_revision(name: str, revision: str | None, with_weights: bool) -> str:
    """What to load: the name itself, or the folder that holds that branch, tag or commit of a Hub model."""
    if revision is None:
        return name
    if Path(name).exists():
        raise InputError(f"--revision picks a version of a Hub model, but {name} is on this machine")
    wanted = ["*.json", "*.txt", "*.model", "*.jinja", *(["model*.safetensors"] if with_weights else [])]
    with loading(f"{name}@{revision}"):
        return str(snapshot_download(name, revision=revision, allow_patterns=wanted, ignore_patterns="*/*"))


def base_of(name: str) -> str | None:
    """The model that a folder adapts, if it holds an adapter alone."""
    if not (Path(name) / _ADAPTER_CONFIG).is_file() or (Path(name) / "config.json").exists():
        return None
    if base := read_json(Path(name) / _ADAPTER_CONFIG).get("base_model_name_or_path"):
        return str(base)
    raise InputError(f"{name} is an adapter that names no model; name the model, and add --adapter {name}")


def open_tokenizer(name: Any) -> PreTrainedTokenizerBase:
    if isinstance(name, PreTrainedTokenizerBase):
        return name
    if isinstance(name, Tokenizer):
        return PreTrainedTokenizerFast(tokenizer_object=name)
    if not isinstance(name, str):
        raise InputError(f"a {type(name).__name__} is no model or tokenizer of Transformers, and no name of one")
    if names_a_rule(name) or names_a_file(name):
        return open_rule_or_tokenizer(name)
    with loading(name):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


@without_weight_bars()
def open_model(name: str, adapter: str | None, device: str | None) -> Any:
    where = device_named(device)
    if adapter and find_spec("peft") is None:
        raise InputError("an adapter needs peft: pip install 'numeral-arith[lora]'")
    with loading(name):
        model = load_weights(name, torch.float32 if where.type == "cpu" else "auto")
    return (_with_adapter(model, adapter) if adapter else model).to(where)


def _with_adapter(model: Any, adapter: str) -> Any:
    """`PeftModel.from_pretrained` goes on when the weights do not fit, with part of the adapter or none."""
    from peft import PeftConfig, get_peft_model

    try:
        config = PeftConfig.from_pretrained(adapter)
        # PEFT warns of any other name, such as that of a revision's folder.
        config.base_model_name_or_path = model.name_or_path
        adapted = get_peft_model(model, config)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*adapter keys")
            found = adapted.load_adapter(adapter, "default", torch_device="cpu")
    except Exception as error:  # PEFT, torch, safetensors and the Hub's client raise their own.
        reason = "its weights have other shapes" if "size mismatch" in str(error) else first_line(error)
        raise InputError(f"cannot put the adapter {adapter} on this model ({shortened(reason, 200)})") from None
    if misfits := [*found.missing_keys, *found.unexpected_keys]:
        raise InputError(f"the adapter {adapter} was made for another model: only one of them has {min(misfits)}")
    return adapted
