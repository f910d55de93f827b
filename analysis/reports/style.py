"""What all figures and pages share. Figures avoid pyplot, so they need no display and keep no global state."""

import base64
import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from numeral_arith.files import replacing, write_text

PAGE = "index.html"
# From the Okabe-Ito palette, which colour-blind readers can tell apart.
BASE_COLOURS = {10: "#0072B2", 100: "#E69F00", 1000: "#CC79A7"}

_TEMPLATES = Environment(
    loader=PackageLoader("numeral_arith.analysis.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def panels(rows: int, columns: int, width: float, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A figure with a grid of axes, each about `width` by `height` inches."""
    figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def percent_map(axis: Axes, shares: np.ndarray, columns: Sequence[Any], rows: Sequence[Any]) -> None:
    """A heat map of shares from 0 to 1, with the percentage written in each cell. NaN is left blank."""
    axis.imshow(shares, cmap="viridis", vmin=0, vmax=1, aspect="auto")
    axis.set_xticks(range(len(columns)), map(str, columns))
    axis.set_yticks(range(len(rows)), map(str, rows))
    axis.tick_params(length=0)
    axis.spines[:].set_visible(False)
    size = 9 if len(columns) <= 7 else 7
    for row, column in np.argwhere(~np.isnan(shares)):
        share = shares[row, column]
        colour = "black" if share > 0.6 else "white"
        axis.text(column, row, f"{100 * share:.0f}", ha="center", va="center", fontsize=size, color=colour)


def save_figure(stem: Path, figure: Figure, rows: Sequence[Mapping[str, Any]]) -> str:
    """Write a figure as PNG and PDF, and its numbers as CSV. Return the PNG as a data URI, for a page to embed."""
    for suffix, metadata in (("png", {"Software": None}), ("pdf", {"CreationDate": None})):
        with replacing(Path(f"{stem}.{suffix}")) as scratch:
            figure.savefig(scratch, format=suffix, dpi=130, metadata=metadata)
    write_csv(Path(f"{stem}.csv"), rows)
    return "data:image/png;base64," + base64.b64encode(Path(f"{stem}.png").read_bytes()).decode()


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    write_text(path, text.getvalue())


def write_page(path: Path, template: str, **values: Any) -> None:
    write_text(path, _TEMPLATES.get_template(template).render(values))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.7g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@")) else value
