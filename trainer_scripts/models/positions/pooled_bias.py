"""`pooled_bias`: the bias of `place_bias`, where the keys in one bucket share the weight that one key would get.

Under `place_bias`, each far token keeps a little attention, and a thousand of them drown the near ones. Here a head
attends to their mean, with the same weight however many they are. It may still attend to any token, and has to learn
that the near ones matter.
"""

import torch
from torch import Tensor

from numeral_arith.trainer_scripts.models.positions.layout import Layout
from numeral_arith.trainer_scripts.models.positions.place_bias import (
    PLACES,
    RANKS,
    SOURCES,
    TURNS,
    PlaceBias,
    biases_in,
    buckets_of,
)

# Among one query's keys, the role is the same and the source nearly settles the turn, so pools leave both out.
_POOLS = SOURCES * len(PLACES) * len(RANKS)


class PooledBias(PlaceBias):
    def attention_bias(self, queries: Layout, keys: Layout) -> Tensor:
        buckets, is_seen = buckets_of(queries, keys), queries.sees(keys)
        pools = (buckets // len(TURNS) % _POOLS).long()
        sizes = torch.zeros(*pools.shape[:-1], _POOLS, device=pools.device).scatter_add_(-1, pools, is_seen.float())
        return biases_in(self.table(), buckets, is_seen) - sizes.gather(-1, pools).clamp_(min=1).log_()[:, None]
