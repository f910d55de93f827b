"""A user's function, through every command."""

import importlib
import json
import re
import shlex
import shutil
from pathlib import Path

import datasets
import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from tests.helpers import QUICK, ROOT, flags, python, read_csv

TASK = """
import pathlib
pathlib.Path("imported").touch()

def spread(a, b, c, scale=1):
    return scale * (max(a, b, c) - min(a, b, c))
"""


@pytest.fixture(autouse=True)
def task_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(TASK)


@pytest.mark.slow(floors=True)
def test_the_guides_example_runs_as_it_is_written(cli):
    guide = (ROOT / "docs/own-tasks.md").read_text()
    code, commands = (re.search(f"```{kind}\n(.*?)```", guide, re.DOTALL)[1] for kind in ("python", "sh"))
    assert len(code.splitlines()) < 20
    Path("my_tasks.py").write_text(code)
    printed = [cli(*shlex.split(line)[1:]) for line in commands.splitlines()]
    assert [status for status, _, _ in printed] == [0] * 5, printed
    assert abs(int(printed[1][1]) - 26) <= 2
    assert [row["digits"] for row in read_csv("runs/midpoint/report/length-curves.csv")] == list("1234")
    row = datasets.load_dataset("numeral-arith", "base10_own-scaled-sum_2p10_d2", split="test")[0]
    assert eval(row["prompt"].removesuffix("=")) == int(row["answer"])


@pytest.mark.slow(floors=True)
def test_a_run_is_opened_without_its_code_unless_that_is_asked_for(tmp_path):
    results = numeral_arith.train(**QUICK, task="mine.py:spread", eval_splits="test,validation", output_dir="run")
    Path("imported").unlink()
    program = """
import numeral_arith, json
numeral_arith.predict("run", ["1,2,3", "spread(4, 5, 6)"]), numeral_arith.report("run"), numeral_arith.dissect("run")
numeral_arith.publish("run", dry_run=True)
print(json.dumps(numeral_arith.evaluate("run")))
"""
    assert json.loads(python("-c", program, cwd=tmp_path)).items() >= results["metrics"]["test"].items()
    assert not Path("imported").exists() and not Path("runs/dissect/run/chains.csv").exists()
    for options in ({"split": "extrapolation"}, {"digits": 3}):
        with pytest.raises(InputError, match=r"never imports code.*--task FILE.py:spread"):
            numeral_arith.evaluate("run", **options)
        assert numeral_arith.evaluate("run", **options, max_eval_samples=5, task="mine.py:spread")["rows"] == 5
    with pytest.raises(InputError, match="this model learnt spread"):
        numeral_arith.evaluate("run", task="gcd")
    published = Path("runs/publish/models/OWNER/run")
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in published.glob("*.*"))
    assert "--task ./mine.py:spread" in (published / "README.md").read_text()
    assert numeral_arith.predict(published, "1,2,3") == numeral_arith.predict("run", "1,2,3")


def test_dissect_takes_the_stored_test_rows_unless_it_is_given_the_task(caplog):
    numeral_arith.train(**QUICK, task="mine.py:spread", output_dir="run")
    assert "measured on test problems" in numeral_arith.dissect("run").read_text()
    assert "has no validation rows" in caplog.text
    assert (
        "on validation problems" in numeral_arith.dissect("run", task="mine.py:spread", max_eval_samples=20).read_text()
    )
    with pytest.raises(InputError, match=r"did not store its train split.*--task FILE.py:spread"):
        numeral_arith.dissect("run", split="train")


def test_an_edited_file_is_another_run_and_a_moved_one_the_same():
    results = numeral_arith.train(**QUICK, task="mine.py:spread", output_dir="run")
    shutil.copy("mine.py", "moved.py")
    assert numeral_arith.train(**QUICK, task="moved:spread", output_dir="run") == results
    Path("mine.py").write_text(TASK.replace("scale=1", "scale=2"))
    with pytest.raises(InputError, match="the content of task was"):
        numeral_arith.train(**QUICK, task="mine.py:spread", output_dir="run")


