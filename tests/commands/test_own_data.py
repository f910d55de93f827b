"""A user's files of problems."""

import json
import re
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from tests.helpers import QUICK, flags, read_csv

PAIRS = list(product(range(10), repeat=2))
MAXIMA = pd.DataFrame({"prompt": [f"max({a}, {b}) \u2192" for a, b in PAIRS], "completion": list(map(max, PAIRS))})
SUMS = pd.DataFrame([(a, b, a + b) for a, b in PAIRS], columns=["a", "b", "answer"])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MAXIMA.to_csv("maxima.csv", index=False)
    SUMS.to_csv("sums.csv", index=False)


def rows_of(**settings):
    corpus = resolve(settings).corpus()
    splits = {split: corpus.problems(split) for split in corpus.splits}
    return {split: list(zip(corpus.task.prompts(own), own.answers, strict=True)) for split, own in splits.items()}


def test_a_model_learns_a_file_with_symbols_of_its_own_and_opens_without_it(caplog):
    values = QUICK | {"train_file": "maxima.csv", "max_steps": 250, "learning_rate": 0.01, "eval_splits": "test,train"}
    results = numeral_arith.train(**values, output_dir="run")
    assert "10 of the 100 rows of --train_file are held out as test" in caplog.text
    assert results["metrics"]["train"]["exact_match_accuracy"] > 0.9 and results["overlap"] == {"test": 0}
    Path("maxima.csv").rename("moved.csv")
    assert numeral_arith.evaluate("run", test_file="moved.csv")["overlap"] == 90
    assert numeral_arith.evaluate("run").items() >= results["metrics"]["test"].items()
    row = RunFolder(Path("run")).predictions("train").to_pylist()[0]
    assert (
        numeral_arith.predict("run", [row["prompt"], row["prompt"].replace(",", " , ")[:-1]]) == [row["prediction"]] * 2
    )
    assert numeral_arith.report("run").exists() and numeral_arith.dissect("run", split="test").exists()
    assert numeral_arith.publish("run", dry_run=True)
    with pytest.raises(InputError, match="new problems need a task"):
        numeral_arith.evaluate("run", digits="1-3")


def test_every_format_and_spelling_gives_the_same_rows():
    MAXIMA.to_json("m.jsonl", orient="records", lines=True)
    MAXIMA.to_parquet("m.parquet")
    MAXIMA.rename(columns={"prompt": "Question", "completion": "Answer"}).to_excel("m.xlsx", startrow=2)
    Path("m.txt").write_text("My rows\n\n" + MAXIMA.to_csv(sep=";", index=False) + ";\n", encoding="utf-16")
    expected = rows_of(train_file="maxima.csv")
    assert all(rows_of(train_file=f"m.{kind}") == expected for kind in ("jsonl", "parquet", "xlsx", "txt"))


@pytest.mark.parametrize(
    ("text", "task", "row"),
    [
        ("a,b,answer\n7,5,12\n", None, ("7+5=", "12")),
        ("num1,num2,result\n7,-5,-35\n", None, ("7*-5=", "-35")),
        ("a,b,c,answer\n7,5,1,4\n", None, ("7,5,1=", "4")),
        ("a,b\n7,5\n", "mod", ("7%5=", "2")),
        ("a,op,b,answer\n7,minus,5,2\n", None, ("7-5=", "2")),
        ("prompt,completion\n7 5 =,021\n", None, ("7\u25815=", "021")),
        ("prompt\n7 + 5\n", None, ("7+5=", "12")),
    ],
)
def test_how_a_row_is_written(text, task, row):
    Path("f.csv").write_text(text)
    assert rows_of(train_file="f.csv", test_file="f.csv", task=task)["test"] == [row]


