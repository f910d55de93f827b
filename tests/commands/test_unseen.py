"""A held-out score counts unseen rows only, whichever command gives it."""

from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from tests.helpers import QUICK, pairs_of, read_csv

UNNAMED = {name: value for name, value in QUICK.items() if name != "dataset_config"}
ALL_ROWS = {"max_eval_samples": None}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_rows(name, pairs, solve=lambda a, b: a + b):
    pd.DataFrame([(a, b, solve(a, b)) for a, b in pairs], columns=["a", "b", "answer"]).to_csv(name, index=False)
    return name


def rows_by_split(results):
    return {split: scores["rows"] for split, scores in results["metrics"].items()}


@pytest.mark.parametrize(
    ("source", "fewest", "most"),
    [
        ({"train_file": "half.csv"}, 50, 50),
        ({"scale": 5, "longest": 1}, 32, 32),
        ({"widths": "1x1", "scale": "stream"}, 40, 88),
    ],
)
def test_rows_that_occur_in_training_are_scored_apart(source, fewest, most):
    write_rows("half.csv", product(range(5), range(10)))
    file = write_rows("all.csv", product(range(10), repeat=2))
    results = numeral_arith.train(**QUICK | source | ALL_ROWS, test_file=file, output_dir="run")
    rows = rows_by_split(results)
    assert fewest <= rows["test_seen"] == results["overlap"]["test"] == 100 - rows["test"] <= most
    assert len(RunFolder(Path("run")).predictions("test")) == rows["test"]
    again = numeral_arith.evaluate("run")
    assert again.items() >= results["metrics"]["test"].items() and again["seen"] == results["metrics"]["test_seen"]
    assert numeral_arith.evaluate("run", test_file=file)["rows"] == rows["test"]
    reported = read_csv(numeral_arith.report("run").parent / "runs.csv")
    assert {row["split"]: int(row["rows"]) for row in reported} == rows


def test_one_file_on_both_sides_gives_no_held_out_score(study, cli):
    file = write_rows("sums.csv", product(range(10), repeat=2))
    files = {"train_file": file, "test_file": file}
    assert rows_by_split(numeral_arith.train(**QUICK, **files, output_dir="run")) == {"test_seen": 20}
    assert "exact_match_accuracy" not in numeral_arith.evaluate("run")
    assert cli("evaluate", "run")[1].splitlines()[1].startswith("test_seen")
    with pytest.raises(InputError, match="every test problem also occurs in training"):
        numeral_arith.sweep(study(grid={"base": [10]}), **files)
    with pytest.raises(InputError, match="only 0 distinct problems that are not in your other file"):
        numeral_arith.compare(["right1", "right2"], **files)
    with pytest.raises(InputError, match="every validation problem also occurs in training"):
        numeral_arith.train(**QUICK, **files, validation_file=file, eval_strategy="epoch")


def test_scores_by_length_leave_out_the_rows_of_a_training_file(study):
    file = write_rows("sums.csv", product(range(10, 100), repeat=2))
    test = write_rows("test.csv", [(100, 200)])
    (row,) = numeral_arith.sweep(study(grid={"base": [10]}), train_file=file, test_file=test, eval_digits="2-3")
    assert "exact_match_at_2_digits" not in row and {"seen_exact_match_at_2_digits", "exact_match_at_3_digits"} <= {
        *row
    }
    Path(file).unlink()
    scores = numeral_arith.evaluate(Path("runs/study", row["run"]), digits="2-3")
    assert ([own["digits"] for own in scores["lengths"]], scores["overlap"]) == ([3], 100)


def test_another_config_s_test_rows_may_be_training_rows():
    numeral_arith.train(**QUICK | {"dataset_config": "base10_sub_2p5_d1"}, dataset_seed=1, output_dir="run")
    trained = set(pairs_of(RunFolder(Path("run")).run_settings().corpus().problems("train")))
    file = write_rows("all.csv", product(range(1, 10), repeat=2), lambda a, b: a - b)
    scores = numeral_arith.evaluate("run", test_file=file)
    assert (scores["rows"], scores["overlap"]) == (81 - len(trained), len(trained)) and "nomirror" not in scores


