"""The loss on a model's own text: its distance from the probabilities that it gave there before training.

The sampled tokens would hold it to the same place on average, but their noise harms its text and slows its arithmetic.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.trainer_scripts.losses.written import Written
from numeral_arith.trainer_scripts.plain.teacher_forcing import evaluating, on_device

# All other tokens count as one.
_LIKELIEST = 64


class EarlierSelf:
    """What the model expected at each token of some rows. No second copy of it is kept."""

    def __init__(self, model: PreTrainedModel, rows: Rows) -> None:
        self._expected: dict[bytes, tuple[Tensor, Tensor]] = {}
        with evaluating(model):
            for index in tqdm(range(len(rows)), "Reading the replay", leave=False, disable=None):
                ids = rows.ids[index, : rows.lengths[index]]
                logits = model(input_ids=on_device(ids[None, :-1], model).long(), use_cache=False).logits[0]
                logits = logits[rows.prompt_lengths[index] - 1 :].float()
                tokens = logits.topk(min(_LIKELIEST, logits.shape[1] - 1)).indices
                self._expected[ids.tobytes()] = tokens.cpu(), _log_probabilities(logits, tokens).cpu()

    def mean_loss(self, written: Written, rows: Rows, is_replayed: NDArray[np.bool_], smoothing: float) -> Tensor:
        """Over every written token: the KL divergence in the replayed rows, and the cross-entropy in the others."""
        device = written.logits.device
        replayed = torch.from_numpy(np.repeat(is_replayed, rows.lengths - rows.prompt_lengths)).to(device)
        total = functional.cross_entropy(
            written.logits[~replayed], written.targets[~replayed], label_smoothing=smoothing, reduction="sum"
        )
        keys = (rows.ids[index, : rows.lengths[index]].tobytes() for index in np.flatnonzero(is_replayed))
        tokens, before = (torch.cat(own).to(device) for own in zip(*map(self._expected.__getitem__, keys), strict=True))
        now = _log_probabilities(written.logits[replayed], tokens)
        return (total + functional.kl_div(now, before, log_target=True, reduction="sum")) / len(written.targets)


def _log_probabilities(logits: Tensor, tokens: Tensor) -> Tensor:
    """Of each of the tokens, and then of all others together."""
    others = logits.scatter(1, tokens, -torch.inf).logsumexp(dim=1, keepdim=True)
    return torch.cat([logits.gather(1, tokens), others], dim=1).log_softmax(dim=1)
