"""Make the stock model that a run starts from, with the vocabulary of the run's numerals."""

import logging
from copy import deepcopy
from importlib.util import find_spec
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig, PreTrainedConfig, PreTrainedModel
from transformers.pytorch_utils import Conv1D

from numeral_arith.dataset_builder.numerals.numerals import EOS, PAD, Numerals
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.machine import check_memory
from numeral_arith.trainer_scripts.models.families import PLACE_MODEL, check_causal, has_shortcuts
from numeral_arith.trainer_scripts.models.loading import load_weights, loading
from numeral_arith.trainer_scripts.models.number_embeddings import start_from_features, untie
from numeral_arith.trainer_scripts.models.positions.catalog import with_positions
from numeral_arith.trainer_scripts.models.shapes import USUAL_POSITIONS, config_name, model_config
from numeral_arith.trainer_scripts.models.vocabulary import adopt_vocabulary
from numeral_arith.trainer_scripts.settings.groups import ModelSettings

logger = logging.getLogger(__name__)

# For a model that adds a learnt position to each token's embedding.
_SUMMED_EMBEDDING_STD = 0.3


def build_model(
    settings: ModelSettings, numerals: Numerals, positions: int = 0
) -> tuple[PreTrainedModel, dict[str, list[int]] | None]:
    """The model in float32 and, if it is pretrained, the old rows that each of its tokens started from.

    From scratch, it gets at least `positions`, unless the settings say how many.
    """
    name, mapping = settings.model_name_or_path, None
    config = model_config(settings)
    if config.model_type == PLACE_MODEL:
        raise InputError(f"{name} reads places off its own format, so no run can start from it; use --positions")
    if settings.positions:
        config = with_positions(config, settings, numerals)
    special = {"bos_token_id": None, "eos_token_id": numerals.id_of(EOS), "pad_token_id": numerals.id_of(PAD)}
    with loading(name):
        # A weight that trains also has a gradient and at least one moment, all in float32.
        check_memory(block_parameters(config), bytes_per_weight=4 if settings.use_peft else 12)
        if settings.init == "pretrained":
            model = load_weights(name)
            if not numerals.is_whole:
                tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
                mapping = adopt_vocabulary(model, tokenizer, numerals)
        else:
            own = config.get_text_config()
            own.update({"vocab_size": len(numerals.vocabulary), **special})
            if has_shortcuts(config):
                # Llama would keep this token's row at zero.
                own.pad_token_id = None
            key = config_name(own, "max_position_embeddings")
            if key and positions > USUAL_POSITIONS and not (settings.max_position_embeddings or settings.knows_places):
                setattr(own, key, max(positions, getattr(own, key)))
            model = _from_scratch(config, settings.embedding_std or _SUMMED_EMBEDDING_STD * settings.scheme.has_table)
    if settings.number_embedding != "table" and settings.number_embedding_init_only:
        start_from_features(model, numerals.vocabulary, settings.number_embedding, numerals.radix)
    model.config.get_text_config().update(special)
    model.generation_config = GenerationConfig(**special, max_new_tokens=USUAL_POSITIONS // 2)
    model.register_load_state_dict_pre_hook(_accept_saved_head_name)
    if not has_shortcuts(config):
        check_causal(model, name)
        logger.info("Our shortcuts are not verified for %s models, so this one takes the plain path", config.model_type)
    return model, mapping


def block_parameters(config: PreTrainedConfig) -> int:
    """Without the embeddings and the head, and without making any of them."""
    with torch.device("meta"):
        return int(
            AutoModelForCausalLM.from_config(deepcopy(config)).base_model.num_parameters(exclude_embeddings=True)
        )


def multiplying_parameters(model: PreTrainedModel) -> int:
    """Those of the blocks and the head. A token costs 2 FLOPs for each in a forward pass, and 6 in training."""
    return int(model.base_model.num_parameters(exclude_embeddings=True) + model.get_output_embeddings().weight.numel())


def _from_scratch(config: PreTrainedConfig, embedding_std: float) -> PreTrainedModel:
    # Pythia's config asks for float16, which trains badly and is slow on a CPU.
    model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    for module in model.modules() if embedding_std else ():
        if isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=embedding_std)
    return model


def with_lora(model: PreTrainedModel, rank: int) -> Any:
    """Wrap for LoRA on every block matrix. The embeddings and the head hold new rows, so they train in full."""
    if find_spec("peft") is None:
        raise InputError("--use_peft needs peft: pip install 'numeral-arith[lora]'")
    from peft import LoraConfig, get_peft_model

    ends = (model.get_input_embeddings(), model.get_output_embeddings())
    # PEFT would copy tied weights apart and leave the config claiming that they are tied.
    untie(model)
    # Otherwise PEFT looks the original up at every checkpoint, to compare vocabulary sizes.
    model.name_or_path = model.config.name_or_path = ""
    config = LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules="all-linear",
        modules_to_save=[name for name, module in model.named_modules() if module in ends],
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in model.modules()),
    )
    return get_peft_model(model, config)


def _accept_saved_head_name(module: nn.Module, state: dict[str, torch.Tensor], prefix: str, *_: Any) -> None:
    """GPT-NeoX saves `lm_head` as `embed_out`. Trainer reloads by raw name, and only warns that it is lost."""
    if hasattr(module, "lm_head"):
        for name in [name for name in state if name.startswith(f"{prefix}embed_out.")]:
            state[name.replace("embed_out.", "lm_head.", 1)] = state.pop(name)
