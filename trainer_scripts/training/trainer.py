"""The stock Trainer, with our batches, our loss on the answer alone, and evaluation by decoding."""

import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader
from transformers import (
    PreTrainedModel,
    PrinterCallback,
    Trainer,
    TrainerControl,
    TrainingArguments,
)
from transformers.integrations import get_reporting_integration_callbacks
from transformers.trainer import DEFAULT_PROGRESS_CALLBACK

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.groups import groups_of
from numeral_arith.dataset_builder.numerals.numerals import PAD
from numeral_arith.errors import InputError, first_line
from numeral_arith.metrics.summary import summarize
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.evaluation import shared_predictions_table
from numeral_arith.trainer_scripts.losses.catalog import losses_of
from numeral_arith.trainer_scripts.losses.own_loss import OwnLoss
from numeral_arith.trainer_scripts.losses.replayed import EarlierSelf
from numeral_arith.trainer_scripts.losses.written import Written
from numeral_arith.trainer_scripts.machine import without_mask_advice
from numeral_arith.trainer_scripts.models import number_embeddings
from numeral_arith.trainer_scripts.models.building import with_lora
from numeral_arith.trainer_scripts.models.families import blocks, has_shortcuts, position_limit
from numeral_arith.trainer_scripts.models.loading import load_weights
from numeral_arith.trainer_scripts.plain.passes import PaddedPass, Pass
from numeral_arith.trainer_scripts.plain.teacher_forcing import teacher_forced
from numeral_arith.trainer_scripts.runs.held_out import TrainingRows, without_seen
from numeral_arith.trainer_scripts.runs.interruptions import SaveFirst
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.own_parts import Part, model_part
from numeral_arith.trainer_scripts.training.arguments import is_sharded, try_optimizer
from numeral_arith.trainer_scripts.training.batches import MicroBatches, Progress, StepPlan
from numeral_arith.trainer_scripts.training.callbacks import ClosedLater, Ledger, MixtureKeeper, ProgressBar
from numeral_arith.trainer_scripts.training.collating import Collator
from numeral_arith.trainer_scripts.training.mixture import Mixture
from numeral_arith.trainer_scripts.training.muon import MuonWithAdamW
from numeral_arith.trainer_scripts.training.own_callbacks import OwnCallbacks
from numeral_arith.trainer_scripts.training.trials import try_gradient
from numeral_arith.trainer_scripts.training.wind_down import WindDown, steps_between_looks

# How many training rows each evaluation scores.
_TRAINED_ROWS = 1000


