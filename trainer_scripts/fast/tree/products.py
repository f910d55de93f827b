"""Matrix products by `products.c`, on AMD processors with AVX-512. PyTorch's MKL uses half of their vector width.

oneDNN is as fast there, but it generates code for each new shape, and every batch has another number of tokens.

With `in_bfloat16`, the factors are rounded and their products added in float32, where the processor has an instruction
for that. Elsewhere the factors stay as they are, since emulated bfloat16 is several times slower than float32.
"""

import ctypes
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from numeral_arith.trainer_scripts.fast.tree.compiling import is_amd_with_avx512, library
from numeral_arith.trainer_scripts.fast.tree.kernels import call
from numeral_arith.trainer_scripts.machine import cpu_has_bfloat16

# The kernel takes columns a vector at a time, and a vector holds twice as many in bfloat16.
_COLUMNS = 16
# With fewer rows, copying a weight into the kernel's order costs more than the kernel saves.
_FEWEST_ROWS = 64


def product(inputs: Tensor, matrix: Tensor, onto: Tensor | None = None, in_bfloat16: bool = False) -> Tensor:
    """inputs @ matrix. If `onto` is given, that is added to it in place."""
    columns = 2 * _COLUMNS if in_bfloat16 else _COLUMNS
    suits = len(inputs) >= _FEWEST_ROWS and not any(side % columns for side in matrix.shape)
    if suits and is_amd_with_avx512() and (kernel := _kernel(in_bfloat16)):
        return _Product.apply(onto, inputs, matrix, kernel)
    return inputs @ matrix if onto is None else onto.addmm_(inputs, matrix)


@dataclass(frozen=True)
class _Kernel:
    functions: ctypes.CDLL
    rounds: bool

    def multiply(self, left: Tensor, right: Tensor, onto: Tensor | None = None) -> Tensor:
        output = right.new_empty(len(left), right.shape[1]) if onto is None else onto
        flipped = left.T.is_contiguous() and not len(left) % _COLUMNS
        stored, right = left.T if flipped else left.contiguous(), right.contiguous()
        if self.rounds:
            stored, right = self._pair_rows(stored) if flipped else self._pair_columns(stored), self._pair_rows(right)
        steps = (1, len(left)) if flipped else (len(right), 1)
        call(self.functions.multiply, len(left), *right.shape, stored, *steps, right, output, onto is not None)
        return output

    def _pair_rows(self, matrix: Tensor) -> Tensor:
        pairs = matrix.new_empty((len(matrix) + 1) // 2, matrix.shape[1])
        call(self.functions.pair_rows, *matrix.shape, matrix, pairs)
        return pairs

    def _pair_columns(self, matrix: Tensor) -> Tensor:
        pairs = matrix.new_empty(len(matrix), matrix.shape[1] // 2)
        call(self.functions.pair_columns, matrix.numel(), matrix, pairs)
        return pairs


@cache
def _kernel(in_bfloat16: bool) -> _Kernel | None:
    rounds = in_bfloat16 and cpu_has_bfloat16()
    functions = library("products.c", _is_exact, *(("-mavx512bf16", "-mavx512bw") if rounds else ()))
    return _Kernel(functions, rounds) if functions else None


def _is_exact(functions: ctypes.CDLL) -> bool:
    """Small whole numbers have exact products, even in bfloat16."""
    left, right = (torch.arange(8.0 * _COLUMNS**2) % 7).view(2, 2 * _COLUMNS, 2 * _COLUMNS)
    return torch.equal(_Kernel(functions, hasattr(functions, "pair_rows")).multiply(left, right), left @ right)


class _Product(Function):
    @staticmethod
    def forward(context: Any, onto: Tensor | None, inputs: Tensor, matrix: Tensor, kernel: _Kernel) -> Tensor:
        context.save_for_backward(inputs, matrix)
        context.kernel = kernel
        if onto is not None:
            context.mark_dirty(onto)
        return kernel.multiply(inputs, matrix, onto)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, matrix), kernel = context.saved_tensors, context.kernel
        for_onto, for_inputs, for_matrix, _ = context.needs_input_grad
        return (
            gradient if for_onto else None,
            kernel.multiply(gradient, matrix.T) if for_inputs else None,
            _matrix_gradient(kernel, inputs, matrix, gradient) if for_matrix else None,
            None,
        )


def _matrix_gradient(kernel: _Kernel, inputs: Tensor, matrix: Tensor, gradient: Tensor) -> Tensor:
    """Laid out as the matrix is, which saves autograd a copy."""
    return kernel.multiply(inputs.T, gradient) if matrix.is_contiguous() else kernel.multiply(gradient.T, inputs).T
