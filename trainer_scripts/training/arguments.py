"""A run's `TrainingArguments`: filled in for this machine, and tried out before anything is written."""

import logging
import os
from typing import Any

import torch
from transformers import Trainer, TrainingArguments, get_scheduler

from numeral_arith.errors import InputError, first_line, unknown
from numeral_arith.metrics.summary import GREATER_IS_BETTER
from numeral_arith.trainer_scripts.machine import device_named
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.rules import IGNORED

logger = logging.getLogger(__name__)

_DIRECTIONS = GREATER_IS_BETTER | {"loss": False}
# These schedules watch `metric_for_best_model`, and by themselves take less to be better.
_WATCHING_SCHEDULES = ("reduce_lr_on_plateau", "greedy")
# An optimizer multiplies the rate by a few factors, and the product must fit in float32.
_LARGEST_STEP = 1e30


class OneDeviceArguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        """Trainer would spread one process over every GPU with DataParallel, which cannot split a packed batch."""
        return int(min(super().n_gpu, 1))

    @property
    def device(self) -> torch.device:
        """Trainer would take the first card, and Accelerate the current one."""
        device: torch.device = super().device
        return torch.device("cuda", torch.cuda.current_device()) if device.type == "cuda" else device


def asked_device(settings: RunSettings) -> str | None:
    name = settings.steps.device
    if not settings.training.get("use_cpu"):
        return name
    if name not in (None, "cpu"):
        raise InputError(f"--use_cpu means --device cpu, and not {name}; give only one of them")
    return "cpu"


def device_of(settings: RunSettings) -> torch.device:
    return device_named(asked_device(settings))


def training_arguments(settings: RunSettings) -> TrainingArguments:
    """With the device, precision, checkpoint policy and the direction of the best model's metric filled in."""
    # Trainer's own upload would overwrite our card.
    left_out = (*IGNORED, "push_to_hub", "hub_token", "use_cpu")
    given = {name: value for name, value in settings.training.items() if name not in left_out}
    device, launched = device_of(settings), int(os.environ.get("WORLD_SIZE", 1))
    if launched > 1 and str(device) not in ("cpu", "cuda"):
        raise InputError(f"{launched} processes cannot share {device}; give --device cpu, or cuda for a card each")
    on_gpu = device.type == "cuda"
    if is_sharded(settings):
        _check_sharding(settings, on_gpu)
    precision_is_chosen = given.get("fp16") or "ACCELERATE_MIXED_PRECISION" in os.environ
    defaults: dict[str, Any] = {
        # Without this, every process of a CPU launch believes that it is rank 0.
        "use_cpu": device.type == "cpu",
        "bf16": on_gpu and not precision_is_chosen and torch.cuda.is_bf16_supported(including_emulation=False),
        "greater_is_better": _direction(given),
        "ddp_find_unused_parameters": False,
        "logging_nan_inf_filter": False,
        "disable_tqdm": False,
        "save_total_limit": None if settings.steps.keep_checkpoints else 2,
    }
    try:
        arguments = OneDeviceArguments(**defaults | given)
    except (ValueError, ImportError) as error:
        raise InputError(first_line(error)) from None
    if device.index is not None:
        torch.cuda.set_device(device)
    if launched != arguments.world_size:
        raise InputError(f"{launched} processes were launched, but Trainer sees {arguments.world_size}")
    if arguments.learning_rate * max(1, arguments.weight_decay) > _LARGEST_STEP:
        raise InputError("the learning rate, or its product with the weight decay, is too large for float32")
    if arguments.lr_scheduler_type in _WATCHING_SCHEDULES:
        mode = "max" if arguments.greater_is_better else "min"
        arguments.lr_scheduler_kwargs = {"mode": mode} | (arguments.lr_scheduler_kwargs or {})
    return arguments


def try_optimizer(arguments: TrainingArguments, model: torch.nn.Module, steps: int) -> None:
    """Trainer makes its optimizer and schedule only once the run's folder has been claimed."""
    try:
        Trainer.get_optimizer_cls_and_kwargs(arguments, model)
    except (ImportError, ValueError) as error:
        raise InputError(f"--optim {arguments.optim.value} cannot be used: {first_line(error)}") from None
    stand_in = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=arguments.learning_rate)
    try:
        warmup = arguments.get_warmup_steps(steps)
        get_scheduler(arguments.lr_scheduler_type, stand_in, warmup, steps, arguments.lr_scheduler_kwargs)
    except (TypeError, ValueError, ZeroDivisionError) as error:
        example = """, as in --lr_scheduler_kwargs '{"min_lr_rate": 0.1}'""" * ("min_lr_rate" in str(error))
        schedule = arguments.lr_scheduler_type.value
        raise InputError(f"--lr_scheduler_type {schedule} cannot be used: {first_line(error)}{example}") from None


def is_sharded(settings: RunSettings) -> bool:
    """Whether FSDP or DeepSpeed splits the model, by a flag or by the config of `accelerate launch`."""
    launched = (os.environ.get(f"ACCELERATE_USE_{name}", "").lower() == "true" for name in ("FSDP", "DEEPSPEED"))
    return bool(settings.training.get("fsdp") or settings.training.get("deepspeed") or any(launched))


def _direction(given: dict[str, Any]) -> bool | None:
    """Trainer takes more to be better for any metric that is not called a loss."""
    if not (metric := given.get("metric_for_best_model")):
        return None
    name = metric.removeprefix("eval_")
    if name not in _DIRECTIONS:
        raise unknown("metric_for_best_model", metric, _DIRECTIONS)
    if given.get("greater_is_better", _DIRECTIONS[name]) != _DIRECTIONS[name]:
        logger.warning("With this --greater_is_better, the best model is the one with the worst %s", name)
    return _DIRECTIONS[name]


def _check_sharding(settings: RunSettings, on_gpu: bool) -> None:
    needs_whole_model = {
        "--use_muon": settings.steps.use_muon,
        "--use_peft": settings.model.use_peft,
        "--number_embedding": settings.model.ties_number_rows,
        "--curve_steps": settings.evaluation.curve_steps,
        "--stop_at" if settings.steps.stop_at else "--eval_strategy": settings.validates,
        settings.multiplication.flags: settings.multiplication.losses,
        "--loss": settings.steps.loss,
        "your own model or --positions": settings.model.code,
    }
    if flags := [flag for flag, given in needs_whole_model.items() if given]:
        raise InputError(f"FSDP and DeepSpeed split the model, which {', '.join(flags)} needs whole; turn that off")
    if not on_gpu:
        raise InputError("FSDP and DeepSpeed need GPUs; on a CPU, Accelerate would silently copy the model instead")
