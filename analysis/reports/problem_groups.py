"""Scores by group of problems, such as a mixture's tasks or the difficulties that a task declares."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from numeral_arith.analysis.reports.runs import Group, Run, natural, seed_caption
from numeral_arith.analysis.reports.style import finished, in_percent, label_groups, panels, spread
from numeral_arith.analysis.reports.words import sentence


def groups_table(runs: Sequence[Run]) -> list[dict[str, Any]]:
    return [
        {"run": run.name, "split": split, "group": group, **scores}
        for run in runs
        for split, groups in run.results.get("groups", {}).items()
        for group, scores in groups.items()
    ]


def groups_figure(setting: Group) -> tuple[Figure, list[dict[str, Any]]] | None:
    """A panel for each base, with a bar for each group's mean and a point for each seed."""
    scores: dict[Any, dict[str, list[float]]] = {}
    for encoding, runs in setting.by_encoding.items():
        for row in (row for row in groups_table(runs) if row["split"] == setting.split and row["rows"]):
            scores.setdefault(encoding, {}).setdefault(row["group"], []).append(row["exact_match_accuracy"])
    if not scores:
        return None
    names = sorted({name for own in scores.values() for name in own}, key=natural)
    height = min(7, 1.2 + max(0.11 * len(names), 0.3 * min(len(names), 8)))
    figure, axes = panels(1, len(scores), max(2.6, 6.5 / len(scores)), height, sharey=True)
    rows = []
    for axis, (encoding, by_group) in zip(axes[0], scores.items(), strict=True):
        summary = [{**encoding.columns, "group": name} | spread(values) for name, values in by_group.items()]
        places = [names.index(name) for name in by_group]
        axis.barh(places, [row["mean"] for row in summary], 0.75, color=encoding.colour, alpha=0.55)
        points = [(value, place) for place, values in zip(places, by_group.values(), strict=True) for value in values]
        axis.plot(*zip(*points, strict=True), "o", ms=2.5, color="black")
        axis.set(title=encoding.title, xlim=(-0.02, 1.02))
        axis.grid(axis="x", alpha=0.3)
        in_percent(axis, "Exact match", "x")
        rows += summary
    label_groups(axes[0, 0], names)
    return finished(figure, f"{sentence(setting.words)} {seed_caption([setting], 'bar')}"), rows
