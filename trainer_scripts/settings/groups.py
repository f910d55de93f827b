"""What a run can be asked to do, by concern. Flags and stored JSON are flat, so each name occurs in one group."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_type_hints

from numeral_arith.dataset_builder.configs import CorpusConfig
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.own_data import corpus_with_files
from numeral_arith.dataset_builder.own_tokenizer import with_digit_rule, with_tokenizer
from numeral_arith.dataset_builder.tasks.references import is_reference
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.dataset_builder.tasks.user_functions import task_named
from numeral_arith.errors import InputError
from numeral_arith.files import file_hash
from numeral_arith.trainer_scripts.multiplication.settings import MultiplicationSettings
from numeral_arith.trainer_scripts.settings.fields import setting

BUILT_IN_MODELS = ("tiny-neox", "tiny-gpt2")
# Settings that change the architecture, under the names that Transformers' configs give them.
SHAPE = (
    *("num_hidden_layers", "num_attention_heads", "hidden_size", "intermediate_size", "hidden_act"),
    "max_position_embeddings",
)
INITIALIZATION = ("initializer_range", "embedding_std")
FILE_SETTINGS = ("train_file", "validation_file", "test_file")
DEFAULT_WARMUP = 0.05
# The position schemes that go by place value, each with the parts of a config name that it needs. An answer must be
# reversed, since otherwise the place of its first token would give its length away.
PLACE_FORMATS = {
    "abacus": ("reverse", "reverse_operands"),
    "coupled": ("reverse", "pad_operands"),
    "place_bias": ("reverse",),
    "window": ("reverse",),
}


@dataclass(frozen=True)
class DataSettings:
    dataset_config: str = setting("base10_add_2p13_d5", "The task, the problems and the numeral format, as one name.")
    dataset_seed: int = setting(0, "Picks the problems. --seed picks the weights and the row order.")
    task: str | None = setting(
        None, "A built-in task, such as gcd, sum3 or modmul97, or your FILE.py:NAME or MODULE:NAME."
    )
    train_file: str | None = setting(None, "Your problems: columns prompt and completion, or a, b, ... and answer.")
    validation_file: str | None = setting(None, "The same, for the validation split.")
    test_file: str | None = setting(
        None, "The same, for the test split. Default with --train_file: a tenth of its rows."
    )
    digit_rule: str | None = setting(
        None, r"Split numbers by a pre-tokenizer's regex, such as '\p{N}{1,3}', or into groups: right3, left2."
    )
    tokenizer_name: str | None = setting(
        None, "Split rows as this Hub id, folder or tokenizer.json does. A fine-tuned model's own keeps every token."
    )
    # By setting, the hash of the files that it names, and `task_answers`. A change to any is a changed run.
    content_hashes: dict[str, str] | None = None

    @property
    def config(self) -> CorpusConfig:
        return CorpusConfig.parse(self.dataset_config)

    @property
    def files(self) -> dict[str, str]:
        """By split."""
        return {name.removesuffix("_file"): path for name in FILE_SETTINGS if (path := getattr(self, name))}

    @property
    def runs_users_code(self) -> bool:
        return bool(self.task and is_reference(self.task))

    @property
    def splitter(self) -> str | None:
        """The digit rule or tokenizer that takes the place of the config's base."""
        return self.digit_rule or self.tokenizer_name

    def load_task(self) -> Task | None:
        """This runs the user's code, if the task is theirs."""
        return task_named(self.task, self.config.tried_digits) if self.task else None

    def hashed(self, task: Task | None) -> "DataSettings":
        """With the hashes that its files have now, and those of its task if that has been loaded."""
        hashes = {f"{split}_file": file_hash(path) for split, path in self.files.items()}
        if task and task.answers_hash:
            hashes |= {"task": task.source_hash, "task_answers": task.answers_hash}
        if self.tokenizer_name:
            for path in filter(Path.is_file, (Path(self.tokenizer_name), Path(self.tokenizer_name, "tokenizer.json"))):
                hashes["tokenizer_name"] = file_hash(path)
        return replace(self, content_hashes=hashes or None)

    def changed(self, task: Task | None) -> list[str]:
        """The files that no longer have their hashes. Without `task`, its own are not looked at."""
        before, now = self.content_hashes or {}, self.hashed(task).content_hashes or {}
        return [getattr(self, name.removesuffix("_answers")) for name in now if before.get(name) != now[name]]


@dataclass(frozen=True)
class NameParts:
    """These change `dataset_config`, and are not kept apart from it."""

    base: int | None = setting(None, "10, 100 or 1000: one, two or three digits to a token.")
    scale: int | Literal["stream"] | None = setting(None, "Train on 2^scale rows, or on an endless `stream`.")
    longest: int | None = setting(None, "Operands have from one digit to this many, at most 2,000.")
    widths: str | None = setting(None, "Zero-pad two operands to fixed widths instead, such as 5x5.")
    mask: str | None = setting(None, "Fixed widths: the second operand has digits at each d alone, as in d000d.")
    simple: int | None = setting(None, "Fixed widths: the percentage of training rows with one multiplier digit.")
    nomirror: bool | Literal["auto"] = setting(
        "auto", "Never train on (b, a) for a held-out (a, b). Default: where order is no matter and no config is named."
    )
    left: bool = setting(False, "Group digits from the left.")
    reverse: bool = setting(False, "Write the answer's tokens in reverse order.")
    reverse_operands: bool = setting(False, "Write each operand's tokens in reverse order.")
    pad_operands: bool = setting(False, "Zero-pad every operand to the length of the problem's longest.")
    scratchpad: bool = setting(False, "Write the task's steps before the answer. Only the answer is scored.")


