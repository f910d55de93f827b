"""Settings from a recipe, a YAML file, flags or keywords. Later sources win, and all pass through the same types."""

import argparse
import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields, make_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from transformers import HfArgumentParser, TrainingArguments

from numeral_arith.errors import InputError, unknown
from numeral_arith.files import expanded, read_yaml
from numeral_arith.trainer_scripts.settings.groups import RECIPES, RunSettings, own_settings, recipe_names

_REMOVED = {
    "warmup_ratio": "give warmup_steps a fraction instead",
    "overwrite_output_dir": "a finished run is never overwritten, so delete its folder or choose another output_dir",
}
_PATHS = ("output_dir", "model_name_or_path", "deepspeed", "fsdp_config", "accelerator_config")


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


@cache
def _parser() -> _Parser:
    """A parser of every setting, which reports only those that were given."""
    own = [(setting.name, setting.type, setting.default) for setting in fields(RunSettings) if setting.metadata]
    parser = _Parser((make_dataclass("Own", own), TrainingArguments), allow_abbrev=False, add_help=False)
    parser.add_argument("--recipe")
    for action in parser._actions:
        action.default = argparse.SUPPRESS
    return parser


@cache
def _actions() -> dict[str, argparse.Action]:
    # Reversed, so that `--x` wins over the `--no_x` that follows it.
    return {action.dest: action for action in reversed(_parser()._actions)}


def parse_command_line(arguments: Sequence[str]) -> dict[str, Any]:
    """The settings in a command line's flags, over those in its YAML file."""
    files = [Path(arguments[0])] if arguments and not arguments[0].startswith("-") else []
    values, rest = _parser().parse_known_args(arguments[len(files) :])
    for word in rest:
        if word.startswith("-"):
            raise _unknown_setting(word.lstrip("-").split("=")[0])
        files.append(Path(word))
    if len(files) > 1:
        raise InputError(
            f"unexpected argument {str(files[-1])!r}; give one YAML file at most, and flags as --name value"
        )
    return _merged([*map(read_yaml, files), vars(values)])


def merge(*sources: Mapping[str, Any]) -> dict[str, Any]:
    """The sources over the recipe that they name, if any. A value of None takes an earlier one back."""
    return _with_recipe(_merged(sources))


def resolve(*sources: Mapping[str, Any]) -> RunSettings:
    """`merge` the sources, and fill in the defaults."""
    values, recipe = merge(*sources), _merged(sources).get("recipe")
    # `runs/demo` belongs to the demo command.
    name = values.get("dataset_config", RunSettings.dataset_config) if recipe in (None, "demo") else recipe
    paths = {key: expanded(values[key]) for key in _PATHS if isinstance(values.get(key), str)}
    return RunSettings.with_defaults({"output_dir": f"runs/{name}"} | values | paths)


def as_command(settings: Mapping[str, Any]) -> str:
    """The `numeral-arith train` command for these flat settings. It spells out the defaults that depend on others."""
    always = ("dataset_config", "model_name_or_path", "init", "use_muon")
    needed = {
        name: value for name, value in settings.items() if name in always or value != getattr(RunSettings, name, None)
    }
    words = ["numeral-arith", "train"]
    for name, value in needed.items():
        items = value if isinstance(value, list) else [value]
        words += [f"--{name}", *(item if isinstance(item, str) else json.dumps(item) for item in items)]
    return shlex.join(words)


def _with_recipe(values: dict[str, Any]) -> dict[str, Any]:
    """A recipe may name another, and then states only how it differs."""
    values = dict(values)
    if name := values.pop("recipe", None):
        if name not in recipe_names():
            raise unknown("recipe", name, recipe_names())
        values = _merged([_with_recipe(_merged([read_yaml(RECIPES / f"{name}.yaml")])), values])
    return {name: value for name, value in values.items() if value is not None}


def _merged(sources: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for source in sources:
        typed = {str(name): _typed(str(name), value) for name, value in source.items()}
        if typed.get("per_device_train_batch_size") and typed.get("tokens_per_step"):
            raise InputError("tokens_per_step replaces per_device_train_batch_size; give only one of them")
        # Each pair says one thing in two ways, so a later source's way displaces an earlier one's.
        for given, displaced in (
            ("per_device_train_batch_size", "tokens_per_step"),
            ("tokens_per_step", "per_device_train_batch_size"),
            ("num_train_epochs", "max_steps"),
        ):
            if typed.get(given) and displaced not in typed:
                values[displaced] = None
        values |= typed
    return values


def _typed(name: str, value: Any) -> Any:
    """The value that the same setting would have as a flag. In YAML, `2e-4` is a string and `no` is False."""
    action = _actions().get(name)
    if action is None:
        raise _unknown_setting(name)
    if value is None or (isinstance(value, dict) and action.type is str):
        return value
    if action.nargs == "+":
        return [str(item) for item in (value if isinstance(value, list | tuple) else [value])]
    # Transformers declares this one as text, and then refuses the text "True".
    if name == "fsdp" and str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    if name == "report_to" and isinstance(value, list):
        return value
    choices = [str(choice) for choice in action.choices or ()]
    text = str(value.value if isinstance(value, Enum) else value)
    if value is False and (action.type is str or "no" in choices):
        text = "no"
    if choices and text not in choices:
        raise unknown(name, text, choices)
    try:
        if isinstance(value, list | dict):
            raise TypeError
        if action.type is str and text.startswith("{") and name not in own_settings():
            return json.loads(text)
        return action.type(text) if callable(action.type) else text
    except (ValueError, TypeError, argparse.ArgumentTypeError):
        expected = {"int": "a whole number", "float": "a number", "string_to_bool": "true or false"}
        kind = expected.get(getattr(action.type, "__name__", ""), "one text value, or valid JSON")
        raise InputError(f"{name} must be {kind}, not {value!r}") from None


def _unknown_setting(name: str) -> InputError:
    if name in _REMOVED:
        return InputError(f"unknown setting {name!r}; {_REMOVED[name]}")
    return unknown("setting", name, _actions())
