"""From a batch of cells to a table of scored rows: the problem, the truth, the model's number and each metric."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from numeral_arith.analysis.outside.answer_files import Batch
from numeral_arith.analysis.outside.answer_text import SCIENTIFIC, read_answer, read_stated
from numeral_arith.dataset_builder.operations import OPERATIONS
from numeral_arith.errors import InputError, unknown
from numeral_arith.metrics.summary import score_rows

MAX_OPERAND_DIGITS = 1000
_EXACTLY: dict[str, Callable[[int, int], int]] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_SPELLINGS = {
    **{spelling: name for name, one in OPERATIONS.items() for spelling in (name, one.noun, one.symbol)},
    **dict.fromkeys(("plus", "sum"), "add"),
    **dict.fromkeys(("minus", "subtract", "\u2212"), "sub"),
    **dict.fromkeys(("times", "multiply", "mult", "product", "x", "\u00d7"), "mul"),
}
_PROBLEM = re.compile(r"(?i:what is )?(-?[\d,]++) *+([-+*x\u00d7\u2212]) *+(-?[\d,]++)[ =?]*+")

Column = list[str | None]


def operation_named(text: str) -> str:
    if (name := _SPELLINGS.get(text.strip().removeprefix("'").casefold())) is None:
        raise unknown("operation", text, OPERATIONS)
    return name


@dataclass(frozen=True)
class Judge:
    operation: str | None
    strict: bool
    reversed_by: int

    def __call__(self, batch: Batch) -> pa.Table:
        """`a`, `b` and `operation` are null where the file does not give them."""
        references = _stated(batch, "reference") if "reference" in batch.cells else None
        a, b, operations = self._problems(batch, needed=references is None)
        if references is None:
            if None in operations:
                raise InputError(
                    "it has no references and does not name the operation; add --operation add, sub or mul"
                )
            references = [_result(*problem) for problem in zip(operations, a, b, strict=True)]
        else:
            operations = _checked(batch, references, a, b, operations)
        outputs = batch.cells["prediction"]
        predictions = [
            text if self.reversed_by == 0 and _is_plain(text) else read_answer(text, self.strict, self.reversed_by)
            for text in outputs
        ]
        texts = {"a": a, "b": b, "operation": operations, "answer": references, "prediction": predictions}
        columns = {name: pa.array(values, pa.string()) for name, values in texts.items()}
        scores = score_rows(columns["prediction"], columns["answer"])
        columns |= {f"{name}_digits": pc.binary_length(pc.ascii_ltrim(columns[name], "-")) for name in ("a", "b")}
        columns["rounded"] = pa.array(
            [
                found is None and bool(SCIENTIFIC.fullmatch(text))
                for found, text in zip(predictions, outputs, strict=True)
            ]
        )
        return pa.table(columns | dict(zip(scores.column_names, scores.columns, strict=True)))

    def _problems(self, batch: Batch, needed: bool) -> tuple[Column, Column, Column]:
        rows = len(batch.numbers)
        a: Column = [None] * rows
        b, operations = a.copy(), a.copy()
        if "a" in batch.cells:
            a, b = _stated(batch, "a", MAX_OPERAND_DIGITS), _stated(batch, "b", MAX_OPERAND_DIGITS)
        for index, text in enumerate(batch.cells.get("problem", ())):
            match = _PROBLEM.fullmatch(text.strip()) if len(text) <= MAX_OPERAND_DIGITS else None
            if match and (left := read_stated(match[1])) and (right := read_stated(match[3])):
                a[index], b[index], operations[index] = left, right, _SPELLINGS[match[2]]
            elif needed:
                raise batch.fault("problem", index, "is not a problem like 12+23, and there are no references")
        for text in dict.fromkeys(cells := batch.cells.get("operation", ())):
            if needed and not self.operation and text.strip().removeprefix("'").casefold() not in _SPELLINGS:
                raise batch.fault("operation", cells.index(text), "is not add, sub or mul")
        if cells:
            named = {text: _SPELLINGS.get(text.strip().removeprefix("'").casefold()) for text in set(cells)}
            operations = [named[text] or own for text, own in zip(cells, operations, strict=True)]
        if self.operation:
            if stated := set(operations) - {None, self.operation}:
                index = next(index for index, own in enumerate(operations) if own in stated)
                raise batch.fault(
                    "operation" if cells else "problem", index, f"disagrees with --operation {self.operation}"
                )
            operations = [self.operation] * rows
        return a, b, operations


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isdecimal() and text[0] != "0"


def _stated(batch: Batch, role: str, max_digits: int | None = None) -> Column:
    cells = batch.cells[role]
    values = [text if _is_plain(text) else read_stated(text) for text in cells]
    if None in values:
        index = values.index(None)
        if SCIENTIFIC.fullmatch(cells[index]):
            raise batch.fault(
                role, index, "has been rounded, as spreadsheets do; save that column as text, from the original"
            )
        raise batch.fault(role, index, "is not plainly a whole number; write it as digits alone")
    if max_digits and max(lengths := [len(value or "") for value in values]) > max_digits:
        raise batch.fault(role, lengths.index(max(lengths)), f"has over {max_digits:,} digits")
    return values


def _result(operation: str | None, a: str | None, b: str | None) -> str | None:
    return str(_EXACTLY[operation](int(a), int(b))) if operation and a and b else None


def _checked(batch: Batch, references: Sequence[str | None], a: Column, b: Column, operations: Column) -> Column:
    """Each row's operation: the stated one, which must give its reference, or else one that does."""
    found: Column = []
    likely = list(_EXACTLY)
    for index, (reference, left, right, stated) in enumerate(zip(references, a, b, operations, strict=True)):
        tried = [] if left is None else [stated] if stated else likely
        name = next((name for name in tried if _result(name, left, right) == reference), None)
        if name is None and stated and tried:
            truth = _result(stated, left, right) or ""
            raise batch.fault("reference", index, f"is not what its operands give ({truth[:60]}); has it been rounded?")
        if name and name != likely[0]:
            likely.sort(key=lambda other: other != name)
        found.append(name)
    return found
