"""Config names, such as `base1000_mul_2p19`: a short way to write a task, a source of problems and a format."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.numerals.grouped import BASES, NumeralFormat
from numeral_arith.dataset_builder.tasks.catalog import EXAMPLES, built_in, is_built_in
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.dataset_builder.tasks.user_functions import PREFIX
from numeral_arith.errors import InputError, nearest, suggestion

# A stored training split has at most 2^24 rows. A stream has no limit.
MAX_SCALE = 24
DEFAULT_LONGEST = 10
# Stands for the task of a run that trains on a file.
FILE = "file"
PAPER_CONFIGS = tuple(
    f"base{base}_{operation}_2p{scale}" for base, operation, scale in product(BASES, ("add", "mul"), range(13, 20))
)


def _is_task(word: str) -> bool:
    return word == FILE or is_built_in(word) or bool(re.fullmatch(f"{PREFIX}[a-z0-9-]+", word))


_NUMBER = "(?:0|[1-9][0-9]{0,5})"
# The grammar. Each part has its slot in a name, the text before its value, and a test of that value.
PARTS: dict[str, tuple[int, str, Callable[[str], Any]]] = {
    "base": (0, "base", re.compile("|".join(map(str, BASES))).fullmatch),
    "operation": (1, "", _is_task),
    "scale": (2, "2p", re.compile(_NUMBER).fullmatch),
    "stream": (2, "stream", "".__eq__),
    "longest": (3, "d", re.compile(_NUMBER).fullmatch),
    "widths": (3, "", re.compile(f"{_NUMBER}x{_NUMBER}").fullmatch),
    "mask": (4, "mask", re.compile("[0d]+").fullmatch),
    "simple": (5, "simple", re.compile(_NUMBER).fullmatch),
    "nomirror": (6, "nomirror", "".__eq__),
    "left": (7, "left", "".__eq__),
    "pad_operands": (8, "padops", "".__eq__),
    "reverse_operands": (9, "revops", "".__eq__),
    "reverse": (10, "rev", "".__eq__),
    "scratchpad": (11, "scratchpad", "".__eq__),
}
# The parts that are switches of NumeralFormat, under the same names.
_SWITCHES = ("left", "pad_operands", "reverse_operands", "reverse", "scratchpad")
_GRAMMAR = (
    "base{10,100,1000}_TASK_{2pK,stream}[_d5|_5x5][_maskd000d][_simple50][_nomirror]"
    "[_left][_padops][_revops][_rev][_scratchpad]"
)


@dataclass(frozen=True)
class CorpusConfig:
    """A parsed config name. `scale` is the base-2 logarithm of the training rows; None for a stream or a whole file.

    >>> config = CorpusConfig.parse("base100_sub_2p13_d5_rev")
    >>> config.numerals.base, config.task, config.train_rows, config.longest, config.numerals.reverse
    (100, 'sub', 8192, 5, True)
    """

    numerals: NumeralFormat
    task: str
    scale: int | None
    longest: int = DEFAULT_LONGEST
    mask: str | None = None
    simple_percent: int = 0
    nomirror: bool = False

    @classmethod
    def parse(cls, name: str) -> "CorpusConfig":
        parts = _parts_in(name)
        has_size = parts.keys() & {"scale", "stream"} or parts.get("operation") == FILE
        if _name_of(parts) != name or not (has_size and parts.keys() >= {"base", "operation"}):
            raise _unknown(name)
        a_width, _, b_width = parts.get("widths", "").partition("x")
        widths = (int(a_width), int(b_width)) if a_width else None
        switches: dict[str, Any] = {name: name in parts for name in _SWITCHES}
        return cls(
            NumeralFormat(int(parts["base"]), widths=widths, **switches),
            parts["operation"],
            int(parts["scale"]) if "scale" in parts else None,
            max(widths) if widths else int(parts.get("longest", DEFAULT_LONGEST)),
            parts.get("mask"),
            int(parts.get("simple", 0)),
            "nomirror" in parts,
        )

    def __post_init__(self) -> None:
        widths = self.numerals.widths
        fault = None
        if self.scale is not None and self.scale > MAX_SCALE:
            fault = f"the largest size is 2p{MAX_SCALE}; `stream` has no limit"
        elif self.longest > MAX_DIGITS or min(widths or [self.longest]) < 1:
            fault = f"operands have 1 to {MAX_DIGITS:,} digits"
        elif self.task == FILE and (widths or self.longest != DEFAULT_LONGEST):
            fault = "a file's problems are taken as they are, without --longest or --widths"
        elif widths is None and (self.mask or self.simple_percent):
            fault = "masks and simple samples need fixed widths, such as _5x5"
        elif widths and self.mask and (len(self.mask) != widths[1] or "d" not in self.mask):
            fault = f"the mask needs {widths[1]} characters and a d, such as _mask{'d'.zfill(widths[1])}"
        elif self.simple_percent > 100:
            fault = "the simple share is a percentage, so at most _simple100"
        elif self.numerals.left and self.numerals.base > 10 and not self.numerals.is_simple:
            fault = "_padops, _revops and _scratchpad go by place value, which groups from the left do not keep"
        elif self.numerals.scratchpad and self.task == FILE:
            fault = "a file holds no steps for a scratchpad; use a --task that yields them"
        if fault:
            raise InputError(f"config {self.name!r} is impossible: {fault}")

    def built_in_task(self) -> Task:
        if not is_built_in(self.task):
            needed = "--train_file" if self.task == FILE else "--task FILE.py:NAME"
            raise InputError(f"config {self.name!r} needs {needed}")
        return built_in(self.task)

    def without_effect(self) -> list[str]:
        """A sentence for each part of the name that changes nothing."""
        if self.numerals.left and self.numerals.base == 10:
            return ["_left has no effect in base 10, where each token is one digit"]
        if self.numerals.left and self.numerals.widths:
            return ["_left has no effect with fixed widths, which pad each number to whole tokens"]
        if self.numerals.pad_operands and self.numerals.widths:
            return ["_padops has no effect with fixed widths"]
        return []

    @property
    def train_rows(self) -> int | None:
        return None if self.scale is None else 2**self.scale

    @property
    def tried_digits(self) -> int:
        """The longest operands on which a user's task may be tried. Longer ones than the run's could take for ever."""
        return 2 if self.task == FILE else min(self.numerals.widths or [self.longest])

    @property
    def is_stream(self) -> bool:
        return self.scale is None and self.task != FILE

    @property
    def name(self) -> str:
        numerals = self.numerals
        values = {
            "base": numerals.base,
            "operation": self.task,
            "scale": self.scale,
            "stream": self.is_stream,
            "longest": self.longest != DEFAULT_LONGEST and not numerals.widths and self.longest,
            "widths": numerals.widths and "x".join(map(str, numerals.widths)),
            "mask": self.mask,
            "simple": self.simple_percent or None,
            "nomirror": self.nomirror,
            **{name: getattr(numerals, name) for name in _SWITCHES},
        }
        return _name_of({part: _written(value) for part, value in values.items() if _is_set(value)})

    @property
    def family(self) -> str:
        """The name without its size. Configs of one family differ only in where `train` ends."""
        return replace(self, scale=None).name.replace("_stream", "")


def renamed(name: str, changes: Mapping[str, Any]) -> str:
    """A config name with some of its PARTS changed. False and None remove a part, and so does a simple share of 0.

    >>> renamed("base10_mul_stream_5x5_simple50", {"base": 100, "simple": 0, "reverse": True, "longest": None})
    'base100_mul_stream_5x5_rev'
    """
    parts = _parts_in(CorpusConfig.parse(name).name)
    if changes.get("longest") and changes.get("widths"):
        raise InputError("widths replaces longest; give only one of them")
    for part, value in changes.items():
        part, value = ("stream", True) if (part, value) == ("scale", "stream") else (part, value)
        parts.pop(part, None)
        if _is_set(value) and (part, value) != ("simple", 0):
            parts = {other: text for other, text in parts.items() if PARTS[other][0] != PARTS[part][0]}
            parts[part] = _written(value)
    return _name_of(parts)


def _is_set(value: Any) -> bool:
    return value is not None and value is not False


def _written(value: Any) -> str:
    return "" if value is True else str(value)


def _name_of(parts: Mapping[str, str]) -> str:
    by_slot = {slot: start + parts[part] for part, (slot, start, _) in PARTS.items() if part in parts}
    return "_".join(by_slot.values())


def _parts_in(name: str) -> dict[str, str]:
    """The value of each well-formed part."""
    return {
        part: word.removeprefix(start)
        for word in name.split("_")
        for part, (_, start, accepts) in PARTS.items()
        if word.startswith(start) and accepts(word.removeprefix(start))
    }


def _unknown(name: str) -> InputError:
    """It offers the name's well-formed parts in their right order, with the nearest spelling of the others."""
    if re.search(r"\.\w+$|/", name):
        return InputError(f"{name!r} is not a config name; for a file of problems, use --train_file")
    examples = [*(f"base{base}" for base in BASES), *EXAMPLES, "stream", "nomirror"]
    examples += [PARTS[switch][1] for switch in _SWITCHES]
    parts = {"base": "10", "operation": "add", "scale": "13"}
    for word in re.findall("[a-z0-9]+", name.lower()):
        number = str(int([5, *re.findall("[0-9]{1,6}", word)][-1]))
        close = nearest(word, [*examples, *(stem + number for stem in ("2p", "d", "simple"))])
        parts |= _parts_in(word) or _parts_in(close or "")
    return InputError(f"unknown config {name!r}{suggestion(name, [_name_of(parts)]) or '.'} The form is {_GRAMMAR}")
