"""Files: read with clear errors, written so that nobody sees half of one, and only into folders that we made."""

import errno
import hashlib
import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from numeral_arith.errors import InputError, first_line

_WRITE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
_WRITE_FAULT_SIGNS = ("unexpected pos", "file write failed", *map(os.strerror, _WRITE_FAULTS[:3]))
# Latin-1 takes the five bytes that Windows-1252 leaves undefined.
_ENCODINGS = ("utf-8", "cp1252", "latin-1")
_EXAMINED_BYTES = 2**24


def user_path(path: str | PathLike[str]) -> Path:
    """A path that a user gave. A shell leaves `~` alone in `--flag=~/x`, and so do YAML and Python."""
    return Path(expanded(path))


def expanded(name: str | PathLike[str]) -> str:
    """As `user_path`, for a text that is otherwise kept as it is written, since it may be a Hub id."""
    return os.path.expanduser(name)  # noqa: PTH111 (`Path.expanduser` raises on a name like `~draft.csv`)


def open_text(file: BinaryIO) -> TextIO:
    """The text after any byte order mark, in the encoding that it names, or else in UTF-8, or else in Windows-1252."""
    from bs4 import UnicodeDammit

    sample = bytearray(file.read(_EXAMINED_BYTES))
    # The sample must not end inside a character.
    while not sample[-4:].isascii() and (more := file.read(4)):
        sample += more
    # The library takes an empty text for a failure.
    sample += bytes(4)
    found = UnicodeDammit(bytes(sample), user_encodings=_ENCODINGS)
    file.seek(len(sample) - len(found.markup))
    return io.TextIOWrapper(file, found.original_encoding or "utf-8", newline="")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` in one rename if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


@contextmanager
def explaining_write_faults(folder: Path) -> Iterator[None]:
    """torch and safetensors report a full disk in their own errors, and in words that do not always say so."""
    try:
        yield
    except Exception as error:
        known = isinstance(error, OSError) and error.errno in _WRITE_FAULTS
        if not (known or any(sign in str(error) for sign in _WRITE_FAULT_SIGNS)):
            raise
        reason = os.strerror(error.errno or 0) if known and isinstance(error, OSError) else "the disk is probably full"
        raise OSError(f"cannot write in {folder}: {reason}. Mend that, and the same command carries on") from None


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, data: bytes) -> None:
    """Write `data` atomically. A file that already holds it keeps its modification time."""
    if path.is_file() and path.read_bytes() == data:
        return
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        raise InputError(f"{path} is missing") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged: {first_line(error)}") from None


def file_hash(path: str | PathLike[str]) -> str:
    try:
        with user_path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def check_ours(folder: Path, marker: str, flag: str = "--output_dir") -> None:
    """Refuse a folder that holds anything, unless its `marker` file shows that we made it."""
    if not folder.exists() or (folder / marker).is_file():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder; choose another {flag}")
    # Another process of ours may have marked it in the meantime.
    if any(not entry.name.endswith(".partial") for entry in folder.iterdir()) and not (folder / marker).is_file():
        raise InputError(f"{folder} holds files that this command did not write; choose another {flag}")


def claim(folder: Path, marker: str, flag: str = "--output_dir") -> None:
    """Make `folder` and mark it as ours, or refuse it as `check_ours` does."""
    check_ours(folder, marker, flag)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / marker).touch()


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield where to write `folder`. A new one appears whole or not at all; an existing one is updated in place."""
    if folder.exists():
        yield folder
        return
    with replacing(folder) as scratch:
        scratch.mkdir()
        yield scratch


@contextmanager
def in_turn(lock: Path) -> Iterator[None]:
    """Wait for any other process that holds `lock`, and leave no file behind."""
    from filelock import FileLock

    lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        try:
            yield
        finally:
            # A process that was waiting sees that its file has gone, and makes another. Windows keeps an open file.
            with suppress(PermissionError):
                lock.unlink(missing_ok=True)
