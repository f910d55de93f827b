"""Batches of integers as matrices of decimal digits, where column p holds place p (column 0 is the units).

Products of ten-digit operands overflow 64 bits, and NumPy wraps silently, so answers only ever exist in this form.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from numeral_arith.dataset_builder.randomness import Ints

Digits = NDArray[np.int16]

MAX_DIGITS = 2000
# Operands of up to this many digits are int64, which the vectorised code needs. Longer ones are Python's integers.
INT64_DIGITS = 18
_POWERS = 10 ** np.arange(INT64_DIGITS + 1, dtype=np.int64)


def digit_counts(values: Ints) -> Ints:
    """How many digits each non-negative value has.

    >>> digit_counts(np.array([0, 9, 10, 999])).tolist()
    [1, 1, 2, 3]
    """
    if values.dtype == object:
        return np.array([len(str(value)) for value in values], np.int64)
    return np.maximum(np.searchsorted(_POWERS, values, side="right"), 1)


def to_digits(values: Ints, width: int | None = None) -> Digits:
    """The lowest `width` places of each value; by default as many as the largest has.

    >>> to_digits(np.array([120, 7])).tolist()
    [[0, 2, 1], [7, 0, 0]]
    """
    width = width or len(str(values.max(initial=0)))
    if values.dtype == object:
        text = "".join(str(value)[::-1].ljust(width, "0")[:width] for value in values)
        return np.frombuffer(text.encode(), np.uint8).reshape(-1, width).astype(np.int16) - ord("0")
    digits = np.empty((width, len(values)), np.int16)
    for place in range(len(digits)):
        higher = values // 10
        digits[place] = values - 10 * higher
        values = higher
    return digits.T


def from_digits(digits: NDArray[np.integer]) -> Ints:
    """The inverse of `to_digits`."""
    if digits.shape[1] <= INT64_DIGITS:
        return digits.astype(np.int64) @ _POWERS[: digits.shape[1]]
    return np.array([int(row.tobytes()) for row in (digits[:, ::-1] + ord("0")).astype(np.uint8)], object)


def significant(digits: Digits) -> Ints:
    """How many digits each row has without its leading zeros. Zero has one."""
    places = np.arange(1, digits.shape[1] + 1, dtype=np.int16)
    return ((digits != 0) * places).max(axis=1, initial=1).astype(np.int64)


def resized(matrix: Digits, width: int) -> Digits:
    """Cut or zero-pad to `width` columns."""
    result = np.zeros((len(matrix), width), np.int16, order="F")
    result[:, : matrix.shape[1]] = matrix[:, :width]
    return result


def offsets(lengths: NDArray[np.integer]) -> NDArray[np.int32]:
    """Where each row starts when rows of these lengths are laid end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


def to_strings(characters: NDArray[np.uint8]) -> pa.StringArray:
    """One string for each row of ASCII codes, leaving out the zero bytes."""
    keep = characters != 0
    starts = offsets(np.count_nonzero(keep, axis=1))
    return pa.StringArray.from_buffers(len(characters), pa.py_buffer(starts), pa.py_buffer(characters[keep]))


def to_decimals(digits: Digits, negative: NDArray[np.bool_]) -> pa.StringArray:
    """Plain decimal strings.

    >>> to_decimals(to_digits(np.array([120, 7, 0])), np.array([False, True, False])).to_pylist()
    ['120', '-7', '0']
    """
    shown = np.arange(digits.shape[1]) < significant(digits)[:, None]
    characters = ((digits + ord("0")) * shown)[:, ::-1].astype(np.uint8)
    return to_strings(np.column_stack([(negative * ord("-")).astype(np.uint8), characters]))
