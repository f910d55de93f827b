"""Choices that follow the hardware. None of them is part of a run's identity."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psutil
import torch
from transformers import PreTrainedConfig
from transformers.utils.logging import set_tqdm_hook

from numeral_arith.errors import InputError


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def keep_freed_memory() -> None:
    """Stop glibc from handing each freed activation back to the kernel, only to fault it in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_threshold, 2**30)


@contextmanager
def without_weight_bars() -> Iterator[None]:
    """Hide the bar that Transformers draws, through the middle of ours, whenever it loads or saves weights."""
    previous = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(previous)


def is_first_rank() -> bool:
    return int(os.environ.get("RANK", 0)) == 0


def check_memory(config: PreTrainedConfig, bytes_per_weight: int) -> None:
    """Refuse a model whose blocks alone cannot fit in this machine's memory, before the system kills the process."""
    if default_device().type != "cpu":
        return
    width = config.hidden_size
    inner = getattr(config, "intermediate_size", None) or getattr(config, "n_inner", None) or 4 * width
    needed, present = (
        bytes_per_weight * config.num_hidden_layers * width * (4 * width + 2 * inner),
        psutil.virtual_memory().total,
    )
    if needed > present:
        raise InputError(
            f"this model needs over {needed / 1e9:,.0f} GB of memory, but there are {present / 1e9:.0f}; shrink it"
        )


def describe(device: torch.device) -> str:
    """The hardware, in a few words."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.split(":")[1].strip() for line in lines if line.startswith("model name")), platform.machine())
    threads = torch.get_num_threads()
    return f"{name}, {threads} thread{'s' * (threads > 1)}"
