"""The two promises, against what release a0cd162 offered and stored. Never regenerate these fixtures."""

import hashlib
import inspect
import json
import shutil
from pathlib import Path

import datasets
import pytest
import torch
import typer
from safetensors.torch import load_file

import numeral_arith
from numeral_arith.cli import app
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.trainer_scripts.sweeps.plans import plan_jobs
from numeral_arith.trainer_scripts.sweeps.studies import load_study
from tests.helpers import ROOT, read_csv, snapshot, weights

STORED = ROOT / "tests/fixtures/a0cd162"
PINS = json.loads((STORED / "interface.json").read_text())


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", PINS["signatures"])
def test_a_function_keeps_its_parameters_and_adds_only_optional_keywords(name):
    now = [
        f"{one.name} {one.kind.name} {'required' if one.default is one.empty else repr(one.default)}"
        for one in inspect.signature(getattr(numeral_arith, name)).parameters.values()
    ]
    assert [one for one in now if one in PINS["signatures"][name]] == PINS["signatures"][name]
    assert all("KEYWORD_ONLY" in one and "required" not in one for one in now if one not in PINS["signatures"][name])


def test_every_flag_is_still_there(cli):
    commands = typer.main.get_command(app).commands
    for name, flags in PINS["flags"].items():
        assert set(flags) <= {flag for parameter in commands[name].params for flag in parameter.opts}
    listed = cli("train", "--help")[1].split()
    assert all(f"--{name}" in listed for name in PINS["settings"])


@pytest.mark.parametrize("name", PINS["study_folders"])
def test_a_study_keeps_its_labels_and_folder_names(name):
    jobs = plan_jobs(load_study(name), Path("x"), {}, elsewhere=True)
    assert digest([(job.labels, job.folder.path.name) for job in jobs]) == PINS["study_folders"][name]


@pytest.mark.parametrize("name", PINS["rows"])
def test_a_config_keeps_its_rows(name):
    corpus = Corpus(name, 3)
    splits = dict.fromkeys(["train", *corpus.splits])
    tables = [table.to_pydict() for split in splits for table in corpus.tables(corpus.problems(split, 700))]
    assert digest(tables) == PINS["rows"][name]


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


def test_a_built_dataset_opens_and_can_be_added_to(stored, monkeypatch):
    monkeypatch.chdir("built")
    rows = datasets.load_dataset("numeral-arith", "base100_sub_2p4_d1")["train"].to_dict()
    assert rows == numeral_arith.load_corpus("base100_sub_2p4_d1")["train"].to_dict()
    numeral_arith.build(["base10_add_2p3_d1"])
    assert datasets.load_dataset("numeral-arith", "base100_sub_2p4_d1")["train"].to_dict() == rows
