"""The files of a run, which are the interface between training and everything after it. Reading them needs no torch.

`run_settings.json` is written first and marks the folder as ours. `results.json` is written last and marks it finished.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import FILE_SETTINGS, NAME_PARTS
from numeral_arith.dataset_builder.exports import columns_of
from numeral_arith.dataset_builder.tasks.catalog import built_in, is_built_in
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.dataset_builder.tasks.user_functions import task_named
from numeral_arith.errors import InputError, first_line
from numeral_arith.files import check_ours, in_turn, read_json, replacing, write_json
from numeral_arith.metrics.modules import NAMES as METRIC_NAMES
from numeral_arith.trainer_scripts.runs.older_formats import upgraded
from numeral_arith.trainer_scripts.settings.groups import DEFAULTS, PARTS, RunSettings
from numeral_arith.trainer_scripts.settings.own_parts import PartFailed
from numeral_arith.trainer_scripts.settings.rules import lengths_in

# What this release writes. `older_formats.py` says how the others differ.
FORMAT_VERSION = 3
SETTINGS = "run_settings.json"
RESULTS = "results.json"
LOG = "training_log.json"
LENGTHS = "lengths.json"
TASK = "task.json"
# Marks a model that is saved but not yet scored, and holds what `results.json` will say of its training.
TRAINED = "trained.json"
MODEL_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "numeral_format.json",
)
STAGING_MARKER = ".numeral-arith-publish"
# These say where a run lives, how it talks and what it runs on, not what it is. They are not stored or compared.
INCIDENTAL = (
    *("device", "use_cpu", "per_device_eval_batch_size"),
    *("output_dir", "disable_tqdm", "log_level", "log_level_replica", "local_rank"),
    *("push_to_hub", "hub_token", "hub_model_id", "hub_private_repo"),
    "trust_code",
)
# The suffix makes `check_ours` overlook it in a folder that is otherwise still empty.
_LOCK = ".lock.partial"
_DIVERGED = ".diverged"


class Diverged(InputError):
    """The loss or a weight is no longer a number."""


class Busy(InputError):
    """Another process is training the run in this folder."""

    def __str__(self) -> str:
        return f"another process is training in {self.args[0]}; wait for it or stop it"


def identity(settings: RunSettings) -> dict[str, Any]:
    """The settings that make two runs the same run."""
    return {name: value for name, value in settings.flat().items() if name not in INCIDENTAL}


def fingerprint(settings: Mapping[str, Any]) -> str:
    """A hash of an `identity`. Leaving out our defaults keeps it the same when a later release adds a setting."""
    stated = {name: value for name, value in _placeless(settings).items() if value != DEFAULTS.get(name)}
    return hashlib.sha256(json.dumps(stated, sort_keys=True).encode()).hexdigest()[:10]


def _placeless(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A user's file counts by its content, so that a run is the same on a laptop and on a cluster."""
    hashes = {f"the content of {name}": value for name, value in (settings.get("content_hashes") or {}).items()}
    unnamed = (*NAME_PARTS, *FILE_SETTINGS, "mix_file", "text_file", "continue_from", "content_hashes")
    kept = {name: value for name, value in settings.items() if name not in unnamed}
    if "the content of tokenizer_name" in hashes:
        # A model's own folder keeps its name, since its vocabulary then stays whole.
        kept["tokenizer_name"] = (
            kept["tokenizer_name"] if kept["tokenizer_name"] == kept["model_name_or_path"] else None
        )
    for name in (name for name in PARTS if f"the content of {name}" in hashes):
        texts = kept[name] if isinstance(kept[name], list) else [kept[name]]
        kept[name] = " ".join(text.rpartition(":")[2] for text in texts)
    # The config's name stands for its parts, and for a built-in task unless that answers a file's problems.
    task = settings.get("task") or ""
    return (
        kept | hashes | {"task": task.rpartition(":")[2] or None if ":" in task or settings.get("train_file") else None}
    )


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def home(self) -> Path:
        """The folder with the run's settings and format. The weights, and all that is known of them, are in `path`."""
        return self.path

    @property
    def finished(self) -> bool:
        return (self.path / RESULTS).is_file()

    @property
    def trained(self) -> bool:
        return self.finished or (self.path / TRAINED).is_file()

    @property
    def busy(self) -> bool:
        if self.finished or not (self.path / _LOCK).exists():
            return False
        try:
            with FileLock(self.path / _LOCK, timeout=0):
                return False
        except Timeout:
            return True

    def results(self) -> dict[str, Any]:
        results = self._read(RESULTS, dataset_config=str, parameters=int, train=dict, metrics=dict, cells=dict)
        scores = results["metrics"].values()
        if not scores or not all(isinstance(own, dict) and {"rows", *METRIC_NAMES} <= own.keys() for own in scores):
            raise InputError(f"{self.path / RESULTS} is damaged: it lacks some scores")
        return results

    def training(self) -> dict[str, Any]:
        """What `results.json` says, or will say, of how these weights were trained."""
        return self.results() if self.finished else self._read(TRAINED, train=dict)

    def record(self) -> dict[str, Any]:
        """The settings, with the versions and hardware that they ran on."""
        return self._read(SETTINGS, settings=dict, processes=int)

    def settings(self) -> dict[str, Any]:
        """The flat settings. One that was added after the run was made has its default."""
        return identity(self.run_settings())

    def run_settings(self) -> RunSettings:
        return RunSettings.from_flat(upgraded(self.record()))

    def task(self) -> Task:
        """A user's task comes without its function."""
        if not (self.home / TASK).exists():
            return built_in(self.run_settings().data.task_name)
        stored = self._read(TASK, name=str, noun=str, longest=int)
        name = stored["name"]
        if all(map(is_built_in, name.split("+"))):
            return task_named(name.replace("+", ","), self.run_settings().data.longest)
        task = Task(name, stored["noun"], stored.get("prompt"), None, commutes=stored.get("commutes", False))
        return replace(task, check=task.needs_code) if stored.get("has_check") else task

    def longest(self) -> int:
        """The most digits of an operand in training."""
        has_task = (self.home / TASK).exists()
        return self._read(TASK, longest=int)["longest"] if has_task else self.run_settings().data.longest

    def numeral_format(self) -> dict[str, Any]:
        kinds = {"special": dict, "writes_equals": bool, "is_whole": bool, "symbols": list}
        return self._read("numeral_format.json", **kinds if self.run_settings().data.splitter else {})

    def example_prompt(self) -> str:
        """In the model's own format."""
        if (self.home / TASK).exists():
            return str(self._read(TASK, example=str)["example"])
        return self.run_settings().corpus().example_prompt()

    def lengths(self, seen: bool = False) -> list[dict[str, Any]]:
        """The scores by operand length, shortest first: of unseen problems, or else of those that occur in training."""
        stored = self._read(LENGTHS, lengths=list) if (self.path / LENGTHS).exists() else {}
        return list(stored.get("seen" if seen else "lengths", []))

    def add_lengths(self, unseen: list[dict[str, Any]], seen: list[dict[str, Any]]) -> None:
        """A score stands against one on fewer rows, and those that the run itself was asked for always stand."""
        asked = self.settings()["eval_digits"]
        fixed = lengths_in(asked) if asked and self.finished else []

        def joined(stored: list[dict[str, Any]], new: list[dict[str, Any]]) -> list[dict[str, Any]]:
            rows = [*stored, *(row for row in new if row["digits"] not in fixed)]
            by_digits = {row["digits"]: row for row in sorted(rows, key=lambda row: row["rows"])}
            return [by_digits[digits] for digits in sorted(by_digits)]

        with in_turn(self.path / f".{LENGTHS}.lock"):
            lists = {"lengths": joined(self.lengths(), unseen), "seen": joined(self.lengths(seen=True), seen)}
            write_json(self.path / LENGTHS, {"format_version": FORMAT_VERSION, **lists})

    def check_model(self) -> None:
        """Refuse a finished run whose model or tokenizer would not load."""
        for name in MODEL_FILES:
            read_json(self.path / name)
        index = self.path / "model.safetensors.index.json"
        for name in set(read_json(index)["weight_map"].values()) if index.exists() else ["model.safetensors"]:
            try:
                safe_open(self.path / name, "numpy")
            except (OSError, SafetensorError) as error:
                raise InputError(f"{self.path / name} is missing or damaged: {first_line(error)}") from None

    def log(self) -> list[dict[str, Any]]:
        """Trainer's log: a record for each logged step."""
        return read_json(self.path / LOG) if (self.path / LOG).exists() else []

    def predictions(self, split: str) -> pa.Table | None:
        """One row for each prediction, or None if the folder was stored without them."""
        return read_table(self._predictions_path(split))

    def training_rows(self, split: str = "train") -> pa.Table | None:
        """What a run took from a file that it trained on, which may move or change. It is never published."""
        return read_table(self._training_rows_path(split))

    def check_same_run(self, settings: Mapping[str, Any], world_size: int = 1) -> None:
        """Refuse a folder that is not ours, or that holds a run with another `identity`."""
        check_ours(self.path, SETTINGS)
        if not (self.path / SETTINGS).exists() or (self.path / _DIVERGED).exists():
            return
        stored, asked = _placeless(self.settings()), _placeless(settings)
        if not self.trained:
            stored["processes"], asked["processes"] = self.record()["processes"], world_size
        changed = [
            f"{name} was {stored.get(name, 'not set')} and is now {asked.get(name, 'not set')}"
            for name in stored | asked
            if stored.get(name) != asked.get(name)
        ]
        if changed:
            raise InputError(
                f"{self.path} holds a run with other settings ({'; '.join(changed)}); choose another --output_dir"
            )

    def check_free(self) -> None:
        """Refuse early, before a model has been loaded for nothing. Only `locked` is a guarantee."""
        if self.busy:
            raise Busy(self.path)

    def start(self, settings: RunSettings, corpus: Corpus, record: Mapping[str, Any]) -> None:
        """Mark the folder. `record` is kept beside the settings for the reader: versions, hardware and the like."""
        diverged, version = (self.path / _DIVERGED).exists(), {"format_version": FORMAT_VERSION}
        if diverged:
            self._set_aside()
        if diverged or not (self.path / SETTINGS).exists():
            write_json(self.path / SETTINGS, {**version, "settings": identity(settings), **record})
        (self.path / _DIVERGED).unlink(missing_ok=True)
        write_json(self.path / "numeral_format.json", version | corpus.numerals.stored())
        if settings.data.runs_users_code or corpus.is_text or settings.data.files or settings.data.splitter:
            task = {name: getattr(corpus.task, name) for name in ("name", "noun", "prompt", "commutes")}
            about = {
                "has_check": bool(corpus.task.check),
                "longest": corpus.longest,
                "example": corpus.example_prompt(),
            }
            write_json(self.path / TASK, version | task | about)
        for split in ["train"] * bool(settings.data.train_file) + list(settings.data.mixed_files):
            rows = corpus.problems(split)
            columns = columns_of(rows, corpus.task) if rows.prompts is None else {"prompt": rows.prompts}
            write_table(self._training_rows_path(split), pa.table(columns | {"answer": rows.answers}))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second process from training into this folder. The lock dies with its process."""
        self.path.mkdir(parents=True, exist_ok=True)
        # `busy` holds the lock for an instant, which must not turn a run away.
        lock = FileLock(self.path / _LOCK, timeout=0.2)
        try:
            lock.acquire()
        except Timeout:
            raise Busy(self.path) from None
        try:
            yield
        except Diverged:
            # Such a run can never finish, so other settings may have its folder.
            (self.path / _DIVERGED).touch()
            raise
        except PartFailed:
            # Nothing would be lost, so the mended code may have the folder.
            if not (self.trained or any(self.path.glob("checkpoint-*"))):
                (self.path / _DIVERGED).touch()
            raise
        finally:
            lock.release()
            if self.finished:
                for leftover in self.path.glob(".*.partial"):
                    leftover.unlink(missing_ok=True)

    def write_predictions(self, split: str, table: pa.Table) -> None:
        write_table(self._predictions_path(split), table)

    def _set_aside(self) -> None:
        """Keep a diverged run's checkpoints, with its settings, where they will not be resumed."""
        if checkpoints := list(self.path.glob("checkpoint-*")):
            aside = next(path for number in count(1) if not (path := self.path / f"diverged-{number}").exists())
            write_json(aside / SETTINGS, self.record())
            for checkpoint in checkpoints:
                checkpoint.rename(aside / checkpoint.name)

    def _predictions_path(self, split: str) -> Path:
        return self.path / "predictions" / f"{split}.parquet"

    def _training_rows_path(self, split: str) -> Path:
        return self.home / f"{'training' if split == 'train' else split}_rows.parquet"

    def _read(self, name: str, /, **keys: type) -> dict[str, Any]:
        path = (self.path if name == LENGTHS else self.home) / name
        content = read_json(path)
        version = content.get("format_version") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, but this release reads up to {FORMAT_VERSION}; upgrade numeral-arith"
            )
        if not isinstance(version, int) or not all(isinstance(content.get(key), kind) for key, kind in keys.items()):
            raise InputError(f"{path} is damaged, or was not written by numeral-arith")
        return content


def read_table(path: Path) -> pa.Table | None:
    try:
        return pq.read_table(path) if path.exists() else None
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged: {first_line(error)}") from None


def write_table(path: Path, table: pa.Table) -> None:
    with replacing(path) as scratch:
        pq.write_table(table, scratch, compression="zstd")


def find_runs(root: Path) -> list[RunFolder]:
    """The finished runs at or below `root`. The copies that `publish --dry-run` makes do not count."""
    folders = (RunFolder(path.parent) for path in sorted(root.rglob(SETTINGS)))
    return [folder for folder in folders if folder.finished and (folder.path == root or not _staged(folder.path, root))]


def _staged(path: Path, root: Path) -> bool:
    return any((root / parent / STAGING_MARKER).exists() for parent in path.relative_to(root).parents)
