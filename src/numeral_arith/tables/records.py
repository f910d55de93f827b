"""Nested records as flat rows.

A field is named by its path, such as `doc.answer`. A path reaches through lists, so `choices.text` holds the text of
every choice. A list of chat messages also gives `NAME.user` and `NAME.assistant`: the last question, and its reply.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from numeral_arith.errors import InputError
from numeral_arith.tables.blocks import Block, Cell, in_batches, number_text

MAX_DEPTH = 32
Flat = dict[str, str | list[str]]

_TEXT_PARTS = ("text", "input_text", "output_text")
_THOUGHT_PARTS = ("thinking", "redacted_thinking", "reasoning")
# Log probabilities and Inspect AI's transcript hold no answer, and can be a thousand times a reply's size.
_UNREAD = re.compile(r".*logprobs|events|events_data|attachments|timelines")
_ASSISTANT = ("assistant", "model")


def record_blocks(records: Iterable[Any]) -> Iterator[Block]:
    flat = ((number, flattened(record, number)) for number, record in enumerate(records, 1))
    for numbers, rows in in_batches(((number, row) for number, row in flat if any(row.values())), _texts):
        yield block_of(numbers, rows)


def block_of(numbers: Sequence[int], rows: Sequence[Flat]) -> Block:
    names = dict.fromkeys(chain.from_iterable(rows))
    # `"response": null` in one record makes no column of its own beside `response.text` in the others.
    parents = {name[:dot] for name in names for dot, character in enumerate(name) if character == "."}
    column = partial(_column, rows)
    return Block(numbers, [name for name in names if name not in parents or any(column(name))], column)


def flattened(record: Any, number: int) -> Flat:
    """One record's fields.

    >>> flattened({"doc": {"a": 1}, "choices": [{"text": "x"}, {"text": None}], "only": [["y"]]}, 1)
    {'doc.a': '1', 'choices.text': ['x', ''], 'only': 'y'}
    """
    if not isinstance(record, dict):
        raise InputError(f"record {number} is not an object with named fields")
    if set(map(type, record.values())) == {str}:
        return record
    try:
        return _fields(record, "", 1)
    except RecursionError:
        raise InputError(f"record {number} is nested more than {MAX_DEPTH} deep, which is the limit") from None


def as_text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return number_text(value, 2 ** (np.finfo(type(value)).nmant + 1))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    # `str` refuses integers of over 4,300 digits.
    return "" if value is None else str(Decimal(value) if type(value) is int else value)


def _fields(value: Any, path: str, depth: int) -> Flat:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, list | tuple | np.ndarray):
        return _list_fields(value, path, depth)
    if not isinstance(value, dict):
        return {path: as_text(value)}
    fields: Flat = {}
    for key, item in value.items():
        name = f"{path}.{key}" if path else str(key)
        if type(item) is str:
            fields[name] = item
        elif key == "content" and value.get("role"):
            fields |= _fields(item, name, depth + 1) | {name: _said(item)}
        elif key in ("content", "parts") and _is_in_parts(item):
            fields[f"{name}.text"] = _said(item)
        elif not (isinstance(item, dict | list | np.ndarray) and _UNREAD.fullmatch(name)):
            fields |= _fields(item, name, depth + 1)
    return fields


def _list_fields(items: Any, path: str, depth: int) -> Flat:
    parts = [_fields(item, path, depth + 1) for item in items if not _is_a_thought(item)] or [{path: ""}]
    fields = parts[0]
    if len(parts) > 1:
        names = dict.fromkeys(chain.from_iterable(parts))
        fields = {name: [text for part in parts for text in _listed(part.get(name, ""))] for name in names}
    if messages := [item for item in items if isinstance(item, dict) and item.get("role")]:
        fields |= _conversation(messages, path)
    return fields


def _conversation(messages: Sequence[Mapping[str, Any]], path: str) -> Flat:
    turns = [(message["role"], _said(message.get("content", message.get("parts")))) for message in messages]
    questions = [text for role, text in turns if role == "user"]
    replies = [text for role, text in turns if role in _ASSISTANT]
    fields: Flat = {f"{path}.user": questions[-1]} if questions else {}
    if messages[-1]["role"] in _ASSISTANT:
        # Replies with no question between them are several samples.
        fields[f"{path}.assistant"] = replies[-1] if questions or len(replies) == 1 else replies
    return fields


def _said(content: Any) -> str:
    """A message's text, without the parts that are thoughts, images or calls of tools."""
    if not isinstance(content, list | np.ndarray):
        return as_text(content)
    parts = (part for part in content if isinstance(part, dict) and not _is_a_thought(part))
    return "".join(as_text(part.get("text")) for part in parts if (part.get("type") or "text") in _TEXT_PARTS)


def _is_in_parts(content: Any) -> bool:
    return isinstance(content, list | np.ndarray) and any(isinstance(part, dict) and "text" in part for part in content)


def _is_a_thought(part: Any) -> bool:
    return isinstance(part, dict) and (part.get("thought") is True or part.get("type") in _THOUGHT_PARTS)


def _listed(cell: str | list[str]) -> list[str]:
    return cell if isinstance(cell, list) else [cell]


def _texts(row: Flat) -> Collection[Any]:
    cells = row.values()
    return [text for cell in cells for text in _listed(cell)] if list in map(type, cells) else cells


def _column(rows: Sequence[Flat], name: str) -> list[Cell]:
    return [row.get(name) for row in rows]
