"""The functions of `kernels.c`, for autograd. Each takes a matrix with a row for each token."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn import functional

from numeral_arith.trainer_scripts.fast.tree.token_tree import Nodes, TokenTree


def call(function: Any, *arguments: Tensor | int | float | None) -> None:
    function(*map(_in_c, arguments))


def _in_c(value: Tensor | int | float | None) -> Any:
    if isinstance(value, int):
        return ctypes.c_int64(value)
    if isinstance(value, float):
        return ctypes.c_double(value)
    assert value is None or (value.is_contiguous() and value.is_cpu and value.dtype in (torch.float32, torch.int64))
    return ctypes.c_void_p(None if value is None else value.data_ptr())


@dataclass(frozen=True)
class Heads:
    """A block's attention heads, in groups that go through the kernels side by side."""

    kernels: ctypes.CDLL
    groups: int
    size: int
    scale: float
    # By position and pair of coordinates. They have no columns if the model has no rotary positions.
    cosines: Tensor
    sines: Tensor

    def turn(self, projected: Tensor, tree: TokenTree, back: bool = False) -> None:
        if pairs := self.cosines.shape[1]:
            shape, sines = (len(projected), self.groups, self.size, pairs), -self.sines if back else self.sines
            call(self.kernels.turn, *shape, tree.nodes.positions, self.cosines, sines, projected)

    def attend(self, tree: TokenTree, queries: Nodes, projected: Tensor, biases: Tensor | None) -> Tensor:
        output = projected.new_empty(len(queries), projected.shape[1] // 3)
        call(self.kernels.attend, *self._layout(tree, queries), projected, biases, output)
        return output

    def attend_backward(
        self, tree: TokenTree, queries: Nodes, projected: Tensor, biases: Tensor | None, output_gradient: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        gradients = torch.zeros_like(projected), None if biases is None else torch.zeros_like(biases)
        incoming = output_gradient.contiguous()
        call(self.kernels.attend_backward, *self._layout(tree, queries), projected, biases, incoming, *gradients)
        return gradients

    def _layout(self, tree: TokenTree, queries: Nodes) -> tuple[Tensor | int | float, ...]:
        shape = (len(queries), self.groups, self.size, tree.paths.shape[1])
        return *shape, self.scale, queries.rows, queries.positions, tree.paths


class Attention(Function):
    """Rotary positions and attention. It overwrites `projected`, which nothing else may read."""

    @staticmethod
    def forward(
        context: Any, projected: Tensor, biases: Tensor | None, heads: Heads, tree: TokenTree, queries: Nodes
    ) -> Tensor:
        context.save_for_backward(projected, biases)
        context.others = heads, tree, queries
        heads.turn(projected, tree)
        return heads.attend(tree, queries, projected, biases)

    @staticmethod
    def backward(context: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        heads, tree, queries = context.others
        gradient, bias_gradient = heads.attend_backward(tree, queries, *context.saved_tensors, output_gradient)
        heads.turn(gradient, tree, back=True)
        return gradient, bias_gradient, None, None, None


class Gelu(Function):
    """gelu(values + bias), in place. The backward pass is in place too, so it can run only once."""

    @staticmethod
    def forward(context: Any, values: Tensor, bias: Tensor, kernels: ctypes.CDLL) -> Tensor:
        slopes = None if torch.is_inference_mode_enabled() else torch.empty_like(values)
        call(kernels.gelu, *values.shape, bias, values, slopes)
        context.mark_dirty(values)
        context.save_for_backward(slopes)
        context.kernels = kernels
        return values

    @staticmethod
    def backward(context: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        (slopes,) = context.saved_tensors
        bias_gradient = slopes.new_zeros(slopes.shape[1])
        call(context.kernels.gelu_backward, *slopes.shape, output_gradient.contiguous(), slopes, bias_gradient)
        return slopes, bias_gradient, None


class Norm(Function):
    @staticmethod
    def forward(
        context: Any, states: Tensor, weight: Tensor, bias: Tensor, epsilon: float, kernels: ctypes.CDLL
    ) -> Tensor:
        output, moments = torch.empty_like(states), states.new_empty(len(states), 2)
        call(kernels.norm, *states.shape, float(epsilon), states, weight, bias, output, moments)
        context.save_for_backward(states, weight, moments)
        context.kernels = kernels
        return output

    @staticmethod
    def backward(context: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, moments = context.saved_tensors
        gradients = torch.empty_like(states), torch.zeros_like(weight), torch.zeros_like(weight)
        incoming = output_gradient.contiguous()
        call(context.kernels.norm_backward, *states.shape, states, weight, moments, incoming, *gradients)
        return *gradients, None, None


def are_exact(kernels: ctypes.CDLL) -> bool:
    """Whether the kernels give PyTorch's results on one row of eight tokens."""
    lanes = kernels.lane_count()
    values = 3 * torch.randn(8, 3 * 4 * lanes, generator=torch.Generator().manual_seed(0))
    tree, no_turns = TokenTree.of(np.arange(8)[None], np.array([8])), torch.empty(8, 0)
    query, key, value = values.view(8, 3, 4, lanes).permute(1, 3, 0, 2)
    by_head = functional.scaled_dot_product_attention(query, key, value, is_causal=True, scale=0.1)
    attended = by_head.transpose(0, 1).flatten(1)
    weight, bias = values[:2]
    pairs = (
        (Heads(kernels, 1, 4, 0.1, no_turns, no_turns).attend(tree, tree.nodes, values, None), attended),
        (Gelu.apply(values.clone(), bias, kernels), functional.gelu(values + bias)),
        (Norm.apply(values, weight, bias, 1e-5, kernels), functional.layer_norm(values, bias.shape, weight, bias)),
    )
    return all(torch.allclose(ours, theirs, rtol=1e-5, atol=1e-5) for ours, theirs in pairs)
