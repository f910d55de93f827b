"""Write a command's figures, tables and page into one folder, and keep them for the result that it returns."""

import base64
import csv
import io
import math
from pathlib import Path
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from numeral_arith.analysis.reports.encodings import Encoding
from numeral_arith.analysis.reports.style import png_of
from numeral_arith.analysis.results import Result, Table
from numeral_arith.files import replacing, write_bytes, write_text
from numeral_arith.hub_cards.cards import split_words
from numeral_arith.metrics.percentages import percent

PAGE = "index.html"
AnyResult = TypeVar("AnyResult", bound=Result)

_TEMPLATES = Environment(
    loader=PackageLoader("numeral_arith.analysis.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["split_words"] = split_words
_TEMPLATES.filters["percent"] = lambda share, decimals=1: f"{percent(share, decimals)}\N{NO-BREAK SPACE}%"
_TEMPLATES.filters["points"] = percent


class Output:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tables: dict[str, Table] = {}
        self.figures: dict[str, Figure] = {}

    def table(self, name: str, rows: Table) -> None:
        if rows:
            self.tables[name] = [{column: _plain(value) for column, value in row.items()} for row in rows]
            _write_csv(self.folder / f"{name}.csv", self.tables[name])

    def figure(self, name: str, figure: Figure, rows: Table) -> str:
        """Write a figure as PNG and PDF, and its numbers as CSV. Return the PNG as a data URI, for a page to embed."""
        self.figures[name], image = figure, png_of(figure)
        write_bytes(self.folder / f"{name}.png", image)
        with replacing(self.folder / f"{name}.pdf") as scratch:
            figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})
        self.table(name, rows)
        return "data:image/png;base64," + base64.b64encode(image).decode()

    def page(self, template: str, **values: Any) -> Path:
        write_text(self.folder / PAGE, _TEMPLATES.get_template(template).render(values))
        return self.folder / PAGE

    def shown_in(self, result: AnyResult, first: str, words: str = "", preview: Table = ()) -> AnyResult:
        """With the table `first` as its main one."""
        tables = {first: self.tables[first]} | self.tables
        return result.showing(self.folder, tables, lambda: self.figures, words, preview)


def _plain(value: Any) -> Any:
    return str(value) if isinstance(value, Encoding) else value


def _write_csv(path: Path, rows: Table) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)), lineterminator="\n")
    writer.writerow({name: _cell(name) for name in writer.fieldnames})
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    write_text(path, text.getvalue())


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.7g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@")) else value
