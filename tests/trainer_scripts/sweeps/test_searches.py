import math
from functools import partial
from pathlib import Path

import pytest

import numeral_arith
from numeral_arith.analysis.reports.runs import load_runs
from numeral_arith.commands.sweep import train_study
from numeral_arith.trainer_scripts.runs.run_folder import Diverged, RunFolder, find_runs
from numeral_arith.trainer_scripts.sweeps.plans import job_for
from numeral_arith.trainer_scripts.sweeps.searches import METRIC, Cell, search_and_train
from numeral_arith.trainer_scripts.sweeps.studies import load_study
from tests.helpers import QUICK, read_csv, snapshot

SEARCH = {"setting": "learning_rate", "values": [0.01, 0.02], "widen": 2}


@pytest.mark.parametrize(
    ("peak", "fault", "tried", "final"),
    [
        (0.01, None, [0.005, 0.01, 0.02], [0.01, 0.01]),
        (0.04, None, [0.01, 0.02, 0.04, 0.08], [0.04, 0.04]),
        (1e-6, None, [0.0025, 0.005, 0.01, 0.02], [0.0025, 0.0025]),
        (1.0, Diverged("no number"), [0.01, 0.02, 0.04], [0.02, 0.02]),
        (1.0, OSError("disk full"), [0.01, 0.02], [0.04]),
    ],
)
def test_a_search_widens_towards_the_best_value(study, monkeypatch, peak, fault, tried, final):
    loaded, scores = load_study(study(grid={"seed": [0, 1]}, search=SEARCH)), {}
    monkeypatch.setattr(RunFolder, "results", lambda folder: {"metrics": {"validation": {METRIC: scores[folder]}}})

    def train(jobs):
        scores.update({job.folder: -abs(math.log(job.labels["learning_rate"] / peak)) for job in jobs})
        return {job.folder: fault if job.labels["learning_rate"] > 0.03 else None for job in jobs}

    cell = Cell(loaded.search, loaded.points, partial(job_for, loaded, Path("runs"), {}))
    jobs, _ = search_and_train([cell], train)
    assert [row["learning_rate"] for row in cell.trial_rows()] == tried
    assert [job.settings.training["learning_rate"] for job in jobs] == final
    assert any(row["at_edge"] for row in cell.trial_rows()) == (peak == 1e-6 or isinstance(fault, OSError))


@pytest.mark.parametrize(("later_seed", "final", "seeds"), [(0.85, 0.02, [1, 2]), (0.1, 0.01, [2, 2])])
def test_a_confirmed_value_has_to_win_on_the_mean_of_its_seeds(study, monkeypatch, later_seed, final, seeds):
    loaded, scores = load_study(study(grid={"seed": [0, 1]}, search=SEARCH | {"widen": 0, "confirm": True})), {}
    monkeypatch.setattr(RunFolder, "results", lambda folder: {"metrics": {"validation": {METRIC: scores[folder]}}})

    def train(jobs):
        by_rate = {0.01: [0.8, 0.7], 0.02: [0.9, later_seed]}
        scores.update({job.folder: by_rate[job.labels["learning_rate"]][job.labels["seed"]] for job in jobs})
        return dict.fromkeys(job.folder for job in jobs)

    cell = Cell(loaded.search, loaded.points, partial(job_for, loaded, Path("runs"), {}))
    jobs, _ = search_and_train([cell], train)
    assert [job.labels["learning_rate"] for job in jobs] == [final] * 2
    assert [row["seeds"] for row in cell.trial_rows()] == seeds


def test_a_sweep_chooses_on_validation_data_resumes_and_reports_on_its_table(study):
    name = study(
        settings=QUICK | {"eval_splits": "test,validation", "longest": 3},
        grid={"base": [10, 100], "reverse": [False, True], "seed": [0, 1]},
        without=[{"base": 100, "reverse": True}, {"base": 10, "reverse": True}],
        search=SEARCH | {"widen": 0},
    )
    rows, root = numeral_arith.sweep(name), Path("runs/study")
    trials = read_csv(root / "study-search.csv")
    assert len(rows) == len(trials) == 4 and len(find_runs(root)) == 6 and {row["split"] for row in rows} == {"test"}
    for base in (10, 100):
        own = {trial["learning_rate"]: RunFolder(root / trial["run"]) for trial in trials if trial["base"] == str(base)}
        best = max(own, key=lambda rate: own[rate].results()["metrics"]["validation"][METRIC])
        assert [row["learning_rate"] for row in rows if row["base"] == base] == [float(best)] * 2
    before = [snapshot(run.path) for run in find_runs(root)]
    assert numeral_arith.sweep(name) == rows and [snapshot(run.path) for run in find_runs(root)] == before
    reported = read_csv(numeral_arith.report(root / "study.csv").parent / "runs.csv")
    assert {row["run"] for row in reported} == {row["run"] for row in rows}
    (root / "MINE.CSV").write_text(f"Kept runs\nBase;Run\n10;{rows[0]['run']}\n")
    assert [run.name for run in load_runs(root / "MINE.CSV")] == [rows[0]["run"]]
    (root / "MINE.CSV").write_text(f"base,run\n10,{rows[0]['run']}\nall,Total\n")
    with pytest.raises(numeral_arith.InputError, match="the run 'Total', but no such finished run"):
        numeral_arith.report(root / "MINE.CSV")


def test_other_sizes_take_the_choice_made_at_one_size_for_their_own_base(study, monkeypatch):
    peaks, grid = {10: 0.01, 100: 0.04}, {"scale": [5, 6, 7], "base": [10, 100], "seed": [0, 1]}
    settings = QUICK | {"eval_splits": "validation"}
    loaded, scores = load_study(study(settings=settings, grid=grid, search=SEARCH | {"at": {"scale": 6}})), {}
    monkeypatch.setattr(RunFolder, "results", lambda folder: {"metrics": {"validation": {METRIC: scores[folder]}}})

    def runner(jobs, _):
        for job in jobs:
            scores[job.folder] = -abs(math.log(job.labels["learning_rate"] / peaks[job.labels["base"]]))
            yield job, {}

    trained = train_study(loaded, Path("runs"), {}, [], runner)
    assert trained.rows == [point.labels | {"learning_rate": peaks[point.labels["base"]]} for point in loaded.points]
    assert {(trial["scale"], trial["seed"]) for trial in trained.trials} == {(6, 0)}
    # Of three trials and four, one in each base is also a row.
    assert len(scores) == 12 + 2 + 3


def test_with_searches_at_two_sizes_each_size_follows_the_nearer_or_else_the_larger(study):
    loaded = load_study(
        study(grid={"scale": [4, 5, 6, 7, 9], "seed": [0, 1]}, search=SEARCH | {"at": {"scale": [5, 7]}})
    )
    assert [cell[0].labels for cell in loaded.cells] == [{"scale": 5, "seed": 0}, {"scale": 7, "seed": 0}]
    assert [{point.labels["scale"] for point in cell} for cell in loaded.cells] == [{4, 5}, {6, 7, 9}]
