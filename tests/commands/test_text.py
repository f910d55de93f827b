"""Any answer, any sampler and any radix, through the commands."""

import json
from itertools import product
from pathlib import Path

import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.numerals.tokenization import build_tokenizer
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from tests.helpers import QUICK, generated, pairs_of
from tests.test_contract import DRAWN

TASKS = """
from decimal import Decimal
from fractions import Fraction

def ratio(a, b): return Fraction(a, b)
def quarter(a, b): return Decimal(a * b) / 4
def larger(a, b): return a > b
def ordered(a, b): return sorted([a, b])
def parity(a, b): return "is odd" if (a + b) % 2 else "is even"

def worded(rng):
    a, b = rng.randrange(100), rng.randrange(100)
    return f"What is {a} plus {b}?", a + b, "carry" if a % 10 + b % 10 > 9 else "plain"

def any_multiple(rng):
    a = rng.randrange(1, 1000)
    return f"a multiple of {a}", 2 * a
any_multiple.check = lambda reply, example: reply.isdecimal()
"""
UNNAMED = {name: value for name, value in QUICK.items() if name != "dataset_config"}


@pytest.fixture(autouse=True)
def task_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(TASKS)


def examples(corpus, split="test", rows=300):
    return corpus.task.examples(corpus.problems(split, rows))


@pytest.mark.parametrize(
    ("task", "answer"),
    [("ratio", "5/6"), ("quarter", "7.5"), ("larger", "False"), ("ordered", "5 6"), ("parity", "is odd")],
)
@pytest.mark.parametrize(
    "form", [{}, {"reverse": True}, {"base": 1000, "left": True, "reverse": True}, {"digit_rule": "right3"}], ids=str
)
def test_any_answer_comes_back_as_it_was_written(task, answer, form):
    corpus = resolve({"task": f"mine.py:{task}", "longest": 4} | form).corpus()
    assert corpus.task.answer([5, 6]) == answer
    problems = corpus.problems("test", 200)
    assert corpus.numerals.read_answers(corpus.encode(problems).answers).to_pylist() == list(problems.answers)


def test_a_model_learns_text_answers_and_every_command_takes_them(cli):
    values = UNNAMED | {"task": "mine.py:parity", "longest": 1, "scale": 4, "max_steps": 150, "learning_rate": 0.02}
    scores = numeral_arith.train(**values, eval_splits="test,train", output_dir="run")["metrics"]["train"]
    assert (scores["exact_match_accuracy"], scores["normalized_edit_similarity"], scores["relative_error"]) == (
        1,
        1,
        None,
    )
    row = RunFolder(Path("run")).predictions("train").to_pylist()[0]
    assert cli("predict", "run", row["prompt"])[1] == f"{row['answer']}\n"
    assert generated("run", row["prompt"]) == f"{row['answer']}<eos>"
    for command in ("evaluate", "report", "dissect"):
        assert cli(command, "run")[0] == 0


def test_a_decimal_is_reversed_and_padded_as_one_number():
    corpus = corpus_for("base10_adddecimal_2p5_padops_revops_rev")
    ids = corpus.encode(Problems.written(["3.5+12.25="], ["15.75"])).ids
    assert corpus.numerals.spell(ids)[0].as_py() == "5.30+52.21=57.51<eos>"


def test_errors_go_by_value_where_there_is_one():
    scores = numeral_arith.score_predictions(["35/6", "3.750", "odd", "10/12"], ["7/12", "3.75", "even", "5/6"])
    assert (scores["exact_match_accuracy"], scores["relative_error"]) == (1 / 4, pytest.approx(1 / 3))


@pytest.mark.parametrize("task", DRAWN)
def test_a_built_in_generator_has_disjoint_splits_and_can_start_anywhere(task):
    corpus = resolve({"task": task, "longest": 2, "scale": "stream", "max_steps": 1}).corpus()
    splits = [examples(corpus, split) for split in ("train", "validation", "test")]
    prompts = [{one.prompt for one in own} for own in splits]
    assert sum(map(len, prompts)) == len(set().union(*prompts)) and len({one.group for one in splits[2]}) > 1
    assert list(corpus.stream(100, 110).prompts) == [one.prompt for one in splits[0][100:110]]


def test_a_generator_s_groups_are_scored_and_its_run_opens_without_it(cli):
    results = numeral_arith.train(**UNNAMED, task="mine.py:worded", scale="stream", output_dir="run")
    groups = results["groups"]["test"]
    assert list(groups) == ["carry", "plain"] and sum(own["rows"] for own in groups.values()) == 20
    assert numeral_arith.evaluate("run", task="mine.py:worded", max_eval_samples=20)["groups"] == groups
    Path("mine.py").unlink()
    assert (
        json.loads(cli("evaluate", "run", "--json")[1])["groups"] == groups
        and "test: carry" in cli("evaluate", "run")[1]
    )
    row = RunFolder(Path("run")).predictions("test").to_pylist()[0]
    assert row["prompt"].startswith("What is ") and numeral_arith.predict("run", row["prompt"][:-1]) == [
        row["prediction"]
    ]
    assert "carry" in numeral_arith.report("run").read_text() and numeral_arith.dissect("run").exists()


