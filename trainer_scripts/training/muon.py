"""Muon for the blocks' matrices and AdamW for everything else, as one optimizer at one learning rate.

Muon, by Keller Jordan and others, replaces each momentum matrix with a nearly orthogonal
one. `torch.optim.Muon` does so one matrix at a time in bfloat16, which most CPUs only emulate. Here, matrices of one
shape go through together, and in bfloat16 only on hardware that has it: a recent GPU, or a CPU if the run asks for it.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from transformers import TrainingArguments

from numeral_arith.trainer_scripts.machine import cpu_has_bfloat16

_MOMENTUM = 0.95
_ITERATIONS = 5
_QUINTIC = (3.4445, -4.7750, 2.0315)
# Above this ratio of its sides, a matrix costs less by way of its Gram matrix.
_OBLONG = 1.5


def orthogonalize(matrices: Tensor, in_bfloat16: bool = False) -> Tensor:
    """Push the singular values of each matrix in a stack towards 1, by Newton-Schulz iteration."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    if in_bfloat16:
        x = _iterate(x.bfloat16())
    else:
        x = _all_factors(x @ x.mT) @ x if x.shape[2] > _OBLONG * x.shape[1] else _iterate(x)
    return (x.mT if tall else x).to(matrices.dtype)


def _iterate(x: Tensor) -> Tensor:
    a, b, c = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


def _all_factors(gram: Tensor) -> Tensor:
    """What `_iterate` multiplies x by in all, from x's small Gram matrix alone. bfloat16 is too coarse for this."""
    a, b, c = _QUINTIC
    product = factor = None
    for _ in range(_ITERATIONS):
        if factor is not None:
            gram = torch.bmm(torch.bmm(factor, gram), factor)
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        product = factor if product is None else torch.bmm(factor, product)
    assert product is not None
    return product


def takes_bfloat16(device: torch.device, mixed_precision: str) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and mixed_precision == "bf16" and cpu_has_bfloat16()


class MuonWithAdamW(torch.optim.AdamW):
    def __init__(self, model: nn.Module, blocks: list[nn.Module], arguments: TrainingArguments) -> None:
        in_blocks = {parameter for block in blocks for parameter in block.parameters()}
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [parameter for parameter in trained if parameter.ndim == 2 and parameter in in_blocks]},
            {"params": [parameter for parameter in trained if parameter.ndim == 2 and parameter not in in_blocks]},
            {"params": [parameter for parameter in trained if parameter.ndim != 2], "weight_decay": 0.0},
        ]
        betas = (arguments.adam_beta1, arguments.adam_beta2)
        super().__init__(
            groups, arguments.learning_rate, betas, arguments.adam_epsilon, arguments.weight_decay, fused=True
        )
        # Under fp16, the scaler must unscale gradients and skip bad steps itself, not leave it to AdamW's kernel.
        self._step_supports_amp_scaling = False
        self._in_bfloat16 = takes_bfloat16(arguments.device, arguments.mixed_precision)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        by_shape = defaultdict(list)
        for parameter in group["params"]:
            if parameter.grad is not None:
                by_shape[parameter.shape].append(parameter)
        for shape, parameters in by_shape.items():
            gradients = [parameter.grad for parameter in parameters]
            momenta = [self._momentum(parameter) for parameter in parameters]
            torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
            # Nesterov's look-ahead.
            torch._foreach_lerp_(gradients, momenta, _MOMENTUM)
            updates = orthogonalize(torch.stack(gradients), self._in_bfloat16)
            torch._foreach_mul_(parameters, 1 - group["lr"] * group["weight_decay"])
            # This scale gives the update the size of AdamW's, so that both can share a rate.
            torch._foreach_add_(parameters, updates.unbind(), alpha=-group["lr"] * 0.2 * max(shape) ** 0.5)
            for parameter in parameters:
                # AdamW passes over a parameter that has no gradient.
                parameter.grad = None
        return super().step(closure)

    def _momentum(self, parameter: Tensor) -> Tensor:
        state = self.state[parameter]
        if not state:
            # AdamW expects a `step` in every state that it reloads.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(parameter))
        return state["momentum"]
