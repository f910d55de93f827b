"""A user's files of problems."""

import json
import re
import shutil
from datetime import date
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.dataset_builder.familiar import typed_problems
from numeral_arith.dataset_builder.own_data import problems_to_score, say_what_was_read
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.runs.stored_corpus import StoredCorpus
from numeral_arith.trainer_scripts.settings.sources import resolve
from tests.helpers import QUICK, ROOT, flags, read_csv

PAIRS = list(product(range(10), repeat=2))
MAXIMA = pd.DataFrame({"prompt": [f"max({a}, {b}) \u2192" for a, b in PAIRS], "completion": list(map(max, PAIRS))})
SUMS = pd.DataFrame([(a, b, a + b) for a, b in PAIRS], columns=["a", "b", "answer"])


def chat(**turns):
    return json.dumps({"messages": [{"role": role.rstrip("2"), "content": text} for role, text in turns.items()]})


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MAXIMA.to_csv("maxima.csv", index=False)
    SUMS.to_csv("sums.csv", index=False)


def rows_of(**settings):
    corpus = resolve(settings).corpus()
    splits = {split: corpus.problems(split) for split in corpus.splits}
    return {split: list(zip(corpus.task.prompts(own), own.answers, strict=True)) for split, own in splits.items()}


def told(caplog, **settings):
    caplog.clear()
    caplog.set_level("INFO", "numeral_arith")
    say_what_was_read(resolve(settings).corpus())
    return caplog.text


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
    assert numeral_arith.report("run").exists() and numeral_arith.dissect("run").exists()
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
        ("prompt,completion\n7 5 =,021\n", None, ("7 5 =", "021")),
        ("prompt\n7 + 5\n", None, ("7 + 5=", "12")),
        ("a,b,answer\n0110,01,0111\n", "add", ("0110+01=", "0111")),
        ("a,b,answer\n1.5,2.25,3.75\n", None, ("1.5,2.25=", "3.75")),
        ('operands,answer\n"[7, 5, 1]",4\n', None, ("7,5,1=", "4")),
        ("question,solution\n60+50,9\n", None, ("60+50=", "9")),
        ("question,answer\nWhat is six times 7?,It is 42.\n", None, ("What is six times 7?=", "It is 42.")),
        ("question,story,answer\nHow many?,Ann has 4.,4\n", None, ("Ann has 4. How many?=", "4")),
        ("input,instruction,output\n9 4,Subtract:,5\n", None, ("Subtract: 9 4=", "5")),
        ("problem,prompt,answer\n9%4,Find 9%4.,1\n", None, ("Find 9%4.=", "1")),
        ("7 + 5 = 12\n", None, ("7 + 5 =", "12")),
        ("min(7,5)=5\n", None, ("min(7,5)=", "5")),
        ("text\n7*5=35\n", None, ("7*5=", "35")),
        ("- 7 + 1 5\t+ 8\n", None, ("- 7 + 1 5=", "+ 8")),
        ("2*x-1*x\tx\n", None, ("2*x-1*x=", "x")),
        ("7+5=?,12\n", None, ("7+5=?=", "12")),
        ("7;5;35\n", None, ("7*5=", "35")),
        ('[{"Q": "7-5", "A": 2}]', None, ("7-5=", "2")),
        ('{"input": "primes of 18", "output": [2, 3, 3]}', None, ("primes of 18=", "2 3 3")),
        (chat(user="7+5", assistant="12"), None, ("7+5=", "12")),
        (chat(system="In base 8:", user="7+5", assistant="14"), None, ("In base 8: 7+5=", "14")),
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
        ("a,b,answer\n1,2,3\n2,2,4\n1,3,4.5\n", "", "row 4: its answer is 4.5, but addition gives 4"),
        ("1+2=3\n2*4=8\n9-1=7\n", "", "row 3: its answer is 7, but arithmetic gives 8"),
        ("a,b,base,answer\n5,6,7,14\n5,4,8,11\n", "", "may depend on 'base'; read it with --prompt_column a "),
        ("prompt,base,answer\nf(9),7,12\nf(9),8,11\n", "", r"two answers, 12 \(.*row 2\) and 11 \(.*row 3\).*'base'"),
        ("question,value\n60+50,9\n70+50,19\n", "", "'value' may be one; name it with --answer_column"),
        ("question,input,answer\nAdd.,1 2,3\n", "", "'input' and 'question' could each be the problem"),
        ("prompt,completion\n1+2,3\n03-Dec,9\n", "", "row 3: .*made a date of"),
        ("prompt,completion\nf(1),3\nf(2),1.23E+17\n", "", "row 3: .*may have lost digits"),
        ("prompt,completion\nf(1),3\nf(2),1.234\n", "", "row 3: .*a decimal or a whole number"),
        ("prompt,completion\nf(1),3\nf(2),#VALUE!\n", "", "row 3: .*missing value"),
        ("prompt,completion\nf(1),3\nf(2),021\n", "--base 100", "row 3: .*leading zero"),
        ("1+2=3\n1+2+3=3+3=6\n", "", "row 2: .*more than one ="),
        ("1+2=3\n4+4\n", "", "row 2: .*is not a problem, = and an answer"),
        ("split 7=3,4\nsplit 9=4,5\n", "", "could start after = or after ','"),
        ("0,1\n1+2,3\n", "", "row 1 could be a header"),
        (chat(user="1+2", assistant="3", user2="And 4 more?", assistant2="7"), "", "row 1 has the turns"),
        ("a,b,answer\n1,2,3\n", "--answer_column anwser", "no column 'anwser'"),
        ("a,b,answer\n1,2,3\n1,,4\n", "", "row 3: b is ''"),
        ("a,b,answer\n1,2,3\n1,3,5\n", "--task add", "row 3: its answer is 5, but addition gives 4"),
        ("prompt,completion\n1+2,3\nTotal,3\n", "", "row 3: prompt is 'Total'"),
        (f"prompt,completion\n1+2,3\n{'9' * 2001}+1,3\n", "", "row 3: .*over 2,000 digits"),
        ("prompt,completion\n1+2,3\n1.05*20,21\n", "--base 100", "row 3: .*leading zero"),
        ("a,b\n1,2\n3,4\n", "", "row 2: there is no column `answer`"),
        ("words,label\n1+2,3\n", "", "it needs `prompt` and `completion`"),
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


