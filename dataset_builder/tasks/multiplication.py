"""`mul`: a * b. `muldigit` is the same with a one-digit b."""

import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from numeral_arith.dataset_builder.digits import Digits, to_digits
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.dataset_builder.tasks.columns import Answers, OnPaper, product_columns, running_sums
from numeral_arith.dataset_builder.tasks.task import Steps, Task


def _columns(a: Ints, b: Ints) -> Digits:
    return product_columns(to_digits(a), to_digits(b))


def _products(a: Ints, b: Ints) -> Answers:
    return running_sums(_columns(a, b)) % 10, np.zeros(len(a), bool)


def _partial_products(operands: Sequence[str], token_digits: int) -> Steps:
    """For each token of b, from its highest: a times that token, and the last sum, moved up a place, plus that.

    In this order no number is shifted by more than one place, so every digit depends only on places near its own.

    >>> list(_partial_products(["12", "34"], 1))
    [(36, 36), (48, 408)]
    """
    a, b = int(operands[0]), operands[1]
    total = 0
    for end in range(len(b) % token_digits or token_digits, len(b) + 1, token_digits):
        partial = a * int(b[max(0, end - token_digits) : end])
        total = total * 10**token_digits + partial
        yield partial, total


_ON_PAPER = OnPaper(_products, _columns, operator.add)
TASK = Task(
    "mul",
    "multiplication",
    "{}*{}=",
    operator.mul,
    _ON_PAPER,
    may_be_negative=False,
    commutes=True,
    steps=_partial_products,
)
BY_ONE_DIGIT = replace(TASK, name="muldigit", noun="multiplication by one digit", steps=None, by_one_digit=True)
