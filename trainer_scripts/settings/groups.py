"""What a run can be asked to do, by concern. Flags and stored JSON are flat, so each name occurs in one group."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_type_hints

from numeral_arith.dataset_builder.assembling import corpus_of
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.passages import FOR_OUR_TOKENS, Cutting, Passages, passages_in
from numeral_arith.dataset_builder.tasks.references import names_code
from numeral_arith.fields import setting
from numeral_arith.trainer_scripts.settings.mixture import MixtureSettings
from numeral_arith.trainer_scripts.settings.multiplication import MultiplicationSettings
from numeral_arith.trainer_scripts.settings.schemes import SCHEME_HELP, SCHEMES, Scheme, SchemeName

BUILT_IN_MODELS = ("tiny-neox", "tiny-gpt2")
# Settings that change the architecture, under the names that Transformers' configs give them.
SHAPE = (
    *("num_hidden_layers", "num_attention_heads", "hidden_size", "intermediate_size", "hidden_act"),
    "max_position_embeddings",
)
INITIALIZATION = ("initializer_range", "embedding_std")
# The settings that can name the user's code. A trained model still needs the first two.
MODEL_PARTS = ("model_name_or_path", "positions")
PARTS = (*MODEL_PARTS, "loss", "callback")
DEFAULT_CONFIG = "base10_add_2p13_d5"
DEFAULT_WARMUP = 0.05
DEFAULT_TEXT_SHARE = 0.5
# Any of these asks for our numerals in place of a pretrained model's tokenizer.
_OF_OUR_NUMERALS = (
    *("dataset_config", "base", "radix", "digit_rule", "widths"),
    *("left", "reverse", "reverse_operands", "pad_operands", "scratchpad"),
)


@dataclass(frozen=True)
class ModelSettings:
    model_name_or_path: str = setting(
        "tiny-neox", "tiny-neox, tiny-gpt2, any causal model's Hub id or folder, or your class as FILE.py:NAME."
    )
    init: Literal["scratch", "pretrained"] = setting("scratch", "Default: pretrained, except for a built-in model.")
    use_peft: bool = setting(False, "Fine-tune the blocks with LoRA. The merged model is saved.")
    lora_rank: int = setting(16, "The rank of --use_peft.")
    freeze_embeddings: bool = setting(
        False, "Train neither the embeddings nor the head. Default for a model that keeps its tokenizer."
    )
    num_hidden_layers: int | None = setting(None, "From scratch: the number of blocks.")
    num_attention_heads: int | None = setting(None, "From scratch: the heads in each block.")
    hidden_size: int | None = setting(None, "From scratch: the width, rounded down to a multiple of the heads.")
    intermediate_size: int | None = setting(None, "From scratch: the MLP's width. Default: 4 x the width.")
    hidden_act: str | None = setting(None, "From scratch: the MLP's activation, such as gelu or relu.")
    max_position_embeddings: int | None = setting(None, "From scratch: the positions. Default: enough for the corpus.")
    initializer_range: float | None = setting(None, "From scratch: the standard deviation of the initial weights.")
    embedding_std: float | None = setting(None, "From scratch: the same for the embeddings alone.")
    number_embedding: Literal["table", "fourier", "digits"] = setting(
        "table", "Numeric tokens' rows: a free table, or a learnt map of fourier features or one-hot digits."
    )
    number_embedding_init_only: bool = setting(False, "Only start from --number_embedding, and train every row freely.")
    positions: SchemeName | None = setting(None, SCHEME_HELP)

    @property
    def own_class(self) -> bool:
        return names_code(self.model_name_or_path)

    @property
    def code(self) -> str | None:
        """The reference to the user's model class or position scheme."""
        return next(filter(names_code, (self.model_name_or_path, self.positions or "")), None)

    @property
    def scheme(self) -> Scheme:
        return SCHEMES.get(self.positions or ("learned" if self.model_name_or_path == "tiny-gpt2" else ""), Scheme())

    @property
    def knows_places(self) -> bool:
        return bool(self.scheme.needs)

    @property
    def ties_number_rows(self) -> bool:
        return self.number_embedding != "table" and not self.number_embedding_init_only


