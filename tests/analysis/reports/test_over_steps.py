"""What a report draws from the logs of runs."""

import numpy as np
import pytest

from numeral_arith.analysis.reports.over_steps import accuracy_figure, accuracy_rows, weight_rows, weights_figure
from numeral_arith.analysis.reports.problem_groups import groups_figure
from numeral_arith.analysis.reports.runs import arrange, load_runs
from tests.analysis.reports.planted import plant

VALIDATION, TRAIN = "eval_exact_match_accuracy", "eval_train_exact_match_accuracy"


def setting(root):
    (series,) = arrange(load_runs(root))
    return series.fullest


def test_each_seed_has_its_two_curves_and_an_older_log_has_one(tmp_path):
    log = [{"step": step, VALIDATION: step / 40, TRAIN: step / 20} for step in (0, 10, 20)]
    # The last record is the final score of a `train` split.
    plant(tmp_path, "base10_add_2p9", log=[*log, {"step": 20, TRAIN: 0.7}], seed=0)
    plant(tmp_path, "base10_add_2p9", log=[{"step": 10, VALIDATION: 0.1}, {"step": 20, TRAIN: 0.7}], seed=1)
    plant(tmp_path, "base10_add_2p9", log=[{"step": 20, "loss": 1.0}], seed=2)
    rows = accuracy_rows([setting(tmp_path)])
    validation, train, older, *_ = accuracy_figure(rows).axes[0].lines
    assert [line.get_ydata().tolist() for line in (validation, train, older)] == [[0, 0.25, 0.5], [0, 0.5, 1], [0.1]]
    assert validation.get_color() == train.get_color() != older.get_color() and len(rows) == 7
    axis = accuracy_figure(rows, log_steps=True).axes[0]
    assert axis.get_xscale() == "log" and axis.lines[0].get_xdata().tolist() == [10, 20]


def test_a_few_groups_are_stacked(tmp_path):
    log = [{"step": 5, "weights/add": 1.0}, {"step": 10, "weights/add": 0.25, "weights/mul": 0.75}]
    plant(tmp_path, "base10_add_2p9", log=log)
    add, mul = (own.get_data() for own in weights_figure(weight_rows(setting(tmp_path)), "").axes[0].patches)
    assert add.edges.tolist() == [0, 5, 10] and add.values.tolist() == mul.baseline.tolist() == [1, 0.25]


def test_many_groups_make_a_map_in_the_order_of_their_numbers(tmp_path):
    weights = np.random.default_rng(0).dirichlet(np.ones(60), 3)
    log = [
        {"step": step} | dict(sorted((f"weights/{size} digits", share) for size, share in enumerate(own)))
        for step, own in enumerate(weights, 1)
    ]
    plant(tmp_path, "base10_add_2p9", log=log)
    axis = weights_figure(weight_rows(setting(tmp_path)), "").axes[0]
    assert [label.get_text() for label in axis.get_yticklabels()] == [f"{size} digits" for size in range(60)]
    np.testing.assert_allclose(axis.collections[0].get_array(), 100 * weights.T)


def test_a_group_s_score_is_the_mean_of_its_seeds(tmp_path):
    for seed, score in enumerate((0.2, 0.6)):
        plant(tmp_path, "base10_add_2p9", groups={"mul": score, "add": 1.0}, seed=seed)
    figure, rows = groups_figure(setting(tmp_path))
    assert {row["group"]: row["mean"] for row in rows} == pytest.approx({"mul": 0.4, "add": 1})
    assert sorted(figure.axes[0].lines[0].get_xydata().tolist()) == [[0.2, 1], [0.6, 1], [1, 0], [1, 0]]
