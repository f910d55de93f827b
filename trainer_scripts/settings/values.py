"""The one reader of a setting's value, from a flag, a YAML file, a keyword or a study's axis."""

from enum import Enum
from functools import cache
from typing import Any

from pydantic import Json, TypeAdapter, ValidationError

from numeral_arith.dataset_builder.tasks.references import names_code, reference_to
from numeral_arith.errors import InputError, unknown
from numeral_arith.trainer_scripts.settings.groups import PARTS
from numeral_arith.trainer_scripts.settings.names import Kind, kind_of
from numeral_arith.trainer_scripts.settings.yaml_files import plain

# These hold several values in one text, and so take a list too.
_COMMA_SEPARATED = ("eval_splits", "eval_digits", "task_weights", "curriculum")
# Parts of a config name that false, 0 and no text take away, as None does.
_REMOVABLE = ("longest", "widths", "mask", "simple")
_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number"}


def typed(name: str, value: Any) -> Any:
    """Every source's value is read as its text, so that the same words give the same run.

    >>> typed("reverse", "no"), typed("longest", "010"), typed("eval_splits", ["test", "train"])
    (False, 10, 'test,train')
    """
    kind = kind_of(name)
    if value is None:
        return None
    if name in _REMOVABLE and plain(value) in (False, ""):
        return None
    if name == "task" and callable(value):
        return reference_to(value)
    if name == "task" and isinstance(value, list | tuple):
        return ",".join(reference_to(task) if callable(task) else str(task) for task in value)
    if name in PARTS and any(map(callable, value if isinstance(value, list | tuple) else [value])):
        raise InputError(f"give {name} as the text FILE.py:NAME, so that other processes can find it again")
    if isinstance(value, list | tuple | range) and (list in kind.types or name in _COMMA_SEPARATED):
        return list(map(str, value)) if list in kind.types else ",".join(map(str, value))
    if isinstance(value, dict) and dict in kind.types:
        return plain(value)
    if isinstance(value, list | tuple | dict):
        quotes = "; in YAML, put braces in quotes" if isinstance(value, dict) else ""
        raise InputError(f"{name} must be {_described(kind)}, not {plain(value)!r}{quotes}")
    text = str(value.value if isinstance(value, Enum) else value)
    if text in kind.choices or (name == "positions" and names_code(text)):
        return text
    if plain(value) is False and "no" in kind.choices:
        return "no"
    if dict in kind.types and text.startswith("{"):
        return _validated(name, Json[dict[str, Any]], text, "valid JSON")
    for scalar in (scalar for scalar in _DESCRIPTIONS if scalar in kind.types):
        try:
            return _validated(name, scalar, str(plain(value)), _described(kind))
        except InputError:
            if str not in kind.types:
                raise
    if kind.choices:
        raise unknown(name, text, kind.choices)
    return [text] if kind.is_list else text


def _validated(name: str, kind: Any, text: str, description: str) -> Any:
    try:
        return _adapter(kind).validate_python(text)
    except ValidationError:
        raise InputError(f"{name} must be {description}, not {text!r}") from None


_adapter = cache(TypeAdapter)


def _described(kind: Kind) -> str:
    scalars = [text for scalar, text in _DESCRIPTIONS.items() if scalar in kind.types]
    return " or ".join([*scalars, *kind.choices[:8]]) or "one text"
