"""Turn a study into runs.

A run's folder is named for a hash of its settings. So changed settings can never pick up an old result, and studies
that share an output folder also share the runs that they have in common.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.runs import older_runs
from numeral_arith.trainer_scripts.runs.continuing import resolve_run
from numeral_arith.trainer_scripts.runs.held_out import TrainingRows
from numeral_arith.trainer_scripts.runs.older_runs import with_mirrors
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.runs.run_folder import SETTINGS, RunFolder, fingerprint, identity
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.rules import checked_corpus, without_effect
from numeral_arith.trainer_scripts.sweeps.grids import Point, spellings_of
from numeral_arith.trainer_scripts.sweeps.studies import Study
from numeral_arith.trainer_scripts.training.arguments import is_sharded, training_arguments

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    labels: dict[str, Any]
    settings: RunSettings
    # Whether the model is too large for one GPU. That changes how it trains and not what, so its folder keeps its name.
    wants_fsdp: bool = False

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(self.settings.training["output_dir"]))

    def without_bars(self) -> "Job":
        """Bars from several processes would overwrite each other."""
        return replace(self, settings=self.settings.with_training(disable_tqdm=True))

    def on_ranks(self, ranks: int) -> "Job":
        """With FSDP if the study asks for it and there are ranks to shard over. A run that has begun stays as it is."""
        begun_whole = (self.folder.path / SETTINGS).exists() and not self.folder.settings().get("fsdp")
        if not self.wants_fsdp or ranks == 1 or begun_whole or is_sharded(self.settings):
            return self
        return replace(self, settings=self.settings.with_training(fsdp=True))


def plan_jobs(study: Study, root: Path, overrides: Mapping[str, Any], elsewhere: bool = False) -> list[Job]:
    """Every run's settings, checked before any is trained. No model is loaded.

    In a study that searches, these are the trials, and the other runs as they would be with the first value.
    Runs for a cluster are to train `elsewhere`, so they are not checked against this machine's hardware.
    """
    points = _with_trials(study)
    for name in overrides:
        if any(not point.settings.keys().isdisjoint(spellings_of(name)) for point in points):
            raise InputError(f"the study {study.name} varies {name}, so a flag cannot set it; copy the study instead")
    jobs, checked = [], set()
    for point in points:
        jobs.append(job_for(study, root, overrides, point))
        settings = jobs[-1].settings
        if (data := str((settings.data, settings.evaluation, settings.validates))) not in checked:
            _check_data(jobs[-1])
            checked.add(data)
        if settings.training.get("push_to_hub"):
            raise InputError("a sweep is published as a whole; run `numeral-arith publish` on its folder afterwards")
        if study.search and "validation" not in settings.evaluation.splits:
            raise InputError(f"{study.name} searches {study.search.setting}, so eval_splits must include validation")
        if not elsewhere:
            training_arguments(settings)
    for warning in dict.fromkeys(text for job in jobs for text in without_effect(job.settings)):
        logger.warning("In some runs, %s", warning)
    first_labels: dict[RunFolder, dict[str, Any]] = {}
    for job in jobs:
        if (first := first_labels.setdefault(job.folder, job.labels)) is not job.labels:
            logger.warning("%s and %s have the same settings, and so are one run", first, job.labels)
    return jobs


def _check_data(job: Job) -> None:
    """A table and a search need held-out scores. What a stream holds is known only once it has been read."""
    settings, evaluation = job.settings, job.settings.evaluation
    corpus = checked_corpus(settings)
    if corpus.train_rows and not job.folder.finished:
        for split in (split for split in evaluation.splits if split != "train" and split in settings.data.files):
            TrainingRows(corpus, RowOrder(settings), corpus.train_rows).unseen(split, evaluation.max_eval_samples)


def as_begun(study: Study, root: Path, overrides: Mapping[str, Any]) -> Study:
    """A sweep that was begun in format 1 or 2 goes on with the rows that it had, so that its runs can be compared."""
    if not root.exists():
        return study
    trials = (job_for(study, root, overrides, point).settings for point in _with_trials(study))
    if not any(own.implies_nomirror and older_runs.found_below(root, with_mirrors(own)) for own in trials):
        return study
    logger.warning("This sweep was begun with mirrored problems, and keeps them; --nomirror trains anew without")
    points = [
        replace(point, settings=point.settings | {"nomirror": False})
        if job_for(study, root, overrides, point).settings.implies_nomirror
        else point
        for point in study.points
    ]
    return replace(study, points=points)


def job_for(study: Study, root: Path, overrides: Mapping[str, Any], point: Point) -> Job:
    settings = resolve_run(study.settings, point.settings, overrides, sweep=root)
    folder = root / f"{settings.data.name}-{fingerprint(identity(settings))}"
    if not folder.exists() and (older := older_runs.found_below(root, settings)):
        folder = older.path
        settings = replace(settings, data=replace(settings.data, drops_spaces=older.run_settings().data.drops_spaces))
    return Job(point.labels, settings.with_training(output_dir=str(folder)), point.wants_fsdp)


def _with_trials(study: Study) -> list[Point]:
    if not (search := study.search):
        return study.points
    return [
        point.with_setting(search.setting, value)
        for first, *others in study.cells
        for point, value in [*((first, own) for own in search.values), *((own, search.values[0]) for own in others)]
    ]
