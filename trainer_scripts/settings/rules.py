"""Which values, and which combinations of them, make a run."""

import math
import re
from collections.abc import Iterator
from typing import Any

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import idle_parts
from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.groups import groups_of
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.settings.groups import (
    BUILT_IN_MODELS,
    DEFAULT_WARMUP,
    DEFAULTS,
    INITIALIZATION,
    SHAPE,
    ModelSettings,
    RunSettings,
)
from numeral_arith.trainer_scripts.settings.mixture import CURRICULA, stages_in
from numeral_arith.trainer_scripts.settings.multiplication import MultiplicationSettings

# Batches are planned and packed from arrays, without a `DataLoader` or a sampler, and resuming restores our own state.
IGNORED = (
    "restore_callback_states_from_checkpoint",
    "auto_find_batch_size",
    "train_sampling_strategy",
    "dataloader_num_workers",
    "ignore_data_skip",
    # A run is pushed once, when it has finished.
    "hub_strategy",
    "hub_always_push",
    "hub_revision",
)
_POSITIVE = {
    *SHAPE,
    *INITIALIZATION,
    *("simple_digits", "thin_simple_by", "lora_rank", "tokens_per_step", "max_eval_samples"),
    *("curve_steps", "num_train_epochs", "save_steps", "gradient_accumulation_steps"),
    *("per_device_train_batch_size", "per_device_eval_batch_size"),
}
_NOT_NEGATIVE = {
    *("learning_rate", "weight_decay", "warmup_steps", "adam_epsilon"),
    *("number_token_loss", *vars(MultiplicationSettings())),
}
_SHARES = {"large_digit_share", "decay_share", "zeroed_digit_share", "label_smoothing_factor"}
_BELOW_ONE = {"zeroed_digit_share", "adam_beta1", "adam_beta2", "text_share"}
_TRIED_ROWS = 256


def check(settings: RunSettings) -> None:
    for name, value in settings.flat().items():
        _check_range(name, value)
    data, model, training = settings.data, settings.model, settings.training
    _check_model(model, bool(settings.parent.continue_from))
    if "" in (data.digit_rule, data.tokenizer_name):
        raise InputError("--digit_rule and --tokenizer_name cannot be empty")
    if data.splitter and model.knows_places:
        raise InputError(f"--positions {model.positions} needs a --base, and takes no --digit_rule or --tokenizer_name")
    if data.splitter and not data.numerals.is_simple:
        raise InputError(
            "--scratchpad, --pad_operands and --reverse_operands need a --base, and take no rule or tokenizer"
        )
    if data.splitter and (data.base != 10 or data.left or data.reverse):
        raise InputError(
            "--digit_rule and --tokenizer_name split numbers as they stand, so leave out --base, --left and --reverse"
        )
    if settings.steps.use_muon and "optim" in training:
        raise InputError("--use_muon replaces --optim; give only one of them")
    if data.is_stream and training.get("max_steps", -1) < 1:
        raise InputError(f"{data.name} has no end, so it needs --max_steps")
    if settings.steps.stop_at and training.get("eval_strategy") == "no":
        raise InputError("--stop_at watches the validation split, so it needs --eval_strategy steps or epoch")
    _check_text(settings)
    settings.mixture.check(data)
    settings.multiplication.check(data)
    if settings.multiplication.losses and model.use_peft:
        raise InputError(f"{settings.multiplication.flags} cannot be combined with --use_peft")
    if training.get("save_only_model"):
        raise InputError("--save_only_model would leave checkpoints that cannot be resumed")
    if training.get("resume_from_checkpoint"):
        raise InputError(
            "leave out --resume_from_checkpoint: the same command on the same --output_dir resumes by itself"
        )


def _check_text(settings: RunSettings) -> None:
    data, mixture = settings.data, settings.mixture
    if data.worded and not settings.keeps_vocabulary:
        raise InputError("--worded is for a pretrained model that keeps its own tokenizer")
    if data.worded and (data.widths or settings.evaluation.curve_steps):
        raise InputError("--widths and --curve_steps need each digit in a fixed place, so add --worded false")
    if mixture.text_share and not settings.measures_text:
        raise InputError("--text_share needs a --text_file, or a pretrained model that keeps its own tokenizer")
    if mixture.text_file and (data.radix or settings.model.knows_places or settings.multiplication.losses):
        raise InputError("prose has no operands, so --text_file takes no --radix, column losses or positions by place")


def _check_model(model: ModelSettings, continues: bool) -> None:
    name, pretrained = model.model_name_or_path, model.init == "pretrained"
    reshaped = [key for key in (*SHAPE, *INITIALIZATION, "positions") if getattr(model, key) is not None]
    if model.own_class and model.positions:
        raise InputError("--positions makes a model of its own, so it cannot be combined with your model class")
    if pretrained and (name in BUILT_IN_MODELS or model.own_class):
        raise InputError(f"{name} has no pretrained weights; use --init scratch, or EleutherAI/pythia-14m")
    if pretrained and reshaped:
        raise InputError(f"--{', --'.join(reshaped)} cannot change a pretrained model; add --init scratch")
    if model.use_peft and not (pretrained or continues):
        raise InputError("--use_peft needs a pretrained model, such as EleutherAI/pythia-14m")
    if model.use_peft and model.ties_number_rows:
        raise InputError("with --use_peft, --number_embedding can only be the start; add --number_embedding_init_only")


