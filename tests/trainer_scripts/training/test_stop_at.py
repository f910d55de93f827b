"""Training that winds down at a target."""

import shutil

import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from tests.helpers import QUICK

# Most pairs have a gcd of 1, so a few steps get some right.
EASY = QUICK | {"task": "gcd", "num_hidden_layers": 1, "max_steps": 400, "logging_steps": 1, "stop_at": 0.2}


@pytest.mark.slow
def test_it_decays_from_the_target_and_resumes_at_any_point(tmp_path):
    values = EASY | {"save_steps": 2, "keep_checkpoints": True}
    results = numeral_arith.train(**values, output_dir=tmp_path / "whole")
    assert results["stop_at"] == {"target": 0.2, "step": 20}
    assert (results["train"]["steps"], results["train"]["rows"]) == (24, 24 * 16)
    rates = [record["learning_rate"] for record in RunFolder(results.folder).log() if "learning_rate" in record]
    assert rates[20:] == pytest.approx([5e-3, 3.75e-3, 2.5e-3, 1.25e-3])

    for step in (20, 22, 24):
        broken = tmp_path / str(step)
        shutil.copytree(results.folder / f"checkpoint-{step}", broken / f"checkpoint-{step}")
        shutil.copy(results.folder / "run_settings.json", broken)
        assert numeral_arith.train(**values, output_dir=broken)["stop_at"] == results["stop_at"]
        assert (broken / "model.safetensors").read_bytes() == (results.folder / "model.safetensors").read_bytes()


def test_a_constant_rate_stops_at_once(tmp_path):
    results = numeral_arith.train(**EASY, lr_scheduler_type="constant", eval_strategy="epoch", output_dir=tmp_path)
    assert results["train"]["steps"] == results["stop_at"]["step"] < 400


def test_a_run_that_misses_its_target_says_so(tmp_path, caplog):
    results = numeral_arith.train(**QUICK, stop_at=1, eval_steps=3, output_dir=tmp_path)
    assert results["stop_at"]["step"] is None and results["train"]["steps"] == 6
    assert "did not reach 1.0 in 6 steps" in caplog.text


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"stop_at": 99.9}, "at most 1, such as 0.999 for 99.9 %, not 99.9"),
        ({"stop_at": 0}, "above 0"),
        ({"stop_at": 0.9, "eval_strategy": "no"}, "needs --eval_strategy steps"),
    ],
)
def test_an_impossible_target_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        resolve(values)
