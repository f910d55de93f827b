"""A user's loss: a function of the written tokens and their rows, or a module with that `forward`."""

from dataclasses import replace

from torch import Tensor, nn
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.numerals import Numerals
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.trainer_scripts.losses.written import Written
from numeral_arith.trainer_scripts.models.families import blocks
from numeral_arith.trainer_scripts.settings.own_parts import Part


class OwnLoss(nn.Module):
    def __init__(self, part: Part, model: PreTrainedModel, numerals: Numerals) -> None:
        super().__init__()
        self.part, self.own = part, part.value
        with part.blamed():
            if isinstance(part.value, type):
                part.check_subclass(nn.Module, example="torch.nn.Module, or a function")
                self.own = part.value(model.config, numerals)
            asked = list(getattr(self.own, "layers", ()))
        count = len(blocks(model)) if asked else 0
        if any(layer not in range(-count, count) for layer in asked):
            raise part.fault(f"asks for the layers {asked}, but the model's are 0 to {count - 1}")
        self._asked = {layer: layer % count for layer in asked}
        self.layers = tuple(self._asked.values())

    def forward(self, outputs: Written, rows: Rows) -> Tensor:
        with self.part.blamed():
            states = {asked: outputs.states[layer] for asked, layer in self._asked.items()}
            loss = self.own(replace(outputs, states=states), rows)
        if not isinstance(loss, Tensor) or loss.ndim:
            found = f"the shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"a {type(loss).__name__}"
            raise self.part.fault(f"must return a tensor of one number, its mean over the tokens, and not {found}")
        return loss
