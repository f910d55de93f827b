"""The rows of a user's file: prompts or operands, and their answers, in any format that `score` reads."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import TypeVar

from numeral_arith.dataset_builder.sources import problem_cells
from numeral_arith.dataset_builder.sources.problem_cells import BadCell
from numeral_arith.dataset_builder.sources.problem_columns import Columns, Wanted, may_matter
from numeral_arith.dataset_builder.tasks.catalog import symbol_of
from numeral_arith.dataset_builder.tasks.wording import operation_spelt
from numeral_arith.errors import InputError, shortened
from numeral_arith.files import file_hash
from numeral_arith.tables.blocks import Block, Cell
from numeral_arith.tables.names import leaf
from numeral_arith.tables.reading import read_blocks

T = TypeVar("T")
_BY_NAME = Wanted()


@dataclass
class ProblemFile:
    """Either `prompts` or `operands` is filled. `answers` is empty if the file has none."""

    name: str
    columns: Columns
    unread: list[str]
    # Those of `unread` that may hold an operand or the answer.
    doubtful: list[str]
    numbers: list[int] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    operands: list[tuple[str, ...]] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    # A sentence for each column that could have been read in another way.
    remarks: list[str] = field(default_factory=list)

    def each(self, read: Callable[[int], T]) -> list[T]:
        """`read` for each row's index. A refusal names the file and the row."""
        values: list[T] = []
        try:
            values.extend(map(read, range(len(self.numbers))))
        except InputError as error:
            raise InputError(f"{self.row(len(values))}: {error}") from None
        return values

    def row(self, index: int) -> str:
        return f"{self.name}, row {self.numbers[index]}"

    def summary(self) -> str:
        problem = ", ".join(name for name in self.columns.used if name != self.columns.answer)
        answer = self.columns.answer or ("what follows =" if self.answers else "the task")
        unread = f"; not read: {shortened(', '.join(map(repr, self.unread)), 200)}" if self.unread else ""
        return f"{self.name}: {len(self.numbers):,} rows, problems from {problem}, answers from {answer}{unread}"


def read_problem_file(path: str, wanted: Wanted = _BY_NAME, as_text: bool = False) -> ProblemFile:
    """With `as_text` the answers are known to be text, so that 4.00 is never taken for 4."""
    content_hash = file_hash(path)
    try:
        return _read(path, content_hash, wanted, as_text)
    except InputError as error:
        raise InputError(f"cannot read the problems in {path}: {error}") from None


@lru_cache(maxsize=6)
def _read(path: str, content_hash: str, wanted: Wanted, as_text: bool) -> ProblemFile:
    """A sweep asks for the same file once for each run."""
    file, cells = None, defaultdict[str, list[str]](list)
    for block in read_blocks(path, wanted.is_header, may_lack_header=True):
        if file is None:
            columns = Columns.of(block, wanted)
            unread = columns.unread(block.names)
            file = ProblemFile(path, columns, unread, [name for name in unread if may_matter(block, name)])
        file.unread += [name for name in file.columns.unread(block.names) if name not in file.unread]
        file.numbers += block.numbers
        for name in file.columns.used:
            own = _questions(block, name) if name.endswith(".user") else block.column(name)
            with _naming(name, own, block.numbers):
                cells[name] += problem_cells.texts(own)
    if file is None:
        raise InputError("it has no rows")
    _fill(file, cells, as_text)
    return file


def _fill(file: ProblemFile, cells: dict[str, list[str]], as_text: bool) -> None:
    def read(name: str, own: list[str], reading: Callable[[list[str]], tuple[list[str], str | None]]) -> list[str]:
        with _naming(name, own, file.numbers):
            values, remark = reading(own)
        if remark:
            file.remarks.append(f"{file.name}: {name} {remark}")
        return values

    columns, answers = file.columns, cells.get(file.columns.answer or "")
    if columns.prompt:
        parts = [cells[name] for name in columns.prompt]
        joined = [" ".join(filter(None, row)) for row in zip(*parts, strict=True)] if parts[1:] else parts[0]
        file.prompts = read(columns.prompt[-1], joined, problem_cells.prompts_of)
        if not answers and any(map(_has_answer, joined)):
            with _naming(columns.prompt[-1], joined, file.numbers):
                file.prompts, answers = _equations(file.prompts)
        problems = "\n".join(file.prompts)
    else:
        first = columns.operands[0]
        if not columns.operands[1:] and (leaf(first) == "operands" or cells[first][0].startswith("[")):
            file.operands = _lists(first, cells[first], file.numbers)
        else:
            operands = [read(name, cells[name], problem_cells.numbers_of) for name in columns.operands]
            file.operands = list(zip(*operands, strict=True))
        problems = "\n".join(map("/".join, file.operands))
    if columns.operation:
        with _naming(columns.operation, cells[columns.operation], file.numbers):
            if "" in cells[columns.operation]:
                raise BadCell(cells[columns.operation].index(""), "names no operation")
        symbols = map(cache(_symbol), cells[columns.operation])
        file.prompts, file.operands = [own.join(row) for own, row in zip(symbols, file.operands, strict=True)], []
    if answers:
        name = columns.answer or "the answer"
        file.answers = read(name, answers, lambda own: problem_cells.answers_of(own, problems, as_text))


@contextmanager
def _naming(name: str, cells: Sequence[Cell], numbers: Sequence[int]) -> Iterator[None]:
    try:
        yield
    except BadCell as error:
        index, clause = error.args
        shown = shortened(str(cells[index] or ""))
        raise InputError(f"row {numbers[index]}: {name} is {shown!r}, which {clause}") from None


def _questions(block: Block, name: str) -> Sequence[Cell]:
    """What a chat says before its one reply."""
    roles, contents = (name.removesuffix("user") + part for part in ("role", "content"))
    questions = list(block.column(name))
    for index, own in enumerate(block.column(roles) if roles in block.names else ()):
        said = own[:-1] if isinstance(own, list) and own[-1] in ("assistant", "model") else own
        if said in (["system", "user"], ["developer", "user"]) and (texts := block.column(contents)[index]):
            questions[index] = " ".join(texts[:2])
        elif said not in ("user", ["user"]):
            raise InputError(
                f"row {block.numbers[index]} has the turns {shortened(str(own))}; a row is one question and its reply"
            )
    return questions


def _has_answer(line: str) -> bool:
    return "=" in line and line.rpartition("=")[2].strip() not in ("", "?")


def _equations(lines: Sequence[str]) -> tuple[list[str], list[str]]:
    for index, line in enumerate(lines):
        if not _has_answer(line) or line.startswith("="):
            raise BadCell(index, "is not a problem, = and an answer, as other rows are")
        if line.count("=") > 1:
            raise BadCell(index, "has more than one =; put a tab between each problem and its answer")
    parts = [line.partition("=") for line in lines]
    return [own[0] + "=" for own in parts], [own[2].strip() for own in parts]


def _lists(name: str, cells: Sequence[str], numbers: Sequence[int]) -> list[tuple[str, ...]]:
    """A column `operands` has all of a row's in one cell."""
    rows = [tuple(cell.strip("[]").replace(",", " ").split()) or ("",) for cell in cells]
    flat = [operand for row in rows for operand in row]
    with _naming(name, flat, [number for number, row in zip(numbers, rows, strict=True) for _ in row]):
        values = iter(problem_cells.numbers_of(flat)[0])
    return [tuple(next(values) for _ in row) for row in rows]


def _symbol(cell: str) -> str:
    return symbol_of(name) if (name := operation_spelt(cell)) else cell
