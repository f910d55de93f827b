"""The page, figure and table of `compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from numeral_arith.analysis.reports.output import Output
from numeral_arith.analysis.reports.style import BASE_COLOURS, finished, panels, score_bars
from numeral_arith.analysis.reports.words import METRICS, RANGE_LINE, rank_words, seed_words, sentence
from numeral_arith.analysis.results import BITS, SHARES, DictResult
from numeral_arith.errors import shortened
from numeral_arith.files import write_json

_SCORES = {name: METRICS[name] for name in SHARES}
_HEADLINE = (
    "name",
    *(f"exact_match_accuracy{end}" for end in ("", "_min", "_max")),
    *(f"{BITS}{end}" for end in ("", "_min", "_max")),
    "tokens_per_problem",
    "example",
)


def write_comparison(found: Mapping[str, Any], output: Output) -> DictResult:
    write_json(output.folder / "compare.json", found)
    rows = [
        {"problems": problems["name"]}
        | {name: " ".join(map(str, value)) if isinstance(value, list) else value for name, value in row.items()}
        for problems in found["problems"]
        for row in problems["tokenizers"]
    ]
    figure = output.figure("compare", _figure(found["problems"], found["help"]), rows)
    output.page("compare.html.jinja", title="Which tokenizer?", figure=figure, rank_words=rank_words, **found)
    columns = ["problems"] * (len(found["problems"]) > 1) + [name for name in _HEADLINE if name in rows[0]]
    verdicts = " ".join(problems["verdict"] for problems in found["problems"])
    preview = [{"rank": rank_words(row)} | {name: row[name] for name in columns} for row in rows]
    return output.shown_in(DictResult(found), "compare", verdicts, preview)


def _figure(problems: Sequence[Mapping[str, Any]], given_help: str) -> Figure:
    count, has_text = len(problems[0]["tokenizers"]), BITS in problems[0]["tokenizers"][0]
    columns, width = (4, 2.9) if has_text else (3, 3.6)
    figure, axes = panels(len(problems), columns, width, 1.1 + 0.36 * count, sharey="row")
    for (*scores, cost), own in zip(axes, problems, strict=True):
        rows = own["tokenizers"]
        if has_text:
            _draw_bits(scores.pop(), rows)
        bars = [
            {"place": place, "colour": BASE_COLOURS[10]}
            | {metric: [row[metric + end] for end in ("", "_min", "_max")] for metric in _SCORES}
            for place, row in enumerate(rows)
        ]
        score_bars(scores, _SCORES, bars)
        tokens = cost.barh(range(count), [row["tokens_per_problem"] for row in rows], 0.75, color="#999999")
        cost.bar_label(tokens, fmt="%.1f", padding=4)
        cost.set_xlabel("Tokens a problem")
        cost.margins(x=0.15)
        scores[0].set_yticks(range(count), [shortened(row["name"], 30) for row in rows], parse_math=False)
        scores[1].set_title(shortened(sentence(own["name"])[:-1], 90))
    caption = seed_words("test", [problems[0]["tokenizers"][0]["seeds"]], "bar", RANGE_LINE)
    caption += " Bits per byte are on held-out text." * has_text
    return finished(figure, caption + (f" With {given_help}." if given_help else ""))


def _draw_bits(axis: Axes, rows: Sequence[Mapping[str, Any]]) -> None:
    """As points, since bars from zero would hide gaps of a hundredth."""
    for place, row in enumerate(rows):
        mean, low, high = (row[BITS + end] for end in ("", "_min", "_max"))
        axis.plot([low, high], [place, place], color="black")
        axis.plot(mean, place, "o", color=BASE_COLOURS[10])
        axis.annotate(f"{mean:.3f}", (high, place), xytext=(6, 0), textcoords="offset points", va="center")
    axis.set_xlabel("Bits per byte (lower is better)")
    axis.margins(x=0.4)
    axis.locator_params(axis="x", nbins=4)
