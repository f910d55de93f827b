"""What every way of writing numbers as tokens offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from numeral_arith.dataset_builder.digits import digit_counts
from numeral_arith.dataset_builder.numerals.rows import ANSWER, STEP, Rows, Tokens
from numeral_arith.dataset_builder.numerals.token_text import digits_of
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.errors import InputError, shortened

EOS, PAD, UNKNOWN = "<eos>", "<pad>", "<unk>"
SYMBOLS = ("+", "-", "*", "=", EOS, PAD, UNKNOWN)
# In a scratchpad, what follows each step but the last, and what stands between the numbers of one step.
END_OF_STEP, WITHIN_STEP = ";", ","


class Numerals(ABC):
    # Whether the answer's tokens are written in reverse order.
    reverse: bool
    # The digits to which the two operands are zero-padded, if they are.
    widths: tuple[int, int] | None
    # The characters of prompts that are neither digits nor in SYMBOLS.
    symbols: tuple[str, ...]
    # Whether the vocabulary is a pretrained model's whole one, and not only the tokens that can occur.
    is_whole: bool = False
    # Whether the operands' tokens are written in reverse order.
    reverse_operands: bool = False
    # Whether every operand is zero-padded to the length of the problem's longest.
    pad_operands: bool = False
    # Whether the task's steps are written before the answer.
    scratchpad: bool = False
    # The radix that numbers are written in, one token a digit, if that was asked for.
    radix: int | None = None
    # Whether answers are any text, and read back as written. Otherwise they are whole numbers.
    is_text: bool = False

    @property
    def token_digits(self) -> int:
        return 1

    @property
    def is_decimal(self) -> bool:
        return True

    @property
    @abstractmethod
    def vocabulary(self) -> tuple[str, ...]:
        """Every token's name, by id."""

    @abstractmethod
    def id_of(self, symbol: str) -> int: ...

    @abstractmethod
    def padded(self, digits: str, width: int) -> str: ...

    @abstractmethod
    def encode_texts(self, prompts: Iterable[str], answers: Iterable[str], answer_width: int = 0) -> Rows:
        """Write prompts and their decimal answers as tokens."""

    def encode(self, problems: Problems, task: Task) -> Rows:
        """The one way from problems to tokens, for training, testing and `predict` alike."""
        width = self._width(task.on_paper.answer_width(*self.widths)) if task.on_paper and self.widths else 0
        outputs = list(map(self.rewritten, self._outputs(problems, task)))
        return self.encode_texts(self.prompts(problems, task), outputs, width)

    @abstractmethod
    def encode_prose(self, texts: Sequence[str]) -> list[list[int]]:
        """Ordinary text, whose numbers are never reversed or padded."""

    @property
    def start_of_prose(self) -> list[int]:
        return [self.id_of(EOS)]

    def rows_of(self, prompts: Sequence[Sequence[int]], answers: Sequence[Sequence[int]]) -> Rows:
        return Rows.of(prompts, answers, np.int16 if len(self.vocabulary) < 2**14 else np.int32)

    def rewritten(self, text: str) -> str:
        """With its numbers in this format's digits. One that would not come back as it is written is refused."""
        return text

    def _width(self, decimal_digits: int) -> int:
        return len(self.rewritten("9" * decimal_digits))

    def prompts(self, problems: Problems, task: Task) -> list[str]:
        """With their operands padded."""
        if problems.prompts is None:
            self.check_fits(problems)
            return [task.write(self._padded_operands(row)) for row in problems.rows()]
        prompts = map(self.rewritten, problems.prompts)
        return list(map(_padded_alike, prompts) if self.pad_operands else prompts)

    def _padded_operands(self, operands: Iterable[int]) -> list[str]:
        texts = [self.rewritten(str(operand)) for operand in operands]
        if self.widths:
            return list(map(self.padded, texts, map(self._width, self.widths)))
        return [text.zfill(max(map(len, texts))) for text in texts] if self.pad_operands else texts

    def _outputs(self, problems: Problems, task: Task) -> list[str]:
        """Each answer, after any steps."""
        answers: list[str] = task.answers(problems).to_pylist()
        for index, row in enumerate(problems.rows() if self.scratchpad and task.steps else ()):
            steps = task.worked(
                self._padded_operands(row) if self.is_decimal else list(map(str, row)), self.token_digits
            )
            steps[-1][-1] = answers[index]
            if self.is_text and any(END_OF_STEP in text or WITHIN_STEP in text for step in steps for text in step):
                raise InputError(
                    f"{task.noun} writes , or ; in a step or an answer, and a scratchpad needs them itself"
                )
            answers[index] = END_OF_STEP.join(map(WITHIN_STEP.join, steps))
        return answers

    @abstractmethod
    def for_tokenizer(self, prompt: str) -> str:
        """The text to give the saved tokenizer, so that it makes this prompt's tokens."""

    @abstractmethod
    def spell(self, ids: Tokens) -> pa.StringArray:
        """The text of each row's tokens."""

    @abstractmethod
    def read_answers(self, answers: Tokens) -> pa.StringArray:
        """Each generated answer as people write it. Null without an EOS, or for no number where one is wanted."""

    @abstractmethod
    def are_exact(self, outputs: Tokens, answers: Tokens) -> NDArray[np.bool_]:
        """Whether each output is its answer as written, so that a stray leading zero is wrong."""

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """What `numeral_format.json` holds."""

    @cached_property
    def digits_by_id(self) -> Ints:
        """How many digits each token has. The last entry is the one that GAP selects."""
        return np.array([*(len(digits_of(token)) for token in self.vocabulary), 0])

    def is_step(self, ids: Tokens) -> NDArray[np.bool_]:
        """Whether each token stands before the final answer of a scratchpad. That includes a prompt's tokens."""
        if not self.scratchpad:
            return np.zeros(ids.shape, bool)
        separators = np.isin(ids, [self.id_of(END_OF_STEP), self.id_of(WITHIN_STEP)])
        return np.logical_or.accumulate(separators[:, ::-1], axis=1)[:, ::-1]

    def check_fits(self, problems: Problems) -> None:
        if self.widths is None:
            return
        too_wide = (digit_counts(problems.a) > self.widths[0]) | (digit_counts(problems.b) > self.widths[1])
        if too_wide.any():
            row = too_wide.argmax()
            operands = f"{problems.a[row]} and {problems.b[row]}"
            raise InputError(
                f"the operands {shortened(operands)} do not fit this model's format, "
                f"which holds at most {self.widths[0]} and {self.widths[1]} digits"
            )

    def layout(self, rows: Rows) -> tuple[Ints, Ints]:
        """Each token's role, and its place in tokens from its number's units. Both are -1 outside a number.

        >>> from numeral_arith.dataset_builder.numerals.grouped import NumeralFormat
        >>> reversed_answers = NumeralFormat(10, reverse=True)
        >>> [part.tolist() for part in reversed_answers.layout(reversed_answers.encode_texts(["19+3="], ["22"]))]
        [[[0, 0, -1, 1, -1, -2, -2, -1]], [[1, 0, -1, 0, -1, 0, 1, -1]]]
        """
        numeric = self.digits_by_id[rows.ids] > 0

        def before(flags: np.ndarray) -> Ints:
            """How many flagged tokens stand directly before each."""
            positions = np.arange(flags.shape[1])
            return positions - np.maximum.accumulate(np.where(flags, -1, positions), axis=1) - 1

        from_start, from_end = before(numeric), before(numeric[:, ::-1])[:, ::-1]
        written = np.where(self.is_step(rows.ids), STEP, ANSWER)
        roles = np.where(rows.is_answer, written, np.cumsum(from_start == 0, axis=1) - 1)
        is_reversed = np.where(rows.is_answer, self.reverse, self.reverse_operands)
        return np.where(numeric, roles, -1), np.where(is_reversed, from_start, from_end)


def _padded_alike(prompt: str) -> str:
    """
    >>> _padded_alike("7.5+123=")
    '007.5+123='
    """
    whole_part = "(?<![0-9])(?<![0-9][.])[0-9]+"
    width = max(map(len, re.findall(whole_part, prompt)), default=0)
    return re.sub(whole_part, lambda number: number[0].zfill(width), prompt)
