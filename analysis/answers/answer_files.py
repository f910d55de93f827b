"""A table of answers, as batches with one sample to a row and one text for each role."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from os import PathLike
from typing import cast

from numeral_arith.analysis.answers.columns import candidates, check_roles, find_columns
from numeral_arith.analysis.answers.cut_offs import cut_off_rows
from numeral_arith.analysis.answers.joining import ProblemFile
from numeral_arith.analysis.answers.marks import are_marks, marks_column
from numeral_arith.analysis.answers.notes import Notes
from numeral_arith.analysis.answers.other_answers import TRUTH
from numeral_arith.analysis.answers.samples import (
    answerers,
    one_sample_a_row,
    problem_identity,
    with_indexed,
    without_index,
)
from numeral_arith.analysis.answers.selection import OtherRows, Where, where_hint
from numeral_arith.errors import InputError
from numeral_arith.files import user_path
from numeral_arith.metrics.per_row import value_in
from numeral_arith.tables.blocks import MAX_CELL, Block, Cell
from numeral_arith.tables.names import leaf
from numeral_arith.tables.reading import Source, read_blocks

# The file in which `probe` keeps its replies.
ANSWERS = "answers.jsonl"
# lm-evaluation-harness logs a choice's log likelihood, and whether it is the greedy one.
_LIKELIHOOD = re.compile(r"(?:\W*+\d[\d.e+-]*+\W++(?:True|False)\b)++\W*+")
_OF_THE_PROBLEM = ("reference", "a", "b", "operands", "operation", "problem")
_COMPARED = ("prediction", "reference")
_MAY_BE_LISTS = ("operands", "problem", "marks")


@dataclass(frozen=True)
class Batch:
    block: Block
    # The name of each role's column, and the text of its cells.
    names: Mapping[str, str]
    cells: Mapping[str, Sequence[str]]
    # The same number for the samples of one problem, or None if each row is a problem.
    problems: Sequence[int] | None
    # Whether a problem may have more samples in another batch.
    scattered: bool
    # The indices of the replies that a token limit stopped.
    cut_off: Sequence[int]

    @property
    def numbers(self) -> Sequence[int]:
        return self.block.numbers

    @property
    def is_a_runs_own(self) -> bool:
        return _is_a_runs_own(self.block) and [self.names.get(role) for role in _COMPARED] == ["prediction", "answer"]

    def fault(self, role: str, index: int, complaint: str) -> InputError:
        cell = self.cells[role][index]
        shown = cell[:60] + "..." * (len(cell) > 60)
        hint = shlex.quote(where_hint(self.block, index, self.names[role], self.names))
        return InputError(
            f"row {self.numbers[index]}: {self.names[role]} is {shown!r}, which {complaint}. "
            f"To leave such rows out, add --where {hint}"
        )


def answers_in(source: Source) -> Source:
    """A probe's folder stands for its file of answers."""
    if isinstance(source, str | PathLike) and (user_path(source) / ANSWERS).is_file():
        return user_path(source) / ANSWERS
    return source


@dataclass(frozen=True)
class AnswerTable:
    source: Source
    # The columns that the user has named, by role.
    given: Mapping[str, str]
    sheet: str | None
    where: Where
    problems: Source | None
    any_answer: bool

    def batches(self, notes: Notes) -> Iterator[Batch]:
        """Messages call the table "it", so that the caller can name it once."""
        problems = None if self.problems is None else ProblemFile(self.problems, self.given)
        blocks = read_blocks(self.source, self._is_header, self.sheet)
        paths = [*self.given.values(), *self.where.columns]
        blocks = (with_indexed(problems.join(block) if problems else block, paths) for block in blocks)
        if (first := next(blocks, None)) is None:
            return
        names, columns = first.names, self._columns(first)
        identity = [problems.id_column] if problems else problem_identity(first, columns)
        others, whole = OtherRows(columns, names, notes), [columns.get(role, "") for role in _OF_THE_PROBLEM]
        has_lists = self._has_lists(first, columns, notes)
        blocks = chain([first], blocks)
        del first
        for block, following in pairwise(chain(blocks, [None])):
            assert block is not None
            block = _with_lists_joined(block, columns) if has_lists else block
            kept = self.where(one_sample_a_row(block, columns["prediction"], whole), names)
            if kept := others.drop(kept, is_last=following is None):
                yield _batch(kept, columns, identity)
        if problems:
            notes.count(f"Left out for lack of a reply, in {problems.name}", problems.unanswered())

    def _has_lists(self, block: Block, columns: Mapping[str, str], notes: Notes) -> bool:
        """Whether the references are lists. One of words is more often a choice of spellings, and needs the flag."""
        cells = block.column(columns["reference"]) if "reference" in columns else ()
        lists = {row: cell for row, cell in zip(block.numbers, cells, strict=False) if isinstance(cell, list)}
        if self.any_answer:
            return bool(lists)
        if all(len(set(cell)) == 1 for cell in lists.values()):
            return False
        if any(value_in(item) is None for cell in lists.values() for item in cell):
            return False
        notes.count(f"A list in {columns['reference']!r} is one answer, and no choice of answers", list(lists))
        return True

    def _is_header(self, names: Sequence[str]) -> bool:
        given = {role: name if name in names else without_index(name) for role, name in self.given.items()}
        try:
            if self.problems is not None:
                own = {"prediction": given["prediction"]} if "prediction" in given else {}
                return "prediction" in find_columns(names, own)
            check_roles(find_columns(names, given), names)
        except InputError:
            return False
        return True

    def _columns(self, block: Block) -> dict[str, str]:
        # A nested field that has several values in a row, as the `op` of each logged step does, poses no problem.
        steps = [name for name in block.names if "." in name and _is_a_series(block, name)]
        columns = find_columns(block.names, self.given, skipped=steps)
        if "prediction" in columns:
            _refuse_likelihoods(block, columns["prediction"])
        check_roles(columns, block.names)
        label = columns.get("reference", "")
        # Beside operands, the true answers can be had without it, whatever it is called.
        may_be_marks = leaf(label) in ("label", "labels", "result") or (label and "a" in columns)
        is_named = "reference" in self.given or _is_a_runs_own(block)
        if may_be_marks and not is_named and _is_a_mark(block, columns):
            columns = find_columns(block.names, self.given, skipped=[*steps, label]) | {"marks": label}
            try:
                check_roles(columns, block.names)
            except InputError as error:
                raise InputError(f"{label!r} marks rows as right or wrong, and {error}") from None
        elif marks := marks_column(block, columns.values()):
            columns["marks"] = marks
        return columns


