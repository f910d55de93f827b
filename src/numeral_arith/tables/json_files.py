"""The records of a JSON or JSON Lines file, one at a time. Numbers stay text."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TextIO

from numeral_arith.errors import InputError
from numeral_arith.tables.blocks import MAX_ROW, IsHeader
from numeral_arith.tables.records import MAX_DEPTH, flattened

# An object that wraps the rows cannot be read piece by piece.
MAX_WRAPPED = 100_000_000
_CHUNK = 2**20
_SEARCHED_RECORDS = 1000
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)


def json_records(file: TextIO, is_header: IsHeader) -> Iterator[Any]:
    stream = _Stream(file)
    if stream.skip("["):
        while not stream.skip("]"):
            yield stream.value(MAX_ROW)
            stream.skip(",")
        if stream.peek():
            raise InputError("more follows the end of its JSON list")
        return
    first = stream.value(MAX_WRAPPED)
    yield from [first] if stream.peek() or _is_one_record(first, is_header) else _unwrapped(first)
    while stream.peek():
        yield stream.value(MAX_ROW)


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
                raise InputError(f"it is nested more than {MAX_DEPTH} deep, which is the limit") from None
            except json.JSONDecodeError as error:
                held, line = len(self._text) - self._at, self._lines + error.lineno
                # A fault near the end of the text, or an open string, may only mean that more must be read.
                cut_short = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if cut_short and held > limit:
                    raise InputError(
                        f"one JSON value has over {limit:,} characters, which is the limit; save a list or JSON Lines"
                    ) from None
                if not (cut_short and self._read(max(held, _CHUNK))):
                    raise InputError(f"line {line} is not valid JSON ({error.msg})") from None

    def _read(self, size: int) -> bool:
        self._lines += self._text.count("\n", 0, self._at)
        more = self._file.read(size)
        self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def _is_one_record(content: Any, is_header: IsHeader) -> bool:
    """A file's only record may hold lists of its own, such as its samples, and then looks like a wrapper."""
    with suppress(InputError):
        if any(is_header(list(flattened(record, 1))) for record in _unwrapped(content)[:_SEARCHED_RECORDS]):
            return False
    return is_header(list(flattened(content, 1)))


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
