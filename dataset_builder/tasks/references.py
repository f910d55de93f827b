"""Where a user's function or class is: `FILE.py:NAME` or `MODULE:NAME`."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from typing import Any

from numeral_arith.dataset_builder.tasks.user_modules import UserModules, is_installed
from numeral_arith.errors import InputError, first_line, suggestion
from numeral_arith.files import file_hash, user_path


@dataclass(frozen=True)
class Loaded:
    function: Callable[..., Any]
    # The user's files that have run so far, its own first. A function may import more when it is called.
    sources: list[bytes]
    # None for an installed library.
    modules: UserModules | None

    def source_hash(self) -> str:
        return hashlib.sha256(b"\0".join(self.sources)).hexdigest()[:16]


@dataclass(frozen=True)
class Reference:
    """Workers and cluster jobs get this, and load the function for themselves."""

    place: str
    function: str

    @classmethod
    def parse(cls, text: str) -> "Reference":
        place, _, function = text.rpartition(":")
        if not (place and function.isidentifier()):
            raise InputError(f"name your own code as FILE.py:NAME or MODULE:NAME, not {text!r}")
        return cls(str(user_path(place).absolute()) if place.endswith(".py") else place, function)

    def __str__(self) -> str:
        return f"{self.place}:{self.function}"

    @property
    def without_folder(self) -> str:
        return PureWindowsPath(str(self)).name

    def found_here(self) -> "Reference":
        """A run may have come from another machine. Its file is then looked for in the working folder."""
        is_gone = self.place.endswith(".py") and not Path(self.place).is_file()
        return Reference.parse(self.without_folder) if is_gone else self

    def load(self, beside: dict[Path, UserModules] | None = None) -> Loaded:
        """This runs the user's files anew. Loads that get one dictionary as `beside` share them."""
        path, beside, modules = self.file(), {} if beside is None else beside, None
        # This refuses a file that cannot be read.
        file_hash(path)
        try:
            if self.place.endswith(".py"):
                modules = beside.setdefault(path.parent, UserModules(path.parent))
                module, sources = modules.run_file(path), modules.sources
            elif path.suffix != ".py" or is_installed(path):
                module, sources = import_module(self.place), [path.read_bytes()] if path.suffix == ".py" else []
            else:
                root = path.parents[self.place.count(".") + (path.stem == "__init__")]
                modules = beside.setdefault(root, UserModules(root))
                module, sources = modules.module(self.place), modules.sources
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot load {self.place}: {type(error).__name__}: {first_line(error)}") from None
        function = getattr(module, self.function, None)
        if not callable(function):
            names = [
                name for name, value in vars(module).items() if inspect.isfunction(value) or inspect.isclass(value)
            ]
            kind = "class" if self.function[0].isupper() else "function"
            raise InputError(f"{self.place} has no {kind} {self.function!r}{suggestion(self.function, names)}")
        return Loaded(function, sources, modules)

    def file(self) -> Path:
        if self.place.endswith(".py"):
            return Path(self.place)
        # A console script, unlike `python`, does not look for modules in the working folder.
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        try:
            spec = find_spec(self.place)
        except (ImportError, ValueError):
            spec = None
        if spec is None:
            raise InputError(f"there is no module {self.place!r}; for a file, write FILE.py:{self.function}")
        return Path(spec.origin if spec.has_location and spec.origin else sys.executable)


class Passed(str):
    """The reference to a function that was passed in Python. Within this process, it also keeps the function."""

    function: Callable[..., Any]

    def __str__(self) -> str:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str.__str__(self),)


def is_reference(text: str) -> bool:
    return ":" in text or text.endswith(".py")


def names_code(text: str) -> bool:
    """For a setting that may also name a folder, which can have a colon in it.

    >>> list(map(names_code, ["C:/my.py:Looped", "models.mine:Looped", "my.py", "C:/runs/a", "runs/at-12:30"]))
    [True, True, True, False, False]
    """
    return bool(re.fullmatch(r".+\.py(:.*)?|[\w.]+:[^\W\d]\w*", text))


def reference_to(function: Callable[..., Any]) -> Passed:
    module = inspect.getmodule(function)
    name = getattr(function, "__name__", "")
    if module is None or module.__name__ == "__main__" or getattr(module, name, None) is not function:
        raise InputError(
            "a task must be found again by other processes; define it in a file of its own, and import it. "
            "In a notebook, start its cell with `%%writefile my_tasks.py`, and give task='my_tasks.py:NAME'"
        )
    passed = Passed(f"{module.__name__ if module.__package__ else getattr(module, '__file__', module.__name__)}:{name}")
    passed.function = function
    return passed
