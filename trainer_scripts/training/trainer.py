"""The stock Trainer, fed packed batches and asked for answer logits only."""

import math
import shutil
from collections.abc import Mapping
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import (
    PreTrainedModel,
    PrinterCallback,
    ProgressCallback,
    Trainer,
    TrainerControl,
    TrainingArguments,
)
from transformers.integrations import get_reporting_integration_callbacks

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.numerals.grouped import IGNORE
from numeral_arith.dataset_builder.problems import Problems, parse_problems
from numeral_arith.errors import InputError, first_line
from numeral_arith.metrics.summary import summarize
from numeral_arith.trainer_scripts.fast.forward import Forward
from numeral_arith.trainer_scripts.fast.packing import without_mask_advice
from numeral_arith.trainer_scripts.inference.evaluation import shared_predictions_table
from numeral_arith.trainer_scripts.inference.teacher_forcing import teacher_forced
from numeral_arith.trainer_scripts.machine import keep_freed_memory
from numeral_arith.trainer_scripts.models.building import load_weights, with_lora
from numeral_arith.trainer_scripts.models.families import blocks
from numeral_arith.trainer_scripts.multiplication.column_losses import ColumnLosses
from numeral_arith.trainer_scripts.runs.interruptions import SaveFirst
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.training.arguments import is_sharded, try_optimizer
from numeral_arith.trainer_scripts.training.batches import BatchLoader, Progress, StepPlan
from numeral_arith.trainer_scripts.training.callbacks import Ledger, ProgressBar
from numeral_arith.trainer_scripts.training.muon import MuonWithAdamW


