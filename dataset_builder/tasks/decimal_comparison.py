"""`cmpdecimal`: is 9.11>9.9? Where the whole parts are equal, more digits may mislead."""

from random import Random

from numeral_arith.dataset_builder.tasks.drawing import decimal, whole_number
from numeral_arith.dataset_builder.tasks.task import Task


def _draw(rng: Random, longest: int) -> tuple[str, bool, str]:
    whole = whole_number(rng, longest)
    other = whole if rng.random() < 0.75 else whole_number(rng, longest)
    a, b = (decimal(own, rng, rng.randint(1, 3)) for own in (whole, other))
    if whole != other:
        group = "whole parts differ"
    elif len(str(a)) == len(str(b)):
        group = "equal places"
    else:
        group = "longer is larger" if (len(str(a)) > len(str(b))) == (a > b) else "longer is smaller"
    return f"{a}>{b}", a > b, group


TASK = Task("cmpdecimal", "comparing decimals", None, None, draw=_draw)
