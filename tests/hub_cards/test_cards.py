"""A card's training command, run as its reader would run it."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import numeral_arith
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.runs.sharing import run_card
from tests.helpers import QUICK, bpe_file, snapshot


def scores_again(cli, card):
    words = shlex.split(re.search("```sh\nnumeral-arith (train .*)\n", card)[1])
    code, _, error = cli(*words)
    assert code == 0, error
    return RunFolder(Path(words[-1])).results()["metrics"]


@pytest.mark.parametrize("settings", [{"digit_rule": r"-?\d{1,2}"}, {"run_name": "--help"}])
def test_a_value_may_start_with_a_hyphen(cli, settings):
    run = numeral_arith.train(**QUICK, **settings, output_dir="run")
    assert scores_again(cli, Path("run/README.md").read_text()) == run["metrics"]


def test_a_local_parent_and_files_are_found_at_home_and_named_abroad(cli, tmp_path, monkeypatch):
    parent = numeral_arith.train(**QUICK).folder
    for split, start in (("train", 10), ("test", 50)):
        Path(split).mkdir()
        Path(split, "sums.csv").write_text(
            "a,b,answer\n" + "".join(f"{a},7,{a + 7}\n" for a in range(start, start + 20))
        )
    bpe_file(tmp_path / "train/mine.json")
    files = {"train_file": "train/sums.csv", "test_file": "test/sums.csv", "tokenizer_name": "train/mine.json"}
    run = numeral_arith.train(model_name_or_path=parent, max_steps=2, output_dir="child", **files)
    assert scores_again(cli, Path("child/README.md").read_text()) == run["metrics"]

    card = run_card(RunFolder(run.folder), run, "someone/child")
    needs = {name: path for path, name in re.findall(r"`([^`]+)` for `--(\w+)`", card)}
    assert str(tmp_path) not in card and needs.keys() == {"continue_from", *files}
    elsewhere = tmp_path / "elsewhere"
    shutil.copytree(parent, elsewhere / needs["continue_from"])
    for name, path in files.items():
        (elsewhere / needs[name]).parent.mkdir(exist_ok=True)
        shutil.copy(path, elsewhere / needs[name])
    monkeypatch.chdir(elsewhere)
    assert scores_again(cli, card) == run["metrics"]


def test_a_mixture_s_tasks_and_files_are_named_abroad_without_their_paths(cli, tmp_path, monkeypatch):
    for folder, row in (("first", "3+4=7"), ("second", "5+6=11")):
        Path(folder).mkdir()
        Path(folder, "hard.txt").write_text(f"{row}\n")
    Path("first/own.py").write_text("def twice(a):\n    return 2 * a\n")
    parts = {"task": "add,first/own.py:twice", "mix_file": ["first/hard.txt", "second/hard.txt"]}
    run = numeral_arith.train(**QUICK, **parts, scale=4, output_dir="run")
    (copy,) = map(Path, numeral_arith.publish("run", namespace="lab", dry_run=True))
    assert not any(str(tmp_path).encode() in content for content, _ in snapshot(copy).values())
    assert not list(copy.glob("*_rows.parquet"))

    card = (copy / "README.md").read_text()
    assert "`./own.py` for `--task`" in card and "`mix_file1/hard.txt, mix_file2/hard.txt` for `--mix_file`" in card
    for number, folder in enumerate(("first", "second"), 1):
        shutil.copytree(folder, f"elsewhere/mix_file{number}")
    shutil.copy("first/own.py", "elsewhere")
    monkeypatch.chdir("elsewhere")
    assert scores_again(cli, card) == run["metrics"]


def test_the_command_does_not_aim_at_the_folder_of_its_parent(cli):
    parent = numeral_arith.train(**QUICK).folder
    same = {name: QUICK[name] for name in ("dataset_config", "max_steps", "max_eval_samples")}
    run = numeral_arith.train(model_name_or_path=parent, output_dir="child", **same)
    assert scores_again(cli, Path("child/README.md").read_text()) == run["metrics"]
