"""The page, figures and tables of `numeral-arith dissect`."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from numeral_arith.analysis.reports.curves import LEARNT_BELOW, curve_rows, curves_figure, learning_order
from numeral_arith.analysis.reports.style import PAGE, panels, save_figure, write_csv, write_page
from numeral_arith.files import claim

MARKER = ".numeral-arith-dissect"
Table = list[dict[str, Any]]
_FIGURE_HEADS = 6


@dataclass(frozen=True)
class AttentionView:
    """Weights by layer, head, query and key. `tokens` has one entry more: what the last query should write."""

    title: str
    tokens: list[str]
    weights: np.ndarray


@dataclass(frozen=True)
class Findings:
    name: str
    config: str
    split: str
    rows: int
    # The average comes first.
    views: list[AttentionView]
    heads: Table
    ablations: Table
    places: Table
    subtasks: Table
    chains: Table
    overlap: Table
    log: Table


def write_dissection(findings: Findings, target: Path) -> Path:
    claim(target, MARKER)
    for name in ("ablations", "subtasks", "chains"):
        if rows := getattr(findings, name):
            write_csv(target / f"{name}.csv", rows)
    curves = curve_rows(findings.log)
    order = learning_order(curves)
    if order:
        write_csv(target / "learning_order.csv", order)
    ablations: dict[tuple[int, int, str], Table] = {}
    for row in findings.ablations:
        ablations.setdefault((row["layer"], row["head"], row["ablation"]), []).append(row)
    write_page(
        target / PAGE,
        "dissection.html.jinja",
        title=findings.name,
        findings=findings,
        ablations=ablations,
        # One byte for each weight keeps the page small.
        views=[
            {"title": view.title, "tokens": view.tokens}
            | {"weights": base64.b64encode((view.weights * 255).round().astype(np.uint8).tobytes()).decode()}
            for view in findings.views
        ],
        shape=findings.views[0].weights.shape[:2],
        heads_figure=save_figure(target / "heads", _heads_figure(findings), findings.heads),
        places_figure=save_figure(target / "places", _places_figure(findings), findings.places),
        curves_figure=save_figure(target / "curves", curves_figure(curves), curves) if curves else None,
        order=order,
        learnt_below=LEARNT_BELOW,
    )
    return target / PAGE


def _heads_figure(findings: Findings) -> Figure:
    """The average attention, while writing the answer, of the heads with the clearest staircases."""
    view = findings.views[0]
    heads = sorted(findings.heads, key=lambda head: -head["staircase"])[:_FIGURE_HEADS]
    heads.sort(key=lambda head: (head["layer"], head["head"]))
    queries = [position - 1 for position, name in enumerate(view.tokens) if re.fullmatch("A[0-9]+", name)]
    keys = view.tokens[: max(queries) + 1]
    columns = min(3, len(heads))
    figure, axes = panels(-(-len(heads) // columns), columns, max(3.6, 0.18 * len(keys)), 1.3 + 0.17 * len(queries))
    for axis, head in zip(axes.flat, heads, strict=False):
        weights = view.weights[head["layer"], head["head"], queries, : len(keys)]
        image = axis.imshow(weights, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axis.set_xticks(range(len(keys)), keys, fontsize=7, rotation=90 * (len(keys) > 16))
        axis.set_yticks(range(len(queries)), [view.tokens[query + 1] for query in queries], fontsize=7)
        axis.set_title(
            "Layer {layer}, head {head}: staircase {staircase:.2f}\non {operand}, offset {offset}".format(**head),
            fontsize=10,
        )
        axis.set(xlabel="token attended to", ylabel="token being written")
    for axis in axes.flat[len(heads) :]:
        axis.set_visible(False)
    figure.colorbar(image, ax=axes, label="mean attention", shrink=0.8, pad=0.015)
    return figure


def _places_figure(findings: Findings) -> Figure:
    """Accuracy by place, under the partial products that overlap there. The units are on the right, as on paper."""
    places, products = findings.places, findings.overlap
    heights = [0.5 + 0.2 * len(products), 3] if products else [3]
    figure, axes = panels(len(heights), 1, 8, sum(heights) / len(heights), sharex=True, height_ratios=heights)
    if products:
        covered = np.array(
            [[row["lowest"] <= place <= row["highest"] for place in range(len(places))] for row in products]
        )
        depth = covered.sum(axis=0)
        shades = np.where(covered, depth, np.nan)
        axes[0, 0].imshow(shades, cmap="Oranges", vmin=-1, vmax=depth.max() + 2, aspect="auto")
        for row, place in np.argwhere(covered):
            axes[0, 0].text(place, row, depth[place], ha="center", va="center", fontsize=8)
        axes[0, 0].set_yticks(range(len(products)), [f"a x b{row['multiplier_place']}" for row in products])
        axes[0, 0].set_title("Partial products, and how many overlap at each place", fontsize=10)
    axis = axes[-1, 0]
    for column, style in (("teacher_forced", "o-"), ("generated", "x--"), ("majority", "k:")):
        axis.plot([place[column] for place in places], style, label=column.replace("_", "-"))
    axis.set_xticks(range(len(places)), [place["name"] for place in places])
    axis.set(xlim=(len(places) - 0.5, -0.5), ylim=(0, 1.05), ylabel="accuracy")
    axis.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
