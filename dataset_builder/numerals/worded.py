"""Problems as questions to a language model that keeps its tokenizer, through its chat template if it has one.

Replies are read as `score` reads them, so that a model is judged alike before and after it has learnt our form.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from numeral_arith.dataset_builder.numerals.numerals import EOS
from numeral_arith.dataset_builder.numerals.real_tokenizer import TokenizerNumerals
from numeral_arith.dataset_builder.numerals.rows import GAP, Rows, Tokens
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.phrasing import CLOSING, OPENING, exchanges_of, phrased
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.errors import InputError, first_line
from numeral_arith.replies.answer_text import AMBIGUOUS, AnswerReader, marked_text
from numeral_arith.tables.texts import Message

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerFast

_QUESTION, _REPLY = "QUESTION", "REPLY"


@dataclass(frozen=True, eq=False)
class WordedNumerals(TokenizerNumerals):
    """EOS is the token that ends the model's turn."""

    # What stands before a question, and between it and the reply.
    opening: str = OPENING
    closing: str = CLOSING
    is_chat: bool = False

    def encode(self, problems: Problems, task: Task) -> Rows:
        return self.encode_exchanges(exchanges_of(problems, task))

    def encode_texts(self, prompts: Iterable[str], answers: Iterable[str], answer_width: int = 0) -> Rows:
        return self.encode_exchanges(list(map(phrased, prompts, answers)))

    def encode_exchanges(self, exchanges: Sequence[tuple[str, str]]) -> Rows:
        contexts = [self.context(question) for question, _ in exchanges]
        heads, replies = self.continued(contexts, [" " * (not self.is_chat) + reply for _, reply in exchanges])
        return self.rows_of(heads, [[*reply, self.id_of(EOS)] for reply in replies])

    def context(self, question: str) -> str:
        return self.opening + question + self.closing

    def continued(self, contexts: list[str], texts: list[str]) -> tuple[list[list[int]], list[list[int]]]:
        """The ids of each context as a prompt, and of the text after it. A template writes its own first token."""
        joined = [context + text for context, text in zip(contexts, texts, strict=True)]
        heads, rows = self._ids(contexts, not self.is_chat), self._ids(joined, not self.is_chat)
        return heads, [
            row[len(head) :] if row[: len(head)] == head else self._ids([text], False)[0]
            for head, row, text in zip(heads, rows, texts, strict=True)
        ]

    def for_tokenizer(self, prompt: str) -> str:
        """For a chat model, the user's message."""
        question = phrased(prompt, "")[0]
        return question if self.is_chat else self.context(question)

    def read_answers(self, answers: Tokens) -> pa.StringArray:
        return pa.array(self._numbers(answers), pa.string())

    def _numbers(self, answers: Tokens) -> list[str | None]:
        eos = self.id_of(EOS)
        replies = self._decoded([row[(row != GAP) & (row != eos)].tolist() for row in answers])
        has_ended: NDArray[np.bool_] = np.asarray((answers == eos).any(axis=1))
        return list(map(self._answer_in, replies, has_ended.tolist()))

    def _answer_in(self, reply: str, has_ended: bool) -> str | None:
        if not self.is_chat:
            # A model that only continues text has answered when its line ends.
            reply, line_end, _ = reply.lstrip().partition("\n")
            has_ended = has_ended or bool(line_end)
        if not has_ended:
            return None
        if self.is_text:
            found: str | None = (marked_text(reply)[0] or reply.rpartition("= ")[2]).strip().removesuffix(".")
        else:
            found = AnswerReader()(reply)
        return None if found == AMBIGUOUS else found

    def layout(self, rows: Rows) -> NoReturn:
        raise InputError("in a worded problem, a digit has no fixed role or place; train with --worded false for this")

    def stored(self) -> dict[str, Any]:
        return super().stored() | {name: getattr(self, name) for name in ("opening", "closing", "is_chat")}


def worded(numerals: TokenizerNumerals, tokenizer: "PreTrainedTokenizerFast") -> WordedNumerals:
    """The template is written out once, so that a run's rows stay the same even if it holds the date."""
    fields = {name: getattr(numerals, name) for name in ("tokenizer", "name", "special", "is_whole", "is_text")}
    if not tokenizer.chat_template:
        return WordedNumerals(**fields)
    question = Message("user", _QUESTION)
    opening, found, closing = chat_text(tokenizer, [question]).rpartition(_QUESTION)
    if not found:
        raise InputError(f"the chat template of {numerals.name} leaves the question out; add --worded false")
    after = chat_text(tokenizer, [question, Message("assistant", _REPLY)]).rpartition(_REPLY)[2].lstrip()
    ends = [token for token in tokenizer.get_added_vocab() if token.strip() and after.startswith(token)]
    fields["special"] = numerals.special | {EOS: max(ends, key=len, default=numerals.special[EOS])}
    return WordedNumerals(**fields, opening=opening, closing=closing, is_chat=True)


def chat_text(tokenizer: "PreTrainedTokenizerFast", messages: Sequence[Message]) -> str:
    """After a message that is not the model's own, the text ends where its reply starts."""
    try:
        text = tokenizer.apply_chat_template(
            [message._asdict() for message in messages],
            tokenize=False,
            add_generation_prompt=messages[-1].role != "assistant",
            enable_thinking=False,
        )
    except Exception as error:  # A template may raise anything.
        raise InputError(f"the chat template refuses a conversation: {first_line(error)}") from None
    return str(text)
