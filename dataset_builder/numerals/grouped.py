"""How numbers become tokens, and tokens become numbers again.

This is the only code that makes a prompt, for training, testing and `predict` alike, and the only code that reads a
model's answer. It works on whole arrays; `tokenization.py` gives the same ids from text.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from numeral_arith.dataset_builder.digits import Digits, digit_counts, resized, significant, to_digits, to_strings
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.dataset_builder.tasks.columns import Operation
from numeral_arith.errors import InputError, unknown

BASES = (10, 100, 1000)
EOS, PAD, UNKNOWN = "<eos>", "<pad>", "<unk>"
SYMBOLS = ("+", "-", "*", "=", EOS, PAD, UNKNOWN)
# The label of a position that carries no loss.
IGNORE = -100
# Fills the unused slots of a token matrix.
GAP = -1

Tokens = NDArray[np.int16]


@dataclass(frozen=True)
class Rows:
    """Problems written as `a op b = answer EOS`, one to a row, with GAP after the end."""

    ids: Tokens
    prompt_lengths: Ints
    lengths: Ints

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Rows":
        return Rows(self.ids[rows], self.prompt_lengths[rows], self.lengths[rows])

    @property
    def is_prompt(self) -> NDArray[np.bool_]:
        return np.arange(self.ids.shape[1]) < self.prompt_lengths[:, None]

    @property
    def is_answer(self) -> NDArray[np.bool_]:
        """The answer and its EOS."""
        return ~self.is_prompt & (self.ids != GAP)

    @property
    def answers(self) -> Tokens:
        """The answers with their EOS, moved to the start of their rows."""
        return close_gaps(np.where(self.is_prompt, GAP, self.ids))[0]


def close_gaps(ids: Tokens) -> tuple[Tokens, Ints]:
    """Move each row's tokens to its start. Also return how many each row has."""
    used = ids != GAP
    lengths = np.count_nonzero(used, axis=1)
    closed = np.full((len(ids), lengths.max(initial=1)), GAP, np.int16)
    closed[np.arange(closed.shape[1]) < lengths[:, None]] = ids[used]
    return closed, lengths


