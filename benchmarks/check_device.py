"""`make check-gpu`: do the same work on a device and on the CPU, compare the results, and time both.

`python -m benchmarks.check_device cpu` runs the same checks with the CPU in the device's place.
"""

import os
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing import TimeoutError, get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from transformers import TrainerCallback

import numeral_arith
from numeral_arith.cli.printing import print_table
from numeral_arith.trainer_scripts.machine import describe, device_named
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.whole_run import run

RESULTS = Path(__file__).parents[1] / "results"
_SECONDS_ALLOWED = 450
# In float32 and with AdamW, two devices differ only by the order of their sums.
_SHORT_RUN = {
    "dataset_config": "base10_add_2p9_d4_rev",
    "max_steps": 8,
    "logging_steps": 1,
    "per_device_train_batch_size": 32,
    "learning_rate": 1e-3,
    "use_muon": False,
    "bf16": False,
    "max_eval_samples": 20,
}
_LEARNING_RUN = {"dataset_config": "base10_add_2p12_d2_rev", "max_steps": 500, "max_eval_samples": 1000}
_BREAK_AT = 4
_TIMED_ROWS = 5000


@dataclass(frozen=True)
class Side:
    """Where the work is done. The reference is the CPU, which trains by the plain path and is never interrupted."""

    device: str
    is_reference: bool


@dataclass(frozen=True)
class Check:
    name: str
    measure: Callable[[Side, Path], Sequence[float]]
    # The largest difference allowed in any one number.
    tolerance: float


class _Watcher(TrainerCallback):
    """Notes where and when each step ran, and presses Ctrl-C in one of them if asked."""

    def __init__(self, break_at: int | None = None) -> None:
        self._break_at = break_at
        self.times: dict[int, float] = {}
        self.device = ""

    def on_step_end(self, args: Any, state: Any, control: Any, model: torch.nn.Module, **_: Any) -> None:
        self.times[state.global_step], self.device = time.perf_counter(), next(model.parameters()).device.type
        if state.global_step == self._break_at:
            signal.raise_signal(signal.SIGINT)


def _train(side: Side, folder: Path, watcher: _Watcher, settings: Mapping[str, Any]) -> dict[str, Any]:
    results = run(resolve(settings, {"device": side.device, "output_dir": folder, "disable_tqdm": True}), [watcher])
    assert side.device.startswith(watcher.device), f"it trained on {watcher.device}"
    return results


def _logged(folder: Path) -> list[float]:
    """Each step's loss, and the logarithm of its gradient's norm, which shows a wrong scale that AdamW would hide."""
    steps = [entry for entry in RunFolder(folder).log() if "loss" in entry]
    return [entry["loss"] for entry in steps] + [np.log(entry["grad_norm"]) for entry in steps]


def training(side: Side, folder: Path, **settings: Any) -> list[float]:
    _train(side, folder, _Watcher(), _SHORT_RUN | settings | {"shortcuts": not side.is_reference})
    return _logged(folder)


def resuming(side: Side, folder: Path) -> list[float]:
    if side.is_reference:
        return training(side, folder)
    with suppress(KeyboardInterrupt):
        _train(side, folder, _Watcher(_BREAK_AT), _SHORT_RUN)
    watcher = _Watcher()
    _train(side, folder, watcher, _SHORT_RUN)
    assert 1 < min(watcher.times) <= _BREAK_AT + 2, f"it went on from step {min(watcher.times)}"
    return _logged(folder)


def learning(side: Side, folder: Path) -> list[float]:
    """With the device's own precision and optimizer, so only the outcome can agree."""
    accuracy = _train(side, folder, _Watcher(), _LEARNING_RUN)["metrics"]["test"]["exact_match_accuracy"]
    assert accuracy > 0.9, f"it learnt only {accuracy:.0%} of two-digit sums"
    return [accuracy]


def scoring(side: Side, folder: Path, name: str, **options: Any) -> list[float]:
    # Scores by length are stored in the run's folder.
    scores = numeral_arith.evaluate(shutil.copytree(RESULTS / name, folder), device=side.device, **options)
    return [scores["exact_match_accuracy"], scores["normalized_edit_similarity"]]


