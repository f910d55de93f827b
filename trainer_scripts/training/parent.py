"""What a child takes from its parent as it starts: tokens, weights, the optimizer's moments, and what has been seen."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from pickle import UnpicklingError
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import PreTrainedModel, Trainer, TrainerCallback, TrainerState

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.numerals.numerals import Numerals
from numeral_arith.dataset_builder.numerals.tokenization import build_tokenizer
from numeral_arith.dataset_builder.tasks.user_functions import name_in_config
from numeral_arith.errors import InputError, shortened
from numeral_arith.files import replacing
from numeral_arith.trainer_scripts.inference.checkpoint_weights import training_state
from numeral_arith.trainer_scripts.inference.weights import weights_of
from numeral_arith.trainer_scripts.models import number_embeddings
from numeral_arith.trainer_scripts.models.building import prepare
from numeral_arith.trainer_scripts.models.vocabulary import adopt_vocabulary
from numeral_arith.trainer_scripts.runs.checkpoints import Checkpoint
from numeral_arith.trainer_scripts.runs.continuing import format_changes, parent_of
from numeral_arith.trainer_scripts.runs.parent_records import keep_records, totals_in
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.runs.stored_corpus import (
    PARENT,
    StoredCorpus,
    ancestors_in,
    has_own_text,
    task_if_here,
)
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.settings.own_parts import Part
from numeral_arith.trainer_scripts.training.arguments import is_sharded

logger = logging.getLogger(__name__)


class Parent:
    def __init__(self, child: RunSettings, scratch: Path) -> None:
        """Its records wait in `scratch` until the child's folder has been claimed."""
        self._folder, self._child, self._scratch = parent_of(child), child, scratch
        self._settings, self._name = self._folder.run_settings(), child.parent.continue_from
        stored = self._stored_corpus()
        self._numerals = stored.corpus.numerals
        keep_records(stored, scratch)
        self.ancestors, self._rows_are_known = ancestors_in(scratch)
        if not self._rows_are_known:
            logger.warning("Some rows that %s trained on are unknown, so a held-out score may count them", self._name)

    def summary(self) -> dict[str, Any]:
        """For `results.json`: the training of all ancestors together."""
        return dict(totals_in(self._scratch)) | {"rows_are_known": self._rows_are_known}

    def keep_in(self, folder: RunFolder) -> None:
        with replacing(folder.path / PARENT) as scratch:
            shutil.copytree(self._scratch / PARENT, scratch)
            shutil.rmtree(folder.path / PARENT, ignore_errors=True)

    def with_tokens(self, corpus: Corpus) -> Corpus:
        """The child's corpus in the parent's tokens, of which it may need only some."""
        own: Any = corpus.numerals
        if changes := format_changes(self._settings, self._child):
            logger.warning("The format changes (%s), so the model has it to learn anew", "; ".join(changes))
            return corpus
        if not (new := sorted(set(own.vocabulary) - set(self._numerals.vocabulary))):
            kept: Any = self._numerals
            return replace(corpus, numerals=replace(kept, widths=own.widths, is_text=own.is_text))
        is_fixed = self._settings.model.knows_places or self._settings.model.code
        if self._child.parent.new_format and not is_fixed:
            return corpus
        advice = "its model cannot take new ones" if is_fixed else "--new_format adds them"
        raise InputError(
            f"{self._name} has no token for {shortened(' '.join(new))}, which these problems need; {advice}"
        )

    def model(self, numerals: Numerals, part: Part | None) -> tuple[PreTrainedModel, dict[str, list[int]] | None]:
        """As `build_model` gives them."""
        model, mapping, settings = weights_of(self._folder, code=part), None, self._child.model
        if numerals.vocabulary != self._numerals.vocabulary:
            mapping = adopt_vocabulary(model, build_tokenizer(self._numerals), numerals)
        is_new = mapping or settings.number_embedding != self._settings.model.number_embedding
        if is_new and settings.number_embedding != "table" and settings.number_embedding_init_only:
            number_embeddings.start_from_features(model, numerals.vocabulary, settings.number_embedding, numerals.radix)
        prepare(model, numerals, bool(part))
        return model.train(), mapping

    def hand_over(self, trainer: Trainer, model: PreTrainedModel, numerals: Numerals, part: Part | None) -> None:
        """What exists only while a model trains. A checkpoint has it, and it fits a child that trains alike."""
        number_embeddings.fit_maps(model)
        checkpoint, step = self._checkpoint(), self._folder.training()["train"]["steps"]
        is_alike = _way(self._settings) == _way(self._child) and numerals.vocabulary == self._numerals.vocabulary
        if not checkpoint:
            moments = "without the optimizer's moments, which only a checkpoint has"
        elif not is_alike or self._child.model.use_peft or is_sharded(self._child):
            moments = "without the optimizer's moments, since other weights train or another optimizer does"
        else:
            moments = "with the optimizer's moments"
            model.load_state_dict(training_state(checkpoint, part), strict=False)
            trainer.add_callback(_Moments(checkpoint.path / "optimizer.pt"))
        logger.info("Continuing from step %d of %s, %s", step, self._name, moments)

    def _checkpoint(self) -> Checkpoint | None:
        """The one that has the parent's very weights."""
        folder = self._folder
        if not isinstance(folder, Checkpoint):
            if self._settings.training.get("load_best_model_at_end"):
                return None
            folder = Checkpoint(folder.path / f"checkpoint-{folder.training()['train']['steps']}")
        return folder if folder.is_whole and (folder.path / "optimizer.pt").is_file() else None

    def _stored_corpus(self) -> StoredCorpus:
        """Only its own code can tell what a generator drew."""
        data, own = self._settings.data, self._child.data
        if data.train_file or not has_own_text(self._folder):
            return StoredCorpus.of(self._folder)
        is_same_task = bool(own.task and name_in_config(own.task) == data.task_name)
        if not (is_same_task or self._child.parent.trust_code):
            raise InputError(
                f"only {shortened(str(data.task), 200)!r} can tell which rows {self._name} trained on, and opening a "
                "run never imports code; if you trust it, pass --trust_code"
            )
        with suppress(InputError):
            return StoredCorpus.of(self._folder, own.task if is_same_task else task_if_here(data))
        return StoredCorpus.of(self._folder)


@contextmanager
def opened_parent(child: RunSettings) -> Iterator[Parent | None]:
    if not child.parent.continue_from:
        yield None
        return
    with TemporaryDirectory() as scratch:
        yield Parent(child, Path(scratch))


def _way(settings: RunSettings) -> tuple[Any, ...]:
    """What decides which weights train, and what the optimizer keeps for each."""
    model, losses = settings.model, list(settings.multiplication.losses)
    return (
        (settings.steps.use_muon, settings.training.get("optim"), settings.training.get("optim_args")),
        (model.use_peft, model.freeze_embeddings, model.ties_number_rows and model.number_embedding),
        (losses, losses and settings.data.widths),
        (settings.data.content_hashes or {}).get("loss"),
    )


class _Moments(TrainerCallback):
    """The rate and the other settings of the optimizer stay the child's."""

    def __init__(self, file: Path) -> None:
        try:
            self._state = torch.load(file, map_location="cpu", weights_only=True)["state"]
        except UnpicklingError:
            raise InputError(f"{file} holds more than tensors, so it is not safe to load; delete it") from None

    def on_train_begin(self, args: Any, state: TrainerState, control: Any, optimizer: Any, **_: Any) -> None:
        if not state.global_step:
            optimizer.load_state_dict(optimizer.state_dict() | {"state": self._state})
        self._state = None
