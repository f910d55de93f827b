"""GPT-NeoX with a position scheme that goes by place value.

Its blocks are stock. It has a model type of its own, which Transformers refuses to load until this module is imported:
without its positions, the model would answer wrongly in silence. It takes the inputs of any causal model, packs and
left padding included, and reads the places off the tokens.
"""

from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache, GPTNeoXConfig, GPTNeoXForCausalLM
from transformers.cache_utils import DynamicLayer

from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.models.families import PLACE_MODEL
from numeral_arith.trainer_scripts.models.positions.abacus import Abacus
from numeral_arith.trainer_scripts.models.positions.coupled import Coupled
from numeral_arith.trainer_scripts.models.positions.layout import Alphabet, Layout
from numeral_arith.trainer_scripts.models.positions.local import Local
from numeral_arith.trainer_scripts.models.positions.place_bias import PlaceBias
from numeral_arith.trainer_scripts.models.positions.pooled_bias import PooledBias
from numeral_arith.trainer_scripts.models.positions.window import Window

_SCHEMES = {
    "abacus": Abacus,
    "coupled": Coupled,
    "local": Local,
    "place_bias": PlaceBias,
    "pooled_bias": PooledBias,
    "window": Window,
}


class PlaceConfig(GPTNeoXConfig):
    model_type = PLACE_MODEL

    positions: str = "window"
    # The fields of an Alphabet.
    alphabet: dict[str, Any] | None = None


class PlaceModelForCausalLM(GPTNeoXForCausalLM):
    config: PlaceConfig
    # These take no bias on the attention scores.
    _supports_flash_attn = _supports_flex_attn = _can_compile_fullgraph = False

    def __init__(self, config: PlaceConfig) -> None:
        super().__init__(config)
        self.alphabet = Alphabet(**config.alphabet or {})
        self.add_scheme(config)

    def add_scheme(self, config: PlaceConfig) -> None:
        self.scheme = _SCHEMES[config.positions](config)
        self.post_init()

    def layout(self, ids: Tensor, starts: Tensor) -> Layout:
        return Layout.of(ids, starts, self.alphabet)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        cache: DynamicCache | None = None,
        use_cache: bool | None = None,
        logits_to_keep: int | Tensor = 0,
        past_key_values: DynamicCache | None = None,
        **options: Any,
    ) -> Any:
        """A row starts wherever `position_ids` is 0, and after padding. Transformers has two names for the cache."""
        cache = past_key_values if cache is None else cache
        if cache is None and (self.config.use_cache if use_cache is None else use_cache):
            cache = DynamicCache(config=self.config)
        ids, starts = input_ids, torch.zeros_like(input_ids, dtype=torch.bool)
        if position_ids is not None:
            starts = starts | (position_ids == 0)
        if cache is not None:
            ids, starts = self._with_earlier_tokens(cache, ids, starts)
        if attention_mask is not None:
            is_padding = attention_mask == 0
            starts = starts | is_padding | is_padding.roll(1, 1)
        layout, new = self.layout(ids, starts), input_ids.shape[1]
        if new < ids.shape[1] and not layout.is_output[:, -new - 1].all():
            raise InputError("this model reads places off a whole prompt, so the prompt must end in =")
        embeddings = self.get_input_embeddings()(input_ids) + self.scheme.embeddings(layout)[:, -new:]
        queries, keys = layout.map(lambda values: values[:, -new:, None]), layout.map(lambda values: values[:, None])
        bias = self.scheme.attention_bias(queries, keys).to(embeddings.dtype)
        # The cache goes by position, since a name that the library does not know would be ignored in silence.
        return super().forward(
            None, bias, None, embeddings, cache, use_cache=use_cache, logits_to_keep=logits_to_keep, **options
        )

    def _with_earlier_tokens(self, cache: DynamicCache, ids: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """The cache keeps them as one more layer, so that they follow whatever is done to it."""
        layer = self.config.num_hidden_layers
        if not isinstance(cache, DynamicCache):
            raise InputError(f"this model needs a DynamicCache, not a {type(cache).__name__}")
        if len(cache.layers) == layer:
            cache.layers.append(DynamicLayer())
        ids, starts = cache.update(ids[:, None, :, None], starts.long()[:, None, :, None], layer)
        return ids[:, 0, :, 0], starts[:, 0, :, 0].bool()


AutoConfig.register(PLACE_MODEL, PlaceConfig)
AutoModelForCausalLM.register(PlaceConfig, PlaceModelForCausalLM)
