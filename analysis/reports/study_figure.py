"""A study's figure: its first axis runs along x, seeds are averaged, and the other axes make the lines."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from numeral_arith.analysis.reports.runs import METRICS
from numeral_arith.analysis.reports.style import BASE_COLOURS, panels, percent_map
from numeral_arith.trainer_scripts.studies import Study

Rows = Sequence[dict[str, Any]]


def study_figure(study: Study, rows: Rows) -> Figure:
    x, *others = [axis for axis in study.axes if axis != "seed"] or study.axes
    lines: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        lines.setdefault(", ".join(f"{axis} {row[axis]}" for axis in others), []).append(row)
    ticks = list(dict.fromkeys(str(row[x]) for row in rows))
    figure = _by_place(x, ticks, lines) if study.by_place else _by_metric(study, x, ticks, lines)
    figure.suptitle(study.description, fontsize=10, wrap=True, parse_math=False)
    return figure


def _values(rows: Rows, x: str, tick: str, column: str) -> list[float]:
    return [row[column] for row in rows if str(row[x]) == tick and column in row] or [np.nan]


def _by_metric(study: Study, x: str, ticks: list[str], lines: dict[str, list[dict[str, Any]]]) -> Figure:
    titles = {name: METRICS[name] for name in ("exact_match_accuracy", "normalized_edit_similarity")}
    titles |= {f"{name}_exact_match_accuracy": f"Exact match on {name}" for name in study.also_test_on}
    figure, axes = panels(1, len(titles), 4.4, 3.9)
    for axis, (column, title) in zip(axes[0], titles.items(), strict=True):
        for index, (label, rows) in enumerate(lines.items()):
            values = [_values(rows, x, tick, column) for tick in ticks]
            mean, low, high = (np.array([*map(measure, values)]) for measure in (np.mean, np.min, np.max))
            colour = BASE_COLOURS[rows[0]["base"]] if label.startswith("base ") and "," not in label else None
            axis.errorbar(
                ticks, mean, np.abs([mean - low, high - mean]), marker="osD^v<>"[index % 7], color=colour, label=label
            )
        _label(axis, title, x)
    if len(lines) > 1:
        figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def _label(axis: Axes, title: str, x: str) -> None:
    axis.set(title=title, xlabel=x)
    axis.grid(axis="y", alpha=0.3)


def _by_place(x: str, ticks: list[str], lines: dict[str, list[dict[str, Any]]]) -> Figure:
    """Teacher-forced accuracy for each line, and the majority baseline beside them."""
    first = next(iter(lines.values()))
    places = [column.split("_")[0] for column in first[0] if column.endswith("_majority")][::-1]
    maps = [(f"{label}: teacher-forced, %".lstrip(": "), rows, "teacher_forced") for label, rows in lines.items()]
    maps.append(("Commonest token, %", first, "majority"))
    figure, axes = panels(1, len(maps), 4, 1.4 + 0.35 * len(ticks), sharey=True)
    for axis, (title, rows, kind) in zip(axes[0], maps, strict=True):
        shares = [[np.mean(_values(rows, x, tick, f"{place}_{kind}")) for place in places] for tick in ticks]
        percent_map(axis, np.array(shares), places, ticks)
        axis.set_title(title, fontsize=10)
    axes[0, 0].set_ylabel(x)
    return figure
