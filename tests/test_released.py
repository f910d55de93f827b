"""The two promises, against what each release stored. Never regenerate these fixtures."""

import hashlib
import json
import shutil
from pathlib import Path

import datasets
import pytest
import torch
from safetensors.torch import load_file

import numeral_arith
from numeral_arith import InputError
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.exports import tables
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.sweeps.plans import plan_jobs
from numeral_arith.trainer_scripts.sweeps.studies import load_study
from tests.helpers import ROOT, read_csv, snapshot, weights

FIXTURES = ROOT / "tests/fixtures"
FORMAT_1, FORMAT_2 = "a0cd162", "15f37a8"
PINS = json.loads((FIXTURES / "pins.json").read_text())


@pytest.fixture(params=[FORMAT_1, FORMAT_2])
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / request.param, tmp_path / "stored"))


def only(release):
    return pytest.mark.parametrize("stored", [release], indirect=True)


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", PINS["study_folders"])
def test_a_study_keeps_its_folder_names(name):
    jobs = plan_jobs(load_study(name), Path("x"), {}, elsewhere=True)
    assert digest(sorted({job.folder.path.name for job in jobs})) == PINS["study_folders"][name]


@pytest.mark.parametrize("name", PINS["rows"])
def test_a_config_keeps_its_rows(name):
    corpus = corpus_for(name, 3)
    splits = dict.fromkeys(["train", *corpus.splits])
    rows = [table.to_pydict() for split in splits for table in tables(corpus, corpus.problems(split, 700))]
    assert digest(rows) == PINS["rows"][name]


def test_a_broken_run_resumes(stored, caplog):
    caplog.set_level("INFO", "numeral_arith")
    assert numeral_arith.train("broken.yaml", output_dir="broken")["train"]["steps"] == 8
    assert "Resuming from broken/checkpoint-4" in caplog.text
    # Another processor rounds differently.
    torch.testing.assert_close(weights("broken"), load_file("unbroken.safetensors"), rtol=0, atol=5e-4)


def test_a_sweep_trains_nothing_again(stored):
    runs = sorted(Path("sweep").glob("base*"))
    before, table = [snapshot(run) for run in runs], read_csv("sweep/study.csv")
    numeral_arith.sweep("study.yaml", output_dir="sweep")
    assert [snapshot(run) for run in sorted(Path("sweep").glob("base*"))] == before
    assert read_csv("sweep/study.csv") == table and numeral_arith.report("sweep").exists()
    assert len(numeral_arith.publish("sweep", dry_run=True)) == 3


@only(FORMAT_2)
def test_runs_give_the_answers_and_scores_that_they_gave(stored):
    for run, answers in json.loads(Path("answers.json").read_text()).items():
        assert numeral_arith.predict(run, list(answers)) == list(answers.values())
        scores = numeral_arith.evaluate(run, max_eval_samples=8)
        assert scores.items() >= RunFolder(Path(run)).results()["metrics"]["test"].items()
    before = snapshot("rule")
    numeral_arith.train("rule.yaml", output_dir="rule")
    assert snapshot("rule") == before


@only(FORMAT_2)
def test_a_stored_run_does_not_stand_for_a_task_whose_helper_has_changed(stored):
    Path("factor.py").write_text("FACTOR = 4\n")
    states = [row["state"] for row in numeral_arith.sweep("study.yaml", output_dir="sweep", dry_run=True)]
    assert states == ["finished", "new"]


@only(FORMAT_2)
def test_a_stored_run_with_mirrors_does_not_stand_for_one_that_asks_for_none(stored):
    with pytest.raises(InputError, match="dataset_config was base10_add_2p6_d2_rev and is now"):
        numeral_arith.train("broken.yaml", output_dir="broken", nomirror=True)


@only(FORMAT_1)
def test_a_built_dataset_opens_and_can_be_added_to(stored, monkeypatch):
    monkeypatch.chdir("built")
    rows = datasets.load_dataset("numeral-arith", "base100_sub_2p4_d1")["train"].to_dict()
    assert rows == numeral_arith.load_corpus("base100_sub_2p4_d1")["train"].to_dict()
    numeral_arith.build(["base10_add_2p3_d1"])
    assert datasets.load_dataset("numeral-arith", "base100_sub_2p4_d1")["train"].to_dict() == rows
