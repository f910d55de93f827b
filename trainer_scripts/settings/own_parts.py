"""The user's own position scheme, model class, losses and callbacks: their hashes, their loading and their faults."""

import hashlib
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numeral_arith.dataset_builder.tasks.references import Reference
from numeral_arith.dataset_builder.tasks.user_modules import UserModules
from numeral_arith.errors import InputError, first_line, shortened
from numeral_arith.trainer_scripts.settings.groups import MODEL_PARTS, RunSettings


class PartFailed(InputError):
    """A user's part raised, or has the wrong shape."""


@dataclass(frozen=True)
class Part:
    setting: str
    reference: Reference
    # The function or class.
    value: Any

    def __str__(self) -> str:
        return f"--{self.setting} {self.reference.without_folder}"

    def fault(self, text: str) -> PartFailed:
        return PartFailed(f"{self} {text}")

    def check_subclass(self, *kinds: type, example: str) -> None:
        if not (isinstance(self.value, type) and all(issubclass(self.value, kind) for kind in kinds)):
            raise self.fault(f"must be a subclass of {example}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Whatever is raised within becomes one line, with the place in the user's file."""
        try:
            yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            from accelerate.utils.memory import should_reduce_batch_size

            if isinstance(error, RuntimeError) and should_reduce_batch_size(error):
                raise
            file, frames = str(self.reference.file()), traceback.extract_tb(error.__traceback__)
            where = next((f" in line {frame.lineno}" for frame in frames[::-1] if frame.filename == file), "")
            raise self.fault(f"raised {type(error).__name__}{where}: {shortened(first_line(error), 300)}") from error


def source_hash(references: Sequence[str]) -> str:
    """Of their files, and of every file of the user's that those import. This runs them."""
    hashes = []
    for reference in references:
        loaded = Reference.parse(reference).load()
        if loaded.modules:
            loaded.modules.import_the_rest()
        hashes.append(loaded.source_hash())
    return hashlib.sha256(" ".join(hashes).encode()).hexdigest()[:16]


def load_parts(settings: RunSettings) -> list[Part]:
    """The parts of one run share their modules, so that a callback can set what a loss reads."""
    beside: dict[Path, UserModules] = {}
    parts = []
    for setting, texts in settings.own_parts.items():
        if source_hash(texts) != (settings.data.content_hashes or {}).get(setting):
            raise InputError(f"--{setting} {' '.join(texts)} has changed since this run was planned; start again")
        parts += [Part(setting, own, own.load(beside).function) for own in map(Reference.parse, texts)]
    return parts


def model_part(parts: Sequence[Part]) -> Part | None:
    """The one that the trained model cannot do without."""
    return next((part for part in parts if part.setting in MODEL_PARTS), None)
