"""The settings of a run that goes on from another: its parent's, with the user's own over them. It needs no torch."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from numeral_arith.dataset_builder.config_names import settings_in
from numeral_arith.dataset_builder.description import FILE_SETTINGS, NAME_PARTS
from numeral_arith.dataset_builder.tasks.references import Reference, names_code
from numeral_arith.dataset_builder.tasks.user_functions import name_in_config, with_references
from numeral_arith.errors import InputError, shortened
from numeral_arith.files import user_path
from numeral_arith.trainer_scripts.runs.older_formats import is_older
from numeral_arith.trainer_scripts.runs.opening import is_run, open_run, weights_hash
from numeral_arith.trainer_scripts.runs.row_order import DataStart, RowOrder
from numeral_arith.trainer_scripts.runs.run_folder import SETTINGS, RunFolder
from numeral_arith.trainer_scripts.runs.stored_corpus import PARENT
from numeral_arith.trainer_scripts.settings.groups import (
    DEFAULT_CONFIG,
    INITIALIZATION,
    MODEL_PARTS,
    SHAPE,
    ParentSettings,
    RunSettings,
)
from numeral_arith.trainer_scripts.settings.mixture import CURRICULA
from numeral_arith.trainer_scripts.settings.multiplication import MultiplicationSettings
from numeral_arith.trainer_scripts.settings.sources import merged, resolve, with_recipe

_SWITCHES = ("left", "reverse", "reverse_operands", "pad_operands", "scratchpad")
_FORMAT = ("base", "radix", *_SWITCHES, "digit_rule", "tokenizer_name", "worded")
_MODEL = (*MODEL_PARTS, "init", *SHAPE, *INITIALIZATION)
# A target that the parent has met would end the child at once. The rest are about its trackers and its machine.
_NOT_INHERITED = (
    *("stop_at", "content_hashes", *vars(ParentSettings())),
    *("run_name", "report_to", "fsdp", "fsdp_config", "deepspeed", "accelerator_config"),
)
_OF_ONE_TASK = (
    *("task", *FILE_SETTINGS, "mix_file", "prompt_column", "answer_column", "keep_wrong_answers", "drops_spaces"),
    *("task_weights", "eval_digits", *vars(MultiplicationSettings())),
)
_OF_ONE_OPTIMIZER = ("use_muon", "optim", "optim_args", "learning_rate")


def resolve_run(*sources: Mapping[str, Any], sweep: Path | None = None) -> RunSettings:
    """As `resolve`, over the settings of any parent. `sweep` is the folder of the run's sweep, if it has one."""
    given = with_recipe(merged(sources))
    if not given.get("continue_from"):
        if given.get("model_name_or_path") and _was_begun_in_an_older_format(sources, sweep):
            return resolve(*sources, is_older=True)
        if not _starts_from_a_run(given):
            return resolve(*sources)
        source = given.pop("model_name_or_path")
        if given.get("tokenizer_name") and user_path(given["tokenizer_name"]) == user_path(source):
            del given["tokenizer_name"]
        given = {"new_format": True} | given | {"continue_from": source}
    # These ask for no other model than the parent's.
    given = {name: value for name, value in given.items() if not (name in _MODEL and value in (None, "pretrained"))}

    name = given["continue_from"]
    parent = open_run(name, quietly=True)
    is_local = user_path(name).exists()
    _check_model(parent.settings(), given, name)
    inherited = _with_code(_fitting(parent.run_settings(), given), given, name)
    run_name = parent.home.resolve().name if is_local else name.rpartition("/")[2]
    default = {"output_dir": f"runs/{run_name}-after-{parent.training()['train']['steps']}"}
    settings = resolve(default | inherited, given)
    if Path(settings.training["output_dir"]).resolve() in (parent.home.resolve(), parent.path.resolve()):
        raise InputError(f"{name} stays as it is, so the run that continues from it needs another --output_dir")
    _check_format(parent.run_settings(), settings, name)

    hashes = (settings.data.content_hashes or {}) | {"continue_from": weights_hash(parent)}
    source, start = str(parent.path) if is_local else name, asdict(_start(parent, settings))
    return replace(
        settings,
        data=replace(settings.data, content_hashes=hashes),
        parent=replace(settings.parent, continue_from=source, data_start=start),
    )


