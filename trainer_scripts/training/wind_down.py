"""`--stop_at`: once validation exact match gets there, the rate falls to zero and the run ends early."""

import logging
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from torch.optim.lr_scheduler import LambdaLR
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments
from transformers.trainer_callback import ExportableState

from numeral_arith.trainer_scripts.training.batches import StepPlan

logger = logging.getLogger(__name__)

# The length of the decay, as a share of the steps before it.
_DECAY_SHARE = 0.2
_LOOKS, _MOST_STEPS_BETWEEN = 20, 500
_STEADY_SCHEDULES = ("constant", "constant_with_warmup")


def steps_between_looks(steps: int) -> int:
    return min(math.ceil(steps / _LOOKS), _MOST_STEPS_BETWEEN)


class WindDown(TrainerCallback, ExportableState):
    """Every rank has the same scores, and so decides alike. A checkpoint needs to keep only the deciding step."""

    def __init__(self, target: float, plan: StepPlan) -> None:
        self._target, self._plan, self._planned = target, plan, plan.steps
        self._reached: int | None = None
        self._decays = False

    def summary(self) -> dict[str, Any]:
        return {"target": self._target, "step": self._reached}

    def state(self) -> dict[str, Any]:
        return {"args": {}, "attributes": {}, "reached": self._reached}

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, lr_scheduler: Any, **_: Any
    ) -> None:
        has_no_decay = (args.lr_scheduler_kwargs or {}).get("num_decay_steps") == 0
        if isinstance(lr_scheduler, LambdaLR) and not (args.lr_scheduler_type in _STEADY_SCHEDULES or has_no_decay):
            self._decays = True
            lr_scheduler.lr_lambdas = [partial(self._rate, schedule) for schedule in lr_scheduler.lr_lambdas]
        if reached := state.stateful_callbacks[type(self).__name__]["reached"]:
            self._begin(reached, state, control)

    def on_evaluate(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, metrics: dict[str, float], **_: Any
    ) -> None:
        score, step = metrics.get("eval_exact_match_accuracy", 0.0), state.global_step
        if step and not self._reached and score >= self._target:
            self._begin(step, state, control)
            logger.info("Validation exact match is %.4g at step %d; training ends at %d", score, step, state.max_steps)
            if 0 < (1 - self._target) * (rows := metrics["eval_rows"]) < 0.999:
                logger.warning("%d validation rows are too few to show %s; go by the test score", rows, self._target)

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if not self._reached:
            logger.warning("Validation exact match did not reach %s in %d steps", self._target, self._planned)

    def _begin(self, step: int, state: TrainerState, control: TrainerControl) -> None:
        self._reached = step
        end = step + math.ceil(_DECAY_SHARE * step) if self._decays else step
        state.max_steps = self._plan.steps = min(end, self._planned)
        control.should_training_stop |= state.global_step >= state.max_steps

    def _rate(self, schedule: Callable[[int], float], step: int) -> float:
        """A run that was to end as soon anyway keeps its schedule."""
        end = self._plan.steps
        if not self._reached or end == self._planned:
            return schedule(step)
        return schedule(self._reached) * (end - step) / (end - self._reached)
