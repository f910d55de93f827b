"""`numeral-arith report`: one self-contained page, and its figures and tables as files."""

from os import PathLike
from pathlib import Path

from numeral_arith.analysis.reports.comparison import comparison_figure, example_answers, length_figure
from numeral_arith.analysis.reports.runs import group_runs, load_runs, runs_table
from numeral_arith.analysis.reports.style import BASE_COLOURS, PAGE, save_figure, write_csv, write_page
from numeral_arith.files import claim

# Past this many settings, a page shows the grids and examples of the first ones only.
_DETAILED_GROUPS = 12


def report(folder: str | PathLike[str], *, output_dir: str | PathLike[str] | None = None) -> Path:
    """Report on the finished runs at or below `folder`, into `output_dir` or `folder/report`. Return the page."""
    root = Path(folder)
    runs = load_runs(root)
    groups = group_runs(runs)
    target = Path(output_dir or root / "report")
    claim(target, ".numeral-arith-report")

    table = runs_table(runs)
    write_csv(target / "runs.csv", table)
    details = []
    for number, group in enumerate(groups[:_DETAILED_GROUPS], 1):
        stem = target / ("lengths" if len(groups) == 1 else f"lengths-{number}")
        details.append(
            {"group": group, "grids": save_figure(stem, *length_figure(group)), "examples": example_answers(group)}
        )
    write_page(
        target / PAGE,
        "report.html.jinja",
        title=root.resolve().name,
        comparison=save_figure(target / "comparison", *comparison_figure(groups)),
        groups=groups,
        details=details,
        table=table,
        colours=BASE_COLOURS,
    )
    return target / PAGE
