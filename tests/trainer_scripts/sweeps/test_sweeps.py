import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.analysis.reports.study_figure import study_figure
from numeral_arith.dataset_builder.config_names import PAPER_CONFIGS
from numeral_arith.trainer_scripts.models.shapes import model_config
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, find_runs
from numeral_arith.trainer_scripts.settings.groups import BUILT_IN_MODELS
from numeral_arith.trainer_scripts.sweeps.plans import plan_jobs
from numeral_arith.trainer_scripts.sweeps.studies import load_study, study_names
from tests.helpers import QUICK, ROOT, read_csv, snapshot

RATES = {"setting": "learning_rate", "values": [0.01, 0.02]}


def run_files():
    return {path: state for run in find_runs(Path("runs")) for path, state in snapshot(run.path).items()}


@pytest.mark.parametrize("name", study_names())
def test_every_named_study_resolves_to_distinct_valid_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("state-union.txt").write_text(" ".join(f"In {year} we met." for year in range(1945, 2007)))
    jobs = plan_jobs(load_study(name), tmp_path, {})
    assert len({job.folder for job in jobs}) == len(jobs) > 1
    for job in jobs:
        if job.settings.model.model_name_or_path in BUILT_IN_MODELS:
            config = model_config(job.settings.model)
            assert config.hidden_size % config.num_attention_heads == 0
        has_help = name == "long-products" or job.labels.get("method") == "extra losses"
        assert bool(job.settings.multiplication.losses) == has_help


def test_the_420_runs_have_the_published_settings(tmp_path):
    jobs = plan_jobs(load_study("numerals-paper"), tmp_path, {})
    assert len(jobs) == 420 and {job.settings.data.name for job in jobs} == set(PAPER_CONFIGS)
    table_4 = {
        "70m": (2e-4, 2e-5),
        "410m": (2e-4, 3e-5),
        "1.4b": (2e-5, 2e-5),
        "6.9b": (2e-5, 2e-5),
        "12b": (2e-5, 2e-5),
    }
    for job in jobs:
        settings, tuned = job.settings.flat(), job.settings.model.init == "pretrained"
        rate = table_4[settings["model_name_or_path"].removeprefix("EleutherAI/pythia-")][tuned]
        assert settings["learning_rate"] == (2e-5 if tuned and "_add_" in settings["dataset_config"] else rate)
        assert (settings["num_train_epochs"], settings["tokens_per_step"]) == (2 if tuned else 10, 8 * 2048)
        assert not settings["use_muon"]


def test_a_preview_costs_the_runs_whose_model_is_known(study):
    grid = {"model_name_or_path": ["tiny-gpt2", "./absent"], "max_steps": [8, 16]}
    short, long, unknown, _ = numeral_arith.sweep(study(grid=grid), init="scratch", dry_run=True)
    # Two blocks of width 24, and a head of 17 tokens. Biases and norms add a little.
    assert short["flops"] == pytest.approx(6 * short["tokens"] * (2 * 12 * 24**2 + 17 * 24), rel=0.06)
    assert long["minutes"] == pytest.approx(2 * short["minutes"], rel=0.01)
    assert (unknown["flops"], unknown["tokens"]) == (None, short["tokens"])


def test_the_authors_width_is_rounded_down_to_the_heads(tmp_path):
    study = load_study({"settings": {"recipe": "mul5x1-paper"}, "grid": {"num_attention_heads": range(1, 7)}})
    jobs = plan_jobs(study, tmp_path, {})
    assert [model_config(job.settings.model).hidden_size for job in jobs] == [512, 512, 510, 512, 510, 510]


