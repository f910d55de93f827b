"""Which settings exist, and the values that each takes. Only a name that is not ours imports Transformers."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from enum import Enum
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from numeral_arith.errors import InputError, unknown
from numeral_arith.trainer_scripts.settings.groups import HELP, TYPES

RECIPES = Path(__file__).parents[1] / "recipes"
_REMOVED = {
    "warmup_ratio": "give warmup_steps a fraction instead",
    "overwrite_output_dir": "a finished run is never overwritten, so delete its folder or choose another output_dir",
}


@dataclass(frozen=True)
class Kind:
    """The values that a setting takes."""

    types: tuple[type, ...]
    choices: tuple[str, ...]

    @property
    def is_list(self) -> bool:
        return list in self.types and str not in self.types


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def check_names(names: Iterable[str]) -> None:
    for name in map(str, names):
        if name in _REMOVED:
            raise InputError(f"unknown setting {name!r}; {_REMOVED[name]}")
        if name != "recipe" and name not in TYPES and name not in training_kinds():
            raise unknown("setting", name, ["recipe", *HELP, *training_kinds()])


@cache
def kind_of(name: str) -> Kind:
    check_names([name])
    if name == "recipe" or name in TYPES:
        return _kind(TYPES.get(name, str))
    return training_kinds()[name]


@cache
def training_kinds() -> dict[str, Kind]:
    from transformers import TrainingArguments

    hints = get_type_hints(TrainingArguments)
    kinds = {one.name: _kind(hints[one.name], one.metadata.get("choices", ())) for one in fields(TrainingArguments)}
    # The first is declared as text and wants a truth value, and the second as text or a list and is always a list.
    return kinds | {"fsdp": Kind((bool, str), ()), "debug": Kind((list,), ())}


def _kind(hint: Any, choices: Any = ()) -> Kind:
    types, choices = [], list(choices)
    for member in get_args(hint) if get_origin(hint) not in (None, Literal, list, dict) else [hint]:
        if get_origin(member) is Literal:
            choices += (choice for choice in get_args(member) if isinstance(choice, str))
        elif isinstance(member, type) and issubclass(member, Enum):
            choices += (choice.value for choice in member)
        elif member is not NoneType:
            types.append(get_origin(member) or member)
    return Kind(tuple(types), tuple(choices))