def _is_a_runs_own(block: Block) -> bool:
    return {"exact_match", "edit_similarity", "conventional_error"} <= set(block.names)


def _with_lists_joined(block: Block, columns: Mapping[str, str]) -> Block:
    """A prediction's list is one answer too, unless its items are longer texts, which are samples."""

    def column(name: str) -> Sequence[Cell]:
        if name not in (columns[role] for role in _COMPARED):
            return block.column(name)
        is_reference = name == columns["reference"]
        return [
            f"[{', '.join(cell)}]"
            if isinstance(cell, list) and (is_reference or not re.search(r"[\s,]", "".join(cell)))
            else cell
            for cell in block.column(name)
        ]

    return Block(block.numbers, block.names, column)


def _is_a_series(block: Block, name: str) -> bool:
    is_named_so = any(any(candidates(role, [name], block.names)) for role in ("a", "b", "operation"))
    return is_named_so and any(isinstance(cell, list) and len(set(cell)) > 1 for cell in block.column(name))


def _is_a_mark(block: Block, columns: Mapping[str, str]) -> bool:
    """Answers of 0 and 1, or of yes and no, can be true ones too, but then the model mostly writes those."""
    predictions = block.column(columns["prediction"])
    binary = sum(are_marks([cell]) or bool(TRUTH.search(str(cell))) for cell in predictions[:1000])
    return are_marks(block.column(columns["reference"])) and 2 * binary <= len(predictions[:1000])


def _refuse_likelihoods(block: Block, prediction: str) -> None:
    if leaf(prediction) not in ("resps", "filteredresps"):
        return
    if _LIKELIHOOD.fullmatch(str(block.column(prediction)[0])) or "word_perplexity" in block.names:
        raise InputError(
            "it is a log of lm-evaluation-harness that holds likelihoods, and no generated answers; "
            "run a task whose output_type is generate_until"
        )


def _batch(block: Block, columns: Mapping[str, str], identity: Sequence[str]) -> Batch:
    cells = {role: _texts(block, role, name) for role, name in columns.items()}
    problems = None
    if identity or len(set(block.numbers)) < len(block):
        keys = [map(str, block.column(name)) for name in (*identity, *answerers(block, columns))]
        problems = list(map(hash, zip(*keys, strict=True) if identity else zip(block.numbers, *keys, strict=True)))
    # A run's own predictions had more room than the true answer takes, and `evaluate` counts those as no answer.
    cut_off = [] if _is_a_runs_own(block) else cut_off_rows(block, columns["prediction"], cells["prediction"])
    batch = Batch(block, columns, cells, problems, bool(identity), cut_off)
    for role, texts in cells.items():
        if max(map(len, texts)) > MAX_CELL:
            raise batch.fault(
                role, texts.index(max(texts, key=len)), f"has over {MAX_CELL:,} characters, the limit for a cell"
            )
    return batch


def _texts(block: Block, role: str, name: str) -> Sequence[str]:
    cells = block.column(name)
    if set(map(type, cells)) == {str}:
        return cast(Sequence[str], cells)
    for number, cell in zip(block.numbers, cells, strict=True):
        if isinstance(cell, list) and role not in _MAY_BE_LISTS and len(set(cell)) > 1:
            way_on = ", or pass --any_answer if the list is the answer" if role == "reference" else ""
            raise InputError(f"row {number} has several values in {name!r}; name one of them, as in {name}.0{way_on}")
    return [cell[0] if isinstance(cell, list) and role not in _MAY_BE_LISTS else _joined(cell) for cell in cells]


def _joined(cell: str | list[str] | None) -> str:
    return "; ".join(cell) if isinstance(cell, list) else cell or ""
