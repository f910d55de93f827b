"""Arithmetic as it is done on paper: exact, column by column, on whole batches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from numeral_arith.dataset_builder.digits import Digits, resized, to_digits
from numeral_arith.dataset_builder.randomness import Ints

Answers = tuple[Digits, NDArray[np.bool_]]
# A column of long multiplication, with its carry, reaches 90 for each digit of the shorter operand.
_INT16_DIGITS = 360


@dataclass(frozen=True)
class OnPaper:
    # For int64 operands: the digits of each answer's magnitude, and whether it is negative.
    apply: Callable[[Ints, Ints], Answers]
    # What each place holds before any carry.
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
    kind = np.int16 if min(left.shape[1], right.shape[1]) <= _INT16_DIGITS else np.int32
    columns: Digits = np.zeros((len(left), left.shape[1] + right.shape[1]), kind, order="F")
    for place in range(left.shape[1]):
        columns[:, place : place + right.shape[1]] += left[:, place, None] * right
    return columns


def sum_columns(a: Ints, b: Ints, sign: int) -> Digits:
    """With the larger operand on top."""
    larger = to_digits(np.maximum(a, b))
    width = larger.shape[1] + 1
    return resized(larger, width) + sign * to_digits(np.minimum(a, b), width)


def signed(values: Ints) -> Answers:
    return to_digits(np.abs(values)), values < 0