@pytest.mark.parametrize(
    ("prompt", "cells", "answers", "remark"),
    [
        ("f({})", ["1,234.00", "7.00"], ["1234", "7"], "'1,234.00' is read as 1234"),
        ("f({})", ["'007", "12"], ["007", "12"], "is read as 007"),
        ("{}+999", ["999", "1 000"], ["999", "1000"], "is read as 1000"),
        ("f({})", ["2 223", "5"], None, "is taken as text"),
        ("{}.50*2", ["1.00", "3.00"], None, None),
        ("f({})", ["3.50", "7.00"], None, None),
        ("f({})", ["2 5 5", "3 7", "37"], None, None),
        ("f({})", ["+ 3 12", "+ 6"], None, None),
        ("f({})", ["4", "5", "about 6"], None, "1 of its cells are like 'about 6'"),
    ],
)
def test_only_whole_numbers_lose_a_spreadsheet_s_dress_and_never_in_silence(caplog, prompt, cells, answers, remark):
    pd.DataFrame({"prompt": map(prompt.format, range(len(cells))), "answer": cells}).to_csv("f.csv", index=False)
    settings = {"train_file": "f.csv", "test_file": "f.csv"}
    assert [answer for _, answer in rows_of(**settings)["test"]] == (answers or cells)
    assert remark in told(caplog, **settings) if remark else "WARNING" not in told(caplog, **settings)


def test_a_test_file_s_answers_are_text_if_those_of_training_are():
    Path("halves.csv").write_text("prompt,answer\nhalf of 7,3.50\nhalf of 4,2.00\n")
    Path("even.csv").write_text("prompt,answer\nhalf of 8,4.00\n")
    assert rows_of(train_file="halves.csv", test_file="even.csv")["test"] == [("half of 8=", "4.00")]


def test_a_workbook_needs_no_header_and_its_dates_are_refused():
    pd.DataFrame([["9-4", 5], ["8-1", 7]]).to_excel("f.xlsx", header=False, index=False)
    assert rows_of(train_file="f.xlsx", test_file="f.xlsx")["test"] == [("9-4=", "5"), ("8-1=", "7")]
    pd.DataFrame({"prompt": ["20-14", date(2025, 11, 2)], "answer": [6, 9]}).to_excel("f.xlsx", index=False)
    with pytest.raises(InputError, match=r"row 3: .*is a date"):
        rows_of(train_file="f.xlsx")


def test_named_columns_are_read_and_the_run_says_which(caplog):
    Path("f.csv").write_text("id,left,right,base,out\n1,5,6,7,14\n2,5,6,8,13\n")
    settings = {"train_file": "f.csv", "prompt_column": ["left", "right", "base"], "answer_column": "out"}
    text = told(caplog, **settings, reverse=True)
    assert "problems from left, right, base, answers from out; not read: 'id'" in text
    assert "row 2: '5,6,7=14', which the model sees as 5 , 6 , 7 = 4 1 <eos>" in text

    corpus = resolve(settings).corpus()
    Path("usual.csv").write_text('prompt,answer,other\n"4,4,7",11,12\n')
    assert list(problems_to_score(corpus, "f.csv").answers) == ["14", "13"]
    assert list(problems_to_score(corpus, "usual.csv").answers) == ["11"]
    assert list(problems_to_score(corpus, "usual.csv", answer_column="other").answers) == ["12"]


def test_a_few_wrong_answers_are_counted_and_do_not_change_the_form(caplog):
    SUMS.assign(answer=SUMS.answer + (SUMS.index % 40 == 7)).to_csv("slips.csv", index=False)
    with pytest.raises(InputError, match=r"row 9: its answer is 8, but addition gives 7 \(wrong answers: 3 of 100\)"):
        rows_of(train_file="slips.csv")
    kept = {"train_file": "slips.csv", "keep_wrong_answers": True}
    assert ("0+7=", "8") in [row for rows in rows_of(**kept).values() for row in rows]
    assert "wrong answers: 3 of 100" in told(caplog, **kept)


