r"""Find the integer that a model's text gives as its answer. The reader never sees the true answer.

1. Drop thoughts, special tokens, and questions that the model went on to ask itself.
2. Take a marked answer: the last `<answer>`, `\boxed{}` or `\fbox{}`, `####`, or "the answer is", in that order.
3. Otherwise take the last number, unless the text gives reason to doubt it. The answer is then ambiguous.
4. A number that the text denies, as in "it is not 35", is ambiguous too.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Final

from numeral_arith.analysis.answers.reply_text import own_turn, without_tokens
from numeral_arith.tables.numbers import CURRENCY, MINUS, NUMBER, decimal, read_stated, spelt_out, value_of

AMBIGUOUS: Final = "?"
# A number, no number, or AMBIGUOUS.
_Found = re.Match[str] | str | None

_BARE = re.compile(r"\s*+([-+]?)([0-9]++)\s*+")
# A spreadsheet may write -65 as (65) or 65-, and a thousand as 1.000.
_SPREADSHEETS_OWN = re.compile(r"\s*+(?:\(\$?\d[\d,.]*+\)|\d[\d,.]*+-|-?[1-9]\d{0,2}\.\d{3})\s*+")
_PLAIN_NUMBER = re.compile(r"([1-9][0-9]*+(?:,[0-9]++)*+|0)")
_LONGEST_WORDING = 400
_DIGIT = re.compile(r"\d")

# Markdown, LaTeX, quotes and currencies around a number.
_DRESS = rf"(?:[ \t*_`\"'{{(\[{CURRENCY}]|\\(?:text|math)[a-z]*+|\\)*+"
_RESULT_WORDS = (
    r"(?:[=:\u2192\u662f\u4e3a\u4e8e\u5f97\uff1a]|=>|->|(?<![a-z])(?:is|are|was|were|be|it's|that's|equals?"
    r"|(?:equal|up|out|comes|amounts|evaluates|simplifies) to|gives?(?: us)?|gets?|got|makes?|yields?|obtain|leaves"
    r"|has|have|totals?|(?:total|sum|result|product|difference) of|result(?:s|ing) in|so|thus|therefore|hence),?)"
)
_GIVES_RESULT = re.compile(rf"(?i)(?:{_RESULT_WORDS}\s*+|\n){_DRESS}\Z")
_SPELT_SIGN = re.compile(rf"(?:[{MINUS}] |[Mm](?i:inus) |[Nn](?<![\w-].)(?i:egative) |\u8d1f)(?=[*$]{{0,2}}\d)")
_ONLY_DIGITS = re.compile(r"[\d ,]++")
_OPERATOR = rf"(?:[+*/x\u00d7\u00b7\u00f7{MINUS}]|\\times|\\cdot|plus|minus|times|multiplied by|divided by)"

_TAGGED = re.compile(r"(?is)<(?:final_)?answer>((?:(?!</?(?:final_)?answer>).)*+)")
_BOXED = re.compile(r"\\(?:boxed|fbox|framebox)\s*+\{")
# A Markdown heading, such as "#### 2. Add the tens", is no answer.
_HASHES = re.compile(rf"(?<!#)####[ \t]*+(?=[{MINUS}{CURRENCY}*]{{0,3}}\d)(?!\**+\d++[.)] ++\S)")
_PHRASE = re.compile(
    r"(?=[AaFf\u7b54])"
    r"(?:(?P<firm>(?i:\banswer[*_]*+ (?:is|would be|should be))|\u7b54\u6848[\u662f\u4e3a])[*_]*+[:\uff1a]?"
    rf"|(?:(?i:\b(?:final_)?answer)|(?<!\S)A|\u7b54\u6848)[*_\"']*+ ?[:=\uff1a])[*_]*+\s*+(?!1[.)] ){_DRESS}"
)
_GOES_ON = re.compile(rf"[ \t]*+(?!\*\*){_OPERATOR}[ \t(]*+[{MINUS}]?\d")
_SENTENCE_GOES_ON = re.compile(r"[^\d\n.,;(!=]*+\d")
_HEDGED = re.compile(rf"[*$,]*+ or (?:maybe |perhaps )?{_DRESS}[{MINUS}]?\d")
_RETRACTED = re.compile(r"(?i)\b(?:wait|actually|oops|correction|mistake|incorrect|wrong|no,)")

_DENIES_NEXT = re.compile(
    r"(?:not|Not|NOT|never|n['\u2019]t|\u2260|!=|\\neq?|\u4e0d\u662f|\u4e0d\u7b49\u4e8e)"
    r"(?:[*_ ]++(?:be|equals?|to|get|give|make|think|believe|that|it's|it|is|the|answer|exactly|quite)\b){0,6}+"
    rf"(?:{_DRESS}boxed)?{_DRESS}"
)
_DENIES_LAST = re.compile(
    r"\d[*$}]*+ (?:is|was)(?: wrong| incorrect|(?: not|n['\u2019]t) (?:right|correct|the (?:\w++ )?answer))"
)

_STANDS_ALONE = re.compile(
    rf"[*$]*+(?:[ \t]*+(?:[,;(!=]|\.\s|\n(?!\s*+{_OPERATOR}\s*+\d))| (?:is|was|would|because|since)\b)"
)
_LIST_ITEM = re.compile(r"1[.)]")
_CHECK = re.compile(r"(?i)check|verif")
_CONNECTIVE = re.compile(
    rf"(?i)(?:[,(]|{_OPERATOR}|\b(?:and|or|of|to|by|from|with|than|not|below|above|step|line|base))\s*+\Z"
)
_ONLY_AN_OPERATOR = re.compile(rf"\s*+{_OPERATOR}\s*+")
_COUNTS_THE_WORKING = re.compile(r" ?(?:%|(?:digit|step|place|line|token|carrie|column)s?\b|carry\b)")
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
            text = _picked(self.pattern, text)
        if bare := _BARE.fullmatch(text):
            return decimal(bare[1] == "-", bare[2], self.reversed_by)
        if self.strict:
            return None
        operands = (a.lstrip("-"), b.lstrip("-")) if a and b else ()
        text = without_tokens(text)
        if len(text) <= _LONGEST_WORDING:
            pieces = _PLAIN_NUMBER.split(text)
            numbers = ["1", *operands, *[piece.replace(",", "") for piece in pieces[1::2]]]
            if known := _answer_in_wording(tuple(pieces[::2]), tuple(map(numbers.index, numbers))):
                return decimal(known[0], numbers[known[1]], self.reversed_by)
        if value := spelt_out(text, self.reversed_by):
            return value
        found = _answer_in(text, operands)
        return value_of(found, self.reversed_by) if isinstance(found, re.Match) else found


def read_reference(text: str) -> str | None:
    r"""A true answer: one whole number, or a worked solution that marks one. Rule 3 is a guess, so it does not apply.

    >>> [read_reference(text) for text in ("1,200", "6 * 7 = 42\nA: 42", "6 * 7 = 42")]
    ['1200', '42', None]
    """
    if value := read_stated(text) or read_stated(text.strip().removesuffix(".")):
        return value
    marked, found = _marked(_with_signs(text), ())
    return value_of(found) if marked and isinstance(found, re.Match) else None


def _picked(pattern: re.Pattern[str], text: str) -> str:
    """A pattern that names a tag or a token sees the text whole."""
    names_a_tag = re.search(r"(?<!\?)(?<!\?P)<", pattern.pattern)
    match = pattern.search(text if names_a_tag else without_tokens(text).strip())
    return next((group for group in match.groups() if group is not None), match[0]) if match else ""


@lru_cache(maxsize=4096)
def _answer_in_wording(words: tuple[str, ...], first_equals: tuple[int, ...]) -> tuple[bool, int] | None:
    """Whether the answer is negative, and which number it is. A model repeats its wordings, so each is read once.

    The rules ask only which numbers are equal, and which is a list's "1.", so any others can stand in for them.
    `first_equals` has the place of each number's first equal, in a list of 1, the operands and the text's numbers.
    """
    stand_ins = [str(100 + place) if place else "1" for place in first_equals]
    first_written = len(stand_ins) - len(words) + 1
    operands, written = stand_ins[1:first_written], stand_ins[first_written:]
    text = "".join(word + number for word, number in zip(words, [*written, ""], strict=True))
    # Digits that are part of something longer, as in 1 000 or 2.50, need their own values.
    if [number["digits"] + number["tail"] for number in NUMBER.finditer(text)] != written:
        return None
    found = _answer_in(text, operands)
    value = value_of(found) if isinstance(found, re.Match) else None
    return (value.startswith("-"), stand_ins.index(value.lstrip("-"))) if value else None


def _answer_in(text: str, operands: Collection[str]) -> _Found:
    if _SPREADSHEETS_OWN.fullmatch(text):
        return AMBIGUOUS
    turn = own_turn(text, operands)
    if turn is None:
        return AMBIGUOUS
    turn = _with_signs(turn.strip())
    marked, found = _marked(turn, operands)
    found = found if marked else _last_number(turn, operands)
    return AMBIGUOUS if isinstance(found, re.Match) and _is_denied(turn, found) else found


def _is_denied(text: str, number: re.Match[str]) -> bool:
    """Whether the text's last word on a number is a denial."""
    denied = {denial.end() for denial in _DENIES_NEXT.finditer(text)}
    rejected = {denial.start() + 1 for denial in _DENIES_LAST.finditer(text)}
    mentions = [own for own in NUMBER.finditer(text) if value_of(own) == value_of(number)] if denied or rejected else []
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
            is_a_sign = "\n" not in lead_in[len(lead_in.rstrip()) :] and bool(_GIVES_RESULT.search(lead_in))
        return " -" if is_a_sign else sign[0]

    return _SPELT_SIGN.sub(mended, text)


