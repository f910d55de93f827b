"""`nested`: expressions such as (3+4)*(9-2), with one to four operations. The groups are those counts."""

import operator
from random import Random

from numeral_arith.dataset_builder.tasks.drawing import whole_number
from numeral_arith.dataset_builder.tasks.task import Task

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def _expression(rng: Random, longest: int, operations: int) -> tuple[str, int]:
    """Its text in brackets, unless it is a number, and its value."""
    if not operations:
        value = whole_number(rng, longest)
        return str(value), value
    on_the_left, symbol = rng.randrange(operations), rng.choice(list(_OPERATIONS))
    (left, a), (right, b) = (_expression(rng, longest, own) for own in (on_the_left, operations - 1 - on_the_left))
    return f"({left}{symbol}{right})", _OPERATIONS[symbol](a, b)


def _draw(rng: Random, longest: int) -> tuple[str, int, str]:
    operations = rng.randint(1, 4)
    text, value = _expression(rng, longest, operations)
    return text[1:-1], value, "1 operation" if operations == 1 else f"{operations} operations"


TASK = Task("nested", "nested expressions", None, None, draw=_draw)
