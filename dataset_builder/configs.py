"""Config names, such as `base1000_mul_2p19` or `base10_mul_stream_5x5_simple50_rev`, and what they mean."""

import re
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.numerals.grouped import BASES, NumeralFormat
from numeral_arith.dataset_builder.tasks.columns import OPERATIONS, Operation
from numeral_arith.errors import InputError, nearest

# A stored training split has at most 2^24 rows. A stream has no limit.
MAX_SCALE = 24
DEFAULT_LONGEST = 10
PAPER_CONFIGS = tuple(
    f"base{base}_{operation}_2p{scale}" for base, operation, scale in product(BASES, ("add", "mul"), range(13, 20))
)

_NUMBER = "(?:0|[1-9][0-9]{0,5})"
_PARTS = (
    f"base(?P<base>{'|'.join(map(str, BASES))})",
    f"(?P<operation>{'|'.join(OPERATIONS)})",
    f"2p(?P<scale>{_NUMBER})|stream",
    f"d(?P<longest>{_NUMBER})|(?P<a_width>{_NUMBER})x(?P<b_width>{_NUMBER})",
    "mask(?P<mask>[0d]+)",
    f"simple(?P<simple>{_NUMBER})",
    "(?P<nomirror>nomirror)",
    "(?P<left>left)",
    "(?P<rev>rev)",
)
_NAME = re.compile("_".join(f"(?:{part})" for part in _PARTS[:3]) + "".join(f"(?:_(?:{part}))?" for part in _PARTS[3:]))
_GRAMMAR = "base{10,100,1000}_{add,sub,mul}_{2pK,stream}[_d5|_5x5][_maskd000d][_simple50][_nomirror][_left][_rev]"


@dataclass(frozen=True)
class CorpusConfig:
    """A parsed config name. `scale` is the base-2 logarithm of the training rows, or None for a stream.

    >>> config = CorpusConfig.parse("base100_sub_2p13_d5_rev")
    >>> config.numerals.base, config.operation.symbol, config.train_rows, config.longest, config.numerals.reverse
    (100, '-', 8192, 5, True)
    """

    numerals: NumeralFormat
    operation: Operation
    scale: int | None
    longest: int = DEFAULT_LONGEST
    mask: str | None = None
    simple_percent: int = 0
    nomirror: bool = False

    @classmethod
    def parse(cls, name: str) -> "CorpusConfig":
        match = _NAME.fullmatch(name)
        if match is None:
            raise InputError(f"unknown config {name!r}; did you mean {_repaired(name)!r}? The form is {_GRAMMAR}")
        widths = (int(match["a_width"]), int(match["b_width"])) if match["a_width"] else None
        return cls(
            NumeralFormat(int(match["base"]), bool(match["left"]), bool(match["rev"]), widths),
            OPERATIONS[match["operation"]],
            int(match["scale"]) if match["scale"] else None,
            max(widths) if widths else int(match["longest"] or DEFAULT_LONGEST),
            match["mask"],
            int(match["simple"] or 0),
            bool(match["nomirror"]),
        )

    def __post_init__(self) -> None:
        widths = self.numerals.widths
        fault = None
        if self.scale is not None and self.scale > MAX_SCALE:
            fault = f"the largest size is 2p{MAX_SCALE}; `stream` has no limit"
        elif self.longest > MAX_DIGITS or min(widths or [self.longest]) < 1:
            fault = f"operands have 1 to {MAX_DIGITS} digits"
        elif widths is None and (self.mask or self.simple_percent):
            fault = "masks and simple samples need fixed widths, such as _5x5"
        elif widths and self.mask and (len(self.mask) != widths[1] or "d" not in self.mask):
            fault = f"the mask needs {widths[1]} characters and a d, such as _mask{'d'.zfill(widths[1])}"
        elif self.simple_percent > 100:
            fault = "the simple share is a percentage, so at most _simple100"
        if fault:
            raise InputError(f"config {self.name!r} is impossible: {fault}")

    def without_effect(self) -> list[str]:
        """A sentence for each part of the name that changes nothing."""
        if self.numerals.left and self.numerals.base == 10:
            return ["_left has no effect in base 10, where each token is one digit"]
        if self.numerals.left and self.numerals.widths:
            return ["_left has no effect with fixed widths, which pad each number to whole tokens"]
        return []

    @property
    def train_rows(self) -> int | None:
        return None if self.scale is None else 2**self.scale

    @property
    def name(self) -> str:
        widths = self.numerals.widths
        parts = [
            f"base{self.numerals.base}",
            self.operation.name,
            "stream" if self.scale is None else f"2p{self.scale}",
            f"{widths[0]}x{widths[1]}" if widths else self.longest != DEFAULT_LONGEST and f"d{self.longest}",
            self.mask and f"mask{self.mask}",
            self.simple_percent and f"simple{self.simple_percent}",
            self.nomirror and "nomirror",
            self.numerals.left and "left",
            self.numerals.reverse and "rev",
        ]
        return "_".join(str(part) for part in parts if part)

    @property
    def family(self) -> str:
        """The name without its size. Configs of one family differ only in where `train` ends."""
        return replace(self, scale=None).name.replace("_stream", "")


# The parts of a name that a study can vary. Each gives its slot in the name, and how a value is written there.
NAME_PARTS = {
    "base": (0, "base{}"),
    "operation": (1, "{}"),
    "scale": (2, "2p{}"),
    "longest": (3, "d{}"),
    "widths": (3, "{}"),
    "mask": (4, "mask{}"),
    "simple": (5, "simple{}"),
    "nomirror": (6, "nomirror"),
    "left": (7, "left"),
    "reverse": (8, "rev"),
}


def renamed(name: str, changes: dict[str, Any]) -> str:
    """A config name with some of NAME_PARTS changed. False, 0 and None remove a part.

    >>> renamed("base10_mul_stream_5x5_simple50", {"base": 100, "simple": 0, "reverse": True})
    'base100_mul_stream_5x5_rev'
    """
    words = {_slot_of(word): word for word in CorpusConfig.parse(name).name.split("_")}
    for part, value in changes.items():
        slot, pattern = NAME_PARTS[part]
        words[slot] = pattern.format(value) if value else ""
    return "_".join(words[slot] for slot in range(len(_PARTS)) if words.get(slot))


def _slot_of(word: str) -> int | None:
    return next((slot for slot, part in enumerate(_PARTS) if re.fullmatch(part, word)), None)


def _repaired(name: str) -> str:
    """A valid name like `name`: its well-formed parts in their right order, and the nearest spelling of the rest."""
    examples = [*(f"base{base}" for base in BASES), *OPERATIONS, "stream", "nomirror", "left", "rev"]
    chosen = {0: "base10", 1: "add", 2: "2p13"}
    for word in re.findall("[a-z0-9]+", name.lower()):
        numbers = [str(int(number)) for number in re.findall("[0-9]{1,6}", word)] or ["5"]
        for candidate in (word, nearest(word, [*examples, *(stem + numbers[-1] for stem in ("2p", "d", "simple"))])):
            if (slot := _slot_of(candidate)) is not None:
                chosen[slot] = candidate
                break
    return "_".join(chosen[slot] for slot in sorted(chosen))
