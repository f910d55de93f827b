"""The numeral-systems paper's central comparison, small enough for a laptop."""

from functools import partial
from os import PathLike
from typing import Any

from numeral_arith.analysis.reports.report import report
from numeral_arith.analysis.results import DictResult
from numeral_arith.commands.sweep import check_runner
from numeral_arith.commands.train import as_result, train_resolved
from numeral_arith.errors import InputError
from numeral_arith.files import claim, user_path
from numeral_arith.trainer_scripts.runs import older_runs
from numeral_arith.trainer_scripts.runs.continuing import resolve_run
from numeral_arith.trainer_scripts.runs.run_folder import identity
from numeral_arith.trainer_scripts.settings.rules import checked_corpus
from numeral_arith.trainer_scripts.sweeps.plans import Job
from numeral_arith.trainer_scripts.sweeps.workers import on_this_machine, work_through
from numeral_arith.trainer_scripts.training.arguments import training_arguments

_RUNS: dict[int | str, dict[str, Any]] = {
    10: {"base": 10},
    100: {"base": 100},
    1000: {"base": 1000},
    "1000-fourier": {"base": 1000, "number_embedding": "fourier"},
}


def demo(
    *, output_dir: str | PathLike[str] = "runs/demo", jobs: int | None = None, **settings: Any
) -> dict[int | str, DictResult]:
    """Train one small model for each base on the same additions, and write a report. Return the results by base.

    The fourth run tells the model the value of each base-1000 token. The runs train side by side, `jobs` at a time, as
    a sweep's do. Further keywords are run settings, and apply to every run.

    >>> runs = demo(jobs=1, max_steps=5, max_eval_samples=50)
    >>> list(runs), runs[100].folder.name
    ([10, 100, 1000, '1000-fourier'], 'base100')
    """
    for name in sorted(settings.keys() & {"dataset_config", "base", "number_embedding"}):
        raise InputError(f"the demo sets {name} itself; use `numeral-arith train` for another one")
    if settings.get("push_to_hub"):
        raise InputError("the demo is published as a whole; run `numeral-arith publish` on its folder afterwards")
    check_runner(jobs, None, None)
    root = user_path(output_dir)
    runs = {
        name: Job(own, resolve_run({"recipe": "demo", "output_dir": root / f"base{name}"}, own, settings))
        for name, own in _RUNS.items()
    }
    for job in runs.values():
        checked_corpus(job.settings)
        training_arguments(job.settings)
        if not older_runs.is_in(job.folder, older_runs.with_mirrors(job.settings)):
            job.folder.check_same_run(identity(job.settings))
    claim(root, ".numeral-arith-demo")
    outcomes = [outcome for _, outcome in work_through(list(runs.values()), _train, partial(on_this_machine, jobs))]
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    report(root)
    return {name: as_result(job.folder.results(), job.folder.path) for name, job in runs.items()}


def _train(job: Job) -> None:
    train_resolved(job.settings)
