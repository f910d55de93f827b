"""`reduce`: a fraction in its lowest terms, such as 10/12 to 5/6. Half are given a common factor of up to 12."""

from fractions import Fraction
from math import gcd
from random import Random

from numeral_arith.dataset_builder.tasks.drawing import whole_number
from numeral_arith.dataset_builder.tasks.task import Task


def _draw(rng: Random, longest: int) -> tuple[str, Fraction, str]:
    factor = rng.choice((1, rng.randint(2, min(12, 10**longest - 1))))
    top, bottom = (max(1, whole_number(rng, longest) // factor) * factor for _ in range(2))
    return f"{top}/{bottom}", Fraction(top, bottom), "in lowest terms" if gcd(top, bottom) == 1 else "reducible"


TASK = Task("reduce", "reducing fractions", None, None, draw=_draw)