class ArithmeticTrainer(Trainer):
    # `compute_loss` divides by the labels of the whole step.
    loss_is_scaled_for_ga = True
    control: TrainerControl
    optimizer: Any

    def __init__(
        self,
        model: PreTrainedModel,
        corpus: Corpus,
        settings: RunSettings,
        arguments: TrainingArguments,
        **options: Any,
    ) -> None:
        keep_freed_memory()
        self._stock, self._corpus, self._settings = model, corpus, settings
        self.plan = StepPlan(corpus, settings, arguments)
        self.progress = Progress()
        self._column_losses = ColumnLosses.attach(model, corpus.numerals, settings)
        wrapped = with_lora(model, settings.lora_rank) if settings.use_peft else model
        plain = ("activation_checkpointing", "torch_compile", "neftune_noise_alpha")
        self._forward = Forward(
            model, shortcuts=not (is_sharded(settings) or any(getattr(arguments, name) for name in plain))
        )
        self._matrix_parameters = model.num_parameters(exclude_embeddings=True)

        if arguments.lr_scheduler_type == "warmup_stable_decay":
            after_warmup = max(0, self.plan.steps - arguments.get_warmup_steps(self.plan.steps))
            decay = {
                "decay_type": "linear",
                "num_decay_steps": min(round(settings.decay_share * self.plan.steps), after_warmup),
            }
            arguments.lr_scheduler_kwargs = decay | (arguments.lr_scheduler_kwargs or {})
        evaluates = arguments.eval_strategy != "no" or arguments.eval_on_start
        if evaluates and options.get("eval_dataset") is None:
            options["eval_dataset"] = corpus.problems("validation", settings.max_eval_samples)
        try_optimizer(arguments, wrapped, self.plan.steps)
        try:
            super().__init__(wrapped, arguments, **options)
        except (ImportError, RuntimeError, ValueError) as error:
            # A tracker or kernel that is not installed, or flags that do not go together.
            raise InputError(first_line(error)) from error

        # These two print every log record as a dictionary.
        self.remove_callback(PrinterCallback)
        self.remove_callback(ProgressCallback)
        self.add_callback(ProgressBar(corpus.config.name))
        self._save_first = SaveFirst()
        self.add_callback(self._save_first)
        self.add_callback(Ledger(self.progress))
        # A tracker closes its run when training ends, which is before there are scores to send.
        kinds = tuple(get_reporting_integration_callbacks(arguments.report_to))
        self._trackers = [callback for callback in self.callback_handler.callbacks if isinstance(callback, kinds)]
        for tracker in self._trackers:
            tracker.on_train_end = lambda *_, **__: None

    def train_from(self, checkpoint: Path | None) -> None:
        try:
            with self._save_first.holding_signals(), without_mask_advice():
                self.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        except UnpicklingError:
            raise InputError(f"{checkpoint} holds more than tensors, so it is not safe to load; delete it") from None

    def report_scores(self, metrics: Mapping[str, Mapping[str, Any]]) -> None:
        """Log the final scores as `test_NAME` or `eval_SPLIT_NAME`, and then let the trackers close."""
        self.log(
            {
                f"{split if split == 'test' else f'eval_{split}'}_{name}": value
                for split, scores in metrics.items()
                for name, value in scores.items()
                if value is not None
            }
        )
        for tracker in self._trackers:
            type(tracker).on_train_end(tracker, self.args, self.state, self.control, model=self._stock)
        # W&B alone keeps its run open until the process ends, and would log a sweep's next run into it.
        if "wandb" in self.args.report_to and self.is_world_process_zero():
            import_module("wandb").finish()

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        # Rank 0 marks the checkpoint as whole next, which it is only once every rank has written its part.
        self.accelerator.wait_for_everyone()

    def get_train_dataloader(self) -> BatchLoader:
        return BatchLoader(self.plan, self._corpus, self._settings.pack_length, self.args, self.progress)

    def get_resumed_dataloader(self, dataloader: BatchLoader, num_batches: int) -> BatchLoader:
        """Nothing needs skipping: the loader starts wherever `progress` stands."""
        return dataloader

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self._settings.use_muon:
            self.optimizer = MuonWithAdamW(self.model, blocks(self._stock), self.args)
        return super().create_optimizer(model)

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        """This micro-batch's part of the mean loss over every answer token of the step."""
        input_ids, labels = inputs["input_ids"], inputs["shift_labels"]
        wanted = labels != IGNORE
        with self._column_losses.recording(self._stock) if self._column_losses else nullcontext() as states:
            logits = self._forward(model, input_ids, wanted, position_ids=inputs["position_ids"]).logits
        smoothing = self.args.label_smoothing_factor
        total = functional.cross_entropy(logits.float(), labels[wanted], reduction="sum", label_smoothing=smoothing)
        if self._column_losses:
            # A micro-batch without labels is a stand-in, and must not count.
            total = total + self._column_losses(states, input_ids) * wanted.any()
        # Ranks average their gradients, and these parts must add up.
        return total * (self.args.world_size / inputs["step_labels"])

    def floating_point_ops(self, inputs: dict[str, Any]) -> int:
        """As Trainer's, without counting the parameters again at every step."""
        return 6 * inputs["input_ids"].numel() * self._matrix_parameters

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Decode and score a table with the columns `a` and `b`, or by default the validation split."""
        arguments = self.args
        problems = self._problems_in(self.eval_dataset if eval_dataset is None else eval_dataset)
        batch_size = self._settings.training.get("per_device_eval_batch_size")
        scores = summarize(shared_predictions_table(self._stock, self._corpus, problems, arguments, batch_size))
        scores["loss"] = float(np.nanmean(teacher_forced(self._stock, self._corpus.encode(problems)).losses))
        self.log({f"{metric_key_prefix}_{name}": value for name, value in scores.items() if value is not None})
        # An error that no row defines must still lose to any other.
        metrics = {
            f"{metric_key_prefix}_{name}": math.inf if value is None else value for name, value in scores.items()
        }
        self.control = self.callback_handler.on_evaluate(arguments, self.state, self.control, metrics)
        return metrics

    def _problems_in(self, dataset: Any) -> Problems:
        if dataset is None:
            return self._corpus.problems("validation", self._settings.max_eval_samples)
        if isinstance(dataset, Problems):
            return dataset
        operation = self._corpus.config.operation
        try:
            texts = [f"{a}{operation.symbol}{b}" for a, b in zip(dataset["a"], dataset["b"], strict=True)]
        except (KeyError, TypeError, ValueError):
            raise InputError("eval_dataset must be one table with the columns `a` and `b`") from None
        return parse_problems(texts, operation)

    def trained_model(self) -> PreTrainedModel:
        """The stock model, with any LoRA weights merged in and the training-only heads gone."""
        ColumnLosses.detach(self._stock)
        if is_sharded(self._settings):
            return self._gathered()
        # Without its mixed-precision wrapper, the model scores here as it will when it is loaded again.
        self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        return self.model.merge_and_unload() if self._settings.use_peft else self._stock

    def _gathered(self) -> PreTrainedModel:
        """A whole copy for each rank, by way of the disk. Ranks decode different rows, so they cannot share shards."""
        folder = Path(self.args.output_dir) / "gathered"
        self.save_model(str(folder))
        self.optimizer = self.lr_scheduler = self.callback_handler.optimizer = self.callback_handler.lr_scheduler = None
        self.accelerator.free_memory()
        self.accelerator.wait_for_everyone()
        model = load_weights(folder).to(self.args.device)
        # FSDP saves weights under their names in memory. Forgetting that gives the run folder the usual ones.
        model._weight_conversions = None
        self.accelerator.wait_for_everyone()
        if self.is_world_process_zero():
            shutil.rmtree(folder)
        return model
