"""Which problems a verdict is about."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.errors import InputError

Operands = tuple[int, ...]
# Operands up to here are given by value in a sentence, and larger ones by their digits.
_SPELT_OUT = 10**7
_UNCOUNTED = 10**15


@dataclass(frozen=True)
class Operand:
    """The values that one operand may have. With a mask, it has zeros wherever that has no `d`."""

    least: int
    most: int
    mask: str = ""

    def __contains__(self, value: int) -> bool:
        return self.least <= value <= self.most and self.masked(value) == value

    def masked(self, value: int) -> int:
        """
        >>> Operand(0, 99999, "d000d").masked(12345)
        10005
        """
        if not self.mask:
            return value
        return sum(value // 10**place % 10 * 10**place for place in self._free_places(len(self.mask)))

    def count(self, digits: int) -> int:
        """How many `values` there are."""
        if self.mask:
            return int(10 ** len(self._free_places(digits)))
        return max(0, min(self.most + 1, int(10**digits)) - self.least)

    def values(self, digits: int) -> Sequence[int]:
        """Those with at most this many digits."""
        if not self.mask:
            return range(self.least, min(self.most + 1, 10**digits))
        by_place = [range(0, 10 ** (place + 1), 10**place) for place in self._free_places(digits)]
        return sorted(map(sum, product(*by_place)))

    @property
    def words(self) -> str:
        if self.mask:
            return f"of the form {self.mask}"
        if self.most < _SPELT_OUT or set(str(self.most)) != {"9"}:
            return f"from {self.least:,} to {self.most:,}"
        floor = f"above {self.least - 1:,} " if self.least else ""
        return f"{floor}of up to {len(str(self.most)):,} digits"

    def _free_places(self, digits: int) -> list[int]:
        return [place for place, mark in enumerate(self.mask[::-1][:digits]) if mark == "d"]


@dataclass(frozen=True)
class Scope:
    """The problems whose operands have these values, and whose longest operand has one of `lengths`, in decimal."""

    operands: tuple[Operand, ...]
    lengths: tuple[int, ...]
    # The radix in which the model sees digits.
    radix: int = 10

    @classmethod
    def of(cls, corpus: Corpus, lengths: Sequence[int] | None = None) -> "Scope":
        """By default, all that is like the problems of training, whether or not the run met it."""
        data, task = corpus.config, corpus.task
        if widths := corpus.numerals.widths:
            if lengths and lengths[-1] > max(widths):
                raise InputError(f"{data.name} pads its operands to fixed widths, so --digits stops at {max(widths)}")
            operands = [Operand(0, 10 ** widths[0] - 1), Operand(0, 10 ** widths[1] - 1, data.mask or "")]
        elif values := data.operand_range:
            operand = Operand(min(1, values[0]), 10 ** lengths[-1] - 1) if lengths else Operand(values[0], values[-1])
            operands = [operand] * task.operand_count
        else:
            operands = [Operand(1, 10 ** (lengths[-1] if lengths else corpus.longest) - 1)] * task.operand_count
        if task.by_one_digit:
            operands[1] = Operand(1, 9)
        radix = 10 if corpus.numerals.is_decimal else corpus.numerals.radix
        scope = cls(tuple(operands), tuple(lengths or _lengths_of(operands)), radix or 10)
        if not scope.size:
            raise InputError(f"{data.name} has no problem of that many digits")
        return scope

    def __contains__(self, operands: Operands) -> bool:
        return all(map(Operand.__contains__, self.operands, operands)) and len(str(max(operands))) in self.lengths

    def __iter__(self) -> Iterator[Operands]:
        """The shortest first."""
        for digits in self.lengths:
            least = 10 ** (digits - 1) if digits > 1 else 0
            rows = product(*(operand.values(digits) for operand in self.operands))
            yield from (row for row in rows if max(row) >= least)

    @property
    def size(self) -> float:
        """How many problems it has, or infinity if they are far too many to try.

        >>> Scope((Operand(0, 99999), Operand(0, 9)), (1, 2, 3, 4, 5)).size
        1000000
        """

        def up_to(digits: int) -> int:
            return math.prod(operand.count(digits) for operand in self.operands) if digits else 0

        if up_to(self.lengths[-1]) - up_to(self.lengths[-1] - 1) > _UNCOUNTED:
            return math.inf
        return sum(up_to(digits) - up_to(digits - 1) for digits in self.lengths)

    @property
    def words(self) -> str:
        """
        >>> Scope((Operand(0, 99999), Operand(0, 9)), (2, 3, 4)).words
        'a first operand from 0 to 99,999 and a second from 0 to 9, where the longest has 2 to 4 digits'
        """
        one, *others = self.operands
        if others and others[0] != one:
            text = f"a first operand {one.words} and a second {others[0].words}"
        else:
            text = f"operands {one.words}" if others else f"an operand {one.words}"
        if self.lengths == tuple(_lengths_of(self.operands)):
            return text
        first, last = self.lengths[0], self.lengths[-1]
        is_span = 1 < len(self.lengths) == last - first + 1
        listed = f"{first} to {last}" if is_span else " or ".join(map(str, self.lengths))
        return f"{text}, where the longest has {listed} digit{'s' * (last > 1)}"


def _lengths_of(operands: Sequence[Operand]) -> range:
    least, most = max(operand.least for operand in operands), max(operand.masked(operand.most) for operand in operands)
    return range(len(str(least)), len(str(most)) + 1)
