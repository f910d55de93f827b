"""Record validation loss by answer place and subtask during training (Fig. 2 of the multiplication paper).

The records go into Trainer's log, so they are checkpointed with it and end up in the run's `training_log.json`.
"""

from typing import Any

from transformers import TrainerCallback, TrainerState, TrainingArguments

from numeral_arith.analysis.inside.subtasks import AnswerLabels
from numeral_arith.trainer_scripts.plain.teacher_forcing import teacher_forced
from numeral_arith.trainer_scripts.runs.held_out import TrainingRows

_ROWS = 1024


class LearningCurves(TrainerCallback):
    def __init__(self, training: TrainingRows, every: int) -> None:
        self._every, corpus = every, training.corpus
        self._labels = labels = AnswerLabels.of(corpus, training.unseen("validation", corpus.rows_at_once(_ROWS)))
        everything = {"all": labels.places >= 0}
        self._masks = {
            subtask: {
                place: both for place, at in (everything | labels.by_place()).items() if (both := mask & at).any()
            }
            for subtask, mask in (everything | labels.by_subtask()).items()
        }

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: Any, model: Any, **_: Any) -> None:
        if state.global_step % self._every and state.global_step not in (1, state.max_steps):
            return
        stock = model.get_base_model() if hasattr(model, "get_base_model") else model
        losses = teacher_forced(stock, self._labels.rows).losses
        curves = {
            subtask: {place: float(f"{losses[mask].mean():.4g}") for place, mask in masks.items()}
            for subtask, masks in self._masks.items()
        }
        state.log_history.append({"step": state.global_step, "curves": curves})
