"""The run that a name means: a folder or Hub id, one of its checkpoints, or for a broken run the newest of those."""

import logging
from functools import cache
from os import PathLike
from pathlib import Path

from numeral_arith.errors import InputError, first_line, nearest
from numeral_arith.files import expanded, file_hash
from numeral_arith.trainer_scripts.runs.checkpoints import Checkpoint, checkpoints
from numeral_arith.trainer_scripts.runs.run_folder import SETTINGS, RunFolder, find_runs

logger = logging.getLogger(__name__)


def open_run(name: str | PathLike[str], quietly: bool = False) -> RunFolder:
    """Unless `quietly`, one that has not finished says its step."""
    name = expanded(name)
    path = Path(name)
    # `runs/dmeo` looks like a Hub id, but `runs` is here.
    if name.count("/") == 1 and not path.parent.exists():
        path = _downloaded(name)
    if not is_run(path):
        raise InputError(f"{name!r} is not a run folder; {_hint(name, path)}")
    # Figures are drawn later, perhaps from another working folder.
    folder = RunFolder(path.absolute())
    if not (path / SETTINGS).is_file():
        folder = Checkpoint(path.resolve())
        if not folder.is_whole:
            raise InputError(f"{name} is incomplete; name an earlier checkpoint, or the run for its newest whole one")
    elif not folder.trained:
        folder = _newest_checkpoint(folder, name)
    if not (folder.finished or quietly):
        step, run = folder.training()["train"]["steps"], RunFolder(folder.home)
        state = "" if run.finished else ", which is still training," if run.busy else ", which has not finished,"
        logger.log(logging.WARNING if state else logging.INFO, "Opening %s%s at step %d", run.path.name, state, step)
    return folder


def is_run(path: Path) -> bool:
    """Or a checkpoint of one."""
    place = path.resolve()
    return (path / SETTINGS).is_file() or ((place.parent / SETTINGS).is_file() and place in checkpoints(place.parent))


def weights_hash(folder: RunFolder) -> str:
    files = sorted([*folder.path.glob("model*.safetensors"), *folder.path.glob("adapter_model.safetensors")])
    if not files:
        raise InputError(f"{folder.path} holds no whole model")
    return "".join(_hash(file, file.stat().st_ino, file.stat().st_ctime_ns) for file in files)


@cache
def _hash(file: Path, *_version: int) -> str:
    """Each run of a study asks for it."""
    return file_hash(file)


def _newest_checkpoint(run: RunFolder, name: str) -> Checkpoint:
    if newest := next((own for own in map(Checkpoint, checkpoints(run.path)) if own.is_whole), None):
        return newest
    advice = "wait for its first" if run.busy else "start its training command again"
    raise InputError(f"the run in {name} has not finished, and has no checkpoint; {advice}")


def _downloaded(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        path = Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"], ignore_patterns="*/*"))
        if (path / SETTINGS).is_file() and RunFolder(path).run_settings().parent.continue_from:
            # Without its ancestors' records, only its stored rows say which problems are unseen.
            snapshot_download(name, revision=path.name, allow_patterns="predictions/*.parquet")
        return path
    except InputError:
        raise
    except Exception as error:  # The client raises its HTTP library's errors too.
        raise InputError(f"{name!r} is no folder, and the Hub did not supply it: {first_line(error)}") from None


def _hint(name: str, path: Path) -> str:
    if path.name.startswith("checkpoint-") and (path.parent / SETTINGS).is_file():
        kept = ", ".join(own.name for own in checkpoints(path.parent)[:5])
        return f"that run's newest are {kept}" if kept else "that run has no checkpoints; --keep_checkpoints keeps them"
    near = next((place for place in (path, path.parent) if place.is_dir() and place.name), Path("runs"))
    runs = [str(run.path) for run in find_runs(near)]
    return f"did you mean {nearest(name, runs) or runs[0]!r}?" if runs else "`numeral-arith train` makes one"
