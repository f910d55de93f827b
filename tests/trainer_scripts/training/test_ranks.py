"""One run over several processes."""

import signal
import subprocess
import sys

import psutil
import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from tests.chat_model import chat_model
from tests.helpers import QUICK, ROOT, flags, free_port, python, wait_until, weights

LAUNCH = ("-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2)
SCRIPT = ROOT / "trainer_scripts/run.py"
SMOOTH = QUICK | {"max_eval_samples": 21, "optim": "sgd", "learning_rate": 0.1, "logging_steps": 1}


def halved(values):
    return flags(values | {"per_device_train_batch_size": 8, "use_cpu": True, "output_dir": "two"})


def assert_follows_one_process(values, folder):
    numeral_arith.train(**values, output_dir=folder / "alone")
    two, alone = RunFolder(folder / "two"), RunFolder(folder / "alone")
    curves = [[record["loss"] for record in run.log() if "loss" in record] for run in (two, alone)]
    assert len(curves[0]) == values["max_steps"] and curves[0] == pytest.approx(curves[1], rel=1e-3)
    torch.testing.assert_close(weights(two.path), weights(alone.path), rtol=1e-3, atol=1e-4)
    assert two.results()["train"] | {"seconds": 0} == alone.results()["train"] | {"seconds": 0}
    assert two.predictions("test").select(["a", "b"]) == alone.predictions("test").select(["a", "b"])
    assert len({frozenset(path.name for path in run.path.rglob("*")) for run in (two, alone)}) == 1
    assert two.record()["processes"] == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"positions": "coupled", "number_embedding": "fourier"},
        {"positions": "window", "task": "mul", "scratchpad": True},
    ],
    ids=["stock", "coupled", "window"],
)
def test_two_ranks_follow_one_process_and_score_each_row_once(tmp_path, options):
    python(*LAUNCH, "--main_process_port", free_port(), SCRIPT, *halved(SMOOTH | options), cwd=tmp_path)
    assert_follows_one_process(SMOOTH | options, tmp_path)


@pytest.mark.slow
def test_two_ranks_adapt_a_mixture_as_one_process_does(tmp_path):
    values = SMOOTH | {"task": "add,sub,gcd", "curriculum": "adaptive", "max_steps": 30}
    python(*LAUNCH, "--main_process_port", free_port(), SCRIPT, *halved(values), cwd=tmp_path)
    drawn = numeral_arith.train(**values, output_dir=tmp_path / "alone")["drawn"]
    assert RunFolder(tmp_path / "two").results()["drawn"] == drawn and drawn["gcd, 2 digits"]["accuracy"] > 0.1
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "alone"), rtol=1e-3, atol=1e-4)


@pytest.mark.slow
def test_two_ranks_replay_a_chat_models_text_as_one_process_does(tmp_path):
    values = {"model_name_or_path": chat_model(tmp_path / "chat"), "longest": 2, "scale": 6, "max_eval_samples": 4}
    values |= {"per_device_train_batch_size": 16, "max_steps": 3, "optim": "sgd", "learning_rate": 0.5}
    python(*LAUNCH, "--main_process_port", free_port(), SCRIPT, *halved(values), cwd=tmp_path)
    alone, two = numeral_arith.train(**values, output_dir=tmp_path / "alone"), RunFolder(tmp_path / "two").results()
    assert two["drawn"] == alone["drawn"] and two["text"]["tokens"] > 0
    torch.testing.assert_close(weights(tmp_path / "two"), weights(alone.folder), rtol=1e-3, atol=1e-4)


@pytest.mark.slow
def test_two_ranks_continue_from_a_checkpoint_and_wind_down_together(tmp_path):
    values = SMOOTH | {"task": "gcd", "max_steps": 20}
    parent = numeral_arith.train(**values, keep_checkpoints=True, output_dir=tmp_path / "parent").folder
    child = {"continue_from": parent, "max_steps": 100, "stop_at": 0.1, "eval_steps": 10}
    python(*LAUNCH, "--main_process_port", free_port(), SCRIPT, *halved(child), cwd=tmp_path)
    alone = numeral_arith.train(**child, output_dir=tmp_path / "alone")
    assert RunFolder(tmp_path / "two").results()["stop_at"] == alone["stop_at"] == {"target": 0.1, "step": 10}
    torch.testing.assert_close(weights(tmp_path / "two"), weights(alone.folder), rtol=1e-3, atol=1e-4)


