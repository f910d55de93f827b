"""Settings from a command line, and the command line that gives some settings."""

import argparse
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from numeral_arith.dataset_builder.description import NAME_PARTS
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.settings.groups import DEFAULTS, TYPES
from numeral_arith.trainer_scripts.settings.names import check_names, kind_of, training_kinds
from numeral_arith.trainer_scripts.settings.sources import merged
from numeral_arith.trainer_scripts.settings.yaml_files import read_yaml

# Their defaults depend on other settings, or say at a glance what the run is.
_ALWAYS_SHOWN = ("dataset_config", "model_name_or_path", "init", "use_muon")
_SHOWN_WITH_LANGUAGE = ("worded", "text_share", "freeze_embeddings")
_STORED_ONLY = ("content_hashes", "drops_spaces", "data_start")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def parse_command_line(arguments: Sequence[str]) -> dict[str, Any]:
    """The settings in a command line's flags, over those in its YAML file."""
    files = list(arguments[:1]) if arguments and not arguments[0].startswith("-") else []
    words: list[str] = []
    for word in arguments[len(files) :]:
        if re.match(r"-[0-9.]", word) and words and re.fullmatch(r"--[\w-]+", words[-1]):
            # argparse would take -1,2 or -1e-3 for a flag.
            words[-1] += f"={word}"
        else:
            words.append(word)
    values, rest = _parser().parse_known_args(words)
    check_names(word.lstrip("-").split("=")[0] for word in rest if word.startswith("-"))
    files += rest
    if len(files) > 1 or any(word.startswith("-") for word in rest):
        raise InputError(f"unexpected argument {files[-1]!r}; give one YAML file at most, and flags as --name value")
    # As in YAML, this takes back what a recipe or a parent has set.
    flags = {name: None if value in ("null", ["null"]) else value for name, value in vars(values).items()}
    return merged([*map(read_yaml, files), flags])


def as_command(settings: Mapping[str, Any], inherited: Mapping[str, Any] | None = None) -> str:
    """The `numeral-arith train` command for these flat settings. It takes back those `inherited` that they lack."""
    words, inherited = ["numeral-arith", "train"], inherited or {}
    shown = _ALWAYS_SHOWN + _SHOWN_WITH_LANGUAGE * bool(settings.get("tokenizer_name") or settings.get("text_file"))
    for name, value in (dict(settings) | {name: None for name in inherited if name not in settings}).items():
        is_stated = name not in NAME_PARTS and (name in shown or value != DEFAULTS.get(name))
        if name not in _STORED_ONLY and (is_stated or value != inherited.get(name, value)):
            items = value if isinstance(value, list) else [value]
            texts = [item if isinstance(item, str) else json.dumps(item) for item in items]
            # By itself, a value that starts with a hyphen would be read as a flag.
            is_joined = len(texts) == 1 and texts[0].startswith("-")
            words += [f"--{name}={texts[0]}"] if is_joined else [f"--{name}", *texts]
    return shlex.join(words)


def _parser() -> _Parser:
    """It only finds each flag's words, and reports those that were given. `values.py` reads them."""
    parser = _Parser(allow_abbrev=False, add_help=False, argument_default=argparse.SUPPRESS)
    for name in ("recipe", *TYPES, *training_kinds()):
        spellings, kind = list(dict.fromkeys([name, name.replace("_", "-")])), kind_of(name)
        flags = [f"--{spelling}" for spelling in spellings]
        if bool in kind.types and dict not in kind.types:
            parser.add_argument(*flags, nargs="?", const=True)
            parser.add_argument(f"--no_{name}", f"--no-{spellings[-1]}", dest=name, action="store_false")
        elif kind.is_list:
            parser.add_argument(*flags, nargs="+", action="extend")
        else:
            parser.add_argument(*flags)
    return parser
