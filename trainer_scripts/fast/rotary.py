"""GPT-NeoX's attention with its rotary positions as one complex multiplication, for float32 on a CPU.

The stock code slices, negates and joins the halves of every head, which takes a fifth of a small model's step.
Reordering the projection's rows puts the two coordinates that turn together side by side, as one complex number.
Queries and keys are reordered alike, so their products, and so the results, are those of the stock code.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class ComplexRotary:
    """Stands in for the `forward` of a model's attention modules. A cache that it fills is only good for itself."""

    def __init__(self, attention: Any) -> None:
        self._size, self._pairs = attention.head_size, attention.rotary_ndims // 2
        order = torch.arange(attention.query_key_value.out_features).view(-1, 3, self._size)
        turning = order[:, :2, : 2 * self._pairs]
        turning.copy_(turning.unflatten(2, (2, self._pairs)).mT.flatten(2).clone())
        self._order = order.flatten()
        self._last: tuple[Tensor, Tensor] | None = None

    @staticmethod
    def suits(attention: Any) -> bool:
        projection = attention.query_key_value
        return (
            type(projection) is nn.Linear
            and projection.bias is not None
            and (projection.weight.device.type, projection.weight.dtype) == ("cpu", torch.float32)
            and attention.config._attn_implementation == "sdpa"
            and not (attention.head_size % 2 or attention.rotary_ndims % 2 or attention.attention_dropout)
            and not torch.is_autocast_enabled("cpu")
        )

    def project(self, projection: nn.Linear, hidden_states: Tensor) -> Tensor:
        weight, bias = (tensor.index_select(0, self._order) for tensor in (projection.weight, projection.bias))
        return functional.linear(hidden_states, weight, bias)

    def attend(
        self,
        attention: Any,
        hidden_states: Tensor,
        attention_mask: Tensor | None,
        position_embeddings: tuple[Tensor, Tensor],
        layer_past: Any = None,
        **_: Any,
    ) -> tuple[Tensor, None]:
        pairs = attention.query_key_value(hidden_states).unflatten(2, (-1, 3, self._size // 2, 2))
        turned = torch.view_as_real(torch.view_as_complex(pairs) * self._turns(*position_embeddings)).flatten(4)
        query, key, value = (part.transpose(1, 2) for part in turned.unbind(3))
        if layer_past is not None:
            key, value = layer_past.update(key, value, attention.layer_idx)
        causal = attention_mask is None and query.shape[2] > 1
        mixed = functional.scaled_dot_product_attention(query, key, value, attention_mask, is_causal=causal)
        return attention.dense(mixed.transpose(1, 2).flatten(2)), None

    def _turns(self, cos: Tensor, sin: Tensor) -> Tensor:
        """What to multiply each pair by: 1 for values, and for coordinates that do not turn. All blocks share it."""
        if self._last is None or self._last[0] is not cos:
            turns = torch.ones(*cos.shape[:2], 1, 3, self._size // 2, dtype=torch.complex64)
            turns[:, :, 0, :2, : self._pairs] = torch.complex(cos[..., : self._pairs], sin[..., : self._pairs])[
                :, :, None
            ]
            self._last = cos, turns
        return self._last[1]