@pytest.mark.slow
def test_two_machines_split_a_stream_and_both_save_when_one_is_stopped(tmp_path):
    """Were both to read the same rows, they would not follow the one process, which reads twice as many."""
    values = SMOOTH | {
        "dataset_config": "base10_mul_stream_2x2",
        "max_steps": 120,
        "save_steps": 7,
        "learning_rate": 0.02,
    }

    def start():
        meeting = ("--num_machines", 2, "--main_process_ip", "127.0.0.1", "--main_process_port", free_port())
        commands = (
            [sys.executable, *LAUNCH, *meeting, "--machine_rank", rank, SCRIPT, *halved(values)] for rank in (0, 1)
        )
        return [
            subprocess.Popen(list(map(str, command)), cwd=tmp_path, stderr=subprocess.PIPE, text=True)
            for command in commands
        ]

    machines = start()
    wait_until(lambda: list(tmp_path.glob("two/checkpoint-*")))
    psutil.Process(machines[1].pid).children()[0].send_signal(signal.SIGTERM)
    assert "Saved step" in machines[0].communicate()[1]
    machines[1].communicate()
    assert not RunFolder(tmp_path / "two").finished
    for machine in start():
        error = machine.communicate()[1]
        assert machine.returncode == 0, error[-3000:]
    assert_follows_one_process(values, tmp_path)


def test_the_launch_configs_are_ones_that_accelerate_reads():
    ddp, fsdp = (load_config_from_file(str(ROOT / f"trainer_scripts/launch/{name}.yaml")) for name in ("ddp", "fsdp"))
    assert (ddp.distributed_type, fsdp.distributed_type) == ("MULTI_GPU", "FSDP")
    assert fsdp.fsdp_config["fsdp_state_dict_type"] == "FULL_STATE_DICT"


@pytest.mark.parametrize(("use_muon", "cause"), [(True, "--use_muon needs whole"), (False, "need GPUs")])
def test_sharding_is_refused_where_it_cannot_work(monkeypatch, tmp_path, use_muon, cause):
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    with pytest.raises(InputError, match=cause):
        numeral_arith.train(**QUICK, use_muon=use_muon, use_cpu=True, output_dir=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["tiny-neox", "tiny-gpt2"])
def test_fsdp2_shards_resumes_and_follows_one_process(tmp_path, model):
    values = SMOOTH | {"model_name_or_path": model, "optim": "adamw_torch", "learning_rate": 1e-3, "save_steps": 3}
    # At its default, rounding noise in a gradient that is zero in theory moves a weight by the whole rate.
    values |= {"adam_epsilon": 1e-4}
    command = (*LAUNCH, "--main_process_port", free_port(), ROOT / "tests/sharded_run.py", *halved(values), "--fsdp")
    with pytest.raises(AssertionError, match="the planted crash"):
        python(*command, cwd=tmp_path, CRASH_AT_STEP="5")
    assert python(*command, cwd=tmp_path).count("step 3: this rank holds 50% of the weights") == 2
    assert_follows_one_process(values, tmp_path)


def test_tensorboard_gets_the_loss_and_every_splits_scores(tmp_path):
    results = numeral_arith.train(**QUICK, report_to="tensorboard", eval_splits="test,validation", output_dir=tmp_path)
    (file,) = tmp_path.rglob("*tfevents*")
    events = EventAccumulator(str(file)).Reload()
    assert events.Scalars("train/loss")
    for split, prefix in (("test", "test/"), ("validation", "eval/validation_")):
        for metric in ("exact_match_accuracy", "normalized_edit_similarity", "relative_error"):
            assert events.Scalars(prefix + metric)[-1].value == pytest.approx(results["metrics"][split][metric])
