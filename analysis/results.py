"""What the public functions return: a plain dictionary, list or path that also leads to tables and figures.

Each is equal to the plain value, and is copied, pickled and dumped as that. pandas and Matplotlib load on first use.
"""

import base64
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from html import escape
from pathlib import Path, PosixPath, WindowsPath
from typing import TYPE_CHECKING, Any, Self

import yaml

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from numpy import ndarray
    from pandas import DataFrame

Table = Sequence[Mapping[str, Any]]
# The metrics that run from 0 to 1.
SHARES = ("exact_match_accuracy", "normalized_edit_similarity")
# The loss on held-out text, in a run that had some.
BITS = "bits_per_byte"
# The columns of a table of scores that a notebook shows.
HEADLINE = ("rows", *SHARES, "relative_error")
_SHOWN_ROWS = 30


class Result:
    """The attributes that a result has beyond its plain value. A notebook shows its first table and figure."""

    folder: Path | None = None
    """Where its files are, if it wrote any. The path is absolute, so it holds after `os.chdir`."""

    _tables: Mapping[str, Table] | None = None
    _draw: Callable[[], Mapping[str, "Figure"]] = dict
    # What a notebook shows: a sentence, and rows in place of the first table.
    _words = ""
    _preview: Table = ()

    def showing(
        self,
        folder: Path | None,
        tables: Mapping[str, Table],
        draw: Callable[[], Mapping[str, "Figure"]] = dict,
        words: str = "",
        preview: Table = (),
    ) -> Self:
        self.folder, self._tables, self._draw = folder and folder.absolute(), tables, draw
        self._words, self._preview = words, preview
        return self

    @cached_property
    def tables(self) -> dict[str, "DataFrame"]:
        """Its tables by name, with scores from 0 to 1 as in the CSV files."""
        from pandas import DataFrame

        return {name: DataFrame(list(map(dict, rows))) for name, rows in (self._tables or {}).items() if rows}

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """Its Matplotlib figures by name."""
        return dict(self._draw())

    @property
    def table(self) -> "DataFrame | None":
        """The first of `tables`."""
        return next(iter(self.tables.values()), None)

    @property
    def figure(self) -> "Figure | None":
        """The first of `figures`."""
        return next(iter(self.figures.values()), None)

    def _repr_html_(self) -> str | None:
        if self.table is None:
            return None
        from pandas import DataFrame

        from numeral_arith.analysis.reports.style import png_of
        from numeral_arith.analysis.reports.words import readable

        parts = [f"<p>{escape(self._words)}</p>"] if self._words else []
        shown = DataFrame(self._preview) if self._preview else self.table
        parts.append(readable(shown).to_html(index=False, border=0, max_rows=_SHOWN_ROWS))
        if self.figure is not None:
            image = base64.b64encode(png_of(self.figure)).decode()
            parts.append(f'<img alt="{escape(next(iter(self.figures)))}" src="data:image/png;base64,{image}">')
        names = [
            f"{kind}: {', '.join(own)}" for kind, own in (("tables", self.tables), ("figures", self.figures)) if own
        ]
        parts.append(
            f"<p><small>{escape('. '.join([f'folder: {self.folder}'] * bool(self.folder) + names))}</small></p>"
        )
        return "\n".join(parts)


class DictResult(Result, dict[str, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class ListResult(Result, list[dict[str, Any]]):
    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


if sys.platform == "win32":
    _LocalPath = WindowsPath
else:
    _LocalPath = PosixPath


class PageResult(Result, _LocalPath):
    """The path of a page."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Path, (str(self),)


class Dissection(PageResult):
    """What `dissect` returns. Both dictionaries have the average over many problems first, and then each example."""

    attention: dict[str, "ndarray"]
    """Attention weights by layer, head, query and key."""
    tokens: dict[str, list[str]]
    """The name of each position, and last, what the final query should write."""


for _dumper in (yaml.Dumper, yaml.SafeDumper):
    _dumper.add_representer(DictResult, yaml.SafeDumper.represent_dict)
    _dumper.add_representer(ListResult, yaml.SafeDumper.represent_list)
