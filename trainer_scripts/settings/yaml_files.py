"""YAML, read so that a value can take its setting's type. By itself, YAML makes `010` eight and `1.10` 1.1."""

import re
from itertools import pairwise
from os import PathLike
from typing import Any

import yaml

from numeral_arith.errors import InputError
from numeral_arith.files import open_text, user_path


class Unquoted(str):
    """The text of a value that YAML would turn into a number or a truth value, with what it would give."""

    value: Any
    # Whether it may be the decimals of the number before it in a list, as the 5 of `[0,5, 1,5]`.
    may_be_decimals = False


def read_yaml(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        with user_path(path).open("rb") as file, open_text(file) as text:
            values = yaml.load(text.read().rstrip("\x1a"), _Loader)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path} is not valid YAML{line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict | None):
        raise InputError(f"{path} must hold `name: value` lines")
    return values or {}


def plain(value: Any) -> Any:
    """With YAML's own types, for what no setting gives a type: labels, and the contents of a dictionary."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return value.value if isinstance(value, Unquoted) else value


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def unquoted(self, node: yaml.ScalarNode) -> Unquoted:
        text = Unquoted(node.value)
        if re.fullmatch(r"[-+]?[0-9]+", text):
            text.value = int(text)
        elif ":" in text or node.tag.endswith("timestamp"):
            text.value = str(text)
        else:
            text.value = yaml.SafeLoader.yaml_constructors[node.tag](self, node)
        return text

    def items(self, node: yaml.SequenceNode) -> list[Any]:
        items = self.construct_sequence(node, deep=True)
        pairs = list(pairwise(node.value))
        touching = [first.end_mark.index + 1 == second.start_mark.index for first, second in pairs]
        for (first, second), touches, item in zip(pairs, touching, items[1:], strict=True):
            if (
                touches
                and str(first.value).isdecimal()
                and re.fullmatch(r"[0-9]+([eE][-+]?[0-9]+)?", str(second.value))
            ):
                if re.match("0[0-9]", second.value):
                    problem = (
                        f"{first.value},{second.value} would be two values; write a number with a point, or no comma"
                    )
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=first.start_mark)
                if isinstance(item, Unquoted):
                    item.may_be_decimals = not all(touching)
        return items


for _tag in ("int", "float", "bool", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.unquoted)
_Loader.add_constructor("tag:yaml.org,2002:seq", _Loader.items)
_Loader.add_constructor("tag:yaml.org,2002:value", lambda _, node: node.value)
