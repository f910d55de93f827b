"""Delimited text and xlsx, as people and spreadsheets save them."""

import csv
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from datetime import date, time, timedelta
from itertools import chain, islice
from statistics import mode
from typing import Any, BinaryIO, TextIO

from numeral_arith.errors import InputError, first_line
from numeral_arith.tables.blocks import MAX_CELL, MAX_ROW, Block, Date, IsHeader, in_batches, number_text

# An xlsx file's text is all read into memory.
MAX_SHARED_TEXT = 500_000_000
# How far down a header may be.
_TITLE_ROWS = 50
_DELIMITERS = ",\t;|"
# A spreadsheet keeps 15 significant digits.
_SPREADSHEET_EXACT = 10**15

# A row's number and its cells.
Row = tuple[int, Sequence[str]]


def is_data(cells: Sequence[str]) -> bool:
    """Whether a row holds a number that is no part of a name, as that of `num1` or `Unnamed: 0` is."""
    return any(re.search(r"(?<!\w)(?<!Unnamed: )\d", cell) for cell in cells)


def unnamed(count: int) -> list[str]:
    """What the columns of a table without a header are called."""
    return [f"column{index + 1}" for index in range(count)]


def delimited_blocks(file: TextIO, is_header: IsHeader, may_lack_header: bool) -> Iterator[Block]:
    """The delimiter is the one under which a header is found."""
    previous_limit = csv.field_size_limit(MAX_CELL)
    try:
        lines = _lines(file)
        head = list(islice(lines, _TITLE_ROWS))
        candidates = [
            (index, delimiter, cells)
            for index, line in enumerate(head)
            for delimiter in _DELIMITERS
            if len(line) < MAX_CELL
            and any(cells := next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
        ]
        if candidates:
            index, delimiter, names = _header(candidates, is_header)
            if lacks_header := may_lack_header and not is_header(names) and is_data(candidates[0][2]):
                index, delimiter = candidates[0][0], _delimiter_of([line for line in head if line.strip()])
            reader = csv.reader(chain(head[index:], lines), delimiter=delimiter, strict=True, skipinitialspace=True)
            yield from _blocks(_numbered(reader, index), lacks_header)
    finally:
        csv.field_size_limit(previous_limit)


def workbook_blocks(file: BinaryIO, is_header: IsHeader, sheet: str | None, may_lack_header: bool) -> Iterator[Block]:
    """The rows of the sheet that has a header."""
    import openpyxl

    def rows(worksheet: Any) -> Iterator[Row]:
        # Some programs store a wrong size, which would cut the sheet short.
        worksheet.reset_dimensions()
        for number, values in enumerate(worksheet.iter_rows(values_only=True), 1):
            yield number, [_cell(value) for value in values]

    try:
        with zipfile.ZipFile(file) as archive:
            if any(
                "sharedStrings" in part.filename and part.file_size > MAX_SHARED_TEXT for part in archive.infolist()
            ):
                raise InputError(
                    f"it holds over {MAX_SHARED_TEXT:,} bytes of text, the limit for a workbook; save it as CSV"
                )
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            sheets = [one for one in book.worksheets if sheet in (None, one.title)]
            if not sheets:
                raise InputError(f"it has no sheet {sheet!r}, only {', '.join(book.sheetnames)}")
            heads = [
                (one, number, cells) for one in sheets for number, cells in islice(rows(one), _TITLE_ROWS) if any(cells)
            ]
            if len(names := dict.fromkeys(one.title for one, _, cells in heads if is_header(cells))) > 1:
                raise InputError(f"the sheets {', '.join(names)} all hold answers; choose one with --sheet")
            if heads:
                worksheet, number, _ = _header(heads, is_header)
                is_alone = all(one is worksheet for one, _, _ in heads)
                if lacks_header := may_lack_header and not names and is_alone and is_data(heads[0][2]):
                    number = heads[0][1]
                yield from _blocks(islice(rows(worksheet), number - 1, None), lacks_header)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its ZIP and XML readers raise.
        raise InputError(f"it is not a readable xlsx workbook ({first_line(error)})") from None


def _cell(value: Any) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return number_text(value, _SPREADSHEET_EXACT)
    if isinstance(value, date | time | timedelta):
        return Date(value)
    return "" if value is None else str(value)


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_ROW):
        if len(line) == MAX_ROW:
            raise InputError(f"it has a line of over {MAX_ROW:,} characters, which is the limit")
        # DOS ends a file with Ctrl-Z, and files that were joined keep their BOMs.
        yield line.strip("\x1a\ufeff")


