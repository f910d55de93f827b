"""What a run can be asked to do, and the defaults. This module loads without torch, so that `--help` can list it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from numeral_arith.dataset_builder.configs import CorpusConfig
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.sources.fixed_width import TrainingMix
from numeral_arith.errors import InputError

RECIPES = Path(__file__).parents[1] / "recipes"
BUILT_IN_MODELS = ("tiny-neox", "tiny-gpt2")
# Settings that change the architecture, under the names that Transformers' configs give them.
SHAPE = ("num_hidden_layers", "num_attention_heads", "hidden_size", "intermediate_size", "hidden_act")
INITIALIZATION = ("initializer_range", "embedding_std")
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
_WARMUP = 0.05


def _setting(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass(frozen=True)
class RunSettings:
    """One run. `training` holds the `TrainingArguments` that differ from that class's defaults."""

    dataset_config: str = _setting("base10_add_2p13_d5", "The corpus and numeral format.")
    dataset_seed: int = _setting(0, "Picks the problems. --seed picks the weights and the row order.")
    zeroed_digit_share: float = _setting(
        0.0, "Fixed widths: zero this share of the first operand's digits in training."
    )
    large_digit_share: float = _setting(0.0, "Fixed widths: the share of training rows that favour large digits.")
    simple_digits: int = _setting(1, "A simple sample keeps from one multiplier digit up to this many.")
    thin_simple_by: float | None = _setting(
        None, "Thin a stream's simple samples to a fifth by this share of the steps."
    )

    model_name_or_path: str = _setting("tiny-neox", "tiny-neox, tiny-gpt2, a Hub id or a folder.")
    init: Literal["scratch", "pretrained"] = _setting("scratch", "Default: pretrained, except for a built-in model.")
    use_peft: bool = _setting(False, "Fine-tune with LoRA, plus the embeddings and head. The merged model is saved.")
    lora_rank: int = _setting(16, "The rank of --use_peft.")
    num_hidden_layers: int | None = _setting(None, "From scratch: the number of blocks.")
    num_attention_heads: int | None = _setting(None, "From scratch: the heads in each block.")
    hidden_size: int | None = _setting(None, "From scratch: the width, rounded down to a multiple of the heads.")
    intermediate_size: int | None = _setting(None, "From scratch: the MLP's width. Default: 4 x the width.")
    hidden_act: str | None = _setting(None, "From scratch: the MLP's activation, such as gelu or relu.")
    initializer_range: float | None = _setting(None, "From scratch: the standard deviation of the initial weights.")
    embedding_std: float | None = _setting(None, "From scratch: the same for the embeddings alone.")

    use_muon: bool = _setting(False, "Muon for the blocks' matrices, AdamW for the rest. Default for a built-in model.")
    decay_share: float = _setting(0.5, "The last share of the steps, over which the default schedule falls to zero.")
    tokens_per_step: int | None = _setting(None, "Size each step by tokens, over all ranks, instead of by problems.")
    pack_length: int | None = _setting(None, "Tokens in each pack. It changes the speed, not the loss.")
    running_sum_loss: float = _setting(0.0, "The weight of a training-only loss on each column's sum plus its carry.")
    column_loss: float = _setting(0.0, "The weight of training-only losses on each column's products and their sum.")

    eval_splits: str = _setting("test", "The splits to score after training, separated by commas.")
    max_eval_samples: int | None = _setting(None, "Score only the first rows of each split.")
    curve_steps: int | None = _setting(None, "Record validation loss by place and subtask every so many steps.")
    keep_checkpoints: bool = _setting(False, "Keep every checkpoint after the run has finished.")

    training: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def with_defaults(cls, values: Mapping[str, Any]) -> "RunSettings":
        """Fill in what `values` leaves out. The defaults follow the kind of model and how it starts."""
        built_in = values.get("model_name_or_path", cls.model_name_or_path) in BUILT_IN_MODELS
        defaults: dict[str, Any] = {
            "init": "scratch" if built_in else "pretrained",
            "use_muon": built_in and "optim" not in values,
            "per_device_train_batch_size": 64,
            "lr_scheduler_type": "warmup_stable_decay",
            "warmup_steps": _WARMUP,
            "adam_beta2": 0.98,
            "weight_decay": 0.01,
            "logging_steps": 100,
        }
        if values.get("tokens_per_step"):
            del defaults["per_device_train_batch_size"]
        given = defaults | dict(values)
        # Without Muon, the rates and epochs are those of Pythia-70m in Table 4 of the numeral-systems paper.
        if given["init"] == "pretrained":
            defaults |= {"learning_rate": 2e-4 if given.get("use_peft") else 2e-5, "num_train_epochs": 2.0}
        else:
            defaults |= {"learning_rate": 5e-3 if given["use_muon"] else 2e-4, "num_train_epochs": 10.0}
        merged = defaults | dict(values)
        own = {name: merged.pop(name) for name in own_settings() if name in merged}
        return cls(**own, training=merged)

    def __post_init__(self) -> None:
        for name, value in self.flat().items():
            _check_range(name, value)
        config = CorpusConfig.parse(self.dataset_config)
        reshaped = [name for name in SHAPE + INITIALIZATION if getattr(self, name) is not None]
        pretrained = self.init == "pretrained"
        numerals = config.numerals
        long_multiplication = (config.operation.name, numerals.base, numerals.reverse) == ("mul", 10, True)
        faults = {
            f"{self.model_name_or_path} has no pretrained weights; use --init scratch, or EleutherAI/pythia-14m": (
                pretrained and self.model_name_or_path in BUILT_IN_MODELS
            ),
            f"--{', --'.join(reshaped)} cannot change a pretrained model; add --init scratch": pretrained and reshaped,
            "--use_peft needs a pretrained model, such as EleutherAI/pythia-14m": self.use_peft and not pretrained,
            "--use_muon replaces --optim; give only one of them": self.use_muon and "optim" in self.training,
            f"{config.name} has no end, so it needs --max_steps": (
                config.scale is None and self.training.get("max_steps", -1) < 1
            ),
            "--zeroed_digit_share and --large_digit_share need fixed widths, such as _5x5": (
                (self.zeroed_digit_share or self.large_digit_share) and not numerals.widths
            ),
            "--simple_digits needs a config with simple samples, such as _simple50": (
                self.simple_digits > 1 and not config.simple_percent
            ),
            "--thin_simple_by needs a stream with simple samples, such as base10_mul_stream_5x5_simple50": (
                self.thin_simple_by and not (config.simple_percent and config.scale is None)
            ),
            "--running_sum_loss and --column_loss need a config like base10_mul_stream_5x5_rev": (
                (self.running_sum_loss or self.column_loss) and not (long_multiplication and numerals.widths)
            ),
            "--running_sum_loss and --column_loss cannot be combined with --use_peft": (
                (self.running_sum_loss or self.column_loss) and self.use_peft
            ),
            "--save_only_model would leave checkpoints that cannot be resumed": self.training.get("save_only_model"),
            "leave out --resume_from_checkpoint: the same command on the same --output_dir resumes by itself": (
                self.training.get("resume_from_checkpoint")
            ),
        }
        for message, applies in faults.items():
            if applies:
                raise InputError(message)

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(split.strip() for split in self.eval_splits.split(",")))

    def mix(self, thinning: tuple[int, int] | None = None) -> TrainingMix:
        return TrainingMix(self.zeroed_digit_share, self.large_digit_share, self.simple_digits, thinning)

    def corpus(self) -> Corpus:
        """The run's corpus, once it is known to have the splits that the run will score."""
        corpus = Corpus(self.dataset_config, self.dataset_seed, self.mix())
        for split in self.splits:
            corpus.check_split(split)
        if "train" in self.splits and "train" not in corpus.splits and not self.max_eval_samples:
            raise InputError("scoring the training split of a stream needs --max_eval_samples")
        return corpus

    def without_effect(self) -> list[str]:
        """A sentence for each setting that was given, and that the others leave nothing to do."""
        config, training = CorpusConfig.parse(self.dataset_config), self.training
        schedule = training.get("lr_scheduler_type")
        decays = schedule == "warmup_stable_decay" and "num_decay_steps" not in (
            training.get("lr_scheduler_kwargs") or ()
        )
        idle = {
            "--pack_length has no effect with fixed widths": self.pack_length and config.numerals.widths,
            f"--decay_share has no effect on this {schedule} schedule": (
                self.decay_share != RunSettings.decay_share and not decays
            ),
            f"--warmup_steps has no effect on the {schedule} schedule; constant_with_warmup has a warm-up": (
                training.get("warmup_steps") not in (0, _WARMUP) and schedule in ("constant", "reduce_lr_on_plateau")
            ),
            "--lora_rank has no effect without --use_peft": self.lora_rank != RunSettings.lora_rank
            and not self.use_peft,
            "--eval_steps has no effect without --eval_strategy steps": (
                training.get("eval_steps") and training.get("eval_strategy") != "steps"
            ),
        }
        ignored = [f"--{name} has no effect here" for name in IGNORED if training.get(name)]
        return [*config.without_effect(), *(text for text, applies in idle.items() if applies), *ignored]

    def flat(self) -> dict[str, Any]:
        """Every setting by its flag's name."""
        return {name: getattr(self, name) for name in own_settings()} | dict(self.training)


