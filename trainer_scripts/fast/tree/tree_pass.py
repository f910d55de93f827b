"""A training pass over a tree of tokens."""

from collections.abc import Collection
from contextlib import ExitStack
from typing import Any

import numpy as np
from torch import nn
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.fast.forward import replace_forward
from numeral_arith.trainer_scripts.fast.tree.token_tree import Nodes, TokenTree
from numeral_arith.trainer_scripts.fast.tree.tree_model import LONGEST_ROW, TreeModel
from numeral_arith.trainer_scripts.plain.passes import Outputs, Pass, padded


class TreePass:
    def __init__(self, model: PreTrainedModel, tree_model: TreeModel, pad_id: int, for_long_rows: Pass) -> None:
        self._stock, self._tree_model = model, tree_model
        self._pad_id, self._for_long_rows = pad_id, for_long_rows

    def collate(self, rows: Rows) -> dict[str, Ints]:
        if rows.lengths.max() > LONGEST_ROW:
            return self._for_long_rows.collate(rows)
        return padded(rows, self._pad_id) | {"lengths": rows.lengths - 1}

    def run(self, model: nn.Module, batch: dict[str, Any], layers: Collection[int]) -> Outputs:
        if "lengths" not in batch:
            return self._for_long_rows.run(model, batch, layers)
        tree = TokenTree.of(batch["input_ids"].numpy(), batch["lengths"].numpy(), self._tree_model.shares_prefixes)
        queries = Nodes.of(*np.divmod(batch["wanted"].numpy(), batch["input_ids"].shape[1]))
        with ExitStack() as hooks:
            # `model` may be a wrapper, which must see the call in order to average the ranks' gradients.
            replace_forward(hooks, self._stock, lambda *_: self._tree_model(tree, queries, layers))
            return model(batch["input_ids"])
