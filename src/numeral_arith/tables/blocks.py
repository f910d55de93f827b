"""Some rows of a table, read a column at a time. Every cell is text, so no number passes through a float."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

T = TypeVar("T")
# A list where a record has several values under one name, and None where it lacks that name.
Cell = str | list[str] | None
IsHeader = Callable[[Sequence[str]], bool]

MAX_CELL = 1_000_000
MAX_ROW = 10 * MAX_CELL
BLOCK_ROWS = 2**15
_BLOCK_CHARACTERS = 2**24
# What a cell takes in memory besides its characters.
_CELL_OVERHEAD = 50


class Date(str):
    """The text of a cell that a spreadsheet holds as a date or a time. Someone may have typed it as 12-3 or 3/4."""


@dataclass(frozen=True)
class Block:
    # Each row's number, as an editor or a spreadsheet shows it.
    numbers: Sequence[int]
    names: Sequence[str]
    # A column's cells, by its name. Columns that nobody asks for are never converted.
    column: Callable[[str], Sequence[Cell]]

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, indices: Sequence[int]) -> "Block":
        def column(name: str) -> list[Cell]:
            return list(map(self.column(name).__getitem__, indices))

        return Block([self.numbers[index] for index in indices], self.names, column)

    def without(self, indices: Iterable[int]) -> "Block":
        dropped = set(indices)
        return self.take([index for index in range(len(self)) if index not in dropped]) if dropped else self


def in_batches(
    numbered: Iterable[tuple[int, T]], cells_of: Callable[[T], Any] = lambda row: row
) -> Iterator[tuple[list[int], list[T]]]:
    """The numbers and the rows, as many at a time as a bounded amount of memory holds."""
    numbers, rows, size = [], [], 0
    for number, row in numbered:
        numbers.append(number)
        rows.append(row)
        cells = cells_of(row)
        size += len("".join(cells)) + _CELL_OVERHEAD * len(cells)
        if len(rows) == BLOCK_ROWS or size > _BLOCK_CHARACTERS:
            yield numbers, rows
            numbers, rows, size = [], [], 0
    if rows:
        yield numbers, rows


def number_text(value: Any, exact_below: float) -> str:
    """A stored number as text. One that its type may have rounded gets an exponent, so it is never trusted."""
    if value != value:
        return ""
    if abs(value) >= exact_below:
        return f"{Decimal(str(value)):.2E}".replace("Infinity", "9E+308")
    return str(int(value)) if value == int(value) else str(value)