def test_a_sweep_trains_each_run_once_and_never_reuses_other_settings(study):
    file = study(grid={"base": [10, 100], "order": {"ordinal": {}, "reversed": {"reverse": True}}})
    sizes = numeral_arith.sweep(file, dry_run=True)
    assert not Path("runs").exists()
    rows = numeral_arith.sweep(file, jobs=1)
    configs = ["base10_add_2p7_d2", "base10_add_2p7_d2_rev", "base100_add_2p7_d2", "base100_add_2p7_d2_rev"]
    assert [row["run"].split("-")[0] for row in rows] == configs
    for size, row in zip(sizes, rows, strict=True):
        assert (size["steps"], size["rows"]) == (row["train_steps"], row["train_rows"])
        assert size["tokens"] == pytest.approx(row["train_tokens"], rel=0.05)
    table = csv.DictReader(Path("runs/study/study.csv").read_text().splitlines())
    assert [line["order"] for line in table] == ["ordinal", "reversed"] * 2

    before = run_files()
    assert numeral_arith.sweep(file) == rows and run_files() == before
    longer = numeral_arith.sweep(file, jobs=1, max_steps=7)
    assert [row["train_steps"] for row in longer] == [7] * 4 and before.items() <= run_files().items()


def test_a_failed_run_is_reported_and_the_others_go_on(study):
    with pytest.raises(InputError, match=r"1 of 2 runs failed.*loss is nan"):
        numeral_arith.sweep(study(grid={"learning_rate": [1e30, 1e-3]}), jobs=1)
    assert len(find_runs(Path("runs"))) == len(Path("runs/study/study.csv").read_text().splitlines()) - 1 == 1


def test_places_and_further_test_sets(study):
    settings = QUICK | {"dataset_config": "base10_mul_stream_2x2"}
    file = study(settings=settings, grid={"mask": ["d0", "dd"]}, by_place=True, also_test_on={"units": {"mask": "0d"}})
    tens, full = numeral_arith.sweep(file, jobs=1)
    assert tens["A0_majority"] == 1 > full["A0_majority"]
    other = numeral_arith.evaluate(
        f"runs/study/{full['run']}", dataset_config="base10_mul_stream_2x2_mask0d", max_eval_samples=20
    )
    assert full["units_exact_match_accuracy"] == other["exact_match_accuracy"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"gird": {}}, "did you mean 'grid'"),
        ({}, "needs a `grid`"),
        ({"grid": {"seed": 3}}, "must be a list"),
        ({"grid": {"sed": [1]}}, "did you mean 'seed'"),
        ({"grid": {"base": [10, 16]}}, "unknown base '16'"),
        ({"grid": {"seed": [1]}, "extends": "hedas"}, "did you mean 'heads'"),
        ({"grid": {"seed": [1]}, "adjust": [{"when": {"seed": 2}, "set": {}}]}, "unknown label of seed '2'"),
        ({"grid": {"seed": [1]}, "adjust": [{"seed": 1}]}, "each entry of `adjust`"),
        ({"grid": {"seed": [1]}, "search": {"setting": "learning_rate", "values": [1, 2]}}, "must include validation"),
        ({"grid": {"seed": [1]}, "search": {"setting": "learning_rate", "values": [1]}}, "two or more positive"),
        ({"grid": {"seed": [1]}, "search": {"setting": "max_steps", "values": [1, 2]}}, "a decimal setting"),
        ({"grid": {"seed": [1]}, "search": {"learning_rate": [1, 2]}}, "must be like"),
        ({"grid": {"weight_decay": [1]}, "search": {"setting": "weight_decay", "values": [1, 2]}}, "cannot set it"),
        ({"grid": {"scale": [5]}, "search": RATES | {"at": {"scale": 6}}}, "unknown label of scale '6'"),
        ({"grid": {"scale": [5]}, "search": RATES | {"at": {"size": 5}}}, "unknown axis 'size'"),
        ({"grid": {"task": ["add", "sub"]}, "search": RATES | {"at": {"task": ["add", "sub"]}}}, "only one label"),
        ({"grid": {"scale": [5]}, "search": RATES | {"at": {"scale": []}}}, "must be like"),
        ({"grid": {"scale": [5]}, "search": RATES | {"at": 5}}, "must be like"),
        (
            {"grid": {"scale": [5, 6], "base": [10, 100]}, "without": [{"scale": 5, "base": 100}]}
            | {"search": RATES | {"at": {"scale": 5}}},
            "leaves no run at .* to search for .*'base': 100",
        ),
        ({"grid": {"seed": [1]}, "without": [{"seed": 1}]}, "leaves no run"),
    ],
)
def test_a_bad_study_is_refused_before_any_training(study, content, cause):
    with pytest.raises(InputError, match=cause):
        numeral_arith.sweep(study(**content))
    assert not Path("runs").exists()


