"""Running totals over scored rows, so that a file of any length takes the memory of one batch."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from numeral_arith.analysis.answers.samples import SampleTally
from numeral_arith.analysis.extrapolation import PatternTally
from numeral_arith.dataset_builder.digits import Digits
from numeral_arith.dataset_builder.tasks.columns import product_columns, running_sums

# Carries are counted for operands of up to this many digits, and places up to twice that.
MAX_ANALYSED_DIGITS = 40
OUTCOMES = ("right", "wrong", "ambiguous", "no_number", "cut_off")
_Z = 1.959964
_ERRORS = ("log_error", "conventional_error")
_SUMMED = ("exact_match", "edit_similarity", "undefined", *_ERRORS)


def wilson(right: float, rows: float) -> list[float]:
    """The 95 % interval of a share. Unlike the normal one, it has a width at 0 and at 100 %.

    >>> [round(end, 3) for end in wilson(10, 10)]
    [0.722, 1.0]
    """
    middle, half = right + _Z**2 / 2, _Z * math.sqrt(right * (rows - right) / rows + _Z**2 / 4)
    return [max(0.0, (middle - half) / (rows + _Z**2)), min(1.0, (middle + half) / (rows + _Z**2))]


def outcome_codes(table: pa.Table) -> np.ndarray:
    """Each row's index in OUTCOMES."""
    flags = (table["exact_match"], table["prediction"].is_valid(), table["ambiguous"], table["cut_off"])
    return np.select([flag.to_numpy() for flag in flags], (0, 1, 2, 4), 3)


class Tally:
    def __init__(self) -> None:
        self._sums: Counter[str] = Counter()
        self._cells: dict[tuple[int, ...], Counter[str]] = defaultdict(Counter)
        self._carries: dict[tuple[int, ...], Counter[str]] = defaultdict(Counter)
        # For each place: the references that reach it, and the predictions that have it right.
        self._places = np.zeros((2, 2 * MAX_ANALYSED_DIGITS), np.int64)
        self._has_places = True
        self._patterns = PatternTally()
        self._outcomes = np.zeros(len(OUTCOMES), np.int64)
        self._samples = SampleTally()

    def add(self, table: pa.Table, scattered: bool) -> None:
        """`scattered` says that a problem may have more samples in another table."""
        self._outcomes += np.bincount(outcome_codes(table), minlength=len(OUTCOMES))
        table = table.filter(pc.invert(table["cut_off"]))
        if not len(table):
            return
        self._samples.add(table, scattered)
        values: dict[str, Any] = {name: table[name].to_numpy().astype(np.float64) for name in _SUMMED}
        # A reference without a value has no error, and is in no mean of errors.
        values["valued_rows"] = 1.0 - np.isnan(values["log_error"])
        values |= {name: np.where(values["valued_rows"], values[name], 0) for name in _ERRORS}
        values |= {f"{name}_squared": values[name] ** 2 for name in ("edit_similarity", "log_error")}
        values |= {"defined_error": values["log_error"] * (1 - values["undefined"]), "rows": np.ones(len(table))}
        with np.errstate(over="ignore"):
            self._sums.update({name: column.sum() for name, column in values.items()})
        keyed = pa.table(
            values | {name: table[name] for name in ("a_digits", "b_digits")} | {"carries": _carries(table)}
        )
        for totals, keys in ((self._cells, ["a_digits", "b_digits"]), (self._carries, ["carries"])):
            for row in keyed.group_by(keys).aggregate([(name, "sum") for name in values]).to_pylist():
                if row[keys[0]] is not None:
                    totals[tuple(row[key] for key in keys)].update({name: row[f"{name}_sum"] for name in values})
        self._add_places(*(pc.ascii_ltrim(table[name], "-") for name in ("answer", "prediction")))
        if "pattern" in table.column_names:
            self._patterns.add(table)

    def _add_places(self, truths: pa.ChunkedArray, outputs: pa.ChunkedArray) -> None:
        """Only whole numbers have places, and a curve of some rows alone would mislead."""
        self._has_places &= pc.all(pc.ascii_is_decimal(truths)).as_py()
        if not self._has_places:
            return
        width = min(pc.max(pc.binary_length(truths)).as_py(), self._places.shape[1])
        outputs = pc.if_else(pc.ascii_is_decimal(outputs), outputs, None)
        truth, output = (_digits(texts, width, "/") for texts in (truths, outputs))
        self._places[:, :width] += [(truth >= 0).sum(axis=0), ((truth >= 0) & (truth == output)).sum(axis=0)]

    def summary(self, problems: int | None = None) -> dict[str, Any]:
        """`problems` is their number, if the caller knows that some rows ask the same one."""
        sums, samples = self._sums, self._samples.summary()
        # Samples of one problem go right and wrong together, so an interval counts each problem once.
        rows, right = sums["rows"], sums["exact_match"]
        if problems is None and samples:
            problems = samples["problems"]
        weight = problems / rows if problems else 1
        return _means(sums) | {
            "outcomes": dict(zip(OUTCOMES, self._outcomes.tolist(), strict=True)),
            "samples": samples,
            "intervals": {
                "exact_match_accuracy": wilson(float(weight * right), float(weight * rows)) if rows else None,
                "normalized_edit_similarity": _normal(sums, "edit_similarity", rows, 1, weight),
                "relative_error": _normal(sums, "log_error", sums["valued_rows"], math.inf, weight),
            },
            "cells": [{"a_digits": a, "b_digits": b} | _means(own) for (a, b), own in sorted(self._cells.items())],
            "breaking_length": _breaking_length(self._cells, weight),
            "places": [
                {"place": place} | _share(right, rows, weight)
                for place, (rows, right) in enumerate(self._places.T)
                if rows and self._has_places
            ],
            "carries": [
                {"carries": count} | _share(own["exact_match"], own["rows"], weight)
                for (count,), own in sorted(self._carries.items())
            ],
            "patterns": self._patterns.rates(),
        }