@pytest.mark.parametrize(
    ("settings", "config"),
    [
        ({}, "base10_add_2p13_d5_nomirror"),
        ({"task": "gcd", "longest": 3}, "base10_gcd_2p13_d3_nomirror"),
        ({"task": "mine.py:larger"}, "base10_own-larger_2p13_d5_nomirror"),
        ({"recipe": "demo", "base": 100}, "base100_add_2p13_d5_nomirror"),
        ({"recipe": "compare-quick", "task": "mul"}, "base10_mul_2p13_d4_nomirror"),
        ({"task": "sub"}, "base10_sub_2p13_d5"),
        ({"task": "mine.py:twice_plus"}, "base10_own-twice-plus_2p13_d5"),
        ({"nomirror": False}, "base10_add_2p13_d5"),
        ({"dataset_config": "base10_mul_2p13"}, "base10_mul_2p13"),
        ({"recipe": "demo", "dataset_config": "base10_mul_2p13"}, "base10_mul_2p13"),
        ({"recipe": "add-long"}, "base10_add_stream_rev"),
    ],
)
def test_mirrors_are_held_out_where_order_is_no_matter_and_no_config_is_named(settings, config):
    Path("mine.py").write_text("def larger(a, b): return max(a, b)\ndef twice_plus(a, b): return 2 * a + b")
    assert resolve(settings).data.name == config


def test_a_named_config_keeps_its_mirrors_and_also_gives_the_score_without_them():
    values = QUICK | ALL_ROWS | {"dataset_config": "base10_mul_2p10_d2"}
    corpus = resolve(values).corpus()
    trained, test = set(pairs_of(corpus.problems("train"))), pairs_of(corpus.problems("test"))
    results = numeral_arith.train(**values, output_dir="run")
    clean = sum((b, a) not in trained for a, b in test)
    assert rows_by_split(results) == {"test": len(test), "test_nomirror": clean} and clean < 0.9 * len(test)
    assert numeral_arith.evaluate("run")["nomirror"] == results["metrics"]["test_nomirror"]
    unnamed = numeral_arith.train(**UNNAMED | ALL_ROWS, task="mul", longest=2, scale=10)
    assert rows_by_split(unnamed) == {"test": len(test)}


def test_with_three_operands_a_row_in_any_other_order_counts_as_seen():
    numeral_arith.train(**UNNAMED | ALL_ROWS, task="sum3", longest=1, scale=5, output_dir="run")
    folder = RunFolder(Path("run"))
    trained = {tuple(sorted(row)) for row in folder.run_settings().corpus().problems("train").rows()}
    for split, is_seen in (("test", False), ("test_seen", True)):
        rows = folder.predictions(split).to_pylist()
        assert {tuple(sorted(int(row[name]) for name in "abc")) in trained for row in rows} == {is_seen}


@pytest.mark.parametrize(("solve", "unseen"), [(max, 10), (lambda a, b: int(a % b == 0), 20)])
def test_a_file_s_mirrors_count_as_seen_only_if_its_order_is_no_matter(solve, unseen):
    mirrored, fresh = [(b, 7) for b in range(11, 21)], [(30, b) for b in range(11, 21)]
    train = write_rows("train.csv", [*(pair[::-1] for pair in mirrored), (2, 4), (4, 2)], solve)
    results = numeral_arith.train(
        **UNNAMED, train_file=train, test_file=write_rows("test.csv", mirrored + fresh, solve)
    )
    assert results["metrics"]["test"]["rows"] == unseen


def test_a_quick_look_replaces_no_result(study):
    file = study(grid={"base": [10]})
    (row,) = numeral_arith.sweep(file, eval_digits=2)
    run = RunFolder(Path("runs/study", row["run"]))
    for digits, rows in ((2, 2), (2, 300), (3, 30), (3, 2)):
        numeral_arith.evaluate(run.path, digits=digits, max_eval_samples=rows)
    assert [(own["digits"], own["rows"]) for own in run.lengths()] == [(2, 100), (3, 30)]
    assert numeral_arith.sweep(file, eval_digits=2) == [row]
