"""A study's means and spreads over seeds: as numbers, and as a table to paste into Markdown or LaTeX."""

import re
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

from numeral_arith.analysis.reports.markup import latex_table, markdown_table
from numeral_arith.analysis.reports.words import axis_words, column_words, sentence, tick_words
from numeral_arith.analysis.results import BITS, SHARES, Table
from numeral_arith.metrics.percentages import percent
from numeral_arith.trainer_scripts.sweeps.studies import Study

Row = dict[str, Any]


def varied_axes(study: Study) -> list[str]:
    return [axis for axis in study.axes if axis != "seed"] or study.axes


def grouped(rows: Sequence[Row], axes: Sequence[str]) -> list[list[Row]]:
    """The rows that have the same labels on those axes, together."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(repr([row[axis] for axis in axes]), []).append(row)
    return list(groups.values())


def length_columns(rows: Table) -> dict[int, str]:
    """By digits."""
    found = (re.fullmatch("exact_match_at_([0-9]+)_digits", column) for row in rows for column in row)
    return dict(sorted((int(match[1]), match[0]) for match in found if match))


def summary_rows(study: Study, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """A row for the runs that differ only in their seed, with each score's mean, and its `_min` and `_max`."""
    axes, table = [axis for axis in study.axes if axis != "seed"], []
    for runs in grouped(rows, axes):
        table.append({axis: runs[0][axis] for axis in axes} | {"seeds": len(runs)})
        for score in _scores(study, rows):
            if values := [run[score] for run in runs if score in run]:
                table[-1] |= {score: fmean(values), f"{score}_min": min(values), f"{score}_max": max(values)}
        table[-1] |= _target_summary(runs)
    return table


def _target_summary(runs: Sequence[Row]) -> Row:
    """The steps are those of the seeds that got there."""
    if not (runs := [run for run in runs if "target_score" in run]):
        return {}
    summary = {name: runs[0][name] for name in ("target_score", "target_split")}
    summary["seeds_reached"] = sum(run["target_reached"] for run in runs)
    if steps := [run["target_step"] for run in runs if run["target_step"] is not None]:
        summary |= {"target_step": median(steps), "target_step_min": min(steps), "target_step_max": max(steps)}
    return summary


def _target_cells(summary: Sequence[Row]) -> list[list[str]]:
    """A heading and a line for each row, all empty if no run has a target."""

    def goal(row: Row) -> str:
        return f"{100 * row['target_score']:g} % on {row['target_split']}"

    def cells(row: Row) -> list[str]:
        if "target_score" not in row:
            return ["", ""]
        reached = f"{row['seeds_reached']} of {row['seeds']}" + (f" ({goal(row)})" if len(goals) > 1 else "")
        if "target_step" not in row:
            return [reached, ""]
        middle, low, high = (f"{row[f'target_step{end}']:,.0f}" for end in ("", "_min", "_max"))
        return [reached, f"{middle} ({low} to {high})" if low != high else middle]

    goals = list(dict.fromkeys(goal(row) for row in summary if "target_score" in row))
    lines = [[f"Reached {goals[0] if len(goals) == 1 else 'the target'}", "At step, median"], *map(cells, summary)]
    columns = bool(goals) + any("target_step" in row for row in summary)
    return [line[:columns] for line in lines]


def summary_cells(study: Study, rows: Sequence[dict[str, Any]], scores: Sequence[str] = ()) -> list[list[str]]:
    """The same in words and percent, under a heading. By default it has every score."""
    axes, scores = [axis for axis in study.axes if axis != "seed"], scores or _scores(study, rows)

    def with_range(row: dict[str, Any], score: str) -> str:
        if score not in row:
            return ""
        values = (row[score + end] for end in ("", "_min", "_max"))
        mean, low, high = (f"{value:.3f}" if score == BITS else percent(value) for value in values)
        return f"{mean} ({low} to {high})" if low != high else mean

    summary = summary_rows(study, rows)
    lines = [
        [*map(axis_words, axes), "Seeds", *(column_words(score) + ", %" * (score != BITS) for score in scores)],
        *(
            [
                *(tick_words(axis, row[axis]) for axis in axes),
                str(row["seeds"]),
                *(with_range(row, own) for own in scores),
            ]
            for row in summary
        ),
    ]
    return [line + more for line, more in zip(lines, _target_cells(summary), strict=True)]


def summary_texts(study: Study, rows: Sequence[dict[str, Any]]) -> dict[str, str]:
    """By the file's suffix."""
    cells, labels = summary_cells(study, rows), len([axis for axis in study.axes if axis != "seed"])
    splits = " or ".join(dict.fromkeys(row.get("run_split", row["split"]) for row in rows))
    caption = f"{sentence(study.description)} On {splits} problems: the mean over seeds, and their range.".strip()
    return {"md": markdown_table(cells, labels, caption), "tex": latex_table(cells, labels, caption)}


def _scores(study: Study, rows: Table) -> list[str]:
    extra = [f"{name}_exact_match_accuracy" for name in study.also_test_on]
    columns = dict.fromkeys(name for row in rows for name in row)
    splits = dict.fromkeys(row.get("run_split", row["split"]) for row in rows)
    apart = [f"{split}_{kind}_split_exact_match_accuracy" for split in splits for kind in ("nomirror", "seen")]
    present = [name for name in (*apart, BITS) if name in columns]
    return [*SHARES, *present, *extra, *length_columns(rows).values()]
