"""How a sweep shares a machine. No GPU is needed: PyTorch is told that it has some."""

import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts.runs.run_folder import Diverged
from numeral_arith.trainer_scripts.sweeps import cluster, costs, workers
from numeral_arith.trainer_scripts.sweeps.plans import plan_jobs
from numeral_arith.trainer_scripts.sweeps.slots import Slot, slots_for
from numeral_arith.trainer_scripts.sweeps.studies import load_study
from tests.helpers import QUICK, python
from tests.trainer_scripts.test_machine import pretend


def planned(runs, **settings):
    study = load_study({"settings": QUICK | settings, "grid": {"seed": list(range(runs))}})
    return plan_jobs(study, Path("nowhere"), {}, elsewhere=True)


@pytest.mark.parametrize(
    ("settings", "asked", "ranks", "threads", "cards"),
    [
        ({}, None, 1, 2, ["3", "5"] * 4),
        ({"hidden_size": 1024}, None, 1, 8, ["3", "5"]),
        ({"hidden_size": 1024}, 4, 1, 4, ["3", "5", "3", "5"]),
        ({}, None, 2, 8, ["3,5"]),
        ({"device": "cuda:1"}, None, 1, 4, ["3,5"] * 4),
        ({"use_cpu": True}, None, 1, 1, ["3,5"] * 16),
        ({"device": "cpu"}, None, 1, 1, ["3,5"] * 16),
    ],
)
def test_runs_spread_over_the_users_cards_and_small_ones_share(monkeypatch, settings, asked, ranks, threads, cards):
    jobs = planned(20, **settings)
    costs.shape_of(jobs[0].settings.model)
    pretend(monkeypatch, cards=2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 16)
    assert slots_for(jobs, asked, ranks) == [Slot(threads, own) for own in cards]


def cards_seen(_):
    return os.environ.get("CUDA_VISIBLE_DEVICES")


def test_each_worker_sees_its_own_card(monkeypatch):
    monkeypatch.setattr(workers, "slots_for", lambda *_: [Slot(1, "3"), Slot(1, "5")])
    assert sorted(seen for _, seen in workers.on_this_machine(2, planned(2), cards_seen)) == ["3", "5"]


@pytest.mark.slow
@pytest.mark.parametrize("visible", [None, "3"])
def test_the_local_executor_keeps_the_users_cards(monkeypatch, tmp_path, visible):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    runner = cluster.Cluster("local", tmp_path, {"gpus_per_node": 1}, 1)
    assert [seen for _, seen in runner(planned(1, device="cpu"), cards_seen)] == [visible]


@pytest.mark.parametrize("kind", [Diverged, MemoryError, OSError])
def test_a_failed_run_is_freed_before_the_next_starts(request, kind):
    models, alive = [], []

    def fail(_):
        alive.extend(model for model in models if model())
        model = torch.nn.Linear(1, 1)
        model.trainer = [model]
        models.append(weakref.ref(model))
        try:
            return model.missing
        except AttributeError as error:
            raise kind("no luck") from error

    gc.disable()
    request.addfinalizer(gc.enable)
    outcomes = [outcome for _, outcome in workers.in_turn(planned(2), fail)]
    assert not alive and list(map(str, outcomes)) == ["no luck"] * 2
    assert isinstance(outcomes[0], Diverged) == (kind is Diverged)


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 4])
def test_a_script_without_a_main_guard_runs_once(tmp_path, threads):
    """Workers with one thread are forked on Linux, and others are spawned."""
    (tmp_path / "script.py").write_text(
        f"import numeral_arith, torch\ntorch.get_num_threads = lambda: {threads}\n"
        "print(list(numeral_arith.demo(jobs=2, max_steps=1, max_eval_samples=2, hidden_size=16)))"
    )
    assert python("script.py", cwd=tmp_path) == "[10, 100, 1000, '1000-fourier']\n"


def test_a_bad_setting_of_the_demo_gets_one_line(cli):
    code, _, error = cli("demo", "--hidden_act", "gleu", "--jobs", 1)
    assert code == 2 and error.count("\n") == 1 and "did you mean 'gelu'" in error


def test_a_step_takes_time_however_fast_the_device(monkeypatch):
    (job,) = planned(1, max_steps=1000)
    monkeypatch.setattr(costs, "device_of", lambda _: torch.device("cuda"))
    monkeypatch.setattr(costs, "_peak_rate", lambda _: 1e15)
    assert 60 * costs.Estimator()(job.settings)["minutes"] > 1


def test_an_executor_without_submitit_says_what_to_install(monkeypatch, study):
    monkeypatch.setitem(sys.modules, "submitit", None)
    with pytest.raises(InputError, match=r"pip install 'numeral-arith\[slurm\]'"):
        numeral_arith.sweep(study(grid={"seed": [1]}), executor="local")


def test_a_job_in_a_hidden_partition_has_not_ended(monkeypatch, tmp_path):
    monkeypatch.setattr(cluster.shutil, "which", lambda name: name)
    monkeypatch.setattr(cluster.Cluster, "_executor", lambda *_: None)
    monkeypatch.setattr(cluster, "_QUEUE_SECONDS", -1)
    monkeypatch.setattr(cluster, "_has_results", lambda _: False)
    monkeypatch.setattr(
        subprocess, "run", lambda words, **_: SimpleNamespace(returncode=0, stdout="7_0" if "--all" in words else "")
    )
    runner = cluster.Cluster("slurm", tmp_path, {}, None)
    assert not any(runner._has_ended(SimpleNamespace(job_id="7_0")) for _ in range(4))
    assert any(runner._has_ended(SimpleNamespace(job_id="7_1")) for _ in range(4))
