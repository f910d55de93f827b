"""Problems, before any choice of tokens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from numeral_arith.dataset_builder.digits import INT64_DIGITS, digit_counts
from numeral_arith.dataset_builder.randomness import Ints

Texts = NDArray[np.object_]
_SIGNED_NUMBER = re.compile("((?<![0-9)])-?[0-9]+|[0-9]+)")


@dataclass(frozen=True)
class Problems:
    # A column for each operand: int64 where that holds them, and otherwise Python's integers.
    operands: tuple[Ints, ...]
    # Decimal strings, unless the task's column arithmetic is to work them out.
    answers: Texts | None = None
    # A file's own text, in place of operands.
    prompts: Texts | None = None

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], count: int) -> "Problems":
        columns = list(zip(*rows, strict=True)) or [()] * count
        return cls(
            tuple(np.array(own, np.int64 if max(own, default=0) < 10**INT64_DIGITS else object) for own in columns)
        )

    @classmethod
    def written(cls, prompts: Sequence[str], answers: Sequence[str]) -> "Problems":
        return cls((), np.array(answers, object), np.array(prompts, object))

    @classmethod
    def join(cls, parts: Sequence["Problems"]) -> "Problems":
        """For problems that are operands alone."""
        return cls(tuple(map(np.concatenate, zip(*(part.operands for part in parts), strict=True))))

    def __len__(self) -> int:
        return len(self.operands[0] if self.prompts is None else self.prompts)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Problems":
        answers, prompts = (None if texts is None else texts[rows] for texts in (self.answers, self.prompts))
        return Problems(tuple(column[rows] for column in self.operands), answers, prompts)

    @property
    def a(self) -> Ints:
        return self.operands[0]

    @property
    def b(self) -> Ints:
        return self.operands[1]

    def rows(self) -> list[tuple[int, ...]]:
        return list(zip(*(column.tolist() for column in self.operands), strict=True))

    def digits(self) -> tuple[Ints, Ints]:
        """The length of each first operand, and of the longest other one, or 0 if there is none."""
        if self.prompts is None:
            first, *others = map(digit_counts, self.operands)
            return first, np.maximum.reduce([np.zeros_like(first), *others])
        lengths = [[len(number) for number in re.findall("[0-9]+", prompt)] or [0] for prompt in self.prompts]
        pairs = np.array([(own[0], max(own[1:], default=0)) for own in lengths], np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]

    def longest(self) -> int:
        return int(np.maximum(*self.digits()).max(initial=0))


def in_any_order(prompt: str) -> str:
    """The same text for a prompt and all its mirrors: those with the same numbers in another order.

    >>> in_any_order("7*-5=") == in_any_order("-5*7=") != in_any_order("-7*5=")
    True
    """
    pieces = _SIGNED_NUMBER.split(prompt)
    return "\0".join([*pieces[::2], *sorted(pieces[1::2])])


def operand_names(count: int) -> list[str]:
    """
    >>> operand_names(28)[:3], operand_names(28)[-3:]
    (['a', 'b', 'c'], ['z', 'operand27', 'operand28'])
    """
    return [chr(ord("a") + index) if index < 26 else f"operand{index + 1}" for index in range(count)]
