import pyarrow as pa
import pytest

from numeral_arith.analysis.extrapolation import PATTERNS, SCOPES, TrainedRange, pattern_rates


def labelled(token_digits, operation, *rows):
    compute = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__}[operation]
    records = [
        {"a": str(a), "b": str(b), "answer": str(compute(a, b)), "prediction": None if output is None else str(output)}
        | {"exact_match": output == compute(a, b)}
        for a, b, output in rows
    ]
    return TrainedRange(10, token_digits).label(pa.Table.from_pylist(records), [operation] * len(rows))


# Table 2 of the numeral-systems paper, whose "w/o carry" is our "truncated".
@pytest.mark.parametrize(
    ("token_digits", "printed", "b", "output", "pattern"),
    [
        (1, "8318686348,0", 3, 8318686351, "truncated"),
        (1, "3968299531,8", 2, 3968299534, "carry success"),
        (2, "7 34 76 64 43, 03", 3, 734766446, "truncated"),
        (2, "1 63 47 53 10, 81", 2, 16347531283, "misaligned"),
        (2, "7 28 37 46 59, 47", 94, 728374753, "carry failure"),
        (3, "2 929 747 175, 022", 9, 2929747184, "truncated"),
        (3, "8 748 392 297, 087", 2, 8748392299089, "misaligned"),
        (3, "8 172 938 472, 837", 494, 8172938966, "carry failure"),
    ],
)
def test_the_papers_rows_get_its_labels_in_either_order(token_digits, printed, b, output, pattern):
    a = int(printed.replace(" ", "").replace(",", ""))
    assert labelled(token_digits, "add", (a, b, output), (b, a, output))["pattern"].to_pylist() == [pattern] * 2
    assert TrainedRange(10, token_digits).shown(str(a)) == printed


def test_new_digit_lengths_and_new_token_lengths_stay_apart():
    ten, twelve, thirteen = 10**9, 10**11, 10**12
    rows = [(ten, 5, 0), (twelve, 5, twelve + 5), (twelve, 5, twelve // 1000 + 5), (thirteen, 5, None)]
    table = labelled(3, "add", *rows, (thirteen, thirteen, ten + thirteen))
    assert table["scope"].to_pylist() == [None, SCOPES[0], *SCOPES]
    assert table["pattern"].to_pylist() == [None, "correct", "other", "invalid", "other"]
    rates = pattern_rates(table)
    assert [(rate["rows"], rate["correct"]) for rate in rates] == [(2, 0.5), (1, 0), (1, 0)]
    assert all(sum(rate[pattern] for pattern in PATTERNS) == 1 and "right_length" not in rate for rate in rates)


def test_addition_patterns_are_not_claimed_for_other_operations():
    assert labelled(1, "sub", (83186863480, 3, 8318686351))["pattern"].to_pylist() == ["other"]


def test_products_are_measured_at_both_ends():
    # The first is a row of Table 3: 356220463384 is right.
    table = labelled(1, "mul", (44527557923, 8, 358888899984), (44527557923, 8, 3384), (44527557923, 8, None))
    measures = [(row["right_length"], row["leading_tokens"], row["trailing_tokens"]) for row in table.to_pylist()]
    assert measures == [(True, 2, 2), (False, 1, 4), (False, 0, 0)]
    assert pattern_rates(table)[0]["trailing_tokens"] == 2
