"""Any table, a block at a time. A file's content tells its format, so a TSV may be called .txt."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from numeral_arith.errors import InputError, first_line
from numeral_arith.files import open_text, user_path
from numeral_arith.tables import blocks
from numeral_arith.tables.blocks import Block, Cell, IsHeader
from numeral_arith.tables.json_files import is_zipped_log, json_records, zipped_samples
from numeral_arith.tables.records import as_text, block_of, flattened, record_blocks
from numeral_arith.tables.sheets import delimited_blocks, workbook_blocks

# A file's path, a pandas DataFrame, a `datasets.Dataset`, an Arrow table, or a list of dictionaries.
Source = Any

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or locked Excel file; save it as xlsx or CSV",
    b"\x1f\x8b": "gzipped; unpack it",
}


def source_name(source: Source) -> str:
    return str(source) if isinstance(source, str | PathLike) else f"the {type(source).__name__}"


def read_blocks(
    source: Source, is_header: IsHeader, sheet: str | None = None, may_lack_header: bool = False
) -> Iterator[Block]:
    """`is_header` tells the column names from a title. Messages call the table "it", for the caller to name once."""
    if isinstance(source, str | PathLike):
        return _file_blocks(user_path(source), is_header, sheet, may_lack_header)
    if isinstance(source, dict):
        raise InputError(f"it holds several tables or columns ({', '.join(map(str, source))}); pass one table")
    if isinstance(source, pa.Table):
        return _arrow_blocks(source.to_batches(_arrow_rows()))
    # These two are known by their methods, since importing their libraries takes longer than most files do.
    if hasattr(source, "with_format"):
        return _arrow_blocks(source.with_format("arrow").iter(_arrow_rows()))
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return record_blocks(_frame_records(source))
    if isinstance(source, Iterable):
        return record_blocks(source)
    raise InputError("it is neither a file's path nor a table")


def _file_blocks(path: Path, is_header: IsHeader, sheet: str | None, may_lack_header: bool) -> Iterator[Block]:
    if not path.is_file():
        raise InputError("it is not a file" if path.exists() else "it does not exist")
    with path.open("rb") as file:
        start = file.read(4)
        file.seek(0)
        for magic, kind in _UNREADABLE.items():
            if start.startswith(magic):
                raise InputError(f"it is {kind}")
        if start == b"PAR1":
            try:
                parquet = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
                yield from _arrow_blocks(parquet.iter_batches(_arrow_rows()))
            except (pa.ArrowException, OSError, UnicodeError) as error:
                raise InputError(f"it is not a whole Parquet file ({first_line(error)})") from None
        elif start == b"PK\3\4" and is_zipped_log(file):
            yield from record_blocks(zipped_samples(file))
        elif start == b"PK\3\4":
            yield from workbook_blocks(file, is_header, sheet, may_lack_header)
        else:
            try:
                with open_text(file) as text:
                    yield from _text_blocks(text, path, is_header, sheet, may_lack_header)
            except UnicodeError:
                raise InputError("its encoding changes partway through; save it as UTF-8") from None


def _text_blocks(
    text: TextIO, path: Path, is_header: IsHeader, sheet: str | None, may_lack_header: bool
) -> Iterator[Block]:
    beginning, opening = text.tell(), "".join(text.read(4096).split())
    text.seek(beginning)
    named_json = opening and path.suffix.lower() in (".json", ".jsonl")
    # A title may start with a bracket too.
    if named_json or opening.startswith(("[{", "[[", "[]", '{"', "{}")):
        return record_blocks(json_records(text, is_header, sheet))
    return delimited_blocks(text, is_header, may_lack_header)


def _frame_records(frame: Any) -> Iterator[dict[str, Any]]:
    """Column by column, since a frame's rows would turn its integers into floats."""
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    if frame.columns.has_duplicates:
        raise InputError(f"it has two columns called {frame.columns[frame.columns.duplicated()][0]!r}; rename one")
    columns = [
        (None if missing else value for value, missing in zip(column.array, column.isna(), strict=True))
        for _, column in frame.items()
    ]
    names = list(map(str, frame.columns))
    return (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))


def _arrow_rows() -> int:
    """Fewer than in a block of text, since their size is not known before they are read."""
    return blocks.BLOCK_ROWS // 8


def _arrow_blocks(batches: Iterable[Any]) -> Iterator[Block]:
    done = 0
    for batch in batches:
        if len(batch):
            yield _arrow_block(pa.table(batch), range(done + 1, done + len(batch) + 1))
        done += len(batch)


def _arrow_block(table: pa.Table, numbers: Sequence[int]) -> Block:
    def fields(names: list[str]) -> Block:
        records = table.select(names).to_pylist() if names else ()
        return block_of(numbers, [flattened(record, number) for number, record in zip(numbers, records, strict=False)])

    structured = [field.name for field in table.schema if "struct<" in str(field.type) or "json" in str(field.type)]
    nested, plain = fields(structured), [name for name in table.column_names if name not in structured]

    @cache
    def column(name: str) -> Sequence[Cell]:
        if name not in plain:
            return nested.column(name) or [None] * len(numbers)
        values = table[name]
        try:
            if pa.types.is_nested(values.type):
                return fields([name]).column(name)
            if pa.types.is_floating(values.type):
                return list(map(as_text, values.to_numpy()))
            return list(values.cast(pa.string()).fill_null("").to_pylist())
        except (pa.ArrowException, UnicodeError) as error:
            raise InputError(f"its column {name!r} cannot be read as text ({first_line(error)})") from None

    return Block(numbers, [*plain, *nested.names], column)
