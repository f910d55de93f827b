r"""How people and models write an integer. No number passes through a float, and every pattern takes linear time."""

import re
import unicodedata

MINUS = r"\-\u2010-\u2014\u2212\ufe63\uff0d"
CURRENCY = "$\u20ac\u00a3\u00a5\u20b9\u20a9\u20bd"
# A comma, a space of any width, an apostrophe, an underscore, or one of LaTeX's spellings of those.
_SEPARATOR = r"(?:(?:,|\{,\})\\[,;:! ]|[, _'\u2019\u00a0\u2009\u202f\u066c]|\{,\}|\\[,;: ]|[\uff0c~](?=\d{3}(?!\d)))"
# Commas and spaces come first, and the look-aheads here and below come at all, for speed alone.
_DIGITS = rf"\d++(?:[, ]\d++|(?![ .]){_SEPARATOR}\d++)*+"
# Whatever makes a number more than its digits: decimals, a denominator, an exponent, a fraction sign, or "million".
_TAIL = (
    rf"(?:(?:[./]|[eE][+{MINUS}]?|\^[{{(]?[{MINUS}]?){_DIGITS}"
    r"|[\u00b2\u00b3\u00b9\u2070\u2074-\u207b\u00bc-\u00be\u2150-\u215e]|\ (?:thousand|[mb]illion|trillion)\b)*+"
)
# Markdown, LaTeX or a currency, between a sign and its digits.
_DRESS = rf"(?:[*_{{}}\u2009\u202f{CURRENCY}]|\\[,;:! $]|\\(?:math|text)[a-z]{{0,4}}\{{){{0,6}}+"
# A dash after a digit, a letter or a bracket is a hyphen or a subtraction. Chinese, Japanese and Korean need no space.
_SIGN = rf"(?:(?<![^\W_])(?<![)\]{MINUS}])|(?<=[\u3040-\u9fff\uac00-\ud7af]))[{MINUS}]{_DRESS}"
NUMBER = re.compile(
    rf"(?=[\d.\\{MINUS}])(?P<sign>{_SIGN})?(?P<point>(?<![\w.)])\.|\\(?:[dt]?frac\{{\d++\}}|sqrt)\{{)?"
    rf"(?P<digits>{_DIGITS})(?P<tail>{_TAIL})"
)
SCIENTIFIC = re.compile(r"\s*+([-+]?)(\d)(?:[.,](\d++))?[eE]\+?(\d{1,3})\s*+")

_ZEROS = re.compile(r"(?:\.0++)?")
_DOT_GROUPS = re.compile(r"[1-9]\d{0,2}(?:(?:\.\d{3}){2,}+(?:,00?)?|\.\d{3},00?)")
# Threes, or the twos and then a three of Indian grouping.
_GROUPS = rf"\d{{1,3}}(?:{_SEPARATOR}\d{{2}}(?={_SEPARATOR}\d{{2}}))*+(?:{_SEPARATOR}\d{{3}})++"
_STATED = re.compile(
    rf"[{CURRENCY}]?(?P<sign>[+{MINUS}]?)[{CURRENCY}]?\s?"
    rf"(?:(?P<digits>\d++|{_GROUPS}|\d(?:\ \d)++)"
    # "1.000" and "1.000,00" differ: the first could be one or a thousand.
    rf"(?:\.(?:00?|0{{4,}}+)|,00?)?|(?P<dotted>{_DOT_GROUPS.pattern}))\s?[{CURRENCY}]?"
)


def is_plain(text: str) -> bool:
    """Whether a text is already a positive number as we write one, which nearly all cells are."""
    return text.isascii() and text.isdecimal() and text[0] != "0"


def value_of(number: re.Match[str], reversed_by: int = 0) -> str | None:
    """A match of NUMBER as a plain decimal string, or None if it is not whole."""
    sign, point, digits, tail = number.groups()
    if point:
        return None
    if tail and not _ZEROS.fullmatch(tail):
        if not _DOT_GROUPS.fullmatch(digits + tail):
            return None
        digits = (digits + tail).split(",")[0]
    return decimal(bool(sign), digits, reversed_by)


def read_stated(text: str) -> str | None:
    """A reference or an operand, which must be one whole number and nothing else, however a spreadsheet has dressed it.

    >>> [read_stated(text) for text in ("1,234.00", "'007", "1.234.567", "1.234", "1,5", "1E+20")]
    ['1234', '7', '1234567', None, None, None]
    """
    if is_plain(text):
        return text
    # Spreadsheets are told to keep digits as text with a leading apostrophe, or with ="...".
    match = _STATED.fullmatch(text.strip().removeprefix("'").removeprefix('="').removesuffix('"'))
    if match is None:
        return spelt_out(text)
    return decimal(match["sign"] not in ("", "+"), match["digits"] or match["dotted"].split(",")[0])


def spelt_out(text: str, reversed_by: int = 0) -> str | None:
    """The value of 2.307350E+06, which shows every digit and has no more than a float holds."""
    match = SCIENTIFIC.fullmatch(text)
    if match is None:
        return None
    digits, length = match[2] + (match[3] or ""), int(match[4]) + 1
    if length > min(len(digits), 15) or digits[length:].strip("0"):
        return None
    return decimal(match[1] == "-", digits[:length], reversed_by)


def decimal(negative: bool, digits: str, reversed_by: int = 0) -> str:
    """Without separators or leading zeros. `reversed_by` is the digits in each token of a number written backwards."""
    if not digits.isdecimal():
        digits = digits.replace(",", "")
        digits = digits if digits.isdecimal() else re.sub(r"\D", "", digits)
    if not digits.isascii():
        digits = "".join(str(unicodedata.decimal(digit)) for digit in digits)
    if reversed_by == 1:
        digits = digits[::-1]
    elif reversed_by:
        digits = "".join(digits[start : start + reversed_by] for start in range(0, len(digits), reversed_by)[::-1])
    digits = digits.lstrip("0")
    return ("-" + digits if negative else digits) if digits else "0"