@dataclass(frozen=True)
class NumeralFormat:
    """A way to write problems as tokens.

    Args:
        base: 10, 100 or 1000: one, two or three digits to a token.
        left: Group digits from the left, with one id for each digit string, instead of from the right.
        reverse: Write the answer's tokens in reverse order.
        widths: Zero-pad the two operands to these numbers of digits, and the answer to match.
    """

    base: int
    left: bool = False
    reverse: bool = False
    widths: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if self.base not in BASES:
            raise unknown("base", str(self.base), map(str, BASES))

    @property
    def token_digits(self) -> int:
        return len(str(self.base)) - 1

    @cached_property
    def vocabulary(self) -> tuple[str, ...]:
        """Every token's text, by id. A whole group's id is its value; the short groups of `left` come after those."""
        sizes = range(self.token_digits, 0, -1) if self.left else [self.token_digits]
        return tuple(str(value).zfill(size) for size in sizes for value in range(10**size)) + SYMBOLS

    @property
    def numeric_ids(self) -> int:
        return len(self.vocabulary) - len(SYMBOLS)

    def id_of(self, symbol: str) -> int:
        return self.numeric_ids + SYMBOLS.index(symbol)

    def encode(self, problems: Problems, operation: Operation) -> Rows:
        """Write problems and their answers as tokens.

        >>> from numeral_arith.dataset_builder.tasks.columns import OPERATIONS
        >>> problem = Problems(np.array([100004]), np.array([7]))
        >>> NumeralFormat(1000).encode(problem, OPERATIONS["add"]).ids.tolist()
        [[100, 4, 1000, 7, 1003, 100, 11, 1004]]
        """
        self.check_fits(problems)
        a_width, b_width = self.widths or (None, None)
        digits, negative = operation.apply(problems.a, problems.b)
        answer = self._groups(digits, operation.answer_width(*self.widths) if self.widths else None)

        def symbol(text: str) -> Tokens:
            return np.full((len(problems), 1), self.id_of(text), np.int16)

        a, b = self._groups(to_digits(problems.a), a_width), self._groups(to_digits(problems.b), b_width)
        prompt = np.hstack([a, symbol(operation.symbol), b, symbol("=")])
        sign = np.where(negative[:, None], symbol("-"), GAP)
        ids, lengths = close_gaps(np.hstack([prompt, sign, answer[:, ::-1] if self.reverse else answer, symbol(EOS)]))
        return Rows(ids, np.count_nonzero(prompt != GAP, axis=1), lengths)

    def check_fits(self, problems: Problems) -> None:
        if self.widths is None:
            return
        too_wide = (digit_counts(problems.a) > self.widths[0]) | (digit_counts(problems.b) > self.widths[1])
        if too_wide.any():
            row = too_wide.argmax()
            raise InputError(
                f"the operands {problems.a[row]} and {problems.b[row]} do not fit this model's format, "
                f"which holds at most {self.widths[0]} and {self.widths[1]} digits"
            )

    def _groups(self, digits: Digits, width: int | None) -> Tokens:
        """Each number's tokens, most significant first, with GAP in the slots that it does not need."""
        size = self.token_digits
        count = -(-(width or digits.shape[1]) // size)
        lengths = np.full(len(digits), count * size) if width else significant(digits)
        digits = resized(digits, count * size)
        # Grouping from the left is grouping from the right after zeros have filled the last group.
        missing = -lengths % size if self.left else np.zeros_like(lengths)
        for shift in range(1, size):
            moved = missing == shift
            digits[moved] = np.roll(digits[moved], shift, axis=1)
        groups = digits[:, ::size].copy()
        for place in range(1, size):
            groups += digits[:, place::size] * 10**place
        if self.left:
            first_id = np.cumsum([0, *(10**short for short in range(size, 1, -1))])
            groups[:, 0] = groups[:, 0] // 10**missing + first_id[missing]
        groups[np.arange(count) * size >= lengths[:, None]] = GAP
        return groups[:, ::-1]

    def spell(self, ids: Tokens) -> pa.StringArray:
        """Join the text of each row's tokens, exactly as the vocabulary has it."""
        ids = ids[:, : np.flatnonzero((ids != GAP).any(axis=0)).max(initial=0) + 1]
        size = max(len(text) for text in self.vocabulary[: ids.max(initial=0) + 1])
        # The empty last entry is the one that GAP selects.
        table = np.array([*self.vocabulary, ""], f"S{size}")
        return to_strings(np.ascontiguousarray(table[ids]).view(np.uint8).reshape(len(ids), ids.shape[1] * size))

    def texts(self, rows: Rows) -> tuple[pa.StringArray, pa.StringArray]:
        """The prompts and completions as text, which the tokenizer turns back into the same ids."""
        prompts = self.spell(np.where(rows.is_prompt, rows.ids, GAP))
        answers = rows.answers
        completions = self.spell(np.where(answers == self.id_of(EOS), GAP, answers))
        if self.widths or self.left or self.base == 10:
            return prompts, completions
        # A reversed answer stays in whole tokens, or its zeros would be lost.
        return _strip_zeros(prompts), completions if self.reverse else _strip_zeros(completions)

    def read_answers(self, answers: Tokens) -> pa.StringArray:
        """The decimal string of each generated answer, or null unless it is `[-] number EOS`.

        >>> NumeralFormat(1000, reverse=True).read_answers(np.array([[500, 234, 1, 1004], [5, 1000, 5, 1004]])).tolist()
        ['1234500', None]
        """
        is_eos = answers == self.id_of(EOS)
        negative = answers[:, 0] == self.id_of("-")
        body = np.where(np.cumsum(is_eos, axis=1, dtype=np.int16) == 0, answers, GAP)
        body[negative, 0] = GAP
        valid = is_eos.any(axis=1) & (body != GAP).any(axis=1) & (body < self.numeric_ids).all(axis=1)
        body[~valid] = GAP
        digits = pc.ascii_ltrim(self.spell(body[:, ::-1] if self.reverse else body), "0")
        signed = pc.binary_join_element_wise(pc.if_else(negative, "-", ""), digits, "")
        return pc.if_else(valid, pc.if_else(pc.equal(digits, ""), "0", signed), None)


def _strip_zeros(texts: pa.StringArray) -> pa.StringArray:
    """Drop the zeros that pad each number's leading group."""
    return pc.replace_substring_regex(texts, r"\b0+([0-9])", r"\1")
