"""The records of a JSON or JSON Lines file, or of a ZIP of JSON files. Numbers stay text."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO, TextIO

import ijson

from numeral_arith.errors import InputError, first_line
from numeral_arith.tables.blocks import MAX_ROW, IsHeader
from numeral_arith.tables.records import MAX_DEPTH, flattened

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

# A longer list is streamed by ijson, which lacks the NaN that Python writes.
MAX_WHOLE_LIST = 2**24
MAX_WHOLE = 100_000_000
_CHUNK = 2**16
_SEARCHED_RECORDS = 1000
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
# DOS ends a file with Ctrl-Z, and files that were joined keep their BOMs.
_SPACE = re.compile("[ \t\r\n\ufeff\x1a]*+")
_SAMPLE_FILE = re.compile(r"samples/.*\.json")
_TWO_OBJECT_LINES = re.compile(rf"\{{[^\r\n]*\}}[ \t]*+[\r\n]{_SPACE.pattern}\{{")


def json_records(file: TextIO, is_header: IsHeader, sheet: str | None) -> Iterable[Any]:
    beginning, text = file.tell(), file.read(MAX_WHOLE_LIST)
    start = _after_space(text, 0)
    if _TWO_OBJECT_LINES.match(text, start):
        file.seek(beginning)
        return _lines(file)
    if len(text) == MAX_WHOLE_LIST and text.startswith("[", start):
        file.seek(beginning)
        return _streamed(file)
    values = _values(text + file.read(MAX_WHOLE - len(text)), 0, MAX_WHOLE)
    if len(values) != 1:
        return values
    return values[0] if isinstance(values[0], list) else _unwrapped(values[0], is_header, sheet)


def is_zipped_log(file: BinaryIO) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return any(map(_SAMPLE_FILE.fullmatch, archive.namelist()))
    except Exception as error:  # A damaged ZIP raises many kinds.
        raise InputError(f"it is not a whole xlsx workbook or .eval log ({first_line(error)})") from None


def zipped_samples(file: BinaryIO) -> Iterator[Any]:
    """The samples of Inspect AI's `.eval` log. One that was run again is stored again, and the last counts."""
    try:
        with zipfile.ZipFile(file) as archive:
            for name in dict.fromkeys(filter(_SAMPLE_FILE.fullmatch, archive.namelist())):
                with archive.open(name) as member:
                    yield from _values(member.read(MAX_WHOLE).decode(), 0, MAX_WHOLE)
    except Exception as error:  # Each kind of compression has errors of its own.
        raise InputError(f"it is not a readable log of Inspect AI ({first_line(error)})") from None


def _lines(file: TextIO) -> Iterator[Any]:
    lines_above = 0
    while text := file.read(_CHUNK) + file.readline(MAX_ROW):
        yield from _values(text, lines_above, _CHUNK + MAX_ROW)
        lines_above += text.count("\n")


def _values(text: str, lines_above: int, limit: int) -> list[Any]:
    if len(text) >= limit:
        raise InputError(f"one JSON value is over the limit of {limit:,} characters; save a list or JSON Lines")
    values, position = [], 0
    try:
        while (position := _after_space(text, position)) < len(text):
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
    except RecursionError:
        raise InputError(f"it is nested more than {MAX_DEPTH} deep, which is the limit") from None
    except json.JSONDecodeError as error:
        line = lines_above + 1 + text.rstrip().count("\n", 0, error.pos)
        raise InputError(f"line {line} is not valid JSON ({error.msg})") from None
    return values


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _streamed(file: TextIO) -> Iterator[Any]:
    chunks = iter(lambda: file.read(_CHUNK).encode(), b"")
    records = ijson.items(ijson.from_iter(chunks), "item")
    try:
        while some := list(islice(records, 64)):
            # Written and read again, for its numbers to be text.
            yield from _DECODER.decode(json.dumps(some, default=float))
    except (ijson.JSONError, ValueError, RecursionError) as error:
        raise InputError(
            f"it is not strict JSON, as a long list must be ({first_line(error)}); save JSON Lines"
        ) from None


def _unwrapped(content: Any, is_header: IsHeader, sheet: str | None) -> Sequence[Any]:
    """The records in a lone object: those with the wanted columns, however deep they lie, or else the object itself."""

    def has_columns(records: Sequence[Any]) -> bool:
        searched = (record for record in records[:_SEARCHED_RECORDS] if isinstance(record, dict))
        return any(is_header(list(flattened(record, 1))) for record in searched)

    tables = _tables(content, (), has_columns)
    if sheet is not None and sheet in tables:
        return tables[sheet]
    if len(tables) > 1 or (tables and sheet):
        raise InputError(f"it has rows in {', '.join(map(repr, list(tables)[:20]))}; choose with --sheet")
    if not tables and not has_columns([content]):
        # Any rows, so that the error can list their columns.
        tables = _tables(content, (), bool)
    return max(tables.values(), key=len, default=[content])


def _tables(value: Any, path: tuple[str, ...], is_wanted: Callable[[Sequence[Any]], bool]) -> dict[str, Sequence[Any]]:
    """The innermost rows that are wanted, by their path."""
    if isinstance(value, dict) and len(path) < MAX_DEPTH:
        inner = [_tables(own, (*path, name), is_wanted) for name, own in value.items()]
        if tables := {name: records for own in inner for name, records in own.items()}:
            return tables
    records = _as_records(value)
    return {".".join(path): records} if records and is_wanted(records) else {}


def _as_records(value: Any) -> Sequence[Any]:
    """Those of a list of records, of records by their ids, of columns, or of `pandas.DataFrame.to_json`."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) and value and isinstance(value[0], dict) else []
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]
    if all(isinstance(own, dict) for own in value.values()):
        keys = dict.fromkeys(key for column in value.values() for key in column)
        if all(key.isdecimal() for key in keys):
            return [{name: column.get(key) for name, column in value.items()} for key in keys]
        return list(value.values())
    columns = {name: own for name, own in value.items() if isinstance(own, list) and own and not _as_records(own)}
    if len(columns) > 1 and len(set(map(len, columns.values()))) == 1:
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return []