def _means(sums: Counter[str]) -> dict[str, Any]:
    """The keys of a split's metrics in `results.json`. A mean of no rows, or one that overflows, is None."""

    def mean(name: str, rows: float = sums["rows"]) -> float | None:
        return float(sums[name] / rows) if rows and math.isfinite(sums[name]) else None

    valued = sums["valued_rows"]
    return {
        "rows": int(sums["rows"]),
        "exact_match_accuracy": mean("exact_match"),
        "normalized_edit_similarity": mean("edit_similarity"),
        "relative_error": mean("log_error", valued),
        "relative_error_defined": mean("defined_error", valued - sums["undefined"]),
        "undefined_rate": mean("undefined", valued),
        "conventional_relative_error": mean("conventional_error", valued),
    }


def _breaking_length(cells: Mapping[tuple[int, ...], Counter[str]], weight: float) -> dict[str, Any] | None:
    """The fewest `digits` of the longer operand at which under half the answers are right, or None if there are none.

    Lengths below `low` are all clearly above half, and `high` is the first that is clearly below. No shape of curve
    is assumed. With a single length there is nothing to say.
    """
    by_length: dict[int, Counter[str]] = defaultdict(Counter)
    for lengths, own in cells.items():
        by_length[max(lengths)].update(own)
    if len(by_length) < 2:
        return None
    shares = {digits: _share(own["exact_match"], own["rows"], weight) for digits, own in sorted(by_length.items())}

    def first_under_half(measure: str) -> int | None:
        return next((digits for digits, share in shares.items() if share[measure] < 0.5), None)

    in_doubt = first_under_half("low") or math.inf
    return {
        "digits": first_under_half("accuracy"),
        "low": 1 + max((digits for digits in shares if digits < in_doubt), default=0),
        "high": first_under_half("high"),
        "longest": max(shares),
    }


def breaking_words(found: Mapping[str, Any] | None) -> str:
    """
    >>> breaking_words({"digits": 4, "low": 3, "high": None, "longest": 5})
    '4 (3 or more)'
    """
    if found is None:
        return "-"
    interval = f"{found['low']} to {found['high']}" if found["high"] else f"{found['low']} or more"
    return f"{found['digits'] or 'over ' + str(found['longest'])} ({interval})"


def _share(right: float, rows: float, weight: float) -> dict[str, Any]:
    low, high = wilson(float(weight * right), float(weight * rows))
    return {"rows": int(rows), "accuracy": float(right / rows), "low": low, "high": high}


def _normal(sums: Counter[str], name: str, rows: float, top: float, weight: float) -> list[float] | None:
    if round(weight * rows) < 2:
        return None
    mean = sums[name] / rows
    half = _Z * math.sqrt(max(0.0, sums[f"{name}_squared"] / rows - mean**2) / (weight * rows - 1))
    return [float(max(0.0, mean - half)), float(min(top, mean + half))]


def _digits(texts: pa.ChunkedArray, width: int, padding: str = "0") -> Digits:
    """The lowest places of unsigned decimal strings, units first. A padding of "/" gives -1 past the last."""
    places = pc.utf8_slice_codeunits(pc.ascii_reverse(texts.fill_null("")), 0, width)
    fixed = pc.ascii_rpad(places, width, padding).combine_chunks().cast(pa.binary(width))
    codes = np.frombuffer(fixed.buffers()[1], np.uint8, len(fixed) * width, fixed.offset * width)
    return codes.reshape(-1, width).astype(np.int16) - ord("0")


def _carries(table: pa.Table) -> pa.Array:
    """How many columns pass a carry or a borrow on, when each problem is done on paper."""
    counts = np.full(len(table), -1)
    for rows, columns in _columns(table):
        counts[rows] = np.count_nonzero(running_sums(columns) // 10, axis=1)
    return pa.array(counts, mask=counts < 0)


def _columns(table: pa.Table) -> Iterator[tuple[np.ndarray, Digits]]:
    longest = pc.max_element_wise(table["a_digits"], table["b_digits"]).fill_null(0).to_numpy()
    rows = np.flatnonzero(table["operation"].is_valid().to_numpy() & (longest <= MAX_ANALYSED_DIGITS))
    if not len(rows):
        return
    known = table.select(["a", "b", "operation", "answer"]).take(rows)
    a, b = (_digits(pc.ascii_ltrim(known[name], "-"), longest[rows].max()) for name in ("a", "b"))
    a_negative, b_negative, negative = (pc.starts_with(known[name], "-").to_numpy() for name in ("a", "b", "answer"))
    product, difference = (pc.equal(known["operation"], name).to_numpy() for name in ("mul", "sub"))
    yield rows[product], product_columns(a[product], b[product])
    # With these signs each column adds up to the answer's magnitude, so the larger operand stands on top.
    signs = [np.where(flipped ^ negative, -1, 1)[:, None] for flipped in (a_negative, b_negative ^ difference)]
    yield rows[~product], (signs[0] * a + signs[1] * b)[~product].astype(np.int16)
