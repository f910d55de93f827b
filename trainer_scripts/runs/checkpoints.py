"""A run's checkpoints: which one to resume from, reading one as a run, and clearing them away."""

import logging
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from numeral_arith.errors import InputError
from numeral_arith.files import read_json
from numeral_arith.trainer_scripts.runs.run_folder import FORMAT_VERSION, RunFolder

logger = logging.getLogger(__name__)

# Trainer writes this last, so a checkpoint that was cut short has none, or half of one.
_STATE = "trainer_state.json"


@dataclass(frozen=True)
class Checkpoint(RunFolder):
    """A run as it was at one step. It is never finished."""

    @property
    def home(self) -> Path:
        return self.path.parent

    @property
    def busy(self) -> bool:
        return RunFolder(self.home).busy

    @property
    def is_whole(self) -> bool:
        return _is_whole(self.path, self.record()["processes"])

    def training(self) -> dict[str, Any]:
        try:
            kept = read_json(self.path / _STATE)["stateful_callbacks"]
            progress = kept["Ledger"]["progress"]
            drawn = {"drawn": kept["MixtureKeeper"]["drawn"]} if "MixtureKeeper" in kept else {}
            return {"format_version": FORMAT_VERSION, "checkpoint": progress["steps"], "train": progress} | drawn
        except (KeyError, TypeError):
            raise InputError(f"{self.path / _STATE} is damaged, or was not written by numeral-arith") from None

    def log(self) -> list[dict[str, Any]]:
        return list(read_json(self.path / _STATE)["log_history"])


def checkpoints(folder: Path) -> list[Path]:
    """Newest first."""
    steps = {path: path.name.removeprefix("checkpoint-") for path in folder.glob("checkpoint-*")}
    return sorted((path for path in steps if steps[path].isdecimal()), key=lambda path: -int(steps[path]))


def discard_broken(folder: Path, processes: int) -> None:
    """Remove any checkpoints after the newest whole one. Left there, they would mix with their rewrites."""
    for checkpoint in checkpoints(folder):
        if _is_whole(checkpoint, processes):
            return
        logger.warning("Discarding %s, which is incomplete", checkpoint)
        _remove(checkpoint)


def remove_all(folder: Path) -> None:
    for checkpoint in checkpoints(folder):
        _remove(checkpoint)


def _remove(checkpoint: Path) -> None:
    (checkpoint / _STATE).unlink(missing_ok=True)
    shutil.rmtree(checkpoint)


def _is_whole(checkpoint: Path, processes: int) -> bool:
    try:
        read_json(checkpoint / _STATE)
        for weights in checkpoint.glob("*.safetensors"):
            safe_open(weights, "numpy")
    except (InputError, SafetensorError):
        return False
    # Trainer would silently start a missing optimizer afresh. DeepSpeed keeps it in a folder for the step.
    has_optimizer = any(checkpoint.glob("optimizer*")) or any(checkpoint.glob("global_step*"))
    # The first rank does not wait for the others, each of which ends with its random state.
    has_every_rank = len(list(checkpoint.glob("rng_state*.pth"))) >= processes
    return has_optimizer and has_every_rank and all(zipfile.is_zipfile(file) for file in checkpoint.glob("*.pt*"))
