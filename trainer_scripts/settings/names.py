"""Which settings exist. A mistyped name is refused without importing Transformers, which takes seconds."""

import ast
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from numeral_arith.errors import InputError, unknown
from numeral_arith.trainer_scripts.settings.groups import HELP, TYPES

RECIPES = Path(__file__).parents[1] / "recipes"
_REMOVED = {
    "warmup_ratio": "give warmup_steps a fraction instead",
    "overwrite_output_dir": "a finished run is never overwritten, so delete its folder or choose another output_dir",
}


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def check_names(names: Iterable[str]) -> None:
    for name in map(str, names):
        if name in _REMOVED:
            raise InputError(f"unknown setting {name!r}; {_REMOVED[name]}")
        if name != "recipe" and name not in TYPES and name not in training_annotations():
            raise unknown("setting", name, ["recipe", *HELP, *training_annotations()])


def annotation(name: str) -> str:
    """A setting's type, as text."""
    return str(TYPES[name]) if name in TYPES else training_annotations().get(name, "str")


@cache
def training_annotations() -> dict[str, str]:
    """The fields of `TrainingArguments`, from its source."""
    package = find_spec("transformers")
    assert package is not None and package.origin is not None
    module = ast.parse(Path(package.origin).with_name("training_args.py").read_bytes())
    (found,) = (node for node in module.body if isinstance(node, ast.ClassDef) and node.name == "TrainingArguments")
    declared = (node for node in found.body if isinstance(node, ast.AnnAssign))
    return {ast.unparse(node.target): ast.unparse(node.annotation) for node in declared}
