"""Devices and threads. No GPU is needed: PyTorch is told that it has some."""

import json

import pytest
import torch

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts import machine
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from tests.helpers import QUICK, ROOT, python, snapshot


def pretend(monkeypatch, cards=0, mps=False):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)


@pytest.mark.parametrize(("cards", "mps", "best"), [(0, False, "cpu"), (0, True, "cpu"), (2, False, "cuda")])
def test_the_default_is_cuda_if_there_is_one_and_the_cpu_can_be_asked_for(monkeypatch, cards, mps, best):
    pretend(monkeypatch, cards, mps)
    assert (str(machine.device_named(None)), str(machine.device_named("cpu"))) == (best, "cpu")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"device": "cuda:2"}, "no device cuda:2 on this machine; it has cuda, cuda:0, cuda:1, cpu"),
        ({"device": "mps"}, "no device mps"),
        ({"device": "cdua"}, "did you mean 'cuda'"),
        ({"device": "cuda", "use_cpu": True}, "only one of them"),
    ],
)
def test_a_device_that_cannot_be_had_is_refused(monkeypatch, settings, cause):
    pretend(monkeypatch, cards=2)
    with pytest.raises(InputError, match=cause):
        training_arguments(resolve(settings))


def test_several_ranks_cannot_have_one_card(monkeypatch):
    pretend(monkeypatch, cards=2)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InputError, match="2 processes cannot share cuda:1"):
        training_arguments(resolve({"device": "cuda:1"}))


@pytest.mark.parametrize(("settings", "device"), [({"device": "mps"}, "mps"), ({}, "cpu"), ({"use_cpu": True}, "cpu")])
def test_a_mac_trains_on_its_gpu_when_asked(monkeypatch, settings, device):
    pretend(monkeypatch, mps=True)
    monkeypatch.setattr("transformers.training_args.is_torch_mps_available", lambda: True)
    assert str(training_arguments(resolve(settings)).device) == device


def test_trainer_gets_the_card_that_was_named(monkeypatch):
    pretend(monkeypatch, cards=2)
    current = []
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: current.append(torch.device(device).index))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current[-1])
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    assert str(training_arguments(resolve({"device": "cuda:1"})).device) == "cuda:1"


def test_the_device_is_no_part_of_a_run(study):
    file = study(grid={"seed": [1]})
    rows = numeral_arith.sweep(file, device="cpu")
    before = snapshot(rows.table["folder"][0])
    assert numeral_arith.sweep(file) == numeral_arith.sweep(file, use_cpu=True) == rows
    assert snapshot(rows.table["folder"][0]) == before


@pytest.fixture
def four_threads(monkeypatch):
    """Only the setting is kept, since real threads would slow the tests that run beside these."""
    setting = [4]
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: setting[-1])
    monkeypatch.setattr(torch, "set_num_threads", setting.append)


@pytest.mark.parametrize(("chosen", "used"), [(None, "1 thread"), ("4", "4 threads")])
def test_a_small_model_takes_one_thread_unless_the_user_chose(four_threads, monkeypatch, tmp_path, chosen, used):
    if chosen:
        monkeypatch.setenv("OMP_NUM_THREADS", chosen)
    numeral_arith.train(**QUICK, device="cpu", output_dir=tmp_path)
    assert json.loads((tmp_path / "run_settings.json").read_text())["hardware"].endswith(used)
    assert torch.get_num_threads() == 4


@pytest.mark.parametrize(("width", "tokens", "threads"), [(64, 900, 1), (96, 2944, 3), (512, 900, 4)])
def test_threads_grow_with_the_work_and_come_back_after_a_failure(four_threads, width, tokens, threads):
    with pytest.raises(ZeroDivisionError), machine.useful_threads(width, tokens):
        assert torch.get_num_threads() == threads
        raise ZeroDivisionError
    assert torch.get_num_threads() == 4


@pytest.mark.slow(floors=True)
def test_predict_as_a_program_gets_its_answer_through_a_pipe():
    answer = python("-m", "numeral_arith", "predict", "results/mul5x5", "55003*80002", cwd=ROOT, PYTHONUNBUFFERED="")
    assert answer == "4400350006\n"
