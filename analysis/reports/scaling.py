"""Scores against the size of the training set (Figs. 2 to 4, 8 and 10 of the numeral-systems paper)."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from matplotlib.figure import Figure

from numeral_arith.analysis.reports.runs import Series, seed_caption
from numeral_arith.analysis.reports.style import finished, in_percent, panels, seed_line, spread
from numeral_arith.analysis.reports.words import sentence

_COLUMNS = 5


def scaling_figure(
    series: Sequence[Series], metrics: Mapping[str, str], with_train: bool = False
) -> tuple[Figure, list[dict[str, Any]]]:
    """A panel for each series and metric, with a line for each base. `with_train` adds the training split."""
    columns = min(len(series), _COLUMNS)
    if len(series) == 1:
        figure, axes = panels(1, len(metrics), max(3.6, 5.5 / len(metrics)), 3.5)
        axes = axes.T
    else:
        figure, axes = panels(len(metrics) * -(-len(series) // columns), columns, 3.3, 2.9)
    rows = []
    for (index, one), (line, (metric, title)) in product(enumerate(series), enumerate(metrics.items())):
        axis = axes[index // columns * len(metrics) + line, index % columns]
        for encoding, split in product(one.encodings, dict.fromkeys([one.groups[0].split, *["train"] * with_train])):
            groups = [group for group in one.groups if encoding in group.by_encoding]
            scales = [group.first.config.log_rows for group in groups]
            values = [group.values(encoding, metric, split) for group in groups]
            style = {"ls": "--", "mfc": "white"} if with_train and split == "train" else {}
            label = str(encoding) + f", {split} problems" * with_train
            seed_line(axis, scales, values, color=encoding.colour, marker=encoding.marker, label=label, **style)
            rows += [
                {"setting": one.label, "metric": metric, "split": split, **encoding.columns, "scale": scale}
                | spread(own)
                for scale, own in zip(scales, values, strict=True)
            ]
        scales = [group.first.config.log_rows for group in one.groups]
        axis.set_xticks(scales, [f"{2 ** (scale or 0):,}" for scale in scales], rotation=45 * (len(scales) > 4))
        axis.set(xlabel="Training problems", ylabel=title)
        if not metric.endswith("error"):
            axis.set_ylim(-0.03, 1.03)
            in_percent(axis, title)
        elif any(row["max"] > 0 for row in rows if (row["setting"], row["metric"]) == (one.label, metric)):
            axis.set_yscale("log")
        if line == 0 and len(series) > 1:
            axis.set_title(textwrap.fill(one.words, 38))
    caption = seed_caption([group for one in series for group in one.groups])
    if with_train:
        caption = caption.replace("On ", "On training and ", 1)
    return finished(figure, sentence(series[0].words) if len(series) == 1 else "", caption, legend_columns=3), rows
