"""Train a study's runs, and write its table and figure."""

import logging
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from numeral_arith.analysis.reports.study_figure import study_figure
from numeral_arith.analysis.reports.style import save_figure
from numeral_arith.analysis.study_rows import labelled, mark_choices, study_row
from numeral_arith.commands.train import train_resolved
from numeral_arith.errors import InputError, first_line
from numeral_arith.files import claim, user_path
from numeral_arith.trainer_scripts.sweeps.cluster import Cluster
from numeral_arith.trainer_scripts.sweeps.costs import Estimator
from numeral_arith.trainer_scripts.sweeps.plans import Job, plan_jobs
from numeral_arith.trainer_scripts.sweeps.studies import Study, load_study
from numeral_arith.trainer_scripts.sweeps.workers import on_this_machine, work_through

logger = logging.getLogger(__name__)


def sweep(
    study: str | PathLike[str],
    *,
    output_dir: str | PathLike[str] | None = None,
    jobs: int | None = None,
    dry_run: bool = False,
    executor: str | None = None,
    submitit: Mapping[str, Any] | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Train each run of a named or YAML study that has not finished. Write `STUDY.csv`, `.png` and `.pdf`.

    Returns the table's rows, or with `dry_run` each run's size and cost. Further keywords are run settings for every
    run. A failed run does not stop the others: the table is written without it, and then the failure is raised.
    `executor`, "slurm" or "local", hands the runs to submitit, with the parameters in `submitit`.
    With `jobs` above 1, a calling script needs the `if __name__ == "__main__"` guard of `multiprocessing`.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be above 0, not {jobs}")
    if submitit and not executor:
        raise InputError("--submitit needs --executor slurm or --executor local")
    loaded = load_study(study)
    root = user_path(output_dir or loaded.output_dir or Path("runs") / loaded.name)
    planned = plan_jobs(loaded, root, settings, elsewhere=executor == "slurm")
    if dry_run:
        estimate = Estimator()
        return [_preview(job, estimate) for job in tqdm(planned, desc="Sizing", unit="run", leave=False, disable=None)]

    runner = Cluster(executor, root / "submitit", submitit or {}, jobs) if executor else partial(on_this_machine, jobs)
    too_large = sum(job.wants_fsdp for job in planned)
    if too_large and not (isinstance(runner, Cluster) and runner.ranks > 1):
        logger.warning("%d runs need several GPUs; give --executor, and --submitit tasks_per_node=8", too_large)
    claim(root, ".numeral-arith-sweep")
    distinct = list({job.folder: job for job in planned}.values())
    outcomes = {job.folder: outcome for job, outcome in work_through(distinct, partial(_train, loaded), runner)}
    failures = {folder: outcome for folder, outcome in outcomes.items() if isinstance(outcome, BaseException)}
    rows = [labelled(job.labels, outcomes[job.folder]) for job in planned if job.folder not in failures]
    if rows:
        mark_choices(loaded, rows)
        save_figure(root / loaded.name, study_figure(loaded, rows), rows)
        logger.info("Wrote %s.csv, .png and .pdf", root / loaded.name)
    if failures:
        folder, error = next(iter(failures.items()))
        raise InputError(f"{len(failures)} of {len(distinct)} runs failed, first {folder.path}: {first_line(error)}")
    return rows


def _train(study: Study, job: Job) -> dict[str, Any]:
    if not job.folder.finished:
        train_resolved(job.settings)
    return study_row(study, job.folder, job.settings.data.task)


def _preview(job: Job, estimate: Estimator) -> dict[str, Any]:
    state = "finished" if job.folder.finished else "started" if job.folder.path.exists() else "new"
    return labelled(job.labels, estimate(job.settings) | {"state": state, "run": job.folder.path.name})
