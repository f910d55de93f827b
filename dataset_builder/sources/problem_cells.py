"""A column of a user's file as text, without what a spreadsheet did to it. Each function takes a whole column."""

import re
from collections.abc import Callable, Sequence

from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.tasks.task import MAX_ANSWER_DIGITS
from numeral_arith.errors import InputError, shortened
from numeral_arith.tables.blocks import Cell, Date
from numeral_arith.tables.numbers import CURRENCY, SCIENTIFIC, read_stated

is_digits = re.compile("-?[0-9]+").fullmatch
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")
_POINT_GROUPS = re.compile(r"-?[1-9][0-9]{0,2}(?:\.[0-9]{3})+")
# A decimal in a spreadsheet's dress, or else a list or a plain decimal.
_TWO_WAYS = re.compile(rf"{_POINT_GROUPS.pattern}|-?[0-9]+(?:[.,\s'][0-9]{{3}})*(?:,[0-9]+|[,\s'][0-9]{{3}}\.[0-9]+)")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# What 12-3 and 3/45 are, once a spreadsheet has opened a CSV file and saved it.
_SAVED_DATE = re.compile(rf"[0-9]{{1,2}}-{_MONTH}|{_MONTH}-[0-9]{{2}}")
_NO_VALUE = re.compile(r"#(?:#+|N/A|[A-Z/0]+[!?])|(?i:nan|null|n/a)|NA")
_FOOTER = re.compile(r"(?i:(?:grand )?totals?|sum|average|mean|count):?")
_UNUSABLE = re.compile("[\0\ufffd\ud800-\udfff]")
_INVISIBLE = re.compile("[\u00a0\u2000-\u200b\u202f\ufeff]")
_TOO_LONG = re.compile(f"(?<![0-9])[0-9]{{{MAX_DIGITS + 1}}}")
# No spreadsheet writes `2 2 3` or `+ 17`.
_SPACED = re.compile(r"[-+] |[0-9] [0-9](?![0-9])")
_DRESS_IN_TEXT = re.compile(rf"[0-9](?:\.[0-9]|[, '_][0-9]{{3}}(?![0-9]))|[{CURRENCY}]")


class BadCell(InputError):
    """Its arguments are the cell's index, and a clause that says what is wrong with it."""


def texts(cells: Sequence[Cell]) -> list[str]:
    """A list of numbers is written with spaces, as a task's is."""
    if set(map(type, cells)) != {str}:
        _refuse(cells, lambda cell: isinstance(cell, Date), "is a date; format the column as text, and enter it again")
        _refuse(cells, lambda cell: isinstance(cell, list) and not all(map(_is_number, cell)), "holds several texts")
    own = [(" ".join(cell) if isinstance(cell, list) else cell or "").strip() for cell in cells]
    if _UNUSABLE.search("".join(own)):
        _refuse(own, _UNUSABLE.search, "holds a damaged character; save the file as UTF-8")
    return own


def prompts_of(prompts: Sequence[str]) -> tuple[list[str], str | None]:
    """And a remark if they hold a character that cannot be seen."""
    _check_filled(prompts)
    _refuse(prompts, _FOOTER.fullmatch, "is no problem; delete that row")
    if max(map(len, prompts)) > MAX_DIGITS:
        _refuse(prompts, _TOO_LONG.search, f"has over {MAX_DIGITS:,} digits in a row, the limit for an operand")
    unseen = _INVISIBLE.search("".join(prompts))
    return list(
        prompts
    ), f"holds {unseen[0]!r}, which is no plain space and gets a token of its own" if unseen else None


def numbers_of(cells: Sequence[str]) -> tuple[list[str], str | None]:
    """Operands, and a remark if they were not plain."""
    odd = [cell for cell in cells if not is_digits(cell)]
    _refuse(
        cells if odd else (),
        lambda cell: not (is_digits(cell) or _undressed(cell) or _DECIMAL.fullmatch(cell)),
        "is not plainly a number; keep long numbers as text, and write them as digits alone",
    )
    if max(map(len, cells)) > MAX_DIGITS:
        _refuse(cells, _TOO_LONG.search, f"has over {MAX_DIGITS:,} digits, the limit for an operand")
    if not all(map(_undressed, odd)):
        _check_points(cells, odd)
        _refuse(cells, lambda cell: not _is_number(cell), "is no plain decimal, as others in its column are")
        return list(cells), None
    return _without_dress(cells, odd)


