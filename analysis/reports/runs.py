"""Finished runs, arranged for comparison: by setting, then by base, then by seed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numeral_arith.dataset_builder.configs import CorpusConfig
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.run_folder import RunFolder, find_runs

METRICS = {
    "exact_match_accuracy": "Exact match",
    "normalized_edit_similarity": "Edit similarity",
    "relative_error": "Log error",
}


@dataclass(frozen=True)
class Run:
    name: str
    folder: RunFolder
    config: CorpusConfig
    settings: dict[str, Any]
    results: dict[str, Any]


@dataclass(frozen=True)
class Group:
    """Runs that differ only in base and seed."""

    label: str
    split: str
    by_base: dict[int, list[Run]]

    def values(self, base: int, metric: str) -> list[float]:
        return [run.results["metrics"][self.split][metric] for run in self.by_base[base]]


def load_runs(root: Path) -> list[Run]:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    runs = []
    for folder in find_runs(root):
        results = folder.results()
        name = root.resolve().name if folder.path == root else folder.path.relative_to(root).as_posix()
        runs.append(Run(name, folder, CorpusConfig.parse(results["dataset_config"]), folder.settings(), results))
    if not runs:
        raise InputError(f"{root} holds no finished run; `numeral-arith demo` or `train` makes one")
    return sorted(runs, key=lambda run: (_natural(run.config.name), _natural(run.name)))


def group_runs(runs: Sequence[Run]) -> list[Group]:
    """Each group is labelled with its corpus and the settings that tell it from the others."""
    names = dict.fromkeys(name for run in runs for name in run.settings if name not in ("dataset_config", "seed"))
    varying = [name for name in names if len({str(run.settings.get(name)) for run in runs}) > 1]
    groups: dict[str, Group] = {}
    for run in runs:
        corpus = run.config.name.split("_", 1)[1]
        label = ", ".join(
            [corpus, *(f"{name} {run.settings[name]}" for name in varying if run.settings.get(name) is not None)]
        )
        scored = run.results["metrics"]
        group = groups.setdefault(label, Group(label, "test" if "test" in scored else next(iter(scored)), {}))
        group.by_base.setdefault(run.config.numerals.base, []).append(run)
    return sorted(groups.values(), key=lambda group: _natural(group.label))


def _natural(text: str) -> list[str]:
    """A sort key under which 2p9 comes before 2p13."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split("([0-9]+)", text)]


def runs_table(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """A row for each scored split of each run."""
    return [
        {
            "run": run.name,
            "dataset_config": run.config.name,
            "model": run.settings["model_name_or_path"],
            "parameters": run.results["parameters"],
            **{f"train_{name}": value for name, value in run.results["train"].items()},
            "split": split,
            **scores,
        }
        for run in runs
        for split, scores in run.results["metrics"].items()
    ]
