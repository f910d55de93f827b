"""Numbers as groups of one, two or three digits, or as the digits of any radix, with an id for each value.

`encode_texts` takes any problem, and `encode_columns` is its vectorised twin for sums, differences and products.
`tokenization.py` gives the same ids as a fast tokenizer.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from numeral_arith.dataset_builder.digits import Digits, resized, significant, to_digits, to_strings
from numeral_arith.dataset_builder.numerals.numerals import END_OF_STEP, EOS, SYMBOLS, WITHIN_STEP, Numerals
from numeral_arith.dataset_builder.numerals.radix import from_radix, to_radix
from numeral_arith.dataset_builder.numerals.rows import GAP, Rows, Tokens, close_gaps
from numeral_arith.dataset_builder.problems import NUMBER, Problems
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.errors import InputError, shortened

BASES = (10, 100, 1000)
_DIGITS = re.compile("[0-9]+")
_PIECES = re.compile("[0-9]+|[^0-9]")
_PIECES_WITHOUT_LEADING_ZEROS = re.compile("[1-9][0-9]*|[^1-9]")
_LEADING_ZERO = re.compile("(?<![0-9])0[0-9]")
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
        radix: Write numbers in this radix instead, one token a digit.
        is_text: Answers are any text. A decimal is then one number, and is reversed whole.
    """

    base: int
    left: bool = False
    reverse: bool = False
    widths: tuple[int, int] | None = None
    symbols: tuple[str, ...] = ()
    reverse_operands: bool = False
    pad_operands: bool = False
    scratchpad: bool = False
    radix: int | None = None
    is_text: bool = False

    @property
    def token_digits(self) -> int:
        """The characters in a numeric token's name."""
        return len(str((self.radix or self.base) - 1))

    @property
    def is_decimal(self) -> bool:
        return self.radix in (None, 10**self.token_digits)

    @cached_property
    def vocabulary(self) -> tuple[str, ...]:
        """Every token's text, by id. A whole group's id is its value; the short groups of `left` come after those."""
        # Without ids for short groups, 1234 and 123004 would collide from the left, and so would 3.5 and 3.05.
        sizes = range(self.token_digits, 0, -1) if self.left else [self.token_digits]
        numbers = [str(value).zfill(size) for size in sizes for value in range(self.radix or 10**size)]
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
        if not (self.is_simple and self.is_decimal and task.is_done_in_columns(problems)):
            return super().encode(problems, task)
        self.check_fits(problems)
        return self.encode_columns(problems, task)

    def rewritten(self, text: str) -> str:
        if not self.is_decimal and re.search(r"[0-9]\.[0-9]|(?<![0-9])0[0-9]", text):
            raise InputError(
                f"{shortened(text)!r} has a decimal point or a leading zero, which radix {self.radix} lacks"
            )
        if self.token_digits > 1 and not self.left and _LEADING_ZERO.search(text):
            raise InputError(
                f"{shortened(text)!r} has a leading zero, which base {self.radix or self.base} loses; "
                "add --left, or use a --digit_rule such as right3"
            )
        if self.is_decimal:
            return text
        return _DIGITS.sub(lambda number: to_radix(number[0], self.numeric_ids), text)

    def encode_texts(self, prompts: Iterable[str], answers: Iterable[str], answer_width: int = 0) -> Rows:
        """
        >>> NumeralFormat(1000).encode_texts(["100004+7="], ["100011"]).ids.tolist()
        [[100, 4, 1000, 7, 1003, 100, 11, 1004]]
        """
        eos = self.id_of(EOS)
        return Rows.of(
            [self._ids_of(prompt, self.reverse_operands) for prompt in prompts],
            [[*self._ids_of(self._padded_answer(text, answer_width), self.reverse), eos] for text in answers],
        )

    def encode_prose(self, texts: Sequence[str]) -> list[list[int]]:
        """A number's leading zeros are a token each, or 007 could not be told from 7."""
        pieces = _PIECES if self.left else _PIECES_WITHOUT_LEADING_ZEROS
        return [[id_ for piece in pieces.findall(text) for id_ in self._ids_of(piece, False)] for text in texts]

    def padded(self, digits: str, width: int) -> str:
        """To `width` digits, and then to whole tokens."""
        return digits.zfill(width + -width % self.token_digits)

    def _padded_answer(self, text: str, width: int) -> str:
        """It may start with a sign, or with its steps, which are not padded."""
        if not width:
            return text
        before = text.rstrip("0123456789")
        return before + self.padded(text[len(before) :], width)

    def _ids_of(self, text: str, reverse: bool) -> list[int]:
        ids: list[int] = []
        for piece in _PIECES.findall(text):
            if piece.isascii() and piece.isdecimal():
                ids += self._number_ids(piece)[:: -1 if reverse and not self.is_text else 1]
            elif piece in self._ids:
                ids.append(self._ids[piece])
            else:
                known = " ".join((*SYMBOLS[:4], *self.symbols))
                raise InputError(f"{shortened(text)!r} holds {piece!r}, but this model knows only {shortened(known)}")
        return self._with_numbers_reversed(ids) if reverse and self.is_text else ids

    def _with_numbers_reversed(self, ids: list[int]) -> list[int]:
        """Doing it twice changes nothing."""
        numeric, point = self.numeric_ids, self._ids.get(".")
        shape = "".join("0" if token < numeric else "." if token == point else " " for token in ids)
        for start, stop in (number.span() for number in NUMBER.finditer(shape)):
            ids[start:stop] = ids[start:stop][::-1]
        return ids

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
        if self.widths or self.left or self.token_digits == 1 or not self.is_decimal:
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
        if self.is_text or not self.is_decimal:
            return pa.array(list(map(self._read, answers.tolist())), pa.string())
        is_eos = answers == self.id_of(EOS)
        negative = answers[:, 0] == self.id_of("-")
        body = np.where(np.cumsum(is_eos, axis=1, dtype=np.int16) == 0, answers, GAP)
        body[negative, 0] = GAP
        valid = is_eos.any(axis=1) & (body != GAP).any(axis=1) & (body < self.numeric_ids).all(axis=1)
        body[~valid] = GAP
        digits = pc.ascii_ltrim(self.spell(body[:, ::-1] if self.reverse else body), "0")
        signed = pc.binary_join_element_wise(pc.if_else(negative, "-", ""), digits, "")
        return pc.if_else(valid, pc.if_else(pc.equal(digits, ""), "0", signed), None)

    def _read(self, output: list[int]) -> str | None:
        if self.id_of(EOS) not in output:
            return None
        ids = output[: output.index(self.id_of(EOS))]
        text = "".join(self.vocabulary[id_] for id_ in (self._with_numbers_reversed(ids) if self.reverse else ids))
        if not (self.is_text or re.fullmatch("-?[0-9]+", text)):
            return None
        if self.is_decimal and (self.left or self.token_digits == 1):
            return text
        return _DIGITS.sub(lambda number: from_radix(number[0], self.numeric_ids), text)

    def _without_steps(self, outputs: Tokens) -> Tokens:
        return close_gaps(np.where(self.is_step(outputs), GAP, outputs))[0] if self.scratchpad else outputs


def symbols_in(texts: Iterable[str]) -> tuple[str, ...]:
    """The characters that a format needs beyond digits and SYMBOLS."""
    found = set("".join(texts)) - set("0123456789") - set(SYMBOLS)
    if len(found) > _MAX_SYMBOLS:
        raise InputError(f"the text holds over {_MAX_SYMBOLS:,} different characters, which is the limit")
    return tuple(sorted(found))


def _strip_zeros(texts: pa.StringArray) -> pa.StringArray:
    """Drop the zeros that pad each number's leading group."""
    return pc.replace_substring_regex(texts, r"(^|[^0-9])0+([0-9])", r"\1\2")