def answers_of(cells: Sequence[str], problems: str, as_text: bool) -> tuple[list[str], str | None]:
    """Answers, and a remark where they could be read in two ways. `problems` is the text of them all.

    Only a column of whole numbers loses their dress, and only if its problems do not write numbers in that way too.

    >>> answers_of(["1,234.00", "7.00"], "", False)[0], answers_of(["3.50", "7.00"], "", False)[0]
    (['1234', '7'], ['3.50', '7.00'])
    """
    if max(map(len, cells)) > MAX_ANSWER_DIGITS + 1:
        _refuse(cells, lambda cell: len(cell) > MAX_ANSWER_DIGITS + 1, f"has over {MAX_ANSWER_DIGITS:,} characters")
    if not (odd := [cell for cell in cells if not is_digits(cell)]):
        return list(cells), None
    _check_filled(cells)
    if len(odd) < len(cells) or any("E+" in cell for cell in odd):
        _refuse(cells, _is_rounded, "may have lost digits; keep long numbers as text, and write them as digits alone")
    are_whole = all(map(_undressed, odd))
    # `2 223` may be the factors of 446.
    may_be_lists = any(" " in cell for cell in odd) and re.search(r"[^\W\d]", problems)
    if are_whole and not (as_text or may_be_lists or _DRESS_IN_TEXT.search(problems)):
        return _without_dress(cells, odd)
    if _DECIMAL.search(problems):
        odd = [cell for cell in odd if not _DECIMAL.fullmatch(cell)]
    elif not as_text:
        _check_points(cells, odd)
    # A few cells that are unlike the rest may be slips.
    is_doubtful = 2 * len(odd) <= len(cells) or all(_undressed(cell) or _TWO_WAYS.fullmatch(cell) for cell in odd)
    if as_text or not (odd and is_doubtful):
        return list(cells), None
    return list(cells), f"is taken as text, as it is written; {len(odd):,} of its cells are like {shortened(odd[0])!r}"


def _check_points(cells: Sequence[str], odd: Sequence[str]) -> None:
    """In some countries 1.234 is over a thousand, and it may be so where the other cells are whole."""
    if len(odd) < len(cells) and all(_POINT_GROUPS.fullmatch(cell) for cell in odd):
        _refuse(cells, _POINT_GROUPS.fullmatch, "may be a decimal or a whole number; write whole ones as digits alone")


def _without_dress(cells: Sequence[str], odd: Sequence[str]) -> tuple[list[str], str | None]:
    if not odd:
        return list(cells), None
    remark = f"is taken as whole numbers, so {shortened(odd[0])!r} is read as {shortened(str(_undressed(odd[0])))}"
    return [cell if is_digits(cell) else str(_undressed(cell)) for cell in cells], remark


def _undressed(cell: str) -> str | None:
    # A spreadsheet is told to keep digits as they are, zeros included, with a leading apostrophe or with ="...".
    if is_digits(bare := cell.removeprefix("'").removeprefix('="').removesuffix('"')):
        return bare
    return None if _SPACED.search(cell) else read_stated(cell)


def _is_number(cell: str) -> bool:
    return bool(is_digits(cell) or _DECIMAL.fullmatch(cell))


def _is_rounded(cell: str) -> bool:
    return bool(SCIENTIFIC.fullmatch(cell)) and not read_stated(cell)


def _check_filled(cells: Sequence[str]) -> None:
    if not all(cells):
        raise BadCell(list(cells).index(""), "is empty")
    _refuse(cells, _NO_VALUE.fullmatch, "stands for a missing value")
    if not all(map(_SAVED_DATE.fullmatch, cells)):
        _refuse(cells, _SAVED_DATE.fullmatch, "a spreadsheet has made a date of; format the column as text")


def _refuse(cells: Sequence[Cell], is_bad: Callable[..., object], clause: str) -> None:
    if any(map(is_bad, cells)):
        raise BadCell(next(index for index, cell in enumerate(cells) if is_bad(cell)), clause)
