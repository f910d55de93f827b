"""Make the stock model that a run starts from, with a vocabulary of numerals and operators alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from torch import nn
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    GenerationConfig,
    GPT2Config,
    GPTNeoXConfig,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.activations import ACT2CLS

from numeral_arith.dataset_builder.numerals.grouped import EOS, PAD, NumeralFormat
from numeral_arith.errors import InputError, first_line, nearest, unknown
from numeral_arith.trainer_scripts.machine import check_memory
from numeral_arith.trainer_scripts.models.families import check_family
from numeral_arith.trainer_scripts.models.vocabulary import adopt_vocabulary
from numeral_arith.trainer_scripts.settings.groups import BUILT_IN_MODELS, SHAPE, RunSettings

_PYTHIA = [f"EleutherAI/pythia-{size}" for size in ("14m", "70m", "160m", "410m", "1b", "1.4b", "2.8b", "6.9b", "12b")]
_GPT2_NAMES = {"intermediate_size": "n_inner", "hidden_act": "activation_function"}
# Room for two 18-digit operands and the longest answer that decoding allows.
_POSITIONS = 80
_GPT2_EMBEDDING_STD = 0.3


def build_model(settings: RunSettings, numerals: NumeralFormat) -> tuple[PreTrainedModel, dict[str, list[int]] | None]:
    """The model in float32 and, if it is pretrained, the old rows that each of its tokens started from."""
    name, mapping = settings.model_name_or_path, None
    config = model_config(settings)
    # A weight that trains also has a gradient and at least one moment, all in float32.
    check_memory(config, bytes_per_weight=4 if settings.use_peft else 12)
    if settings.init == "pretrained":
        with loading(name):
            model = load_weights(name)
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        mapping = adopt_vocabulary(model, tokenizer, numerals)
    else:
        config.update({"vocab_size": len(numerals.vocabulary), "pad_token_id": None})
        # Pythia's config asks for float16, which trains badly and is slow on a CPU.
        model = AutoModelForCausalLM.from_config(config, dtype=torch.float32, attn_implementation="sdpa")
        if std := settings.embedding_std or (name == "tiny-gpt2" and _GPT2_EMBEDDING_STD):
            for module in model.modules():
                if isinstance(module, nn.Embedding):
                    nn.init.normal_(module.weight, std=std)
    special = {"bos_token_id": None, "eos_token_id": numerals.id_of(EOS), "pad_token_id": numerals.id_of(PAD)}
    model.config.update(special)
    model.generation_config = GenerationConfig(**special, max_new_tokens=_POSITIONS // 2)
    model.register_load_state_dict_pre_hook(_accept_saved_head_name)
    return model, mapping


def load_weights(name: str | Path, dtype: Any = torch.float32, attention: str | None = None) -> PreTrainedModel:
    """A stored model, whole, and without running any code but the library's."""
    # A config can name kernels on the Hub. None replaces them with the best that the library has of its own.
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    config._attn_implementation, config._experts_implementation = attention, None
    model, found = AutoModelForCausalLM.from_pretrained(
        name, config=config, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if found["missing_keys"]:
        raise InputError(f"the weights in {name} lack {min(found['missing_keys'])}")
    return model


def model_config(settings: RunSettings) -> PreTrainedConfig:
    """The architecture, with the run's changes to its shape. No weights are loaded."""
    name = settings.model_name_or_path
    if name in BUILT_IN_MODELS:
        config = _built_in(name)
    else:
        with loading(name):
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    check_family(config, name)
    if settings.hidden_act not in (None, *ACT2CLS):
        raise unknown("hidden_act", str(settings.hidden_act), ACT2CLS)

    changes = {key: value for key in (*SHAPE, "initializer_range") if (value := getattr(settings, key)) is not None}
    if settings.hidden_size or settings.num_attention_heads:
        heads = settings.num_attention_heads or config.num_attention_heads
        head_size = (settings.hidden_size or config.hidden_size) // heads
        if config.model_type != "gpt2":
            # Rotary positions turn pairs of coordinates.
            head_size -= head_size % 2
        if head_size < 1:
            raise InputError(f"{heads} heads need a hidden_size of at least {2 * heads}")
        changes = {"intermediate_size": 4 * heads * head_size, **changes, "hidden_size": heads * head_size}
        if config.model_type == "llama":
            changes |= {"head_dim": head_size, "num_key_value_heads": heads}
    names = _GPT2_NAMES if config.model_type == "gpt2" else {}
    config.update({names.get(key, key): value for key, value in changes.items()})
    return config


def with_lora(model: PreTrainedModel, rank: int) -> Any:
    """Wrap for LoRA on every block matrix. The embeddings and the head hold new rows, so they train in full."""
    from peft import LoraConfig, get_peft_model

    ends = (model.get_input_embeddings(), model.get_output_embeddings())
    # PEFT would copy tied weights apart and leave the config claiming that they are tied.
    ends[1].weight = nn.Parameter(ends[1].weight.detach().clone())
    model.config.tie_word_embeddings = False
    # Otherwise PEFT looks the original up at every checkpoint, to compare vocabulary sizes.
    model.name_or_path = model.config.name_or_path = ""
    config = LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules="all-linear",
        modules_to_save=[name for name, module in model.named_modules() if module in ends],
        fan_in_fan_out=model.config.model_type == "gpt2",
    )
    return get_peft_model(model, config)


def _built_in(name: str) -> PreTrainedConfig:
    shared = {"bos_token_id": None, "eos_token_id": None, "tie_word_embeddings": False}
    if name == "tiny-gpt2":
        no_dropout = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0}
        shape = {"n_layer": 3, "n_head": 3, "n_embd": 96, "n_positions": _POSITIONS}
        return GPT2Config(**shape, activation_function="gelu", initializer_range=0.06, **no_dropout, **shared)
    return GPTNeoXConfig(
        num_hidden_layers=3,
        num_attention_heads=4,
        hidden_size=64,
        intermediate_size=256,
        use_parallel_residual=False,
        # The default, a quarter of each head at theta 10,000, leaves so small a model little sense of position.
        rope_parameters={"rope_type": "default", "rope_theta": 100.0, "partial_rotary_factor": 1.0},
        initializer_range=0.05,
        max_position_embeddings=_POSITIONS,
        **shared,
    )


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, SafetensorError, StrictDataclassError) as error:
        suggestion = nearest(name, [*BUILT_IN_MODELS, *_PYTHIA])
        hint = "" if suggestion == name or Path(name).is_dir() else f"; did you mean {suggestion!r}?"
        raise InputError(f"cannot load the model {name!r}{hint} ({first_line(error)})") from None


def _accept_saved_head_name(module: nn.Module, state: dict[str, torch.Tensor], prefix: str, *_: Any) -> None:
    """GPT-NeoX saves `lm_head` as `embed_out`. Trainer reloads by raw name, and only warns that it is lost."""
    if f"{prefix}embed_out.weight" in state:
        state[f"{prefix}lm_head.weight"] = state.pop(f"{prefix}embed_out.weight")