def test_rules_may_name_labels_that_without_leaves_out():
    content = {"grid": {"base": [10, 100], "seed": [0, 1]}, "without": [{"base": 100}, {"base": 100, "seed": 1}]}
    content["adjust"] = [{"when": {"base": [10, 100], "seed": 1}, "set": {"max_steps": 3}}]
    settings = [point.settings for point in load_study(content).points]
    assert settings == [{"base": 10, "seed": 0}, {"base": 10, "seed": 1, "max_steps": 3}]


@pytest.mark.parametrize("name", ["mine.YAML", "mine.Yml"])
def test_a_study_s_suffix_may_have_capitals(tmp_path, name):
    (tmp_path / name).write_text("grid: {seed: [3, 4]}")
    assert load_study(tmp_path / name).axes == ["seed"]


@pytest.mark.parametrize(
    ("name", "archive", "tables"),
    [
        ("numerals-42", "numerals-42", ["numerals-42.csv", "numerals-42-search.csv"]),
        ("mul5x5", "mul5x5", ["mul5x5.csv"]),
        ("depth-5x5", "mul5x5", ["depth-5x5.csv"]),
        ("refinements-5x5", "mul5x5", ["refinements-5x5.csv"]),
        ("long-products", "long-products", ["long-products.csv"]),
    ],
)
def test_our_stored_scores_stand_in_for_a_study_s_runs(name, archive, tables, tmp_path, monkeypatch):
    def refuse(_):
        raise LookupError("not stored")

    monkeypatch.setattr("numeral_arith.commands.sweep.train_resolved", refuse)
    shutil.unpack_archive(ROOT / f"results/studies/{archive}-runs.tar.xz", tmp_path, filter="data")
    numeral_arith.sweep(name, output_dir=tmp_path, jobs=1)
    for table in tables:
        assert read_csv(tmp_path / table) == read_csv(ROOT / "results/studies" / table)


def test_the_command_lists_and_previews(cli):
    assert all(name in cli("sweep", "--list")[1] for name in study_names())
    code, out, _ = cli("sweep", "simple-share", "--dry-run", "--max_steps", 10)
    assert code == 0 and out.count(" 640 ") == 8


@pytest.mark.slow
def test_a_killed_sweep_finishes_without_repeating_a_run(study):
    file = study(settings=QUICK | {"max_steps": 60, "save_steps": 10}, grid={"seed": [1, 2, 3, 4, 5, 6]})
    command = [sys.executable, "-m", "numeral_arith", "sweep", file, "--jobs", "2"]
    with subprocess.Popen(command) as first:
        while first.poll() is None and not list(Path().glob("runs/study/*/results.json")):
            time.sleep(0.05)
        first.kill()
    done = {path: path.stat().st_mtime_ns for path in Path().glob("runs/study/*/results.json")}
    assert 0 < len(done) < 6
    subprocess.run(command, check=True)
    assert len(find_runs(Path("runs"))) == 6
    assert all(path.stat().st_mtime_ns == written for path, written in done.items())


def ctrl_c(file, *, training, handler=signal.SIG_DFL):
    """Press Ctrl-C on a sweep while its two workers import or train. Return its exit code and stderr."""
    # Workers with several threads are spawned, and only those import.
    spawning = "import torch; torch.get_num_threads = lambda: 4; from numeral_arith.cli import main; main()"
    program = ["-m", "numeral_arith"] if training else ["-c", spawning]
    command = [sys.executable, *program, "sweep", file, "--jobs", "2"]

    def ready():
        if training:
            return len(list(Path().glob("runs/study/*/run_settings.json"))) == 2
        # Imports start helper processes, which can end between the listing and the question.
        with suppress(psutil.NoSuchProcess):
            return sum("spawn_main" in "".join(child.cmdline()) for child in sweep.children()) == 2
        return False

    # A script's background job ignores Ctrl-C, so the sweep must not inherit this process's handler.
    handling = partial(signal.signal, signal.SIGINT, handler)
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=handling) as sweep:
        try:
            while sweep.poll() is None and not ready():
                time.sleep(0.05)
            time.sleep(3 if training else 0.5)
            os.killpg(sweep.pid, signal.SIGINT)
            # The pipe closes only once the workers have gone too.
            errors = sweep.communicate(timeout=300)[1]
        finally:
            if sweep.poll() is None:
                sweep.kill()
    return sweep.returncode, errors