class ArithmeticTrainer(Trainer):
    control: TrainerControl
    optimizer: Any

    def __init__(
        self,
        model: PreTrainedModel,
        corpus: Corpus,
        settings: RunSettings,
        arguments: TrainingArguments,
        parts: Sequence[Part] = (),
        **options: Any,
    ) -> None:
        self._stock, self._corpus, self._settings = model, corpus, settings
        order = RowOrder(settings)
        self.plan = StepPlan(corpus, order, settings.steps.tokens_per_step, arguments)
        groups = groups_of(corpus, order.by_difficulty) if order.draws_groups else []
        self.mixture = Mixture(groups, order, settings, self.plan.steps) if groups else None
        if self.mixture:
            self.mixture.restore({group.name: order.start.of_group(group.name) for group in groups})
        self._keeper = MixtureKeeper(self.mixture) if self.mixture else None
        # For a mixture whose text is the model's own.
        self.earlier_self: EarlierSelf | None = None
        self.progress = Progress()
        self._for_muon = blocks(model) if settings.steps.use_muon else None
        self._losses = losses_of(settings, model, corpus.numerals, parts)
        self._layers = {layer for loss in self._losses.values() for layer in getattr(loss, "layers", ())}
        # As parts of the model, their weights are optimized, synced and checkpointed.
        for name, loss in self._losses.items():
            model.add_module(name, loss)
        if settings.model.freeze_embeddings:
            model.get_input_embeddings().requires_grad_(False)
            model.get_output_embeddings().requires_grad_(False)
        wrapped = with_lora(model, settings.model) if settings.model.use_peft else model
        pad_id, device = corpus.numerals.id_of(PAD), arguments.device
        # A user's callback may change the model in ways that a shortcut would pass over.
        self._shortcuts = settings.steps.shortcuts and not settings.steps.callback
        self._pass = _pass_for(model, pad_id, settings, arguments) if self._shortcuts else PaddedPass(model, pad_id)
        self.collate = Collator(self._pass, pad_id, position_limit(model.config), device, device.type != "cpu")
        self._matrix_parameters = model.num_parameters(exclude_embeddings=True)
        tokens = corpus.numerals.vocabulary
        if settings.model.ties_number_rows:
            number_embeddings.tie_to_features(model, tokens, settings.model.number_embedding, corpus.numerals.radix)

        if arguments.lr_scheduler_type == "warmup_stable_decay":
            after_warmup = max(0, self.plan.steps - arguments.get_warmup_steps(self.plan.steps))
            decay = {
                "decay_type": "linear",
                "num_decay_steps": min(round(settings.steps.decay_share * self.plan.steps), after_warmup),
            }
            arguments.lr_scheduler_kwargs = decay | (arguments.lr_scheduler_kwargs or {})
        self.wind_down = WindDown(settings.steps.stop_at, self.plan) if settings.steps.stop_at else None
        if self.wind_down and not (settings.training.get("eval_steps") or arguments.load_best_model_at_end):
            arguments.eval_steps = steps_between_looks(self.plan.steps)
        if settings.validates and options.get("eval_dataset") is None:
            options["eval_dataset"] = corpus.problems("validation", settings.evaluation.max_eval_samples)
        if parts:
            own = [loss for loss in self._losses.values() if isinstance(loss, OwnLoss)]
            modules = [(loss.part, loss.own) for loss in own if isinstance(loss.own, nn.Module)]
            options["callbacks"] = [*options.get("callbacks", ()), OwnCallbacks(parts, modules)]
        if model_part(parts) or settings.steps.loss:
            self._try_step(wrapped.to(device), parts)
        try_optimizer(arguments, wrapped, self.plan.steps)
        try:
            super().__init__(wrapped, arguments, **options)
        except (ImportError, RuntimeError, ValueError) as error:
            # A tracker or kernel that is not installed, or flags that do not go together.
            raise InputError(first_line(error)) from error

        # These two print every log record as a dictionary.
        self.remove_callback(PrinterCallback)
        self.remove_callback(DEFAULT_PROGRESS_CALLBACK)
        if self.wind_down:
            self.add_callback(self.wind_down)
        self.add_callback(ProgressBar(corpus.config.name))
        self._save_first = SaveFirst()
        self.add_callback(self._save_first)
        if self._keeper:
            self.add_callback(self._keeper)
        self.add_callback(Ledger(self.progress))
        kinds = tuple(get_reporting_integration_callbacks(arguments.report_to))
        callbacks = self.callback_handler.callbacks
        callbacks[:] = [ClosedLater(callback) if isinstance(callback, kinds) else callback for callback in callbacks]

    @property
    def stock(self) -> PreTrainedModel:
        """The model without any wrapper."""
        return self._stock

    def _try_step(self, model: nn.Module, parts: Sequence[Part]) -> None:
        """With new copies of the losses, which may count their calls."""
        inputs, weights = self.collate(self.plan.rows(0)[:: self.plan.shares]), list(self._stock.parameters())
        with torch.random.fork_rng(devices=[]), without_mask_advice():
            outputs, own_loss = self._written(model.train(), inputs)
            if part := model_part(parts):
                try_gradient(part, outputs.logits.mean() + (0 if own_loss is None else own_loss), weights)
            for loss in losses_of(self._settings, self._stock, self._corpus.numerals, parts).values():
                if isinstance(loss, OwnLoss):
                    try_gradient(loss.part, loss.to(self.collate.device)(outputs, inputs["rows"]), weights)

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
        for callback in self.callback_handler.callbacks:
            if isinstance(callback, ClosedLater):
                callback.tracker.on_train_end(self.args, self.state, self.control, model=self._stock)
        # W&B alone keeps its run open until the process ends, and would log a sweep's next run into it.
        if "wandb" in self.args.report_to and self.is_world_process_zero():
            import_module("wandb").finish()

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if self.mixture and "loss" in logs:
            logs = logs | self.mixture.logged(self.state.global_step)
        super().log(logs, start_time)

    def summary(self) -> dict[str, Any]:
        """What `results.json` says of the training."""
        parts = {"drawn": self.mixture and self.mixture.state(), "stop_at": self.wind_down and self.wind_down.summary()}
        return {"train": asdict(self.progress)} | {name: part for name, part in parts.items() if part}

    def trained_on(self) -> TrainingRows:
        """So far."""
        drawn = self.mixture.state() if self.mixture else None
        return TrainingRows(self._corpus, RowOrder(self._settings), self.progress.rows, drawn)

    def get_train_dataloader(self) -> DataLoader:
        batches = MicroBatches(self.plan, self.collate, self.args, self.progress, self.mixture)
        # Without a generator of its own, each epoch would draw a seed from the one that dropout uses.
        return DataLoader(batches, batch_size=None, collate_fn=dict, generator=torch.Generator())

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self._for_muon is not None:
            self.optimizer = MuonWithAdamW(self.model, self._for_muon, self.args)
        return super().create_optimizer(model)

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        """This micro-batch's part of the mean loss over every answer token of the step."""
        outputs, own_loss = self._written(model, inputs)
        if self._keeper and inputs["groups"] is not None:
            self._keeper.record(outputs, inputs["rows"], inputs["groups"])
        smoothing = self.args.label_smoothing_factor
        if self.earlier_self and inputs["groups"] is not None and (is_replayed := inputs["groups"] < 0).any():
            mean = self.earlier_self.mean_loss(outputs, inputs["rows"], is_replayed, smoothing)
        else:
            mean = functional.cross_entropy(outputs.logits, outputs.targets, label_smoothing=smoothing)
        for loss in self._losses.values():
            mean = mean + loss(outputs, inputs["rows"])
        return (mean if own_loss is None else mean + own_loss) * (len(outputs.targets) * inputs["weight"])

    def _written(self, model: nn.Module, inputs: dict[str, Any]) -> tuple[Written, Tensor | None]:
        """And the model's own loss."""
        logits, states, own_loss = self._pass.run(model, inputs, self._layers)
        # Any further positions were only added to round a size up.
        count = len(inputs["targets"])
        states = {layer: own[:count] for layer, own in states.items()}
        return Written(logits[:count].float(), inputs["targets"], states), own_loss

    def floating_point_ops(self, inputs: dict[str, Any]) -> int:
        """As Trainer's, without counting the parameters again at every step."""
        return 6 * inputs["input_ids"].numel() * self._matrix_parameters

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Decode and score some problems: by default those of the validation split, and some that have trained."""
        arguments, problems = self.args, self.eval_dataset if eval_dataset is None else eval_dataset
        if eval_dataset is None and self.mixture and "validation" in self._corpus.config.files:
            # Which rows a mixture draws is not known beforehand.
            problems = without_seen("validation", problems, self.trained_on().marks(problems))
        batch_size = self._settings.training.get("per_device_eval_batch_size")
        decode = Decoder(self._stock, self._shortcuts, batch_size)
        scores = summarize(shared_predictions_table(decode, self._corpus, problems))
        scores["loss"] = float(np.nanmean(teacher_forced(self._stock, self._corpus.encode(problems)).losses))
        if eval_dataset is None and self.progress.rows:
            limit = min(_TRAINED_ROWS, self._settings.evaluation.max_eval_samples or _TRAINED_ROWS)
            table = shared_predictions_table(decode, self._corpus, self.trained_on().problems("train", limit))
            scores["train_exact_match_accuracy"] = summarize(table)["exact_match_accuracy"]
        self.log({f"{metric_key_prefix}_{name}": value for name, value in scores.items() if value is not None})
        # An error that no row defines must still lose to any other.
        metrics = {
            f"{metric_key_prefix}_{name}": math.inf if value is None else value for name, value in scores.items()
        }
        self.control = self.callback_handler.on_evaluate(arguments, self.state, self.control, metrics)
        return metrics

    def trained_model(self) -> PreTrainedModel:
        """The stock model, with any LoRA weights and number embeddings merged in, and the training-only heads gone."""
        for name in self._losses:
            delattr(self._stock, name)
        number_embeddings.fold(self._stock)
        if is_sharded(self._settings):
            return self._gathered()
        # Without its mixed-precision wrapper, the model scores here as it will when it is loaded again.
        self.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False)
        return self.model.merge_and_unload() if self._settings.model.use_peft else self._stock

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


def _pass_for(model: PreTrainedModel, pad_id: int, settings: RunSettings, arguments: TrainingArguments) -> Pass:
    if not has_shortcuts(model.config):
        return PaddedPass(model, pad_id)
    from numeral_arith.trainer_scripts.fast.forward import Forward
    from numeral_arith.trainer_scripts.fast.packed_pass import PackedPass
    from numeral_arith.trainer_scripts.fast.tree.tree_model import TreeModel
    from numeral_arith.trainer_scripts.fast.tree.tree_pass import TreePass

    # These replay, compile, shard or add noise to the blocks, which must then run as they are.
    changes_the_blocks = ("gradient_checkpointing", "torch_compile", "neftune_noise_alpha")
    in_blocks = not (is_sharded(settings) or any(getattr(arguments, name) for name in changes_the_blocks))
    packed = PackedPass(model, pad_id, Forward(model, in_blocks, in_head=not arguments.torch_compile))
    suits_tree = in_blocks and arguments.device.type == "cpu" and arguments.mixed_precision != "fp16"
    in_bfloat16 = arguments.mixed_precision == "bf16"
    tree_model = TreeModel.of(model, training=True, in_bfloat16=in_bfloat16) if suits_tree else None
    return TreePass(model, tree_model, pad_id, packed) if tree_model else packed
