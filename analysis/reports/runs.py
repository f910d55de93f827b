"""Finished runs, arranged for comparison: by setting, then by training size, encoding and seed."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numeral_arith.analysis.reports.encodings import Encoding
from numeral_arith.analysis.reports.words import EACH_SEED, METRICS, corpus_words, phrase, seed_words
from numeral_arith.analysis.training_logs import tokens_trained
from numeral_arith.dataset_builder.description import FILE_SETTINGS, NAME_PARTS, DataSettings
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.errors import InputError
from numeral_arith.tables.names import column_named, key
from numeral_arith.tables.reading import read_blocks
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, find_runs
from numeral_arith.trainer_scripts.settings.groups import SHAPE

# Traits whose values speak for themselves.
_NAMES = ("model", "start")
# What TrainingArguments takes if a run names none.
_TRAINER_SEED = 42


@dataclass(frozen=True)
class Run:
    name: str
    folder: RunFolder
    config: DataSettings
    settings: dict[str, Any]
    results: dict[str, Any]
    task: Task

    @property
    def encoding(self) -> Encoding:
        return Encoding.of(self.config.numerals.base, self.settings)

    @property
    def seed(self) -> int:
        return int(self.settings.get("seed", _TRAINER_SEED))

    @property
    def flops(self) -> float | None:
        """Of training, with that of any runs that it continues. An early release did not record what this needs."""
        parameters = self.results.get("multiplying_parameters")
        return parameters and 6.0 * parameters * tokens_trained(self.results)

    @property
    def seen_but_counted(self) -> dict[str, int]:
        """By split, the training rows that its scores include. Only formats 1 and 2 did not score them apart."""
        counts = self.results.get("overlap", {})
        return {
            split: rows for split, rows in counts.items() if rows and f"{split}_seen" not in self.results["metrics"]
        }

    @property
    def start(self) -> str:
        if self.settings.get("continue_from"):
            return "continued"
        if self.settings["init"] == "scratch":
            return "from scratch"
        return "LoRA" if self.settings["use_peft"] else "fine-tuned"


@dataclass(frozen=True)
class Group:
    """Runs that differ only in encoding and seed, and perhaps in a learning rate that goes with the encoding."""

    # Its name in stored tables, and on a page.
    label: str
    words: str
    split: str
    by_encoding: dict[Encoding, list[Run]]

    @property
    def first(self) -> Run:
        return next(iter(self.by_encoding.values()))[0]

    @property
    def seeds(self) -> list[int]:
        """How many each encoding has."""
        return list(map(len, self.by_encoding.values()))

    def values(self, encoding: Encoding, metric: str, split: str | None = None) -> list[float]:
        return [run.results["metrics"][split or self.split][metric] for run in self.by_encoding[encoding]]

    def has(self, split: str) -> bool:
        return split in self.first.results["metrics"]


@dataclass(frozen=True)
class Series:
    """Groups that differ only in the size of their training set, and perhaps in their rates. Smallest first."""

    label: str
    words: str
    groups: list[Group]

    @property
    def encodings(self) -> list[Encoding]:
        return sorted({encoding for group in self.groups for encoding in group.by_encoding})

    @property
    def fullest(self) -> Group:
        """The largest training set among those with the most encodings."""
        return max(reversed(self.groups), key=lambda group: len(group.by_encoding))


def load_runs(source: Path) -> list[Run]:
    """Those at or below a folder, or those in a sweep's table."""
    if not (source.is_dir() or (source.is_file() and source.suffix.lower() == ".csv")):
        raise InputError(f"{source} is not a folder, or a sweep's table")
    root, runs = source if source.is_dir() else source.parent, []
    for folder in find_runs(root) if source.is_dir() else _listed_in(source):
        results = folder.results()
        name = root.resolve().name if folder.path == root else folder.path.relative_to(root).as_posix()
        runs.append(Run(name, folder, folder.run_settings().data, folder.settings(), results, folder.task()))
    if not runs:
        raise InputError(f"{source} holds no finished run; `numeral-arith demo` or `train` makes one")
    return sorted(runs, key=lambda run: (natural(run.config.name), natural(run.name)))


def _listed_in(table: Path) -> list[RunFolder]:
    try:
        blocks = read_blocks(table, lambda names: "run" in map(key, names))
        cells = [cell for block in blocks for cell in block.column(column_named("run", block.names))]
    except InputError as error:
        raise InputError(f"cannot read {table} as a sweep's table: {error}") from None
    names = dict.fromkeys(str(cell or "").strip() for cell in cells)
    for name in (name for name in names if not (name and RunFolder(table.parent / name).finished)):
        raise InputError(f"{table} has a row for the run {name!r}, but no such finished run is beside it")
    return [RunFolder(table.parent / name) for name in names]


