"""What drawing from groups costs a step. A curriculum changes the rows' lengths, so one run is timed from within."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numeral_arith
from benchmarks.harness import Row, Side
from numeral_arith.trainer_scripts.training.callbacks import MixtureKeeper
from numeral_arith.trainer_scripts.training.mixture import Mixture

STEPS = 1000
RUNS: dict[str, dict[str, Any]] = {
    "Sums, differences and products": {"task": "add,sub,mul", "scale": "stream", "curriculum": "adaptive"},
    "`mul5x5`": {"recipe": "mul5x5"},
}
# These include making and encoding the problems, which a run without groups does too.
TIMED = ((Mixture, "draw"), (MixtureKeeper, "record"), (MixtureKeeper, "on_optimizer_step"))


def _seconds(settings: dict[str, Any]) -> tuple[float, float]:
    """Of all steps, and of the curriculum within them."""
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
        ours, bare = Side([STEPS / whole for whole, _ in times]), Side([STEPS / (whole - own) for whole, own in times])
        yield Row(f"{name}, adaptive", "steps/s", ours, "Without the time to draw rows", bare, is_paired=True)
