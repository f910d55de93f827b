"""Wrong answers, grouped by where they first go wrong."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from numeral_arith.dataset_builder.numerals.numerals import Numerals
from numeral_arith.dataset_builder.problems import Example
from numeral_arith.dataset_builder.tasks.task import as_prompt

_WHOLE_NUMBER = re.compile("-?[0-9]+")


@dataclass(frozen=True)
class Find:
    """A problem that `predict` answers wrongly."""

    example: Example
    prediction: str | None
    cause: str

    @property
    def problem(self) -> str:
        """As one types it."""
        prompt = self.example.prompt
        return prompt[:-1] if as_prompt(prompt[:-1]) == prompt else prompt

    def as_row(self) -> dict[str, Any]:
        answers = {"answer": self.example.answer, "prediction": self.prediction}
        return {"problem": self.problem, **answers, "cause": self.cause}


def size_of(prompt: str) -> tuple[int, int, str]:
    """The shorter of two problems is the smaller, and then the one with smaller digits."""
    return len(prompt), sum(prompt.encode()), prompt


def by_cause(finds: Iterable[Find]) -> dict[str, list[Find]]:
    """The smallest first, within a cause and among the causes."""
    groups = defaultdict(list)
    for find in sorted(finds, key=lambda find: size_of(find.example.prompt)):
        groups[find.cause].append(find)
    return dict(groups)


def smallest(finds: Iterable[Find], count: int) -> list[Find]:
    """The smallest of each cause, then the second smallest of each, and so on."""
    return [find for turn in zip_longest(*by_cause(finds).values()) for find in turn if find][:count]


def cause_of(row: Mapping[str, Any], numerals: Numerals) -> str:
    """For a wrong row of a `predictions_table`."""
    answer, prediction = row["answer"], row["prediction"]
    if row.get("first_wrong_step"):
        return f"first wrong at step {row['first_wrong_step']}"
    if prediction is None:
        return "no answer"
    if not (_WHOLE_NUMBER.fullmatch(answer) and _WHOLE_NUMBER.fullmatch(prediction)):
        return f"first wrong at character {_agreeing(answer, prediction) + 1}"
    if answer.startswith("-") != prediction.startswith("-"):
        return "wrong sign"
    return _wrong_place(answer.removeprefix("-"), prediction.removeprefix("-"), numerals)


def _wrong_place(answer: str, prediction: str, numerals: Numerals) -> str:
    """In the order that the model writes, and in its radix.

    >>> from numeral_arith.dataset_builder.numerals.grouped import NumeralFormat
    >>> _wrong_place("1091", "991", NumeralFormat(10, reverse=True)), _wrong_place("1091", "991", NumeralFormat(10))
    ('first wrong at place 2', 'too few digits')
    """
    size = 1
    if not numerals.is_decimal:
        size, answer, prediction = numerals.token_digits, numerals.rewritten(answer), numerals.rewritten(prediction)
    width = max(len(answer), len(prediction))
    if numerals.widths and not numerals.is_text:
        answer, prediction = answer.zfill(width), prediction.zfill(width)
    if numerals.reverse:
        agreeing = _agreeing(answer[::-1], prediction[::-1])
        if agreeing < min(len(answer), len(prediction)):
            return f"first wrong at place {agreeing // size}"
    if len(answer) != len(prediction):
        return "too few digits" if len(prediction) < len(answer) else "too many digits"
    return f"first wrong at place {(width - 1 - _agreeing(answer, prediction)) // size}"


def _agreeing(first: str, second: str) -> int:
    """How many characters they start alike with."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))
