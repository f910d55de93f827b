"""Lay rows end to end in short packs, which a stock model keeps apart.

Transformers isolates the rows of a pack only if position ids restart, no attention mask is passed and the cache is off;
`forward.py` sees to the last two. Attention costs the square of a pack's length, so packs are about as short as the
longest row. A row's EOS is a label but never an input.
"""

import numpy as np

from numeral_arith.dataset_builder.numerals.rows import IGNORE, Rows
from numeral_arith.dataset_builder.randomness import Ints

# A pack's mask takes memory by the square of its length, and a row by itself needs none.
LONGEST_PACKED = 256
_LEAST_SHARED, _SHARING_ROOM = 16, 160


def pack(rows: Rows, pad_id: int, shared: int = 0) -> dict[str, Ints]:
    """The first row's first `shared` tokens stand once at the start of each pack, for all rows that open with them."""
    opens_so = (rows.ids[:, :shared] == rows.ids[0, :shared]).all(axis=1) & (rows.prompt_lengths > shared)
    skipped = shared * opens_so
    lengths = rows.lengths - 1 - skipped
    # Without some room to spare, the packs fill badly.
    width = _width_to_share(lengths, shared) if shared else vector_friendly(int(lengths.max()) + 4)
    starts, count = _place(lengths, width - shared)
    starts += shared * (starts // (width - shared) + 1)
    row, offset = np.nonzero(np.arange(rows.ids.shape[1]) < lengths[:, None])
    slots, position = starts[row] + offset, skipped[row] + offset
    # Each padding token restarts at position 0, so it attends to nothing else.
    packed = np.empty((4, count * width), np.int64)
    packed[:] = [[pad_id], [0], [IGNORE], [0]]
    packed[0, slots] = rows.ids[row, position]
    packed[1, slots] = position
    packed[2, slots] = np.where(position + 1 >= rows.prompt_lengths[row], rows.ids[row, position + 1], IGNORE)
    packed[3, slots] = row
    names = ("input_ids", "position_ids", "shift_labels", "row_of")
    arrays = dict(zip(names, packed.reshape(4, count, width), strict=True))
    if shared:
        arrays["input_ids"][:, :shared], arrays["position_ids"][:, :shared] = rows.ids[0, :shared], np.arange(shared)
        # For each token, the slot at which its own row starts, and how many of the first slots it sees besides.
        seen = np.zeros((2, count * width), np.int64)
        seen[:, slots] = starts[row] % width, skipped[row]
        arrays["row_start"], arrays["opening"] = seen.reshape(2, count, width)
    return arrays


def shared_opening(rows: Rows) -> int:
    """How many tokens several prompts share with the first, such as a chat template's, if that is worth sharing."""
    is_same = (rows.ids == rows.ids[0]) & (np.arange(rows.ids.shape[1]) < rows.prompt_lengths[:, None] - 1)
    shared = np.cumprod(is_same, axis=1).sum(axis=1)
    shared = shared[shared >= _LEAST_SHARED]
    return int(shared.min()) if len(shared) > len(rows) / 2 and len(shared) > 1 else 0


def _width_to_share(lengths: Ints, shared: int) -> int:
    """Of the widths at which a few packs could hold the rows, the one that leaves the fewest slots in all."""
    least = shared + max(int(lengths.max()), min(int(lengths.sum()), _SHARING_ROOM))
    widths = range(vector_friendly(least), vector_friendly(least + _SHARING_ROOM), 16)
    return min(widths, key=lambda width: width * _place(lengths, width - shared)[1])


def vector_friendly(length: int) -> int:
    """Round up to a multiple of 16. The CPU attention kernel takes whatever is left over one number at a time."""
    return length + -length % 16


def _place(lengths: Ints, width: int) -> tuple[Ints, int]:
    """Each row's first slot, and the number of packs.

    A pack takes the longest row left, then the rows that come closest to filling it. That is a subset sum, solved with
    the bits of an integer: bit n of `reach` says that some rows add up to n.
    """
    waiting: dict[int, list[int]] = {}
    for row in np.argsort(-lengths, kind="stable").tolist():
        waiting.setdefault(int(lengths[row]), []).append(row)
    starts, count = np.empty_like(lengths), 0

    def take(length: int, slot: int) -> None:
        starts[waiting[length].pop()] = slot
        if not waiting[length]:
            del waiting[length]

    while waiting:
        longest = next(iter(waiting))
        take(longest, count * width)
        room = width - longest
        tried, reach = [], 1
        for length in (size for size, rows in waiting.items() for _ in range(min(len(rows), room // size))):
            tried.append((length, reach))
            reach = (reach | reach << length) & ((2 << room) - 1)
            if reach >> room:
                break
        filled = reach.bit_length() - 1
        for length, reached_without in reversed(tried):
            if not reached_without >> filled & 1:
                filled -= length
                take(length, count * width + longest + filled)
        count += 1
    return starts, count