def test_held_out_rows_share_no_prompt_with_training_even_where_rows_repeat():
    pd.concat([SUMS] * 3).to_csv("thrice.csv", index=False)
    splits = rows_of(train_file="thrice.csv", eval_splits="validation")
    assert sum(map(len, splits.values())) == 300 and all(20 < len(splits[own]) < 40 for own in ("test", "validation"))
    assert sum(len({frozenset(prompt) for prompt, _ in rows}) for rows in splits.values()) == 55
    assert len(rows_of(train_file="sums.csv", scale=4)["train"]) == 16


def test_a_file_that_would_not_be_scored_is_named(caplog):
    numeral_arith.train(**QUICK, validation_file="sums.csv", output_dir="run")
    assert "--validation_file is not scored" in caplog.text


def test_a_changed_file_is_a_changed_run(study):
    file = study(grid={"base": [10]})
    first = numeral_arith.sweep(file, train_file="sums.csv")
    Path("sums.csv").rename("moved.csv")
    assert numeral_arith.sweep(file, train_file="moved.csv") == first
    SUMS[1:].to_csv("moved.csv", index=False)
    assert numeral_arith.sweep(file, train_file="moved.csv")[0]["run"] != first[0]["run"]
    assert len(read_csv(numeral_arith.report("runs/study").parent / "cost.csv")) == 2


@pytest.mark.parametrize(
    ("text", "more", "cause"),
    [
        ("a,b,answer\n1,2,3\n1,3,4.5\n", "", "row 3: answer is '4.5'"),
        ("a,b,answer\n1,2,3\n1,,4\n", "", "row 3: b is ''"),
        ("a,b,answer\n1,2,3\n1,3,5\n", "--task add", "row 3: its answer is 5, but addition gives 4"),
        ("prompt,completion\n1+2,3\nTotal,3\n", "", "row 3: prompt is 'Total'"),
        (f"prompt,completion\n1+2,3\n{'9' * 2001}+1,3\n", "", "row 3: .*over 2,000 digits"),
        ("prompt,completion\n1+2,3\n1.05*20,21\n", "--base 100", "row 3: .*leading zero"),
        ("a,b\n1,2\n3,4\n", "", "row 2: there is no column `answer`"),
        ("text,label\n1+2,3\n", "", "it needs `prompt` and `completion`"),
        ("a,b,answer\n1,2,3\n", "", "too few to hold some out"),
        ("a,b,answer\n1,2,3\n2,2,4\n", "--scale 3", "only 1 problems"),
        ("a,b,answer\n1,2,3\n2,2,4\n", "--longest 3", "taken as they are"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_gets_one_line(cli, text, more, cause):
    Path("f.csv").write_text(text)
    status, _, error = cli("train", *flags(QUICK), "--train_file", "f.csv", *more.split())
    assert status == 2 and error.count("\n") == 1 and re.search(cause, error), error
    assert not Path("runs").exists()


def test_evaluate_takes_a_file(cli, trained):
    stored = RunFolder(trained).predictions("test").to_pandas()[:50]
    stored.assign(prompt=stored.a + " + " + stored.b)[["prompt", "answer"]].to_csv("own.csv")
    scores = json.loads(cli("evaluate", trained, "--test_file", "own.csv", "--json")[1])
    assert (scores["exact_match_accuracy"], scores["overlap"]) == (stored.exact_match.mean(), 0)
    assert "maxima.csv, row 2: cannot read" in cli("evaluate", trained, "--test_file", "maxima.csv")[2]


def test_probe_takes_a_file():
    for file, operation, question in (("maxima.csv", "mul", "max(0, 2)"), ("sums.csv", "add", "What is 0 + 2?")):
        numeral_arith.probe(test_file=file, operation=operation, shots=2, export=f"{file}.jsonl")
        rows = pd.read_json(f"{file}.jsonl", lines=True, dtype=str)
        assert question in rows.prompt[0].split("Q: ")[3]
        scores = numeral_arith.score(rows.assign(prediction=rows.reference))
        assert (scores["rows"], scores["exact_match_accuracy"]) == (98, 1)
    with pytest.raises(InputError, match=r"row 3: .*name the --operation"):
        numeral_arith.probe(test_file="sums.csv", export="q.jsonl")
