import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from transformers import TrainerCallback

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training import whole_run as training
from tests import kills
from tests.helpers import QUICK, flags, snapshot, weights


class SignalAt(TrainerCallback):
    def __init__(self, step, *numbers):
        self.step, self.numbers = step, numbers

    def on_step_begin(self, args, state, control, **_):
        for number in self.numbers if state.global_step + 1 == self.step else ():
            signal.raise_signal(number)


class Touch:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture(autouse=True)
def signals_raise():
    """Whatever the test runner does with signals, here each one raises KeyboardInterrupt."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)
    previous = [signal.signal(number, signal.default_int_handler) for number in numbers]
    yield
    for number, handler in zip(numbers, previous, strict=True):
        assert signal.signal(number, handler) is signal.default_int_handler


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    numeral_arith.train(**QUICK, output_dir=folder)
    return folder


def interrupt(folder, step, *numbers, **settings):
    with pytest.raises(KeyboardInterrupt):
        training.run(resolve(QUICK, settings, {"output_dir": folder}), [SignalAt(step, *numbers or [signal.SIGINT])])
    return sorted(path.name for path in folder.glob("checkpoint-*"))


def assert_resumes(folder, unbroken, **settings):
    numeral_arith.train(**QUICK, **settings, output_dir=folder)
    torch.testing.assert_close(weights(folder), weights(unbroken), rtol=0, atol=0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])
def test_a_signal_saves_first(tmp_path, unbroken, number):
    assert interrupt(tmp_path, 3, number) == ["checkpoint-3"]
    assert_resumes(tmp_path, unbroken)


def test_a_second_ctrl_c_does_not_wait(tmp_path):
    assert interrupt(tmp_path, 3, signal.SIGINT, signal.SIGINT) == []


@pytest.mark.slow
@pytest.mark.parametrize("variant", kills.VARIANTS)
def test_random_kills_do_not_change_the_weights(tmp_path, variant):
    kills.survive(variant, 4, tmp_path)


@pytest.mark.parametrize("file", ["model.safetensors", "optimizer.pt", "rng_state.pth"])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(tmp_path, unbroken, file):
    interrupt(tmp_path, 4, save_steps=2)
    os.truncate(tmp_path / "checkpoint-4" / file, 500)
    assert_resumes(tmp_path, unbroken, save_steps=2)


@pytest.mark.parametrize("room", [0.5, 1.05], ids=["weights", "optimizer"])
def test_a_full_disk_is_named_and_costs_nothing(tmp_path, unbroken, room):
    interrupt(tmp_path, 2)
    before, limits = snapshot(tmp_path / "checkpoint-2"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(room * (unbroken / "model.safetensors").stat().st_size), limits[1]))
    try:
        with pytest.raises(OSError, match=f"cannot write in {tmp_path}"):
            numeral_arith.train(**QUICK, output_dir=tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert snapshot(tmp_path / "checkpoint-2") == before and not RunFolder(tmp_path).finished
    assert_resumes(tmp_path, unbroken)


@pytest.mark.slow
def test_a_read_only_folder_gets_one_line(tmp_path):
    # Permissions bind root only once it has given up this capability.
    bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if bound and (not shutil.which("setpriv") or subprocess.run([*bound, "true"], check=False).returncode):
        pytest.skip("root cannot give up its right to write everywhere")
    tmp_path.chmod(0o555)
    command = [*bound, sys.executable, "-m", "numeral_arith", "train", *flags(QUICK), "--output_dir", "run"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    tmp_path.chmod(0o755)
    assert done.returncode == 1 and done.stderr.startswith("error: cannot write in run: Permission denied")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("file", ["predictions/test.parquet", "results.json"])
def test_a_truncated_file_is_named_and_nothing_is_changed(cli, unbroken, tmp_path, file):
    os.truncate(shutil.copytree(unbroken, tmp_path / "run") / file, 200)
    before = snapshot("run")
    code, _, error = cli("report", "run", "--output_dir", "page")
    assert code == 2 and f"{file} is damaged" in error and error.count("\n") == 1
    assert cli("train", *flags(QUICK), "--output_dir", "run")[0] == (2 if file == "results.json" else 0)
    assert snapshot("run") == before


def test_a_checkpoint_is_never_unpickled_freely(tmp_path):
    interrupt(tmp_path / "run", 2)
    torch.save({"state": Touch(tmp_path / "touched")}, tmp_path / "run/checkpoint-2/optimizer.pt")
    with pytest.raises(InputError, match="not safe to load"):
        numeral_arith.train(**QUICK, output_dir=tmp_path / "run")
    assert not (tmp_path / "touched").exists()


def test_opening_a_run_runs_none_of_its_code_and_no_pickle(tmp_path, unbroken):
    run = shutil.copytree(unbroken, tmp_path / "run")
    (run / "custom.py").write_text(f"open({str(tmp_path / 'touched')!r}, 'w')")
    config = json.loads((run / "config.json").read_text())
    config |= {"auto_map": {"AutoModelForCausalLM": "custom.Model"}, "attn_implementation": "a-kernel"}
    (run / "config.json").write_text(json.dumps(config))
    assert numeral_arith.predict(run, ["1+2"]) == numeral_arith.predict(unbroken, ["1+2"])
    (run / "model.safetensors").unlink()
    torch.save(Touch(tmp_path / "touched"), run / "pytorch_model.bin")
    with pytest.raises(InputError, match="cannot load the weights"):
        numeral_arith.predict(run, ["1+2"])
    assert not (tmp_path / "touched").exists()


def test_missing_weights_are_not_made_up(tmp_path, unbroken):
    run = shutil.copytree(unbroken, tmp_path / "run")
    save_file(
        {name: value for name, value in weights(unbroken).items() if "embed_in" not in name}, run / "model.safetensors"
    )
    with pytest.raises(InputError, match=r"lack gpt_neox\.embed_in"):
        numeral_arith.evaluate(run)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: os.truncate(path, path.stat().st_size // 2)])
def test_a_run_that_would_not_load_is_neither_finished_nor_published(cli, unbroken, tmp_path, file, harm):
    harm(shutil.copytree(unbroken, tmp_path / "run") / file)
    for command in (("train", *flags(QUICK), "--output_dir", "run"), ("publish", "run", "--dry-run")):
        code, _, error = cli(*command)
        assert code == 2 and f"run/{file} is" in error
