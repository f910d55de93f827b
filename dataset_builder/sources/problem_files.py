"""The rows of a user's file: prompts and completions, or operands and answers, in any format that `score` reads."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from typing import TypeVar

from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.problems import operand_names
from numeral_arith.dataset_builder.tasks.catalog import MAX_OPERANDS, symbol_of
from numeral_arith.dataset_builder.tasks.task import MAX_ANSWER_DIGITS
from numeral_arith.dataset_builder.tasks.wording import operation_spelt
from numeral_arith.errors import InputError, shortened
from numeral_arith.files import file_hash
from numeral_arith.tables.blocks import Block, Cell
from numeral_arith.tables.names import listed, named_like
from numeral_arith.tables.numbers import read_stated
from numeral_arith.tables.reading import read_blocks

T = TypeVar("T")
_PROMPTS = ("prompt", "problem", "question", "expression", "input")
# A built dataset has both of the first two, and its `completion` may be padded or reversed.
_ANSWERS = ("answer", "completion", "target", "reference", "groundtruth", "result", "output", "response", "label")
# The ways to name the operands' columns, in order. The one that the file follows furthest is taken.
_OPERANDS = [
    operand_names(MAX_OPERANDS),
    ["x", "y", "z"],
    *([f"{stem}{index + 1}" for index in range(MAX_OPERANDS)] for stem in ("num", "operand", "number", "n", "x", "a")),
    ["operands"],
    ["n"],
]
_TOO_LONG = re.compile(f"(?<![0-9])[0-9]{{{MAX_DIGITS + 1}}}")


@dataclass
class ProblemFile:
    """Either `prompts` or `operands` is filled. `answers` is empty if the file has none."""

    name: str
    numbers: list[int] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    operands: list[list[str]] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)

    def each(self, read: Callable[[int], T]) -> list[T]:
        """`read` for each row's index. A refusal names the file and the row."""
        values: list[T] = []
        try:
            values.extend(map(read, range(len(self.numbers))))
        except InputError as error:
            raise InputError(f"{self.name}, row {self.numbers[len(values)]}: {error}") from None
        return values


def read_problem_file(path: str) -> ProblemFile:
    return _read(path, file_hash(path))


@lru_cache(maxsize=6)
def _read(path: str, content_hash: str) -> ProblemFile:
    """A sweep asks for the same file once for each run."""
    file, columns = ProblemFile(path), None
    try:
        for block in read_blocks(path, _is_header):
            columns = columns or _Columns.among(block.names)
            columns.read(block, file)
        if not file.numbers:
            raise InputError("it has no rows")
    except InputError as error:
        raise InputError(f"cannot read the problems in {path}: {error}") from None
    return file


def _is_header(names: Sequence[str]) -> bool:
    try:
        return bool(_Columns.among(names))
    except InputError:
        return False


@dataclass(frozen=True)
class _Columns:
    prompt: str | None
    operands: list[str]
    operation: str | None
    answer: str | None

    @classmethod
    def among(cls, names: Sequence[str]) -> "_Columns":
        def first(*usual: str) -> str | None:
            return next(named_like(usual, names), None)

        found = ([str(first(name)) for name in takewhile(first, run)] for run in _OPERANDS)
        columns = cls(first(*_PROMPTS), max(found, key=len), first("operation", "operator", "op"), first(*_ANSWERS))
        if not (columns.prompt or columns.operands):
            raise InputError(f"it needs `prompt` and `completion`, or `a`, `b`, ... and `answer`. {listed(names)}")
        return columns

    def read(self, block: Block, file: ProblemFile) -> None:
        file.numbers += block.numbers
        if self.answer:
            file.answers += _cells(block, self.answer, _answer)
        if self.prompt:
            file.prompts += _cells(block, self.prompt, _prompt)
            return
        columns = [_cells(block, name, _operands) for name in self.operands]
        rows = [[operand for cell in row for operand in cell] for row in zip(*columns, strict=True)]
        if self.operation:
            symbols = _cells(block, self.operation, _symbol)
            file.prompts += (symbol.join(row) for symbol, row in zip(symbols, rows, strict=True))
        else:
            file.operands += rows


def _cells(block: Block, name: str, read: Callable[[Cell], T]) -> Iterator[T]:
    for number, cell in zip(block.numbers, block.column(name), strict=True):
        try:
            yield read(cell)
        except InputError as error:
            raise InputError(f"row {number}: {name} is {shortened(str(cell or ''))!r}, which {error}") from None


def _whole(cell: Cell, max_digits: int, kind: str) -> str:
    if (value := read_stated(cell) if isinstance(cell, str) else None) is None:
        raise InputError("is not plainly a whole number; keep long numbers as text, and write them as digits alone")
    if len(value.removeprefix("-")) > max_digits:
        raise InputError(f"has over {max_digits:,} digits, the limit for {kind}")
    return value


def _answer(cell: Cell) -> str:
    """Leading zeros stay, since the user may have padded or reversed the answers."""
    value = _whole(cell, MAX_ANSWER_DIGITS, "an answer")
    return str(cell).strip() if re.fullmatch(r"\s*-?[0-9]+\s*", str(cell)) else value


def _operands(cell: Cell) -> list[str]:
    if isinstance(cell, str) and cell.startswith("["):
        cell = cell.strip("[] ").split(",")
    return [_whole(text, MAX_DIGITS, "an operand") for text in (cell if isinstance(cell, list) else [cell or ""])]


def _prompt(cell: Cell) -> str:
    if not isinstance(cell, str) or not re.search("[0-9]", cell):
        raise InputError("is not one problem with a number in it")
    if len(cell) > MAX_DIGITS and _TOO_LONG.search(cell):
        raise InputError(f"has over {MAX_DIGITS:,} digits in a row, the limit for an operand")
    if re.search("[\ud800-\udfff]", cell):
        raise InputError("holds half of a character, which JSON allows but no tokenizer takes")
    return cell


def _symbol(cell: Cell) -> str:
    if not isinstance(cell, str) or not cell.strip():
        raise InputError("names no operation")
    return symbol_of(name) if (name := operation_spelt(cell)) else cell.strip()
