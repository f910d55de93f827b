"""A file of answers, as batches of its columns. The content tells the format, so a TSV may be called .txt."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from numeral_arith.analysis.outside.columns import find_columns
from numeral_arith.analysis.outside.records import SEVERAL, json_rows, parquet_columns, parquet_names
from numeral_arith.analysis.outside.sheets import MAX_CELL, Row, delimited_rows, open_text, workbook_rows
from numeral_arith.errors import InputError

_BATCH_ROWS = 2**15
_BATCH_CHARACTERS = 2**24
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or locked Excel file; save it as xlsx or CSV",
    b"\x1f\x8b": "gzipped; unpack it",
}


@dataclass(frozen=True)
class Batch:
    # Each row's number in the file, for messages.
    numbers: Sequence[int]
    # The text of each role's cells, and the name of its column.
    cells: dict[str, Sequence[str]]
    names: dict[str, str]

    def __post_init__(self) -> None:
        for role, cells in self.cells.items():
            if max(map(len, cells)) > MAX_CELL:
                raise self.fault(role, cells.index(max(cells, key=len)), f"has over {MAX_CELL:,} characters")
            if SEVERAL in cells:
                number = self.numbers[cells.index(SEVERAL)]
                raise InputError(f"row {number} has several values in {self.names[role]!r}; give each a row")

    def fault(self, role: str, index: int, complaint: str) -> InputError:
        cell = self.cells[role][index]
        shown = cell[:60] + "..." * (len(cell) > 60)
        return InputError(f"row {self.numbers[index]}: {self.names[role]} is {shown!r}, which {complaint}")


def read_batches(path: Path, given: Mapping[str, str], sheet: str | None = None) -> Iterator[Batch]:
    """`given` names the columns of some roles. Messages call the file "it", so that the caller can name it once."""
    if not path.is_file():
        raise InputError("it is not a file" if path.exists() else "it does not exist")
    with path.open("rb") as file:
        start = file.read(4)
    for magic, kind in _UNREADABLE.items():
        if start.startswith(magic):
            raise InputError(f"it is {kind}")
    if start == b"PAR1":
        return _parquet_batches(path, given)

    def is_header(names: Sequence[str]) -> bool:
        try:
            return bool(find_columns(names, given))
        except InputError:
            return False

    if start == b"PK\3\4":
        return _batches(workbook_rows(path, is_header, sheet), given)
    with open_text(path) as text:
        # A title may start with a bracket too.
        opening = "".join(text.read(4096).split())
    is_json = opening.startswith(("[{", "[[", "[]", '{"', "{}")) or (
        opening and path.suffix.lower() in (".json", ".jsonl")
    )
    return _batches(json_rows(path) if is_json else delimited_rows(path, is_header), given)


def _batches(rows: Iterator[Row], given: Mapping[str, str]) -> Iterator[Batch]:
    header = next(rows, None)
    if header is None:
        return
    columns = find_columns(header[1], given)
    names, indices = {role: header[1][index].strip() for role, index in columns.items()}, list(columns.values())
    while True:
        numbers, kept, size = [], [], 0
        for number, cells in rows:
            numbers.append(number)
            kept.append(wanted := [cells[index] for index in indices])
            size += sum(map(len, wanted))
            if len(kept) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
                break
        if not kept:
            return
        yield Batch(numbers, dict(zip(columns, zip(*kept, strict=True), strict=True)), names)


def _parquet_batches(path: Path, given: Mapping[str, str]) -> Iterator[Batch]:
    header, done = parquet_names(path), 0
    names = {role: header[index] for role, index in find_columns(header, given).items()}
    distinct = list(dict.fromkeys(names.values()))
    for columns in parquet_columns(path, distinct, _BATCH_ROWS // 8):
        cells: dict[str, Sequence[str]] = {role: columns[distinct.index(name)] for role, name in names.items()}
        yield Batch(range(done + 1, (done := done + len(columns[0])) + 1), cells, names)
