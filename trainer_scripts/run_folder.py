"""The files of a run, which are the interface between training and everything after it. Reading them needs no torch.

`run_settings.json` is written first and marks the folder as ours. `results.json` is written last and marks it finished.
"""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.numerals import NumeralFormat
from numeral_arith.errors import InputError, first_line
from numeral_arith.files import check_ours, read_json, replacing, write_json
from numeral_arith.trainer_scripts.settings import RunSettings

FORMAT_VERSION = 1
SETTINGS = "run_settings.json"
RESULTS = "results.json"
LOG = "training_log.json"
# These say where a run lives and how it talks, not what it is. They are neither stored nor compared.
_INCIDENTAL = ("output_dir", "hub_token", "disable_tqdm", "log_level", "log_level_replica", "local_rank")


def identity(settings: RunSettings) -> dict[str, Any]:
    """The settings that make two runs the same run."""
    return {name: value for name, value in settings.flat().items() if name not in _INCIDENTAL}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def finished(self) -> bool:
        return (self.path / RESULTS).is_file()

    def results(self) -> dict[str, Any]:
        return self._read(RESULTS, "dataset_config", "train", "metrics")

    def settings(self) -> dict[str, Any]:
        """The flat settings. One that was added after the run was made has its default."""
        return identity(RunSettings()) | self._read(SETTINGS, "settings")["settings"]

    def corpus(self) -> Corpus:
        return RunSettings.with_defaults(self.settings()).corpus()

    def log(self) -> list[dict[str, Any]]:
        """Trainer's log: a record for each logged step."""
        return read_json(self.path / LOG) if (self.path / LOG).exists() else []

    def predictions(self, split: str) -> pa.Table | None:
        """One row for each prediction, or None if the folder was stored without them."""
        path = self._predictions_path(split)
        try:
            return pq.read_table(path) if path.exists() else None
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} is damaged: {first_line(error)}") from None

    def check_same_run(self, settings: RunSettings, world_size: int = 1) -> None:
        """Refuse a folder that is not ours, or that holds a run with other settings."""
        check_ours(self.path, SETTINGS)
        if not (self.path / SETTINGS).exists():
            return
        stored, asked = self.settings(), identity(settings)
        if not self.finished:
            stored["processes"], asked["processes"] = self._read(SETTINGS, "processes")["processes"], world_size
        changed = [
            f"{name} was {stored.get(name, 'not set')} and is now {asked.get(name, 'not set')}"
            for name in stored | asked
            if stored.get(name) != asked.get(name)
        ]
        if changed:
            raise InputError(
                f"{self.path} holds a run with other settings ({'; '.join(changed)}); choose another --output_dir"
            )

    def start(self, settings: RunSettings, numerals: NumeralFormat, record: Mapping[str, Any]) -> None:
        """Mark the folder. `record` is kept beside the settings for the reader: versions, hardware and the like."""
        if not (self.path / SETTINGS).exists():
            write_json(
                self.path / SETTINGS, {"format_version": FORMAT_VERSION, "settings": identity(settings), **record}
            )
        write_json(self.path / "numeral_format.json", {"format_version": FORMAT_VERSION, **asdict(numerals)})

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep a second process from training into this folder. The lock dies with its process."""
        self.path.mkdir(parents=True, exist_ok=True)
        # The suffix makes `check_ours` overlook it in a folder that is otherwise still empty.
        lock = FileLock(self.path / ".lock.partial", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"another process is training in {self.path}; wait for it or stop it") from None
        try:
            yield
        finally:
            lock.release()
            if self.finished:
                for leftover in self.path.glob(".*.partial"):
                    leftover.unlink(missing_ok=True)

    def write_predictions(self, split: str, table: pa.Table) -> None:
        with replacing(self._predictions_path(split)) as scratch:
            pq.write_table(table, scratch, compression="zstd")

    def latest_checkpoint(self) -> Path | None:
        """The newest whole checkpoint. Trainer writes its state last, so one that was cut short has none, or half."""
        for checkpoint in sorted(self._checkpoints(), key=lambda path: -int(path.name.split("-")[1])):
            try:
                read_json(checkpoint / "trainer_state.json")
            except InputError:
                continue
            return checkpoint
        return None

    def remove_checkpoints(self) -> None:
        for checkpoint in self._checkpoints():
            shutil.rmtree(checkpoint)

    def _checkpoints(self) -> list[Path]:
        return [path for path in self.path.glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdecimal()]

    def _predictions_path(self, split: str) -> Path:
        return self.path / "predictions" / f"{split}.parquet"

    def _read(self, name: str, *keys: str) -> dict[str, Any]:
        path = self.path / name
        content = read_json(path)
        version = content.get("format_version") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version}, but this release reads up to {FORMAT_VERSION}; upgrade numeral-arith"
            )
        if not isinstance(version, int) or any(key not in content for key in keys):
            raise InputError(f"{path} is damaged, or was not written by numeral-arith")
        return content


def find_runs(root: Path) -> list[RunFolder]:
    """The finished runs at or below `root`."""
    folders = (RunFolder(path.parent) for path in sorted(root.rglob(SETTINGS)))
    return [folder for folder in folders if folder.finished]
