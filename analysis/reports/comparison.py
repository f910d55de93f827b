"""Figures and examples that set the bases side by side. Each figure comes with the rows of numbers behind it."""

import textwrap
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure

from numeral_arith.analysis.reports.runs import Group, Run, metrics_of, seed_caption
from numeral_arith.analysis.reports.style import colour_bar, finished, length_map, panels, score_bars, spread
from numeral_arith.analysis.reports.words import METRICS, RANGE_LINE, sentence
from numeral_arith.analysis.results import SHARES

_EXAMPLES = 12
_GRID_COLUMNS = 4


def comparison_figure(groups: Sequence[Group]) -> tuple[Figure, list[dict[str, Any]]]:
    """A bar for each group and base: the mean over seeds, with their range."""
    pairs = [(group, encoding) for group in groups for encoding in group.by_encoding]
    metrics = metrics_of(groups)
    rows = [
        {"setting": group.label, "split": group.split, **encoding.columns, "metric": metric}
        | spread(group.values(encoding, metric))
        for metric in metrics
        for group, encoding in pairs
    ]
    bars: list[dict[str, Any]] = [
        {"place": index + 0.6 * groups.index(group), "colour": encoding.colour, "group": group}
        | {row["metric"]: (row["mean"], row["min"], row["max"]) for row in rows[index :: len(pairs)]}
        for index, (group, encoding) in enumerate(pairs)
    ]
    figure, axes = panels(1, len(metrics), 3.6, 0.9 + 0.45 * (bars[-1]["place"] + 1), sharey=True)
    score_bars(axes[0], metrics, bars)
    caption = seed_caption(groups, "bar", RANGE_LINE)
    if len(groups) == 1:
        axes[0, 0].set_yticks(range(len(pairs)), [str(encoding) for _, encoding in pairs], parse_math=False)
        return finished(figure, f"{sentence(groups[0].words)} {caption}"), rows
    middles = [fmean(bar["place"] for bar in bars if bar["group"] is group) for group in groups]
    axes[0, 0].set_yticks(middles, [_tick_label(group) for group in groups], fontsize=8, parse_math=False)
    for encoding in sorted({encoding for _, encoding in pairs}):
        axes[0, 0].barh(0, 0, color=encoding.colour, label=str(encoding))
    return finished(figure, caption, legend_columns=3), rows


def _tick_label(group: Group) -> str:
    """Unrelated runs differ in more settings than fit beside a bar, so those go by their folder's name."""
    lines = textwrap.wrap(group.words, 54)
    return "\n".join(lines if len(lines) <= 3 else [f"{lines[0]} ...", f"as in {group.first.name}"])


def length_figure(group: Group) -> tuple[Figure, list[dict[str, Any]]]:
    """Exact match and edit similarity for each pair of operand lengths, averaged over seeds (Figs. 6 and 7)."""
    lengths = len({cell["a_digits"] for cell in group.first.results["cells"][group.split]})
    side = max(3.0, 0.3 * lengths)
    columns = min(len(group.by_encoding), _GRID_COLUMNS)
    figure, axes = panels(len(SHARES) * -(-len(group.by_encoding) // columns), columns, side + 0.5, side)
    rows = []
    for index, (encoding, runs) in enumerate(group.by_encoding.items()):
        cells = [
            {"run": run.name, **encoding.columns, **cell} for run in runs for cell in run.results["cells"][group.split]
        ]
        rows += cells
        for line, metric in enumerate(SHARES):
            axis = axes[index // columns * len(SHARES) + line, index % columns]
            length_map(axis, cells, metric, runs[0].task.operand_count)
            axis.set_title(f"{encoding.title}:\n{METRICS[metric].lower()}")
    colour_bar(figure, axes, "Score, %")
    return finished(figure, f"{sentence(group.words)} {seed_caption([group], 'cell', '')}"), rows


def example_answers(group: Group) -> list[dict[str, Any]]:
    """The split's first problems, which are in random order, with the answer of each base's first run."""
    examples: dict[str, dict[str, Any]] = {}
    for encoding, (run, *_) in group.by_encoding.items():
        table = run.folder.predictions(group.split)
        for row in [] if table is None else table.slice(0, _EXAMPLES).to_pylist():
            problem = problem_text(run, row)
            examples.setdefault(problem, {"problem": problem, "answer": row["answer"], "by_encoding": {}})[
                "by_encoding"
            ][encoding] = row
    return list(examples.values())


def problem_text(run: Run, row: dict[str, Any]) -> str:
    """Of a row of predictions."""
    if "prompt" in row:
        return str(row["prompt"].removesuffix("="))
    return run.task.write([f"{row['a']} ", f" {row['b']}"]).removesuffix("=")
