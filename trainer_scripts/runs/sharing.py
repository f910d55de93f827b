"""A run as others may see it: its card, and its settings without the paths of the machine that trained it."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import PureWindowsPath
from typing import Any

from numeral_arith.dataset_builder.description import FILE_SETTINGS
from numeral_arith.dataset_builder.tasks.mixture import tasks_in
from numeral_arith.dataset_builder.tasks.references import names_code
from numeral_arith.hub_cards.cards import model_card, with_verdicts
from numeral_arith.trainer_scripts.runs.continuing import inherited_by
from numeral_arith.trainer_scripts.runs.older_formats import upgraded
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, fingerprint
from numeral_arith.trainer_scripts.runs.verdicts import verdicts_of
from numeral_arith.trainer_scripts.settings.flags import as_command
from numeral_arith.trainer_scripts.settings.groups import PARTS

_PATH = re.compile(r"[/\\~]|\.{1,2}[/\\]|[A-Za-z]:[/\\]")
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_CHECKPOINT = re.compile("checkpoint-[0-9]+")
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
    if name == "task" and isinstance(value, str):
        return ",".join(map(without_paths, tasks_in(value)))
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
    needs = {name: ", ".join(_files_in(name, own)) for name, own in copies.items()}
    model = folder.run_settings().model
    # The default folder goes by the config's name, and so may hold this run's parent.
    again = {"output_dir": f"runs/{settings['dataset_config']}-{fingerprint(trained_with)}"}
    fine_tuned = settings["model_name_or_path"] if settings["init"] == "pretrained" else None
    card = model_card(
        results,
        command=as_command((settings if repo_id else trained_with) | copies | again, inherited_by(folder)),
        needs=needs,
        processes=record["processes"],
        parent=settings.get("continue_from") or fine_tuned,
        parent_is_local=_continues_locally(trained_with) if settings.get("continue_from") else record["model_is_local"],
        prompt=folder.example_prompt(),
        splitter=settings.get("digit_rule") or settings.get("tokenizer_name"),
        keeps_vocabulary=folder.run_settings().keeps_vocabulary,
        worded=settings.get("worded"),
        is_chat=settings.get("worded") and folder.numeral_format()["is_chat"],
        number_embedding=settings.get("number_embedding", "table"),
        radix=settings.get("radix"),
        positions=settings.get("positions"),
        knows_places=bool(model.knows_places or model.code),
        own_code=model.code and PureWindowsPath(model.code).name,
        scratchpad=folder.run_settings().data.numerals.scratchpad,
        repo_id=repo_id,
    )
    return with_verdicts(card, list(map(asdict, verdicts_of(folder))))


def _continues_locally(settings: Mapping[str, Any]) -> bool:
    """A published copy has only the last part of that path, and a Hub id has two."""
    parent = settings.get("continue_from")
    return bool(parent and not ("/" in parent and _HUB_ID.fullmatch(parent)))


def _paths_in(settings: Mapping[str, Any], model_is_local: bool) -> dict[str, str | list[str]]:
    """The settings that name a file or folder of the machine that trained the run."""
    names = [*FILE_SETTINGS, *_CONFIG_FILES, "mix_file", "text_file"]
    if _continues_locally(settings):
        names.append("continue_from")
    if model_is_local:
        names.append("model_name_or_path")
    if "tokenizer_name" in (settings.get("content_hashes") or {}):
        names.append("tokenizer_name")
    names += [name for name in ("task", *PARTS) if ".py:" in str(settings.get(name))]
    return {name: settings[name] for name in names if isinstance(settings.get(name), str | list)}


def _copies(paths: Mapping[str, str | list[str]]) -> dict[str, str | list[str]]:
    """Where a reader is to put each of them: in the current folder, unless two have one name."""
    files = {setting: _files_in(setting, own) for setting, own in paths.items()}
    names = [_name_of(file) for file in set().union(*files.values())]

    def copy(setting: str, path: str) -> str:
        if not _is_path(setting, path):
            return path
        file, own = _file_in(path), files[setting]
        number = own.index(file) + 1 if own[1:] else ""
        return f"{'.' if names.count(_name_of(file)) == 1 else f'{setting}{number}'}/{_name_of(path)}"

    def copied(setting: str, value: str | list[str]) -> str | list[str]:
        items = [copy(setting, path) for path in _listed(setting, value)]
        return items if isinstance(value, list) else ",".join(items)

    return {setting: copied(setting, own) for setting, own in paths.items()}


def _is_path(setting: str, text: str) -> bool:
    """Not a built-in task among the user's, or code in an installed module."""
    return ".py:" in text or not (setting == "task" or (setting in PARTS and names_code(text)))


def _name_of(path: str) -> str:
    """A checkpoint opens only within its run's folder."""
    place = PureWindowsPath(path)
    return f"{place.parent.name}/{place.name}".lstrip("/") if _CHECKPOINT.fullmatch(place.name) else place.name


def _files_in(setting: str, value: str | list[str]) -> list[str]:
    return list(dict.fromkeys(_file_in(path) for path in _listed(setting, value) if _is_path(setting, path)))


def _file_in(path: str) -> str:
    return re.sub(r"\.py:.*", ".py", path)


def _listed(setting: str, value: str | list[str]) -> list[str]:
    if isinstance(value, list):
        return value
    return tasks_in(value) if setting == "task" else [value]