@pytest.mark.slow
@pytest.mark.parametrize("training", [False, True])
def test_ctrl_c_stops_the_workers_quietly_and_keeps_their_steps(study, training):
    file = study(settings=QUICK | {"max_steps": 10**6, "save_steps": 10**6}, grid={"seed": [1, 2, 3]})
    code, errors = ctrl_c(file, training=training)
    assert code == 130 and "Traceback" not in errors
    assert len(list(Path().glob("runs/study/*/checkpoint-*"))) == 2 * training


@pytest.mark.slow
def test_workers_ignore_ctrl_c_when_their_sweep_does(study):
    code, errors = ctrl_c(study(grid={"seed": [1, 2]}), training=False, handler=signal.SIG_IGN)
    assert code == 0, errors
    assert len(find_runs(Path("runs"))) == 2


@pytest.mark.parametrize(("name", "joined"), [("numerals-42", True), ("subtraction", False)])
def test_a_figure_joins_points_only_along_numbers(name, joined):
    study = load_study(name)
    scores = {"split": "test", "exact_match_accuracy": 0.5, "normalized_edit_similarity": 0.5}
    panel = study_figure(study, [point.labels | scores for point in study.points]).axes[0]
    lines = [bars.lines[0] for bars in panel.containers]
    assert [line.get_linestyle() == "-" for line in lines] == [joined] * 3
    # The scores are equal, and no line may hide another.
    assert len({tuple(line.get_transform().transform(line.get_xydata()[0])) for line in lines}) == 3


def test_the_largest_models_are_sharded_wherever_there_are_ranks(tmp_path):
    jobs = plan_jobs(load_study("numerals-paper"), tmp_path, {}, elsewhere=True)
    sharded = [job for job in jobs if job.on_ranks(8).settings.training.get("fsdp")]
    assert len(sharded) == 168 and {job.settings.model.model_name_or_path[-3:] for job in sharded} == {".9b", "12b"}
    assert all(job.on_ranks(1) == job and job.on_ranks(8).folder == job.folder for job in jobs)


@pytest.mark.parametrize(
    ("given", "warning", "arguments"),
    [
        ({}, 600, "--kill-on-bad-exit=1 "),
        ({"timeout_min": 8}, 120, "--kill-on-bad-exit=1 "),
        ({"slurm_signal_delay_s": 45, "slurm_srun_args": ["--mpi=none"]}, 45, "--kill-on-bad-exit=1 --mpi=none"),
    ],
)
def test_slurm_warns_early_and_stops_the_peers_of_a_failed_rank(
    study, tmp_path, monkeypatch, given, warning, arguments
):
    for program in ("sbatch", "srun"):
        (tmp_path / program).write_text('#!/bin/sh\ncp "$1" script; exit 1')
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(InputError, match="Slurm refused"):
        numeral_arith.sweep(study(grid={"seed": [1]}), executor="slurm", submitit=given)
    script = Path("script").read_text()
    assert f"--signal=USR2@{warning}\n" in script and arguments in script


def test_a_dictionary_is_the_same_study_as_its_file(study):
    grid = {"reverse": [False, True], "seed": [0, 1]}
    from_file = numeral_arith.sweep(study(grid=grid), output_dir="runs", jobs=1)
    rows = numeral_arith.sweep({"settings": QUICK, "grid": grid | {"seed": range(2)}}, output_dir="runs", jobs=1)
    assert rows == from_file and len(find_runs(Path("runs"))) == 4
    assert all(RunFolder(folder).finished for folder in rows.table["folder"])
    assert "| reversed answer | 2 |" in Path("runs/study.md").read_text() and Path("runs/study.tex").exists()
    with pytest.raises(InputError, match="gird"):
        numeral_arith.sweep({"gird": grid})
