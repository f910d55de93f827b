"""Operand pairs, before any choice of how to write them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from numeral_arith.dataset_builder.digits import MAX_DIGITS, digit_counts, to_decimals
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.dataset_builder.tasks.columns import OPERATIONS, Operation
from numeral_arith.errors import InputError

_PROBLEM = re.compile(r"\s*([0-9]+)\s*([-+*x])\s*([0-9]+)\s*(?:=\s*)?")


@dataclass(frozen=True)
class Problems:
    a: Ints
    b: Ints

    def __len__(self) -> int:
        return len(self.a)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Problems":
        return Problems(self.a[rows], self.b[rows])

    @classmethod
    def join(cls, parts: Sequence["Problems"]) -> "Problems":
        return cls(np.concatenate([part.a for part in parts]), np.concatenate([part.b for part in parts]))

    def columns(self, operation: Operation) -> dict[str, pa.Array]:
        """The columns that every table of problems starts with. Numbers are strings, since products overflow."""
        return {
            "a": pa.array(self.a).cast(pa.string()),
            "b": pa.array(self.b).cast(pa.string()),
            "answer": to_decimals(*operation.apply(self.a, self.b)),
            "a_digits": pa.array(digit_counts(self.a), pa.int32()),
            "b_digits": pa.array(digit_counts(self.b), pa.int32()),
        }


def parse_problems(texts: Iterable[str], operation: Operation) -> Problems:
    """Read problems such as `12+23`, `12 * 23 =` or `12x23`, all of one operation.

    >>> parse_problems(["12 + 023="], OPERATIONS["add"])
    Problems(a=array([12]), b=array([23]))
    """
    pairs = []
    for text in texts:
        shown = repr(text if len(text) <= 60 else text[:57] + "...")
        match = _PROBLEM.fullmatch(text)
        if match is None:
            raise InputError(f"cannot read {shown}; write two whole numbers without signs, as 12{operation.symbol}23")
        symbol = match[2].replace("x", "*")
        if symbol != operation.symbol:
            asked = next(other.noun for other in OPERATIONS.values() if other.symbol == symbol)
            raise InputError(f"{shown} is {asked}, but this model learnt {operation.noun}, as 12{operation.symbol}23")
        operands = [operand.lstrip("0") or "0" for operand in (match[1], match[3])]
        if max(map(len, operands)) > MAX_DIGITS:
            raise InputError(f"{shown} is too long: an operand has at most {MAX_DIGITS} digits")
        pairs.append([int(operand) for operand in operands])
    a, b = np.array(pairs, np.int64).reshape(-1, 2).T
    return Problems(a, b)
