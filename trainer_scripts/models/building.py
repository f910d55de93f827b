"""Make the stock model that a run starts from, with the vocabulary of the run's numerals."""

import logging
from contextlib import ExitStack, suppress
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
from numeral_arith.trainer_scripts.models.families import OWN_MODEL, PLACE_MODEL, check_causal, has_shortcuts
from numeral_arith.trainer_scripts.models.loading import accept_saved_head_name, load_weights, loading
from numeral_arith.trainer_scripts.models.number_embeddings import start_from_features, untie
from numeral_arith.trainer_scripts.models.own_models import own_model
from numeral_arith.trainer_scripts.models.positions.catalog import with_positions
from numeral_arith.trainer_scripts.models.shapes import USUAL_POSITIONS, config_name, model_config
from numeral_arith.trainer_scripts.models.vocabulary import adopt_vocabulary
from numeral_arith.trainer_scripts.settings.groups import ModelSettings
from numeral_arith.trainer_scripts.settings.own_parts import Part, PartFailed

logger = logging.getLogger(__name__)

# For a model that adds a learnt position to each token's embedding.
_SUMMED_EMBEDDING_STD = 0.3


def build_model(
    settings: ModelSettings, numerals: Numerals, positions: int = 0, part: Part | None = None
) -> tuple[PreTrainedModel, dict[str, list[int]] | None]:
    """The model in float32 and, if it is pretrained, the old rows that each of its tokens started from.

    From scratch, it gets at least `positions`, unless the settings say how many. `part` is the user's class or scheme.
    """
    name, mapping = settings.model_name_or_path, None
    config = model_config(settings, part)
    if config.model_type == PLACE_MODEL:
        raise InputError(
            f"{name} reads places off its own format, so no run can start from it; use --positions, "
            "or --continue_from for its weights"
        )
    if settings.positions:
        config = with_positions(config, settings, numerals)
    with loading(name):
        # A weight that trains also has a gradient and at least one moment, all in float32.
        check_memory(block_parameters(config, part), bytes_per_weight=4 if settings.use_peft else 12)
        if settings.init == "pretrained":
            model = load_weights(name)
            if not numerals.is_whole:
                tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
                mapping = adopt_vocabulary(model, tokenizer, numerals)
                logger.warning(
                    "%s gives up its vocabulary for %s tokens of ours, and cannot write ordinary text after this. "
                    "To keep it, name no config, --base or other format",
                    *(name, f"{len(mapping):,}"),
                )
        else:
            own = config.get_text_config()
            own.update({"vocab_size": len(numerals.vocabulary), **_special_ids(numerals)})
            if has_shortcuts(config):
                # Llama would keep this token's row at zero.
                own.pad_token_id = None
            key = config_name(own, "max_position_embeddings")
            if key and positions > USUAL_POSITIONS and not (settings.max_position_embeddings or settings.knows_places):
                setattr(own, key, max(positions, getattr(own, key)))
            model = _from_scratch(
                config, part, settings.embedding_std or _SUMMED_EMBEDDING_STD * settings.scheme.has_table
            )
    if settings.number_embedding != "table" and settings.number_embedding_init_only:
        start_from_features(model, numerals.vocabulary, settings.number_embedding, numerals.radix)
    prepare(model, numerals, bool(part))
    if not (part or has_shortcuts(config)):
        check_causal(model, name)
        logger.info("Our shortcuts are not verified for %s models, so this one takes the plain path", config.model_type)
    return model, mapping


def prepare(model: PreTrainedModel, numerals: Numerals, is_own: bool) -> None:
    """Give a model the run's special tokens, unless it keeps its own, and let it take a checkpoint's weights."""
    if not numerals.is_whole:
        special = _special_ids(numerals)
        model.config.get_text_config().update(special)
        model.generation_config = GenerationConfig(**special, max_new_tokens=USUAL_POSITIONS // 2)
    if is_own:
        model.generation_config.use_cache = False
    model.register_load_state_dict_pre_hook(accept_saved_head_name)


def _special_ids(numerals: Numerals) -> dict[str, Any]:
    return {"bos_token_id": None, "eos_token_id": numerals.id_of(EOS), "pad_token_id": numerals.id_of(PAD)}


def block_parameters(config: PreTrainedConfig, part: Part | None = None) -> int:
    """Without the embeddings and the head, and without making any of them. 0 if the user's code needs real tensors."""
    with suppress(PartFailed), torch.device("meta"):
        return int(_from_scratch(deepcopy(config), part, 0).base_model.num_parameters(exclude_embeddings=True))
    return 0


def multiplying_parameters(model: PreTrainedModel) -> int:
    """Those of the blocks and the head. A token costs 2 FLOPs for each in a forward pass, and 6 in training."""
    if model.config.model_type == OWN_MODEL:
        return _parameters_used(model)
    return int(model.base_model.num_parameters(exclude_embeddings=True) + model.get_output_embeddings().weight.numel())


@torch.no_grad()
def _parameters_used(model: PreTrainedModel) -> int:
    """In one pass, which may run a block several times."""
    used: list[int] = []

    def count(module: nn.Module, *_: Any) -> None:
        used.extend(parameter.numel() for parameter in module.parameters(recurse=False))

    with ExitStack() as hooks:
        for module in (module for module in model.modules() if not isinstance(module, nn.Embedding)):
            hooks.enter_context(module.register_forward_hook(count))
        model(input_ids=torch.tensor([model.config.sample["ids"][:-1]], device=model.device), use_cache=False)
    return sum(used)


def _from_scratch(config: PreTrainedConfig, part: Part | None, embedding_std: float) -> PreTrainedModel:
    # Pythia's config asks for float16, which trains badly and is slow on a CPU.
    model = own_model(part, config.to_dict()) if part else AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    for module in model.modules() if embedding_std else ():
        if isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=embedding_std)
    return model


def with_lora(model: PreTrainedModel, settings: ModelSettings) -> Any:
    """Wrap for LoRA on every block matrix. Unless they are frozen, the embeddings and the head train in full."""
    if find_spec("peft") is None:
        raise InputError("--use_peft needs peft: pip install 'numeral-arith[lora]'")
    from peft import LoraConfig, get_peft_model

    ends = () if settings.freeze_embeddings else (model.get_input_embeddings(), model.get_output_embeddings())
    if ends:
        # PEFT would copy tied weights apart and leave the config claiming that they are tied.
        untie(model)
    # Otherwise PEFT looks the original up at every checkpoint, to compare vocabulary sizes.
    model.name_or_path = model.config.name_or_path = ""
    config = LoraConfig(
        r=settings.lora_rank,
        lora_alpha=2 * settings.lora_rank,
        target_modules="all-linear",
        modules_to_save=[name for name, module in model.named_modules() if module in ends],
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in model.modules()),
    )
    return get_peft_model(model, config)
