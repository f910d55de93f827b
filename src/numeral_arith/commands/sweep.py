"""Train a study's runs, and write its table and figure."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from numeral_arith.analysis.reports.output import Output
from numeral_arith.analysis.reports.study_figure import study_figure
from numeral_arith.analysis.reports.study_summary import summary_cells, summary_rows, summary_texts
from numeral_arith.analysis.results import ListResult
from numeral_arith.analysis.study_rows import labelled, study_row
from numeral_arith.commands.train import train_resolved
from numeral_arith.errors import InputError, first_line, unknown
from numeral_arith.files import claim, user_path, write_text
from numeral_arith.trainer_scripts.sweeps.costs import Estimator
from numeral_arith.trainer_scripts.sweeps.plans import Job, as_begun, job_for, plan_jobs
from numeral_arith.trainer_scripts.sweeps.searches import Cell, Outcomes, search_and_train
from numeral_arith.trainer_scripts.sweeps.studies import Study, load_study
from numeral_arith.trainer_scripts.sweeps.workers import Runner, on_this_machine, work_through
from numeral_arith.trainer_scripts.training.arguments import asked_device

logger = logging.getLogger(__name__)

_EXECUTORS = ("local", "slurm")


def sweep(
    study: str | PathLike[str] | Mapping[str, Any],
    *,
    output_dir: str | PathLike[str] | None = None,
    jobs: int | None = None,
    dry_run: bool = False,
    target: float | None = None,
    executor: str | None = None,
    submitit: Mapping[str, Any] | None = None,
    **settings: Any,
) -> ListResult:
    """Train each run of a study that has not finished. Write `STUDY.csv`, `.png`, `.pdf`, `.md` and `.tex`.

    `study` is a name from `numeral-arith sweep --list`, a YAML file, or a dictionary with such a file's keys.
    Returns a row for each run, or with `dry_run` each run's size and cost. The result's `table` adds each run's
    `folder`, and `tables["summary"]` has the means over seeds. Further keywords are run settings for every run.

    With a `target`, such as 0.99, the tables say which seeds reached that exact match, and at what step. The default is
    the study's `target`, or else each run's `stop_at`.

    A failed run does not stop the others: the table is written without it, and then the failure is raised.
    `executor`, "slurm" or "local", hands the runs to submitit, with the parameters in `submitit`.

    >>> study = {"settings": {"max_steps": 5, "max_eval_samples": 50}, "grid": {"base": [10, 100], "seed": range(2)}}
    >>> rows = sweep(study, jobs=1)
    >>> len(rows), rows.tables["summary"]["seeds"].tolist()
    (4, [2, 2])
    """
    loaded = load_study(study).with_target(target)
    root = user_path(output_dir or loaded.output_dir or Path("runs") / loaded.name)
    check_runner(jobs, executor, submitit)
    if dry_run and executor == "slurm":
        # The estimate is for this machine, which may lack the nodes' device.
        settings.pop("device", None)
    loaded = as_begun(loaded, root, settings)
    planned = plan_jobs(loaded, root, settings, elsewhere=executor == "slurm")
    if dry_run:
        return _preview(planned)

    runner = runner_for(root, jobs, executor, submitit)
    too_large = sum(job.wants_fsdp for job in planned)
    if too_large and getattr(runner, "ranks", 1) == 1:
        logger.warning("%d runs need several GPUs; give --executor, and --submitit tasks_per_node=8", too_large)
    claim(root, ".numeral-arith-sweep")
    trained = train_study(loaded, root, settings, planned, runner)
    result = _write(loaded, trained, root)
    if trained.failure:
        raise trained.failure
    return result


def _write(study: Study, trained: "Trained", root: Path) -> ListResult:
    output, rows = Output(root), trained.rows
    output.table(f"{study.name}-search", trained.trials)
    if not rows:
        return ListResult()
    output.figure(study.name, study_figure(study, rows), rows)
    for suffix, text in summary_texts(study, rows).items():
        write_text(root / f"{study.name}.{suffix}", text)
    logger.info("Wrote %s.csv, .png, .pdf, .md and .tex", root / study.name)
    runs = [labelled(row, {"folder": root.absolute() / row.get("run_run", row["run"])}) for row in rows]
    tables = {"runs": runs, "summary": summary_rows(study, rows), "search": trained.trials}
    heading, *lines = summary_cells(study, rows)
    preview = [dict(zip(heading, line, strict=True)) for line in lines]
    return ListResult(rows).showing(root, tables, lambda: output.figures, study.description, preview)


def check_runner(jobs: int | None, executor: str | None, submitit: Mapping[str, Any] | None) -> None:
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be above 0, not {jobs}")
    if executor not in (None, *_EXECUTORS):
        raise unknown("executor", str(executor), _EXECUTORS)
    if submitit and not executor:
        raise InputError("--submitit needs --executor slurm or --executor local")


def runner_for(root: Path, jobs: int | None, executor: str | None, submitit: Mapping[str, Any] | None) -> Runner:
    if not executor:
        return partial(on_this_machine, jobs)
    if not find_spec("submitit"):
        raise InputError(f"--executor {executor} needs submitit: pip install 'numeral-arith[slurm]'")
    from numeral_arith.trainer_scripts.sweeps.cluster import Cluster

    return Cluster(executor, root / "submitit", submitit or {}, jobs)


@dataclass(frozen=True)
class Trained:
    rows: list[dict[str, Any]]
    # Every value that a search tried.
    trials: list[dict[str, Any]]
    failure: InputError | None


def train_study(study: Study, root: Path, overrides: Mapping[str, Any], planned: list[Job], runner: Runner) -> Trained:
    def train(jobs: list[Job]) -> Outcomes:
        distinct = list({job.folder: job for job in jobs}.values())
        outcomes = {}
        for job, outcome in work_through(distinct, partial(_train, study), runner):
            if isinstance(outcome, BaseException):
                logger.error("%s failed: %s", job.folder.path.name, first_line(outcome))
            outcomes[job.folder] = outcome
        return outcomes

    trials = []
    if study.search:
        cells = [Cell(study.search, points, partial(job_for, study, root, overrides)) for points in study.cells]
        planned, outcomes = search_and_train(cells, train)
        planned = _in_grid_order(study, planned)
        trials = [row for cell in cells for row in cell.trial_rows()]
        if at_edge := sum(row["at_edge"] for row in trials):
            logger.warning("%d of %d searches ended on their smallest or largest value", at_edge, len(cells))
    else:
        outcomes = train(planned)
    outcomes = {job.folder: outcomes[job.folder] for job in planned}
    failures = {folder: outcome for folder, outcome in outcomes.items() if isinstance(outcome, BaseException)}
    rows = [labelled(job.labels, outcomes[job.folder]) for job in planned if job.folder not in failures]
    if not failures:
        return Trained(rows, trials, None)
    folder, error = next(iter(failures.items()))
    message = f"{len(failures)} of {len(outcomes)} runs failed, first {folder.path}: {first_line(error)}"
    return Trained(rows, trials, InputError(message))


def _in_grid_order(study: Study, jobs: list[Job]) -> list[Job]:
    places = {repr(list(point.labels.values())): place for place, point in enumerate(study.points)}
    return sorted(jobs, key=lambda job: places[repr([job.labels[axis] for axis in study.axes])])


def _train(study: Study, job: Job) -> dict[str, Any]:
    if not job.folder.finished:
        train_resolved(job.settings)
    settings = job.settings
    return study_row(study, job.folder, settings.data.task, asked_device(settings), code=settings.model.code)


def _preview(planned: list[Job]) -> ListResult:
    estimate, rows = Estimator(), []
    for job in tqdm(planned, desc="Sizing", unit="run", leave=False, disable=None):
        state = "finished" if job.folder.finished else "started" if job.folder.path.exists() else "new"
        rows.append(labelled(job.labels, estimate(job.settings) | {"state": state, "run": job.folder.path.name}))
    return ListResult(rows).showing(None, {"runs": rows})
