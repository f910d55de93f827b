"""Problems of the kinds that random tests seldom draw, and small changes to a problem. Digits are the model's own."""

from collections.abc import Callable
from random import Random

from numeral_arith.analysis.verifying.scope import Operand, Operands, Scope


def random_problem(scope: Scope, rng: Random) -> Operands:
    """Half have the greatest length, and in half the operands are equally long where they can be."""
    longest = scope.lengths[-1] if rng.random() < 0.5 else rng.choice(scope.lengths)
    are_equal = rng.random() < 0.5
    full = rng.choice([index for index, own in enumerate(scope.operands) if own.most >= 10 ** (longest - 1)] or [0])
    return tuple(
        _uniform(operand, longest if are_equal or index == full else rng.randint(1, longest), rng)
        for index, operand in enumerate(scope.operands)
    )


def patterned_problem(scope: Scope, rng: Random) -> Operands:
    """It may lie outside the scope."""
    operands, shared = list(random_problem(scope, rng)), rng.choice(_PATTERNS)
    for index, operand in enumerate(scope.operands):
        pattern = shared if rng.random() < 0.5 else rng.choice(_PATTERNS)
        operands[index] = _patterned(operands[index], operand, pattern, scope.radix, rng)
    if operands[1:] and rng.random() < 0.3:
        source, target = rng.sample(range(len(operands)), 2)
        related = _related(operands[source], operands[target], scope.radix, rng)
        if related in scope.operands[target]:
            operands[target] = related
    return tuple(operands)


def changed_problem(scope: Scope, operands: Operands, rng: Random) -> Operands:
    """After one to three edits. It may lie outside the scope."""
    values = list(operands)
    for _ in range(rng.choice((1, 1, 1, 2, 2, 3))):
        _edit(values, scope.radix, rng)
    return tuple(map(Operand.masked, scope.operands, values))


def length_in(value: int, radix: int) -> int:
    """
    >>> length_in(0, 10), length_in(999, 10), length_in(8, 2)
    (1, 3, 4)
    """
    if radix == 10:
        return len(str(value))
    length = 1
    while value := value // radix:
        length += 1
    return length


def digit_at(value: int, unit: int, radix: int) -> int:
    """`unit` is the worth of the place."""
    return value // unit % radix


def with_digit(value: int, unit: int, digit: int, radix: int) -> int:
    return value + (digit % radix - digit_at(value, unit, radix)) * unit


def without_digits(value: int, unit: int, span: int) -> int:
    """Cut out the places from `unit` up to `unit * span`.

    >>> without_digits(12345, 10, 100)
    125
    """
    return value // (unit * span) * unit + value % unit


def _uniform(operand: Operand, digits: int, rng: Random) -> int:
    """With as nearly that many digits as it can have."""
    digits = min(max(digits, len(str(operand.least))), len(str(operand.most)))
    least = 10 ** (digits - 1) if digits > 1 else 0
    return operand.masked(rng.randint(max(least, operand.least), min(10**digits - 1, operand.most)))


def _telling_digit(radix: int, rng: Random) -> int:
    return rng.choice((0, 1, radix - 1, radix - 1, rng.randrange(radix), rng.randrange(radix)))


def _power(length: int, radix: int, rng: Random) -> list[int]:
    """Or a little more than one."""
    return [1, *[0] * (length - 2), rng.choice((0, 0, 1, rng.randrange(radix)))][:length]


def _one_digit(length: int, radix: int, rng: Random) -> list[int]:
    return [_telling_digit(radix, rng)] * length


def _repeats(length: int, radix: int, rng: Random) -> list[int]:
    block = [_telling_digit(radix, rng) for _ in range(rng.randint(2, 3))]
    return (block * length)[:length]


def _runs(length: int, radix: int, rng: Random) -> list[int]:
    digits: list[int] = []
    while len(digits) < length:
        digits += [_telling_digit(radix, rng)] * rng.randint(1, length)
    return digits[:length]


def _two_digits(length: int, radix: int, rng: Random) -> list[int]:
    return rng.choices([_telling_digit(radix, rng), _telling_digit(radix, rng)], k=length)


def _large_digits(length: int, radix: int, rng: Random) -> list[int]:
    return rng.choices(range(radix * 2 // 3, radix), k=length)


def _small_digits(length: int, radix: int, rng: Random) -> list[int]:
    return rng.choices(range(radix // 3 + 1), k=length)


def _any_digits(length: int, radix: int, rng: Random) -> list[int]:
    return rng.choices(range(radix), k=length)


# Each gives a number's digits, the highest first.
Pattern = Callable[[int, int, Random], list[int]]
_PATTERNS: tuple[Pattern, ...] = (
    _power,
    _one_digit,
    _repeats,
    _runs,
    _two_digits,
    _large_digits,
    _small_digits,
    _any_digits,
)


def _patterned(value: int, operand: Operand, pattern: Pattern, radix: int, rng: Random) -> int:
    """As long as `value`. That keeps its highest digit if the pattern's would not fit."""
    length, whole = length_in(value, radix), 0
    for digit in pattern(length, radix, rng):
        whole = whole * radix + digit
    top = radix ** (length - 1)
    choices = [whole] * (whole >= top or length == 1) + [value // top * top + whole % top]
    return next((own for own in map(operand.masked, choices) if own in operand), value)


def _related(source: int, target: int, radix: int, rng: Random) -> int:
    """A new `target` that is nearly `source`, or a multiple of it, or starts a long carry or borrow with it."""
    span, nudge = radix ** rng.randint(1, length_in(source, radix)), rng.choice((-1, 0, 0, 1))
    high = target - target % span
    return nudge + rng.choice((source, source * rng.randint(2, 12), high + -source % span, high + source % span))


def _edit(values: list[int], radix: int, rng: Random) -> None:
    index, other = rng.randrange(len(values)), rng.randrange(len(values))
    value, kind = values[index], rng.random()
    unit = radix ** rng.randrange(length_in(value, radix))
    digit, step = digit_at(value, unit, radix), rng.choice((-1, 1))
    if kind < 0.4:
        values[index] = with_digit(value, unit, rng.randrange(radix), radix)
    elif kind < 0.6:
        values[index] = with_digit(value, unit, digit + step, radix)
    elif kind < 0.7:
        neighbour = unit * radix if step > 0 else max(1, unit // radix)
        values[index] = with_digit(value, unit, digit_at(value, neighbour, radix), radix)
    elif kind < 0.8:
        # This keeps a column's sum.
        values[index] = with_digit(value, unit, digit + step, radix)
        values[other] = with_digit(values[other], unit, digit_at(values[other], unit, radix) - step, radix)
    elif kind < 0.85:
        values[index], values[other] = values[other], value
    else:
        for own in range(len(values)) if rng.random() < 0.5 else [index]:
            longer = (values[own] // unit * radix + rng.randrange(radix)) * unit + values[own] % unit
            values[own] = longer if step > 0 else without_digits(values[own], unit, radix)
