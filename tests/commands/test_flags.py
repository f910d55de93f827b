"""The commands, their functions and the run's settings agree on names."""

import inspect
import json
import re

import pytest
from typer.main import get_command

import numeral_arith
from numeral_arith.cli import app
from numeral_arith.cli.help import COMMON, HEADINGS
from numeral_arith.trainer_scripts.settings.groups import HELP
from numeral_arith.trainer_scripts.settings.names import check_names

COMMANDS = get_command(app).commands
# The spellings of each command's options.
OPTIONS = {
    name: [[flag.removeprefix("--") for flag in own.opts] for own in command.params if own.param_type_name == "option"]
    for name, command in COMMANDS.items()
}
# These say what to print, so a function has no use for them.
PRINTING = {"json", "list"}
# Flags that are no setting of a run. Before you add one, look for a setting or a flag that already means the same.
SHARED = {*PRINTING, "digits", "dry_run", "executor", "jobs", "split", "submitit", "target"}
OWN = {
    "build": "format",
    "compare": "budget seeds",
    "dissect": "patch",
    "probe": """adapter base_url batch_size concurrency corpus embeddings export extra_body max_new_tokens no_chat
        revision samples scenario separator shots step tokenizer_only""",
    "publish": "name namespace overwrite public",
    "score": """a_column answer_regex any_answer b_column group_by prediction_column problems reference_column sheet
        strict trained_digits where""",
    "verify": "max_counterexamples max_problems output_file",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_flag_is_a_setting_of_train_or_is_known_to_mean_something_else(name):
    assert {first for first, *_ in OPTIONS[name]} - {*HELP, *COMMON} - SHARED == set(OWN.get(name, "").split())


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_s_flags_are_its_function_s_keywords(name):
    parameters = inspect.signature(getattr(numeral_arith, name)).parameters.values()
    keywords = {own.name for own in parameters if own.kind is own.KEYWORD_ONLY}
    # A list may have the plural of the flag that is repeated for it, and `probe` takes a tokenizer by position too.
    keywords = {{"configs": "config", "targets": "target"}.get(word, word) for word in keywords}
    keywords |= {"tokenizer"} if name == "probe" else set()
    assert {spellings[-1] for spellings in OPTIONS[name]} - PRINTING == keywords


def test_only_a_setting_of_train_has_a_second_spelling():
    assert {first for options in OPTIONS.values() for first, *others in options if others} <= HELP.keys()


def test_both_spellings_do_the_same(cli, tmp_path):
    (tmp_path / "a.csv").write_text("ask,reply\n12+23,53\n")
    first = cli("score", "a.csv", "--json", "--task", "add", "--reverse", "--prompt_column", "ask")
    assert cli("score", "a.csv", "--json", "--operation", "add", "--reversed", "--problem-column", "ask") == first
    assert json.loads(first[1])["exact_match_accuracy"] == 1


def test_hyphens_do_for_underscores(cli, tmp_path):
    assert cli("probe", "--export", "a-b.csv", "--max-new-tokens=3", "--no-chat", "--longest", 1)[0] == 0
    assert (tmp_path / "a-b.csv").exists()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("probe --digits 3", "--longest"),
        ("score a.csv --stict", "--strict"),
        ("score a.csv --answer-column x", "--prediction_column, --reference_column"),
        ("verify run --max_eval_samples 9", "--max_problems"),
    ],
)
def test_a_wrong_flag_is_answered_with_the_right_one(cli, line, offered):
    code, _, error = cli(*line.split())
    assert code == 2 and offered in error.replace("'", "")


def test_the_help_of_train_leads_with_a_dozen_settings_and_lists_each_setting_once(cli):
    check_names([*COMMON, *HEADINGS])
    listed = re.findall(r"^  --(\w+)", cli("train", "--help")[1], re.MULTILINE)
    assert listed[:12] == list(COMMON) and sorted(listed) == sorted({*HELP, *COMMON})