def parent_of(settings: RunSettings) -> RunFolder:
    name = str(settings.parent.continue_from)
    parent = open_run(name, quietly=True)
    if weights_hash(parent) != (settings.data.content_hashes or {}).get("continue_from"):
        raise InputError(f"the weights in {name} are no longer those that this run continues from")
    return parent


def inherited_by(child: RunFolder) -> dict[str, Any]:
    """What a run has been offered by its parent, if it has one."""
    kept = RunFolder(child.home / PARENT)
    return _inheritable(kept.run_settings()) if child.run_settings().parent.continue_from and kept.trained else {}


def format_changes(parent: RunSettings, child: RunSettings) -> list[str]:
    """A tokenizer's file counts by its content."""
    before, after = ({name: getattr(own.data, name) for name in _FORMAT} for own in (parent, child))
    hashes = [(own.data.content_hashes or {}).get("tokenizer_name") for own in (parent, child)]
    if hashes[0] and hashes[0] == hashes[1]:
        del before["tokenizer_name"]
    return [f"{name} from {value} to {after[name]}" for name, value in before.items() if value != after[name]]


def _starts_from_a_run(given: Mapping[str, Any]) -> bool:
    name = given.get("model_name_or_path")
    return bool(name and given.get("init") != "scratch" and is_run(user_path(name)))


def _was_begun_in_an_older_format(sources: tuple[Mapping[str, Any], ...], sweep: Path | None) -> bool:
    """Formats 1 and 2 took only the weights of `--model_name_or_path`. Their runs and sweeps go on so."""
    with suppress(InputError):
        settings = resolve(*sources, is_older=True)
        paths = sweep.glob("*") if sweep else [Path(settings.training["output_dir"])]
        folders = (RunFolder(path) for path in paths if (path / SETTINGS).is_file())
        models = (folder.run_settings().model for folder in folders if is_older(folder.record()))
        start = settings.model.model_name_or_path, "pretrained"
        return settings.model.init == "pretrained" and any(
            (own.model_name_or_path, own.init) == start for own in models
        )
    return False


def _inheritable(parent: RunSettings) -> dict[str, Any]:
    """The config's name stands for its parts. The format's switches are said again, to outlast another name."""
    left_out = {*_NOT_INHERITED, *NAME_PARTS} - {name for name in _SWITCHES if getattr(parent.data, name)}
    return {name: value for name, value in parent.flat().items() if value is not None and name not in left_out}


def _fitting(parent: RunSettings, given: Mapping[str, Any]) -> dict[str, Any]:
    """The parent's settings, without those that go with something that the child replaces."""
    values, stale = _inheritable(parent), set()
    if _has_another_task(parent, given):
        stale |= {*_OF_ONE_TASK, *["curriculum"] * (parent.mixture.curriculum not in CURRICULA)}
        values["nomirror"] = "auto"
        if parent.data.train_file and not (given.get("train_file") or given.get("dataset_config")):
            # A file's name says nothing of which problems to make.
            values |= {"dataset_config": DEFAULT_CONFIG, "base": parent.data.base, "radix": parent.data.radix}
    if "mix_file" in given and len(given["mix_file"] or ()) != len(parent.data.mixed_files):
        stale.add("task_weights")
    if any(name in given and given[name] != values.get(name) for name in ("use_muon", "optim")):
        stale |= {*_OF_ONE_OPTIMIZER}
    if given.get("lr_scheduler_type") not in (None, values.get("lr_scheduler_type")):
        stale |= {"lr_scheduler_kwargs", "decay_share"}
    return {name: value for name, value in values.items() if name not in stale}


