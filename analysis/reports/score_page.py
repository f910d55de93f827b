"""The page of `score` and `probe`, with each figure's numbers beside it as for `report`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from numeral_arith.analysis.extrapolation import PATTERNS
from numeral_arith.analysis.reports.runs import METRICS
from numeral_arith.analysis.reports.style import (
    OTHER_COLOURS,
    PAGE,
    legend_below,
    length_map,
    panels,
    save_figure,
    write_page,
)
from numeral_arith.dataset_builder.tasks.catalog import OPERATIONS, symbol_of
from numeral_arith.files import claim, write_json

# Past these, a figure is unreadable. scores.json still has everything.
_DRAWN_GROUPS = len(OTHER_COLOURS)
_DRAWN_LENGTHS = 20

Groups = Mapping[str, Mapping[str, Any]]


def write_score_page(
    scores: Mapping[str, Any], title: str, target: Path, tokenizer: Mapping[str, Any] | None = None
) -> None:
    claim(target, ".numeral-arith-score")
    write_json(target / "scores.json", scores)
    groups = scores["groups"] or {"all rows": scores}
    drawn = dict(list(groups.items())[:_DRAWN_GROUPS])
    lengths = [{cell[name] for cell in scores["cells"]} for name in ("a_digits", "b_digits")]
    has_grids = all(own["cells"] for own in drawn.values()) and max(map(len, lengths)) <= _DRAWN_LENGTHS
    write_page(
        target / PAGE,
        "score.html.jinja",
        title=title,
        scores=scores,
        rows=[*scores["groups"].items(), ("all rows", scores)],
        metrics=METRICS,
        comparison=save_figure(target / "comparison", *_comparison(groups)),
        grids=save_figure(target / "lengths", *_lengths(drawn)) if has_grids else None,
        curves=save_figure(target / "places-and-carries", *_curves(drawn)),
        undrawn=len(groups) - len(drawn),
        pattern_rates=[rate | {"group": label} for label, own in groups.items() for rate in own["patterns"]],
        patterns=PATTERNS,
        symbols={name: symbol_of(name) for name in OPERATIONS},
        tokenizer=tokenizer,
    )


def _label(text: str) -> str:
    """Users' text, which Matplotlib must not read as mathematics or as a hidden legend entry."""
    text = " ".join(text.split())
    text = text if len(text) <= 36 else f"{text[:16]}...{text[-17:]}"
    return " " * text.startswith("_") + text.replace("$", r"\$")


def _comparison(groups: Groups) -> tuple[Figure, list[dict[str, Any]]]:
    figure, axes = panels(1, len(METRICS), 3.6, 1.1 + 0.4 * len(groups), sharey=True)
    rows = []
    for axis, (metric, title) in zip(axes[0], METRICS.items(), strict=True):
        for place, (label, own) in enumerate(groups.items()):
            low, high = own["intervals"][metric] or [own[metric]] * 2
            rows.append(
                {"group": label, "metric": metric, "rows": own["rows"], "mean": own[metric], "low": low, "high": high}
            )
            colour = OTHER_COLOURS[place] if place < _DRAWN_GROUPS else "#BBBBBB"
            axis.barh(place, own[metric], 0.7, xerr=np.abs([[own[metric] - low], [high - own[metric]]]), color=colour)
        axis.set(title=f"{title} (lower is better)") if metric == "relative_error" else axis.set(
            title=title, xlim=(0, 1)
        )
        axis.locator_params(axis="x", nbins=4)
    axes[0, 0].xaxis.set_major_formatter(PercentFormatter(1))
    axes[0, 0].set_yticks(range(len(groups)), map(_label, groups))
    axes[0, 0].set_ylim(len(groups) - 0.4, -0.6)
    return figure, rows


def _lengths(groups: Groups) -> tuple[Figure, list[dict[str, Any]]]:
    columns = min(3, len(groups))
    side = max(3.3, 0.3 * max(len({cell["b_digits"] for cell in own["cells"]}) for own in groups.values()))
    figure, axes = panels(-(-len(groups) // columns), columns, side + 0.3, side)
    for axis, (label, own) in zip(axes.flat, groups.items(), strict=False):
        length_map(axis, own["cells"], "exact_match_accuracy")
        axis.set_title(f"{_label(label)}\nexact match, %", fontsize=10)
    for axis in axes.flat[len(groups) :]:
        axis.set_visible(False)
    return figure, [{"group": label} | cell for label, own in groups.items() for cell in own["cells"]]


def _curves(groups: Groups) -> tuple[Figure, list[dict[str, Any]]]:
    kinds = {
        "places": ("place", "place in the answer (0 is the units)", "Digit right"),
        "carries": ("carries", "carries", "Exact match"),
    }
    kinds = {kind: texts for kind, texts in kinds.items() if any(own[kind] for own in groups.values())}
    figure, axes = panels(1, len(kinds), 5.2, 3.6, sharey=True)
    for axis, (kind, (key, xlabel, title)) in zip(axes[0], kinds.items(), strict=True):
        for colour, (label, own) in zip(OTHER_COLOURS, groups.items(), strict=False):
            x, mean, low, high = ([row[name] for row in own[kind]] for name in (key, "accuracy", "low", "high"))
            axis.plot(x, mean, "o-", ms=4, color=colour, label=_label(label))
            axis.fill_between(x, low, high, color=colour, alpha=0.15, lw=0)
        axis.set(title=title, xlabel=xlabel, ylim=(-0.02, 1.02))
        axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axis.yaxis.set_major_formatter(PercentFormatter(1))
        axis.grid(axis="y", alpha=0.3)
    if len(groups) > 1:
        legend_below(figure)
    return figure, [{"group": label} | row for label, own in groups.items() for kind in kinds for row in own[kind]]
