import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from numeral_arith import InputError, score_predictions
from numeral_arith.metrics.summary import score_rows


@pytest.mark.parametrize(
    ("output", "truth", "error", "similarity"),
    [
        ("358888899984", "356220463384", 0.003241, 4 / 12),
        ("350", "35", 1, 2 / 3),
        ("999", "1000", 0.000435, 0),
        ("", "1000", 4, 0),
        ("99999999980000000002", "99999999980000000001", 4.34e-21, 19 / 20),
        pytest.param("9" * 5000, "35", 4998.456, 0, id="5000 nines"),
        pytest.param(10**5000 - 1, 35, 4998.456, 0, id="5000 nines as an integer"),
    ],
)
def test_reference_values(output, truth, error, similarity):
    scores = score_predictions([output], [truth])
    assert scores["relative_error"] == pytest.approx(error, rel=2e-3 if error < 1 else 1e-7, abs=0)
    assert scores["normalized_edit_similarity"] == pytest.approx(similarity)
    assert scores["exact_match_accuracy"] == 0


@pytest.mark.parametrize(
    "output", [None, "", "12.0", 12.5, math.nan, True, "1e3", "1 2", "1_2", "١٢", "-", "\ud800", 0, -12]
)
def test_an_undefined_row_costs_its_digit_count_and_is_kept(output):
    scores = score_predictions([output, "120"], ["12", "12"])
    assert (scores["rows"], scores["undefined_rate"], scores["exact_match_accuracy"]) == (2, 0.5, 0)
    assert (scores["relative_error"], scores["relative_error_defined"]) == (1.5, 1)


def test_spelling_does_not_matter_and_equal_zeros_are_defined():
    scores = score_predictions(["007", " -05\n", "-0", "+3", 4], [7, "-5", "000", 3, "04"])
    assert (scores["exact_match_accuracy"], scores["relative_error"], scores["undefined_rate"]) == (1, 0, 0)


@pytest.mark.parametrize(
    ("reference", "same", "other", "error"),
    [
        (Decimal("3.50"), " 03.5", 35, 1),
        (0.1, ".10", "a tenth", 2),
        (Fraction(-5, 6), "-5/6", "-10/12", 0),
        (True, "true", False, None),
        ([2, 2, 3], "[2, 2, 3]", "223", None),
        ("2, 2, 3", np.array([2, 2, 3]), [2, 3, 2], None),
        ("is odd", "is  odd\n", None, None),
    ],
    ids=str,
)
def test_any_answer_has_one_spelling_and_an_error_if_it_has_a_value(reference, same, other, error):
    right, wrong = (score_predictions([prediction], [reference]) for prediction in (same, other))
    assert (right["exact_match_accuracy"], right["normalized_edit_similarity"]) == (1, 1)
    assert (wrong["exact_match_accuracy"], wrong["relative_error"]) == (0, error)
    assert wrong["normalized_edit_similarity"] < 1


def test_errors_are_means_over_the_rows_that_have_a_value():
    scores = score_predictions(["0.4", "4.0", "odd"], [4, 4, "even"])
    assert (scores["exact_match_accuracy"], scores["relative_error"], scores["undefined_rate"]) == (1 / 3, 0.5, 0)


@pytest.mark.parametrize("values", [[True, False], [[1, 2], [3]], [Decimal("1.50"), Decimal(2)], [0.25, 2.0]], ids=str)
def test_arrow_and_pandas_columns_hold_any_answer(values):
    assert score_predictions(pa.array(values), pd.Series(values))["exact_match_accuracy"] == 1


integers = st.integers(0, 40).flatmap(lambda digits: st.integers(-(10**digits), 10**digits))


@settings(max_examples=150)
@given(st.lists(st.tuples(integers, integers, st.booleans()), min_size=1, max_size=8))
def test_the_vectorised_metrics_equal_plain_arithmetic(rows):
    pairs = [(truth + other if near else other, truth) for truth, other, near in rows]
    for (output, truth), row in zip(pairs, score_rows(*zip(*pairs, strict=True)).to_pylist(), strict=True):
        digits = len(str(abs(truth)))
        log = conventional = 0 if output == truth else digits
        if output * truth > 0:
            low, high = sorted((abs(output), abs(truth)))
            log = math.log1p(Fraction(high - low, low)) / math.log(10)
        if truth:
            conventional = abs(Fraction(output - truth, truth))
        assert row["exact_match"] == (output == truth)
        assert row["undefined"] == (output != truth and output * truth <= 0)
        assert row["log_error"] == pytest.approx(log, rel=1e-10, abs=0)
        assert row["conventional_error"] == pytest.approx(float(conventional), rel=1e-10, abs=0)
        assert row["edit_similarity"] == pytest.approx(Levenshtein.normalized_similarity(str(output), str(truth)))


@pytest.mark.parametrize(
    ("predictions", "references", "cause"),
    [
        ([1, 2], [1], "2 predictions but 1 references"),
        ([1, 2], [1, "1E+20"], "reference at index 1"),
        ([1, 2], [1, "1,5"], "reference at index 1"),
        ([1, 2], [0.5, math.nan], "index 1 is missing"),
        ([], [], "no rows"),
        ("12", "12", "must both be lists"),
    ],
)
def test_bad_columns_are_refused(predictions, references, cause):
    with pytest.raises(InputError, match=cause):
        score_predictions(predictions, references)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([35, 3, None]),
        pd.Series([35, 3, None], dtype="Int64"),
        pd.Series([35, 3, None], dtype="Float32"),
        np.array([35, 3, np.nan], np.float16),
        pa.array([35.0, 3.0, None]),
        torch.tensor([35, 3, 0]),
        [Decimal("35.0"), 3.0, None],
    ],
    ids=lambda column: type(column).__name__,
)
def test_a_float_that_is_exactly_a_small_integer_counts(column):
    assert score_predictions(column, [35.0, 3, "7"])["exact_match_accuracy"] == 2 / 3


@pytest.mark.parametrize("column", [[float(2**53 + 1)], pd.Series([2**24 + 1], dtype="float32"), pa.array([1e20])])
def test_a_float_that_may_have_been_rounded_is_refused(column):
    for columns in ((column, [1]), ([1], column)):
        with pytest.raises(InputError, match="may have been rounded"):
            score_predictions(*columns)
