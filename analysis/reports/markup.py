"""Tables in Markdown and LaTeX, in which any text stays text."""

import html
import re
from collections.abc import Sequence

Cells = Sequence[Sequence[str]]

_LATEX = {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    **{symbol: f"${symbol}$" for symbol in "<>|"},
    **{symbol: f"\\{symbol}" for symbol in "&%$#_{}"},
    # At the start of a row, these would be arguments of the `\\` that ends the row before.
    **{symbol: f"{{{symbol}}}" for symbol in "[]*"},
}


def markdown_table(cells: Cells, labels: int, caption: str) -> str:
    """The first row of `cells` is the heading. The first `labels` columns are text, and the others numbers."""
    heading, *lines = ([_markdown_text(cell) for cell in line] for line in cells)
    rule = ["---"] * labels + ["--:"] * (len(heading) - labels)
    # A paragraph that starts with "- " or "1. " would be a list.
    paragraph = re.sub(r"^([0-9]*)([-+.)])(?= )", r"\1\\\2", _markdown_text(caption))
    return "".join([f"{paragraph}\n\n", *(f"| {' | '.join(line)} |\n" for line in (heading, rule, *lines))])


def latex_table(cells: Cells, labels: int, caption: str) -> str:
    """Takes what `markdown_table` takes."""
    heading, *lines = (" & ".join(map(_latex_text, line)) + r" \\" for line in cells)
    columns = "l" * labels + "r" * (len(cells[0]) - labels)
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}",
            rf"\caption{{{_latex_text(caption)}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            heading,
            r"\midrule",
            *lines,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\|*_`\[~$#]", r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))


def _latex_text(text: str) -> str:
    escaped = " ".join(text.split()).translate(str.maketrans(_LATEX))
    # Two of these in a row would become one dash or quotation mark.
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)
