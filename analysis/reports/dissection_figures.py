"""The figures of `numeral-arith dissect`."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from numeral_arith.analysis.reports.style import (
    colour_bar,
    finished,
    heat_map,
    in_percent,
    line_style,
    panels,
    percent_map,
)
from numeral_arith.analysis.results import Table
from numeral_arith.metrics.percentages import percent

_MOST_HEADS = 6
_STRONGEST = 6
_PLACE = "Place being written (0 is the units)"
_TOKENS = "a0, b0 and A0 are the units of the operands and of the answer."


def heads_figure(tokens: Sequence[str], weights: np.ndarray, heads: Table, about: str) -> Figure:
    """The average attention, while writing the answer, of the heads with the clearest staircases on each operand."""
    by_operand = [
        sorted((head for head in heads if head["operand"] == name), key=lambda head: -head["staircase"])
        for name in "ab"
    ]
    in_turns = sorted(
        ((rank, -head["staircase"], head) for own in by_operand for rank, head in enumerate(own)),
        key=lambda entry: entry[:2],
    )
    shown = sorted((head for *_, head in in_turns[:_MOST_HEADS]), key=lambda head: (head["layer"], head["head"]))
    queries = [position - 1 for position, name in enumerate(tokens) if re.fullmatch("A[0-9]+", name)]
    keys, columns = tokens[: max(queries) + 1], min(3, len(shown))
    figure, axes = panels(-(-len(shown) // columns), columns, max(3.6, 0.18 * len(keys)), 1.3 + 0.17 * len(queries))
    for axis, head in zip(axes.flat, shown, strict=False):
        own = weights[head["layer"], head["head"], queries, : len(keys)]
        axis.imshow(100 * own, cmap="viridis", vmin=0, vmax=100, aspect="auto")
        axis.set_xticks(range(len(keys)), keys, fontsize=7, rotation=90 * (len(keys) > 16), parse_math=False)
        axis.set_yticks(range(len(queries)), [tokens[query + 1] for query in queries], fontsize=7)
        axis.set_title("Layer {layer}, head {head}".format(**head))
        axis.set(xlabel="Token attended to", ylabel="Token being written")
    colour_bar(figure, axes, "Attention, %")
    return finished(figure, f"{about} {_TOKENS}")


def reads_figure(reads: Table, places: int, about: str) -> Figure:
    """A row for each head that reads an operand's token, which is named in the cell."""
    heads = list(dict.fromkeys((row["layer"], row["head"]) for row in reads))
    shares, texts = np.zeros((len(heads), places)), np.full((len(heads), places), "", object)
    for row in reads:
        cell = heads.index((row["layer"], row["head"])), places - 1 - row["place"]
        shares[cell] += 100 * row["attention"]
        texts[cell] = f"{texts[cell]} {row['token']}".strip()
    figure, axes = panels(1, 1, max(6, 2.6 + 0.5 * places), 1.2 + 0.25 * len(heads))
    names = [f"layer {layer}, head {head}" for layer, head in heads]
    heat_map(axes[0, 0], np.where(shares, shares, np.nan), range(places)[::-1], names, 100, texts)
    axes[0, 0].set_xlabel(_PLACE)
    colour_bar(figure, axes, "Attention on that token, %")
    return finished(figure, f"{about} a0 and b0 are the operands' units.")


def probes_figure(probes: Table, split: str) -> Figure:
    values, layers, places = (
        sorted({row[name] for row in probes}, reverse=True) for name in ("value", "layer", "place")
    )
    figure, axes = panels(1, len(values), max(4.4, 1 + 0.42 * len(places)), 1.5 + 0.3 * len(layers), sharey=True)
    for axis, value in zip(axes[0], values, strict=True):
        own = {(row["layer"], row["place"]): row["exact_share"] for row in probes if row["value"] == value}
        percent_map(
            axis, np.array([[own.get((layer, place), np.nan) for place in places] for layer in layers]), places, layers
        )
        axis.set(title=f"The {value}", xlabel=_PLACE)
    axes[0, 0].set_ylabel("After layer")
    colour_bar(figure, axes, "Read exactly, %")
    return finished(
        figure,
        f"How often a linear probe reads the value exactly, on {split} problems that it was not fitted to. One seed.",
    )


def spectrum_figure(spectrum: Table) -> Figure:
    kinds = list(dict.fromkeys(row["embeddings"] for row in spectrum))
    figure, axes = panels(1, len(kinds), 8.4 / len(kinds), 2.9, sharey=True)
    values = round(spectrum[0]["period"])
    for index, (axis, kind) in enumerate(zip(axes[0], kinds, strict=True)):
        shares = {row["frequency"]: row["share"] for row in spectrum if row["embeddings"] == kind}
        strongest = sorted(shares, key=shares.__getitem__)[-_STRONGEST:]
        width, colour = min(4, max(0.8, 160 / len(shares))), line_style(index)["color"]
        axis.vlines(list(shares), 0, list(shares.values()), color=colour, lw=width)
        for frequency in strongest:
            place = frequency, shares[frequency]
            axis.annotate(str(frequency), place, xytext=(0, 2), textcoords="offset points", ha="center", fontsize=8)
        held = percent(sum(shares[frequency] for frequency in strongest), 0)
        axis.set_title(f"{kind.capitalize()} embeddings: {held} % in the {_STRONGEST} strongest")
        axis.set_xlabel(f"Cycles over the {values:,} values")
    axes[0, 0].set_ylim(0, 1.12 * max(row["share"] for row in spectrum) or 1)
    in_percent(axes[0, 0], "Share of the variance")
    flat = 100 * _STRONGEST / (values // 2)
    return finished(
        figure,
        f"The vectors of the tokens 0 to {values - 1}. With no structure, any {_STRONGEST} would hold {flat:.0f} %.",
    )


def places_figure(places: Table, products: Table, about: str) -> Figure:
    """Errors by place, under the partial products that overlap there."""
    heights = [0.5 + 0.2 * len(products), 3] if products else [3]
    figure, axes = panels(len(heights), 1, 8, sum(heights) / len(heights), sharex=True, height_ratios=heights)
    if products:
        covered = np.array(
            [[row["lowest"] <= place <= row["highest"] for place in range(len(places))] for row in products]
        )
        axes[0, 0].imshow(np.where(covered, 1, np.nan), cmap="Greys", vmin=0, vmax=4, aspect="auto")
        for row, place in np.argwhere(covered):
            axes[0, 0].text(place, row, covered[:, place].sum(), ha="center", va="center", fontsize=8)
        axes[0, 0].set_yticks(range(len(products)), [f"a x b{row['multiplier_place']}" for row in products])
        axes[0, 0].set_title("Partial products, and how many overlap at each place")
    axis = axes[-1, 0]
    lines = {
        "generated": "after its own tokens",
        "teacher_forced": "after the true tokens",
        "majority": "always the commonest token",
    }
    for index, (column, label) in enumerate(lines.items()):
        axis.errorbar(
            range(len(places)), [100 - 100 * place[column] for place in places], label=label, **line_style(index)
        )
    # Linear up to about one wrong token, so that none at all can be drawn.
    axis.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(100 / places[0]["tokens"])), linscale=0.5)
    axis.yaxis.set_major_formatter("{x:g}")
    axis.set_xticks(range(len(places)))
    axis.set(
        xlim=(len(places) - 0.5, -0.5), ylim=(-10 / places[0]["tokens"], 130), xlabel=_PLACE, ylabel="Wrong tokens, %"
    )
    axis.grid(axis="y", alpha=0.3)
    return finished(figure, about, legend_columns=3)
