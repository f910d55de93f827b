"""Numbers as groups of one, two or three digits, with an id for each value.

`encode_texts` takes any problem, and `encode_columns` is its vectorised twin for sums, differences and products.
`tokenization.py` gives the same ids as a fast tokenizer.
"""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from numeral_arith.dataset_builder.digits import Digits, resized, significant, to_digits, to_strings
from numeral_arith.dataset_builder.numerals.numerals import END_OF_STEP, EOS, SYMBOLS, WITHIN_STEP, Numerals
from numeral_arith.dataset_builder.numerals.rows import GAP, Rows, Tokens, close_gaps
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.errors import InputError, shortened

BASES = (10, 100, 1000)
_PIECES = re.compile("[0-9]+|[^0-9]")
# Ids are int16.
_MAX_SYMBOLS = 30_000


@dataclass(frozen=True)
class NumeralFormat(Numerals):
    """A way to write problems as tokens.

    Args:
        base: 10, 100 or 1000: one, two or three digits to a token.
        left: Group digits from the left, with one id for each digit string, instead of from the right.
        reverse: Write the answer's tokens in reverse order.
        widths: Zero-pad the two operands to these numbers of digits, and the answer to match.
        symbols: The characters of prompts that are not in SYMBOLS. Their ids come last, so that no other id moves.
        reverse_operands: Write each operand's tokens in reverse order.
        pad_operands: Zero-pad every operand to the length of the problem's longest.
        scratchpad: Write the task's steps before the answer, each number as the answer is written.
    """

    base: int
    left: bool = False
    reverse: bool = False
    widths: tuple[int, int] | None = None
    symbols: tuple[str, ...] = ()
    reverse_operands: bool = False
    pad_operands: bool = False
    scratchpad: bool = False

    @property
    def token_digits(self) -> int:
        return len(str(self.base)) - 1

    @cached_property
    def vocabulary(self) -> tuple[str, ...]:
        """Every token's text, by id. A whole group's id is its value; the short groups of `left` come after those."""
        sizes = range(self.token_digits, 0, -1) if self.left else [self.token_digits]
        numbers = [str(value).zfill(size) for size in sizes for value in range(10**size)]
        separators = (END_OF_STEP, WITHIN_STEP) if self.scratchpad else ()
        return tuple(dict.fromkeys([*numbers, *SYMBOLS, *self.symbols, *separators]))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {text: id_ for id_, text in enumerate(self.vocabulary)}

    @property
    def numeric_ids(self) -> int:
        return self.id_of(SYMBOLS[0])

    @property
    def is_simple(self) -> bool:
        """Whether operands are written as they are, with no steps after them. `encode_columns` writes no other."""
        return not (self.reverse_operands or self.pad_operands or self.scratchpad)

    def id_of(self, symbol: str) -> int:
        return self._ids[symbol]

    def encode(self, problems: Problems, task: Task) -> Rows:
        if not (self.is_simple and task.is_done_in_columns(problems)):
            return super().encode(problems, task)
        self.check_fits(problems)
        return self.encode_columns(problems, task)

    def encode_texts(self, prompts: Iterable[str], answers: Iterable[str], answer_width: int = 0) -> Rows:
        """
        >>> NumeralFormat(1000).encode_texts(["100004+7="], ["100011"]).ids.tolist()
        [[100, 4, 1000, 7, 1003, 100, 11, 1004]]
        """
        return Rows.of(list(map(self._prompt_ids, prompts)), [self._answer_ids(text, answer_width) for text in answers])

    def padded(self, digits: str, width: int) -> str:
        """To `width` digits, and then to whole tokens."""
        return digits.zfill(width + -width % self.token_digits)

    def _prompt_ids(self, prompt: str) -> list[int]:
        ids: list[int] = []
        for piece in _PIECES.findall(prompt):
            if piece.isascii() and piece.isdecimal():
                ids += self._number_ids(piece)[:: -1 if self.reverse_operands else 1]
            elif piece in self._ids:
                ids.append(self._ids[piece])
            else:
                known = " ".join((*SYMBOLS[:4], *self.symbols))
                raise InputError(f"{shortened(prompt)!r} holds {piece!r}, but this model knows only {shortened(known)}")
        return ids

    def _answer_ids(self, answer: str, width: int) -> list[int]:
        """`answer` may start with its steps, which are not padded."""
        *pieces, number = _PIECES.findall(answer)
        ids: list[int] = []
        for piece in (*pieces, self.padded(number, width)):
            ids += self._number_ids(piece)[:: -1 if self.reverse else 1] if piece.isdecimal() else [self._ids[piece]]
        return [*ids, self.id_of(EOS)]

    def _number_ids(self, digits: str) -> list[int]:
        size, ids = self.token_digits, self._ids
        if size == 1:
            return list(map(ids.__getitem__, digits))
        if not self.left:
            digits = self.padded(digits, len(digits))
        return [ids[digits[start : start + size]] for start in range(0, len(digits), size)]

    def encode_columns(self, problems: Problems, task: Task) -> Rows:
        """The rows of `encode_texts`, for int64 operands and a task that is done on paper."""
        assert task.on_paper is not None
        a_width, b_width = self.widths or (None, None)
        digits, negative = task.on_paper.apply(problems.a, problems.b)
        answer = self._groups(digits, task.on_paper.answer_width(*self.widths) if self.widths else None)

        def symbol(text: str) -> Tokens:
            return np.full((len(problems), 1), self.id_of(text), np.int16)

        a, b = self._groups(to_digits(problems.a), a_width), self._groups(to_digits(problems.b), b_width)
        prompt = np.hstack([a, symbol(task.write(["", ""])[0]), b, symbol("=")])
        sign = np.where(negative[:, None], symbol("-"), GAP)
        ids, lengths = close_gaps(np.hstack([prompt, sign, answer[:, ::-1] if self.reverse else answer, symbol(EOS)]))
        return Rows(ids, np.count_nonzero(prompt != GAP, axis=1), lengths)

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
        texts = [text.encode() for text in self.vocabulary]
        size = max(map(len, texts[: ids.max(initial=0) + 1]))
        # The empty last entry is the one that GAP selects.
        table = np.array([*texts, b""], f"S{size}")
        return to_strings(np.ascontiguousarray(table[ids]).view(np.uint8).reshape(len(ids), ids.shape[1] * size))

    def texts(self, rows: Rows) -> tuple[pa.StringArray, pa.StringArray]:
        """The prompts and completions as text, which the tokenizer turns back into the same ids."""
        prompts = self.spell(np.where(rows.is_prompt, rows.ids, GAP))
        answers = rows.answers
        completions = self.spell(np.where(answers == self.id_of(EOS), GAP, answers))
        if self.widths or self.left or self.base == 10:
            return prompts, completions
        # A reversed or padded number stays in whole tokens, or its zeros would be lost.
        return (
            prompts if self.reverse_operands or self.pad_operands else _strip_zeros(prompts),
            completions if self.reverse else _strip_zeros(completions),
        )

    def for_tokenizer(self, prompt: str) -> str:
        return str(self.texts(self.encode_texts([prompt], ["0"]))[0][0].as_py())

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    def are_exact(self, outputs: Tokens, answers: Tokens) -> NDArray[np.bool_]:
        outputs, answers = self._without_steps(outputs), self._without_steps(answers)
        width = max(outputs.shape[1], answers.shape[1])
        padded = [np.pad(ids, ((0, 0), (0, width - ids.shape[1])), constant_values=GAP) for ids in (outputs, answers)]
        return (padded[0] == padded[1]).all(axis=1)

    def read_answers(self, answers: Tokens) -> pa.StringArray:
        """
        >>> NumeralFormat(1000, reverse=True).read_answers(np.array([[500, 234, 1, 1004], [5, 1000, 5, 1004]])).tolist()
        ['1234500', None]
        """
        answers = self._without_steps(answers)
        is_eos = answers == self.id_of(EOS)
        negative = answers[:, 0] == self.id_of("-")
        body = np.where(np.cumsum(is_eos, axis=1, dtype=np.int16) == 0, answers, GAP)
        body[negative, 0] = GAP
        valid = is_eos.any(axis=1) & (body != GAP).any(axis=1) & (body < self.numeric_ids).all(axis=1)
        body[~valid] = GAP
        digits = pc.ascii_ltrim(self.spell(body[:, ::-1] if self.reverse else body), "0")
        signed = pc.binary_join_element_wise(pc.if_else(negative, "-", ""), digits, "")
        return pc.if_else(valid, pc.if_else(pc.equal(digits, ""), "0", signed), None)

    def _without_steps(self, outputs: Tokens) -> Tokens:
        return close_gaps(np.where(self.is_step(outputs), GAP, outputs))[0] if self.scratchpad else outputs


def symbols_in(prompts: Iterable[str]) -> tuple[str, ...]:
    """The characters that a format needs beyond digits and SYMBOLS."""
    found = set("".join(prompts)) - set("0123456789") - set(SYMBOLS)
    if len(found) > _MAX_SYMBOLS:
        raise InputError(f"the prompts hold over {_MAX_SYMBOLS:,} different characters, which is the limit")
    return tuple(sorted(found))


def symbols_of(task: Task) -> tuple[str, ...]:
    """The further characters that a task's prompts need."""
    return symbols_in([task.write(["0"] * task.operand_count)])


def _strip_zeros(texts: pa.StringArray) -> pa.StringArray:
    """Drop the zeros that pad each number's leading group."""
    return pc.replace_substring_regex(texts, r"(^|[^0-9])0+([0-9])", r"\1\2")
