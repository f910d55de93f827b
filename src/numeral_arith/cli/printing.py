"""Tables and scores, for people to read."""

from collections.abc import Mapping, Sequence
from typing import Any

from numeral_arith.metrics.percentages import percent

TITLES = {
    "exact_match_accuracy": "exact match",
    "normalized_edit_similarity": "edit similarity",
    "relative_error": "log error",
}


def score_text(metric: str, value: float) -> str:
    return f"{value:.3g}" if metric == "relative_error" else f"{percent(value, 2)}%"


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    def text(value: Any) -> str:
        if value is None:
            return "?"
        return (
            f"{value:.4g}"
            if isinstance(value, float)
            else f"{value:,}"
            if type(value) is int and value > 1000
            else str(value)
        )

    lines = [list(rows[0]), *([text(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_scores(rows: Mapping[str, Mapping[str, Any]]) -> None:
    width = max(map(len, rows))
    print(f"{'':{width}}  {'rows':>9}  exact match  edit similarity  log error")
    for name, scores in rows.items():
        error = "" if scores["relative_error"] is None else f"{scores['relative_error']:9.3g}"
        cut_off = f"  ({scores['cut_off']:,} cut off)" if scores.get("cut_off") else ""
        print(
            f"{name:{width}}  {scores['rows']:9,}  {percent(scores['exact_match_accuracy'], 3):>10}%  "
            f"{percent(scores['normalized_edit_similarity'], 2):>14}%  {error}{cut_off}"
        )


def elided(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width // 3]}...{text[width // 3 + 3 - width :]}"
