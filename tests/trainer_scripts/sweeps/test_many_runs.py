"""Sweeps beside each other, through submitit, and on a real one-node Slurm."""

import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.commands import sweep
from numeral_arith.trainer_scripts.runs.run_folder import Busy, find_runs
from numeral_arith.trainer_scripts.sweeps import cluster
from numeral_arith.trainer_scripts.sweeps.plans import plan_jobs
from numeral_arith.trainer_scripts.sweeps.studies import load_study
from numeral_arith.trainer_scripts.sweeps.workers import on_this_machine
from tests.helpers import QUICK, ROOT, free_port, read_csv, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    if not (shutil.which("slurmctld") and shutil.which("munged") and os.geteuid() == 0):
        pytest.skip("this needs root, and Debian's slurm-wlm and munge")
    if subprocess.run(["unshare", "--uts", "true"], check=False).returncode:
        pytest.skip("Slurm cannot be kept to loopback without a UTS namespace")
    folder = tmp_path_factory.mktemp("slurm")
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    monkeypatch.setattr(cluster, "_QUEUE_SECONDS", 1)

    def ask(*command):
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    with subprocess.Popen([ROOT / "tests/slurm/start.sh", folder, str(free_port())]) as daemons:
        try:
            wait_until(lambda: (folder / "slurmctld.pid").exists() and "idle" in ask("sinfo"), 60)
            yield ask
            ask("scancel", "--me")
            wait_until(lambda: not ask("squeue", "--noheader"))
        finally:
            daemons.terminate()


def die_on_seed_1(job):
    if job.labels["seed"] == 1:
        os.kill(os.getpid(), 9)
    return job.labels["seed"]


def test_a_killed_worker_fails_its_own_run_alone(study, tmp_path):
    jobs = plan_jobs(load_study(study(grid={"seed": [1, 2, 3, 4]})), tmp_path, {})
    outcomes = {job.labels["seed"]: outcome for job, outcome in on_this_machine(2, jobs, die_on_seed_1)}
    assert isinstance(outcomes.pop(1), ChildProcessError) and outcomes == {2: 2, 3: 3, 4: 4}


def test_two_sweeps_on_one_folder_train_each_run_once(study):
    file = study(settings=QUICK | {"max_steps": 100}, grid={"seed": [1, 2, 3, 4]})
    command = [sys.executable, "-m", "numeral_arith", "sweep", file, "--jobs", "1"]
    sweeps = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        tables, logs = zip(*pool.map(subprocess.Popen.communicate, sweeps), strict=True)
    assert [sweep.returncode for sweep in sweeps] == [0, 0] and tables[0] == tables[1]
    assert "".join(logs).count("step 100 of 100") == len(find_runs(Path("runs"))) == 4


def test_the_local_executor_gives_a_run_several_ranks(study):
    file = study(grid={"seed": [1]})
    (row,) = numeral_arith.sweep(file, executor="local", submitit={"tasks_per_node": 2})
    assert row["train_rows"] == 2 * 6 * 16 and find_runs(Path("runs"))[0].record()["processes"] == 2
    assert numeral_arith.sweep(file, executor="local") == [row]
    assert len(list(Path().glob("runs/study/submitit/*_submitted.pkl"))) == 1


def test_a_slurm_array_requeues_a_warned_job_and_reports_a_cancelled_one(study, slurm):
    Path("mine.py").write_text("def f(a, b): return a + b")
    file = study(settings=QUICK | {"task": "mine.py:f", "max_steps": 300, "save_steps": 20}, grid={"seed": [1, 2]})

    def interfere():
        array = wait_until(lambda: re.search(r"(\d+)_1", slurm("squeue", "--array")))[1]
        slurm("scancel", f"{array}_1")
        wait_until(lambda: list(Path().glob("runs/study/*/checkpoint-*")))
        slurm("scancel", "--signal=USR2", f"{array}_0")
        # Slurm holds a requeued job back for two minutes.
        wait_until(lambda: re.search(r" PD .*BeginTime", slurm("squeue")))
        # The node refuses a job that starts in the second in which its last credential was revoked.
        time.sleep(2)
        wait_until(
            lambda: (
                slurm("scontrol", "update", f"JobId={array}_0", "StartTime=now") or "RUNNING" in slurm("squeue", "-l")
            )
        )

    with ThreadPoolExecutor() as pool:
        interference = pool.submit(interfere)
        with pytest.raises(InputError, match=r"1 of 2 runs failed.*_1 did not finish"):
            numeral_arith.sweep(file, executor="slurm", jobs=1, submitit={"cpus_per_task": 1})
        interference.result()
    assert [(row["seed"], row["train_steps"]) for row in read_csv("runs/study/study.csv")] == [("1", "300")]
    log = "".join(path.read_text() for path in Path().glob("runs/study/submitit/*_0_0_log.*"))
    assert re.search(r"Saved step (\d+);.*Resuming from \S*checkpoint-\1\b", log, re.DOTALL)


def test_every_rank_of_a_duplicate_job_gives_way(study, tmp_path):
    file = study(grid={"seed": [1]})
    (job,) = plan_jobs(load_study(file), tmp_path, {})
    runner = cluster.Cluster("local", tmp_path / "logs", {"tasks_per_node": 2}, 1)
    with job.folder.locked():
        ((_, outcome),) = runner([job], partial(sweep._train, load_study(file)))
    assert isinstance(outcome, Busy)
