"""Whole numbers in another radix. Each digit is written as its decimal value, zero-padded to one width."""

from decimal import Decimal


def to_radix(decimal: str, radix: int) -> str:
    """
    >>> to_radix("61", 30), to_radix("5", 2), to_radix("0", 30)
    ('0201', '101', '00')
    """
    # `int` and `str` refuse numbers of over 4,300 digits.
    value, width = int(Decimal(decimal)), len(str(radix - 1))
    digits: list[str] = []
    while value or not digits:
        value, digit = divmod(value, radix)
        digits.append(str(digit).zfill(width))
    return "".join(reversed(digits))


def from_radix(digits: str, radix: int) -> str:
    """
    >>> from_radix("000201", 30)
    '61'
    """
    value, width = 0, len(str(radix - 1))
    for start in range(0, len(digits), width):
        value = value * radix + int(digits[start : start + width])
    return str(Decimal(value))
