"""`addsigned`: sums of whole numbers of either sign, such as -12+(-5). The groups are the two signs."""

from random import Random

from numeral_arith.dataset_builder.tasks.drawing import whole_number
from numeral_arith.dataset_builder.tasks.task import Task


def _draw(rng: Random, longest: int) -> tuple[str, int, str]:
    a, b = (rng.choice((1, -1)) * whole_number(rng, longest) for _ in range(2))
    signs = " + ".join("negative" if operand < 0 else "positive" for operand in (a, b))
    return f"{a}+({b})" if b < 0 else f"{a}+{b}", a + b, signs


TASK = Task("addsigned", "signed sums", None, None, draw=_draw)