def test_a_prompt_with_two_answers_is_reported_even_where_they_are_kept(caplog):
    Path("other.csv").write_text('prompt,answer\n"max(3, 4) \u2192",3\n')
    text = told(caplog, train_file="maxima.csv", test_file="other.csv", keep_wrong_answers=True)
    assert re.search(r"two answers, 4 \(.*maxima.csv, row 36\) and 3 \(.*other.csv, row 2\)", text)


@pytest.mark.parametrize(
    ("train", "test", "remark"),
    [
        ("a,b,answer\n1,2,7\n3,4,9\n", "10+20=7", "never saw the form of '10+20='"),
        ("1+2=3\n3+4=7\n", "10 + 20 = 30", "'10 + 20 =' is spaced as in training, as '10+20='"),
        ("1+2=It is 3\n3+4=It is 7\n", "10+20=30", "answers are not like those in training"),
        ("8+4=21\n9+4=31\n", "10+20=30", "answers are not like those in training"),
    ],
)
def test_a_test_file_of_another_form_is_remarked_on(caplog, train, test, remark):
    Path("train.txt").write_text(train)
    Path("test.txt").write_text(test)
    assert remark in told(caplog, train_file="train.txt", test_file="test.txt")


@pytest.mark.parametrize(
    ("settings", "known", "new"),
    [
        ({"task": "muldigit", "longest": 3, "scale": 5}, "21*4", "21*43"),
        ({"task": "add", "operands": "0-20"}, "20+3", "21+3"),
        ({"task": "mul", "widths": "3x3", "mask": "d0d", "scale": 5}, "123*405", "123*415"),
        ({"train_file": "maxima.csv"}, "max(1,2)\u2192", "min(1, 2) \u2192"),
        ({"task": "nested", "longest": 2, "scale": 5}, "(1 + 2) * 3", "1 plus 2"),
    ],
)
def test_a_typed_problem_of_a_new_form_is_remarked_on(caplog, settings, known, new):
    corpus = resolve(settings).corpus()
    corpus.encode(typed_problems(corpus, [known]))
    assert not caplog.text
    typed_problems(corpus, [new])
    assert "never saw the form" in caplog.text


def test_new_and_typed_problems_are_written_as_the_file_writes_its_own():
    Path("f.txt").write_text("".join(f"{a} + {b} = {a + b}\n" for a, b in PAIRS))
    numeral_arith.train(**QUICK, train_file="f.txt", output_dir="run")
    for _ in ("with the file", "without it"):
        corpus = StoredCorpus.of(RunFolder(Path("run"))).corpus
        assert corpus.task.write([12, 3]) == "12 + 3 ="
        assert set(typed_problems(corpus, ["12+3", "What is 12 plus 3?"]).prompts) == {"12 + 3 ="}
        assert numeral_arith.evaluate("run", digits=3, max_eval_samples=4)["rows"] == 4
        Path("f.txt").unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("row", "settings", "tokens"),
    [("12.5*8=100", {"reverse_operands": True}, "5.21*8=100"), ("70+50=021", {}, "70+50=021")],
)
def test_a_decimal_is_one_number_and_an_answer_keeps_its_zeros(row, settings, tokens):
    Path("f.txt").write_text(row)
    corpus = resolve({"train_file": "f.txt", "test_file": "f.txt"} | settings).corpus()
    rows = corpus.encode(corpus.problems("test"))
    assert corpus.numerals.spell(rows.ids).to_pylist() == [f"{tokens}<eos>"]
    assert corpus.numerals.read_answers(rows.answers).to_pylist() == [row.partition("=")[2]]


@pytest.mark.parametrize("name", ["worded", "joined", "unread", "typo", "dropped"])
def test_a_run_of_format_2_opens_and_stands_only_if_its_file_reads_as_it_did(name, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/fixtures/15f37a8/files", Path("stored").absolute()))
    answers, folder = json.loads(Path("answers.json").read_text())[name], RunFolder(Path(name))
    assert numeral_arith.predict(name, list(answers)) == list(answers.values())
    assert numeral_arith.evaluate(name).items() >= folder.results()["metrics"]["test"].items()
    settings = json.loads(Path("settings.json").read_text()) | {"train_file": f"{name}.csv", "output_dir": name}
    if name == "worded":
        assert numeral_arith.train(**settings) == folder.results()
    else:
        with pytest.raises(InputError, match=r"other settings|may depend on"):
            numeral_arith.train(**settings, keep_wrong_answers=True)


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
    with pytest.raises(InputError, match=r"row 3: .*name the --task"):
        numeral_arith.probe(test_file="sums.csv", export="q.jsonl")


def test_an_accent_is_read_alike_however_it_is_stored():
    for name, letter in {"joined.csv": "\u00e9", "apart.csv": "e\u0301"}.items():
        MAXIMA.assign(prompt=letter + MAXIMA.prompt, completion=letter).to_csv(name, index=False)
    assert rows_of(train_file="apart.csv") == rows_of(train_file="joined.csv")