@dataclass(frozen=True)
class StepSettings:
    use_muon: bool = setting(False, "Muon for the blocks' matrices, AdamW for the rest. Default for a built-in model.")
    decay_share: float = setting(0.5, "The last share of the steps, over which the default schedule falls to zero.")
    stop_at: float | None = setting(None, "Wind training down once validation exact match gets here, such as 0.999.")
    tokens_per_step: int | None = setting(None, "Size each step by tokens, over all ranks, instead of by problems.")
    shortcuts: bool = setting(
        True, "With false, train on padded batches and decode with `generate`, as for any family."
    )
    number_token_loss: float = setting(0.0, "The weight of a loss on the distance between token values, such as 0.3.")
    loss: list[str] | None = setting(None, "Your FILE.py:NAME, which is added to the cross-entropy; repeatable.")
    callback: list[str] | None = setting(None, "Your TrainerCallback, as FILE.py:NAME; repeatable.")
    keep_checkpoints: bool = setting(False, "Keep every checkpoint after the run has finished.")
    device: str | None = setting(
        None, "cpu, cuda, cuda:N or mps. Default: cuda if there is one, else cpu. --use_cpu means cpu."
    )


@dataclass(frozen=True)
class EvaluationSettings:
    eval_splits: str = setting("test", "The splits to score after training, separated by commas.")
    max_eval_samples: int | None = setting(None, "Score only the first rows of each split.")
    eval_digits: str | None = setting(
        None, "Also score these operand lengths, such as 6-40, as `evaluate --digits` does."
    )
    curve_steps: int | None = setting(None, "Record validation loss by place and subtask every so many steps.")

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(split.strip() for split in self.eval_splits.split(",")))


@dataclass(frozen=True)
class ParentSettings:
    continue_from: str | None = setting(
        None, "Go on from a run or checkpoint, with its weights, settings and place in the data. Flags win over those."
    )
    new_format: bool = setting(
        False, "Let --continue_from change the format. Each token starts from the parent's rows for its text."
    )
    trust_code: bool = setting(False, "Let --continue_from import the code that its run names.")
    # Where in its data the run begins. `runs/row_order.py` has the keys.
    data_start: dict[str, Any] | None = None


