"""From a batch of cells to a table of scored rows: the problem, the truth, the model's number and each metric."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from numeral_arith.analysis.answers.answer_files import Batch
from numeral_arith.analysis.answers.notes import Notes
from numeral_arith.analysis.answers.other_answers import kind_of, read_like
from numeral_arith.analysis.answers.references import ROUNDED, References
from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.tasks.catalog import OPERATIONS
from numeral_arith.dataset_builder.tasks.wording import operation_spelt, read_problem
from numeral_arith.errors import InputError
from numeral_arith.metrics.per_row import decimals
from numeral_arith.metrics.summary import score_rows
from numeral_arith.replies.answer_text import AMBIGUOUS, AnswerReader
from numeral_arith.replies.reply_text import first_turn
from numeral_arith.tables.names import key, leaf
from numeral_arith.tables.numbers import SCIENTIFIC, is_plain, read_stated

_EXACTLY = {name: task.solve for name, task in OPERATIONS.items() if task.solve}
_OTHER_OPERATION = re.compile(r"(?i)div|quot|mod|rem|pow|exp|gcd|lcm|root|sqrt|m(?:ax|in)\b|comp|[/%^\u00f7]|\*\*")
_OTHER_PROBLEM = re.compile(r"\d\s*+(?:[/%^\u00f7]|\*\*|\\div|mod(?:ulo)?|divided by)\s*+\d")
_CUT_OFF = "Cut off by a token limit, so neither right nor wrong, and left out of the scores"
_LONGEST_PROBLEM = 20_000

Column = list[str | None]


@dataclass(frozen=True)
class Judge:
    operation: str | None
    read_answer: AnswerReader
    references: References
    notes: Notes
    # Whether the user has said which column holds the references.
    trusts_references: bool

    def __call__(self, batch: Batch) -> pa.Table:
        """`a`, `b` and `operation` are null where the table does not give them, and for more than two operands."""
        if batch.is_a_runs_own and self.read_answer == AnswerReader():
            return self._as_the_run_did(batch)
        references: Column | None = [*self.references.read(batch)] if "reference" in batch.cells else None
        are_whole = references is None or self.references.are_whole
        batch = batch if are_whole else _with_whole_operands(batch)
        a, b, operations, further = _problems(batch, needed=references is None)
        operations = self._operations(batch, operations, needed=references is None)
        if references is None:
            references = [_result(*problem) for problem in zip(operations, a, b, strict=True)]
            _refuse_a_third_column(batch, references)
            for index, rest in further.items():
                references[index] = _result_of_several(batch, index, operations[index], [a[index], b[index], *rest])
        for index in further:
            a[index] = b[index] = operations[index] = None
        if "reference" in batch.cells:
            operations = self._checked(batch, references, a, b, operations, self.trusts_references, are_whole)
        found, cut_off = self._whole_numbers(batch, a, b) if are_whole else self._other_answers(batch, references)
        self.notes.count(_CUT_OFF, [batch.numbers[index] for index in cut_off])
        for index in cut_off:
            found[index] = None
        predictions = pa.array(found, pa.string())
        ambiguous = pc.equal(predictions, AMBIGUOUS).fill_null(False)
        predictions, answers = pc.if_else(ambiguous, None, predictions), pa.array(references, pa.string())
        read = {"answer": answers, "prediction": predictions, "ambiguous": ambiguous}
        return _table(batch, (a, b, operations), read, cut_off, score_rows(predictions, answers, None, not are_whole))

    def _as_the_run_did(self, batch: Batch) -> pa.Table:
        """A run has read its answers already, and has judged them by their tokens or by its task's own check."""
        answers = pa.array(batch.cells["reference"], pa.string())
        predictions = pa.array([text or None for text in batch.cells["prediction"]], pa.string())
        is_text = not all(decimals(texts).equals(texts) for texts in (answers, predictions))
        scores = score_rows(predictions, answers, None, is_text)
        # A row whose stored similarity is not ours has been edited since, and its verdict is stale.
        stored = np.array(batch.block.column("edit_similarity"), np.float64)
        verdicts = [str(cell).lower() in ("true", "1") for cell in batch.block.column("exact_match")]
        exact = np.where(np.isclose(stored, scores["edit_similarity"]), verdicts, scores["exact_match"])
        scores = scores.set_column(0, "exact_match", pa.array(exact))
        batch = _with_whole_operands(batch)
        a, b, stated, _ = _problems(batch, needed=False)
        operations = self._checked(
            batch, answers.to_pylist(), a, b, self._operations(batch, stated, False), True, False
        )
        read = {"answer": answers, "prediction": predictions, "ambiguous": pa.repeat(False, len(answers))}
        return _table(batch, (a, b, operations), read, [], scores)

    def _other_answers(self, batch: Batch, references: Column) -> tuple[Column, Sequence[int]]:
        """What each reply gives, and which were cut off."""
        if self.read_answer.reversed_by:
            raise InputError("--reverse reads whole numbers only, and its references are not all whole numbers")
        truths, replies = [text or "" for text in references], batch.cells["prediction"]
        found = [read_like(*pair, self.read_answer) for pair in zip(truths, replies, strict=True)]
        # A reply without numbers, too, is complete once the model has gone on to another question.
        return found, [
            index
            for index in batch.cut_off
            if kind_of(truths[index]) == "number" or replies[index].endswith(first_turn(replies[index]) or "")
        ]

    def _whole_numbers(self, batch: Batch, a: Column, b: Column) -> tuple[Column, Sequence[int]]:
        read, outputs = self.read_answer, batch.cells["prediction"]
        as_written = not (read.reversed_by or read.pattern)
        found = [
            text if as_written and is_plain(text) else read(text, left, right)
            for text, left, right in zip(outputs, a, b, strict=True)
        ]
        rounded = [
            number
            for number, answer, text in zip(batch.numbers, found, outputs, strict=True)
            if answer is None and SCIENTIFIC.fullmatch(text)
        ]
        self.notes.count("Counted as no number, since a spreadsheet may have rounded it to the form 1E+20", rounded)
        return found, batch.cut_off

    def _operations(self, batch: Batch, in_problems: Column, needed: bool) -> Column:
        """Each row's operation, from its own column, its problem or the flag, which must all agree."""
        cells, operations = batch.cells.get("operation", ()), in_problems
        named = {text: operation_spelt(text) for text in dict.fromkeys(cells)}
        for text in (text for text, name in named.items() if name is None and text.strip()):
            # With the flag, the column may describe its operation in other words, such as `add_5_digits`.
            words = set(map(operation_spelt, re.findall(r"[A-Za-z]+|[+*]", text)))
            describes = (words - {None} == {self.operation} or len(named) == 1) and not _OTHER_OPERATION.search(text)
            if not describes if self.operation else needed:
                raise batch.fault("operation", cells.index(text), f"is not {self.operation or 'add, sub or mul'}")
        if cells:
            operations = [named[text] or own for text, own in zip(cells, in_problems, strict=True)]
        if self.operation:
            if stated := set(operations) - {None, self.operation}:
                index = next(index for index, own in enumerate(operations) if own in stated)
                role = "operation" if cells and named[cells[index]] else "problem"
                raise batch.fault(role, index, f"disagrees with --task {self.operation}")
            return [self.operation] * len(operations)
        if needed and None in operations:
            if any(operations):
                raise batch.fault("operation" if cells else "problem", operations.index(None), "names no operation")
            marks = batch.names.get("marks")
            aside = f" ({marks!r} marks rows as right or wrong, and is no result of the operands)" * bool(marks)
            raise InputError(f"it has no references{aside} and does not name the operation; add --task add, sub or mul")
        return operations

    def _checked(
        self,
        batch: Batch,
        references: Column,
        a: Column,
        b: Column,
        operations: Column,
        is_trusted: bool,
        are_sums: bool,
    ) -> Column:
        """Each row's operation: the stated one, which must give its reference, or else one that does."""
        found: Column = []
        # A prompt such as 12+23 may belong to a modular task, so a user who names the references is believed.
        is_binding = self.operation or "operation" in batch.cells or not is_trusted
        likely, unexplained = list(_EXACTLY), []
        for index, (reference, left, right, stated) in enumerate(zip(references, a, b, operations, strict=True)):
            tried = [] if left is None else [stated] if stated else likely
            name = next((name for name in tried if _result(name, left, right) == reference), None)
            if name is None and stated and tried and is_binding:
                truth = (_result(stated, left, right) or "")[:60]
                way_on = (
                    "" if self.operation or "operation" in batch.cells else "; if it is right, pass --reference_column"
                )
                raise batch.fault(
                    "reference", index, f"is not what its operands give ({truth}), and may have been rounded{way_on}"
                )
            if name is None and tried and are_sums:
                unexplained.append(batch.numbers[index])
            if name and name != likely[0]:
                likely.sort(key=lambda other: other != name)
            found.append(name)
        column = batch.names["reference"]
        complaint = f"{column!r} is no sum, difference or product of the operands"
        vague = leaf(column) in ("label", "labels") and not is_trusted and "operation" not in batch.cells
        if vague and 2 * len(unexplained) > len(found):
            raise InputError(f"{complaint}; if it does hold the true answers, say so with --reference_column")
        self.notes.count(f"Taken as given, though {complaint}", unexplained)
        return found


