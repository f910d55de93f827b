"""A user's task answers with its own code, and a run is reused only for the task that made it."""

import importlib
import re
import sys
from pathlib import Path

import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.dataset_builder.tasks.user_functions import task_named
from tests.helpers import QUICK, flags


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("source", "helper"),
    [
        ("from parts import SHIFT\ndef f(a): return a + SHIFT", "parts.py"),
        ("def f(a):\n    import parts\n    return a + parts.SHIFT", "parts.py"),
        ("import between\ndef f(a): return a + between.SHIFT", "parts.py"),
        ("from tools import inner\ndef f(a): return a + inner.SHIFT", "tools/inner.py"),
        ("import tools.inner\ndef f(a): return a + tools.inner.SHIFT", "tools/inner.py"),
        (
            "import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/lib')\n"
            "from parts import SHIFT\ndef f(a): return a + SHIFT",
            "lib/parts.py",
        ),
    ],
)
def test_two_tasks_keep_their_own_helpers_of_one_name(source, helper):
    for shift in (1, 2):
        files = {"task.py": source, helper: f"SHIFT = {shift}", "between.py": "from parts import SHIFT"}
        write({f"v{shift}/{name}": text for name, text in files.items()})
    first, second = task_named("v1/task.py:f"), task_named("v2/task.py:f")
    assert [task.answer([10]) for task in (first, second, first)] == ["11", "12", "11"]
    assert "parts" not in sys.modules


def test_a_task_may_use_libraries_and_dataclasses():
    source = "from __future__ import annotations\nimport dataclasses, numpy.linalg\n"
    source += "@dataclasses.dataclass\nclass Box:\n    size: int\ndef f(a): return numpy.int64(Box(a).size)"
    write({"mine.py": source, "numpy/notes.txt": ""})
    assert task_named("mine.py:f").answer([4]) == "4"


@pytest.mark.parametrize(
    ("source", "file", "texts"),
    [
        ("from parts import N\ndef f(a, b): return (a + b) % N", "parts.py", ("N = 50", "N = 60")),
        ("from parts import N\ndef f(a, b): return a + (a * b == N)", "parts.py", ("N = 9409", "N = 7921")),
        ("N = int(open('n.txt').read())\ndef f(a, b): return (a + b) % N", "n.txt", ("50", "60")),
    ],
)
def test_what_a_task_depends_on_is_part_of_a_run(study, source, file, texts):
    runs = []
    for text in (*texts, texts[0]):
        write({"mine.py": source, file: text})
        runs += [row["run"] for row in numeral_arith.sweep(study(grid={"task": ["mine.py:f"]}), dry_run=True)]
    assert runs[0] == runs[2] != runs[1]


def test_a_cached_corpus_and_a_run_s_scores_follow_the_task_s_answers():
    write({"mine.py": "from parts import N\ndef f(a, b): return a + b + N", "parts.py": "N = 0"})
    numeral_arith.train(**QUICK, task="mine.py:f", output_dir="run")
    for shift in (0, 1):
        write({"parts.py": f"N = {shift}"})
        row = numeral_arith.load_corpus("base10_add_2p3_d1", task="mine.py:f")["train"][0]
        assert int(row["answer"]) == int(row["a"]) + int(row["b"]) + shift
    with pytest.raises(InputError, match="f no longer gives the answers that this model was trained on"):
        numeral_arith.evaluate("run", task="mine.py:f", digits=2)


def test_a_function_that_differs_from_its_file_is_refused(monkeypatch, tmp_path):
    write({"clipped_sums.py": "TOP = 500\ndef f(a, b): return min(a + b, TOP)"})
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("clipped_sums")
    module.TOP = 50
    for ask in (
        lambda: numeral_arith.train(**QUICK, task=module.f),
        lambda: numeral_arith.sweep({"settings": QUICK, "grid": {"task": [module.f]}}),
        lambda: numeral_arith.load_corpus("base10_add_2p3_d2", task=module.f),
    ):
        with pytest.raises(InputError, match=r"gives 50 here, but \d+ when it is loaded from its file"):
            ask()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import random\ndef f(a, b): return random.randrange(a + 1)", "always give the same answer"),
        ("import itertools\nn = itertools.count()\ndef f(a, b): return next(n)", "always give the same answer"),
        ("import random\nN = random.getrandbits(40)\ndef f(a, b): return N", "has changed since"),
        ("def f(a, b): return a if a < 50 else exit()", r"f\(\d+, \d+\) raised SystemExit"),
    ],
)
def test_a_task_that_is_no_function_of_its_operands_gets_one_line(cli, source, cause):
    write({"bad.py": source})
    status, _, error = cli("train", *flags(QUICK), "--task", "bad.py:f")
    assert status == 2 and error.count("\n") == 1 and re.search(cause, error), error
    assert not Path("runs").exists()