def dissecting(side: Side, folder: Path) -> list[float]:
    inside = numeral_arith.dissect(
        RESULTS / "add-long", ["907+198"], output_dir=folder, max_eval_samples=100, device=side.device
    )
    tables = [*inside.attention.values(), inside.tables["ablations"].select_dtypes("number").fillna(-1)]
    return np.concatenate([np.ravel(table) for table in tables]).tolist()


def speeds(side: Side, folder: Path) -> list[float]:
    """The demo's training steps a second, and rows scored a second. Each leaves out its warm-up."""
    watcher = _Watcher()
    _train(side, folder, watcher, {"recipe": "demo", "max_steps": 150, "max_eval_samples": 20})
    for rows in (100, _TIMED_ROWS):
        start = time.perf_counter()
        numeral_arith.evaluate(RESULTS / "mul5x5", max_eval_samples=rows, device=side.device)
    return [100 / (watcher.times[150] - watcher.times[50]), _TIMED_ROWS / (time.perf_counter() - start)]


CHECKS = (
    Check("training", training, 0.002),
    Check("training with accumulation", partial(training, gradient_accumulation_steps=2), 0.002),
    Check("training GPT-2", partial(training, model_name_or_path="tiny-gpt2"), 0.002),
    Check("training with window positions", partial(training, positions="window"), 0.002),
    Check("resuming", resuming, 0.002),
    Check("learning with the defaults", learning, 0.05),
    Check("scoring 5 x 5 products", partial(scoring, name="mul5x5", max_eval_samples=1000), 0.002),
    Check("scoring 1,000-digit sums", partial(scoring, name="add-long", digits=1000, max_eval_samples=10), 0.002),
    Check("dissect", dissecting, 0.01),
)


def _measured(side: Side, measures: Sequence[Callable[[Side, Path], Sequence[float]]]) -> list[Sequence[float] | None]:
    """None where the work failed, so that one visit to a GPU shows every fault."""
    # A process that is started in the background ignores Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Trainer prints each step's loss.
    sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    found: list[Sequence[float] | None] = []
    for measure in measures:
        with TemporaryDirectory() as scratch:
            try:
                found.append(measure(side, Path(scratch) / "run"))
            except Exception:
                traceback.print_exc()
                found.append(None)
    return found


def judged(check: Check, found: Sequence[float] | None, expected: Sequence[float] | None) -> dict[str, str]:
    comparable = found and expected and len(found) == len(expected)
    gap = np.abs(np.subtract(found or [], expected or [])).max() if comparable else np.nan
    result = "ok" if gap <= check.tolerance else "FAILED"
    return {
        "check": check.name,
        "largest difference": f"{gap:.1e}",
        "allowed": f"{check.tolerance:g}",
        "result": result,
    }


def main(name: str = "cuda") -> int:
    """The exit code is 1 if a check fails, and 2 if there is no such device."""
    try:
        device = device_named(name)
    except numeral_arith.InputError as error:
        print(f"Nothing was checked: {error}", file=sys.stderr)
        return 2
    print(f"Checking {describe(device)} against the CPU, with torch {torch.__version__}", flush=True)
    os.environ["HF_HUB_OFFLINE"] = "1"
    measures, deadline = [*(check.measure for check in CHECKS), speeds], time.monotonic() + _SECONDS_ALLOWED
    sides = []
    for side in (Side(name, is_reference=False), Side("cpu", is_reference=True)):
        # Accelerate keeps its device and precision for as long as a process lives.
        with get_context("spawn").Pool(1) as pool:
            try:
                sides.append(pool.apply_async(_measured, (side, measures)).get(deadline - time.monotonic()))
            except TimeoutError:
                print(f"FAILED: the work on {side.device} had not ended after {_SECONDS_ALLOWED} s", file=sys.stderr)
                return 1
            pool.close()
            pool.join()
    (*found, speed), (*expected, cpu_speed) = sides
    rows = list(map(judged, CHECKS, found, expected))
    print_table(rows)
    if not (speed and cpu_speed):
        return 1
    print()
    works = ("the demo's training steps", "5 x 5 products scored")
    print_table(
        [
            {"each second": work, "device": f"{own:,.0f}", "CPU": f"{cpu:,.0f}", "ratio": f"{own / cpu:.2f}"}
            for work, own, cpu in zip(works, speed, cpu_speed, strict=True)
        ]
    )
    return int(any(row["result"] != "ok" for row in rows))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