def _table(
    batch: Batch, problems: Sequence[Column], read: dict[str, pa.Array], cut_off: Sequence[int], scores: pa.Table
) -> pa.Table:
    columns = {name: pa.array(own, pa.string()) for name, own in zip(("a", "b", "operation"), problems, strict=True)}
    columns |= {f"{name}_digits": pc.binary_length(pc.ascii_ltrim(columns[name], "-")) for name in ("a", "b")}
    columns["cut_off"] = pa.array(np.isin(np.arange(len(scores)), cut_off))
    if batch.problems is not None:
        columns["problem"] = pa.array(batch.problems, pa.int64())
    return pa.table(columns | read | dict(zip(scores.column_names, scores.columns, strict=True)))


def _with_whole_operands(batch: Batch) -> Batch:
    """Beside answers of any kind, operands only sort the rows by length, and are passed over unless they are whole."""
    roles = [role for role in batch.cells if role in ("a", "b") or role.startswith("operand ")]
    if all(all(map(read_stated, batch.cells[role])) for role in roles):
        return batch
    return replace(batch, cells={role: cells for role, cells in batch.cells.items() if role not in roles})


def _problems(batch: Batch, needed: bool) -> tuple[Column, Column, Column, dict[int, Column]]:
    """Two operands, the operation that a problem's text states, and by row any further operands.

    They are `needed` without references.
    """
    rows, texts = len(batch.numbers), batch.cells.get("problem", ())
    a: Column = [None] * rows
    b, operations = a.copy(), a.copy()
    further: dict[int, Column] = {}
    for role in (role for role in batch.cells if role.startswith("operand ")):
        for index, text in enumerate(batch.cells[role]):
            if operand := read_stated(text):
                further.setdefault(index, []).append(operand)
            elif text.strip():
                raise batch.fault(role, index, "is not plainly a whole number; write it as digits alone")
    if "a" in batch.cells:
        a, b = (_operands(batch, role) for role in ("a", "b"))
        if not needed or "operation" in batch.cells:
            texts = ()
    for index, text in enumerate(batch.cells.get("operands", ())):
        listed = [read_stated(item.strip(" '\"")) for item in text.strip("[]() ").split(";" if ";" in text else ",")]
        if len(listed) >= 2 and all(listed):
            a[index], b[index], *rest = listed
            if rest:
                further[index] = rest
        elif needed and not texts:
            raise batch.fault("operands", index, "is not two or more whole numbers, and there are no references")
    for index, text in enumerate(texts):
        problem = read_problem(text) if len(text) <= _LONGEST_PROBLEM else None
        if problem and a[index] is None:
            a[index], b[index], operations[index] = problem
        elif problem:
            operations[index] = problem[2] if problem[:2] == (a[index], b[index]) else None
        elif needed and (a[index] is None or _OTHER_PROBLEM.search(text)):
            raise batch.fault(
                "problem", index, "is not a problem like 12+23 or 12 plus 23, and there are no references"
            )
    for role, operands in (("a", a), ("b", b)):
        if max(map(len, filter(None, operands)), default=0) > MAX_DIGITS:
            index = next(index for index, own in enumerate(operands) if len(own or "") > MAX_DIGITS)
            source = next(own for own in (role, "operands", "problem") if own in batch.cells)
            raise batch.fault(source, index, f"has over {MAX_DIGITS:,} digits, the limit for an operand")
    return a, b, operations, further