def arrange(runs: Sequence[Run]) -> list[Series]:
    """Each series is labelled with its corpus and the fewest settings that tell it from the others."""
    members: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        members[str(sorted(_traits(run, "learning_rate").items()))].append(run)
    families = [part for family in members.values() for part in _split_by_rate(family)]
    traits = [_traits(family[0]) | {"learning_rate": _rate(family)} for family in families]

    # The corpus comes after model and start, so that it never stands in for them.
    shown: list[str] = []
    for name in dict.fromkeys(["model", "start", "corpus", *SHAPE, *(name for own in traits for name in own)]):
        with_it, without = ({str([own.get(key) for key in keys]) for own in traits} for keys in ([*shown, name], shown))
        if len(with_it) > len(without):
            shown.append(name)
    series = []
    for family, own in zip(families, traits, strict=True):
        details = {name: own[name] for name in shown if name != "corpus" and own.get(name) is not None}
        words = _words(corpus_words(family[0].config, with_size=False), details)
        series.append(Series(_label(own["corpus"], details), words, _groups(family, details)))
    return sorted(series, key=lambda one: natural(one.label))


def _traits(run: Run, *without: str) -> dict[str, Any]:
    """What a run has in common with its series. A stream has no size, so it keeps its whole name."""
    name = run.config.name if run.config.log_rows is None else run.config.family
    named: dict[str, Any] = {
        "corpus": name.split("_", 1)[1],
        "model": Path(run.settings["model_name_or_path"]).name,
        "start": run.start,
    }
    # A user's file goes by its name, and by its content where one name has had several.
    hashes = run.settings["content_hashes"] or {}
    named |= {name: Path(run.settings[name]).name for name in FILE_SETTINGS if name in hashes}
    named["mix_file"] = [Path(path).name for path in run.config.mix_file or ()] or None
    named["continue_from"] = Path(run.settings.get("continue_from") or "").name or None
    named |= {f"{name} version": value[:6] for name, value in hashes.items() if name != "tokenizer_name"}
    left_out = ("dataset_config", "seed", "task", "content_hashes", *NAME_PARTS, *FILE_SETTINGS, *without)
    left_out += ("digit_rule", "tokenizer_name", "number_embedding", "mix_file")
    left_out += ("continue_from", "data_start", "new_format")
    return named | {name: value for name, value in run.settings.items() if name not in left_out}


def _split_by_rate(family: list[Run]) -> list[list[Run]]:
    """Runs with one rate for each encoding and size stay together. A search over rates makes a series for each."""
    rates = {((run.config.name, run.encoding), run.settings["learning_rate"]) for run in family}
    if len(rates) == len({corpus for corpus, _ in rates}):
        return [family]
    return [[run for run in family if run.settings["learning_rate"] == rate] for rate in {rate for _, rate in rates}]


def _rate(family: Sequence[Run]) -> Any:
    rates = {run.settings["learning_rate"] for run in family}
    return rates.pop() if len(rates) == 1 else "varies"


def _label(corpus: str, details: Mapping[str, Any]) -> str:
    return ", ".join([corpus, *(str(own) if name in _NAMES else f"{name} {own}" for name, own in details.items())])


def _words(corpus: str, details: Mapping[str, Any]) -> str:
    return ", ".join([corpus, *(str(own) if name in _NAMES else phrase(name, own) for name, own in details.items())])


def _groups(family: Sequence[Run], details: Mapping[str, Any]) -> list[Group]:
    groups: dict[int | None, Group] = {}
    for run in sorted(family, key=lambda run: (run.config.log_rows or 0, run.encoding, run.seed)):
        names = _label(run.config.name.split("_", 1)[1], details), _words(corpus_words(run.config), details)
        scored = run.results["metrics"]
        group = groups.setdefault(
            run.config.log_rows, Group(*names, "test" if "test" in scored else next(iter(scored)), {})
        )
        group.by_encoding.setdefault(run.encoding, []).append(run)
    return list(groups.values())


def metrics_of(groups: Sequence[Group]) -> dict[str, str]:
    """Those that every run has. An answer without a value has no log error."""
    scores = [
        own
        for group in groups
        for runs in group.by_encoding.values()
        for run in runs
        for own in run.results["metrics"].values()
    ]
    return {metric: title for metric, title in METRICS.items() if all(own[metric] is not None for own in scores)}


def seed_caption(groups: Sequence[Group], mark: str = "large mark", spread: str = EACH_SEED) -> str:
    splits = " or ".join(dict.fromkeys(group.split for group in groups))
    return seed_words(splits, [count for group in groups for count in group.seeds], mark, spread)


def natural(text: str) -> list[str]:
    """A sort key under which 2p9 comes before 2p13."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split("([0-9]+)", text)]


def runs_table(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """A row for each scored split of each run."""
    return [
        {
            "run": run.name,
            "dataset_config": run.config.name,
            **{name: value for name, value in run.encoding.columns.items() if name != "base"},
            "model": run.settings["model_name_or_path"],
            "start": run.start,
            "seed": run.settings.get("seed"),
            "parameters": run.results["parameters"],
            **{f"train_{name}": value for name, value in run.results["train"].items()},
            "split": split,
            **scores,
        }
        for run in runs
        for split, scores in run.results["metrics"].items()
    ]
