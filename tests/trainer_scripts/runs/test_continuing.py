"""A run that goes on from another."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import numeral_arith
from numeral_arith import InputError
from numeral_arith.commands.train import train_resolved
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.runs.continuing import inherited_by, resolve_run
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, find_runs, fingerprint, identity
from numeral_arith.trainer_scripts.settings.flags import as_command, parse_command_line
from numeral_arith.trainer_scripts.settings.sources import resolve
from tests.helpers import QUICK, pairs_of, snapshot, weights
from tests.hub_cards.test_publish import hub  # noqa: F401
from tests.trainer_scripts.runs.test_checkpoints_as_runs import SCHEME, assert_same_model, broken_copy

SMALL = QUICK | {"num_hidden_layers": 1, "reverse": True, "max_steps": 3}
STEADY = SMALL | {"lr_scheduler_type": "constant", "keep_checkpoints": True}
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return numeral_arith.train(**SMALL, learning_rate=0.01, output_dir=tmp_path_factory.mktemp("runs") / "first").folder


@pytest.mark.parametrize(
    "values",
    [
        {},
        pytest.param({"scale": "stream", "use_muon": False, "positions": "window"}, marks=slow),
        pytest.param({"base": 100, "number_embedding": "fourier"}, marks=slow),
        pytest.param({"dataset_config": "base10_mul_stream_2x2", "column_loss": 1}, marks=slow),
        pytest.param({"positions": "flat.py:Flat", "scale": "stream", "curriculum": "even"}, marks=slow),
    ],
    ids=["epochs", "stream", "number embeddings", "column losses", "own scheme"],
)
def test_a_parent_and_its_child_are_one_longer_run(values):
    Path("flat.py").write_text(SCHEME)
    whole = numeral_arith.train(**STEADY | values | {"max_steps": 12, "save_steps": 5}, output_dir="whole")
    child = numeral_arith.train(continue_from="whole/checkpoint-5", max_steps=7, trust_code=True)
    assert child.folder.name == "whole-after-5" and child["parent"]["steps"] == 5
    torch.testing.assert_close(weights(child.folder), weights(whole.folder), rtol=0, atol=0)


def test_settings_are_inherited_under_the_flags(parent):
    for start in ("continue_from", "model_name_or_path"):
        child = resolve_run({start: parent, "dataset_config": "base10_sub_2p8_d3", "weight_decay": 0})
        assert child.data.name == "base10_sub_2p8_d3_rev" and child.steps.use_muon and child.model.hidden_size == 24
        assert (child.training["learning_rate"], child.training["weight_decay"]) == (0.01, 0)
    other = resolve_run({"continue_from": parent, "optim": "adamw_torch"})
    assert not other.steps.use_muon and other.training["learning_rate"] == 2e-4


def test_identity_goes_by_the_weights_and_not_the_path(parent):
    def named(folder):
        return fingerprint(identity(resolve_run({"continue_from": folder})))

    copy = shutil.copytree(parent, Path("copy"))
    assert named(copy) == named(parent)
    (copy / "model.safetensors").write_bytes((parent / "model.safetensors").read_bytes()[:-1] + b"x")
    assert named(copy) != named(parent)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"base": 100}, r"change the format of .* \(base from 10 to 100\); keep that format, or add --new_format"),
        ({"reverse": False}, "reverse from True to False"),
        ({"number_embedding": "fourier"}, "new fourier ones"),
        ({"hidden_size": 48}, "--hidden_size 48 would change the model of .*, which was trained with 24"),
        ({"positions": "window"}, "--positions window would change the model"),
        ({"task": "gcd"}, "has no token for .*, which these problems need; --new_format adds them"),
    ],
)
def test_a_change_that_the_weights_cannot_take_is_refused(parent, values, message):
    with pytest.raises(InputError, match=message):
        numeral_arith.train(continue_from=parent, **values, output_dir="child")
    assert not Path("child").exists()


def test_the_parent_keeps_its_folder(parent):
    with pytest.raises(InputError, match="needs another --output_dir"):
        resolve_run({"continue_from": parent, "output_dir": parent})


@slow
def test_no_score_counts_what_an_ancestor_saw_though_its_folder_is_gone():
    """The first is a file with spaces, the second has operands, and the third is a mixture."""
    test = SMALL | {"scale": 7}
    rows = pairs_of(resolve(test).corpus().problems("test", 20))
    Path("sums.txt").write_text("".join(f"{a} + {b} = {a + b}\n" for a, b in [*rows[:7], (500, 1)]))
    Path("held.txt").write_text("501 + 2 = 503\n")
    numeral_arith.train(**SMALL, train_file="sums.txt", test_file="held.txt", output_dir="first")
    second = numeral_arith.train(continue_from="first", task="add", longest=2, scale=7, output_dir="second")
    Path("sums.txt").unlink()
    shutil.rmtree("first")
    third = numeral_arith.train(continue_from="second", task="add,sub", dataset_seed=1, output_dir="third")
    assert second["overlap"]["test"] >= 7 and third["parent"]["steps"] == 6
    assert numeral_arith.evaluate("second", max_eval_samples=20)["overlap"] == second["overlap"]["test"]

    trained = [*rows[:7], *pairs_of(SavedModel.open("second").stored.problems("train", None))]
    shutil.rmtree("second")
    Path("again.txt").write_text("".join(f"{a}+{b}={a + b}\n" for a, b in trained) + "700+7=707\n")
    assert numeral_arith.evaluate("third", test_file="again.txt")["rows"] == 1
    assert [run.path.name for run in find_runs(Path())] == ["third"]

    # As it is published.
    shutil.rmtree("third/parent")
    assert numeral_arith.evaluate("third", test_file="again.txt")["overlap"] is None
    assert numeral_arith.evaluate("third", max_eval_samples=20)["overlap"] == third["overlap"]["test"]


@slow
def test_a_mixture_goes_on_from_each_group_and_keeps_its_tokens():
    values = SMALL | {"task": "add,gcd", "scale": "stream", "curriculum": "adaptive", "max_steps": 20}
    first = numeral_arith.train(**values, output_dir="first")["drawn"]
    second = numeral_arith.train(continue_from="first", max_steps=1, output_dir="second")["drawn"]
    assert max(own["accuracy"] for own in first.values()) > 0
    for name, own in second.items():
        assert own["place"] >= first[name]["place"] + own["rows"] and own["accuracy"] >= 0.8 * first[name]["accuracy"]

    flags = ["--continue_from", "second", "--task", "add", "--curriculum", "none", "--max_eval_samples", "null"]
    third = resolve_run(parse_command_line([*flags, "--longest", "1", "--output_dir", "third"]))
    assert third.parent.data_start["row"] == max(own["place"] for own in second.values())
    train_resolved(third)
    assert SavedModel.open("third").corpus.numerals.vocabulary == SavedModel.open("first").corpus.numerals.vocabulary
    command = as_command(RunFolder(Path("third")).settings(), inherited_by(RunFolder(Path("third"))))
    assert identity(resolve_run(parse_command_line(command.split()[2:]))) == identity(third)


@slow
def test_a_parents_code_runs_only_on_request():
    Path("mine.py").write_text("def echo(rng):\n    n = rng.randrange(10**6)\n    return f'{n}=', n\n")
    numeral_arith.train(**SMALL, task="mine.py:echo", scale="stream", output_dir="first")
    for changes in ({}, {"task": "add"}):
        with pytest.raises(InputError, match="never imports code; if you trust it, pass --trust_code"):
            numeral_arith.train(continue_from="first", **changes)
    child = numeral_arith.train(continue_from="first", task="add", trust_code=True)
    Path("mine.py").unlink()
    (ancestor,) = SavedModel.open(child.folder).stored.training.ancestors
    assert ancestor.rows == 3 * 16 and child["parent"]["rows_are_known"]


@slow
@pytest.mark.parametrize("changes", [{}, {"use_peft": True, "number_embedding": "table"}], ids=["tied", "lora"])
def test_a_child_starts_as_its_finished_parent_and_resumes_exactly(changes):
    numeral_arith.train(**SMALL, base=100, number_embedding="fourier", positions="window", output_dir="first")
    values = changes | {"continue_from": "first", "max_steps": 4, "save_steps": 1, "keep_checkpoints": True}
    whole = numeral_arith.train(**values, output_dir="whole").folder
    # The first step has a rate of 0.
    assert_same_model("first", whole / "checkpoint-1")
    numeral_arith.train(**values, output_dir=broken_copy(whole, Path("broken"), 2))
    torch.testing.assert_close(weights("broken"), weights(whole), rtol=0, atol=0)


@slow
def test_a_run_that_took_only_the_weights_goes_on_as_it_was(parent):
    values = {"model_name_or_path": parent, "longest": 2, "scale": 6, "max_eval_samples": 4, "output_dir": "older"}
    with pytest.raises(InputError, match="has no words"):
        train_resolved(resolve(values))
    train_resolved(resolve(values, {"nomirror": False}, is_older=True))
    record = Path("older/run_settings.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 2}))
    before = snapshot("older")
    assert "parent" not in numeral_arith.train(**values) and snapshot("older") == before
    assert numeral_arith.train(continue_from="older", max_steps=1)["parent"]["steps"] == 3 + 2


@slow
def test_a_study_continues_from_a_run(parent):
    study = {"settings": {"continue_from": parent}, "grid": {"longest": [2, 3]}}
    numeral_arith.sweep(study, output_dir="sweep", jobs=1)
    assert [run.results()["parent"]["steps"] for run in find_runs(Path("sweep"))] == [3, 3]


@slow
def test_a_published_child_is_scored_on_its_stored_rows_and_can_be_continued(hub, parent, caplog):  # noqa: F811
    child = numeral_arith.train(continue_from=parent, output_dir="child")
    numeral_arith.publish("child")
    assert numeral_arith.evaluate("owner/child", max_eval_samples=20).items() >= child["metrics"]["test"].items()
    ancestors = numeral_arith.train(continue_from="owner/child")["parent"]
    assert ancestors["steps"] == 6 and not ancestors["rows_are_known"] and "a held-out score may count" in caplog.text