def _header(
    candidates: Sequence[tuple[Any, Any, Sequence[str]]], is_header: IsHeader
) -> tuple[Any, Any, Sequence[str]]:
    """The first that is one. Failing that the widest, so that the error can list the columns."""
    with suppress(StopIteration):
        return next(candidate for candidate in candidates if is_header(candidate[2]))
    return max(candidates, key=lambda candidate: sum(map(bool, candidate[2])))


def _delimiter_of(lines: Sequence[str]) -> str:
    """For a table without a header. Lines such as `max(1,2)=2` are one column, as a tab leaves them."""
    after_equals = [line.rpartition("=")[2] for line in lines if "=" in line]
    for delimiter in ";|," if not any("\t" in line for line in lines) else "":
        first, *others = next(csv.reader([lines[0][: MAX_CELL - 1]], delimiter=delimiter, skipinitialspace=True))
        if not others or sum(map(first.count, "([{")) != sum(map(first.count, ")]}")):
            continue
        if 2 * len(after_equals) < len(lines) or all(own.lstrip(' ?"').startswith(delimiter) for own in after_equals):
            return delimiter
        if all(delimiter in own for own in after_equals):
            raise InputError(f"its answers could start after = or after {delimiter!r}; put a tab before each")
    return "\t"


def _numbered(reader: Any, skipped: int) -> Iterator[Row]:
    line = skipped + 1
    try:
        for cells in reader:
            # The garbage collector stops visiting a tuple of strings, but not a list.
            yield line, tuple(cells)
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        too_long = "field larger" in str(error)
        cause = (
            f"a cell of over {MAX_CELL:,} characters, which is the limit, or a quote that is never closed"
            if too_long
            else "a stray or unclosed quote"
        )
        raise InputError(f"row {line} has {cause}") from None


def _blocks(rows: Iterator[Row], lacks_header: bool) -> Iterator[Block]:
    if lacks_header:
        head = [row for row in islice(rows, _TITLE_ROWS) if any(row[1])]
        (number, first), width = head[0], mode(_width(cells) for _, cells in head)
        # pandas numbers the columns that have no names.
        if width > 1 and list(first[:width]) == list(map(str, range(width))):
            raise InputError(f"row {number} could be a header or a problem; give the columns names")
        rows = chain([(0, tuple(unnamed(width)))], head, rows)
    body = _body(rows)
    names = [name.strip() for name in next(body)[1]]
    for numbers, cells in in_batches(body):
        # `zip(*cells)` would make an iterator for each row, which keeps the garbage collector busy.
        columns = {name: [row[index] for row in cells] for index, name in enumerate(names)}
        yield Block(numbers, names, columns.__getitem__)


def _width(cells: Sequence[str]) -> int:
    return max(index for index, cell in enumerate(cells, 1) if cell)


def _body(rows: Iterable[Row]) -> Iterator[Row]:
    """The header and the rows under it, all of one width. Empty rows, repeated headers and ``` are left out."""
    header: Sequence[str] = ()
    for number, cells in rows:
        width = len(header)
        if not header:
            header = cells[: _width(cells)]
            yield number, header
        elif len(cells) == width:
            if cells != header and "".join(cells).strip():
                yield number, cells
        elif any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"row {number} has {len(cells)} cells under {width} column names; is a number like 1,234 unquoted?"
            )
        elif cells[:width] != header and "".join(cells).strip(" \t`"):
            yield number, [*cells[:width], *[""] * (width - len(cells))]
