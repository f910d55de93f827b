"""The figures of one run, or of one call of `evaluate`."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from numeral_arith.analysis.reports.length_curves import draw_curves
from numeral_arith.analysis.reports.style import colour_bar, finished, length_map, panels
from numeral_arith.analysis.reports.words import corpus_words, seed_words
from numeral_arith.analysis.results import Table
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder


def score_figures(folder: RunFolder, split: str, cells: Table, lengths: Table) -> Mapping[str, Figure]:
    """Exact match against the length of all operands if that was scored, and by each operand's length."""
    figures = {}
    if lengths:
        curve: dict[int, Any] = {row["digits"]: [row["exact_match_accuracy"]] for row in lengths}
        title = corpus_words(folder.run_settings().data)
        figures["length-curves"] = draw_curves({"": {"this model": curve}}, [folder.longest()], {}, title)
    side = max(3.4, 0.3 * len({cell["a_digits"] for cell in cells}))
    figure, axes = panels(1, 1, side + 1, side)
    length_map(axes[0, 0], cells, "exact_match_accuracy", folder.task().operand_count)
    colour_bar(figure, axes, "Exact match, %")
    return figures | {"lengths": finished(figure, seed_words(split, [1]))}
