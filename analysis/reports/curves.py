"""Learning curves from a run's log, and the order in which things were learnt."""

from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure

from numeral_arith.analysis.reports.style import panels

# A class counts as learnt from the first record at which its mean loss, in nats, is below this.
LEARNT_BELOW = 0.1


def curve_rows(log: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {"step": record["step"], "subtask": subtask, "place": place, "loss": loss}
        for record in log
        for subtask, places in record.get("curves", {}).items()
        for place, loss in places.items()
    ]


def learning_order(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The step at which each subtask and each place was learnt, earliest first. None means never."""
    steps: dict[tuple[str, str], int | None] = {}
    for row in rows:
        if (row["subtask"] == "all") != (row["place"] == "all"):
            kind = "place" if row["subtask"] == "all" else "subtask"
            if steps.get((kind, row[kind])) is None:
                steps[kind, row[kind]] = row["step"] if row["loss"] < LEARNT_BELOW else None
    order = sorted(steps, key=lambda key: (key[0], steps[key] is None, steps[key] or 0))
    return [{"kind": kind, "name": name, "step": steps[kind, name]} for kind, name in order]


def curves_figure(rows: Sequence[dict[str, Any]]) -> Figure:
    """A panel for each subtask, with a line for each place."""
    subtasks, places = (list(dict.fromkeys(row[name] for row in rows)) for name in ("subtask", "place"))
    figure, axes = panels(2, 3, 3.7, 2.8, sharex=True, sharey=True)
    for axis, subtask in zip(axes.flat, subtasks, strict=False):
        for index, place in enumerate(places):
            points = [(row["step"], row["loss"]) for row in rows if (row["subtask"], row["place"]) == (subtask, place)]
            colour = "black" if place == "all" else colormaps["turbo"](index / len(places))
            if points:
                axis.plot(*zip(*points, strict=True), color=colour, lw=2 if place == "all" else 1.1, label=place)
        axis.set_title("All subtasks" if subtask == "all" else subtask)
    for axis in axes.flat[len(subtasks) :]:
        axis.set_visible(False)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.supxlabel("step")
    figure.supylabel("validation loss, nats")
    return figure
