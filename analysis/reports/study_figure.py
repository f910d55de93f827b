"""A study's figure: its first axis runs along x, each seed is a point, and the other axes make the lines.

If its runs were scored by operand length, the length runs along x, and the first axis makes the lines.
"""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from numeral_arith.analysis.reports.length_curves import Curve, draw_curves
from numeral_arith.analysis.reports.study_summary import grouped, length_columns, varied_axes
from numeral_arith.analysis.reports.style import (
    BASE_COLOURS,
    colour_bar,
    finished,
    in_percent,
    line_style,
    panels,
    percent_map,
    seed_line,
)
from numeral_arith.analysis.reports.words import (
    EACH_SEED,
    METRICS,
    axis_words,
    phrase,
    seed_words,
    sentence,
    tick_words,
)
from numeral_arith.analysis.results import BITS, SHARES
from numeral_arith.trainer_scripts.sweeps.studies import Study

Rows = Sequence[dict[str, Any]]


def study_figure(study: Study, rows: Rows) -> Figure:
    x, *others = varied_axes(study)
    if study.by_place:
        return _by_place(study, x, others, rows)
    if length_columns(rows) and all("trained_digits" in row for row in rows):
        return _by_length(study, x, others, rows)
    return _by_metric(study, x, others, rows)


def _split(study: Study, rows: Rows, axes: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """By the words for their labels on those axes."""
    return {
        ", ".join(phrase(axis, own[0][axis], axis in study.named_axes) for axis in axes): own
        for own in grouped(rows, axes)
    }


def _caption(study: Study, rows: Rows, mark: str = "large mark", spread: str = EACH_SEED) -> tuple[str, str]:
    splits = " or ".join(dict.fromkeys(str(row.get("run_split", row["split"])) for row in rows))
    seeds = list(map(len, grouped(rows, varied_axes(study))))
    return sentence(study.description), seed_words(splits, seeds, mark, spread)


def _values(rows: Rows, x: str, tick: Any, column: str) -> list[float]:
    return [row[column] for row in rows if row[x] == tick and column in row] or [np.nan]


def _is_number(label: Any) -> bool:
    try:
        float(str(label))
    except ValueError:
        return False
    return True


def _by_metric(study: Study, x: str, others: list[str], rows: Rows) -> Figure:
    """Where bases are compared, they are the lines, and each combination of the remaining axes gets a row of panels."""
    titles = {name: METRICS[name] for name in SHARES}
    titles |= {f"{name}_exact_match_accuracy": f"Exact match on {name}" for name in study.also_test_on}
    if any(BITS in row for row in rows):
        titles[BITS] = "Bits per byte on held-out text"
    by_base = "base" in others and all(row["base"] in BASE_COLOURS for row in rows)
    ticks = [own[0][x] for own in grouped(rows, [x])]
    # A line from "add" to "mul" would suggest something between them.
    joined = all(map(_is_number, ticks))
    facets = _split(study, rows, [axis for axis in others if by_base and axis != "base"])
    figure, axes = panels(len(facets), len(titles), 4.4, 3.4 if len(facets) == 1 else 2.8, sharey="col")
    for row_of_axes, (facet, own) in zip(axes, facets.items(), strict=True):
        lines = _split(study, own, ["base"] if by_base else others)
        for axis, (column, title) in zip(row_of_axes, titles.items(), strict=True):
            for index, (label, line) in enumerate(lines.items()):
                style = line_style(index) | ({"color": BASE_COLOURS[line[0]["base"]]} if by_base else {})
                values = [_values(line, x, tick, column) for tick in ticks]
                seed_line(axis, range(len(ticks)), values, label=label, linestyle="-" if joined else "none", **style)
            room = 48 // len(ticks)
            words = [textwrap.fill(tick_words(x, tick), room, break_long_words=False) for tick in ticks]
            crowded = sum(len(line) > room for word in words for line in word.splitlines()) > 1
            axis.set_xticks(range(len(ticks)), words, parse_math=False, rotation=45 * crowded)
            margin = 0.06 * len(ticks) if joined else 0.5
            axis.set(title=facet, xlabel=axis_words(x), xlim=(-margin, len(ticks) - 1 + margin))
            if column == BITS:
                axis.set_ylabel(title)
            else:
                in_percent(axis, title)
    return finished(figure, *_caption(study, rows), legend_columns=3 if by_base else 2 if others else 0)


def _by_length(study: Study, x: str, others: list[str], rows: Rows) -> Figure:
    def curve(runs: Rows) -> Curve:
        return {digits: [run[name] for run in runs if name in run] for digits, name in length_columns(runs).items()}

    curves = {
        title: {label: curve(runs) for label, runs in _split(study, own, [x]).items() if curve(runs)}
        for title, own in _split(study, rows, others).items()
    }
    colours = {f"base {base}": colour for base, colour in BASE_COLOURS.items()}
    return draw_curves(curves, {row["trained_digits"] for row in rows}, colours, study.description)


def _by_place(study: Study, x: str, others: list[str], rows: Rows) -> Figure:
    """Teacher-forced accuracy for each line, and the majority baseline beside them."""
    lines, ticks = _split(study, rows, others), [own[0][x] for own in grouped(rows, [x])]
    first = next(iter(lines.values()))
    places = [column.split("_")[0] for column in first[0] if column.endswith("_majority")][::-1]
    maps = [(label or "the model", own, "teacher_forced") for label, own in lines.items()]
    maps.append(("always writing the commonest token", first, "majority"))
    figure, axes = panels(1, len(maps), 4, 1.4 + 0.35 * len(ticks), sharey=True)
    for axis, (title, own, kind) in zip(axes[0], maps, strict=True):
        shares = [[np.mean(_values(own, x, tick, f"{place}_{kind}")) for place in places] for tick in ticks]
        columns = [place.removeprefix("A") for place in places]
        percent_map(axis, np.array(shares), columns, [tick_words(x, tick) for tick in ticks])
        axis.set(title=title, xlabel="Place in the answer (0 is the units)")
    axes[0, 0].set_ylabel(textwrap.fill(axis_words(x), 30))
    colour_bar(figure, axes, "Tokens right, %")
    title, seeds = _caption(study, rows, "cell", "")
    return finished(figure, title, f"{seeds} The model is given the true tokens before each one.")
