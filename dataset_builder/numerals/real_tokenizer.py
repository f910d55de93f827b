"""Numbers as a real tokenizer splits them. Each row is tokenized whole, so its tokens are those of running text.

A token may join the prompt's end to the answer's start, as GPT-2's `=-` does. Cutting each row wherever its tokens
allow would then tell the model the answer's sign. So with such a tokenizer, every prompt stops at its last digit, and
the model writes the `=` itself.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tokenizers import Tokenizer

from numeral_arith.dataset_builder.numerals.numerals import EOS, PAD, UNKNOWN, Numerals
from numeral_arith.dataset_builder.numerals.rows import GAP, Rows, Tokens
from numeral_arith.dataset_builder.tasks.task import SPACE
from numeral_arith.errors import InputError, shortened

OUR_SPECIAL = {token: token for token in (EOS, PAD, UNKNOWN)}
_UP_TO_THE_LAST_DIGIT = re.compile(".*[0-9]", re.DOTALL)


@dataclass(frozen=True, eq=False)
class TokenizerNumerals(Numerals):
    """
    Args:
        name: The rule, or the tokenizer's name, for messages.
        special: The tokenizer's own names for EOS, PAD and, if it has one, UNKNOWN.
        writes_equals: Whether prompts stop at their last digit.
    """

    tokenizer: Tokenizer
    name: str
    special: dict[str, str]
    writes_equals: bool = False
    is_whole: bool = False
    widths: tuple[int, int] | None = None
    symbols: tuple[str, ...] = ()
    reverse: bool = False
    is_text: bool = False

    @cached_property
    def vocabulary(self) -> tuple[str, ...]:
        by_id = {id_: token for token, id_ in self.tokenizer.get_vocab().items()}
        return tuple(by_id.get(id_, "") for id_ in range(max(by_id) + 1))

    def id_of(self, symbol: str) -> int:
        id_ = self.tokenizer.token_to_id(self.special.get(symbol, symbol))
        assert id_ is not None
        return id_

    def padded(self, digits: str, width: int) -> str:
        return digits.zfill(width)

    def for_tokenizer(self, prompt: str) -> str:
        head = self.writes_equals and _UP_TO_THE_LAST_DIGIT.match(prompt)
        return (head[0] if head else prompt).replace(SPACE, " ")

    def encode_texts(self, prompts: Iterable[str], answers: Iterable[str], answer_width: int = 0) -> Rows:
        prompts = list(prompts)
        texts = [
            prompt.replace(SPACE, " ") + answer.zfill(answer_width + answer.startswith("-"))
            for prompt, answer in zip(prompts, answers, strict=True)
        ]
        heads, rows = self._ids(list(map(self.for_tokenizer, prompts))), self._ids(texts)
        for text, head, row in zip(texts, heads, rows, strict=True):
            if row[: len(head)] != head:
                raise InputError(f"in {shortened(text)!r}, how {self.name} splits the prompt depends on the answer")
        eos = self.id_of(EOS)
        return self.rows_of(heads, [[*row[len(head) :], eos] for head, row in zip(heads, rows, strict=True)])

    def encode_prose(self, texts: Sequence[str]) -> list[list[int]]:
        return self._ids(list(texts), False)

    @property
    def start_of_prose(self) -> list[int]:
        """Many pretrained models have no first token, and most have seen a passage start on a new line."""
        return (self.is_whole and self.tokenizer.encode("\n").ids) or super().start_of_prose

    def _ids(self, texts: list[str], with_special: bool = True) -> list[list[int]]:
        rows = [row.ids for row in self.tokenizer.encode_batch_fast(texts, add_special_tokens=with_special)]
        unknown = self.id_of(UNKNOWN) if UNKNOWN in self.special else None
        for text, row in zip(texts, rows, strict=True):
            if unknown in row:
                raise InputError(f"{self.name}, as this model has it, cannot spell {shortened(text)!r}")
        return rows

    def spell(self, ids: Tokens) -> pa.StringArray:
        return pa.array(self._decoded([row[row != GAP].tolist() for row in ids]), pa.string())

    def read_answers(self, answers: Tokens) -> pa.StringArray:
        def plain(written: str) -> str:
            digits = written.removeprefix("-").lstrip("0")
            return "-" * written.startswith("-") + digits if digits else "0"

        texts = self._numbers(answers)
        return pa.array(texts if self.is_text else [written and plain(written) for written in texts], pa.string())

    def are_exact(self, outputs: Tokens, answers: Tokens) -> NDArray[np.bool_]:
        """By their text. Irregular BPE can write one number in several ways, and each is right."""
        pairs = zip(self._numbers(outputs), self._numbers(answers), strict=True)
        return np.array([output is not None and output == answer for output, answer in pairs], bool)

    def _numbers(self, answers: Tokens) -> list[str | None]:
        """Each row's answer, as written."""
        eos, size = self.id_of(EOS), len(self.vocabulary)
        bodies: list[list[int]] = [row[: row.index(eos)] if eos in row else [] for row in answers.tolist()]
        # A pretrained model may have more rows than its tokenizer has tokens, and decoding passes over those.
        texts = self._decoded([body if max(body, default=0) < size else [] for body in bodies])
        if self.is_text:
            ended = [eos in row for row in answers.tolist()]
            texts = [text.partition("=")[2] for text in texts] if self.writes_equals else texts
            return [text.strip() if has_ended else None for text, has_ended in zip(texts, ended, strict=True)]
        pattern = re.compile("[^0-9]*=" * self.writes_equals + " ?(-?) ?([0-9]+) ?")
        return [match[1] + match[2] if (match := pattern.fullmatch(text)) else None for text in texts]

    def _decoded(self, rows: Sequence[list[int]]) -> list[str]:
        return self.tokenizer.decode_batch(rows, skip_special_tokens=False)

    def stored(self) -> dict[str, Any]:
        names = ("special", "writes_equals", "is_whole", "widths", "symbols", "is_text")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def restored(cls, tokenizer: Tokenizer, stored: dict[str, Any]) -> "TokenizerNumerals":
        widths, symbols = stored.get("widths") and tuple(stored["widths"]), tuple(stored["symbols"])
        return cls(
            tokenizer,
            "the tokenizer",
            stored["special"],
            stored["writes_equals"],
            stored["is_whole"],
            widths,
            symbols,
            is_text=stored.get("is_text", False),
            **{name: stored[name] for name in ("opening", "closing", "is_chat") if name in stored},
        )
