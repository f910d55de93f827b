"""Choices that follow the hardware. None of them is part of a run's identity."""

import ctypes
import logging
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import torch
from transformers import PreTrainedConfig, TrainingArguments
from transformers.utils.logging import set_tqdm_hook

from numeral_arith.errors import InputError, first_line
from numeral_arith.trainer_scripts.settings import RunSettings

logger = logging.getLogger(__name__)

# Batches are planned and packed from arrays, without a `DataLoader` or a sampler, and resuming restores our own state.
_WITHOUT_EFFECT = (
    "restore_callback_states_from_checkpoint",
    "auto_find_batch_size",
    "train_sampling_strategy",
    "dataloader_num_workers",
    "ignore_data_skip",
    # A run is pushed once, when it has finished.
    "hub_strategy",
    "hub_always_push",
    "hub_revision",
)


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


def is_sharded(settings: RunSettings) -> bool:
    """Whether FSDP or DeepSpeed splits the model, by a flag or by the config of `accelerate launch`."""
    launched = (os.environ.get(f"ACCELERATE_USE_{name}", "").lower() == "true" for name in ("FSDP", "DEEPSPEED"))
    return bool(settings.training.get("fsdp") or settings.training.get("deepspeed") or any(launched))


def _check_sharding(settings: RunSettings, on_gpu: bool) -> None:
    evaluates = settings.training.get("eval_strategy", "no") != "no" or settings.training.get("eval_on_start")
    needs_whole_model = {
        "--use_muon": settings.use_muon,
        "--use_peft": settings.use_peft,
        "--curve_steps": settings.curve_steps,
        "--eval_strategy": evaluates,
        "--running_sum_loss": settings.running_sum_loss,
        "--column_loss": settings.column_loss,
    }
    if flags := [flag for flag, given in needs_whole_model.items() if given]:
        raise InputError(f"FSDP and DeepSpeed split the model, which {', '.join(flags)} needs whole; turn that off")
    if not on_gpu:
        raise InputError("FSDP and DeepSpeed need GPUs; on a CPU, Accelerate would silently copy the model instead")


def training_arguments(settings: RunSettings) -> TrainingArguments:
    """The run's `TrainingArguments`, with the device, precision and checkpoint policy filled in."""
    given = dict(settings.training)
    for name in _WITHOUT_EFFECT:
        if given.pop(name, None):
            logger.warning("--%s has no effect here", name)
    # Trainer's own upload would overwrite our card.
    for name in ("push_to_hub", "hub_token"):
        given.pop(name, None)
    on_gpu = default_device().type == "cuda" and not given.get("use_cpu")
    if is_sharded(settings):
        _check_sharding(settings, on_gpu)
    defaults: dict[str, Any] = {
        # Without this, every process of a CPU launch believes that it is rank 0.
        "use_cpu": not on_gpu,
        "bf16": on_gpu and not given.get("fp16") and torch.cuda.is_bf16_supported(including_emulation=False),
        "ddp_find_unused_parameters": False,
        "logging_nan_inf_filter": False,
        "disable_tqdm": False,
        "save_total_limit": None if settings.keep_checkpoints else 2,
    }
    try:
        arguments = TrainingArguments(**defaults | given)
    except (ValueError, ImportError) as error:
        raise InputError(first_line(error)) from None
    launched = int(os.environ.get("WORLD_SIZE", 1))
    if launched != arguments.world_size:
        raise InputError(f"{launched} processes were launched, but Trainer sees {arguments.world_size}")
    # Trainer would spread one process over every GPU with DataParallel, which cannot split a packed batch.
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments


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