def _has_another_task(parent: RunSettings, given: Mapping[str, Any]) -> bool:
    data = parent.data
    if given.get("train_file"):
        return not data.train_file
    if given.get("task"):
        return not data.task or name_in_config(given["task"]) != name_in_config(data.task)
    if given.get("dataset_config"):
        return bool(settings_in(given["dataset_config"])["task"].replace(",", "+") != data.task_name)
    return False


def _with_code(inherited: dict[str, Any], given: Mapping[str, Any], run: str) -> dict[str, Any]:
    """The folder may have come from anyone, so the code that it names is imported only on request."""
    found: dict[str, Any] = {}
    for name, value in inherited.items():
        is_code = name in ("loss", "callback") or (name in MODEL_PARTS and names_code(value))
        if name in given or not (is_code or (name == "task" and ":" in value)):
            continue
        if not given.get("trust_code"):
            text = shortened(" ".join(value) if isinstance(value, list) else value, 200)
            raise InputError(
                f"{run} needs {text!r}, and opening a run never imports code; "
                f"if you trust it, pass --trust_code, or name it again with --{name}"
            )
        if name == "task":
            found[name] = with_references(value, Reference.found_here)
        else:
            found[name] = list(map(_found_here, value)) if isinstance(value, list) else _found_here(value)
    return inherited | found


def _found_here(text: str) -> str:
    return str(Reference.parse(text).found_here())


def _check_model(parent: Mapping[str, Any], given: Mapping[str, Any], run: str) -> None:
    """A file or folder may have moved. The user's code is held to the parent's logits once it is loaded."""
    for name in (name for name in _MODEL if name in given):
        if Path(str(given[name])).name != Path(str(parent[name])).name:
            had = f"was trained with {parent[name]}" if parent[name] else "did not set it"
            raise InputError(f"--{name} {given[name]} would change the model of {run}, which {had}; leave it out")


def _check_format(parent: RunSettings, child: RunSettings, run: str) -> None:
    changes = format_changes(parent, child)
    kind, had = child.model.number_embedding, parent.model.number_embedding
    if kind != "table" and (kind != had or child.model.ties_number_rows > parent.model.ties_number_rows):
        changes.append(f"its numbers' rows to new {kind} ones")
    if not changes:
        return
    if not child.parent.new_format or parent.model.knows_places or parent.model.code:
        advice = "" if parent.model.knows_places or parent.model.code else ", or add --new_format to learn it anew"
        raise InputError(f"this would change the format of {run} ({'; '.join(changes)}); keep that format{advice}")


def _start(parent: RunFolder, child: RunSettings) -> DataStart:
    settings, trained = parent.run_settings(), parent.training()
    start, own_group = RowOrder(settings).start, parent.task().group
    drawn = trained.get("drawn") or {own_group: {"place": start.row + trained["train"]["rows"]}}
    beyond = max(start.beyond, *(own["place"] for own in drawn.values()))
    if child.draws_groups:
        groups = {name: {key: value for key, value in own.items() if key != "rows"} for name, own in drawn.items()}
        return DataStart(epoch=start.epoch, groups=groups, beyond=beyond)
    if child.data.is_stream:
        return DataStart(row=beyond, epoch=start.epoch, beyond=beyond)
    if own_group in drawn and _rows_and_order(settings) == _rows_and_order(child):
        return DataStart(row=drawn[own_group]["place"], epoch=start.epoch, beyond=beyond)
    # Other rows get whole epochs, in shuffles that no ancestor has had.
    return DataStart(epoch=start.epoch + beyond, beyond=beyond)


def _rows_and_order(settings: RunSettings) -> tuple[Any, ...]:
    data = settings.data
    file = (data.content_hashes or {}).get("train_file")
    return data.name, data.dataset_seed, data.train_fraction, file, RowOrder(settings).seed
