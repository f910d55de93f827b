"""`place_bias`: each head learns a bias on where a key stands relative to its query. It may attend to any token.

Every pair of tokens falls into a bucket, by five things that each have few values, so a longer problem brings no new
bucket. A bucket's bias is the sum of three small tables, and all blocks share it.

| Axis | Values |
|---|---|
| role | The query is in the prompt, or in the first, second or a later number of its step |
| source | The key is in this operand, or in the output this many numbers back; or it is the latest or another symbol |
| place | The key's place minus the query's |
| rank | For an operand's token, its distance from that operand's highest, minus the query's step |
| turn | For an operand's token, that operand's index minus the query's step |

The last two let step k of a scratchpad find the multiplier's k-th token, or the next operand of a sum.
"""

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from numeral_arith.trainer_scripts.models.positions.layout import Layout
from numeral_arith.trainer_scripts.models.positions.place_scheme import PlaceScheme

ROLES = 4
# The sources, in this order. The last of the numbers and of the operands stands for all further ones.
NUMBERS_BACK, OPERANDS, SYMBOLS = 5, 8, 2
SOURCES = NUMBERS_BACK + OPERANDS + SYMBOLS
OTHER_SYMBOL, OPENER = SOURCES - 2, SOURCES - 1
# Differences beyond these ranges count as their ends.
PLACES, RANKS, TURNS = range(-3, 4), range(-1, 3), range(-1, 3)
# Adam moves a weight by about its rate in a step, and a bias must reach tens to shut out hundreds of keys.
GAIN = 10.0


class PlaceBias(PlaceScheme):
    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.roles = nn.Embedding(ROLES, config.hidden_size)
        shared = (config.num_attention_heads, ROLES)
        self.place_bias = nn.Parameter(torch.randn(*shared, SOURCES, len(PLACES), 1, 1) / GAIN)
        self.rank_bias = nn.Parameter(torch.zeros(*shared, SOURCES, 1, len(RANKS), 1))
        self.turn_bias = nn.Parameter(torch.zeros(*shared, 1, 1, 1, len(TURNS)))

    def embeddings(self, layout: Layout) -> Tensor:
        return self.roles(roles_of(layout))

    def table(self) -> Tensor:
        """The bias by head, role, source, place, rank and turn."""
        is_operand = is_among_operands(torch.arange(SOURCES, device=self.place_bias.device))[:, None, None, None]
        return GAIN * (self.place_bias + (self.rank_bias + self.turn_bias) * is_operand)

    def attention_bias(self, queries: Layout, keys: Layout) -> Tensor:
        return self.look_up(self.table(), queries, keys)

    @staticmethod
    def look_up(table: Tensor, queries: Layout, keys: Layout) -> Tensor:
        return biases_in(table, buckets_of(queries, keys), queries.sees(keys))


def buckets_of(queries: Layout, keys: Layout) -> Tensor:
    buckets = roles_of(queries) * SOURCES + sources_of(queries, keys)
    for values, differences in (
        (PLACES, keys.place - queries.place),
        (RANKS, keys.rank - queries.step),
        (TURNS, keys.number - queries.step),
    ):
        buckets = buckets * len(values) + (differences.clamp(values[0], values[-1]) - values[0])
    return buckets


def biases_in(table: Tensor, buckets: Tensor, is_seen: Tensor) -> Tensor:
    """Each head's entry for each bucket, with the heads second. A key that is not seen gets minus infinity."""
    biases = nn.functional.pad(table.flatten(1), (0, 1), value=-torch.inf)
    buckets = torch.where(is_seen, buckets, biases.shape[1] - 1).long()
    found = biases.gather(1, buckets.flatten().expand(len(biases), -1))
    return found.view(-1, *buckets.shape).transpose(0, 1)


def sources_of(queries: Layout, keys: Layout) -> Tensor:
    back = (queries.number - keys.number).clamp(0, NUMBERS_BACK - 1)
    otherwise = torch.where(keys.place < 0, OTHER_SYMBOL, NUMBERS_BACK + keys.number.clamp(max=OPERANDS - 1))
    sources = torch.where(keys.is_output & (keys.place >= 0), back, otherwise)
    return torch.where(keys.index == queries.opener, OPENER, sources)


def is_among_operands(sources: Tensor) -> Tensor:
    return (sources >= NUMBERS_BACK) & (sources < NUMBERS_BACK + OPERANDS)


def roles_of(layout: Layout) -> Tensor:
    return (layout.is_output + layout.slot).clamp(max=ROLES - 1)
