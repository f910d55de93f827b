r"""Find the integer that a model's text gives as its answer. The reader never sees the true answer.

1. Drop thoughts, special tokens, and questions that the model went on to ask itself.
2. Take a marked answer: the last `<answer>`, `\boxed{}` or `\fbox{}`, `####`, or "the answer is", in that order.
3. Otherwise take the last number, unless the text gives reason to doubt it. The answer is then ambiguous.
4. A number that the text denies, as in "it is not 35", is ambiguous too. So is one that is joined to a word
   outside ASCII, which may have held its sign.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Final

from numeral_arith.replies.reply_text import own_turn, without_tokens
from numeral_arith.tables.numbers import CURRENCY, MINUS, NUMBER, decimal, read_stated, spelt_out, value_of

AMBIGUOUS: Final = "?"
# A number, no number, or AMBIGUOUS.
_Found = re.Match[str] | str | None

_BARE = re.compile(r"\s*+([-+]?)([0-9]++)\s*+")
# A spreadsheet may write -65 as (65) or 65-, and a thousand as 1.000.
_SPREADSHEETS_OWN = re.compile(r"\s*+(?:\(\$?\d[\d,.]*+\)|\d[\d,.]*+-|-?[1-9]\d{0,2}\.\d{3})\s*+")
_DIGIT = re.compile(r"\d")

# Markdown, LaTeX, quotes and currencies around a number.
_DRESSING = rf"[ \t*_`\"'{{(\[{CURRENCY}]"
_DRESS = rf"(?:{_DRESSING}|\\(?:text|math)[a-z]*+|\\)*+"
_RESULT_SIGNS = ("=", ":", "=>", "->", "\u2192", "\u662f", "\u4e3a", "\u4e8e", "\u5f97", "\uff1a")
_RESULT_WORDS = (
    *("is", "are", "was", "were", "be", "it's", "that's", "equal", "equals", "give", "gives", "give us", "gives us"),
    *("get", "gets", "got", "make", "makes", "yield", "yields", "obtain", "leaves", "has", "have", "total", "totals"),
    *("results in", "resulting in", "so", "thus", "therefore", "hence"),
    *(f"{word} to" for word in ("equal", "up", "out", "comes", "amounts", "evaluates", "simplifies")),
    *(f"{word} of" for word in ("total", "sum", "result", "product", "difference")),
)
# This reads backwards from a number, so that it is tried in one place only.
_GIVES_RESULT = re.compile(
    rf"(?:{_DRESSING}|\\|[a-z]*(?:txet|htam)\\)*+"
    rf"(?:\n|\s*+(?:{'|'.join(_RESULT_SIGNS)[::-1]}|,?(?:{'|'.join(_RESULT_WORDS)[::-1]})(?![a-z])))"
)
_DASH = re.compile(f"[{MINUS}]")
_SIGN_WORDS = ("- ", "minus ", "negative ", "\u8d1f")
_SPELT_SIGN = re.compile(rf"(?i)(?:{'|'.join(_SIGN_WORDS)})(?<![\w-]negative )(?=[*$]{{0,2}}\d)")
_ONLY_DIGITS = re.compile(r"[\d ,]++")
_OPERATOR = rf"(?:[+*/x\u00d7\u00b7\u00f7{MINUS}]|\\times|\\cdot|plus|minus|times|multiplied by|divided by)"

_TAGGED = re.compile(r"(?is)<(?:final_)?answer>((?:(?!</?(?:final_)?answer>).)*+)")
_BOX = r"\\(?:boxed|fbox|framebox)\s*+\{"
_NO_BRACE = rf"[^{{}}\\]++|(?!{_BOX})\\"
# A box ends with its brace or at the next box, and may hold braces six deep.
_BOXED = re.compile(_BOX + "(" + rf"(?:{_NO_BRACE}|\{{" * 6 + rf"(?:{_NO_BRACE})*+" + r"\}?)*+" * 6 + ")")
# A Markdown heading, such as "#### 2. Add the tens", is no answer.
_HASHES = re.compile(rf"(?<!#)####[ \t]*+(?=[{MINUS}{CURRENCY}*]{{0,3}}\d)(?!\**+\d++[.)] ++\S)")
# A pattern that starts with a choice of letters is searched for much faster than one that first looks around.
_PHRASE = re.compile(
    r"[Aa\u7b54](?:(?i:nswer)(?:(?<!\w.{6})|(?<=(?i:final_).{6}))|(?<=\u7b54)\u6848|(?<=A)(?<!\S.)(?![*_]*+ \w))"
    r"(?:(?P<firm>[*_]*+ (?i:is|would be|should be)|(?<=\u6848)[\u662f\u4e3a])[*_]*+[:\uff1a]?|[*_\"']*+ ?[:=\uff1a])"
    rf"[*_]*+\s*+(?!1[.)] )(?P<dress>{_DRESS})"
)
_REST_OF_SENTENCE = re.compile(r"(?:[^.\n]|\.(?=\w))++")
_GOES_ON = re.compile(rf"[ \t]*+(?!\*\*){_OPERATOR}[ \t(]*+[{MINUS}]?\d")
_SENTENCE_GOES_ON = re.compile(r"[^\d\n.,;(!=]*+\d")
_HEDGED = re.compile(rf"[*$,]*+ or (?:maybe |perhaps )?{_DRESS}[{MINUS}]?\d")
_RETRACTED = re.compile(r"(?i)\b(?:wait|actually|oops|correction|mistake|incorrect|wrong|no,)")

_DENIALS = r"not|never|n['\u2019]t|\u2260|!=|\\neq?|\u4e0d\u662f|\u4e0d\u7b49\u4e8e"
_REJECTIONS = "wrong|incorrect"
_DENIES_NEXT = re.compile(
    rf"(?i:{_DENIALS})"
    r"(?:[*_ ]++(?:be|equals?|to|get|give|make|think|believe|that|it's|it|is|the|answer|exactly|quite)\b){0,6}+"
    rf"(?:{_DRESS}boxed)?{_DRESS}"
)
_DENIES_LAST = re.compile(
    rf"\d[*$}}]*+ (?:is|was) ?(?:{_REJECTIONS}|(?:{_DENIALS}) (?:right|correct|the (?:\w++ )?answer))"
)
# Most replies have none of these words, and one search tells so.
_SIGN_OR_DENIAL = re.compile("|".join([*_SIGN_WORDS, _DENIALS, _REJECTIONS]))
_TOUCHES = re.compile(r"[*$]*+([^\0-\x7f\s]*+)")

# In "2*(3+4)", the star is a product and not the end of bold.
_STANDS_ALONE = re.compile(
    rf"(?!\*\()[*$]*+(?:[ \t]*+(?:[,;(!=]|\.\s|\n(?!\s*+{_OPERATOR}\s*+\d))| (?:is|was|would|because|since)\b)"
)
_LIST_ITEM = re.compile(r"1[.)](?!\d)")
_CHECK = re.compile(r"[CcVv](?i:heck|erif)")
_CONNECTIVE = re.compile(
    rf"(?i)(?:[,(]|{_OPERATOR}|\b(?:and|or|of|to|by|from|with|than|not|below|above|step|line|base))\s*+\Z"
)
_ONLY_AN_OPERATOR = re.compile(rf"\s*+{_OPERATOR}\s*+")
_COUNTS_THE_WORKING = re.compile(r" ?(?:%|(?:digit|step|place|line|token|carrie|column)s?\b|carry\b)")
_POWER = re.compile(r"[\^\u00b2\u00b3\u00b9\u2070-\u207b]")
_LETTER = re.compile(r"[^\W\d_]")
# How far before a number the words that introduce it are looked for.
_LEAD_IN = 32


@dataclass(frozen=True)
class AnswerReader:
    r"""Gives a plain decimal string, None if there is no whole number, or AMBIGUOUS.

    >>> read = AnswerReader()
    >>> [read(text) for text in ("So 12 + 23 = $1,035.00.", "29.5", r"\boxed{-65} in 2 steps", "35, from 12 and 23")]
    ['1035', None, '-65', '?']
    """

    # Take a bare integer only.
    strict: bool = False
    # The digits in each token of an answer that is written backwards.
    reversed_by: int = 0
    # The user's own rule: its first match, or that match's group, is all that is read.
    pattern: re.Pattern[str] | None = None

    def __call__(self, text: str, a: str | None = None, b: str | None = None) -> str | None:
        if self.pattern:
            text = picked(self.pattern, text)
        if bare := _BARE.fullmatch(text):
            return decimal(bare[1] == "-", bare[2], self.reversed_by)
        if self.strict:
            return None
        text = without_tokens(text).strip()
        if " " not in text:
            if value := spelt_out(text, self.reversed_by):
                return value
            if _SPREADSHEETS_OWN.fullmatch(text):
                return AMBIGUOUS
        found = number_in(text, (a.lstrip("-"), b.lstrip("-")) if a and b else ())
        return value_of(found, self.reversed_by) if isinstance(found, re.Match) else found


def read_reference(text: str) -> str | None:
    r"""A true answer: one whole number, or a worked solution that marks one. Rule 3 is a guess, so it does not apply.

    >>> [read_reference(text) for text in ("1,200", "6 * 7 = 42\nA: 42", "6 * 7 = 42")]
    ['1200', '42', None]
    """
    if value := read_stated(text) or read_stated(text.strip().removesuffix(".")):
        return value
    marked, found = _marked(_with_signs(_DASH.sub("-", text)), ())
    return value_of(found) if marked and isinstance(found, re.Match) else None


def marked_text(text: str) -> tuple[str | None, bool]:
    r"""Rule 2 for an answer of any kind: the mark's text or AMBIGUOUS, and whether the mark says where it ends.

    >>> marked_text(r"So \boxed{is odd}."), marked_text("The answer is odd. It ends in 5."), marked_text("odd")
    (('is odd', True), ('odd', False), (None, False))
    """
    if contents := _enclosed(text):
        return marked_text(contents[-1]) if _BOXED.search(contents[-1]) else (contents[-1], True)
    if (last_line := text.strip().rpartition("\n")[2]).startswith("#### "):
        return last_line.removeprefix("#### "), True
    for phrase in [*_PHRASE.finditer(text)][::-1]:
        if sentence := _REST_OF_SENTENCE.match(text, phrase.start("dress")):
            return AMBIGUOUS if _RETRACTED.search(text, sentence.end()) else sentence[0], False
    return None, False


def picked(pattern: re.Pattern[str], text: str) -> str:
    """A pattern that names a tag or a token sees the text whole."""
    names_a_tag = re.search(r"(?<!\?)(?<!\?P)<", pattern.pattern)
    match = pattern.search(text if names_a_tag else without_tokens(text).strip())
    return next((group for group in match.groups() if group is not None), match[0]) if match else ""


def number_in(text: str, operands: Collection[str]) -> _Found:
    turn = own_turn(text, operands)
    if turn is None:
        return AMBIGUOUS
    is_ascii = turn.isascii()
    turn = turn.strip() if is_ascii else _DASH.sub("-", turn.strip())
    words = _SIGN_OR_DENIAL.findall(turn.lower())
    if words and set(words).intersection(_SIGN_WORDS):
        turn = _with_signs(turn)
    marked, found = _marked(turn, operands)
    found = found if marked else _last_number(turn, operands)
    if not isinstance(found, re.Match):
        return found
    is_denied = words and set(words).difference(_SIGN_WORDS) and _is_denied(turn, found)
    return AMBIGUOUS if is_denied or (not is_ascii and _is_joined_to_a_word(found)) else found


def _is_joined_to_a_word(number: re.Match[str]) -> bool:
    """Scripts that have capitals also have spaces, so there a word that runs into a number is something else."""
    touching = _TOUCHES.findall(_lead_in(number.string, number)[::-1])[0]
    return touching.lower() != touching.upper() or "\ufffd" in touching


def _is_denied(text: str, number: re.Match[str]) -> bool:
    """Whether the text's last word on a number is a denial."""
    denied = {denial.end() for denial in _DENIES_NEXT.finditer(text)}
    rejected = {denial.start() + 1 for denial in _DENIES_LAST.finditer(text)}
    mentions = [own for own in NUMBER.finditer(text) if _value(own) == _value(number)] if denied or rejected else []
    return bool(mentions) and (mentions[-1].start() in denied or mentions[-1].end() in rejected)


