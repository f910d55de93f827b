"""`numeral-arith report`: one self-contained page, and its figures and tables as files."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from tqdm.auto import tqdm

from numeral_arith.analysis.extrapolation import PATTERNS
from numeral_arith.analysis.reports import beyond_training
from numeral_arith.analysis.reports.answer_tokens import answer_token_figure
from numeral_arith.analysis.reports.catching_up import catching_up_rows
from numeral_arith.analysis.reports.comparison import comparison_figure, example_answers, length_figure
from numeral_arith.analysis.reports.efficiency import TARGETS, cost_rows, efficiency_rows
from numeral_arith.analysis.reports.length_curves import length_curves
from numeral_arith.analysis.reports.output import Output
from numeral_arith.analysis.reports.over_steps import accuracy_figure, accuracy_rows, weight_rows, weights_figure
from numeral_arith.analysis.reports.probe_report import holds_only_probes, report_probes
from numeral_arith.analysis.reports.problem_groups import groups_figure, groups_table
from numeral_arith.analysis.reports.runs import Group, Series, arrange, load_runs, metrics_of, runs_table
from numeral_arith.analysis.reports.scaling import scaling_figure
from numeral_arith.analysis.reports.verification import verdict_rows
from numeral_arith.analysis.reports.words import METRICS
from numeral_arith.analysis.reports.wrong_steps import wrong_step_rows
from numeral_arith.analysis.results import SHARES, PageResult
from numeral_arith.errors import InputError
from numeral_arith.files import claim, replacing, user_path

# Past this many settings, a page shows the grids and examples of the first ones only.
_DETAILED_GROUPS = 24


def report(
    folder: str | PathLike[str], *, output_dir: str | PathLike[str] | None = None, targets: Sequence[float] = TARGETS
) -> PageResult:
    """The page for finished runs, a sweep's table or probes. `numeral_arith.report` describes the arguments."""
    if not all(0 < score <= 1 for score in targets):
        raise InputError(f"a target is a score above 0 and at most 1, such as 0.9; got {', '.join(map(str, targets))}")
    root = user_path(folder)
    if holds_only_probes(root):
        return report_probes(root, output_dir)
    runs = load_runs(root)
    series = arrange(runs)
    groups = [one.fullest for one in series]
    target = user_path(output_dir or (root / "report" if root.is_dir() else root.with_name(f"{root.stem}-report")))
    claim(target, ".numeral-arith-report")
    output = Output(target)

    curves = [one for one in series if len(one.groups) > 1]
    beyond = [group for group in groups if group.has(beyond_training.SPLIT)]
    answers, rates, examples = (
        zip(*map(beyond_training.pattern_tables, beyond), strict=True) if beyond else ((), (), ())
    )
    tables = {
        "runs": runs_table(runs),
        "verdicts": verdict_rows(runs),
        "problem_groups": groups_table(runs),
        "efficiency": [row for one in curves for row in efficiency_rows(one, targets)],
        "catching_up": [row for one in curves for row in catching_up_rows(one)],
        "cost": [row for one in series for row in cost_rows(one)],
        "pattern_rates": [row for rows in rates for row in rows],
        "pattern_examples": [row for rows in examples for row in rows],
    }
    for name, rows in tables.items():
        output.table(name, rows)
    if any(answers):
        with replacing(target / "patterns.parquet") as scratch:
            pq.write_table(pa.concat_tables(table for own in answers for table in own), scratch, compression="zstd")
    shown = tqdm(groups[:_DETAILED_GROUPS], desc="Figures", unit="setting", leave=False, disable=None)
    answer_tokens = answer_token_figure(runs)
    every_size = [group for one in series for group in one.groups]
    by_length, over_steps = length_curves(every_size), accuracy_rows(every_size)
    page = output.page(
        "report.html.jinja",
        title=root.resolve().name if root.is_dir() else root.stem,
        comparison=output.figure("comparison", *comparison_figure(groups)),
        answer_tokens=answer_tokens and output.figure("answer-tokens", *answer_tokens),
        by_length=by_length and output.figure("length-curves", *by_length),
        accuracy=over_steps and output.figure("accuracy", accuracy_figure(over_steps), over_steps),
        accuracy_log=over_steps and output.figure("accuracy-log", accuracy_figure(over_steps, log_steps=True), []),
        mixed=[(run.name, *item) for run in runs for item in run.seen_but_counted.items()],
        apart=[row for row in tables["runs"] if row["split"].endswith(("_seen", "_nomirror"))],
        scaling=_scaling(curves, output),
        groups=groups,
        details=[_detail(group, output, f"-{number}" * (len(groups) > 1)) for number, group in enumerate(shown, 1)],
        metrics=METRICS,
        patterns=PATTERNS,
        **tables,
    )
    return output.shown_in(PageResult(page), "comparison")


def _scaling(curves: Sequence[Series], output: Output) -> dict[str, dict[str, str]]:
    """The figures of each task, by kind."""
    figures = {}
    for name, task in {one.fullest.first.task.name: one.fullest.first.task for one in curves}.items():
        own = [one for one in curves if one.fullest.first.task.name == name]
        both = [one for one in own if one.fullest.has("train") and one.fullest.split != "train"]
        # Products are seldom exactly right, so edit similarity stands beside exact match.
        shares = {metric: METRICS[metric] for metric in SHARES}
        metrics = metrics_of([group for one in own for group in one.groups])
        kinds = {
            "scaling": (own, metrics, False),
            "train-test": (both, shares, True),
            "conventional-error": (
                own if metrics == METRICS else [],
                {"conventional_relative_error": "Conventional error"},
                False,
            ),
        }
        if own:
            figures[task.noun] = {
                kind: output.figure(f"{kind}-{name}", *scaling_figure(*content))
                for kind, content in kinds.items()
                if content[0]
            }
    return figures


def _detail(group: Group, output: Output, suffix: str) -> dict[str, Any]:
    detail = {"group": group, "examples": example_answers(group), "steps": wrong_step_rows(group), "matrices": None}
    if group.has(beyond_training.SPLIT) and metrics_of([group]) == METRICS:
        detail["matrices"] = output.figure(f"extrapolation{suffix}", *beyond_training.error_matrices(group))
    scores, weights = groups_figure(group), weight_rows(group)
    detail["groups"] = scores and output.figure(f"groups{suffix}", *scores)
    detail["weights"] = weights and output.figure(f"weights{suffix}", weights_figure(weights, group.words), weights)
    return detail | {"grids": output.figure(f"lengths{suffix}", *length_figure(group))}
