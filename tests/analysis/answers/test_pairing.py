import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from numeral_arith import InputError, score
from numeral_arith.analysis.answers.significance import paired_test
from numeral_arith.analysis.answers.tally import wilson


def sums(right, count=40):
    return [{"a": a, "b": 7, "operation": "add", "response": a + 7 + (a not in right)} for a in range(count)]


def test_two_files_in_other_layouts_and_orders_are_compared_on_what_they_share(cli):
    Path("new.jsonl").write_text("\n".join(map(json.dumps, sums(range(2, 50), 50))))
    rows = [f"What is {row['a']} + 7?,{row['response']},{'length' * (row['a'] == 39)}" for row in sums(range(28))]
    Path("old.csv").write_text("\n".join(["question,output,finish_reason", *rows[::-1]]))
    code, out, errors = cli("score", "old.csv", "new.jsonl", "--output_dir", "page")
    found = json.loads(Path("page/scores.json").read_text())
    test = found["paired"]
    assert (test["problems"], test["first_better"], test["second_better"]) == (39, 2, 11)
    assert test["p_value"] == pytest.approx(binomtest(2, 13).pvalue) and test["low"] < -9 / 39 < test["high"] < 0
    assert [own["outcomes"]["right"] for own in found["models"].values()] == [28, 37]
    assert [own["outcomes"]["cut_off"] for own in found["models"].values()] == [1, 0]
    assert code == 0 and "new.jsonl does better, by 23.1 points" in out and out.count("a \\ b") == 2
    assert "11 of 50 rows" in errors and found["verdict"] in Path("page/index.html").read_text().replace("&lt;", "<")


def test_a_problem_that_is_asked_many_times_counts_once():
    first, second = ([row | {"kind": kind} for kind in "xyz" for row in sums(right, 6)] for right in (range(4), ()))
    for found in (score(first, second), score(first, second, group_by="kind")):
        assert (found["paired"]["problems"], found["paired"]["p_value"]) == (6, pytest.approx(1 / 8))
        assert found["verdict"].startswith("No clear difference: first leads by 66.7")
        assert found["models"]["first"]["intervals"]["exact_match_accuracy"] == pytest.approx(wilson(4, 6))
    assert found.table["group"].tolist() == ["x", "y", "z", "all rows"]


@pytest.mark.parametrize(("column", "way"), [("question", "text"), ("doc_id", "id"), ("note", "order")])
def test_problems_without_operands_are_paired_or_refused(column, way):
    rows = [{column: f"story {'x' * truth}", "target": truth, "response": truth % 5} for truth in range(8)]
    found = score(rows, rows if way == "order" else rows[::-1])
    assert (found["paired_by"], found["paired"]["difference"], found["paired"]["p_value"]) == (way, 0, 1)
    with pytest.raises(InputError, match="cannot pair"):
        score(rows, [row | {"target": row["target"] + 1} for row in rows])


def test_other_problems_are_refused():
    with pytest.raises(InputError, match="no problem in common"):
        score(sums(())[:5], sums(())[5:])


@pytest.mark.parametrize("samples", [1, 3])
def test_equal_models_are_seldom_told_apart(samples, monkeypatch):
    monkeypatch.setattr("numeral_arith.analysis.answers.significance._DRAWS", 400)
    chance = np.random.default_rng(0)
    tests = [paired_test(*chance.binomial(samples, chance.random(60), (2, 60)) / samples) for _ in range(500)]
    assert 0.01 < np.mean([test["p_value"] < 0.05 for test in tests]) < 0.07
    assert np.mean([test["low"] < 0 < test["high"] for test in tests]) > 0.93


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ({1: 20, 2: 20, 3: 0, 4: 0}, (3, 3, 3)),
        ({1: 20, 2: 12, 3: 8, 4: 1}, (3, 2, 4)),
        ({1: 20, 2: 20}, (None, 3, None)),
        ({1: 20, 10: 20, 20: 0}, (20, 11, 20)),
    ],
)
def test_the_breaking_length_has_an_interval(right, expected):
    rows = [
        {"a": 10 ** (digits - 1), "b": 1, "response": 10 ** (digits - 1) + (index < count)}
        for digits, count in right.items()
        for index in range(20)
    ]
    found = score(rows, operation="add")["breaking_length"]
    assert (found["digits"], found["low"], found["high"]) == expected
