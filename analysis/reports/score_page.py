"""The page of `score` and `probe`, with each figure's numbers beside it as for `report`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from numeral_arith.analysis.answers.tally import breaking_words
from numeral_arith.analysis.extrapolation import PATTERNS
from numeral_arith.analysis.reports.output import Output
from numeral_arith.analysis.reports.style import (
    OTHER_COLOURS,
    colour_bar,
    finished,
    in_percent,
    length_map,
    line_style,
    panels,
    score_bars,
)
from numeral_arith.analysis.reports.words import METRICS
from numeral_arith.dataset_builder.tasks.catalog import OPERATIONS, symbol_of
from numeral_arith.files import claim, write_json

# Past these, a figure is unreadable. scores.json still has everything.
_DRAWN_GROUPS = len(OTHER_COLOURS)
_DRAWN_LENGTHS = 20

Groups = Mapping[str, Mapping[str, Any]]


def score_figures(groups: Groups) -> dict[str, tuple[Figure, list[dict[str, Any]]]]:
    groups = {label: own for label, own in groups.items() if own["rows"]}
    if not groups:
        return {}
    drawn = dict(list(groups.items())[:_DRAWN_GROUPS])
    lengths = [{cell[name] for own in drawn.values() for cell in own["cells"]} for name in ("a_digits", "b_digits")]
    has_grids = all(own["cells"] for own in drawn.values()) and max(map(len, lengths)) <= _DRAWN_LENGTHS
    figures = {"comparison": comparison_figure(groups)}
    if any(own["places"] or own["carries"] for own in drawn.values()):
        figures["places-and-carries"] = _curves(drawn)
    return figures | ({"lengths": _lengths(drawn)} if has_grids else {})


def write_score_page(
    scores: Mapping[str, Any], title: str, target: Path, tokenizer: Mapping[str, Any] | None = None
) -> Path:
    claim(target, ".numeral-arith-score")
    write_json(target / "scores.json", scores)
    groups, output = scores["groups"] or {"all rows": scores}, Output(target)
    return output.page(
        "score.html.jinja",
        title=title,
        scores=scores,
        rows=[*scores["groups"].items(), ("all rows", scores)],
        figures={name: output.figure(name, *figure) for name, figure in score_figures(groups).items()},
        undrawn=max(0, len(groups) - _DRAWN_GROUPS),
        pattern_rates=[rate | {"group": label} for label, own in groups.items() for rate in own["patterns"]],
        patterns=PATTERNS,
        symbols={name: symbol_of(name) for name in OPERATIONS},
        tokenizer=tokenizer,
        breaking_words=breaking_words,
    )


def write_paired_page(found: Mapping[str, Any], target: Path) -> Path:
    claim(target, ".numeral-arith-score")
    write_json(target / "scores.json", found)
    models, output = found["models"], Output(target)
    tests = [{"group": label} | own for label, own in [*found["groups"].items(), ("all rows", found["paired"])]]
    output.table("paired", tests)
    return output.page(
        "paired.html.jinja",
        title=" and ".join(models),
        found=found,
        tests=tests,
        figures={name: output.figure(name, *figure) for name, figure in score_figures(models).items()},
        breaking_words=breaking_words,
    )


def _label(text: str) -> str:
    """Users' text, which Matplotlib must not read as a hidden legend entry."""
    text = " ".join(text.split())
    text = text if len(text) <= 36 else f"{text[:16]}...{text[-17:]}"
    return " " * text.startswith("_") + text


def comparison_figure(groups: Groups) -> tuple[Figure, list[dict[str, Any]]]:
    metrics = {name: title for name, title in METRICS.items() if any(own[name] is not None for own in groups.values())}
    rows = [
        {"group": label, "metric": metric, "rows": own["rows"], "mean": own[metric]}
        | dict(zip(("low", "high"), own["intervals"][metric] or [own[metric]] * 2, strict=True))
        for metric in metrics
        for label, own in groups.items()
    ]
    bars: list[dict[str, Any]] = [
        {"place": place, "colour": OTHER_COLOURS[place] if place < _DRAWN_GROUPS else "#BBBBBB"}
        | {row["metric"]: (row["mean"], row["low"], row["high"]) for row in rows[place :: len(groups)]}
        for place in range(len(groups))
    ]
    figure, axes = panels(1, len(metrics), 3.6, 0.9 + 0.4 * len(groups), sharey=True)
    for axis, (metric, title) in zip(axes[0], metrics.items(), strict=True):
        score_bars([axis], {metric: title}, [bar for bar in bars if bar[metric][0] is not None])
    axes[0, 0].set_ylim(len(groups) - 0.4, -0.6)
    axes[0, 0].set_yticks(range(len(groups)), map(_label, groups), parse_math=False)
    return finished(figure, f"{_answers(groups)} A bar is their mean, and its line a 95 % interval."), rows


def _answers(groups: Groups) -> str:
    return f"Of {sum(own['rows'] for own in groups.values()):,} answers."


def _lengths(groups: Groups) -> tuple[Figure, list[dict[str, Any]]]:
    columns = min(3, len(groups))
    side = max(3.3, 0.3 * max(len({cell["b_digits"] for cell in own["cells"]}) for own in groups.values()))
    figure, axes = panels(-(-len(groups) // columns), columns, side + 0.7, side)
    for axis, (label, own) in zip(axes.flat, groups.items(), strict=False):
        length_map(axis, own["cells"], "exact_match_accuracy")
        axis.set_title(_label(label))
    colour_bar(figure, axes, "Exact match, %")
    return finished(figure, _answers(groups)), [
        {"group": label} | cell for label, own in groups.items() for cell in own["cells"]
    ]


def _curves(groups: Groups) -> tuple[Figure, list[dict[str, Any]]]:
    kinds = {
        "places": ("place", "Place in the answer (0 is the units)", "Digits right"),
        "carries": ("carries", "Carries in the problem", "Exact match"),
    }
    kinds = {kind: texts for kind, texts in kinds.items() if any(own[kind] for own in groups.values())}
    figure, axes = panels(1, len(kinds), 5.2, 3.3)
    for axis, (kind, (key, xlabel, title)) in zip(axes[0], kinds.items(), strict=True):
        for index, (label, own) in enumerate(groups.items()):
            x, mean, low, high = ([row[name] for row in own[kind]] for name in (key, "accuracy", "low", "high"))
            axis.errorbar(x, mean, ms=4, label=_label(label), **line_style(index))
            axis.fill_between(x, low, high, color=OTHER_COLOURS[index], alpha=0.15, lw=0)
        axis.set(xlabel=xlabel, ylim=(-0.03, 1.03))
        axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        in_percent(axis, title)
        axis.grid(axis="y", alpha=0.3)
    finished(figure, f"{_answers(groups)} A band is a 95 % interval.", legend_columns=3 if len(groups) > 1 else 0)
    return figure, [{"group": label} | row for label, own in groups.items() for kind in kinds for row in own[kind]]
