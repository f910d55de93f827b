"""`sum3`, `sum4` and so on: the sum of that many operands."""

from collections.abc import Sequence
from itertools import accumulate

from numeral_arith.dataset_builder.tasks.task import Steps, Task


def _running_sums(operands: Sequence[str], token_digits: int) -> Steps:
    """
    >>> _running_sums(["12", "5", "30"], 1)
    [(17,), (47,)]
    """
    return [(total,) for total in accumulate(map(int, operands))][1:]


def sum_of(count: int) -> Task:
    return Task(
        f"sum{count}",
        f"sums of {count}",
        "+".join(["{}"] * count) + "=",
        lambda *operands: sum(operands),
        may_be_negative=False,
        commutes=True,
        steps=_running_sums,
    )