@dataclass(frozen=True)
class ModelSettings:
    model_name_or_path: str = setting("tiny-neox", "tiny-neox, tiny-gpt2, or any causal model's Hub id or folder.")
    init: Literal["scratch", "pretrained"] = setting("scratch", "Default: pretrained, except for a built-in model.")
    use_peft: bool = setting(False, "Fine-tune with LoRA, plus the embeddings and head. The merged model is saved.")
    lora_rank: int = setting(16, "The rank of --use_peft.")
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
    positions: Literal["none", "learned", "rotary", "abacus", "coupled", "place_bias", "window"] | None = setting(
        None, "From scratch: how the model is told the order of tokens. The last four go by place value."
    )

    @property
    def knows_places(self) -> bool:
        return self.positions in PLACE_FORMATS

    @property
    def ties_number_rows(self) -> bool:
        return self.number_embedding != "table" and not self.number_embedding_init_only


@dataclass(frozen=True)
class StepSettings:
    use_muon: bool = setting(False, "Muon for the blocks' matrices, AdamW for the rest. Default for a built-in model.")
    decay_share: float = setting(0.5, "The last share of the steps, over which the default schedule falls to zero.")
    tokens_per_step: int | None = setting(None, "Size each step by tokens, over all ranks, instead of by problems.")
    shortcuts: bool = setting(
        True, "With false, train on padded batches and decode with `generate`, as for any family."
    )
    number_token_loss: float = setting(0.0, "The weight of a loss on the distance between token values, such as 0.3.")
    keep_checkpoints: bool = setting(False, "Keep every checkpoint after the run has finished.")
    device: str | None = setting(
        None, "cpu, cuda, cuda:N or mps. Default: the best that there is. --use_cpu means cpu."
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
class RunSettings:
    """One run. `training` holds the `TrainingArguments` that differ from that class's defaults."""

    data: DataSettings = field(default_factory=DataSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    steps: StepSettings = field(default_factory=StepSettings)
    multiplication: MultiplicationSettings = field(default_factory=MultiplicationSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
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
        return cls(**groups, training={name: value for name, value in values.items() if name not in DEFAULTS})

    def flat(self) -> dict[str, Any]:
        """Every setting by its flag's name."""
        own = {name: value for group in GROUPS for name, value in vars(getattr(self, group)).items()}
        return own | dict(self.training)

    def with_training(self, **changes: Any) -> "RunSettings":
        return replace(self, training={**self.training, **changes})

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
        name = self.data.tokenizer_name
        return (
            self.model.init == "pretrained" and name is not None and Path(name) == Path(self.model.model_name_or_path)
        )

    def corpus(self) -> Corpus:
        """This runs the user's code, if the task is theirs."""
        data, mix = self.data, self.multiplication.mix()
        task = data.load_task()
        if data.content_hashes and (changed := data.changed(task)):
            raise InputError(f"{changed[0]} has changed since this command started; start it again")
        name, seed = data.dataset_config, data.dataset_seed
        if data.files:
            corpus = corpus_with_files(name, seed, mix, task, data.files, self.uses_validation)
        else:
            corpus = Corpus(name, seed, mix, task)
        if data.tokenizer_name:
            return with_tokenizer(corpus, data.tokenizer_name, self.keeps_vocabulary)
        return with_digit_rule(corpus, data.digit_rule) if data.digit_rule else corpus


GROUPS: dict[str, Any] = {name: group for name, group in get_type_hints(RunSettings).items() if is_dataclass(group)}
# A sweep's folder names leave out what equals these, so a released default must never change.
DEFAULTS = {one.name: one.default for group in GROUPS.values() for one in fields(group)}
_DECLARED = [one for group in (DataSettings, NameParts, *list(GROUPS.values())[1:]) for one in fields(group)]
TYPES = {one.name: one.type for one in _DECLARED}
HELP = {one.name: one.metadata["help"] for one in _DECLARED if one.metadata}
NAME_PARTS = tuple(one.name for one in fields(NameParts))


def with_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """Fill in the defaults that follow the kind of model and how it starts."""
    built_in = values.get("model_name_or_path", DEFAULTS["model_name_or_path"]) in BUILT_IN_MODELS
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
    given = defaults | dict(values)
    # Without Muon, the rates and epochs are those of Pythia-70m in Table 4 of the numeral-systems paper.
    if given["init"] == "pretrained":
        defaults |= {"learning_rate": 2e-4 if given.get("use_peft") else 2e-5, "num_train_epochs": 2.0}
    else:
        defaults |= {"learning_rate": 5e-3 if given["use_muon"] else 2e-4, "num_train_epochs": 10.0}
    return defaults | dict(values)
