"""What all figures share. They avoid pyplot, so they need no display and keep no global state."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D, offset_copy

from numeral_arith.errors import shortened
from numeral_arith.metrics.percentages import percent

DPI = 130
# From the Okabe-Ito palette, which colour-blind readers can tell apart.
BASE_COLOURS = {10: "#0072B2", 100: "#E69F00", 1000: "#CC79A7"}
# For whatever is not a base.
OTHER_COLOURS = ("#009E73", "#D55E00", "#777777", "#56B4E9", "#6A3D9A", "#8C6D1F", "#000000")
_MARKERS = "osD^vP<>"
# In points: between the marks of two lines, and at most between the outermost.
_APART, _MOST_APART = 8, 16
_CAPTION_LETTERS_AN_INCH = 14
_MOST_NAMED_ROWS = 64


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        return png_of(self)


def png_of(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=DPI, metadata={"Software": None})
    return image.getvalue()


def panels(rows: int, columns: int, width: float, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A figure with a grid of axes, each about `width` by `height` inches."""
    figure = _Figure(figsize=(columns * width, rows * height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def finished(figure: Figure, *caption: str, legend_columns: int = 0) -> Figure:
    """With its caption above, one legend for all the axes below, no empty panel, and no line hidden by another."""
    for axis in figure.axes:
        axis.set_visible(axis.has_data())
        axis.title.set(fontsize=10, parse_math=False)
        for label in (axis.xaxis.label, axis.yaxis.label):
            label.set_parse_math(False)
        _set_apart(figure, axis)
    width, height = figure.get_size_inches()
    lines = [line for text in caption for line in textwrap.wrap(text, int(_CAPTION_LETTERS_AN_INCH * width))]
    figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=9.5, color="#333333", parse_math=False)
    entries = {label: key for axis in figure.axes for key, label in zip(*axis.get_legend_handles_labels(), strict=True)}
    legend_rows = -(-len(entries) // legend_columns) if legend_columns else 0
    if legend_rows:
        legend = figure.legend(
            entries.values(), entries.keys(), loc="outside lower center", ncols=legend_columns, frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    figure.set_figheight(height + 0.17 * len(lines) + 0.22 * legend_rows)
    return figure


def _set_apart(figure: Figure, axis: Axes) -> None:
    """Move each line a few points sideways, so that equal scores stay visible."""
    lines = [own for own in axis.containers if isinstance(own, ErrorbarContainer) and own.lines[0] is not None]
    if len(lines) < 2:
        return
    # The limits must be settled while the lines still have the axes' own transform.
    axis.set(xlim=axis.get_xlim(), ylim=axis.get_ylim())
    step = min(_APART, _MOST_APART / (len(lines) - 1))
    for index, line in enumerate(lines):
        moved = offset_copy(axis.transData, figure, step * (index - (len(lines) - 1) / 2), units="points")
        for part in line.get_children():
            part.set_transform(moved)


def line_style(index: int) -> dict[str, Any]:
    """For lines that are not bases."""
    return {"color": OTHER_COLOURS[index % len(OTHER_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def in_percent(axis: Axes, name: str, along: str = "y") -> None:
    """Label an axis of shares."""
    own = axis.yaxis if along == "y" else axis.xaxis
    own.set_major_formatter(lambda share, _: f"{round(100 * share, 6):g}")
    own.set_label_text(f"{name}, %")


def seed_line(axis: Axes, x: Sequence[Any], values: Sequence[Sequence[float]], **style: Any) -> None:
    """A line through the means over seeds, with a small point for each seed. A mean alone would hide who failed."""
    label, seeds = style.pop("label", None), max(map(len, values))
    style.setdefault("marker", "o")
    (means,) = axis.plot(x, [np.mean(own) for own in values], ms=5.5, **style)
    points = []
    for seed in range(seeds if seeds > 1 else 0):
        # Side by side, so that equal scores can be counted. The unit is a point's size.
        sideways = (seed - (seeds - 1) / 2) * min(2.6, 3 / (seeds - 1))
        marker = MarkerStyle("o", transform=Affine2D().translate(sideways, 0))
        scores = [own[seed] if seed < len(own) else np.nan for own in values]
        points += axis.plot(x, scores, ls="none", marker=marker, ms=3.2, mew=0, color=means.get_color(), alpha=0.7)
    # As one container, they have one entry in a legend, and are set apart together.
    axis.add_container(ErrorbarContainer((means, tuple(points), ()), label=label))
    axis.grid(axis="y", alpha=0.3)


def label_groups(axis: Axes, names: Sequence[str]) -> None:
    """Name the rows 0, 1 and so on, from the top. Of very many, only some are named."""
    places = range(0, len(names), -(-len(names) // _MOST_NAMED_ROWS))
    size = 9 if len(names) <= 12 else 6.5
    axis.set_yticks(places, [shortened(names[place], 30) for place in places], fontsize=size, parse_math=False)
    axis.set_ylim(len(names) - 0.5, -0.5)


def spread(values: Sequence[float]) -> dict[str, Any]:
    return {"seeds": len(values), "mean": float(np.mean(values)), "min": min(values), "max": max(values)}


def score_bars(axes: Sequence[Axes], titles: Mapping[str, str], bars: Sequence[Mapping[str, Any]]) -> None:
    """A panel for each metric. A bar has its `place`, its `colour`, and by metric its mean, low end and high end."""
    for axis, (metric, title) in zip(axes, titles.items(), strict=True):
        is_share = not metric.endswith("error")
        for bar in bars:
            mean, low, high = bar[metric]
            whiskers = np.abs([[mean - low], [high - mean]]) if low < high else None
            axis.barh(bar["place"], mean, 0.75, color=bar["colour"], xerr=whiskers)
            text = percent(mean) if is_share else f"{mean:.3g}"
            axis.annotate(text, (high, bar["place"]), xytext=(4, 0), textcoords="offset points", va="center")
        if is_share:
            axis.set(xlim=(0, 1.18), xticks=[0, 0.5, 1])
            in_percent(axis, title, "x")
        else:
            axis.set_xlabel(f"{title} (lower is better)")
            axis.margins(x=0.3)
            axis.locator_params(axis="x", nbins=4)
        axis.set_ylim(bars[-1]["place"] + 0.6, -0.6)


def heat_map(
    axis: Axes,
    values: np.ndarray,
    columns: Sequence[Any],
    rows: Sequence[Any],
    top: float,
    texts: np.ndarray,
) -> None:
    """Values from 0 to `top`, each with its text. NaN is left blank."""
    axis.imshow(values, cmap="viridis", vmin=0, vmax=top, aspect="auto")
    axis.set_xticks(range(len(columns)), map(str, columns), parse_math=False)
    axis.set_yticks(range(len(rows)), map(str, rows), parse_math=False)
    axis.tick_params(length=0)
    if len(columns) > 10 and len(str(columns[-1])) > 2:
        axis.tick_params(axis="x", labelrotation=90)
    axis.spines[:].set_visible(False)
    style = {"ha": "center", "va": "center", "fontsize": 9 if len(columns) <= 7 else 7}
    for row, column in np.argwhere(~np.isnan(values)):
        colour = "black" if values[row, column] > 0.6 * top else "white"
        # The layout need not measure text that lies inside the axes.
        axis.text(column, row, texts[row, column], style, color=colour, in_layout=False)


def percent_map(axis: Axes, shares: np.ndarray, columns: Sequence[Any], rows: Sequence[Any]) -> None:
    texts = np.array([[percent(share, 0) for share in row] for row in shares])
    heat_map(axis, 100 * shares, columns, rows, 100, texts)


def colour_bar(figure: Figure, axes: np.ndarray, label: str) -> None:
    """One for heat maps that share a scale."""
    figure.colorbar(axes.flat[0].images[0], ax=axes, label=label, pad=0.015, fraction=0.04, aspect=30)


def cell_means(cells: Sequence[Mapping[str, Any]], metric: str) -> tuple[np.ndarray, list[int], list[int]]:
    """A matrix of the metric, and the digits of b and of a along it. Several entries for a cell are averaged."""
    (a_digits, rows), (b_digits, columns) = (
        np.unique([cell[name] for cell in cells], return_inverse=True) for name in ("a_digits", "b_digits")
    )
    totals, counts = np.zeros((2, len(a_digits), len(b_digits)))
    np.add.at(totals, (rows, columns), [cell[metric] for cell in cells])
    np.add.at(counts, (rows, columns), 1)
    return totals / np.where(counts, counts, np.nan), b_digits.tolist(), a_digits.tolist()


def length_map(axis: Axes, cells: Sequence[Mapping[str, Any]], metric: str, operands: int = 2) -> None:
    """A `percent_map` over the operand lengths that occur."""
    percent_map(axis, *cell_means(cells, metric))
    label_lengths(axis, cells, operands)


def label_lengths(axis: Axes, cells: Sequence[Mapping[str, Any]], operands: int) -> None:
    other = {1: "no second operand", 2: "the second operand"}.get(operands, "the longest other")
    bins = ", at most" if "bin_digits" in cells[0] else ""
    axis.set(ylabel=f"Digits of the first operand{bins}", xlabel=f"Digits of {other}{bins}")
