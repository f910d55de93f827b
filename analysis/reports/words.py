"""Settings, config names and columns in words, for figures and pages. Stored tables keep their own names."""

import re
from collections.abc import Callable, Collection, Mapping
from numbers import Real
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from numeral_arith.dataset_builder.config_names import FILE
from numeral_arith.dataset_builder.description import NAME_PARTS, DataSettings, described
from numeral_arith.dataset_builder.tasks.catalog import built_in, is_built_in
from numeral_arith.dataset_builder.tasks.mixture import tasks_in
from numeral_arith.dataset_builder.tasks.task import PREFIX
from numeral_arith.hub_cards.cards import split_words
from numeral_arith.metrics.percentages import percent

if TYPE_CHECKING:
    from pandas import DataFrame

METRICS = {
    "exact_match_accuracy": "Exact match",
    "normalized_edit_similarity": "Edit similarity",
    "relative_error": "Log error",
}
# The multiplication paper's names for a place's subtask. BM is "base multiply", UC "use carry", and UCFC "use carry
# and further carry".
SUBTASKS = {
    "BM without carry": "No carry",
    "BM with carry": "Makes a carry",
    "Carry": "Only a carry",
    "UC": "Uses a carry",
    "UCFC": "Overflows with a carry",
}
# How a figure shows the spread over seeds.
EACH_SEED, RANGE_LINE = "each small point is one seed", "its line their range"
# What a setting's axis is called, and how one of its values reads by itself.
_QUANTITIES = {
    "base": ("Base", "base {}"),
    "radix": ("Radix", "radix {}"),
    "operands": ("Range of the operands", "operands {}"),
    "train_fraction": ("Share of the table that trains", "training share {}"),
    "scale": ("Training problems", "{} training problems"),
    "longest": ("Digits of the longest operand", "up to {} digits"),
    "widths": ("Digits of the operands", "{} digits"),
    "mask": ("Digits of the multiplier that may be non-zero (d)", "multiplier {}"),
    "simple": ("Simple samples, %", "{} % simple samples"),
    "num_hidden_layers": ("Layers", "{} layers"),
    "num_attention_heads": ("Attention heads", "{} heads"),
    "hidden_size": ("Width", "width {}"),
    "intermediate_size": ("Width of the MLP", "MLP width {}"),
    "num_train_epochs": ("Epochs", "{} epochs"),
    "max_steps": ("Training steps", "{} steps"),
    "per_device_train_batch_size": ("Problems a step", "{} problems a step"),
    "tokens_per_step": ("Tokens a step", "{} tokens a step"),
    "model_name_or_path": ("Model", "{}"),
    "dataset_config": ("Problems", "{}"),
    "task": ("Task", "{}"),
    "task_weights": ("Weights of the tasks", "task weights {}"),
    "mix_file": ("Files mixed in", "with {} mixed in"),
    "zeroed_digit_share": ("Share of the digits that are zeroed", "{} of the digits zeroed"),
    "stop_at": ("Exact match at which training stops", "stopped at {}"),
    "continue_from": ("Continued from", "continued from {}"),
    "eval_steps": ("Steps between evaluations", "scored every {} steps"),
    "eval_splits": ("Scored splits", "scored on {}"),
    "max_eval_samples": ("Scored problems", "{} scored problems"),
}
_CHOICES: dict[str, tuple[str, dict[Any, str]]] = {
    "reverse": ("Order of the answer", {False: "answer in usual order", True: "reversed answer"}),
    "reverse_operands": ("Order of the operands", {False: "operands in usual order", True: "reversed operands"}),
    "pad_operands": ("Padding", {False: "unpadded operands", True: "padded operands"}),
    "left": ("Grouping", {False: "grouped from the right", True: "grouped from the left"}),
    "scratchpad": ("Scratchpad", {False: "direct answer", True: "with a scratchpad"}),
    "nomirror": ("Mirrored problems", {False: "with mirrored problems", True: "no mirrored problems"}),
    "use_muon": ("Optimizer", {False: "without Muon", True: "with Muon"}),
    "use_peft": ("Fine-tuning", {False: "all weights", True: "LoRA"}),
    "init": ("Start", {"scratch": "from scratch", "pretrained": "fine-tuned"}),
    "curriculum": (
        "Curriculum",
        {
            "none": "no curriculum",
            "adaptive": "adaptive curriculum",
            "staged": "staged curriculum",
            "even": "all difficulties alike",
        },
    ),
    "number_embedding": (
        "Number embedding",
        {"table": "plain embeddings", "fourier": "Fourier embeddings", "digits": "digit embeddings"},
    ),
    "positions": (
        "Position scheme",
        {
            "none": "no positions",
            "learned": "learned positions",
            "rotary": "rotary positions",
            "abacus": "Abacus",
            "coupled": "position coupling",
            "place_bias": "learnt place bias",
            "pooled_bias": "learnt place bias, far places pooled",
            "window": "built-in window",
            "local": "built-in locality",
        },
    ),
}
_TICKS: dict[str, Callable[[str], str]] = {
    "scale": lambda text: f"{2 ** int(text):,}" if text.isdecimal() else "always new",
    "widths": lambda text: text.replace("x", " x "),
    "model_name_or_path": lambda text: PurePath(text).name,
    "continue_from": lambda text: PurePath(text).name,
    "mix_file": lambda text: PurePath(text).name,
    "stop_at": lambda text: f"{100 * float(text):g} %",
    "dataset_config": lambda text: _config_words(described(text)),
    "task": lambda text: task_words(text),
}
_SHARES = ("exact_match", "normalized_edit_similarity", "accuracy", "undefined_rate")
_COLUMNS = {"rows": "Problems", "a_digits": "Digits of a", "b_digits": "Digits of b"}


