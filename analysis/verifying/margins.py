"""How near a model comes to a wrong token, and what it costs to find that out."""

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.machine import without_mask_advice
from numeral_arith.trainer_scripts.models.families import check_positions
from numeral_arith.trainer_scripts.plain.batching import in_batches, rows_that_fit
from numeral_arith.trainer_scripts.plain.teacher_forcing import evaluating, on_device

# On a CPU, a batch that stays in the cache is fastest.
_CPU_TOKENS, _GPU_TOKENS = 2**11, 2**15
# Rough seconds on one core: for a problem, for a weight and a token, and for a head and a pair of tokens.
_A_PROBLEM, _A_WEIGHT, _A_PAIR = 1e-4, 4e-11, 1e-8


def least_margins(model: PreTrainedModel, rows: Rows) -> tuple[NDArray[np.float32], Ints]:
    """Each row's least margin, and which token of its output has it.

    A margin is by how much the true token's logit leads all others, given the true tokens before it. Greedy decoding
    writes the true output if every margin is positive.
    """
    check_positions(model.config, rows.lengths.max() - 1)
    margins = np.full(rows.ids.shape, np.inf, np.float32)

    def measure(batch: Ints) -> None:
        width = rows.lengths[batch].max()
        ids, is_answer = rows.ids[batch, :width], rows[batch].is_answer[:, :width]
        # What follows the end of a row cannot reach it, so any token will do there.
        logits = model(input_ids=on_device(ids[:, :-1].clip(0), model).long(), use_cache=False).logits
        logits = logits[on_device(is_answer[:, 1:], model)].float()
        truths = on_device(ids[is_answer], model).long()[:, None]
        leads = logits.gather(1, truths)[:, 0] - logits.scatter(1, truths, -torch.inf).amax(dim=1)
        row, position = np.nonzero(is_answer)
        margins[batch[row], position] = leads.nan_to_num(nan=-torch.inf).cpu()

    longest, tokens = rows.ids.shape[1], _CPU_TOKENS if model.device.type == "cpu" else _GPU_TOKENS
    size = min(max(1, tokens // longest), rows_that_fit(model, longest, longest**2, longest))
    with evaluating(model), without_mask_advice():
        in_batches(measure, np.argsort(rows.lengths, kind="stable"), size)
    return margins.min(axis=1), margins.argmin(axis=1) - rows.prompt_lengths


def estimated_seconds(model: PreTrainedModel, rows: Rows) -> float:
    """For the margin of one such row. It goes by the model's shape and never by a clock, so that a search repeats."""
    config = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 0) * getattr(config, "num_hidden_layers", 1)
    weights = sum(parameter.numel() for parameter in model.parameters())
    return float(_A_PROBLEM + _A_WEIGHT * weights * rows.lengths.mean() + _A_PAIR * heads * (rows.lengths**2).mean())