@pytest.mark.parametrize(
    "options",
    [
        {"jobs": 1},
        pytest.param({"jobs": 2}, marks=pytest.mark.slow),
        pytest.param({"executor": "local"}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_task_is_an_axis_of_a_sweep(study, options):
    rows = numeral_arith.sweep(
        study(grid={"task": ["mine.py:spread", "gcd"]}, by_place=True), eval_digits="2-3", **options
    )
    assert [row["run"].rsplit("-", 1)[0] for row in rows] == ["base10_own-spread_2p7_d2", "base10_gcd_2p7_d2"]
    page = numeral_arith.report("runs/study")
    assert len(read_csv(page.parent / "length-curves.csv")) == 4
    assert len(numeral_arith.publish("runs/study", dry_run=True)) == 3


def test_a_built_task_is_kept_without_running_its_code_again():
    numeral_arith.build(["base10_add_2p4_d1"], task="mine.py:spread")
    Path("mine.py").rename("gone.py")
    numeral_arith.build(["base10_gcd_2p4_d2"])
    rows = datasets.load_dataset("numeral-arith", "base10_own-spread_2p4_d1")
    assert (
        rows["train"].to_dict()
        == numeral_arith.load_corpus("base10_add_2p4_d1", task="gone.py:spread")["train"].to_dict()
    )
    assert numeral_arith.load_tokenizer("base10_gcd_2p4_d2")("gcd(1,2)=")["input_ids"][:3] == [22, 20, 21]


@pytest.mark.parametrize(
    ("source", "more", "cause"),
    [
        ("def f(a, b): return a // (a - a)", "", r"f\(\d+, \d+\) raised ZeroDivisionError"),
        ("def f(a, b): return a / b", "", "a float; an answer or a step is an int"),
        ("def f(a, b): pass", "", "returned None"),
        ("def f(a, b): return 10 ** 10001", "", "over 10,000 digits"),
        ("def f(a, b): return 1 // (a < 100)", "--eval_splits extrapolation", "raised ZeroDivisionError"),
        ("def f(a): return a", "", "only 50 problems exist.*--scale 5"),
        ("def f(a): return a", "--widths 2x2", "fixed widths are for two operands"),
        ("def f(*operands): return 1", "", "must name each of its operands"),
        ("def f(a, b): return 1\nf.prompt = '{a}{b}'", "", "with symbols between them"),
        ("def f(a, b) return 1", "", "SyntaxError"),
        ("import no_such_module", "", "ModuleNotFoundError"),
        ("def g(a): return 1", "", "has no function 'f'"),
        ("", "--task absent.py:f", "cannot read .*absent.py"),
        ("", "--task absent:f", "no module 'absent'"),
        ("", "--task bad.py", "FILE.py:NAME"),
        ("", "--task gdc", "did you mean 'gcd'"),
        ("", "--task div --widths 2x2", "may be zero"),
    ],
)
def test_a_bad_task_gets_one_line_before_any_training(cli, source, more, cause):
    Path("bad.py").write_text(source)
    status, _, error = cli("train", *flags(QUICK), "--task", "bad.py:f", *more.split())
    assert status == 2 and error.count("\n") == 1 and re.search(cause, error), error
    assert not Path("runs").exists()


def test_only_what_a_task_defines_is_reported(caplog):
    numeral_arith.train(**QUICK, task="gcd", eval_splits="test,extrapolation", curve_steps=3, output_dir="run")
    assert "Always answering 1 would score" in caplog.text
    inside, report = numeral_arith.dissect("run", ["gcd(12,18)"], max_eval_samples=20), numeral_arith.report("run")
    assert "gcd(12,18) = 6" in inside.read_text() and "carry" not in inside.read_text().lower()
    assert "Truncated" not in report.read_text() and not (report.parent / "patterns.parquet").exists()
    assert RunFolder(Path("run")).settings()["dataset_config"] == "base10_gcd_2p7_d2"


@pytest.mark.filterwarnings("ignore:__package__")
def test_a_function_from_a_package_is_read_as_its_file_is_now(monkeypatch, tmp_path):
    Path("own_package").mkdir()
    Path("own_package/__init__.py").write_text("MODULUS = 7")
    source = "from . import MODULUS\ndef f(a, b): return (a %s b) %% MODULUS"
    Path("own_package/tasks.py").write_text(source % "+")
    monkeypatch.syspath_prepend(tmp_path)
    function = importlib.import_module("own_package.tasks").f
    for symbol, task in (("+", function), ("*", "own_package.tasks:f")):
        Path("own_package/tasks.py").write_text(source % symbol)
        rows = numeral_arith.load_corpus("base10_add_2p3_d1", task=task)["train"]
        assert all(int(row["answer"]) == eval(row["a"] + symbol + row["b"]) % 7 for row in rows)
    with pytest.raises(InputError, match="file of its own"):
        numeral_arith.train(task=lambda a, b: a)
