"""Packs for inference, in which neighbouring rows share the tokens that they start with.

A causal model's state at a position depends only on the tokens up to it, so a common prefix needs computing once.
Each pack is a small tree, and its mask lets a token see its ancestors.
"""

from dataclasses import dataclass

import numpy as np
import torch

from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.fast.packing import vector_friendly


@dataclass(frozen=True)
class PrefixPacks:
    input_ids: torch.Tensor
    position_ids: torch.Tensor
    # Added to the attention scores. Its shape is (packs, 1, queries, keys).
    attention_mask: torch.Tensor
    # For each row and position, the index of its token in the flattened packs.
    slots: Ints


def pack_prefixes(rows: Rows) -> PrefixPacks:
    """Pack the rows, without their EOS, in the order given. Sorting them first makes the packs fewer."""
    lengths = rows.lengths - 1
    longest = int(lengths.max())
    ids, positions = rows.ids[:, :longest], np.arange(longest)
    width = vector_friendly(max(64, 2 * longest))
    shared = np.zeros(len(rows), np.int64)
    shared[1:] = np.minimum(np.cumprod(ids[1:] == ids[:-1], axis=1).sum(axis=1), np.minimum(lengths[1:], lengths[:-1]))

    # Where each row's own tokens start. A row that opens a pack shares nothing.
    starts, used = np.empty_like(shared), 0
    for row, (length, common) in enumerate(zip(lengths.tolist(), shared.tolist(), strict=True)):
        room = -used % width
        if length - common > room or not room:
            used, shared[row], common = used + room, 0, 0
        starts[row] = used
        used += length - common
    size = used + -used % width

    own = (positions >= shared[:, None]) & (positions < lengths[:, None])
    slots = np.maximum.accumulate(np.where(own, (starts - shared)[:, None] + positions, 0), axis=0)
    row_of, position_of = np.nonzero(own)
    filled = slots[own]
    packed = np.zeros((2, size), np.int64)
    packed[:, filled] = ids[own], position_of
    # Padding sees itself alone.
    ancestors = np.repeat(np.arange(size)[:, None], longest, axis=1)
    ancestors[filled] = np.where(positions <= position_of[:, None], slots[row_of], filled[:, None])
    mask = torch.full((size, width), -torch.inf).scatter_(1, torch.from_numpy(ancestors % width), 0.0)
    input_ids, position_ids = torch.from_numpy(packed).view(2, -1, width)
    return PrefixPacks(input_ids, position_ids, mask.view(-1, 1, width, width), slots)