def _refuse_a_third_column(batch: Batch, results: Column) -> None:
    """After a and b, a column c may hold an operand as well as the result."""
    third = {"b": "c", "y": "z", "second": "third"}.get(key(batch.names.get("b", "")))
    for name in (name for name in batch.block.names if key(name) == third and name not in batch.names.values()):
        if [read_stated(str(cell)) for cell in batch.block.column(name)] != results:
            raise InputError(
                f"{name!r} is not the result of the first two operands; if it is a third, call them num1, num2 and "
                "num3, and if it holds the true answers, say so with --reference_column"
            )


def _result_of_several(batch: Batch, index: int, operation: str | None, operands: Column) -> str:
    role = "operands" if "operands" in batch.cells else "operand 3"
    if operation not in ("add", "mul"):
        raise batch.fault(role, index, "makes over two operands, and only add and mul take those without references")
    if sum(len(operand or "") for operand in operands) > 2 * MAX_DIGITS:
        raise batch.fault(role, index, f"makes over {2 * MAX_DIGITS:,} digits, the limit for a row's operands")
    return str(reduce(_EXACTLY[operation], [int(operand or "") for operand in operands]))


def _operands(batch: Batch, role: str) -> Column:
    cells = batch.cells[role]
    values = [text if is_plain(text) else read_stated(text) for text in cells]
    if None in values:
        index = values.index(None)
        is_rounded = SCIENTIFIC.fullmatch(cells[index])
        raise batch.fault(
            role, index, ROUNDED if is_rounded else "is not plainly a whole number; write it as digits alone"
        )
    return values


def _result(operation: str | None, a: str | None, b: str | None) -> str | None:
    return str(_EXACTLY[operation](int(a), int(b))) if operation and a and b else None
