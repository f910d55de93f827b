"""A run as others may see it: its card, and its settings without the paths of the machine that trained it."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import PureWindowsPath
from typing import Any

from numeral_arith.dataset_builder.description import FILE_SETTINGS
from numeral_arith.dataset_builder.tasks.references import names_code
from numeral_arith.hub_cards.cards import model_card, with_verdicts
from numeral_arith.trainer_scripts.runs.older_formats import upgraded
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, fingerprint
from numeral_arith.trainer_scripts.runs.verdicts import verdicts_of
from numeral_arith.trainer_scripts.settings.flags import as_command
from numeral_arith.trainer_scripts.settings.groups import PARTS

_PATH = re.compile(r"[/\\~]|\.{1,2}[/\\]|[A-Za-z]:[/\\]")
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
# These hold paths even where the value does not look like one.
_CONFIG_FILES = ("deepspeed", "fsdp_config", "accelerator_config")


def without_paths(value: Any, name: str = "") -> Any:
    """Plain data with each path cut down to its last part.

    >>> without_paths({"run_name": "/home/me/first", "deepspeed": "configs/zero.json", "seed": [1]})
    {'run_name': 'first', 'deepspeed': 'zero.json', 'seed': [1]}
    """
    if isinstance(value, Mapping):
        return {key: without_paths(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [without_paths(item, name) for item in value]
    is_path = isinstance(value, str) and name != "digit_rule" and (name in _CONFIG_FILES or _PATH.match(value))
    return PureWindowsPath(value).name if is_path else value


def shareable_record(folder: RunFolder) -> dict[str, Any]:
    """The contents of `run_settings.json`, fit to publish."""
    record = folder.record()
    model = record["settings"]["model_name_or_path"]
    record["model_is_local"] = record.get("model_is_local") or not (_HUB_ID.fullmatch(model) or names_code(model))
    if record["model_is_local"]:
        record["settings"]["model_name_or_path"] = PureWindowsPath(model).name
    return without_paths(record)


def run_card(folder: RunFolder, results: Mapping[str, Any], repo_id: str | None = None) -> str:
    """In the run's own folder, its command has the paths that it was trained with. For `repo_id`, it has none."""
    record = shareable_record(folder)
    settings, trained_with = upgraded(record), folder.settings()
    copies = _copies(_paths_in(trained_with, record["model_is_local"])) if repo_id else {}
    needs = {name: ", ".join(dict.fromkeys(map(_file_in, _listed(own)))) for name, own in copies.items()}
    model = folder.run_settings().model
    # The default folder goes by the config's name, and so may hold this run's parent.
    again = {"output_dir": f"runs/{settings['dataset_config']}-{fingerprint(trained_with)}"}
    card = model_card(
        results,
        command=as_command((settings if repo_id else trained_with) | copies | again),
        needs=needs,
        processes=record["processes"],
        parent=settings["model_name_or_path"] if settings["init"] == "pretrained" else None,
        parent_is_local=record["model_is_local"],
        prompt=folder.example_prompt(),
        splitter=settings.get("digit_rule") or settings.get("tokenizer_name"),
        keeps_vocabulary=folder.run_settings().keeps_vocabulary,
        number_embedding=settings.get("number_embedding", "table"),
        radix=settings.get("radix"),
        positions=settings.get("positions"),
        knows_places=bool(model.knows_places or model.code),
        own_code=model.code and PureWindowsPath(model.code).name,
        scratchpad=folder.run_settings().data.numerals.scratchpad,
        repo_id=repo_id,
    )
    return with_verdicts(card, list(map(asdict, verdicts_of(folder))))


def _paths_in(settings: Mapping[str, Any], model_is_local: bool) -> dict[str, str | list[str]]:
    """The settings that name a file or folder of the machine that trained the run."""
    names = [*FILE_SETTINGS, *_CONFIG_FILES]
    if model_is_local:
        names.append("model_name_or_path")
    if "tokenizer_name" in (settings.get("content_hashes") or {}):
        names.append("tokenizer_name")
    names += [name for name in ("task", *PARTS) if ".py:" in str(settings.get(name))]
    return {name: settings[name] for name in names if isinstance(settings.get(name), str | list)}


def _copies(paths: Mapping[str, str | list[str]]) -> dict[str, str | list[str]]:
    """Where a reader is to put each of them: in the current folder, unless two have one name."""
    names = [PureWindowsPath(file).name for file in {_file_in(path) for own in paths.values() for path in _listed(own)}]

    def copy(setting: str, path: str) -> str:
        if setting in PARTS and names_code(path) and ".py:" not in path:
            return path
        folder = "." if names.count(PureWindowsPath(_file_in(path)).name) == 1 else setting
        return f"{folder}/{PureWindowsPath(path).name}"

    return {
        setting: [copy(setting, path) for path in own] if isinstance(own, list) else copy(setting, own)
        for setting, own in paths.items()
    }


def _file_in(path: str) -> str:
    return re.sub(r"\.py:.*", ".py", path)


def _listed(value: str | list[str]) -> list[str]:
    return value if isinstance(value, list) else [value]
