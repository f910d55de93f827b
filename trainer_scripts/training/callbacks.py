"""The bookkeeping and the progress display of a training run."""

import math
import sys
import time
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from accelerate.utils import reduce
from tqdm.auto import tqdm
from transformers import TrainerCallback, TrainerState, TrainingArguments
from transformers.trainer_callback import ExportableState

from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.losses.written import Written
from numeral_arith.trainer_scripts.runs.run_folder import Diverged
from numeral_arith.trainer_scripts.training.batches import Progress
from numeral_arith.trainer_scripts.training.mixture import Mixture


class Ledger(TrainerCallback, ExportableState):
    """Times the steps, carries `progress` through checkpoints, and stops a run whose loss is no longer a number."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._resumed = 0.0

    def state(self) -> dict[str, Any]:
        return {"args": {}, "attributes": {}, "progress": asdict(self._progress)}

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: Any, **_: Any) -> None:
        vars(self._progress).update(state.stateful_callbacks[type(self).__name__]["progress"])
        self._restart_clock()

    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        self._progress.seconds += time.perf_counter() - self._resumed

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: Any, **_: Any) -> None:
        # This is the last callback to hear of the step, so the time that the others take is left out.
        self._restart_clock()
        control.should_log |= state.global_step == state.max_steps

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: Any, logs: dict[str, float], **_: Any
    ) -> None:
        if not math.isfinite(logs.get("loss", 0.0)):
            raise Diverged(f"the loss is {logs['loss']} at step {state.global_step}; try a lower --learning_rate")

    def _restart_clock(self, *_: Any, **__: Any) -> None:
        self._resumed = time.perf_counter()

    on_save = on_evaluate = _restart_clock


class MixtureKeeper(TrainerCallback, ExportableState):
    """Tells a mixture how each step's rows went on all ranks, and carries its state through checkpoints."""

    def __init__(self, mixture: Mixture) -> None:
        self._mixture = mixture
        # For each group, its rows in this step and how many of them were right.
        self._counts = np.zeros((2, len(mixture)), np.int64)

    def state(self) -> dict[str, Any]:
        return {"args": {}, "attributes": {}, "drawn": self._mixture.state()}

    def record(self, written: Written, rows: Rows, groups: Ints) -> None:
        """A row is right if each of its tokens is the likeliest, given the true ones before it."""
        if not self._mixture.adapts:
            return
        is_right = (written.logits.argmax(dim=1) == written.targets).cpu().numpy()
        lengths = rows.lengths - rows.prompt_lengths
        is_problem, are_right = groups >= 0, np.logical_and.reduceat(is_right, lengths.cumsum() - lengths)
        np.add.at(self._counts[0], groups[is_problem], 1)
        np.add.at(self._counts[1], groups[is_problem], are_right[is_problem])

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: Any, **_: Any) -> None:
        self._mixture.restore(state.stateful_callbacks[type(self).__name__]["drawn"])

    def on_optimizer_step(self, args: TrainingArguments, *_: Any, **__: Any) -> None:
        if not self._mixture.adapts:
            return
        counts, self._counts = self._counts, np.zeros_like(self._counts)
        if args.world_size > 1:
            counts = reduce(torch.from_numpy(counts).to(args.device), "sum").cpu().numpy()
        self._mixture.update(*counts)


class ClosedLater:
    """A tracker that hears of the end of training only once there are scores to send it."""

    def __init__(self, tracker: TrainerCallback) -> None:
        self.tracker = tracker

    def __getattr__(self, event: str) -> Any:
        return getattr(self.tracker, event)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        pass


class ProgressBar(TrainerCallback):
    """A bar on a terminal, and a line for each tenth of the run in a log file."""

    def __init__(self, name: str) -> None:
        self._name = name
        # Each figure's latest value, and the step that it is from.
        self._latest: dict[str, tuple[float, int]] = {}
        self._tenths = 0
        self._bar: tqdm | None = None

    def on_train_begin(self, args: TrainingArguments, state: TrainerState, control: Any, **_: Any) -> None:
        self._silent = args.disable_tqdm or not state.is_world_process_zero
        self._bar = tqdm(
            desc=self._name, total=state.max_steps, initial=state.global_step, unit="step", disable=self._silent or None
        )

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: Any, **_: Any) -> None:
        if self._bar is not None:
            # A wind-down brings the end forward.
            self._bar.total = state.max_steps
            self._bar.update()

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: Any, logs: dict[str, float], **_: Any
    ) -> None:
        if self._bar is None:
            return
        names = {"loss": "loss", "eval_exact_match_accuracy": "validation"}
        now = state.global_step
        self._latest |= {label: (logs[name], now) for name, label in names.items() if name in logs}
        figures = [
            f"{label} {value:.4g}" if step == now else f"{label} {value:.4g} at step {step}"
            for label, (value, step) in self._latest.items()
        ]
        # The bar moves on, so there every figure names its step.
        dated = (f"{label} {value:.4g} at step {step}" for label, (value, step) in self._latest.items())
        self._bar.set_postfix_str(", ".join(dated), refresh=False)
        tenths = 10 * now // state.max_steps
        # A step's loss is logged before its evaluation, for which the line waits.
        evaluation_follows = control.should_evaluate and "loss" in logs
        if self._bar.disable and not self._silent and tenths > self._tenths and not evaluation_follows:
            self._tenths = tenths
            tqdm.write(", ".join([f"{self._name}: step {now} of {state.max_steps}", *figures]), file=sys.stderr)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self._bar is not None:
            self._bar.close()
