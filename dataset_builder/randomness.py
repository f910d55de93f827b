"""Counter-based random numbers and permutations.

Every value is a pure function of a key and an index, in wrapping 64-bit arithmetic. So rows are the same on every
machine and library version (NumPy's generators promise no such thing), and any row costs the same to reach.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

# Indices stay below this, although the largest cells hold more pairs.
MAX_INDEX = 2**62
_ROUNDS = 6
_PRIME = 2**61 - 1


def make_key(*parts: object) -> int:
    """A 64-bit key. Different parts give unrelated streams."""
    return int.from_bytes(hashlib.sha256("/".join(map(str, parts)).encode()).digest()[:8], "little")


def hashed(key: int, *columns: Ints) -> NDArray[np.uint64]:
    """Hash the columns row by row, with SplitMix64's mixing function."""
    state = np.full(1, key, np.uint64)
    for column in columns:
        if column.dtype == object:
            # This leaves every operand that fits int64 as it is.
            column = column % _PRIME
        state = state + column.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return state


def uniform(key: int, bound: int, *columns: Ints) -> Ints:
    """One integer in [0, bound) for each row of the columns."""
    return (hashed(key, *columns) % np.uint64(bound)).astype(np.int64)


@dataclass(frozen=True)
class PairShuffle:
    """A random order of all pairs in range(rows) x range(columns), which is never held in memory.

    It is a Feistel network: each half-round adds a hash of one coordinate to the other, which can be undone. Distinct
    indices therefore give distinct pairs, and splits cut from disjoint index ranges cannot overlap.

    >>> x, y = PairShuffle(key=1, rows=2, columns=3).pairs(np.arange(6))
    >>> sorted(zip(x.tolist(), y.tolist()))
    [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)]
    """

    key: int
    rows: int
    columns: int

    @property
    def size(self) -> int:
        return min(self.rows * self.columns, MAX_INDEX)

    def pairs(self, indices: Ints) -> tuple[Ints, Ints]:
        x, y = np.divmod(indices, self.columns)
        for turn in range(_ROUNDS):
            x = (x + uniform(make_key(self.key, turn, "x"), self.rows, y)) % self.rows
            y = (y + uniform(make_key(self.key, turn, "y"), self.columns, x)) % self.columns
        return x, y

    def indices(self, x: Ints, y: Ints) -> Ints:
        """The inverse of `pairs`. A pair that lies past MAX_INDEX gets MAX_INDEX."""
        for turn in reversed(range(_ROUNDS)):
            y = (y - uniform(make_key(self.key, turn, "y"), self.columns, x)) % self.columns
            x = (x - uniform(make_key(self.key, turn, "x"), self.rows, y)) % self.rows
        return np.minimum(np.minimum(x, MAX_INDEX // self.columns + 1) * self.columns + y, MAX_INDEX)


def shuffled_index(key: int, rows: int, columns: int, index: int) -> int:
    """`PairShuffle` for one index and Python's integers: a permutation of range(rows x columns), however large.

    >>> sorted(shuffled_index(1, 2, 3, index) for index in range(6))
    [0, 1, 2, 3, 4, 5]
    """
    size = max(rows, columns).bit_length() // 8 + 9

    def draw(turn: int, value: int) -> int:
        return int.from_bytes(hashlib.shake_128(b"%d/%d/%b" % (key, turn, value.to_bytes(size))).digest(size))

    x, y = divmod(index, columns)
    for turn in range(0, _ROUNDS, 2):
        x = (x + draw(turn, y)) % rows
        y = (y + draw(turn + 1, x)) % columns
    return x * columns + y
