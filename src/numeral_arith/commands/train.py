"""One training run, with the analysis callbacks that its settings ask for."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numeral_arith.analysis.inside.learning_curves import LearningCurves
from numeral_arith.analysis.results import HEADLINE, DictResult
from numeral_arith.commands.publish import send
from numeral_arith.commands.staging import repo_name, run_parcel, run_repo
from numeral_arith.hub_cards.publishing import Publisher
from numeral_arith.trainer_scripts.machine import is_first_rank
from numeral_arith.trainer_scripts.runs.continuing import resolve_run
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, identity
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.yaml_files import read_yaml
from numeral_arith.trainer_scripts.training.whole_run import run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def train(settings_file: str | PathLike[str] | None = None, /, **settings: Any) -> DictResult:
    """Train a model, score it and write its run folder. Return the contents of `results.json`.

    Keywords are the flags of `numeral-arith train`, and win over the YAML file. The same call on the same `output_dir`
    resumes a broken run and does nothing to a finished one. The result's `folder` is the run folder, its `table` has
    the scores by split, and its `figures` have the loss and the scores by operand length.

    >>> run = train(task="sub", longest=3, scale=10, max_steps=5, max_eval_samples=50, output_dir="runs/differences")
    >>> run["train"]["steps"], run.folder.name, list(run.figures)
    (5, 'differences', ['loss', 'lengths'])
    """
    return train_resolved(resolve_run(read_yaml(settings_file) if settings_file else {}, settings))


def train_resolved(settings: RunSettings) -> DictResult:
    push = _prepare_push(settings) if settings.training.get("push_to_hub") and is_first_rank() else None
    every = settings.evaluation.curve_steps
    results = run(settings, [partial(LearningCurves, every=every)] if every else [])
    if push:
        push()
    return as_result(results, Path(settings.training["output_dir"]))


def as_result(results: dict[str, Any], path: Path) -> DictResult:
    folder = RunFolder(path.absolute())
    tables = {
        "scores": [{"split": split, **scores} for split, scores in results["metrics"].items()],
        "cells": [{"split": split, **cell} for split, cells in results["cells"].items() for cell in cells],
    }
    preview = [{name: row[name] for name in ("split", *HEADLINE)} for row in tables["scores"]]
    return DictResult(results).showing(folder.path, tables, partial(_figures, folder, results), preview=preview)


def _figures(folder: RunFolder, results: dict[str, Any]) -> dict[str, "Figure"]:
    from numeral_arith.analysis.reports.curves import loss_figure
    from numeral_arith.analysis.reports.run_figures import score_figures

    split, cells = next(iter(results["cells"].items()))
    return {"loss": loss_figure(folder.log()), **score_figures(folder, split, cells, folder.lengths())}


def _prepare_push(settings: RunSettings) -> Callable[[], str]:
    """Find a missing token or permission now, and return what uploads the run once it has finished."""
    given, folder = settings.training, RunFolder(Path(settings.training["output_dir"]))
    publisher = Publisher(given.get("hub_token"), public=given.get("hub_private_repo") is False)
    name = given.get("hub_model_id") or repo_name(folder.path.resolve().name)
    repo = run_repo(name if "/" in name else f"{publisher.user()}/{name}", identity(settings))
    publisher.prepare(repo)
    return lambda: send(publisher, run_parcel(repo.id, folder))
