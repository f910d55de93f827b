"""The operations, as exact column arithmetic on whole batches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from numeral_arith.dataset_builder.digits import Digits, resized, to_digits
from numeral_arith.dataset_builder.randomness import Ints

Answers = tuple[Digits, NDArray[np.bool_]]


@dataclass(frozen=True)
class Operation:
    name: str
    noun: str
    symbol: str
    # The digits of each answer's magnitude, and whether it is negative.
    apply: Callable[[Ints, Ints], Answers]
    # What each place holds before any carry, as in doing it on paper.
    columns: Callable[[Ints, Ints], Digits]
    # The most digits that an answer can have, given the operands' widths.
    answer_width: Callable[[int, int], int]


def column_products(a: Digits, b: Digits) -> Digits:
    """The digit products of long multiplication: [row, p, i] is a's digit i times b's digit p - i, or zero."""
    products = np.zeros((len(a), a.shape[1] + b.shape[1], a.shape[1]), np.int16)
    for place in range(a.shape[1]):
        products[:, place : place + b.shape[1], place] = a[:, place, None] * b
    return products


def running_sums(columns: Digits) -> Digits:
    """Each column's sum plus its incoming carry. The answer's digits are these modulo 10.

    >>> running_sums(np.array([[12, 9, 0]], np.int16)).tolist()
    [[12, 10, 1]]
    """
    sums = np.array(columns, order="F")
    for place in range(1, sums.shape[1]):
        sums[:, place] += sums[:, place - 1] // 10
    return sums


def product_columns(left: Digits, right: Digits) -> Digits:
    """The sum of the digit products in each column of long multiplication."""
    columns = np.zeros((len(left), left.shape[1] + right.shape[1]), np.int16, order="F")
    for place in range(left.shape[1]):
        columns[:, place : place + right.shape[1]] += left[:, place, None] * right
    return columns


def _product_columns(a: Ints, b: Ints) -> Digits:
    return product_columns(to_digits(a), to_digits(b))


def _sum_columns(a: Ints, b: Ints, sign: int) -> Digits:
    larger = to_digits(np.maximum(a, b))
    width = larger.shape[1] + 1
    return resized(larger, width) + sign * to_digits(np.minimum(a, b), width)


def _signed(values: Ints) -> Answers:
    return to_digits(np.abs(values)), values < 0


def _multiply(a: Ints, b: Ints) -> Answers:
    return running_sums(_product_columns(a, b)) % 10, np.zeros(len(a), bool)


OPERATIONS = {
    operation.name: operation
    for operation in (
        Operation(
            "add",
            "addition",
            "+",
            lambda a, b: _signed(a + b),
            partial(_sum_columns, sign=1),
            lambda m, n: max(m, n) + 1,
        ),
        Operation("sub", "subtraction", "-", lambda a, b: _signed(a - b), partial(_sum_columns, sign=-1), max),
        Operation("mul", "multiplication", "*", _multiply, _product_columns, lambda m, n: m + n),
    )
}