def _lead_in(text: str, found: re.Match[str]) -> str:
    return text[max(0, found.start() - _LEAD_IN) : found.start()]


def _marked(text: str, operands: Collection[str]) -> tuple[bool, _Found]:
    """Whether the text marks an answer, and what the mark holds. An empty mark only shows the format."""
    for contents in (_TAGGED.findall(text) if "<" in text else (), _boxes(text) if "\\" in text else ()):
        if filled := [content.strip() for content in contents if content.strip(" \n.")]:
            inside = _with_signs(next((content for content in reversed(filled) if _DIGIT.search(content)), ""))
            if "frac" in inside or "\\sqrt" in inside:
                return True, None
            marked, found = _marked(inside, operands) if _BOXED.search(inside) else (False, None)
            return True, found if marked else _last_number(inside, operands)
    if "####" in text and (hashes := list(_HASHES.finditer(text))):
        return True, NUMBER.search(text, hashes[-1].end())
    for phrase in reversed(list(_PHRASE.finditer(text))):
        number = NUMBER.match(text, phrase.end())
        if not number or _GOES_ON.match(text, number.end()):
            continue
        if _HEDGED.match(text, number.end()):
            return True, AMBIGUOUS
        # "A: 14 jars and 9 more make 23" begins with its working.
        if phrase["firm"] or not _SENTENCE_GOES_ON.match(text, number.end()):
            return True, AMBIGUOUS if _is_taken_back(text, number) else number
    return False, None


