"""Flags, YAML, keywords and study axes all give a value its setting's type."""

from pathlib import Path

import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts.settings.flags import parse_command_line
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.sweeps.plans import plan_jobs
from numeral_arith.trainer_scripts.sweeps.studies import load_study
from tests.helpers import python, read_csv

SMALL = "settings: {dataset_config: base100_add_2p7_d2, hidden_size: 8, max_steps: 1, max_eval_samples: 2%s}\n"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def from_yaml(text):
    Path("run.yaml").write_text(text)
    return resolve(parse_command_line(["run.yaml"])).flat()


def study_of(grid, more=""):
    Path("study.yaml").write_text(SMALL % more + f"grid:\n  {grid}\n")
    return "study.yaml"


def configs_of(grid):
    return [job.settings.data.name for job in plan_jobs(load_study(study_of(grid)), Path("x"), {})]


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("seed: 010", "seed", 10),
        ("output_dir: 1.10", "output_dir", "1.10"),
        ("run_name: 2026-13-05", "run_name", "2026-13-05"),
        ("run_name: 12:30", "run_name", "12:30"),
        ("run_name: '{name}'", "run_name", "{name}"),
        ("eval_splits: [test, validation]", "eval_splits", "test,validation"),
        ("save_strategy: off", "save_strategy", "no"),
        ("max_steps: 1_000", "max_steps", 1000),
        ("use_muon: 'false'", "use_muon", False),
        ("lr_scheduler_kwargs: {num_cycles: 2}", "lr_scheduler_kwargs", {"num_cycles": 2}),
        ("reverse: y\nbase: 100\nwidths: 3x2", "dataset_config", "base100_add_2p13_3x2_nomirror_rev"),
        ("dataset_config: base10_mul_2p5_2x2_simple50\nsimple: no\nmask: ''", "dataset_config", "base10_mul_2p5_2x2"),
        ("widths: null", "dataset_config", "base10_add_2p13_d5_nomirror"),
    ],
)
def test_a_value_takes_its_settings_type(line, name, value):
    assert from_yaml(line)[name] == value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed: 1\nlearning_rate: 1\nseed: 2", "line 3: 'seed' is given twice"),
        ("output_dir: {name}", "output_dir must be one text.*braces in quotes"),
        ("reverse: flase", "reverse must be true or false, not 'flase'"),
        ("learning_rate: 0,001", "learning_rate must be a number"),
        ("scale: many", "scale must be a whole number or stream"),
        ("dataset_config: own.csv", "use --train_file"),
        ("colour: red", "^unknown setting 'colour'$"),
        ("longest: 2001", "1 to 2,000 digits"),
    ],
)
def test_a_bad_value_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        from_yaml(text)


def test_the_parts_of_a_name_are_settings_and_give_the_same_run():
    flags = ["--base", "1000", "--task", "mul", "--scale", "9", "--longest", "3", "--reverse", "--nomirror", "no"]
    keywords = {"dataset_config": "base1000_mul_2p9_d3_rev"}
    assert resolve(parse_command_line(flags)) == resolve(keywords)


def test_truth_values_on_an_axis():
    assert configs_of('reverse: ["false", "true"]') == ["base100_add_2p7_d2", "base100_add_2p7_d2_rev"]
    assert len(set(configs_of('left: [n, y]\n  nomirror: ["no", "yes"]'))) == 4
    assert len(configs_of("seed: [0,1,2]\n  learning_rate: [0.1,0.2]")) == 6


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ("reverse: [flase, true]", "true or false"),
        ("learning_rate: [0.1, 0.2]\n  size: {s: {}, l: {learning_rate: 0.3}}", "`learning_rate` and `size` both set"),
        ("longest: [2, 3]\n  widths: [2x2]", "`longest` and `widths` both set"),
        ("size:\n    s: {seed: 1}\n    s: {seed: 2}", "'s' is given twice"),
        ("learning_rate: [0,001, 0,003]", "0,001 would be two values"),
        ("weight_decay: [0,5, 1,2]", "decimal commas"),
        ("seed: [1, 01]", "has 1 twice"),
        ("seed: [1, 2]\nadjust: [{when: {seed: 1}, set: {seed: 3}}]", "labels of that axis untrue"),
        ("output_dir: [a, b]", "give one output_dir"),
    ],
)
def test_a_study_whose_labels_would_lie_is_refused(grid, cause):
    with pytest.raises(InputError, match=cause):
        configs_of(grid)


def test_labels_survive_as_text_and_a_study_may_name_its_folder(cli):
    file = study_of("rows: {few: {scale: 5}, 1.10: {scale: 6}}\n  '=1+1': {'$5 to $^': {}}", ", output_dir: here")
    assert cli("sweep", file, "--dry-run")[0] == 0
    rows = numeral_arith.sweep(file, jobs=1)
    assert [(row["rows"], row["run_rows"]) for row in rows] == [("few", 2), ("1.10", 2)]
    assert read_csv("here/study.csv")[0]["'=1+1"] == "$5 to $^"


def test_typed_problems_are_read_as_score_reads_them(trained):
    texts = ["12+23", "What is 12 plus 23?", "12 + 23 = ?", "\uff11\uff12+23"]
    assert len(set(numeral_arith.predict(trained, texts))) == 1
    with pytest.raises(InputError, match="is multiplication"):
        numeral_arith.predict(trained, "12\u00d723")


def test_our_own_settings_are_read_without_transformers(tmp_path):
    program = """
import sys
from numeral_arith.trainer_scripts.settings.values import typed
print(typed("longest", "010"), {"torch", "transformers"} & set(sys.modules))
"""
    assert python("-c", program, cwd=tmp_path) == "10 set()\n"


def test_a_mistyped_name_gets_the_nearest_of_ours_or_of_the_trainer_s():
    for name, meant in (("lerning_rate", "learning_rate"), ("longst", "longest")):
        with pytest.raises(InputError, match=f"unknown setting '{name}'.*{meant}"):
            parse_command_line([f"--{name}", "1"])
