"""The built-in tasks, by name."""

import re
from functools import cache

from numeral_arith.dataset_builder.tasks import (
    addition,
    comparison,
    decimal_comparison,
    decimal_sums,
    division,
    gcd,
    multiplication,
    nested,
    reduction,
    remainder,
    signed_sums,
    subtraction,
)
from numeral_arith.dataset_builder.tasks.modular import modulo
from numeral_arith.dataset_builder.tasks.sums import sum_of
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.errors import InputError, suggestion

MAX_OPERANDS = 100
# The three that are done in columns. `score` and `probe` know these.
OPERATIONS = {module.TASK.name: module.TASK for module in (addition, subtraction, multiplication)}
_NAMED = OPERATIONS | {module.TASK.name: module.TASK for module in (division, remainder, gcd, comparison)}
_NAMED[multiplication.BY_ONE_DIGIT.name] = multiplication.BY_ONE_DIGIT
_NAMED |= {
    module.TASK.name: module.TASK for module in (signed_sums, decimal_sums, decimal_comparison, reduction, nested)
}
_SUM = re.compile("sum([2-9]|[1-9][0-9]|100)")
_MODULAR = re.compile(f"mod({'|'.join(OPERATIONS)})([2-9]|[1-9][0-9]{{1,17}})")
EXAMPLES = (*_NAMED, "sum3", *(f"mod{name}97" for name in OPERATIONS))


def is_built_in(name: str) -> bool:
    return bool(name in _NAMED or _SUM.fullmatch(name) or _MODULAR.fullmatch(name))


@cache
def built_in(name: str) -> Task:
    """
    >>> built_in("sum3").answer([1, 2, 3]), built_in("modmul7").answer([3, 4])
    ('6', '5')
    """
    if match := _SUM.fullmatch(name):
        return sum_of(int(match[1]))
    if match := _MODULAR.fullmatch(name):
        return modulo(OPERATIONS[match[1]], int(match[2]))
    if name not in _NAMED:
        raise InputError(
            f"unknown task {name!r}{suggestion(name, EXAMPLES) or '.'} Choices: {', '.join(EXAMPLES)} "
            f"(with up to {MAX_OPERANDS} operands, or another modulus), or your own function as FILE.py:NAME"
        )
    return _NAMED[name]


def symbol_of(operation: str) -> str:
    return OPERATIONS[operation].write(["", ""]).removesuffix("=")
