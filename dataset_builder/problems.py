"""Problems, before any choice of tokens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from numeral_arith.dataset_builder.digits import INT64_DIGITS, digit_counts
from numeral_arith.dataset_builder.randomness import Ints

Texts = NDArray[np.object_]
NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)*")
_SIGNED_NUMBER = re.compile(f"((?:(?<![0-9)])-)?{NUMBER.pattern})")


class Example(NamedTuple):
    """One problem, as it is written."""

    prompt: str
    answer: str
    group: str = ""
    operands: tuple[int, ...] = ()


@dataclass(frozen=True)
class Problems:
    """Examples, as columns. Integer arithmetic keeps only the operands, and its task writes the rest when asked."""

    # A column for each operand: int64 where that holds them, and otherwise Python's integers.
    operands: tuple[Ints, ...]
    answers: Texts | None = None
    prompts: Texts | None = None
    groups: Texts | None = None
    # A format with wordings keeps some of them for each held-out split.
    split: str = "train"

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
    def of_examples(cls, examples: Sequence[Example]) -> "Problems":
        prompts, answers, groups = (np.array([one[field] for one in examples], object) for field in range(3))
        return cls((), answers, prompts, groups if any(groups) else None)

    @classmethod
    def join(cls, parts: Sequence["Problems"]) -> "Problems":
        """Of the texts, it keeps those that every part has."""
        operands = tuple(map(np.concatenate, zip(*(part.operands for part in parts), strict=True)))
        columns = zip(*((part.answers, part.prompts, part.groups) for part in parts), strict=True)
        answers, prompts, groups = (
            None if any(own is None for own in column) else np.concatenate(column) for column in columns
        )
        return cls(operands, answers, prompts, groups, parts[0].split)

    def __len__(self) -> int:
        return len(self.operands[0] if self.prompts is None else self.prompts)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Problems":
        texts = self.answers, self.prompts, self.groups
        answers, prompts, groups = (None if own is None else own[rows] for own in texts)
        return Problems(tuple(column[rows] for column in self.operands), answers, prompts, groups, self.split)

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
        lengths = [
            [len(number) - number.count(".") for number in NUMBER.findall(prompt)] or [0] for prompt in self.prompts
        ]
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
