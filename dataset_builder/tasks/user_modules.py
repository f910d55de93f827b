"""Load a user's code as its files are now, apart from any other code with the same names.

Python keeps the first `helper` that it imports for good, so a second task would get the first one's, and an edit would
go unnoticed. Here, each load has its own copies of the user's modules. Installed libraries are imported as usual.
"""

import ast
import builtins
import hashlib
import site
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, resolve_name, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any


class UserModules:
    """The modules and packages in `folder`, and single files elsewhere on the path that are not installed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # Dataclasses and pickle look a class's module up in `sys.modules`, so ours are there under this package.
        self._package = f"numeral_arith_user_{hashlib.sha256(bytes(folder)).hexdigest()[:8]}."
        self._modules: dict[str, ModuleType] = {}
        self._is_own: dict[str, bool] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}
        # Each file that has run, in order.
        self._of_sources: list[ModuleType] = []
        self.sources: list[bytes] = []

    def run_file(self, path: Path) -> ModuleType:
        name = path.stem.replace(".", "_")
        return self._modules.get(name) or self._run(name, spec_from_file_location(name, path))

    def import_the_rest(self) -> None:
        """Run the user's modules that a function would import only when it is called, so that `sources` has them."""
        # Both lists grow meanwhile.
        for module, source in zip(self._of_sources, self.sources, strict=True):
            for node in ast.walk(ast.parse(source)):
                for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                    name, level = getattr(node, "module", alias.name) or "", getattr(node, "level", 0)
                    # The function may never get there.
                    with suppress(Exception, SystemExit):
                        if level or self._find(name.partition(".")[0]):
                            self._import(name, vars(module), None, [alias.name.rpartition(".")[2]], level)

    def module(self, name: str) -> ModuleType:
        parent, _, last = name.rpartition(".")
        holder = self.module(parent) if parent else None
        if name not in self._modules:
            spec = PathFinder.find_spec(last, getattr(holder, "__path__", [])) if holder else self._find(name)
            module = self._run(name, spec)
            if holder:
                setattr(holder, last, module)
        return self._modules[name]

    def _find(self, name: str) -> ModuleSpec | None:
        if name in sys.stdlib_module_names or name in ("numeral_arith", "__main__"):
            return None
        spec = PathFinder.find_spec(name, [str(self._folder), *sys.path])
        if spec is None:
            return None
        folders = list(spec.submodule_search_locations or ())
        if folders:
            return spec if Path(folders[0]).parent == self._folder and not is_installed(self._folder) else None
        return spec if str(spec.origin).endswith(".py") and not is_installed(Path(str(spec.origin))) else None

    def _run(self, name: str, found: ModuleSpec | None) -> ModuleType:
        if found is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        spec = ModuleSpec(self._package + name, found.loader, origin=found.origin)
        spec.has_location = found.has_location
        if found.submodule_search_locations is not None:
            spec.submodule_search_locations = list(found.submodule_search_locations)
        self._modules[name] = sys.modules[spec.name] = module = module_from_spec(spec)
        if str(spec.origin).endswith(".py"):
            # From the source, since a compiled copy counts as current if it is from the same second.
            self.sources.append(Path(str(spec.origin)).read_bytes())
            self._of_sources.append(module)
            vars(module)["__builtins__"] = self._builtins
            exec(compile(self.sources[-1], str(spec.origin), "exec", dont_inherit=True), vars(module))
        elif found.loader:
            found.loader.exec_module(module)
        return module

    def _import(
        self,
        name: str,
        names: Mapping[str, Any] | None = None,
        _: Any = None,
        wanted: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """What an `import` statement in the user's code calls."""
        if level:
            name = resolve_name("." * level + name, (names or {})["__package__"]).removeprefix(self._package)
        top = name.partition(".")[0]
        if top not in self._is_own:
            self._is_own[top] = self._find(top) is not None
        if not self._is_own[top]:
            return builtins.__import__(name, fromlist=wanted)
        module = self.module(name)
        for member in wanted or ():
            if not hasattr(module, member) and PathFinder.find_spec(member, getattr(module, "__path__", [])):
                self.module(f"{name}.{member}")
        return module if wanted else self.module(top)


def is_installed(path: Path) -> bool:
    libraries = [*site.getsitepackages(), site.getusersitepackages(), str(Path(site.__file__).parent)]
    return "site-packages" in path.parts or any(path.is_relative_to(library) for library in libraries)
