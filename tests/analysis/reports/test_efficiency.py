import json
import math
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

import numeral_arith
from numeral_arith.analysis.reports.catching_up import meeting_point
from numeral_arith.analysis.reports.efficiency import cost_rows, efficiency_rows
from numeral_arith.analysis.reports.runs import arrange, load_runs
from tests.analysis.reports.planted import plant


def test_rows_to_reach_a_score_and_their_ratio(tmp_path):
    curves = {10: [(0.4, 0.6, 0.9), (0.3, 0.5, 0.9)], 100: [(0.1, 0.4, 0.6), (0.1, 0.4, 0.6)]}
    curves[1000] = [(0, 0.1, 0.5), (0, 0.1, 0.2)]
    for base, seed, index in product(curves, range(2), range(3)):
        plant(
            tmp_path, f"base{base}_add_2p{10 + 2 * index}", curves[base][seed][index], seed=seed, learning_rate=1 / base
        )
    (series,) = arrange(load_runs(tmp_path))
    rows = [row for row in efficiency_rows(series, [0.5, 0.25]) if row["metric"] == "exact_match_accuracy"]
    ten, hundred, thousand, easy_ten, easy_hundred, _ = rows
    assert (ten["rows_min"], ten["rows"], ten["rows_max"]) == (2048, 2896, 4096)
    assert [hundred[name] for name in ("rows", "ratio_min", "ratio", "ratio_max")] == pytest.approx(
        [8192, 2, 8**0.5, 4]
    )
    assert thousand["status"] == "not reached by 16,384 rows in 1 of 2 seeds" and "rows" not in thousand
    assert easy_ten["status"] == "already reached at 1,024 rows" and "ratio" not in easy_hundred


def test_tokens_and_flops_to_reach_a_score(tmp_path):
    for folder, (scale, score) in enumerate([(10, 0.2), (12, 0.6)]):
        plant(tmp_path, f"base10_add_2p{scale}", score)
        path = tmp_path / str(folder) / "results.json"
        results = json.loads(path.read_text()) | {"multiplying_parameters": 50}
        results["train"]["tokens"] = 10 * 2**scale
        path.write_text(json.dumps(results))
    row = efficiency_rows(arrange(load_runs(tmp_path))[0], [0.4])[0]
    assert [row[name] for name in ("rows", "tokens", "flops")] == pytest.approx([2048, 20480, 6 * 50 * 20480])


def test_seeds_that_stop_early_count_only_where_they_say_something(tmp_path):
    for seed, curve in enumerate([(0.1, 0.5, 0.9), (0.1, 0.3), (0.1, 0.6)]):
        for index, score in enumerate(curve):
            plant(tmp_path, f"base10_add_2p{10 + 2 * index}", score, seed=seed)
    by_all, by_two, by_one, never = efficiency_rows(arrange(load_runs(tmp_path))[0], [0.3, 0.4, 0.7, 0.95])[:4]
    assert (by_all["seeds"], by_all["rows_max"], by_all["size_below"], by_all["size_above"]) == (3, 4096, 1024, 4096)
    assert by_two["status"] == "not reached by 4,096 rows in 1 of 3 seeds"
    assert (by_one["seeds"], by_one["rows"], by_one["size_below"], by_one["size_above"]) == (1, 8192, 4096, 16384)
    assert (never["seeds"], never["status"]) == (1, "not reached by 16,384 rows")


def test_a_ratio_with_one_seed_on_a_side_spans_the_sizes_around_it(tmp_path):
    for base, seed, curve in [(10, 0, (0.4, 0.6, 0.9)), (10, 1, (0.3, 0.5, 0.9)), (1000, 0, (0, 0.4, 0.6))]:
        for index, score in enumerate(curve):
            plant(tmp_path, f"base{base}_add_2p{10 + 2 * index}", score, seed=seed)
    row = efficiency_rows(arrange(load_runs(tmp_path))[0], [0.5])[1]
    assert [row[name] for name in ("ratio_min", "ratio", "ratio_max")] == pytest.approx([1, 8**0.5, 8])


def test_one_slow_timing_at_the_largest_size_does_not_set_the_decoding_speed(tmp_path):
    for folder, speed in enumerate([900, 1000, 200]):
        plant(tmp_path, f"base10_add_2p{10 + folder}")
        path = tmp_path / str(folder) / "results.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"decoding": {"problems_per_second": speed}}))
    assert [row["decoded_per_second"] for row in cost_rows(arrange(load_runs(tmp_path))[0])] == [900]


