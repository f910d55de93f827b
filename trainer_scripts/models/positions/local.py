"""`local`: a token sees a fixed few others, and is told nothing of where it stands or how long a number is.

That builds in that a digit depends only on its own place and the one below. A token sees:

- the tokens of its own place and the next, in every operand and in the last few numbers of the output;
- any operand that is a single token, such as a multiplier of one digit;
- the latest symbol.

Each head learns a bias for each of those. So one layer can meet only so many contexts, whatever the length, and
`verify` checks them all. Its proof, in docs/proof.md, holds only as long as this file lets nothing else through.
"""

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from numeral_arith.trainer_scripts.models.positions.layout import Layout
from numeral_arith.trainer_scripts.models.positions.place_bias import (
    GAIN,
    OPENER,
    ROLES,
    SOURCES,
    biases_in,
    roles_of,
    sources_of,
)
from numeral_arith.trainer_scripts.models.positions.place_scheme import PlaceScheme
from numeral_arith.trainer_scripts.models.positions.window import NEAR_NUMBERS

# Where a key stands, from its query's place.
REACHES = SAME_PLACE, NEXT_PLACE, ELSEWHERE = range(3)


class Local(PlaceScheme):
    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.roles = nn.Embedding(ROLES, config.hidden_size)
        self.reach_bias = nn.Parameter(torch.randn(config.num_attention_heads, ROLES, SOURCES, len(REACHES)) / GAIN)

    def embeddings(self, layout: Layout) -> Tensor:
        return self.roles(roles_of(layout))

    def table(self) -> Tensor:
        """The bias by head, role, source and reach."""
        return GAIN * self.reach_bias

    def attention_bias(self, queries: Layout, keys: Layout) -> Tensor:
        return self.look_up(self.table(), queries, keys)

    @staticmethod
    def look_up(table: Tensor, queries: Layout, keys: Layout) -> Tensor:
        sources, ahead = sources_of(queries, keys), keys.place - queries.place
        is_recent = keys.is_output & (queries.number - keys.number <= NEAR_NUMBERS[-1])
        is_near = (keys.place >= 0) & (~keys.is_output | is_recent) & ((ahead == 0) | (ahead == 1))
        is_whole_operand = (keys.place == 0) & (keys.rank == 0)
        is_seen = queries.sees(keys) & (is_near | is_whole_operand | (sources == OPENER))
        reaches = torch.where(is_near, ahead, ELSEWHERE)
        return biases_in(table, (roles_of(queries) * SOURCES + sources) * len(REACHES) + reaches, is_seen)

    @staticmethod
    def far_ranks(queries: Layout) -> Tensor:
        """The ranks at which an operand's token may be seen whatever its place."""
        return torch.zeros_like(queries.step)
