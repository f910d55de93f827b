"""Problems as a person types them, for `predict`, `dissect` and test files."""

import re
from collections.abc import Iterable

from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.catalog import OPERATIONS
from numeral_arith.dataset_builder.tasks.task import SPACE, Task, as_prompt, without_spaces
from numeral_arith.dataset_builder.tasks.wording import read_problem
from numeral_arith.errors import InputError, shortened
from numeral_arith.tables.numbers import MINUS

_NUMBERS = re.compile("[0-9]+")


def parse_problems(texts: Iterable[str], task: Task) -> Problems:
    """
    >>> parse_problems(["12 + 023=", "What is 1 plus 2?"], OPERATIONS["add"]).rows()
    [(12, 23), (1, 2)]
    """
    return Problems.of([operands_in(text, task) for text in texts], task.operand_count)


def operands_in(text: str, task: Task) -> list[int]:
    """The text may be the task's prompt, a list of its operands, or a sum, difference or product in words."""
    prompt, shown = without_spaces(as_prompt(text)), repr(shortened(text))
    form = _NUMBERS.sub("{}", prompt)
    usual = re.sub(f"[{MINUS}]", "-", form).replace("\u00d7", "*").replace("\u00f7", "/")
    listed = re.fullmatch(rf"(?:(?:{re.escape(task.noun)})?\()?\{{\}}(?:[,{SPACE}]\{{\}})*\)?=", form)
    # Beside an operator, a comma may group thousands.
    if without_spaces(task.prompt or "") in (form, usual) or (
        listed and task.name not in OPERATIONS and not task.on_paper and form.count("{}") == task.operand_count
    ):
        operands = _NUMBERS.findall(prompt)
    elif (problem := read_problem(text)) and not any(operand.startswith("-") for operand in problem):
        *operands, operation = problem
        if task.name != operation and OPERATIONS[operation].prompt != without_spaces(task.prompt or ""):
            asked = OPERATIONS[operation].noun
            raise InputError(f"{shown} is {asked}, but this model learnt {task.noun}, as {task.example}")
    else:
        raise InputError(f"cannot read {shown}; write whole numbers without signs, as {task.example}")
    return [checked_operand(operand, shown) for operand in operands]


def checked_operand(digits: str, shown: str) -> int:
    digits = digits.lstrip("0") or "0"
    if len(digits.removeprefix("-")) > MAX_DIGITS:
        raise InputError(f"{shown} is too long: an operand has at most {MAX_DIGITS:,} digits")
    return int(digits)
