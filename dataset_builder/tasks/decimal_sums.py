"""`adddecimal`: sums such as 3.5+12.25, with one to three places. The answer has as many as the longer operand."""

from decimal import MAX_PREC, Context, Decimal
from random import Random

from numeral_arith.dataset_builder.tasks.drawing import decimal, whole_number
from numeral_arith.dataset_builder.tasks.task import Task

_EXACT = Context(prec=MAX_PREC)


def _draw(rng: Random, longest: int) -> tuple[str, Decimal, str]:
    places = [rng.randint(1, 3), rng.randint(1, 3)]
    a, b = (decimal(whole_number(rng, longest), rng, own) for own in places)
    return f"{a}+{b}", _EXACT.add(a, b), "equal places" if places[0] == places[1] else "unequal places"


TASK = Task("adddecimal", "decimal sums", None, None, draw=_draw)