def _with_signs(text: str) -> str:
    """Turn "is - 65" and "negative 65" into -65. Elsewhere, a dash and a space are a subtraction or a bullet."""

    def mended(sign: re.Match[str]) -> str:
        lead_in = _lead_in(text, sign)
        if sign[0].startswith(("n", "N", "\u8d1f")):
            is_a_sign = True
        elif sign.start() <= _LEAD_IN and not lead_in.strip():
            is_a_sign = sign[0][0] in "Mm" or bool(_ONLY_DIGITS.fullmatch(text, sign.end()))
        else:
            is_a_sign = "\n" not in lead_in[len(lead_in.rstrip()) :] and _is_given_as_a_result(sign)
        return " -" if is_a_sign else sign[0]

    return _SPELT_SIGN.sub(mended, text)


def _lead_in(text: str, found: re.Match[str]) -> str:
    return text[max(0, found.start() - _LEAD_IN) : found.start()]


def _is_given_as_a_result(found: re.Match[str]) -> bool:
    return bool(_GIVES_RESULT.match(_lead_in(found.string, found).lower()[::-1]))


def _marked(text: str, operands: Collection[str]) -> tuple[bool, _Found]:
    """Whether the text marks an answer, and what the mark holds. An empty mark only shows the format."""
    if ("<" in text or "\\" in text) and (contents := _enclosed(text)):
        inside = next(filter(_DIGIT.search, reversed(contents)), "")
        if number := NUMBER.fullmatch(inside):
            return True, number
        inside = _with_signs(inside)
        if "frac" in inside or "\\sqrt" in inside:
            return True, None
        marked, found = _marked(inside, operands) if _BOXED.search(inside) else (False, None)
        return True, found if marked else _last_number(inside, operands)
    if "####" in text and (hashes := list(_HASHES.finditer(text))):
        return True, NUMBER.search(text, hashes[-1].end())
    for phrase in [*_PHRASE.finditer(text)][::-1]:
        number = NUMBER.match(text, phrase.end())
        if not number or _GOES_ON.match(text, number.end()):
            continue
        if _HEDGED.match(text, number.end()):
            return True, AMBIGUOUS
        # "A: 14 jars and 9 more make 23" begins with its working.
        if phrase["firm"] or not _SENTENCE_GOES_ON.match(text, number.end()):
            return True, AMBIGUOUS if _is_taken_back(text, number) else number
    return False, None


