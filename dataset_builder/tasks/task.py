"""A task: how a problem is written, and the function that answers it."""

import numbers
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa

from numeral_arith.dataset_builder.digits import to_decimals
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.columns import OnPaper
from numeral_arith.errors import InputError, first_line, shortened

MAX_ANSWER_DIGITS = 10_000
MAX_STEP_DIGITS = 100_000
# A space that separates two numbers is a token. Other spaces are dropped.
SPACE = "\u2581"
_TOO_LARGE = 10**MAX_ANSWER_DIGITS

# A scratchpad: the numbers of each step. The last of them all is the answer.
Steps = Iterable[tuple[int, ...]]


@dataclass(frozen=True)
class Task:
    name: str
    noun: str
    # With `{}` for each operand. None for a file's problems, if they are not all written alike.
    prompt: str | None
    # None where the answers come from a file, or the user's code has not been asked for.
    solve: Callable[..., int] | None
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

    def is_done_in_columns(self, problems: Problems) -> bool:
        are_short = all(column.dtype == np.int64 for column in problems.operands)
        return bool(self.on_paper and problems.answers is None and are_short)

    def solved(self, problems: Problems) -> Problems:
        """With their answers, unless column arithmetic will give those faster than they can be stored."""
        if problems.answers is not None or self.is_done_in_columns(problems):
            return problems
        if self.solve is None:
            raise InputError(
                f"these problems need your function {self.noun}, and opening a run never imports code; "
                f"name it with --task FILE.py:{self.noun}"
            )
        return replace(problems, answers=np.array(list(map(self.answer, problems.rows())), object))

    def answer(self, operands: Sequence[int]) -> str:
        """`solve`'s result as a decimal string, or one line on what went wrong."""
        assert self.solve is not None
        with self._explaining(operands):
            return _decimal(self.solve(*operands))

    def worked(self, operands: Sequence[str], token_digits: int) -> list[list[str]]:
        """The numbers of each step as decimal strings, or one line on what went wrong."""
        assert self.steps is not None
        steps, digits = [], 0
        with self._explaining(operands):
            for step in self.steps(operands, token_digits):
                steps.append([_decimal(number, "yielded") for number in step])
                if (digits := digits + sum(map(len, steps[-1]))) > MAX_STEP_DIGITS:
                    raise _Unusable(f"has over {MAX_STEP_DIGITS:,} digits in its steps, which is the limit")
        return steps

    @contextmanager
    def _explaining(self, operands: Sequence[int | str]) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            fault = error if isinstance(error, _Unusable) else f"raised {type(error).__name__}: {first_line(error)}"
            raise InputError(f"{self.noun}({shortened(', '.join(map(str, operands)))}) {fault}") from None


class _Unusable(Exception):
    """What is wrong with a value that a task gave."""


def _decimal(value: object, verb: str = "returned") -> str:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        rule = "a task returns an int" if verb == "returned" else "a step is an int, or a tuple of them"
        raise _Unusable(f"{verb} {shortened(repr(value))}, a {type(value).__name__}; {rule}")
    if abs(int(value)) >= _TOO_LARGE:
        raise _Unusable(f"has over {MAX_ANSWER_DIGITS:,} digits, which is the limit for an answer")
    # `str` refuses integers of over 4,300 digits.
    return str(Decimal(int(value)))


def as_prompt(text: str) -> str:
    """A problem as a model reads it: without spaces, and with = at its end.

    >>> as_prompt(" max(3, 4) "), as_prompt("12 34 =") == f"12{SPACE}34="
    ('max(3,4)=', True)
    """
    text = "".join(re.sub(r"(?<=[0-9}])\s+(?=[0-9{])", SPACE, text).split())
    return text if text.endswith("=") else f"{text}="
