"""The three metrics, row by row, for integers of any length and for any other answer.

Columns are Arrow strings and the common cases are vectorised. Floats serve only where they are accurate to about
twelve digits; close pairs of long numbers, and numbers too large for a float, go through `decimal`.

This file is copied beside each `evaluate` module, so it must import nothing of ours.
"""

import decimal
import math
import numbers
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

KINDS = ("log", "conventional")
_VALUE = re.compile(r"([-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+))(?:/(0*[1-9][0-9]*))?")
# 1,234 may be a number, a decimal or a list, and 1E+20 has been rounded.
_UNCLEAR = re.compile(r"[-+]?[0-9][0-9.]*(?:,[0-9][0-9,.]*|[eE]\+[0-9]+)")
# Operands are exact, and each result is rounded once, to far more digits than a float keeps.
_CONTEXT = decimal.Context(prec=34, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)


def as_text(value: Any) -> str | None:
    """A string, a number, a truth value or a list of those, as a string. Anything else is None.

    One gap makes a column of integers floats, so a whole float counts, unless it is large enough to have been rounded.

    >>> [as_text(value) for value in (3.0, 0.25, Fraction(10, 12), True, [2, 2, 3], math.nan)]
    ['3', '0.25', '5/6', 'True', '2 2 3', None]
    """
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, bool | np.bool_ | Fraction):
        return str(value)
    if isinstance(value, numbers.Integral):
        # `str` refuses integers of over 4,300 digits.
        return str(decimal.Decimal(int(value)))
    if isinstance(value, float | np.floating) and np.isfinite(value):
        if abs(value) >= 2 ** (np.finfo(type(value)).nmant + 1):
            raise ValueError(f"{value} is a float that may have been rounded; keep such numbers as integers or strings")
        return str(int(value)) if value == int(value) else np.format_float_positional(value)
    if isinstance(value, decimal.Decimal) and value.is_finite():
        return tidy(f"{value:f}")
    if isinstance(value, list | tuple | np.ndarray):
        items = [as_text(item) for item in items_of(value)]
        return None if None in items else " ".join(map(str, items)) or "[]"
    return None


def tidy(text: str) -> str:
    """One spelling for each answer. A fraction is not reduced, since that may be the task.

    >>> [tidy(text) for text in (" is  odd", "+03.50", "10/12", "TRUE", "[2, 2.0, 3]", "2, 2, 3")]
    ['is odd', '3.5', '10/12', 'True', '2 2 3', '2 2 3']
    """
    words = text.split()
    if brackets := re.fullmatch(r"\s*\[([^\[\]]+)\]\s*", text):
        words = [word.strip("'\"") for word in brackets[1].replace(",", " ").split()]
    elif all(_VALUE.fullmatch(word.removesuffix(",")) for word in words):
        words = [word.removesuffix(",") for word in words]
    return " ".join(map(_tidy_word, words))


def value_in(text: str | None) -> Fraction | None:
    """That of an integer, a decimal or a fraction."""
    match = _VALUE.fullmatch(text or "")
    # `Fraction` itself refuses text of over 4,300 digits.
    return Fraction(decimal.Decimal(match[1])) / Fraction(decimal.Decimal(match[2] or 1)) if match else None


def items_of(column: Iterable[Any]) -> list[Any]:
    """A column's values. Floats keep their own width, which says how large an integer they hold exactly."""
    values: Any = column
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return list(values.to_numpy(zero_copy_only=False)) if pa.types.is_floating(values.type) else values.to_pylist()
    if "float" in str(getattr(values, "dtype", "")).lower():
        return list(np.asarray(values))
    return list(values.tolist() if hasattr(values, "tolist") else values)


def texts_of(values: Iterable[Any]) -> pa.StringArray:
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if isinstance(values, pa.Array) and (pa.types.is_integer(values.type) or pa.types.is_string(values.type)):
        return values.cast(pa.string())
    items = items_of(values)
    try:
        return pa.array(items, pa.string())
    except (pa.ArrowException, UnicodeError):
        return pa.array([as_text(item) for item in items], pa.string())


