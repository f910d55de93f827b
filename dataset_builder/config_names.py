"""Config names, such as `base1000_mul_2p19`: shorthand for the settings that describe a corpus."""

import re
from collections.abc import Mapping
from itertools import product
from typing import Any

from numeral_arith.dataset_builder.numerals.grouped import BASES
from numeral_arith.dataset_builder.tasks.catalog import EXAMPLES, is_built_in
from numeral_arith.dataset_builder.tasks.task import PREFIX
from numeral_arith.errors import InputError, nearest, suggestion

# Stands for the task of a run that trains on a file.
FILE = "file"
PAPER_CONFIGS = tuple(
    f"base{base}_{task}_2p{scale}" for base, task, scale in product(BASES, ("add", "mul"), range(13, 20))
)
_NUMBER = "(?:0|[1-9][0-9]{0,5})"
_SWITCHES = {
    "nomirror": "nomirror",
    "left": "left",
    "pad_operands": "padops",
    "reverse_operands": "revops",
    "reverse": "rev",
    "scratchpad": "scratchpad",
}
# By setting and in their order: the text before a value, and the pattern of that value.
PARTS = {
    "base": ("base", "|".join(map(str, BASES))),
    "radix": ("radix", _NUMBER),
    "task": ("", "[a-z0-9+-]+"),
    "scale": ("2p", f"{_NUMBER}|stream"),
    "longest": ("d", _NUMBER),
    "widths": ("", f"{_NUMBER}x{_NUMBER}"),
    "operands": ("n", "[0-9]{1,18}-[0-9]{1,18}"),
    "mask": ("mask", "[0d]+"),
    "simple": ("simple", _NUMBER),
    **{setting: (word, "") for setting, word in _SWITCHES.items()},
}
_GRAMMAR = (
    "{base10,base100,base1000,radixN}_TASK_{2pK,stream,n0-96}[_d5|_5x5][_maskd000d][_simple50][_nomirror]"
    "[_left][_padops][_revops][_rev][_scratchpad]"
)


def name_of(settings: Mapping[str, Any]) -> str:
    """
    >>> name_of({"base": 100, "task": "mul", "scale": "stream", "widths": "5x5", "reverse": True, "left": False})
    'base100_mul_stream_5x5_rev'
    """
    given = {name: value for name in PARTS if (value := settings.get(name)) is not None and value is not False}
    words = (PARTS[name][0] + ("" if value is True else str(value)) for name, value in given.items())
    return "_".join(words).replace("_2pstream", "_stream").replace(",", "+")


def settings_in(name: str) -> dict[str, Any]:
    """
    >>> settings_in("base100_sub_2p13_d5_rev")
    {'base': 100, 'task': 'sub', 'scale': 13, 'longest': 5, 'reverse': True}
    """
    settings = _well_formed(name)
    has_size = settings.keys() & {"scale", "operands"} or settings.get("task") == FILE
    is_whole = has_size and "task" in settings and ("base" in settings) != ("radix" in settings)
    if not is_whole or name_of(settings) != name or len(settings.keys() & {"longest", "widths", "operands"}) > 1:
        raise _unknown(name)
    return settings


def _well_formed(name: str) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for word in name.split("_"):
        for setting, (start, pattern) in PARTS.items():
            match = re.fullmatch(f"{start}({pattern})", "2pstream" if word == "stream" else word)
            if match and (setting != "task" or word == FILE or all(map(_is_task, word.split("+")))):
                settings[setting] = int(match[1]) if pattern != "[0d]+" and match[1].isdecimal() else match[1] or True
    return settings | ({"task": settings["task"].replace("+", ",")} if "task" in settings else {})


def _is_task(word: str) -> bool:
    return is_built_in(word) or word.startswith(PREFIX)


def _unknown(name: str) -> InputError:
    """It offers the name's well-formed parts in their right order, with the nearest spelling of the others."""
    if re.search(r"\.\w+$|/", name):
        return InputError(f"{name!r} is not a config name; for a file of problems, use --train_file")
    examples = [*(f"base{base}" for base in BASES), *EXAMPLES, "stream", *_SWITCHES.values()]
    settings: dict[str, Any] = {"base": 10, "task": "add", "scale": 13}
    for word in re.findall("[a-z0-9]+", name.lower()):
        number = str(int([5, *re.findall("[0-9]{1,6}", word)][-1]))
        close = nearest(word, [*examples, *(stem + number for stem in ("2p", "d", "simple"))])
        settings |= _well_formed(word) or _well_formed(close or "")
    for given, displaced in (("widths", "longest"), ("radix", "base"), ("operands", "scale")):
        if given in settings:
            settings.pop(displaced, None)
    return InputError(f"unknown config {name!r}{suggestion(name, [name_of(settings)]) or '.'} The form is {_GRAMMAR}")
