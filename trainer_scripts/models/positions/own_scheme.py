"""A user's position scheme. It has either method of a `PlaceScheme`, or both, and later tokens are hidden for it."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig

from numeral_arith.trainer_scripts.models.positions.layout import Layout
from numeral_arith.trainer_scripts.models.positions.place_model import PlaceConfig, PlaceModelForCausalLM
from numeral_arith.trainer_scripts.models.positions.place_scheme import PlaceScheme
from numeral_arith.trainer_scripts.settings.own_parts import Part


class OwnScheme(PlaceScheme):
    def __init__(self, config: PreTrainedConfig, part: Part) -> None:
        super().__init__(config)
        self._part, self._width, self._heads = part, config.hidden_size, config.num_attention_heads
        self.own = part.value(config)

    def embeddings(self, layout: Layout) -> Tensor:
        shape = (*layout.ids.shape, self._width)
        if not hasattr(self.own, "embeddings"):
            return torch.zeros(shape, device=layout.ids.device)
        return self._checked(self.own.embeddings(layout), "embeddings", "rows, tokens, width", shape)

    def attention_bias(self, queries: Layout, keys: Layout) -> Tensor:
        if not hasattr(self.own, "attention_bias"):
            return super().attention_bias(queries, keys)
        is_seen = queries.sees(keys)[:, None]
        shape = (len(is_seen), self._heads, *is_seen.shape[2:])
        bias = self._checked(
            self.own.attention_bias(queries, keys), "attention_bias", "rows, heads, queries, keys", shape
        )
        return torch.where(is_seen, bias, -torch.inf)

    def _checked(self, found: object, method: str, axes: str, shape: tuple[int, ...]) -> Tensor:
        """Every axis must be there, since rows could otherwise be taken for heads."""
        if not (isinstance(found, Tensor) and found.is_floating_point()):
            raise self._part.fault(
                f"must return floats from {method}, not {getattr(found, 'dtype', type(found).__name__)}"
            )
        if found.ndim != len(shape) or any(own not in (1, size) for own, size in zip(found.shape, shape, strict=True)):
            raise self._part.fault(f"must return ({axes}) from {method}, here {shape}, not {tuple(found.shape)}")
        return found


def model_with(part: Part) -> type[PlaceModelForCausalLM]:
    part.check_subclass(nn.Module, example="torch.nn.Module")
    if not (hasattr(part.value, "embeddings") or hasattr(part.value, "attention_bias")):
        raise part.fault("needs a method embeddings(layout), attention_bias(queries, keys), or both")

    class WithOwnScheme(PlaceModelForCausalLM):
        kinds: Tensor

        def add_scheme(self, config: PlaceConfig) -> None:
            """Without `post_init`, which would draw the scheme's weights again."""
            self.scheme, kinds = OwnScheme(config, part), getattr(config, "token_kinds", None)
            kinds = torch.tensor(list(map(int, kinds))) if kinds else torch.arange(config.vocab_size)
            self.register_buffer("kinds", kinds, persistent=False)

        def layout(self, ids: Tensor, starts: Tensor) -> Layout:
            return replace(super().layout(self.kinds[ids], starts), ids=ids.int())

    return WithOwnScheme
