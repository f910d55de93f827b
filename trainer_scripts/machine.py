"""Choices that follow the hardware. None of them is part of a run's identity."""

import logging
import os
import platform
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import psutil
import torch
from transformers.utils.logging import set_tqdm_hook

from numeral_arith.errors import InputError, unknown

# A thread pays for itself with about this many multiply-adds in each of a step's matrix products. With less it mostly
# waits for the others, and for much longer when another program has taken one of their cores.
_WORK_OF_A_THREAD = 2**23


def device_named(name: str | None) -> torch.device:
    """`cpu`, `cuda`, `cuda:N` or `mps`. None is CUDA if there is one. A Mac's GPU is untested, and so no default."""
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    present = ["cuda", *present] if present else []
    present += ["cpu", "mps"] if torch.backends.mps.is_available() else ["cpu"]
    if name is None or name in present:
        return torch.device(name or present[0])
    if re.fullmatch(r"cuda(:\d+)?|mps", name):
        raise InputError(f"PyTorch finds no device {name} on this machine; it has {', '.join(present)}")
    raise unknown("device", name, ["cpu", "cuda", "cuda:N", "mps"])


@contextmanager
def useful_threads(width: int, tokens: float) -> Iterator[None]:
    """Use only the threads that a model this wide can keep busy with so many tokens at once, unless the user chose."""
    before = torch.get_num_threads()
    if not (os.environ.get("OMP_NUM_THREADS") or os.environ.get("MKL_NUM_THREADS")):
        torch.set_num_threads(min(before, threads_for(width, tokens)))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def threads_for(width: int, tokens: float) -> int:
    """A rule and not a timing, because the number of threads changes the order of sums, and so the weights."""
    return max(1, int(tokens * width**2 / _WORK_OF_A_THREAD))


@contextmanager
def without_weight_bars() -> Iterator[None]:
    """Hide the bar that Transformers draws, through the middle of ours, whenever it loads or saves weights."""
    previous = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(previous)


def without_mask_advice() -> AbstractContextManager[None]:
    """GPT-2 sees padding and recommends a mask. Padded rows need none, and it would let packed ones see each other."""
    return without_message("transformers.modeling_utils", "recommend passing in an `attention_mask`")


@contextmanager
def without_message(logger_name: str, phrase: str) -> Iterator[None]:
    def keep(record: logging.LogRecord) -> bool:
        return phrase not in record.getMessage()

    logger = logging.getLogger(logger_name)
    logger.addFilter(keep)
    try:
        yield
    finally:
        logger.removeFilter(keep)


def is_first_rank() -> bool:
    return int(os.environ.get("RANK", 0)) == 0


def check_memory(parameters: int, bytes_per_weight: int) -> None:
    """Refuse a model that cannot fit in this machine's memory, before the system kills the process."""
    needed, present = bytes_per_weight * parameters, psutil.virtual_memory().total
    if not torch.cuda.is_available() and needed > present:
        raise InputError(
            f"this model needs over {needed / 1e9:,.0f} GB of memory, but there are {present / 1e9:.0f}; shrink it"
        )


def describe(device: torch.device) -> str:
    """The hardware, in a few words."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "an Apple GPU"
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    threads = torch.get_num_threads()
    return f"{name}, {threads} thread{'s' * (threads > 1)}"


def cpu_has_bfloat16() -> bool:
    """Whether it multiplies that type itself. Emulation is several times slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
