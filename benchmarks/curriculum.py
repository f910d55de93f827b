"""What drawing from groups costs a step. A curriculum changes the rows' lengths, so one run is timed from within."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numeral_arith
from benchmarks.harness import Row, Side
from numeral_arith.trainer_scripts.training.batches import StepPlan
from numeral_arith.trainer_scripts.training.callbacks import MixtureKeeper
from numeral_arith.trainer_scripts.training.mixture import Mixture

STEPS = 1000
RUNS: dict[str, dict[str, Any]] = {
    "Sums, differences and products": {"task": "add,sub,mul", "scale": "stream", "curriculum": "adaptive"},
    "`mul5x5`": {"recipe": "mul5x5"},
}
TIMED = ((Mixture, "draw"), (MixtureKeeper, "record"), (MixtureKeeper, "on_optimizer_step"), (StepPlan, "rows"))
# The same batches without groups, whose problems must be made and encoded too. Its model's size makes no difference.
PLAIN = {"task": "mul", "curriculum": "none", "num_hidden_layers": 1, "hidden_size": 16}


def _seconds(settings: dict[str, Any]) -> tuple[float, float]:
    """Of all steps, and of getting their rows."""
    spent = []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            start = time.perf_counter()
            result = method(*arguments, **keywords)
            spent.append(time.perf_counter() - start)
            return result

        return call

    with ExitStack() as stack:
        for owner, name in TIMED:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        quick = {"max_steps": STEPS, "max_eval_samples": 10, "eval_strategy": "no", "disable_tqdm": True}
        return numeral_arith.train(**settings | quick, output_dir=folder)["train"]["seconds"], sum(spent)


def run(repeats: int) -> Iterator[Row]:
    for name, settings in RUNS.items():
        times = [_seconds(settings) for _ in range(repeats)]
        plain = _seconds(settings | PLAIN)[1]
        ours = Side([STEPS / whole for whole, _ in times])
        bare = Side([STEPS / (whole - own + plain) for whole, own in times])
        yield Row(f"{name}, adaptive", "steps/s", ours, "With a plain run's time for its rows", bare, is_paired=True)
