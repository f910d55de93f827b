"""A task: how a problem is written, and the function that answers it."""

import numbers
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from random import Random
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from numeral_arith.dataset_builder.digits import to_decimals
from numeral_arith.dataset_builder.problems import Example, Problems
from numeral_arith.dataset_builder.tasks.columns import OnPaper
from numeral_arith.errors import InputError, first_line, shortened

# What a user's task is called in a config name starts with this.
PREFIX = "own-"
MAX_ANSWER_DIGITS = 10_000
MAX_STEP_DIGITS = 100_000
# In formats 1 and 2, the token for a space between two numbers. They dropped other spaces.
SPACE = "\u2581"
_TOO_LARGE = 10**MAX_ANSWER_DIGITS

# A scratchpad: the numbers of each step. The last of them all is the answer.
Steps = Iterable[tuple[int, ...]]


@dataclass(frozen=True)
class Task:
    name: str
    noun: str
    # With `{}` for each operand. None where problems are text, and not all written alike.
    prompt: str | None
    # None where the answers come from a file, or the user's code has not been asked for.
    solve: Callable[..., Any] | None
    # Column arithmetic: the vectorised twin of `solve`, and what carries and subtasks are read from.
    on_paper: OnPaper | None = None
    takes_zero: bool = True
    may_be_negative: bool = True
    # Whether the order of the operands makes no difference to the answer.
    commutes: bool = False
    # For a user's task: hashes of its files, and of its answers to a fixed sample of problems.
    source_hash: str = ""
    answers_hash: str = ""
    # Given the operands as the prompt has them, padding included, and the digits in a token.
    steps: Callable[[Sequence[str], int], Steps] | None = None
    # Whether the second operand always has one digit.
    by_one_digit: bool = False
    # In place of operands and `solve`: given a generator and `longest`, a prompt, its answer and perhaps its group.
    draw: Callable[[Random, int], Any] | None = None
    longest: int = 1
    # Whether a reply is right, where being the answer's text is not the only way.
    check: Callable[[str, Example], Any] | None = None
    # Whether `solve` gives anything but an int.
    answers_in_text: bool = False
    # The tasks of a mixture.
    parts: tuple["Task", ...] = ()

    @property
    def group(self) -> str:
        """What its problems are called among others: a built-in task's name, or that of the user's function."""
        return self.noun if self.name.startswith(PREFIX) else self.name

    @property
    def operand_count(self) -> int:
        return (self.prompt or "").count("{}")

    @property
    def example(self) -> str:
        return self.write([12 + 11 * index for index in range(self.operand_count)]).removesuffix("=")

    def write(self, operands: Sequence[int | str]) -> str:
        pieces = (self.prompt or "").split("{}")
        return "".join(f"{piece}{operand}" for piece, operand in zip(pieces, [*operands, ""], strict=True))

    def prompts(self, problems: Problems) -> list[str]:
        """As a person writes them, without padding."""
        return list(map(self.write, problems.rows()) if problems.prompts is None else problems.prompts)

    def answers(self, problems: Problems) -> pa.StringArray:
        if self.on_paper and self.is_done_in_columns(problems):
            return to_decimals(*self.on_paper.apply(problems.a, problems.b))
        return pa.array(self.solved(problems).answers, pa.string())

    def written(self, problems: Problems) -> Problems:
        written = Problems.written(self.prompts(problems), self.answers(problems).to_pylist())
        return replace(written, split=problems.split)

    def is_done_in_columns(self, problems: Problems) -> bool:
        are_short = all(column.dtype == np.int64 for column in problems.operands)
        return bool(self.on_paper and problems.answers is None and are_short)

    def solved(self, problems: Problems) -> Problems:
        """With their answers, unless column arithmetic will give those faster than they can be stored."""
        if problems.answers is not None or self.is_done_in_columns(problems):
            return problems
        if self.solve is None:
            self.needs_code()
        return replace(problems, answers=np.array(list(map(self.answer, problems.rows())), object))

    def needs_code(self, *_: object) -> NoReturn:
        raise InputError(
            f"these problems need your function {self.noun}, and opening a run never imports code; "
            f"name it with --task FILE.py:{self.noun}"
        )

    def answer(self, operands: Sequence[int]) -> str:
        """`solve`'s result as text, or one line on what went wrong."""
        assert self.solve is not None
        with self._explaining(operands):
            value = self.solve(*operands)
            text = as_text(value)
            if not (self.answers_in_text or is_whole(value)):
                raise _Unusable(
                    f"returned {shortened(repr(value))}, though its other answers are ints; return one kind"
                )
            return text

    def drawn(self, rng: Random) -> Example:
        assert self.draw is not None
        with self._explaining(["rng"]):
            value = self.draw(rng, self.longest)
            if not (isinstance(value, tuple | list) and len(value) in (2, 3) and isinstance(value[0], str)):
                raise _Unusable(
                    f"returned {shortened(repr(value))}; return (prompt, answer) or (prompt, answer, group)"
                )
            return Example(as_prompt(value[0]), as_text(value[1]), str(value[2]) if value[2:] else "")

    def examples(self, problems: Problems) -> list[Example]:
        groups = [""] * len(problems) if problems.groups is None else problems.groups
        operands = problems.rows() or [()] * len(problems)
        return list(map(Example, self.prompts(problems), self.answers(problems).to_pylist(), groups, operands))

    def accepts(self, reply: str | None, example: Example) -> bool:
        assert self.check is not None
        with self._explaining([repr(reply), repr(example.prompt)], ".check"):
            verdict = reply is not None and self.check(reply, example)
            if not isinstance(verdict, bool | np.bool_):
                raise _Unusable(f"returned {shortened(repr(verdict))}; return True or False")
            return bool(verdict)

    def worked(self, operands: Sequence[str], token_digits: int) -> list[list[str]]:
        """The numbers of each step as text, or one line on what went wrong."""
        assert self.steps is not None
        steps, digits = [], 0
        with self._explaining(operands):
            for step in self.steps(operands, token_digits):
                steps.append([as_text(number, "yielded") for number in step])
                if self.answers_hash and not self.answers_in_text:
                    for text in (text for text in steps[-1] if not text.removeprefix("-").isdecimal()):
                        raise _Unusable(f"yielded {shortened(text)!r}, though its answers are ints; return text too")
                if (digits := digits + sum(map(len, steps[-1]))) > MAX_STEP_DIGITS:
                    raise _Unusable(f"has over {MAX_STEP_DIGITS:,} digits in its steps, which is the limit")
        return steps

    @contextmanager
    def _explaining(self, operands: Sequence[int | str], part: str = "") -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            if isinstance(error, InputError) and not self.answers_hash:
                raise
            fault = error if isinstance(error, _Unusable) else f"raised {type(error).__name__}: {first_line(error)}"
            raise InputError(f"{self.noun}{part}({shortened(', '.join(map(str, operands)))}) {fault}") from None


