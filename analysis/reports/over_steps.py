"""What a run's log says over its steps: accuracy on training and validation rows, and the weights of its groups."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from numeral_arith.analysis.reports.runs import Group, natural
from numeral_arith.analysis.reports.style import OTHER_COLOURS, finished, in_percent, label_groups, panels
from numeral_arith.analysis.reports.words import sentence
from numeral_arith.analysis.results import Table
from numeral_arith.analysis.training_logs import accuracy_curves, group_weights

MOST_PANELS = 12
_COLUMNS = 3
_LINES: dict[str, dict[str, Any]] = {"validation": {"lw": 1.7}, "train": {"lw": 1.1, "ls": (0, (3, 1.5))}}
_SPLITS = {"validation": "validation problems", "train": "problems trained on"}
# More groups than this have no colours to tell them apart, and get a row each.
_MOST_STACKED = 6


def accuracy_rows(groups: Sequence[Group]) -> list[dict[str, Any]]:
    return [
        {"run": run.name, "description": f"{group.words}, {encoding}", "seed": run.seed}
        | {"split": split, "step": step, "exact_match_accuracy": score}
        for group in groups
        for encoding, runs in group.by_encoding.items()
        for run in runs
        for split, curve in accuracy_curves(run.folder.log()).items()
        for step, score in curve.items()
    ]


def accuracy_figure(rows: Table, log_steps: bool = False) -> Figure:
    """A panel for each setting and base, with a colour for each seed."""
    settings, seeds = _by(rows, "description"), sorted(_by(rows, "seed"))
    shown, columns = list(settings.items())[:MOST_PANELS], min(len(settings), _COLUMNS)
    width = max(3.8, 7.5 / columns)
    figure, axes = panels(-(-len(shown) // columns), columns, width, 3.4, sharey=True)
    for axis, (words, own) in zip(axes.flat, shown, strict=False):
        for run in _by(own, "run").values():
            colour = _seed_colour(seeds.index(run[0]["seed"]), len(seeds))
            for split, curve in _by(run, "split").items():
                points = np.array([(row["step"], row["exact_match_accuracy"]) for row in curve])
                points = points[points[:, 0] > 0] if log_steps else points
                label = f"seed {run[0]['seed']}" if split == "validation" else None
                axis.plot(*points.T, color=colour, marker="o" if len(points) < 4 else "", label=label, **_LINES[split])
        if log_steps:
            axis.set_xscale("log")
        else:
            axis.set_xlim(left=0)
            axis.xaxis.set_major_locator(MaxNLocator(int(1.2 * width), integer=True, steps=[1, 2, 5, 10]))
        axis.xaxis.set_major_formatter("{x:,.0f}")
        axis.set(title=textwrap.fill(words, int(12 * width)), xlabel="Training step", ylim=(-0.03, 1.03))
        axis.grid(axis="y", alpha=0.3)
    for split in _by(rows, "split"):
        axes.flat[len(shown) - 1].plot([], [], color="black", label=_SPLITS[split], **_LINES[split])
    for axis in axes[:, 0]:
        in_percent(axis, "Exact match")
    left_out = f" These are the first {len(shown)} of {len(settings)} settings." if len(settings) > len(shown) else ""
    return finished(figure, f"Scored during training.{left_out}", legend_columns=5)


def weight_rows(group: Group) -> list[dict[str, Any]]:
    return [
        {"run": run.name, "encoding": encoding, "seed": run.seed, "step": step, "group": name, "weight": weight}
        for encoding, runs in group.by_encoding.items()
        for run in runs
        for step, weights in group_weights(run.folder.log()).items()
        for name, weight in weights.items()
    ]


def weights_figure(rows: Table, about: str) -> Figure:
    """A panel for each run. A few groups are stacked, and many make a map."""
    runs, names = _by(rows, "run"), sorted(_by(rows, "group"), key=natural)
    shown, columns = list(runs.values())[:MOST_PANELS], min(len(runs), _COLUMNS)
    is_stacked, width = len(names) <= _MOST_STACKED, max(3.4, 7.5 / columns)
    height = 3 if is_stacked else min(7, 1.6 + 0.11 * len(names))
    figure, axes = panels(-(-len(shown) // columns), columns, width, height, sharey=True)
    # A root keeps small shares visible beside a group that once had most of the rows.
    scale = PowerNorm(0.5, 0, 100 * max(row["weight"] for row in rows))
    for axis, own in zip(axes.flat, shown, strict=False):
        edges, weights = _weight_grid(own, names)
        if is_stacked:
            _stack(axis, edges, weights, names)
        else:
            mesh = axis.pcolormesh(edges, np.arange(len(names) + 1) - 0.5, 100 * weights, norm=scale, rasterized=True)
        encoding = f"{own[0]['encoding']}, " if len(_by(rows, "encoding")) > 1 else ""
        axis.set(title=f"{encoding}seed {own[0]['seed']}", xlabel="Training step", xlim=(edges[0], edges[-1]))
        axis.xaxis.set_major_locator(MaxNLocator(int(1.2 * width), integer=True, steps=[1, 2, 5, 10]))
        axis.xaxis.set_major_formatter("{x:,.0f}")
    if is_stacked:
        for axis in axes[:, 0]:
            in_percent(axis, "Share of the problems")
    else:
        label_groups(axes[0, 0], names)
        figure.colorbar(mesh, ax=axes, label="Share of the problems, %", pad=0.015, fraction=0.04, aspect=30)
    left_out = f" These are the first {len(shown)} of {len(runs)} runs." if len(runs) > len(shown) else ""
    caption = f"{sentence(about)} Each group's weight at the logged steps.{left_out}"
    return finished(figure, caption, legend_columns=_MOST_STACKED if max(map(len, names)) < 12 else 2)


def _weight_grid(rows: Table, names: Sequence[str]) -> tuple[list[int], np.ndarray]:
    """The steps that bound the records, and the weights by group and record. A record is drawn up to its step."""
    records = {step: {row["group"]: row["weight"] for row in own} for step, own in _by(rows, "step").items()}
    first, *later = records
    # A run that continues another need not begin at 0.
    start = max(0, 2 * first - later[0]) if len(later) > 1 else 0
    return [start, *records], np.array([[own.get(name, 0) for own in records.values()] for name in names])


def _stack(axis: Axes, edges: Sequence[int], weights: np.ndarray, names: Sequence[str]) -> None:
    tops = weights.cumsum(axis=0)
    for name, top, own, colour in zip(names, tops, weights, OTHER_COLOURS, strict=False):
        axis.stairs(top, edges, baseline=top - own, fill=True, color=colour, label=name)
    axis.set_ylim(0, 1)


def _seed_colour(index: int, count: int) -> Any:
    # Black is kept for the key to the kinds of line.
    return OTHER_COLOURS[index] if count < len(OTHER_COLOURS) else colormaps["turbo"]((index + 0.5) / count)


def _by(rows: Table, column: str) -> dict[Any, list[Mapping[str, Any]]]:
    parts: dict[Any, list[Mapping[str, Any]]] = {}
    for row in rows:
        parts.setdefault(row[column], []).append(row)
    return parts