def own_settings() -> dict[str, str]:
    """The settings that are not `TrainingArguments`, with their help."""
    return {setting.name: setting.metadata["help"] for setting in fields(RunSettings) if setting.metadata}


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


_POSITIVE = {
    *SHAPE,
    *INITIALIZATION,
    *(
        "simple_digits",
        "thin_simple_by",
        "lora_rank",
        "tokens_per_step",
        "pack_length",
        "max_eval_samples",
        "curve_steps",
        "num_train_epochs",
    ),
    *("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps", "save_steps"),
}
_NOT_NEGATIVE = {"learning_rate", "weight_decay", "warmup_steps", "running_sum_loss", "column_loss", "adam_epsilon"}
_SHARES = {"large_digit_share", "decay_share", "zeroed_digit_share", "label_smoothing_factor"}
_BELOW_ONE = {"zeroed_digit_share", "adam_beta1", "adam_beta2"}


def _check_range(name: str, value: Any) -> None:
    if not isinstance(value, int | float):
        return
    rules = {
        "a finite number": math.isfinite(value),
        "above 0": name not in _POSITIVE or value > 0,
        "0 or more": name not in _NOT_NEGATIVE or value >= 0,
        "at least 0 and below 1": name not in _BELOW_ONE or 0 <= value < 1,
        "from 0 to 1": name not in _SHARES or 0 <= value <= 1,
        "above 0, or -1 to count epochs": name != "max_steps" or value > 0 or value == -1,
        "from 0 to 2^32 - 1": name not in ("seed", "data_seed") or 0 <= value < 2**32,
    }
    for rule, holds in rules.items():
        if not holds:
            raise InputError(f"{name} must be {rule}, not {value}")