def checked_corpus(settings: RunSettings) -> Corpus:
    """The run's corpus, once it is known to have what the run will score, and its task has answered some problems."""
    corpus, evaluation = settings.corpus(), settings.evaluation
    for split in evaluation.splits:
        corpus.check_split(split)
    if "train" in evaluation.splits and corpus.config.is_stream and not evaluation.max_eval_samples:
        raise InputError("scoring the training split of a stream needs --max_eval_samples")
    if evaluation.eval_digits:
        lengths_in(evaluation.eval_digits)
        corpus.check_any_length()
    if settings.data.runs_users_code:
        corpus.problems("train", _TRIED_ROWS)
    if (curriculum := settings.mixture.curriculum) not in CURRICULA:
        stages_in(curriculum, "curriculum", [group.name for group in groups_of(corpus, by_difficulty=True)])
    return corpus


def without_effect(settings: RunSettings) -> Iterator[str]:
    """A sentence for each setting that was given, and that the others leave nothing to do."""
    data, model, training = settings.data, settings.model, settings.training
    yield from idle_parts(data)
    schedule, options = training.get("lr_scheduler_type"), training.get("lr_scheduler_kwargs") or ()
    decays = schedule == "warmup_stable_decay" and "num_decay_steps" not in options
    if settings.steps.decay_share != DEFAULTS["decay_share"] and not decays:
        yield f"--decay_share has no effect on this {schedule} schedule"
    if training.get("warmup_steps") not in (0, DEFAULT_WARMUP) and schedule in ("constant", "reduce_lr_on_plateau"):
        yield f"--warmup_steps has no effect on the {schedule} schedule; constant_with_warmup has a warm-up"
    if data.test_file and "test" not in settings.evaluation.splits:
        yield "--test_file is not scored; add test to --eval_splits"
    if data.validation_file and not settings.uses_validation:
        yield "--validation_file is not scored; add validation to --eval_splits, or set --eval_strategy"
    if settings.mixture.task_weights and len(data.part_names) == 1:
        yield "--task_weights has no effect on one task; give several, as in --task add,sub"
    if settings.parent.new_format and not settings.parent.continue_from:
        yield "--new_format has no effect without --continue_from"
    if model.lora_rank != DEFAULTS["lora_rank"] and not model.use_peft:
        yield "--lora_rank has no effect without --use_peft"
    if model.number_embedding_init_only and model.number_embedding == "table":
        yield "--number_embedding_init_only has no effect without --number_embedding fourier or digits"
    if model.max_position_embeddings and model.scheme.is_unbounded:
        yield f"--max_position_embeddings has no effect with --positions {model.positions}"
    if training.get("eval_steps") and training.get("eval_strategy") != "steps":
        yield "--eval_steps has no effect without --eval_strategy steps"
    yield from (f"--{name} has no effect here" for name in IGNORED if training.get(name))


def lengths_in(text: str) -> list[int]:
    """
    >>> lengths_in("6-8, 20"), lengths_in("10-30:10")
    ([6, 7, 8, 20], [10, 20, 30])
    """
    lengths: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,9})(?:\s*[-\u2013]\s*(\d{1,9})(?::([1-9]\d{0,8}))?)?\s*", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise InputError(f"write the digits like 6-40, 10,20,50 or 100-1000:100, not {text!r}")
        first, last = int(match[1]), int(match[2] or match[1])
        if first < 1 or last > MAX_DIGITS:
            raise InputError(f"operands have 1 to {MAX_DIGITS:,} digits, not {part.strip()}")
        lengths.update(range(first, last + 1, int(match[3] or 1)))
    return sorted(lengths)


def _check_range(name: str, value: Any) -> None:
    if not isinstance(value, int | float):
        return
    rules = {
        "a finite number": math.isfinite(value),
        "above 0": name not in _POSITIVE or value > 0,
        "0 or more": name not in _NOT_NEGATIVE or value >= 0,
        "at least 0 and below 1": name not in _BELOW_ONE or 0 <= value < 1,
        "from 0 to 1": name not in _SHARES or 0 <= value <= 1,
        "an exact match above 0 and at most 1, such as 0.999 for 99.9 %": name != "stop_at" or 0 < value <= 1,
        "above 0, or -1 to count epochs": name != "max_steps" or value > 0 or value == -1,
        "from 0 to 2^32 - 1": name not in ("seed", "data_seed") or 0 <= value < 2**32,
    }
    for rule, holds in rules.items():
        if not holds:
            raise InputError(f"{name} must be {rule}, not {value}")
