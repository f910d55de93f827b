"""Every command gives a model the same room to answer in."""

from pathlib import Path

import pytest

import numeral_arith
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.runs.run_folder import TRAINED, RunFolder
from numeral_arith.trainer_scripts.training import whole_run
from tests.helpers import QUICK, snapshot

TASKS = """
def doubled_twice(a):
    yield a + a
    return 4 * a

def counted(a):
    yield from range(a % 30)
    return a % 3
"""


@pytest.fixture(autouse=True)
def task_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(TASKS)


@pytest.fixture
def limits(monkeypatch):
    """Of each call to a decoder, the most tokens that each output may have."""
    calls, decode = [], Decoder.__call__

    def record(self, rows, room=0):
        calls.append(list(room))
        return decode(self, rows, room)

    monkeypatch.setattr(Decoder, "__call__", record)
    return calls


@pytest.mark.parametrize("task", ["mine.py:counted", "sum3"])
def test_a_problem_gets_the_same_room_and_answer_from_every_command(task, limits):
    results = numeral_arith.train(**QUICK, task=task, longest=3, scratchpad=True, output_dir="run")
    for options in ({}, {"task": task}):
        assert (
            numeral_arith.evaluate("run", max_eval_samples=20, **options).items() >= results["metrics"]["test"].items()
        )
    stored = RunFolder(Path("run")).predictions("test")
    assert numeral_arith.predict("run", stored["prompt"].to_pylist()) == stored["prediction"].to_pylist()
    assert limits == [limits[0]] * 4


@pytest.mark.slow(floors=True)
def test_the_room_grows_with_the_operands_and_a_cut_off_says_so(limits, caplog):
    values = QUICK | {"task": "mine.py:doubled_twice", "longest": 3, "scratchpad": True, "learning_rate": 0}
    assert numeral_arith.train(**values, output_dir="run")["metrics"]["test"]["cut_off"] > 0
    stored = RunFolder(Path("run")).predictions("test")
    endless = stored.filter(stored["cut_off"])["prompt"][0].as_py()
    assert numeral_arith.predict("run", [endless, "9" * 20])[0] is None
    assert "did not end and were cut off" in caplog.text and limits[-1][1] > 2 * 22


def test_a_run_whose_scoring_failed_is_only_scored_the_next_time(monkeypatch):
    expected = numeral_arith.train(**QUICK, output_dir="unbroken")["metrics"]
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(whole_run, "score_run", lambda *_: bytes(2**62))
        numeral_arith.train(**QUICK, output_dir="run")
    weights = snapshot("run")[Path("run/model.safetensors")]
    results = numeral_arith.train(**QUICK, per_device_eval_batch_size=2, use_cpu=True, output_dir="run")
    assert results["metrics"] == expected and results["train"]["steps"] == QUICK["max_steps"]
    assert snapshot("run")[Path("run/model.safetensors")] == weights and not Path("run", TRAINED).exists()