@dataclass(frozen=True)
class RunSettings:
    """One run. `training` holds the `TrainingArguments` that differ from that class's defaults."""

    data: DataSettings = field(default_factory=DataSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    steps: StepSettings = field(default_factory=StepSettings)
    mixture: MixtureSettings = field(default_factory=MixtureSettings)
    multiplication: MultiplicationSettings = field(default_factory=MultiplicationSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    parent: ParentSettings = field(default_factory=ParentSettings)
    training: Mapping[str, Any] = field(default_factory=dict)
    # Whether the config has `_nomirror` by default, and not because it was asked for.
    implies_nomirror: bool = False

    @classmethod
    def from_flat(cls, values: Mapping[str, Any]) -> "RunSettings":
        """Nothing is checked here, so that no later rule can lock a stored run."""
        groups = {
            name: group(**{one.name: values[one.name] for one in fields(group) if one.name in values})
            for name, group in GROUPS.items()
        }
        return cls(**groups, training={name: value for name, value in values.items() if name not in TYPES})

    def flat(self) -> dict[str, Any]:
        """Every setting by its flag's name, after the config name that sums up some of them."""
        own = {name: value for group in GROUPS for name, value in vars(getattr(self, group)).items()}
        return {"dataset_config": self.data.name} | own | dict(self.training)

    def with_training(self, **changes: Any) -> "RunSettings":
        return replace(self, training={**self.training, **changes})

    @property
    def own_parts(self) -> dict[str, list[str]]:
        """By setting, the references to the user's code, apart from a task."""
        parts = {"loss": self.steps.loss, "callback": self.steps.callback}
        if code := self.model.code:
            parts["model_name_or_path" if self.model.own_class else "positions"] = [code]
        return {name: texts for name, texts in parts.items() if texts}

    @property
    def draws_groups(self) -> bool:
        return self.mixture.by_difficulty or len(self.data.part_names) > 1 or self.mixture.text_share > 0

    @property
    def validates(self) -> bool:
        """Whether Trainer scores the validation split while it trains."""
        return bool(self.training.get("eval_strategy", "no") != "no" or self.training.get("eval_on_start"))

    @property
    def uses_validation(self) -> bool:
        return bool(self.validates or self.evaluation.curve_steps or "validation" in self.evaluation.splits)

    @property
    def keeps_vocabulary(self) -> bool:
        """Whether a pretrained model is fine-tuned with its own tokenizer."""
        return keeps_vocabulary(self.model.init, self.model.model_name_or_path, self.data.tokenizer_name)

    @property
    def measures_text(self) -> bool:
        return bool(self.mixture.text_file or self.keeps_vocabulary)

    def passages(self, cutting: Cutting) -> Passages | None:
        path = self.mixture.text_file
        return passages_in(path, (self.data.content_hashes or {}).get("text_file"), cutting) if path else None

    def corpus(self) -> Corpus:
        """This runs the user's code, if the task is theirs."""
        passages = None if self.keeps_vocabulary else self.passages(FOR_OUR_TOKENS)
        return corpus_of(self.data, self.uses_validation, self.keeps_vocabulary, passages.texts() if passages else ())


def keeps_vocabulary(init: str, model: str, tokenizer: str | None) -> bool:
    return init == "pretrained" and tokenizer is not None and Path(tokenizer) == Path(model)


GROUPS: dict[str, Any] = {name: group for name, group in get_type_hints(RunSettings).items() if is_dataclass(group)}
# A sweep's folder names leave out what equals these, so a released default must never change.
_DECLARED = [one for group in GROUPS.values() for one in fields(group)]
DEFAULTS = {"dataset_config": DEFAULT_CONFIG} | {one.name: one.default for one in _DECLARED}
TYPES = {"dataset_config": str} | {one.name: one.type for one in _DECLARED}
HELP = {"dataset_config": "Shorthand for a task, its problems and their format. Other settings win over it."}
HELP |= {one.name: one.metadata["help"] for one in _DECLARED if one.metadata}


def as_language_model(values: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in the defaults of a pretrained model that keeps its tokenizer, as it does unless ours is asked for."""
    given = with_defaults(values)
    init, model = given["init"], given.get("model_name_or_path", "")
    tokenizer = given.get("tokenizer_name", None if any(map(given.get, _OF_OUR_NUMERALS)) else model)
    if not keeps_vocabulary(init, model, tokenizer):
        return dict(values)
    defaults = {
        "tokenizer_name": tokenizer,
        "worded": not given.get("widths"),
        "text_share": DEFAULT_TEXT_SHARE,
        "freeze_embeddings": given.get("number_embedding", "table") == "table",
        "num_train_epochs": 1.0,
        "max_eval_samples": 1000,
    }
    return defaults | ({} if given.get("tokens_per_step") else {"per_device_train_batch_size": 16}) | dict(values)


def with_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in the defaults that follow the kind of model and how it starts."""
    name = values.get("model_name_or_path", DEFAULTS["model_name_or_path"])
    # A user's class starts as a built-in model does, so that the two can be compared.
    built_in = name in BUILT_IN_MODELS or names_code(name)
    defaults: dict[str, Any] = {
        "init": "scratch" if built_in else "pretrained",
        "use_muon": built_in and "optim" not in values,
        "per_device_train_batch_size": 64,
        "lr_scheduler_type": "warmup_stable_decay",
        "warmup_steps": DEFAULT_WARMUP,
        "adam_beta2": 0.98,
        "weight_decay": 0.01,
        "logging_steps": 100,
    }
    if values.get("tokens_per_step"):
        del defaults["per_device_train_batch_size"]
    if values.get("text_file"):
        defaults["text_share"] = DEFAULT_TEXT_SHARE
    if values.get("stop_at"):
        defaults["eval_strategy"] = "steps"
    given = defaults | dict(values)
    # Without Muon, the rates and epochs are those of Pythia-70m in Table 4 of the numeral-systems paper.
    if given["init"] == "pretrained":
        defaults |= {"learning_rate": 2e-4 if given.get("use_peft") else 2e-5, "num_train_epochs": 2.0}
    else:
        defaults |= {"learning_rate": 5e-3 if given["use_muon"] else 2e-4, "num_train_epochs": 10.0}
    return defaults | dict(values)
