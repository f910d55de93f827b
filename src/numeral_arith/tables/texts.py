"""A file of ordinary text: plain, or a table with a column `text` or chat `messages`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from numeral_arith.errors import InputError
from numeral_arith.files import open_text
from numeral_arith.tables.blocks import Block, Cell
from numeral_arith.tables.names import key, listed, named_like
from numeral_arith.tables.reading import read_blocks

_TABLES = (".jsonl", ".ndjson", ".json", ".parquet", ".csv", ".tsv", ".xlsx")
_TEXT_COLUMNS = ("text", "content")
_CHARACTERS_AT_ONCE = 100_000


class Message(NamedTuple):
    role: str
    content: str


Conversation = tuple[Message, ...]
Document = str | Conversation


def read_documents(path: Path) -> Iterator[Document]:
    """Each row of a table, or a plain text in pieces that end with a line."""
    try:
        yield from _rows(path) if path.suffix.lower() in _TABLES else _pieces(path)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def texts_in(document: Document) -> list[str]:
    return [document] if isinstance(document, str) else [message.content for message in document if message.content]


def _rows(path: Path) -> Iterator[Document]:
    for block in read_blocks(path, lambda names: not set(_TEXT_COLUMNS).isdisjoint(map(key, names))):
        chats = [name.removesuffix("role") for name in block.names if name.endswith(".role")]
        chat = next((name for name in chats if f"{name}content" in block.names), None)
        column = next((name for name in named_like(_TEXT_COLUMNS, block.names) if name != f"{chat}content"), None)
        if not (chat or column):
            raise InputError(f"it has no column `text` or `messages`. {listed(block.names)}")
        cells = (_column(block, name) for name in (chat and f"{chat}role", chat and f"{chat}content", column))
        for roles, contents, texts in zip(*cells, strict=True):
            if any(roles):
                yield tuple(map(Message, (role.strip().lower() for role in roles), contents))
            else:
                yield from filter(None, texts)


def _column(block: Block, name: str | None) -> list[list[str]]:
    cells: Sequence[Cell] = block.column(name) if name else [None] * len(block)
    # JSON can hold half a character, which no tokenizer takes.
    return [
        [text.encode(errors="replace").decode() for text in (cell if isinstance(cell, list) else [cell or ""])]
        for cell in cells
    ]


def _pieces(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as file, open_text(file) as text:
            while piece := "".join(text.readlines(_CHARACTERS_AT_ONCE)):
                if "\0" in piece:
                    raise InputError("it is not plain text; unpack it, or save it as UTF-8")
                yield piece
    except UnicodeError:
        raise InputError("its encoding changes partway through; save it as UTF-8") from None
