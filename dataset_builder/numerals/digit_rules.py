r"""A digit rule, such as `\p{N}{1,3}` or `right3`, as a tokenizer with one token for each piece that it can cut."""

import random
import re
from collections.abc import Sequence

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from numeral_arith.dataset_builder.numerals.numerals import SYMBOLS, UNKNOWN
from numeral_arith.errors import InputError, first_line, shortened

LONGEST_PIECE = 4
NAMED_RULE = re.compile("(left|right)[ _-]?([0-9]{1,3})", re.IGNORECASE)


def from_the_right(size: int, start: str = "") -> str:
    r"""Matches each group of a number but its last. Splitting after each match groups from the right.

    The usual `\p{N}{1,3}(?=(\p{N}{3})*\b)` reads to the number's end for every group, which is quadratic. This looks
    ahead only at the number's start, to size the first group. Whole groups then follow by themselves, and from the
    left in a number at whose start the assertion `start` fails.
    """
    first = rf"{start}(?<!\p{{N}})\p{{N}}{{1,{size}}}(?=(?:\p{{N}}{{{size}}})++(?!\p{{N}}))"
    return rf"{first}|\p{{N}}{{{size}}}(?=\p{{N}})"


def rule_tokenizer(rule: str, symbols: Sequence[str] = ()) -> Tokenizer:
    r"""The rule may be a pre-tokenizer's whole pattern. Whatever is not a digit is a token by itself.

    >>> [rule_tokenizer(rule).encode("31415+9=").tokens for rule in (r"\p{N}{1,3}", "right3")]
    [['314', '15', '+', '9', '='], ['31', '415', '+', '9', '=']]
    """
    pattern = _compiled(rule)
    splitter = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(pattern, "isolated"), pre_tokenizers.Split(Regex("[^0-9]"), "isolated")]
    )
    pieces = {piece for number in _numbers() for piece, _ in splitter.pre_tokenize_str(number)}
    if max(map(len, pieces)) > LONGEST_PIECE:
        raise _too_long(rule, pattern)
    tokens = dict.fromkeys([*sorted(pieces, key=lambda piece: (-len(piece), piece)), *SYMBOLS, *symbols])
    tokenizer = Tokenizer(models.WordLevel({token: id_ for id_, token in enumerate(tokens)}, UNKNOWN))
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoders.Fuse()
    return tokenizer


def _compiled(rule: str) -> Regex:
    pattern = rule
    if named := NAMED_RULE.fullmatch(rule):
        if not 1 <= (size := int(named[2])) <= LONGEST_PIECE:
            raise InputError(f"the digit rule {rule} is impossible: a group has 1 to {LONGEST_PIECE} digits")
        pattern = from_the_right(size) if named[1].lower() == "right" else rf"\p{{N}}{{1,{size}}}"
    try:
        return Regex(pattern)
    except Exception as error:  # The library raises nothing narrower.
        reason = first_line(error).removeprefix("Oniguruma error: ")
        raise InputError(f"the digit rule '{shortened(rule)}' is not a valid regular expression: {reason}") from None


def _numbers() -> list[str]:
    """Every short string of digits, and longer ones for the pieces that occur only inside a number."""
    short = [str(value).zfill(size) for size in range(1, LONGEST_PIECE + 1) for value in range(10**size)]
    chance = random.Random(0)
    return short + ["".join(chance.choices("0123456789", k=length)) for length in range(5, 25) for _ in range(10)]


def _too_long(rule: str, pattern: Regex) -> InputError:
    number, shown = "31415926535", f"the digit rule '{shortened(rule)}'"
    if [piece for piece, _ in pre_tokenizers.Split(pattern, "removed").pre_tokenize_str(number)] == [number]:
        return InputError(rf"{shown} matches nothing in {number}; write one like right3, or '\p{{N}}{{1,3}}' in quotes")
    if re.search(r"[0-9]\}\+", rule):
        return InputError(f"{shown} has `}}+`, which the tokenizers library reads as one or more; remove that +")
    return InputError(
        f"{shown} leaves pieces of over {LONGEST_PIECE} digits, too many for a token each; "
        "if BPE splits them further, give the trained tokenizer instead"
    )
