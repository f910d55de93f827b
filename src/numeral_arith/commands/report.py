"""A report on runs. One that has not finished is scored first, which alone needs torch."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from numeral_arith.analysis.reports import report as reports
from numeral_arith.analysis.reports.efficiency import TARGETS
from numeral_arith.analysis.results import PageResult
from numeral_arith.files import user_path
from numeral_arith.trainer_scripts.runs.opening import is_run
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder


def report(
    folder: str | PathLike[str],
    *,
    output_dir: str | PathLike[str] | None = None,
    targets: Sequence[float] = TARGETS,
    trust_code: bool = False,
) -> PageResult:
    """Report on the finished runs at or below `folder`, into `output_dir` or `folder/report`. Return the page.

    Given a sweep's `STUDY.csv` instead, it takes only the runs in that table, and writes `STUDY-report` beside it.
    A broken run or a checkpoint is scored first, with its code if `trust_code`; its page goes in `runs/steps`.
    Where runs differ in training size, the page gives the rows that each base needs to reach each of `targets`.
    A folder of probes gets a page of their scores by training step.
    The result has each CSV file in `tables` and each figure in `figures`, under the file's name.

    >>> page = report("results/add-long", output_dir="runs/long-sums")
    >>> page.name, "length-curves" in page.figures, page.tables["runs"]["split"].tolist()
    ('index.html', True, ['validation', 'validation_nomirror', 'test', 'test_nomirror'])
    """
    root = user_path(folder)
    if not is_run(root) or RunFolder(root).finished:
        return reports.report(folder, output_dir=output_dir, targets=targets)
    from numeral_arith.trainer_scripts.training.scored_copies import scored_copy

    with TemporaryDirectory() as scratch:
        copy = scored_copy(root, Path(scratch), trust_code).path
        return reports.report(copy, output_dir=output_dir or Path("runs/steps", copy.name), targets=targets)
