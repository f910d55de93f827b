"""What a run will take, worked out without training it or loading weights.

FLOPs are 6 x the parameters that multiply x tokens. Time is rough: those FLOPs at this machine's measured
matrix-multiply rate, plus the work between the multiplications, which dominates in a narrow model, plus what
Python takes for a step of any size, which dominates on a GPU. Scoring is left out.
"""

import logging
import time
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import torch

from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.machine import threads_for
from numeral_arith.trainer_scripts.models.building import block_parameters
from numeral_arith.trainer_scripts.models.shapes import model_config
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.settings.groups import ModelSettings, RunSettings
from numeral_arith.trainer_scripts.training.arguments import device_of, training_arguments
from numeral_arith.trainer_scripts.training.batches import StepPlan

logger = logging.getLogger(__name__)

# For each token, layer and unit of width, on one thread. It fits our runs on two kinds of CPU within a factor of 2.
_ACTIVATION_SECONDS = 1e-7
# For each layer, however few the tokens: Python's calls, which a GPU waits for too. It is a guess from a CPU's steps.
_STEP_SECONDS = 2e-3
_SIZING = (
    "dataset_config",
    "dataset_seed",
    "train_fraction",
    "content_hashes",
    "digit_rule",
    "tokenizer_name",
    "worded",
    "tokens_per_step",
    "per_device_train_batch_size",
    "max_steps",
    "num_train_epochs",
    "gradient_accumulation_steps",
    "dataloader_drop_last",
)


class Shape(NamedTuple):
    # Those of the blocks.
    parameters: int
    width: int
    layers: int


class Estimator:
    """A grid repeats its corpora and models many times over, so each is looked at once."""

    def __init__(self) -> None:
        self._sizes: dict[str, tuple[int, int, int, int]] = {}
        self._shape_of = cache(shape_of)

    def __call__(self, settings: RunSettings) -> dict[str, Any]:
        """`flops` and `minutes` are None if the model's config cannot be had."""
        flat, corpus = settings.flat(), settings.corpus()
        data = str([flat.get(name) for name in _SIZING])
        if data not in self._sizes:
            plan = StepPlan(
                corpus, RowOrder(settings), settings.steps.tokens_per_step, training_arguments(_unsharded(settings))
            )
            self._sizes[data] = (plan.steps, plan.steps * plan.shares, *plan.totals())
        (steps, passes, rows, tokens), flops, minutes = self._sizes[data], None, None
        # Text takes about as many tokens for a character as the problems do.
        tokens = round(tokens / (1 - settings.mixture.text_share))
        if shape := self._shape_of(settings.model):
            flops = 6.0 * tokens * (shape.parameters + shape.width * len(corpus.numerals.vocabulary))
            minutes = _seconds(device_of(settings), shape, passes, tokens, flops) / 60
        return {"steps": steps, "rows": rows, "tokens": tokens, "flops": flops, "minutes": minutes}


def _seconds(device: torch.device, shape: Shape, passes: int, tokens: int, flops: float) -> float:
    floor = passes * shape.layers * _STEP_SECONDS
    if device.type != "cpu":
        return max(floor, flops / _peak_rate(device))
    cores = torch.get_num_threads()
    on_one_thread = flops * cores / _peak_rate(device) + tokens * shape.layers * shape.width * _ACTIVATION_SECONDS
    return floor + on_one_thread / min(cores, threads_for(shape.width, tokens / passes))


def _unsharded(settings: RunSettings) -> RunSettings:
    """A preview is often made on a login node, which has no GPU to shard over."""
    kept = {name: value for name, value in settings.training.items() if not name.startswith(("fsdp", "deepspeed"))}
    return replace(settings, training=kept)


def shape_of(settings: ModelSettings) -> Shape | None:
    if settings.own_class:
        # Its blocks may run any number of times.
        return None
    try:
        config = model_config(settings)
    except InputError as error:
        logger.warning("No cost estimate: %s", error)
        return None
    text = config.get_text_config()
    return Shape(block_parameters(config), text.hidden_size, text.num_hidden_layers)


@cache
def _peak_rate(device: torch.device) -> float:
    size, kind = (8192, torch.bfloat16) if device.type == "cuda" else (1024, torch.float32)
    matrix, seconds = torch.ones(size, size, device=device, dtype=kind), []
    for _ in range(5):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds)
