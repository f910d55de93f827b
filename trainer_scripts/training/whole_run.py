"""One run from start to finish: check the folder, train or resume, score, and write the run folder."""

import logging
import platform
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeAlias

from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from transformers import PreTrainedModel, TrainerCallback, TrainingArguments, set_seed

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.numerals.tokenization import build_tokenizer
from numeral_arith.dataset_builder.numerals.tokenizer_files import open_fast_tokenizer
from numeral_arith.dataset_builder.own_data import say_what_was_read
from numeral_arith.errors import InputError
from numeral_arith.files import explaining_write_faults, read_json, write_json, write_text
from numeral_arith.trainer_scripts import machine
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.weights import weights_of
from numeral_arith.trainer_scripts.models.building import build_model
from numeral_arith.trainer_scripts.models.families import check_positions
from numeral_arith.trainer_scripts.models.own_models import keep_sample
from numeral_arith.trainer_scripts.models.shapes import model_config
from numeral_arith.trainer_scripts.runs import checkpoints, older_runs
from numeral_arith.trainer_scripts.runs.held_out import TrainingRows
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.runs.run_folder import (
    INCIDENTAL,
    LOG,
    RESULTS,
    TRAINED,
    Diverged,
    RunFolder,
    identity,
)
from numeral_arith.trainer_scripts.runs.sharing import run_card
from numeral_arith.trainer_scripts.settings.groups import BUILT_IN_MODELS, RunSettings
from numeral_arith.trainer_scripts.settings.own_parts import load_parts, model_part
from numeral_arith.trainer_scripts.settings.rules import checked_corpus, without_effect
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from numeral_arith.trainer_scripts.training.language import Language
from numeral_arith.trainer_scripts.training.mixture import TEXT
from numeral_arith.trainer_scripts.training.parent import Parent, opened_parent
from numeral_arith.trainer_scripts.training.scoring import about_model, needs_of, score_run
from numeral_arith.trainer_scripts.training.trainer import ArithmeticTrainer
from numeral_arith.trainer_scripts.training.trials import try_model

logger = logging.getLogger(__name__)

_SAMPLED_FROM = 64
# A callback, or what makes one that must know which rows the run will train on.
Watcher: TypeAlias = TrainerCallback | Callable[[TrainingRows], TrainerCallback]
_LIBRARIES = ("numeral-arith", "torch", "transformers", "tokenizers", "accelerate", "numpy")


@machine.without_weight_bars()
def run(settings: RunSettings, callbacks: Sequence[Watcher] = ()) -> dict[str, Any]:
    """Train, resume, or do nothing if the run has finished. Return its results."""
    folder = RunFolder(Path(settings.training["output_dir"]))
    if older_runs.is_in(folder, older := older_runs.with_mirrors(settings)):
        if settings.implies_nomirror:
            logger.warning("The run in %s was begun with mirrored problems, and keeps them", folder.path)
        settings = replace(older, data=replace(older.data, drops_spaces=folder.run_settings().data.drops_spaces))
        stored_as = folder.settings()
    else:
        stored_as = identity(settings)
    if settings.keeps_vocabulary:
        # A mistyped name is the model's fault, though its tokenizer would be opened first.
        model_config(settings.model)
    corpus = checked_corpus(settings)
    arguments = training_arguments(settings)
    folder.check_same_run(stored_as, arguments.world_size)
    for warning in without_effect(settings):
        logger.warning("%s", warning)
    if folder.finished:
        folder.check_model()
        logger.info("%s has already finished", folder.path)
        return folder.results()
    if arguments.world_size == 1:
        folder.check_free()

    ranks = PartialState()
    with explaining_write_faults(folder.path), ExitStack() as held:
        if parent := held.enter_context(opened_parent(settings)):
            corpus = parent.with_tokens(corpus)
        trainer, mapping = (None, None) if folder.trained else _trainer(settings, corpus, arguments, callbacks, parent)
        if trainer:
            tokens = trainer.plan.totals()[1] / (trainer.plan.steps * trainer.plan.shares)
            held.enter_context(machine.useful_threads(trainer.model.get_input_embeddings().weight.shape[1], tokens))
        language = Language(settings, corpus, trainer.stock, folder) if trainer and settings.measures_text else None
        ranks.wait_for_everyone()

        def claim() -> None:
            held.enter_context(folder.locked())
            # Another process may have used the folder while the model was loading.
            folder.check_same_run(stored_as, arguments.world_size)
            if trainer and not folder.trained:
                folder.start(settings, corpus, _record(settings, arguments))
                _save_format(trainer, corpus, settings, folder)
                if parent:
                    parent.keep_in(folder)
                checkpoints.discard_broken(folder.path, arguments.world_size)

        _on_first_rank(claim)
        if folder.finished:
            return folder.results()
        if trainer and not folder.trained:
            model = _train(trainer, folder, language)
            _on_first_rank(partial(_save, model, trainer, mapping, settings, folder))
            if settings.model.code or settings.steps.callback:
                # The scores are of the model as it will be loaded, without whatever the user's code left in memory.
                model = weights_of(folder, code=settings.model.code).to(arguments.device)
        else:
            logger.info("%s has finished training, and only its scores are missing", folder.path)
            trainer, model = None, weights_of(folder, code=settings.model.code).to(arguments.device)

        results = read_json(folder.path / TRAINED) | ({"parent": parent.summary()} if parent else {})
        progress = ranks.is_main_process and not arguments.disable_tqdm
        decode = Decoder(model, settings.steps.shortcuts, settings.training.get("per_device_eval_batch_size"), progress)
        training = TrainingRows.of(corpus, settings, results, parent.ancestors if parent else ())
        results |= score_run(decode, training, settings.evaluation, folder)
        if settings.measures_text and ranks.is_main_process:
            text_tokens = results.get("drawn", {}).get(TEXT, {}).get("tokens", 0)
            results |= (language or Language(settings, corpus, model, folder)).results(model, text_tokens)
        if trainer:
            trainer.report_scores(results["metrics"])
        if ranks.is_main_process:
            if trainer:
                write_json(folder.path / LOG, trainer.state.log_history)
            write_text(folder.path / "README.md", run_card(folder, results))
            write_json(folder.path / RESULTS, results)
            (folder.path / TRAINED).unlink()
            if not settings.steps.keep_checkpoints:
                checkpoints.remove_all(folder.path)
    ranks.wait_for_everyone()
    return results


