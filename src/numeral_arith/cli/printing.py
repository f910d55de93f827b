"""Tables and scores, for people to read."""

from collections.abc import Mapping, Sequence
from typing import Any

FORMATS = {
    "exact_match_accuracy": ("exact match", "{:.2%}"),
    "normalized_edit_similarity": ("edit similarity", "{:.2%}"),
    "relative_error": ("log error", "{:.3g}"),
}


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
            f"{name:{width}}  {scores['rows']:9,}  {scores['exact_match_accuracy']:11.3%}  "
            f"{scores['normalized_edit_similarity']:15.2%}  {error}{cut_off}"
        )


def elided(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width // 3]}...{text[width // 3 + 3 - width :]}"
