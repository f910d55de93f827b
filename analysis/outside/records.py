"""Rows of cells, from JSON, JSON Lines and Parquet. Numbers stay text, and memory does not grow with the rows."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from numeral_arith.analysis.outside.sheets import MAX_ROW, Row, number_text, open_text
from numeral_arith.errors import InputError, first_line

# Stands for a list in a cell. It is refused if that column turns out to be needed.
SEVERAL = "\0several values"
MAX_DEPTH = 32
# An object that wraps the rows cannot be read piece by piece.
MAX_WRAPPED = 100_000_000
_CHUNK = 2**20
_ROWS_FOR_NAMES = 1000
_EXACT_FLOATS = {16: 2**11, 32: 2**24, 64: 2**53}
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)


def json_rows(path: Path) -> Iterator[Row]:
    """A header, and a row for each record. Nested objects give names like `doc.answer`."""
    with open_text(path) as file:
        records = (_flat(record, number) for number, record in enumerate(_records(_Stream(file)), 1))
        head = list(islice(records, _ROWS_FOR_NAMES))
        names = list(dict.fromkeys(name for record in head for name in record))
        if head:
            yield 0, names
        for number, record in enumerate(chain(head, records), 1):
            if any(record.values()):
                yield number, [record.get(name, "") for name in names]


def parquet_names(path: Path) -> list[str]:
    try:
        return list(pq.read_schema(path).empty_table().flatten().column_names)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"it is not a whole Parquet file ({first_line(error)})") from None


def parquet_columns(path: Path, names: Sequence[str], rows: int) -> Iterator[list[list[str]]]:
    try:
        with pq.ParquetFile(path, buffer_size=_CHUNK, pre_buffer=False) as file:
            for batch in file.iter_batches(rows, columns=names):
                table = pa.Table.from_batches([batch]).flatten()
                yield [_texts(table[name]) for name in names]
    except (pa.ArrowException, OSError, UnicodeError, KeyError) as error:
        raise InputError(f"it is not a whole Parquet file ({first_line(error)})") from None


def _texts(column: pa.ChunkedArray) -> list[str]:
    if pa.types.is_floating(column.type):
        exact = _EXACT_FLOATS[column.type.bit_width]
        return ["" if value is None else number_text(value, exact) for value in column.to_pylist()]
    if pa.types.is_nested(column.type):
        return [_flat({"": value}, 0).get("", "") for value in column.to_pylist()]
    return list(column.cast(pa.string()).fill_null("").to_pylist())


class _Stream:
    """JSON values, one at a time."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at, self._lines = file, "", 0, 0

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            while self._at < len(self._text):
                if self._text[self._at] not in " \t\r\n\ufeff\x1a":
                    return self._text[self._at]
                self._at += 1
            if not self._read(_CHUNK):
                return ""

    def skip(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def value(self, limit: int) -> Any:
        self.peek()
        while True:
            try:
                value, self._at = _DECODER.raw_decode(self._text, self._at)
                return value
            except RecursionError:
                raise InputError(f"it is nested more than {MAX_DEPTH} deep") from None
            except json.JSONDecodeError as error:
                held, line = len(self._text) - self._at, self._lines + error.lineno
                # A fault near the end of the text, or an open string, may only mean that more must be read.
                cut_short = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if cut_short and held > limit:
                    raise InputError(
                        f"one JSON value has over {limit:,} characters; save a list or JSON Lines"
                    ) from None
                if not (cut_short and self._read(max(held, _CHUNK))):
                    raise InputError(f"line {line} is not valid JSON ({error.msg})") from None

    def _read(self, size: int) -> bool:
        self._lines += self._text.count("\n", 0, self._at)
        more = self._file.read(size)
        self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def _records(stream: _Stream) -> Iterator[Any]:
    if stream.skip("["):
        while not stream.skip("]"):
            yield stream.value(MAX_ROW)
            stream.skip(",")
        if stream.peek():
            raise InputError("more follows the end of its JSON list")
        return
    first = stream.value(MAX_WRAPPED)
    yield from [first] if stream.peek() else _unwrapped(first)
    while stream.peek():
        yield stream.value(MAX_ROW)


def _unwrapped(content: Any) -> Sequence[Any]:
    """The records in a lone object: one list of them, or columns, or the layouts of `pandas.DataFrame.to_json`."""
    if not isinstance(content, dict) or not content:
        return [content]
    names, data = content.get("columns"), content.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]
    lists = {name: value for name, value in content.items() if isinstance(value, list) and value}
    tables = [name for name, value in lists.items() if isinstance(value[0], dict)]
    if len(tables) > 1:
        raise InputError(f"it has several lists of records ({', '.join(tables)}); save one of them alone")
    if tables:
        return lists[tables[0]]
    if len(lists) > 1:
        if len(set(map(len, lists.values()))) > 1:
            raise InputError(f"its columns {', '.join(lists)} differ in length")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if not all(isinstance(value, dict) for value in content.values()):
        return [content]
    keys = dict.fromkeys(key for column in content.values() for key in column)
    if all(key.isdecimal() for key in keys):
        return [{name: column.get(key) for name, column in content.items()} for key in keys]
    return list(content.values())


def _flat(record: Any, number: int, prefix: str = "", depth: int = 1) -> dict[str, str]:
    if not isinstance(record, dict):
        raise InputError(f"record {number} is not an object with named fields")
    if depth > MAX_DEPTH:
        raise InputError(f"record {number} is nested more than {MAX_DEPTH} deep")
    if not prefix and all(type(value) is str for value in record.values()):
        return record
    flat: dict[str, str] = {}
    for name, value in record.items():
        while isinstance(value, list) and len(value) < 2:
            value = value[0] if value else None
        if isinstance(value, dict):
            flat |= _flat(value, number, f"{prefix}{name}.", depth + 1)
        else:
            flat[prefix + name] = SEVERAL if isinstance(value, list) else "" if value is None else str(value)
    return flat