def axis_words(setting: str) -> str:
    """
    >>> axis_words("scale"), axis_words("weight_decay")
    ('Training problems', 'Weight decay')
    """
    return (_QUANTITIES.get(setting) or _CHOICES.get(setting) or [setting.replace("_", " ").capitalize()])[0]


def tick_words(setting: str, value: Any) -> str:
    """A value on an axis that names its setting."""
    if setting in _CHOICES:
        return _CHOICES[setting][1].get(value, str(value))
    if isinstance(value, list):
        return " and ".join(tick_words(setting, own) for own in value)
    if isinstance(value, bool):
        return "with" if value else "without"
    try:
        return _TICKS.get(setting, str)(str(value))
    except ValueError:
        # An axis may have a setting's name and labels of its own.
        return str(value)


def phrase(setting: str, value: Any, is_label: bool = False) -> str:
    """A value that stands by itself. With `is_label`, it is a name that a study gave to some settings.

    >>> phrase("reverse", False), phrase("scale", 13), phrase("num_hidden_layers", 1), phrase("weight_decay", 0.1)
    ('answer in usual order', '8,192 training problems', '1 layer', 'weight decay 0.1')
    """
    tick, name = tick_words(setting, value), setting.replace("_", " ")
    if setting in _CHOICES or (is_label and isinstance(value, str) and not value[:1].isdecimal()):
        return tick
    if setting in _QUANTITIES:
        return re.sub(r"(?<![\w.,])(?<!x )(1 [a-z]+)s\b", r"\1", _QUANTITIES[setting][1].format(tick))
    return f"{tick} {name}" if isinstance(value, bool) else f"{name} {tick}"


def task_words(task: str) -> str:
    """
    >>> task_words("add,mine.py:twice"), task_words("add+mul")
    ('addition + twice', 'addition + multiplication')
    """
    # A config name joins several tasks with +, and the setting with commas.
    if len(tasks := tasks_in(task) if ":" in task else re.split("[+,]", task)) > 1:
        return " + ".join(task_words(own.strip()) for own in tasks)
    if task == FILE:
        return "problems from a file"
    return built_in(task).noun if is_built_in(task) else task.rpartition(":")[2].removeprefix(PREFIX)


def corpus_words(config: DataSettings, with_size: bool = True) -> str:
    """All of a config name but its base.

    >>> corpus_words(described("base10_add_2p13_d5_rev"))
    'addition, up to 5 digits, reversed answer, 8,192 training problems'
    """
    parts = {"task": config.task_name} | {name: getattr(config, name) for name in NAME_PARTS}
    parts["longest"] = not (config.widths or config.operands) and config.task_name != FILE and config.longest
    del parts["base"], parts["radix"], parts["scale"]
    parts["scale"] = (config.is_stream or (with_size and config.log_rows is not None)) and str(config.log_rows)
    words = ", ".join(phrase(name, value) for name, value in parts.items() if value)
    return f"{words} a task" if parts["scale"] and not config.is_stream and len(config.tasks) > 1 else words


def _config_words(config: DataSettings) -> str:
    tokens = f"radix {config.radix}" if config.radix else f"base {config.base}"
    return f"{tokens}, {corpus_words(config)}"


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:]}" + ("" if words.endswith((".", "?", "!")) or not words else ".")


def seed_words(split: str, seeds: Collection[int], mark: str = "large mark", spread: str = EACH_SEED) -> str:
    """What a figure's marks stand for, given the number of seeds behind each.

    >>> seed_words("test", [3, 3])
    'On test problems. A large mark is the mean of 3 seeds, and each small point is one seed.'
    """
    fewest, most = min(seeds), max(seeds)
    name, comma, kind = split_words(split).partition(",")
    problems = f"On {name} problems{comma}{kind}"
    if most == 1:
        return f"{problems}, with one seed."
    count = f"{fewest} to {most}" if fewest < most else most
    return f"{problems}. A {mark} is the mean of {count} seeds" + (f", and {spread}." if spread else ".")


def rank_words(row: Mapping[str, Any]) -> str:
    """The ranks that the evidence allows a candidate of `compare`."""
    return " to ".join(dict.fromkeys([str(row["rank_min"]), str(row["rank_max"])]))


def readable(table: "DataFrame") -> "DataFrame":
    """For a person: headings in words, shares in percent, and no nested values."""
    flat = [name for name in table if not any(isinstance(value, list | dict) for value in table[name])]

    def cell(name: str, value: Any) -> str:
        if value is None or value != value:
            return ""
        if isinstance(value, Real) and any(share in name for share in _SHARES):
            return f"{percent(float(value))} %"
        return f"{value:,.4g}" if isinstance(value, float) else str(value)

    texts = table[flat].astype(object).apply(lambda column: column.map(lambda value: cell(column.name, value)))
    return texts.rename(columns=column_words)


def column_words(name: str) -> str:
    """
    >>> column_words("exact_match_accuracy_min"), column_words("exact_match_at_20_digits")
    ('Exact match min', 'Exact match at 20 digits')
    """
    split, found, metric = name.partition("_split_")
    if found and metric in METRICS:
        return f"{METRICS[metric]} on {split_words(split)}"
    for key, words in METRICS.items():
        name = name.replace(key, words.lower())
    return _COLUMNS.get(name) or axis_words(name)
