"""The losses that a run's settings ask for."""

from collections.abc import Sequence

from torch import nn
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.numerals import Numerals
from numeral_arith.trainer_scripts.losses.columns import ColumnLosses
from numeral_arith.trainer_scripts.losses.number_tokens import NumberTokenLoss
from numeral_arith.trainer_scripts.losses.own_loss import OwnLoss
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.own_parts import Part


def losses_of(
    settings: RunSettings, model: PreTrainedModel, numerals: Numerals, parts: Sequence[Part]
) -> dict[str, nn.Module]:
    """By the names under which checkpoints hold their weights."""
    losses: dict[str, nn.Module] = {}
    if weight := settings.steps.number_token_loss:
        losses["number_token_loss"] = NumberTokenLoss(numerals.vocabulary, weight)
    if numerals.widths and settings.multiplication.losses:
        losses["column_losses"] = ColumnLosses(model, numerals.widths, settings.multiplication)
    for index, part in enumerate(part for part in parts if part.setting == "loss"):
        losses[f"own_loss_{index}"] = loss = OwnLoss(part, model, numerals)
        if settings.model.use_peft and list(loss.parameters()):
            raise part.fault("has weights, which --use_peft would not train")
    return losses