def test_a_task_s_own_check_decides_and_no_score_is_given_without_it():
    values = UNNAMED | {"task": "mine.py:any_multiple", "scale": 7, "max_steps": 60, "learning_rate": 0.02}
    assert numeral_arith.train(**values, output_dir="run")["metrics"]["test"]["exact_match_accuracy"] == 1
    assert numeral_arith.predict("run", "a multiple of 7") != [None]
    with pytest.raises(InputError, match=r"--task FILE\.py:any_multiple"):
        numeral_arith.evaluate("run")


@pytest.mark.parametrize("nomirror", [False, True])
def test_a_whole_table_is_cut_by_its_fraction(nomirror):
    corpus = resolve({"task": "modadd23", "operands": "0-22", "train_fraction": 0.3, "nomirror": nomirror}).corpus()
    splits = {split: pairs_of(corpus.problems(split)) for split in corpus.splits}
    assert sorted(pair for own in splits.values() for pair in own) == list(product(range(23), repeat=2))
    assert abs(len(splits["train"]) - 0.3 * 23**2) < 2
    assert any((b, a) in splits["train"] for a, b in splits["test"]) != nomirror


@pytest.mark.parametrize(
    ("config", "operands", "ids"),
    [
        ("radix30_add_2p5", (61, 29), [2, 1, 30, 29, 33, 3, 0, 34]),
        ("radix2_sub_2p5_rev", (1, 7), [1, 3, 1, 1, 1, 5, 3, 0, 1, 1, 6]),
        ("radix7_mul_2p5_2x1", (8, 7), [0, 1, 1, 9, 1, 0, 10, 0, 1, 1, 0, 11]),
        ("radix10000_add_2p5_padops_revops", (10_002, 3), [2, 1, 10_000, 3, 0, 10_003, 1, 5, 10_004]),
    ],
)
def test_a_radix_has_a_token_for_each_digit(config, operands, ids):
    corpus, problems = corpus_for(config), Problems.of([operands], 2)
    rows = corpus.encode(problems)
    assert rows.ids.tolist() == [ids] and corpus.numerals.read_answers(rows.answers) == corpus.task.answers(problems)
    prompt = corpus.numerals.for_tokenizer(corpus.numerals.prompts(problems, corpus.task)[0])
    assert build_tokenizer(corpus.numerals)(prompt)["input_ids"] == ids[: rows.prompt_lengths[0]]


def test_people_type_and_read_decimals_whatever_the_radix(cli):
    helps = {"radix": 7, "positions": "window", "number_embedding": "fourier", "learning_rate": 0.02}
    values = UNNAMED | helps | {"operands": "1-20", "train_fraction": 0.9, "max_steps": 400, "hidden_size": 48}
    numeral_arith.train(**values, eval_splits="test,train", output_dir="run")
    right = [row for row in RunFolder(Path("run")).predictions("train").to_pylist() if row["exact_match"]]
    assert len(right) > 10
    assert numeral_arith.predict("run", [f"{row['a']}+{row['b']}" for row in right]) == [row["answer"] for row in right]
    assert "radix 7" in numeral_arith.report("run").read_text().lower() and cli("dissect", "run")[0] == 0


@pytest.mark.parametrize(
    ("source", "more", "cause"),
    [
        ("def f(rng): return 3", "", "return (prompt, answer)"),
        ("import random\ndef f(rng): return str(random.random()), 1", "", "take all its chance from `rng`"),
        ("def f(rng): return '1+1', 2", "", "too few different problems"),
        ("def f(rng): return str(rng.random()), 1\nf.check = lambda reply: 1", "", "f.check("),
        ("def f(a, b): return 'none' if a * b == 9409 else a", "--operands 90-99", "return one kind"),
        ("def f(a, b): return a\nf.check = lambda reply, example: False", "", "rejects the task's own answer"),
        ("", "--task adddecimal --radix 7", "has a decimal point"),
        ("", "--task adddecimal --base 100", "add --left"),
        ("", "--task nested --operands 1-9", "draws its own problems"),
        ("", "--task nested --eval_digits 3", "scored by its groups"),
        ("", "--task add --radix 1", "from 2 to 10,000"),
        ("", "--task add --radix 7 --base 100", "leave out --base"),
        ("", "--task add --operands 9-1", "like 0-112"),
        ("", "--task add --operands 0-9 --scale 3", "leave out --scale"),
        ("", "--task add --operands 0-99999", "the limit for a whole table"),
        ("", "--task add --train_fraction 0.3", "of the problems of --operands"),
        ("", "--task div --operands 0-9", "not every problem"),
    ],
)
def test_what_does_not_fit_gets_one_line_before_any_training(cli, source, more, cause):
    Path("bad.py").write_text(source)
    status, _, error = cli("train", "--max_steps", 1, "--task", "bad.py:f", *more.split())
    assert status == 2 and error.count("\n") == 1 and cause in error, error
    assert not Path("runs").exists()