def decimals(values: Iterable[Any]) -> pa.StringArray:
    """Each value as a canonical decimal string, or null if it is not an integer.

    >>> decimals([35, " 007", "-0", "+5", "2.5", "", None, 3.0]).to_pylist()
    ['35', '7', '0', '5', None, None, None, '3']
    """
    texts = texts_of(values)
    unusual = pc.or_(pc.invert(pc.ascii_is_decimal(texts)), pc.starts_with(texts, "0")).fill_null(False)
    odd = pc.utf8_trim_whitespace(texts.filter(unusual))
    tidy = pc.replace_substring_regex(odd, r"^(?:\+|(-))?0*([1-9][0-9]*)$|^[-+]?0*(0)$", r"\1\2\3")
    return pc.replace_with_mask(texts, unusual, pc.if_else(pc.match_substring_regex(odd, "^[-+]?[0-9]+$"), tidy, None))


def check_columns(predictions: Any, references: Any) -> None:
    """Refuse a lone value where a column belongs. A lone string would be scored one character at a time."""
    if any(isinstance(column, str) or not hasattr(column, "__iter__") for column in (predictions, references)):
        raise ValueError("predictions and references must both be lists, with one value for each row")


def compare(predictions: Iterable[Any], references: Iterable[Any], as_written: bool = False) -> "Integers | Texts":
    """Predictions beside their references. No row is dropped: a prediction that is missing is a wrong answer.

    Unless every reference is an integer, all are compared as `tidy` spells them, or `as_written`.
    """
    check_columns(predictions, references)
    outputs, truths = texts_of(predictions), texts_of(references)
    if len(outputs) != len(truths):
        raise ValueError(f"there are {len(outputs)} predictions but {len(truths)} references")
    if not len(truths):
        raise ValueError("there are no rows to score")
    if as_written:
        return Texts(outputs.to_pylist(), truths.to_pylist())
    if not (integers := decimals(truths)).null_count:
        return Integers(decimals(outputs), integers)
    texts = [tidy(text or "") for text in truths.to_pylist()]
    for row, text in enumerate(texts):
        if not text:
            raise ValueError(f"the reference at index {row} is missing, or is no number, text, truth value or list")
        if _UNCLEAR.fullmatch(text):
            raise ValueError(
                f"the reference at index {row} is {text[:40]!r}; write a number as 1234 or 1.5, and a list as [1, 5]"
            )
    return Texts([text and tidy(text) for text in outputs.to_pylist()], texts)


class Texts:
    """Answers of any kind, a row at a time. The methods are those of `Integers`."""

    def __init__(self, outputs: list[str | None], truths: list[str]) -> None:
        self._pairs = list(zip(outputs, truths, strict=True))
        self.equal: Flags = np.array([output == truth for output, truth in self._pairs])

    def edit_similarity(self) -> Floats:
        return np.array([Levenshtein.normalized_similarity(output or "", truth) for output, truth in self._pairs])

    def relative_error(self, kind: str = "log") -> tuple[Floats, Flags]:
        """A reference that has no value has no error: NaN."""
        _check_kind(kind)
        errors, undefined = zip(*(_error_of_texts(*pair, kind) for pair in self._pairs), strict=True)
        return np.array(errors, np.float64), np.array(undefined)


