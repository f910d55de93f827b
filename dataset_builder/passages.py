"""Ordinary text, cut into passages of which some are held out. Cuts go by bytes, so every tokenizer gets the same."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from numeral_arith.dataset_builder.randomness import make_key
from numeral_arith.dataset_builder.tasks.task import SPACE
from numeral_arith.errors import InputError
from numeral_arith.tables.texts import Document, read_documents, texts_in

_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Cutting:
    passage_bytes: int
    # A tenth of the text is held out, or about this many characters if that is less.
    most_held_out: int
    # Otherwise each message is a text like any other.
    keeps_conversations: bool = False


# With a token for each character, a passage fits the positions of a built-in model.
FOR_OUR_TOKENS = Cutting(72, 2**16)
FOR_A_LANGUAGE_MODEL = Cutting(512, 2**15)


@dataclass(frozen=True)
class Passages:
    train: list[Document]
    held_out: list[Document]

    def texts(self) -> list[str]:
        return [text for passage in (*self.train, *self.held_out) for text in texts_in(passage)]


@lru_cache(maxsize=1)
def passages_in(path: str, content_hash: str | None, cutting: Cutting) -> Passages:
    """Passages are held out by their content, so that no copy of one trains."""
    passages = cut(read_documents(Path(path)), cutting)
    distinct = sorted(set(passages), key=make_key)
    if len(distinct) < 2:
        raise InputError(f"{path} holds too little text to train on some and hold some out")
    ends = np.cumsum([sum(map(len, texts_in(passage))) for passage in distinct])
    count = np.searchsorted(ends[:-2], min(cutting.most_held_out, _HELD_OUT_SHARE * ends[-1])) + 1
    held_out = set(distinct[:count])
    return Passages([passage for passage in passages if passage not in held_out], distinct[:count])


def cut(documents: Iterable[Document], cutting: Cutting) -> list[Document]:
    r"""Before a space where there is one, and never inside a character.

    >>> cut(["One two\r\nthree fourteen"], Cutting(8, 0))
    ['One two', '\nthree', ' fourtee', 'n']
    """
    most = b"(?s:.{1,%d})" % cutting.passage_bytes
    pattern = re.compile(most + rb"(?=\s|\Z)|" + most + rb"(?![\x80-\xbf])")
    passages: list[Document] = []
    for document in documents:
        if cutting.keeps_conversations and not isinstance(document, str):
            passages.append(document)
            continue
        for text in texts_in(document):
            plain = re.sub("\r\n?", "\n", text).replace(SPACE, " ").strip()
            passages += [piece.decode() for piece in pattern.findall(plain.encode()) if piece.strip()]
    return passages
