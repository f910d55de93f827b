"""What a position scheme that goes by place value adds to a tree whose rows share no tokens."""

import torch
from torch import Tensor

from numeral_arith.trainer_scripts.fast.tree.token_tree import TokenTree
from numeral_arith.trainer_scripts.models.positions.layout import Layout
from numeral_arith.trainer_scripts.models.positions.local import Local
from numeral_arith.trainer_scripts.models.positions.place_bias import PlaceBias
from numeral_arith.trainer_scripts.models.positions.place_model import PlaceModelForCausalLM


def embeddings_and_biases(model: PlaceModelForCausalLM, tree: TokenTree) -> tuple[Tensor, Tensor | None]:
    """A vector for each token, and any biases by token, position of the key and head."""
    rows, positions = tree.nodes.rows, tree.nodes.positions
    ids = torch.full_like(tree.paths, model.config.eos_token_id).index_put_((rows, positions), tree.ids)
    layout = Layout.of(ids, torch.zeros_like(ids, dtype=torch.bool), model.alphabet)
    embeddings = model.scheme.embeddings(layout).flatten(0, 1).index_select(0, rows * ids.shape[1] + positions)
    if not isinstance(model.scheme, PlaceBias | Local):
        return embeddings, None
    queries = layout.map(lambda values: values[rows, positions, None])
    keys = layout.map(lambda values: values.index_select(0, rows))
    return embeddings, model.scheme.attention_bias(queries, keys).mT.contiguous()
