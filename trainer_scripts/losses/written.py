"""A loss is a module that takes the `Written` tokens and their rows, and gives its mean over those tokens."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from numeral_arith.trainer_scripts.plain.passes import sent


@dataclass(frozen=True)
class Written:
    """An entry for each token that the model is to write, in the order of `rows.ids[rows.is_answer]`."""

    logits: Tensor
    targets: Tensor
    # The outputs of the blocks that the loss names in its `layers`.
    states: dict[int, Tensor]

    def tensor(self, array: np.ndarray) -> Tensor:
        return sent(array, self.logits.device)