def test_a_report_says_where_curves_meet_and_marks_an_extrapolation(tmp_path):
    behind = {10: lambda scale: 0, 100: lambda scale: scale - 11.5, 1000: lambda scale: (scale - 16) / 2}
    for base, scale in product(behind, range(10, 14)):
        plant(tmp_path, f"base{base}_add_2p{scale}", expit(scale - 12 + behind[base](scale)))
    page = numeral_arith.report(tmp_path)
    hundred, thousand = page.tables["catching_up"].to_dict("records")[:2]
    assert [hundred[name] for name in ("rows_min", "rows", "rows_max", "extrapolated")] == [2048, 2900, 4096, False]
    assert (thousand["rows"], thousand["extrapolated"]) == (65500, True)
    assert "behind at 8,192 problems; extrapolated from 1,024 problems on" in page.read_text()


@pytest.mark.parametrize(
    ("gaps", "words"),
    [
        ([0, 1, 2], "never behind"),
        ([-2, -1], "too few sizes"),
        ([-9, -1, -2, -3, -4], "not clearly closing"),
        ([-3, -2, -3, -2], "not clearly closing"),
        ([-3, -2.99, -2.98], "hardly closes"),
        ([-3.5, -2, -0.8, -0.1], "no straight line"),
    ],
)
def test_no_size_is_given_without_grounds(gaps, words):
    row = meeting_point({10 + index: [gap] for index, gap in enumerate(gaps)})
    assert words in row["status"] and "rows" not in row


def test_the_interval_of_an_extrapolation_holds_the_truth_95_times_in_100():
    random = np.random.default_rng(0)
    rows = [
        meeting_point({scale: list(random.normal(scale - 18, 0.4, 3)) for scale in range(12, 16)}) for _ in range(600)
    ]
    holds = [row.get("rows_min", math.inf) <= 2**18 <= row.get("rows_max", math.inf) for row in rows]
    assert 0.93 < np.mean(holds) < 0.975


def test_a_gap_that_widened_at_the_last_size_is_not_extrapolated():
    row = meeting_point({10 + index: [gap] * 3 for index, gap in enumerate([-4, -2, -1, -1.2])})
    assert "not clearly closing" in row["status"]


def test_an_interval_that_goes_beyond_ten_doublings_has_no_upper_end():
    row = meeting_point({10: [-3.2, -2.8] * 3, 11: [-2.9, -2.5] * 3, 12: [-2.6, -2.2] * 3})
    assert row["rows"] == 1_050_000 and row["rows_min"] < row["rows"] and "rows_max" not in row


@pytest.mark.parametrize("later", [{}, {14: [1]}])
def test_a_base_that_falls_behind_again_keeps_its_measured_meeting_point(later):
    row = meeting_point({10: [-3], 11: [-1], 12: [1], 13: [-0.1]} | later)
    assert (row["rows"], row["extrapolated"]) == (2900, False) and "behind again at 8,192 rows" in row["status"]


def test_an_early_crossing_does_not_hide_a_gap_that_is_closing():
    row = meeting_point({10 + index: [gap] for index, gap in enumerate([-0.1, 0.1, -4, -3, -2, -1])})
    assert (row["rows"], row["extrapolated"]) == (65500, True)


def test_a_base_is_not_called_behind_where_a_seed_has_it_ahead():
    assert "seeds differ" in meeting_point({10: [-2, -2], 11: [-1, -1], 12: [-0.2, 0.1]})["status"]


@pytest.mark.parametrize(
    "gaps", [{10: [-0.3, 0.1], 11: [0.3, 0.1]}, {10: [-2, -2], 11: [0.3, -0.1]}, {10: [1, -0.5], 11: [1, -0.5]}]
)
def test_nothing_is_claimed_from_means_whose_seeds_disagree(gaps):
    row = meeting_point(gaps)
    assert "seed" in row["status"] and "rows" not in row


def test_a_meeting_point_lies_between_sizes_at_which_the_seeds_agree():
    row = meeting_point({10: [-2, -1], 11: [-0.3, 0.1], 12: [0.3, -0.1], 13: [1, 2]})
    assert (row["rows_min"], row["rows"], row["rows_max"]) == (1024, 2900, 8192)


def test_a_ratio_whose_range_holds_one_is_shown_as_no_difference(tmp_path):
    for base, seed, low in [(10, 0, 0.1), (10, 1, 0.4), (100, 0, 0.2), (100, 1, 0.25)]:
        for scale, score in [(10, low), (12, 0.6)]:
            plant(tmp_path, f"base{base}_add_2p{scale}", score, seed=seed)
    assert "no clear difference (" in numeral_arith.report(tmp_path, targets=[0.5]).read_text()
