"""Ordinary text as rows of tokens: for training beside the problems, and for measuring bits per byte."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from numeral_arith.dataset_builder.numerals.numerals import EOS, Numerals
from numeral_arith.dataset_builder.numerals.real_tokenizer import TokenizerNumerals
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.numerals.worded import WordedNumerals, chat_text
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.errors import InputError, shortened, unknown
from numeral_arith.tables.texts import Document
from numeral_arith.trainer_scripts.plain.teacher_forcing import teacher_forced
from numeral_arith.trainer_scripts.runs.row_order import RowOrder

logger = logging.getLogger(__name__)

_BLOCK_ROWS = 2**10
_ROLES = ("system", "developer", "user", "assistant", "tool")


class Continuation(NamedTuple):
    """One row. The loss falls on `text`, and on the end of the turn if it `ends`."""

    text: str
    # A conversation so far, as its template writes it. Prose has none.
    context: str = ""
    ends: bool = False


def continuations_of(
    passages: Sequence[Document], tokenizer: PreTrainedTokenizerFast | None, most_tokens: int
) -> list[Continuation]:
    """One for each piece of prose, and for each of the assistant's turns that fits. Conversations need `tokenizer`."""
    rows = [Continuation(passage) for passage in passages if isinstance(passage, str)]
    if tokenizer is None:
        return rows
    conversations = [passage for passage in passages if not isinstance(passage, str)]
    for role in sorted({message.role for messages in conversations for message in messages} - set(_ROLES)):
        raise unknown("role in the text's messages", role, _ROLES)
    turns = [
        Continuation(message.content, chat_text(tokenizer, messages[:index]), True)
        for messages in conversations
        for index, message in enumerate(messages)
        if message.role == "assistant" and message.content and index and messages[index - 1].role != "assistant"
    ]
    lengths = [len(tokenizer.backend_tokenizer.encode(turn.context + turn.text)) for turn in turns]
    rows += [turn for turn, length in zip(turns, lengths, strict=True) if length < most_tokens]
    if too_long := sum(length >= most_tokens for length in lengths):
        logger.warning("%d of %d replies lie beyond token %d, and are left out", too_long, len(turns), most_tokens)
    if not rows:
        raise InputError("the text has too few replies of the role `assistant` to train on some and hold some out")
    return rows


def encode(rows: Sequence[Continuation], numerals: Numerals) -> Rows:
    start, eos = numerals.start_of_prose, numerals.id_of(EOS)
    heads, bodies = [start] * len(rows), numerals.encode_prose([row.text for row in rows])
    if turns := [index for index, row in enumerate(rows) if row.context]:
        assert isinstance(numerals, WordedNumerals)
        pairs = numerals.continued([rows[index].context for index in turns], [rows[index].text for index in turns])
        for index, head, body in zip(turns, *pairs, strict=True):
            heads[index], bodies[index] = head, body
    return numerals.rows_of(heads, [body + [eos] * row.ends for body, row in zip(bodies, rows, strict=True)])


def bits_per_byte(model: PreTrainedModel, rows: Sequence[Continuation], numerals: Numerals) -> float:
    """Unlike a loss per token, this can be compared between tokenizers."""
    losses = teacher_forced(model, encode(rows, numerals)).losses
    return float(np.nansum(losses, dtype=np.float64) / math.log(2) / bytes_in(rows))


def check_lossless(rows: Sequence[Continuation], numerals: Numerals) -> None:
    """A tokenizer that drops case or spaces has less to predict, and so seems to need fewer bits."""
    if not isinstance(numerals, TokenizerNumerals):
        return
    texts = [row.text for row in rows]
    decoded = numerals.tokenizer.decode_batch(numerals.encode_prose(texts), skip_special_tokens=False)
    if changed := [text for text, own in zip(texts, decoded, strict=True) if text.strip() != own.strip()]:
        logger.warning(
            "Bits per byte will be too low, since %s loses part of %d of the %d held-out passages, such as %r",
            *(numerals.name, len(changed), len(texts), shortened(changed[0])),
        )


def bytes_in(rows: Sequence[Continuation]) -> int:
    return sum(len(row.text.encode()) for row in rows)


@dataclass(frozen=True)
class TextGroup:
    """A mixture's group of ordinary text. It is shuffled anew for each pass."""

    rows: Sequence[Continuation]
    numerals: Numerals
    order: RowOrder
    share: float
    # Its characters for each problem that trains.
    characters: float

    @property
    def rows_for_a_problem(self) -> float:
        return self.characters * len(self.rows) / sum(len(row.text) for row in self.rows)

    def blocks(self, place: int) -> Iterator[tuple[Rows, Ints]]:
        size = len(self.rows)
        for number in count(place // size):
            order = self.order.epoch(number, size)
            for start in range(max(0, place - number * size), size, _BLOCK_ROWS):
                indices = order[start : start + _BLOCK_ROWS]
                places = number * size + start + np.arange(len(indices))
                yield encode([self.rows[index] for index in indices], self.numerals), places