def _boxes(text: str) -> list[str]:
    boxes = list(_BOXED.finditer(text))
    ends = [box.start() for box in boxes[1:]] + [len(text)]
    return [_inside_braces(text[box.end() : end]) for box, end in zip(boxes, ends, strict=False)]


def _inside_braces(text: str) -> str:
    depth = 1
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[: brace.start()]
    return text


def _is_taken_back(text: str, number: re.Match[str]) -> bool:
    retraction = _RETRACTED.search(text, number.end())
    later = list(NUMBER.finditer(text, retraction.end())) if retraction else []
    return bool(later) and value_of(later[-1]) != value_of(number)


def _last_number(text: str, operands: Collection[str]) -> _Found:
    numbers = list(NUMBER.finditer(text))
    if len(numbers) < 2:
        return numbers[0] if numbers else None
    # One that is not whole is no number, whatever stands before it.
    doubted = value_of(numbers[-1]) is not None and _is_in_doubt(text, numbers, operands)
    return AMBIGUOUS if doubted else numbers[-1]


def _is_in_doubt(text: str, numbers: Sequence[re.Match[str]], operands: Collection[str]) -> bool:
    first, last = numbers[0], numbers[-1]
    answer = value_of(last) or ""

    def is_rival(number: re.Match[str]) -> bool:
        value = value_of(number) or number[0]
        return value != answer and value.lstrip("-") not in operands

    def is_result(number: re.Match[str]) -> bool:
        return bool(_GIVES_RESULT.search(_lead_in(text, number))) and not _COUNTS_THE_WORKING.match(text, number.end())

    # "35, since we add 12 and 23"
    if _opens_with_an_answer(text, first) and is_rival(first):
        return True
    # "12+23=35", and then a model goes on with sums of its own.
    if len(numbers) > 3 and (value_of(first), value_of(numbers[1])) == tuple(operands):
        stated = numbers[2]
        is_complete = text[numbers[1].end() : stated.start()].strip() in ("=", "is") and not _GOES_ON.match(
            text, stated.end()
        )
        if is_complete and is_rival(stated):
            return True
    is_operand = answer.lstrip("-") in operands
    if is_result(last):
        # "It is 35. Check: 35 - 23 = 12"
        check = _CHECK.search(text, first.end()) if is_operand or not operands else None
        checked = [number for number in numbers if number.end() <= check.start()][-1] if check else last
        return checked is not last and is_rival(checked) and is_result(checked)
    if is_operand:
        return True
    # A sum or product that is left undone is a wrong answer, not a choice of two.
    if _ONLY_AN_OPERATOR.fullmatch(text[: first.start()] + text[first.end() : last.start()] + text[last.end() :]):
        return False
    rivals = list(filter(is_rival, numbers))
    if not rivals or any(is_result(number) for number in numbers if value_of(number) == answer):
        return False
    # "The sum is 35, after 2 steps", "35 or 36"
    follows_a_connective = _CONNECTIVE.search(text, max(0, last.start() - _LEAD_IN), last.start())
    ends_a_sentence = _LETTER.search(text) and not _LETTER.search(text, last.end())
    return bool(follows_a_connective) or not ends_a_sentence or any(map(is_result, rivals))


def _opens_with_an_answer(text: str, first: re.Match[str]) -> bool:
    return (
        not text[: first.start()].strip(" \t\n*$")
        and bool(_STANDS_ALONE.match(text, first.end()))
        and not _LIST_ITEM.match(text, first.start())
    )
