"""Settings from a recipe, a YAML file, flags or keywords, as one run. Later sources win."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path
from typing import Any

from numeral_arith.dataset_builder.description import FILE_SETTINGS, NAME_PARTS, DataSettings, described
from numeral_arith.dataset_builder.tasks.references import Reference, names_code
from numeral_arith.dataset_builder.tasks.user_functions import name_in_config, with_references
from numeral_arith.errors import InputError, unknown
from numeral_arith.files import expanded, file_hash, user_path
from numeral_arith.trainer_scripts.settings.groups import (
    DEFAULT_CONFIG,
    PARTS,
    ModelSettings,
    RunSettings,
    as_language_model,
    with_defaults,
)
from numeral_arith.trainer_scripts.settings.names import RECIPES, check_names, recipe_names
from numeral_arith.trainer_scripts.settings.own_parts import source_hash
from numeral_arith.trainer_scripts.settings.rules import check
from numeral_arith.trainer_scripts.settings.values import typed
from numeral_arith.trainer_scripts.settings.yaml_files import read_yaml

# Each pair says one thing in two ways.
RIVALS = (
    ("per_device_train_batch_size", "tokens_per_step"),
    ("longest", "widths"),
    ("longest", "operands"),
    ("widths", "operands"),
    ("digit_rule", "tokenizer_name"),
)
_PATHS = ("output_dir", "model_name_or_path", "tokenizer_name", "deepspeed", "fsdp_config", "accelerator_config")
_NAMED_IN_FOLDERS = ("digit_rule", "tokenizer_name", "number_embedding")


def resolve(*sources: Mapping[str, Any], is_older: bool = False) -> RunSettings:
    """The sources over the recipe that they name, if any, with the defaults filled in and every rule checked.

    A run that `is_older` was begun in format 1 or 2, which had no defaults for language models.
    """
    given = merged(sources)
    values = merged([{"nomirror": "auto"}, with_recipe(given)])
    values = {name: value for name, value in values.items() if value is not None or name in NAME_PARTS}
    if by_default := values.get("nomirror") == "auto":
        del values["nomirror"]
    values |= {name: expanded(values[name]) for name in _PATHS if isinstance(values.get(name), str)}
    # Workers and cluster jobs may start in another folder.
    values |= {
        name: str(user_path(values[name]).absolute()) for name in (*FILE_SETTINGS, "text_file") if name in values
    }
    values["mix_file"] = [str(user_path(path).absolute()) for path in values.get("mix_file", ())] or None
    values |= {name: _absolute(values[name]) for name in PARTS if name in values}
    values = values if is_older else as_language_model(values)
    data = _described(values)
    # `runs/demo` belongs to the demo command.
    name = data.name if given.get("recipe") in (None, "demo") else given["recipe"]
    name += "".join(f"-{Path(file).stem}" for file in (*data.files.values(), values.get("text_file")) if file)
    name += "".join(f"-{_as_word(values[key])}" for key in _NAMED_IN_FOLDERS if values.get(key, "table") != "table")
    name += "".join(f"-{word}" for word in _method_words(RunSettings.from_flat(values)))
    settings = RunSettings.from_flat(with_defaults({"output_dir": f"runs/{name}"} | values | vars(data)))
    check(settings)
    task = data.load_task()
    # Text does not show beforehand whether order matters.
    implied = by_default and not data.nomirror and (task is None or task.commutes or task.prompt is None)
    data = replace(data.hashed(task), task=data.task and with_references(data.task), nomirror=data.nomirror or implied)
    hashes = {name: source_hash(texts) for name, texts in settings.own_parts.items()}
    if text_file := settings.mixture.text_file:
        hashes["text_file"] = file_hash(text_file)
    if hashes:
        data = replace(data, content_hashes=(data.content_hashes or {}) | hashes)
    return replace(settings, data=data, implies_nomirror=implied)


def _absolute(value: str | list[str]) -> str | list[str] | None:
    if isinstance(value, list):
        return [str(Reference.parse(text)) for text in value] or None
    return str(Reference.parse(value)) if names_code(value) else value


def _method_words(settings: RunSettings) -> list[str]:
    """For the name of the default folder."""
    own = [Reference.parse(text).function for texts in settings.own_parts.values() for text in texts]
    positions = settings.model.positions
    return [_as_word(positions), *own] if positions and not names_code(positions) else own


def _described(values: dict[str, Any]) -> DataSettings:
    """The config name is read here, and nowhere after."""
    changes = {one.name: values[one.name] for one in fields(DataSettings) if one.name in values}
    for part in ModelSettings(positions=values.get("positions")).scheme.needs:
        if changes.get(part) is False:
            raise InputError(f"--positions {values['positions']} needs --{part}")
        changes[part] = True
    if "task" in changes:
        # This refuses one that is unknown.
        name_in_config(changes["task"])
    return described(values.get("dataset_config", DEFAULT_CONFIG), **changes)


def _as_word(text: str) -> str:
    return "-".join(re.findall("[A-Za-z0-9]+", text.removesuffix(".json").rstrip("/").rpartition("/")[2]))[:40]


def merged(sources: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A value of None takes an earlier one back."""
    check_names(chain.from_iterable(sources))
    values: dict[str, Any] = {}
    for source in sources:
        own = {str(name): typed(str(name), value) for name, value in source.items()}
        for first, second in RIVALS:
            if own.get(first) and own.get(second) and own[first] != own[second]:
                raise InputError(f"{second} replaces {first}; give only one of them")
        # A later source's way displaces an earlier one's.
        for given, displaced in (*RIVALS, *(pair[::-1] for pair in RIVALS), ("num_train_epochs", "max_steps")):
            if own.get(given) and displaced not in own:
                values[displaced] = None
        # A config's name keeps its rows.
        if own.get("dataset_config") and values.get("nomirror") == "auto":
            del values["nomirror"]
        values |= own
    return values


def with_recipe(values: dict[str, Any]) -> dict[str, Any]:
    """A recipe may name another, and then states only how it differs."""
    values = dict(values)
    if name := values.pop("recipe", None):
        if name not in recipe_names():
            raise unknown("recipe", name, recipe_names())
        return merged([with_recipe(merged([read_yaml(RECIPES / f"{name}.yaml")])), values])
    return values