def _trainer(
    settings: RunSettings,
    corpus: Corpus,
    arguments: TrainingArguments,
    callbacks: Sequence[Watcher],
    parent: Parent | None,
) -> tuple[ArithmeticTrainer, dict[str, list[int]] | None]:
    """And for a pretrained model, the old rows that each of its tokens started from. Nothing is written yet."""
    say_what_was_read(corpus)
    needs = needs_of(corpus, settings.evaluation)
    set_seed(arguments.seed)
    parts = load_parts(settings)
    part = model_part(parts)
    if parent:
        model, mapping = parent.model(corpus.numerals, part)
    else:
        model, mapping = build_model(settings.model, corpus.numerals, needs.positions, part)
    check_positions(model.config, needs.longest_input)
    if not corpus.numerals.is_whole:
        model.generation_config.max_new_tokens = max(model.generation_config.max_new_tokens, needs.output_tokens)
    if part:
        # Transformers lets no other rank save a model.
        _on_first_rank(partial(try_model, part, model, _sample_row(corpus)))
    trainer = ArithmeticTrainer(model, corpus, settings, arguments, parts)
    if parent:
        parent.hand_over(trainer, model, corpus.numerals, part)
    ancestors = tuple(parent.ancestors) if parent else ()
    training = TrainingRows(corpus, RowOrder(settings), trainer.plan.totals()[0], ancestors=ancestors)
    trainer.callback_handler.callbacks[:0] = [own(training) if callable(own) else own for own in callbacks]
    if settings.validates:
        trainer.eval_dataset = training.unseen("validation", settings.evaluation.max_eval_samples)
    return trainer, mapping


def _sample_row(corpus: Corpus) -> Rows:
    rows = corpus.encode(corpus.problems("train", _SAMPLED_FROM))
    return rows[rows.lengths.argsort()[-1:]]


def _train(trainer: ArithmeticTrainer, folder: RunFolder, language: Language | None) -> PreTrainedModel:
    checkpoint = next(iter(checkpoints.checkpoints(folder.path)), None)
    if language:
        _on_first_rank(partial(language.prepare, trainer.stock, trainer.plan.totals()[0]))
        if trainer.mixture and (text := language.group()):
            trainer.mixture.add_text(text)
            trainer.earlier_self = language.earlier_self(trainer.stock, text)
    if checkpoint:
        logger.info("Resuming from %s", checkpoint)
    trainer.train_from(checkpoint)
    model = trainer.trained_model()
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise Diverged("training left weights that are not numbers; try a lower --learning_rate")
    return model


def _on_first_rank(action: Callable[[], None]) -> None:
    """The other ranks wait, and raise the same refusal, so that none is left waiting for one that has gone."""
    refusals: list[InputError | None] = [None]
    if PartialState().is_main_process:
        try:
            action()
        except InputError as error:
            refusals = [error]
    if refusal := broadcast_object_list(refusals)[0]:
        raise refusal


def _record(settings: RunSettings, arguments: TrainingArguments) -> dict[str, Any]:
    source = settings.model.model_name_or_path
    libraries = (*_LIBRARIES, "peft") if settings.model.use_peft else _LIBRARIES
    return {
        "model_is_local": source not in BUILT_IN_MODELS and Path(source).is_dir(),
        "processes": arguments.world_size,
        "hardware": machine.describe(arguments.device),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in libraries},
        "training_arguments": {name: value for name, value in arguments.to_dict().items() if name not in INCIDENTAL},
    }


def _save_format(trainer: ArithmeticTrainer, corpus: Corpus, settings: RunSettings, folder: RunFolder) -> None:
    """Before any training, since the checkpoints need it too."""
    # A model that keeps its vocabulary also keeps its chat template and special tokens.
    name = settings.model.model_name_or_path
    tokenizer = open_fast_tokenizer(name) if settings.keeps_vocabulary else build_tokenizer(corpus.numerals)
    tokenizer.save_pretrained(folder.path)
    trainer.model.generation_config.save_pretrained(folder.path)


def _save(
    model: PreTrainedModel,
    trainer: ArithmeticTrainer,
    mapping: dict[str, list[int]] | None,
    settings: RunSettings,
    folder: RunFolder,
) -> None:
    """Before any scoring, which may fail, and can then be tried again by itself."""
    if settings.model.code:
        keep_sample(model, model.config.sample["ids"])
    else:
        # Trainer turned the cache off, and stock `generate` should have it.
        model.config.use_cache = True
    model.save_pretrained(folder.path)
    write_json(folder.path / LOG, trainer.state.log_history)
    if mapping:
        write_json(folder.path / "vocabulary_mapping.json", mapping)
    write_json(folder.path / TRAINED, about_model(model, settings) | trainer.summary())
