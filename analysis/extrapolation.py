"""What a model does with operands longer than any it has seen (Tables 2 and 3 of the numeral-systems paper).

Tokens are groups of digits from the right. Let the larger operand have e tokens more than the longest in training, and
split it there into a head and a tail of e tokens. The paper's models often add the other operand to the head:

| Pattern       | The tail and the other operand | Output                                           |
|---------------|--------------------------------|--------------------------------------------------|
| truncated     | make no carry                  | head + other                                     |
| carry success | make a carry                   | head + other + 1                                 |
| carry failure | make a carry                   | head + other                                     |
| misaligned    | either                         | head + other, and then the tail's own sum        |
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

PATTERNS = ("correct", "truncated", "carry success", "carry failure", "misaligned", "other", "invalid")
# In base 1000, eleven digits are more than ten, but still four tokens.
SCOPES = ("new digit length", "new token length", "both operands of new token length")
PRODUCT_MEASURES = ("right_length", "leading_tokens", "trailing_tokens")
_SCHEMA = pa.schema(
    [("scope", pa.string()), ("pattern", pa.string()), ("right_length", pa.bool_())]
    + [(name, pa.int32()) for name in PRODUCT_MEASURES[1:]]
)


@dataclass(frozen=True)
class TrainedRange:
    """The longest operand that a model has seen, in digits, and the digits in one of its tokens."""

    digits: int
    token_digits: int

    def extra_tokens(self, number: str) -> int:
        size = self.token_digits
        return -(-len(number) // size) + -self.digits // size

    def scope(self, a: str, b: str) -> str | None:
        """One of SCOPES, or None for a problem of a trained length."""
        if max(len(a), len(b)) <= self.digits:
            return None
        return SCOPES[(self.extra_tokens(a) > 0) + (self.extra_tokens(b) > 0)]

    def addition_pattern(self, a: str, b: str, output: str) -> str:
        """The pattern of a wrong sum.

        >>> TrainedRange(10, 1).addition_pattern("39682995318", "2", "3968299534")
        'carry success'
        """
        if self.scope(a, b) != SCOPES[1]:
            return "other"
        small, large = sorted((int(a), int(b)))
        unit = 10 ** (self.token_digits * max(self.extra_tokens(a), self.extra_tokens(b)))
        head, tail = divmod(large, unit)
        carry = tail + small % unit >= unit
        if output == str(head + small):
            return "carry failure" if carry else "truncated"
        if carry and output == str(head + small + 1):
            return "carry success"
        return "misaligned" if output == str((head + small) * unit + (tail + small) % unit) else "other"

    def tokens(self, number: str) -> list[str]:
        size = self.token_digits
        return [number[max(0, end - size) : end] for end in range(len(number), 0, -size)][::-1]

    def shown(self, number: str) -> str:
        """A number as the paper prints it: in tokens, with a comma where the trained length ends.

        >>> TrainedRange(10, 3).shown("2929747175022")
        '2 929 747 175, 022'
        """
        tokens, space = self.tokens(number), " " * (self.token_digits > 1)
        seen = len(tokens) - max(0, self.extra_tokens(number))
        return f",{space}".join(space.join(part) for part in (tokens[:seen], tokens[seen:]) if part)

    def label(self, table: pa.Table, operations: Sequence[str]) -> pa.Table:
        """Add `scope`, `pattern` and PRODUCT_MEASURES to a table of scored answers. Trained lengths get nulls."""
        columns = (table[name].to_pylist() for name in ("a", "b", "answer", "prediction", "exact_match"))
        rows = [self._label(*row) for row in zip(operations, *columns, strict=True)]
        for index, field in enumerate(_SCHEMA):
            table = table.append_column(field, pa.array([row[index] for row in rows], field.type))
        return table

    def _label(self, operation: str, a: str, b: str, answer: str, output: str | None, exact: bool) -> tuple[Any, ...]:
        scope = self.scope(a, b)
        if scope is None:
            return (None,) * len(_SCHEMA)
        pattern = "invalid" if output is None else "correct" if exact else "other"
        if output and pattern == "other" and operation == "add":
            pattern = self.addition_pattern(a, b, output)
        if operation != "mul":
            return scope, pattern, None, None, None
        written, truth = self.tokens(output or ""), self.tokens(answer)
        return (
            scope,
            pattern,
            len(output or "") == len(answer),
            _shared(written, truth),
            _shared(written[::-1], truth[::-1]),
        )


class PatternTally:
    """Running totals over labelled tables."""

    def __init__(self) -> None:
        self._sums: dict[str, Counter[str]] = {scope: Counter() for scope in SCOPES}

    def add(self, labelled: pa.Table) -> None:
        for scope, sums in self._sums.items():
            rows = labelled.select(_SCHEMA.names).filter(pc.equal(labelled["scope"], scope))
            sums.update(rows["pattern"].to_pylist(), rows=len(rows), products=pc.count(rows["right_length"]).as_py())
            sums.update({name: pc.sum(rows[name]).as_py() or 0 for name in PRODUCT_MEASURES})

    def rates(self) -> list[dict[str, Any]]:
        """For each scope that occurs: its rows, each pattern's share and, for products, their measures' means."""
        return [
            {"scope": scope, "rows": sums["rows"]}
            | {pattern: sums[pattern] / sums["rows"] for pattern in PATTERNS}
            | {name: sums[name] / sums["products"] for name in PRODUCT_MEASURES if sums["products"]}
            for scope, sums in self._sums.items()
            if sums["rows"]
        ]


def pattern_rates(labelled: pa.Table) -> list[dict[str, Any]]:
    tally = PatternTally()
    tally.add(labelled)
    return tally.rates()


def _shared(first: Sequence[str], second: Sequence[str]) -> int:
    """How many tokens agree before the first that differs."""
    differing = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))
