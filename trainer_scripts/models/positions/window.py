"""`window`: the bias of `place_bias`, and no attention at all beyond the next place on either side.

That builds in that a digit depends only on its neighbours. A token sees:

- the tokens within one place of its own, in every operand and in the last few numbers of the output;
- the latest symbol, which gives a number's sign;
- two tokens of each operand whatever their place: its highest two, or in step k of a scratchpad, the k-th and the next.

So what a token sees does not grow with the length, and `fast/window_steps.py` decodes in linear time.
"""

import torch
from torch import Tensor

from numeral_arith.trainer_scripts.models.positions.layout import Layout
from numeral_arith.trainer_scripts.models.positions.place_bias import (
    NUMBERS_BACK,
    OPENER,
    PLACES,
    RANKS,
    SOURCES,
    PlaceBias,
    is_among_operands,
)

NEAR_PLACES, NEAR_RANKS, NEAR_NUMBERS = range(-1, 2), range(2), range(NUMBERS_BACK - 1)


class Window(PlaceBias):
    def table(self) -> Tensor:
        table = super().table()

        def among(values: range, near: range) -> Tensor:
            return torch.tensor([value in near for value in values], device=table.device)

        sources = torch.arange(SOURCES, device=table.device)[:, None, None]
        is_near, is_operand = among(PLACES, NEAR_PLACES)[:, None], is_among_operands(sources)
        is_seen = (sources == OPENER) | (is_near & (is_operand | (sources <= NEAR_NUMBERS[-1])))
        is_seen = is_seen | (is_operand & among(RANKS, NEAR_RANKS))
        return table.masked_fill(~is_seen[..., None], -torch.inf)

    @staticmethod
    def far_ranks(queries: Layout) -> Tensor:
        """The ranks at which an operand's token may be seen whatever its place."""
        return torch.cat([queries.step + rank for rank in NEAR_RANKS], dim=-1)
