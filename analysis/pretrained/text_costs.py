"""`probe --corpus`: the tokens that a text's numbers take, by their kind, and what other digit rules would take."""

import re
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm.auto import tqdm

from numeral_arith.errors import InputError
from numeral_arith.tables.texts import read_documents, texts_in

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

# Digits a token. The side that groups start from does not change their number.
GROUP_SIZES = (1, 2, 3)

_MONTH = r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t?ember|t|ober)?\b\.?"
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?", r"[12]\d{3}"
_WHOLE = r"(?<![A-Za-z_])(?>\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d++)"
_AMOUNT, _CURRENCY = r"\d++(?:[.,]\d++){0,6}", "[$\u20ac\u00a3\u00a5\u20b9]"
# The first that fits a number is its kind.
_KINDS = {
    "dates": rf"(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d"
    rf"|{_MONTH} (?:{_DAY},? {_YEAR}|{_YEAR}|{_DAY})|{_DAY} {_MONTH}(?: {_YEAR})?)(?![.,]?\d)",
    "prices": rf"{_CURRENCY} ?{_AMOUNT}|{_AMOUNT} ?(?:\u20ac|(?:USD|EUR|GBP|dollars?|euros?|cents?)\b)",
    "decimals": rf"{_WHOLE}\.\d++(?!\.\d)",
    "whole numbers": rf"{_WHOLE}(?![.:]\d|[A-Za-z_])",
    "other": r"\d++(?:[.:]\d++)*+",
}
_NUMBER = re.compile(rf"(?=[\dADFJMNOS]|{_CURRENCY})(?:{'|'.join(f'({own})' for own in _KINDS.values())})", re.ASCII)
_DIGITS = re.compile("[0-9]+")


def text_costs(tokenizer: "PreTrainedTokenizerBase", path: Path, is_rule: bool) -> dict[str, Any]:
    """A number's tokens are those that hold its digits. A bare rule has no words, and so no `tokens` in all."""
    if not tokenizer.is_fast:
        raise InputError("--corpus needs a fast tokenizer; give its tokenizer.json, tiktoken or SentencePiece file")
    written = tokenizer.backend_tokenizer.decode_batch([[number] for number in range(_id_count(tokenizer))])
    has_digit = np.array([bool(_DIGITS.search(text)) for text in written])
    # A token such as " 12" holds a space too, which would need a token of its own beside plain groups.
    names = tokenizer.convert_ids_to_tokens(list(range(len(written))))
    has_more = has_digit & [not re.fullmatch("(?:##)?[0-9]+|<0x3[0-9]>", name or "") for name in names]
    kinds, totals = [Counter[str]() for _ in _KINDS], Counter[str]()
    with tqdm(desc="Reading", unit="B", unit_scale=True, leave=False, disable=None, delay=1) as bar:
        for text in chain.from_iterable(map(texts_in, read_documents(path))):
            encoded = tokenizer(text, add_special_tokens=False, verbose=False).encodings[0]
            ids, size = np.array(encoded.ids, np.int64), len(text.encode())
            totals.update(bytes=size, tokens=len(ids), shared=int(has_more[ids].sum()))
            numbers = list(_NUMBER.finditer(text))
            starts = np.array([start for start, _ in encoded.offsets], np.int64)[has_digit[ids]]
            owners = np.searchsorted([number.end() for number in numbers], starts, "right")
            for number, tokens in zip(numbers, np.bincount(owners, minlength=len(numbers)).tolist(), strict=False):
                _count(kinds[(number.lastindex or 0) - 1], number[0], tokens)
            bar.update(size)
    if not totals["bytes"]:
        raise InputError(f"{path} holds no text")
    every = sum(kinds, Counter[str]())
    columns = ("numbers", "digits", "tokens", *(f"groups_of_{size}" for size in GROUP_SIZES))
    rest = totals["tokens"] - every["tokens"] + totals["shared"]
    return {
        "bytes": totals["bytes"],
        "tokens": None if is_rule else totals["tokens"],
        "tokens_with": None if is_rule else {name: rest + every[name] for name in columns[3:]},
        "kinds": [
            {"kind": kind} | {name: own[name] for name in columns}
            for kind, own in zip([*_KINDS, "all"], [*kinds, every], strict=True)
        ],
    }


def _id_count(tokenizer: "PreTrainedTokenizerBase") -> int:
    """Ranks may have gaps."""
    return int(max(tokenizer.get_vocab().values())) + 1


def _count(tally: Counter[str], number: str, tokens: int) -> None:
    runs = list(map(len, _DIGITS.findall(number)))
    tally.update(numbers=1, digits=sum(runs), tokens=tokens)
    tally.update({f"groups_of_{size}": sum(-(-run // size) for run in runs) for size in GROUP_SIZES})
