r"""Find the integer in a model's text, and read the integers that a file states. No number passes through a float.

The answer is the last number in the last `\boxed{}`, or else the number right after the last `####`, or else the last
number in the text. Every pattern here is possessive, so the time is linear in the text.
"""

import re
import unicodedata

_MINUS = r"\-\u2212\u2013\uff0d"
_CURRENCY = "$\u20ac\u00a3\u00a5\u20b9\u20a9\u20bd"
# A comma, a space of any width, an apostrophe, an underscore, or one of LaTeX's spellings of those.
_SEPARATOR = r"(?:[, _'\u2019\u00a0\u2009\u202f]|\{,\}|\\[,; ]|,\\!)"
_DIGITS = rf"\d++(?:{_SEPARATOR}\d++)*+"
# Whatever makes a number more than digits: decimals, a denominator, an exponent.
_TAIL = rf"(?:(?:[./]|[eE][+{_MINUS}]?|\^\{{?[{_MINUS}]?){_DIGITS})*+"
# A dash after a digit, a letter or a bracket is a hyphen or a subtraction.
_SIGN = rf"(?:(?<![\w)\]{_MINUS}])[{_MINUS}]|(?<==)\ ?[{_MINUS}]\ |\A[{_MINUS}]\ (?=[\d ]++\Z))"
_NUMBER = re.compile(
    rf"(?P<sign>{_SIGN}\\?[{_CURRENCY}]?)?(?P<point>(?<![\w.)])\.)?(?P<digits>{_DIGITS})(?P<tail>{_TAIL})"
)
_BOXED = re.compile(r"\\boxed\s*+\{")
# A Markdown heading, such as "#### 2. Add the tens", is no answer.
_HASHES = re.compile(rf"####[ \t]*+(?=[{_MINUS}{_CURRENCY}]{{0,2}}\d)(?!\d++[.)] ++\S)")
_ZEROS = re.compile(r"(?:\.0++)?")
_DOT_GROUPS = re.compile(r"[1-9]\d{0,2}(?:(?:\.\d{3}){2,}+(?:,00?)?|\.\d{3},00?)")
_BARE = re.compile(r"\s*+([-+]?)([0-9]++)\s*+")
# Threes, or the twos and then a three of Indian grouping.
_GROUPS = rf"\d{{1,3}}(?:{_SEPARATOR}\d{{2}}(?={_SEPARATOR}\d{{2}}))*+(?:{_SEPARATOR}\d{{3}})++"
_STATED = re.compile(
    rf"[{_CURRENCY}]?(?P<sign>[+{_MINUS}]?)[{_CURRENCY}]?\s?"
    rf"(?:(?P<digits>\d++|{_GROUPS}|\d(?:\ \d)++)"
    # "1.000" and "1.000,00" differ: the first could be one or a thousand.
    rf"(?:\.(?:00?|0{{4,}}+)|,00?)?|(?P<dotted>{_DOT_GROUPS.pattern}))\s?[{_CURRENCY}]?"
)
SCIENTIFIC = re.compile(r"\s*+([-+]?)(\d)(?:[.,](\d++))?[eE]\+?(\d{1,3})\s*+")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*+m")


def read_answer(text: str, strict: bool = False, reversed_by: int = 0) -> str | None:
    r"""The answer as a plain decimal string, or None if there is none or it is not whole.

    `strict` takes a bare integer only. `reversed_by` is the digits in each token of an answer written backwards.

    >>> [read_answer(text) for text in ("So 12 + 23 = $1,035.00.", "29.5", r"\boxed{-65} in 2 steps", "100-65")]
    ['1035', None, '-65', '65']
    >>> read_answer("0 2 4", reversed_by=1)
    '420'
    """
    if bare := _BARE.fullmatch(text):
        return _decimal(bare[1] == "-", bare[2], reversed_by)
    if strict:
        return None
    if spelt_out := _spelt_out(text):
        return _decimal(*spelt_out, reversed_by)
    number = _answer_in(_COLOUR_CODE.sub("", text).strip())
    if number is None or number["point"]:
        return None
    digits, tail = number.group("digits", "tail")
    if tail and not _ZEROS.fullmatch(tail):
        if not _DOT_GROUPS.fullmatch(digits + tail):
            return None
        digits = (digits + tail).split(",")[0]
    return _decimal(bool(number["sign"]), digits, reversed_by)


def read_stated(text: str) -> str | None:
    """A reference or an operand, which must be one whole number and nothing else, however a spreadsheet has dressed it.

    >>> [read_stated(text) for text in ("1,234.00", "'007", "1.234.567", "1.234", "1,5", "1E+20")]
    ['1234', '7', '1234567', None, None, None]
    """
    if "####" in text or "\\boxed" in text:
        return read_answer(text) if _HASHES.search(text) or _BOXED.search(text) else None
    # Spreadsheets are told to keep digits as text with a leading apostrophe, or with ="...".
    match = _STATED.fullmatch(text.strip().removeprefix("'").removeprefix('="').removesuffix('"'))
    if match is None:
        return _decimal(*spelt_out) if (spelt_out := _spelt_out(text)) else None
    return _decimal(match["sign"] not in ("", "+"), match["digits"] or match["dotted"].split(",")[0])


def _spelt_out(text: str) -> tuple[bool, str] | None:
    """The sign and digits of 2.307350E+06, which shows every digit and has no more than a float holds."""
    match = SCIENTIFIC.fullmatch(text)
    if match is None:
        return None
    digits, length = match[2] + (match[3] or ""), int(match[4]) + 1
    return (
        (match[1] == "-", digits[:length])
        if length <= min(len(digits), 15) and not digits[length:].strip("0")
        else None
    )


def _answer_in(text: str) -> re.Match[str] | None:
    if "\\boxed" in text and (boxes := list(_BOXED.finditer(text))):
        text = _inside_braces(text[boxes[-1].end() :])
        if "frac" in text or "\\sqrt" in text:
            return None
    elif "####" in text and (marks := list(_HASHES.finditer(text))):
        return _NUMBER.search(text[marks[-1].end() :])
    last = None
    for last in _NUMBER.finditer(text):  # noqa: B007
        pass
    return last


def _inside_braces(text: str) -> str:
    depth = 1
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[: brace.start()]
    return text


def _decimal(negative: bool, digits: str, reversed_by: int = 0) -> str:
    if not digits.isdecimal():
        digits = re.sub(r"\D", "", digits)
    if not digits.isascii():
        digits = "".join(str(unicodedata.decimal(digit)) for digit in digits)
    if reversed_by == 1:
        digits = digits[::-1]
    elif reversed_by:
        digits = "".join(digits[start : start + reversed_by] for start in range(0, len(digits), reversed_by)[::-1])
    digits = digits.lstrip("0")
    return ("-" + digits if negative else digits) if digits else "0"