def _enclosed(text: str) -> list[str]:
    """What the answer tags hold, or else the boxes."""
    for mark in (_TAGGED, _BOXED):
        if filled := [content.strip() for content in mark.findall(text) if content.strip(" \n.")]:
            return filled
    return []


def _is_taken_back(text: str, number: re.Match[str]) -> bool:
    retraction = _RETRACTED.search(text, number.end())
    later = list(NUMBER.finditer(text, retraction.end())) if retraction else []
    return bool(later) and _value(later[-1]) != _value(number)


def _last_number(text: str, operands: Collection[str]) -> _Found:
    numbers = [*NUMBER.finditer(text)]
    if len(numbers) < 2:
        return numbers[0] if numbers else None
    # A power is no number, whatever stands before it.
    return AMBIGUOUS if _is_in_doubt(text, numbers, operands) and not _POWER.search(numbers[-1][0]) else numbers[-1]


def _is_in_doubt(text: str, numbers: Sequence[re.Match[str]], operands: Collection[str]) -> bool:
    first, last = numbers[0], numbers[-1]
    # "35, since we add 12 and 23"
    if _STANDS_ALONE.match(text, first.end()) and _opens(text, first) and _is_rival(first, last, operands):
        return True
    # "12+23=35", and then a model goes on with sums of its own.
    if len(numbers) > 3 and text[numbers[1].end() : numbers[2].start()].strip() in ("=", "is"):
        is_ours = (value_of(first), value_of(numbers[1])) == tuple(operands)
        if is_ours and not _GOES_ON.match(text, numbers[2].end()) and _is_rival(numbers[2], last, operands):
            return True
    if _is_result(last):
        # "It is 35. Check: 35 - 23 = 12"
        check = _CHECK.search(text, first.end())
        if not check or (operands and not _is_operand(last, operands)):
            return False
        checked = [number for number in numbers if number.end() <= check.start()][-1]
        return _is_rival(checked, last, operands) and _is_result(checked)
    if _is_operand(last, operands):
        return True
    # A sum or product that is left undone is a wrong answer, not a choice of two.
    if _ONLY_AN_OPERATOR.fullmatch(text[: first.start()] + text[first.end() : last.start()] + text[last.end() :]):
        return False
    rivals = [number for number in numbers if _is_rival(number, last, operands)]
    if not rivals or any(_is_result(number) for number in numbers if _value(number) == _value(last)):
        return False
    # "The sum is 35, after 2 steps", "35 or 36"
    follows_a_connective = _CONNECTIVE.search(text, max(0, last.start() - _LEAD_IN), last.start())
    ends_a_sentence = _LETTER.search(text) and not _LETTER.search(text, last.end())
    return bool(follows_a_connective) or not ends_a_sentence or any(map(_is_result, rivals))


def _value(number: re.Match[str]) -> str:
    return value_of(number) or number[0]


def _is_rival(number: re.Match[str], last: re.Match[str], operands: Collection[str]) -> bool:
    return _value(number) != _value(last) and not _is_operand(number, operands)


def _is_operand(number: re.Match[str], operands: Collection[str]) -> bool:
    return _value(number).lstrip("-") in operands


def _is_result(number: re.Match[str]) -> bool:
    return _is_given_as_a_result(number) and not _COUNTS_THE_WORKING.match(number.string, number.end())


def _opens(text: str, first: re.Match[str]) -> bool:
    return not text[: first.start()].strip(" \t\n*$") and not _LIST_ITEM.match(text, first.start())
