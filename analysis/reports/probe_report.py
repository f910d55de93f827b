"""`report` on a folder of probes: their scores side by side, and by training step where they are checkpoints."""

import logging
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator, StrMethodFormatter

from numeral_arith.analysis.answers.tally import breaking_words
from numeral_arith.analysis.pretrained.asking import SCORES, SETTINGS
from numeral_arith.analysis.reports.output import Output
from numeral_arith.analysis.reports.score_page import comparison_figure
from numeral_arith.analysis.reports.style import finished, in_percent, line_style, panels
from numeral_arith.analysis.results import HEADLINE, PageResult
from numeral_arith.errors import InputError
from numeral_arith.files import claim, read_json, user_path
from numeral_arith.trainer_scripts.runs.run_folder import find_runs

logger = logging.getLogger(__name__)

Probe = dict[str, Any]
# Probes that differ in one of these were not asked alike, and never share a line.
_ASKED = ("topic", "shots", "longest", "samples", "separator", "seed", "chat", "max_new_tokens", "questions")
# Beyond this ratio of the last step to the first, the axis is logarithmic.
_LINEAR_UP_TO = 50


def holds_only_probes(root: Path) -> bool:
    return root.is_dir() and any(root.rglob(SETTINGS)) and not find_runs(root)


def report_probes(root: Path, output_dir: str | PathLike[str] | None) -> PageResult:
    probes = _labelled([probe for path in sorted(root.rglob(SETTINGS)) if (probe := _read(path.parent))])
    if not probes:
        raise InputError(f"{root} holds no finished probe; the command that began one carries it on")
    # A probe's own page is in its `report`.
    target = user_path(output_dir or root / ("probes" if (root / SETTINGS).exists() else "report"))
    claim(target, ".numeral-arith-report")
    output, rows = Output(target), [_row(probe, label) for probe in probes for label in probe["scores"]["groups"]]
    output.table("probes", rows)
    stepped = [row for row in rows if row["step"] is not None and row["rows"]]
    others = {probe["label"]: probe["scores"] for probe in probes if probe["step"] is None and probe["scores"]["rows"]}
    page = output.page(
        "probes.html.jinja",
        title=root.resolve().name,
        checkpoints=stepped and output.figure("checkpoints", _by_step(stepped), stepped),
        comparison=others and output.figure("comparison", *comparison_figure(others)),
        rows=[
            (probe["label"] + f", step {probe['step']}" * (probe["step"] is not None) + f", {scenario}", own)
            for probe in probes
            for scenario, own in probe["scores"]["groups"].items()
        ],
        failed=[probe for probe in probes if probe["scores"].get("failed")],
        breaking_words=breaking_words,
    )
    return output.shown_in(PageResult(page), "probes")


def _read(folder: Path) -> Probe | None:
    if not (folder / SCORES).exists():
        logger.warning("Left out, since it is not finished: %s", folder)
        return None
    record, scores = read_json(folder / SETTINGS), read_json(folder / SCORES)
    # Older releases stored no series, step, topic or breaking length.
    for own in scores["groups"].values():
        own.setdefault("breaking_length", None)
    defaults = {"series": record["model"], "step": None, "topic": record["settings"]["operation"]}
    return record["settings"] | defaults | record | {"scores": scores, "folder": str(folder)}


def _labelled(probes: Sequence[Probe]) -> list[Probe]:
    """Each gets the name of its series, with the fewest settings that tell it from probes that were asked otherwise."""
    shown: list[str] = []
    for name in _ASKED:
        with_it, without = ({str([own[key] for key in keys]) for own in probes} for keys in ([*shown, name], shown))
        shown += [name] * (len(with_it) > len(without))
    for probe in probes:
        words = [probe[name] if name == "topic" else f"{name} {probe[name]!r}" for name in shown]
        probe["label"] = ", ".join([probe["series"], *words])
    places = [(probe["label"], probe["step"]) for probe in probes]
    for probe, place in zip(probes, places, strict=True):
        if places.count(place) > 1:
            probe["label"] += f" ({Path(probe['folder']).name})"
    return sorted(probes, key=lambda probe: (probe["label"], probe["step"] or 0))


def _row(probe: Probe, scenario: str) -> dict[str, Any]:
    own = probe["scores"]["groups"][scenario]
    low, high = own["intervals"]["exact_match_accuracy"] or (None, None)
    breaks = own["breaking_length"] or {}
    return (
        {"model": probe["label"], "step": probe["step"], "scenario": scenario}
        | {name: own[name] for name in HEADLINE}
        | {"exact_match_accuracy_low": low, "exact_match_accuracy_high": high, "cut_off": own["outcomes"]["cut_off"]}
        | {f"breaks_at_{name}": breaks.get(name) for name in ("digits", "low", "high")}
        | {"longest": breaks.get("longest"), "folder": probe["folder"]}
    )


def _by_step(rows: Sequence[Mapping[str, Any]]) -> Figure:
    models, scenarios = (list(dict.fromkeys(row[name] for row in rows)) for name in ("model", "scenario"))
    longest = max(row["longest"] or 0 for row in rows)
    top = longest + 1
    steps = sorted({row["step"] for row in rows if row["step"] > 0}) or [1]
    figure, axes = panels(
        1 + bool(longest), len(scenarios), max(3.6, 7 / len(scenarios)), 2.6, sharex=True, sharey="row"
    )
    for column, scenario in zip(axes.T, scenarios, strict=True):
        for index, model in enumerate(models):
            own = [row for row in rows if (row["model"], row["scenario"]) == (model, scenario)]
            shares = [[row[f"exact_match_accuracy{end}"] for end in ("", "_low", "_high")] for row in own]
            _line(column[0], own, shares, label=model, **line_style(index))
            own = [row for row in own if row["longest"]]
            lengths = [
                (row["breaks_at_digits"] or row["longest"] + 1, row["breaks_at_low"], row["breaks_at_high"] or top)
                for row in own
            ]
            _line(column[-1], own, lengths, **line_style(index))
        column[0].set(title=scenario, ylim=(-0.03, 1.03))
        column[-1].set_xlabel("Training step")
        if steps[-1] > _LINEAR_UP_TO * steps[0]:
            column[-1].set_xscale("symlog", linthresh=steps[0])
            powers = [10**power for power in range(len(str(steps[-1]))) if 10**power >= steps[0]]
            column[-1].xaxis.set_major_locator(FixedLocator([0, *powers]))
        else:
            column[-1].xaxis.set_major_locator(MaxNLocator(4, integer=True))
            column[-1].xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    in_percent(axes[0, 0], "Exact match")
    caption = "Bars are 95 % intervals."
    if longest:
        axes[1, 0].set(ylabel="Breaks at, digits", ylim=(0.7, top + 0.3))
        axes[1, 0].yaxis.set_major_locator(MaxNLocator(integer=True))
        axes[1, 0].yaxis.set_major_formatter(lambda digits, _: f"over {longest}" if digits > longest else f"{digits:g}")
        caption += " A model breaks at the shortest operands of which it gets under half right."
    return finished(figure, caption, legend_columns=1 if max(map(len, models)) > 30 else 3)


def _line(axis: Any, rows: Sequence[Mapping[str, Any]], points: Sequence[Sequence[float]], **style: Any) -> None:
    """Each point is a value and the two ends of its interval."""
    if points:
        bars = [[abs(point[end] - point[0]) for point in points] for end in (1, 2)]
        values = [point[0] for point in points]
        axis.errorbar([row["step"] for row in rows], values, bars, capsize=2, ms=4.5, elinewidth=1, **style)
        axis.grid(axis="y", alpha=0.3)