class _Unusable(Exception):
    """What is wrong with a value that a task gave."""


def is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def as_text(value: Any, verb: str = "returned") -> str:
    """
    >>> [as_text(value) for value in (7, "even", Decimal("3.50"), Fraction(10, 12), True, [2, 2, 3])]
    ['7', 'even', '3.50', '5/6', 'True', '2 2 3']
    """
    if is_whole(value):
        # `str` refuses integers of over 4,300 digits.
        text = str(Decimal(int(value))) if abs(int(value)) < _TOO_LARGE else None
    elif isinstance(value, list):
        text = " ".join(as_text(item, verb) for item in value)
    elif isinstance(value, Decimal):
        text = f"{value:f}"
    elif isinstance(value, str | Fraction | bool | np.bool_):
        text = str(value)
    else:
        raise _Unusable(
            f"{verb} {shortened(repr(value))}, a {type(value).__name__}; an answer or a step is an int, a str, "
            "a Decimal, a Fraction, a bool or a list of those"
        )
    if text is None or len(text) > MAX_ANSWER_DIGITS + 1:
        raise _Unusable(f"has over {MAX_ANSWER_DIGITS:,} digits, which is the limit for an answer")
    return text


def as_prompt(text: str) -> str:
    """A problem as a model reads it: as it is written, and then =, which tells the model that it has ended.

    >>> as_prompt(" What is 3 plus 4? "), as_prompt("12 34 =")
    ('What is 3 plus 4?=', '12 34 =')
    """
    text = text.strip()
    return text if text.endswith("=") else f"{text}="


def without_spaces(prompt: str) -> str:
    """
    >>> without_spaces("max(3, 4) ="), without_spaces("12 34=") == f"12{SPACE}34="
    ('max(3,4)=', True)
    """
    return "".join(re.sub(r"(?<=[0-9}])\s+(?=[0-9{])", SPACE, prompt).split())
