"""Read a reply whose reference is no whole number. The reader sees the reference's kind and length, never its value.

A decimal or a fraction is found as a whole number is. The other kinds are looked for in the marked answer, or else in
the whole reply, which must hold one truth value, one list, or no more words than the reference.
"""

import re
from decimal import Decimal
from typing import Literal

from numeral_arith.metrics.per_row import tidy, value_in
from numeral_arith.replies.answer_text import AMBIGUOUS, AnswerReader, marked_text, number_in, picked
from numeral_arith.replies.reply_text import first_turn, without_tokens
from numeral_arith.tables.numbers import MINUS, decimal

Kind = Literal["number", "truth", "list", "text"]

# Each pair is yes and then no.
_TRUTHS = (("True", "False"), ("yes", "no"))
# "No" also begins "no idea", so it must stand alone.
TRUTH = re.compile(r"(?i)(not |n['\u2019]t )?[*_]{0,3}+\b(?:(true|yes)\b|false\b|no\b(?! \w))")
_ITEM = r"-?\d++(?:[./]\d++)?"
_NUMBERS = rf"{_ITEM}(?:(?:,? and |[,;] ?| ){_ITEM})++"
_LIST = re.compile(rf"\[(?:{_NUMBERS}|{_ITEM})\]|(?<![\d.]){_NUMBERS}")
_FRACTION = re.compile(r"(?<![\d}])\\[dt]?frac\{(-?\d++)\}\{(\d++)\}|(?<![\d.])(\d++) / (\d++)")
_IN_THREES = re.compile(r"\d++|\d{1,3}(?:(?:,|\{,\})\d{3})++")
_DECIMALS_OR_DENOMINATOR = re.compile(r"(?:[./]\d++)?")
_SMALL = re.compile(r"(?:\.\d++)?[eE]-\d{1,3}")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
# A problem in symbols that a reply repeats before its only "=", as in "parity(12) = even".
_RESTATED = re.compile(r"\A\s*+(?:\w++(?=\())?(?=[^=]*?\d)[^=\nA-Za-z]++(?<= )= (?=[^=]*+\Z)")
_LATEX = re.compile(r"\\(?:text|math)[a-z]*+\{([^{}]*+)\}|\\[()\[\]]|\\left|\\right")


def kind_of(reference: str) -> Kind:
    """
    >>> [kind_of(text) for text in ("-5/6", "yes", "2 2 3", "is odd")]
    ['number', 'truth', 'list', 'text']
    """
    if value_in(reference) is not None:
        return "number"
    if any(reference in pair for pair in _TRUTHS):
        return "truth"
    return "list" if re.fullmatch(rf"{_ITEM}(?: {_ITEM})++", reference) else "text"


def read_like(reference: str, reply: str, reader: AnswerReader) -> str | None:
    r"""The reply's answer as `plain` writes it, None if it has none of the reference's kind, or AMBIGUOUS.

    >>> [read_like(*pair, AnswerReader()) for pair in (("1/2", r"So $\frac{5}{6}$."), ("True", "No, it is less."))]
    ['5/6', 'False']
    """
    reply = picked(reader.pattern, reply) if reader.pattern else reply
    if reader.strict:
        return tidy(reply.lower()) or None
    reply, kind = without_tokens(reply).translate(_FULL_WIDTH), kind_of(reference)
    if kind == "number":
        found = number_in(_with_slashes(reply), ())
        return any_value(found) if isinstance(found, re.Match) else found
    turn = first_turn(reply)
    if turn is None:
        return AMBIGUOUS
    marked, is_enclosed = marked_text(turn)
    if marked == AMBIGUOUS:
        return AMBIGUOUS
    if kind == "truth":
        return _truth_in(marked or turn, reference)
    stated = marked or (turn if "=" in reference else _RESTATED.sub("", turn))
    if kind == "list":
        return _list_in(stated)
    text = plain(stated)
    return text or None if is_enclosed or len(text.split()) <= len(reference.split()) else AMBIGUOUS


def plain(text: str) -> str:
    r"""Without case, Markdown, LaTeX's dress or a full stop.

    >>> plain("**Even.**"), plain(r"$\dfrac{1}{2}$"), plain("[2, 2, 3]")
    ('even', '1/2', '2 2 3')
    """
    text = re.sub(f"[{MINUS}]", "-", _with_slashes(_LATEX.sub(r"\1", text.translate(_FULL_WIDTH)))).lower()
    return tidy(text.lstrip(" \t\r\n*_`$\"'").rstrip(" \t\r\n*_`$\"'.") or text)


def any_value(number: re.Match[str]) -> str | None:
    """A match of NUMBER as a whole number, a decimal or a fraction. Here 3,75 and 1 1/2 are in doubt."""
    sign, point, digits, tail = number.groups()
    if not _IN_THREES.fullmatch(digits) or re.search(r"[, ]\d", tail):
        return AMBIGUOUS
    if not point and digits.isdecimal() and _SMALL.fullmatch(tail):
        return tidy("-" * bool(sign) + f"{Decimal(digits + tail):f}")
    if point == "." and not tail:
        digits, tail = "0", f".{digits}"
    elif point or not _DECIMALS_OR_DENOMINATOR.fullmatch(tail):
        return None
    return tidy("-" * bool(sign) + decimal(False, digits) + tail)


def _with_slashes(text: str) -> str:
    return _FRACTION.sub(r"\1\3/\2\4", text)


def _truth_in(text: str, reference: str) -> str | None:
    words = TRUTH.findall(text)
    values = {bool(yes) for _, yes in words}
    if len(values) > 1 or any(denial for denial, _ in words):
        return AMBIGUOUS
    yes, no = next(pair for pair in _TRUTHS if reference in pair)
    return (yes if values.pop() else no) if values else None


def _list_in(text: str) -> str | None:
    text = plain(text)
    if re.fullmatch(_ITEM, text):
        return text
    lists = {tidy(" ".join(re.findall(_ITEM, found))) for found in _LIST.findall(text)}
    if len(lists) == 1:
        return lists.pop()
    return AMBIGUOUS if re.search(r"\d", text) else None
