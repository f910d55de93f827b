"""A checkpoint or a broken run opens as a finished one does."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, find_runs
from tests.helpers import QUICK, ROOT, snapshot

KEPT = QUICK | {"num_hidden_layers": 1, "save_steps": 3, "keep_checkpoints": True}
SCHEME = """
import torch
class Flat(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
    def attention_bias(self, queries, keys):
        return (0.1 * (keys.position - queries.position))[:, None]
"""


def broken_copy(run, target, step):
    """As a kill just after that step's checkpoint leaves it."""
    later = shutil.ignore_patterns("results.json", "predictions", "checkpoint-*", "model*", "config.json", "training_*")
    shutil.copytree(run, target, ignore=later)
    shutil.copytree(run / f"checkpoint-{step}", target / f"checkpoint-{step}")
    return target


def assert_same_model(first, second):
    states = [numeral_arith.load_model(own, trust_code=True).state_dict() for own in (first, second)]
    torch.testing.assert_close(*states, rtol=0, atol=1e-6)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return numeral_arith.train(**KEPT, output_dir=tmp_path_factory.mktemp("kept") / "run").folder


def test_the_last_checkpoint_is_the_finished_run(run):
    assert numeral_arith.evaluate(run / "checkpoint-6", max_eval_samples=20) == {"step": 6} | numeral_arith.evaluate(
        run, max_eval_samples=20
    )
    assert_same_model(run, run / "checkpoint-6")


def test_a_broken_run_opens_at_its_newest_whole_checkpoint(run, tmp_path, caplog):
    broken = broken_copy(run, tmp_path / "broken", 3)
    (broken / "checkpoint-6").mkdir()
    assert_same_model(broken, run / "checkpoint-3")
    assert "broken, which has not finished, at step 3" in caplog.text and not find_runs(tmp_path)
    with pytest.raises(InputError, match="checkpoint-6 is incomplete"):
        numeral_arith.predict(broken / "checkpoint-6", ["1+2"])
    with pytest.raises(InputError, match="newest are checkpoint-6, checkpoint-3"):
        numeral_arith.predict(broken / "checkpoint-5", ["1+2"])
    with pytest.raises(InputError, match="no finished run"):
        numeral_arith.publish(broken, dry_run=True)
    shutil.rmtree(broken / "checkpoint-3")
    with pytest.raises(InputError, match="has no checkpoint"):
        numeral_arith.predict(broken, ["1+2"])


def test_only_the_rows_read_by_then_count_as_seen(run):
    stored = SavedModel.open(run / "checkpoint-3").stored
    assert stored.marks(stored.corpus.problems("train"))["seen"].sum() == 3 * 16
    assert stored.marks(stored.problems("train", None))["seen"].all()


@pytest.mark.slow
def test_every_command_reads_a_run_in_training_and_writes_nothing_there(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    busy = broken_copy(run, tmp_path / "busy", 3)

    def files():
        return {path: own for path, own in snapshot(busy).items() if "lock" not in path.name}

    with RunFolder(busy).locked():
        before = files()
        assert numeral_arith.evaluate(busy, digits=3, max_eval_samples=5)["step"] == 3
        assert numeral_arith.verify(busy, max_problems=50)["status"] == "falsified"
        assert numeral_arith.dissect(busy, max_eval_samples=20).exists()
        page = numeral_arith.report(busy)
        assert page.parent.name == "busy-at-step-3" and set(page.tables["runs"]["train_steps"]) == {3}
        assert files() == before


@pytest.mark.parametrize("release", ["a0cd162", "15f37a8"])
def test_a_released_checkpoint_opens_and_can_be_continued(release, tmp_path):
    broken = ROOT / "tests/fixtures" / release / "broken"
    assert numeral_arith.evaluate(broken, max_eval_samples=4)["step"] == 4
    assert numeral_arith.train(continue_from=broken, max_steps=1, output_dir=tmp_path)["parent"]["rows"] == 64


@pytest.mark.slow
@pytest.mark.parametrize(
    "values",
    [
        {"dataset_config": "base100_add_2p7_d2", "number_embedding": "fourier", "number_token_loss": 0.3},
        {"dataset_config": "base10_mul_stream_2x2_rev", "model_name_or_path": "tiny-gpt2", "column_loss": 1},
        {"model_name_or_path": ROOT / "tests/fixtures/format1", "use_peft": True},
        {"positions": "flat.py:Flat", "digit_rule": "right2"},
    ],
    ids=["number embeddings", "column losses", "lora", "own scheme"],
)
def test_what_only_training_needs_is_folded_in_or_left_out(values, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("flat.py").write_text(SCHEME)
    shape = {"hidden_size": None, "num_hidden_layers": None} if "use_peft" in values else {}
    run = numeral_arith.train(**KEPT | values | shape, output_dir="run").folder
    broken = broken_copy(run, tmp_path / "broken", 6)
    # Format 2 had neither of these.
    (broken / "tokenizer.json").unlink()
    for file in broken.glob("*/model.safetensors"):
        save_file({name: own for name, own in load_file(file).items() if "centre" not in name}, file)
    for checkpoint in (run / "checkpoint-6", broken):
        assert_same_model(run, checkpoint)
        scores = numeral_arith.evaluate(checkpoint, max_eval_samples=20, trust_code=True)
        assert scores.items() >= json.loads((run / "results.json").read_text())["metrics"]["test"].items()