class Integers:
    """Two columns of `decimals`, in which a prediction that is no integer is null."""

    def __init__(self, outputs: pa.StringArray, truths: pa.StringArray) -> None:
        self._outputs, self._truths = outputs, truths
        self.equal: Flags = _flags(pc.equal(self._outputs, self._truths).fill_null(False))
        self._missing = _flags(self._outputs.is_null())
        # Only the rows that hold a wrong number need any arithmetic.
        self._wrong = np.flatnonzero(~self.equal & ~self._missing)
        self._wrong_pairs = self._outputs.take(self._wrong), self._truths.take(self._wrong)

    def edit_similarity(self) -> Floats:
        """(max(m, n) - Levenshtein) / max(m, n) on decimal characters. No number scores 0.

        >>> compare(["350", "999", "", "7"], [35, 1000, 1000, 7]).edit_similarity().round(3).tolist()
        [0.667, 0.0, 0.0, 1.0]
        """
        similarity = self.equal.astype(np.float64)
        if len(self._wrong):
            distances = cpdist(*(texts.to_pylist() for texts in self._wrong_pairs), scorer=Levenshtein.distance)
            longer = np.maximum(*map(_lengths, self._wrong_pairs))
            similarity[self._wrong] = (longer - distances) / longer
        return similarity

    def relative_error(self, kind: str = "log") -> tuple[Floats, Flags]:
        """Each row's error, and whether it is undefined. An undefined row costs its reference's digit count.

        `log` is abs(log10(output / truth)), undefined for no number, a zero or opposite signs. `conventional` is
        abs(output - truth) / abs(truth), undefined for no number or a truth of zero. Equal values have error 0.

        >>> errors, undefined = compare(["350", "", "-1000", "0"], [35, 1000, 1000, 0]).relative_error()
        >>> errors.tolist(), undefined.tolist()
        ([1.0, 4.0, 4.0, 0.0], [False, True, True, False])
        """
        _check_kind(kind)
        outputs, truths = self._wrong_pairs
        output, truth = (texts.cast(pa.float64()).to_numpy() for texts in self._wrong_pairs)
        defined = np.sign(output) * np.sign(truth) > 0 if kind == "log" else truth != 0
        with np.errstate(all="ignore"):
            gap = np.abs(output - truth)
            size = np.maximum(np.abs(output), np.abs(truth))
            ratio = gap / np.abs(truth)
            values = ratio if kind == "conventional" else _log_error(gap / np.minimum(np.abs(output), np.abs(truth)))
            accurate = (size < 2**53) | ((gap > 1e-4 * size) & (size < 1e300))
        hard = np.flatnonzero(defined & ~accurate)
        pairs = zip(outputs.take(hard).to_pylist(), truths.take(hard).to_pylist(), strict=True)
        values[hard] = [_exact_error(*pair, kind) for pair in pairs]

        errors, undefined = np.zeros(len(self.equal)), self._missing.copy()
        errors[self._wrong], undefined[self._wrong] = values, ~defined
        errors[undefined] = _lengths(pc.ascii_ltrim(self._truths.filter(undefined), "-"))
        return errors, undefined


def error_means(errors: Floats, undefined: Flags) -> dict[str, float | None]:
    """The mean error over the rows that have one and over the defined ones, and the undefined share; or None."""
    has_error = ~np.isnan(errors)
    means = {
        "relative_error": errors[has_error],
        "relative_error_defined": errors[has_error & ~undefined],
        "undefined_rate": undefined[has_error],
    }
    return {name: float(values.mean()) if len(values) else None for name, values in means.items()}


def _check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise ValueError(f"unknown kind {kind!r}; choose {' or '.join(map(repr, KINDS))}")


def _tidy_word(word: str) -> str:
    if word.lower() in ("true", "false"):
        return word.capitalize()
    if not (match := _VALUE.fullmatch(word)):
        return word
    number = f"{decimal.Decimal(match[1]):f}"
    number = number.rstrip("0").removesuffix(".") if "." in number else number
    return ("0" if number == "-0" else number) + (f"/{match[2].lstrip('0')}" if match[2] else "")


def _error_of_texts(output_text: str | None, truth_text: str, kind: str) -> tuple[float, bool]:
    output, truth = value_in(output_text), value_in(truth_text)
    if truth is None or output == truth:
        return math.nan if truth is None else 0.0, False
    if output is None or not truth or (kind == "log" and output * truth <= 0):
        return sum(map(str.isdecimal, truth_text)), True
    ratio = output / truth
    return _exact_error(str(decimal.Decimal(ratio.numerator)), str(decimal.Decimal(ratio.denominator)), kind), False


def _log_error(excess: Floats) -> Floats:
    """log10(1 + excess), where `log1p` keeps small values and `log10` keeps powers of ten exact."""
    return np.where(excess < 1, np.log1p(excess) / math.log(10), np.log10(1 + excess))


def _exact_error(output_text: str, truth_text: str, kind: str) -> float:
    if len(output_text) < 300 and len(truth_text) < 300:
        # Dividing Python integers is correctly rounded, and quicker than `decimal`.
        whole = int(truth_text)
        change = (int(output_text) - whole) / whole
    else:
        output, truth = decimal.Decimal(output_text), decimal.Decimal(truth_text)
        change = float(_CONTEXT.divide(_CONTEXT.subtract(output, truth), truth))
    if kind == "conventional":
        return abs(change)
    if abs(change) < 0.5:
        return abs(math.log1p(change)) / math.log(10)
    return abs(float(_CONTEXT.log10(_CONTEXT.divide(decimal.Decimal(output_text), decimal.Decimal(truth_text)))))


def _flags(array: pa.BooleanArray) -> Flags:
    return array.to_numpy(zero_copy_only=False)


def _lengths(texts: pa.StringArray) -> NDArray[np.int64]:
    return pc.binary_length(texts).to_numpy().astype(np.int64)
