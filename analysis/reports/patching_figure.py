"""What activation patching found, as a map for each site."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from numeral_arith.analysis.reports.style import colour_bar, finished, panels

_TITLES = {
    "residual": "The block's input",
    "attention": "The attention's output",
    "mlp": "The MLP's output",
    "heads": "One head's output, at every position",
}
# With more positions than this, the maps stand below one another.
_SIDE_BY_SIDE = 28
# A smaller effect gets no number.
_NUMBERED_FROM = 0.05


@dataclass(frozen=True)
class Patching:
    """`titles`, `written` and `unpatched` have the source first, and then the target."""

    titles: list[str]
    # What stands at each position.
    tokens: list[str]
    # The first tokens at which the answers differ.
    written: list[str]
    # The logit of the first of those, less that of the second.
    unpatched: list[float]
    rows: list[dict[str, Any]]


def patching_figure(found: Patching) -> Figure:
    sites, layers = (list(dict.fromkeys(row[name] for row in found.rows)) for name in ("site", "layer"))
    columns = min(len(sites), 2 if len(found.tokens) <= _SIDE_BY_SIDE else 1)
    width = max(8 / columns, 1 + 0.24 * len(found.tokens))
    figure, axes = panels(-(-len(sites) // columns), columns, width, 1.45 + 0.24 * len(layers))
    for axis, site in zip(axes.flat, sites, strict=False):
        effects = np.array([row["effect"] for row in found.rows if row["site"] == site], float).reshape(len(layers), -1)
        axis.imshow(100 * effects, cmap="RdBu", vmin=-100, vmax=100, aspect="auto", origin="lower")
        for layer, index in np.argwhere(abs(effects) >= _NUMBERED_FROM):
            effect = effects[layer, index]
            style = {"ha": "center", "va": "center", "fontsize": 6.5, "in_layout": False}
            axis.text(index, layer, f"{100 * effect:.0f}", color="white" if abs(effect) > 0.6 else "black", **style)
        if site == "heads":
            axis.set(xticks=range(effects.shape[1]), xlabel="Head")
        else:
            axis.set_xticks(range(len(found.tokens)), found.tokens, fontsize=8, parse_math=False)
            axis.set_xlabel("Position")
            for label in (label for label in axis.get_xticklabels() if len(label.get_text()) > 3):
                label.set(rotation=90, fontweight="bold")
        axis.set(title=_TITLES[site], yticks=layers, ylabel="Layer")
    colour_bar(figure, axes, "Effect, %")
    (source, target), (theirs, own), (on_source, on_target) = found.titles, found.written, found.unpatched
    return finished(
        figure,
        f"The model reads {target}, with one activation from {source}.",
        f"The answers first differ in {own} against {theirs}. The logit of {theirs} less that of {own} is "
        f"{on_target:.1f} with no patch, an effect of 0 %, and {on_source:.1f} on the other problem, 100 %.",
    )
