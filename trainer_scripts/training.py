"""One run from start to finish: check the folder, train or resume, score, and write the run folder."""

import logging
import platform
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import PreTrainedModel, TrainerCallback, TrainingArguments, set_seed

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.tokenization import build_tokenizer
from numeral_arith.errors import InputError
from numeral_arith.files import write_json, write_text
from numeral_arith.hub_cards.cards import model_card
from numeral_arith.metrics.summary import summarize, summarize_cells
from numeral_arith.trainer_scripts import machine
from numeral_arith.trainer_scripts.evaluation import decoding_cost, shared_predictions_table
from numeral_arith.trainer_scripts.models import build_model
from numeral_arith.trainer_scripts.run_folder import FORMAT_VERSION, LOG, RESULTS, RunFolder, identity
from numeral_arith.trainer_scripts.setting_sources import as_command
from numeral_arith.trainer_scripts.settings import RunSettings
from numeral_arith.trainer_scripts.trainer import ArithmeticTrainer

logger = logging.getLogger(__name__)

_LIBRARIES = ("numeral-arith", "torch", "transformers", "tokenizers", "accelerate", "peft", "numpy")


@machine.without_weight_bars()
def run(settings: RunSettings, callbacks: Sequence[TrainerCallback] = ()) -> dict[str, Any]:
    """Train, resume, or do nothing if the run has finished. Return its results."""
    corpus = settings.corpus()
    arguments = machine.training_arguments(settings)
    folder = RunFolder(Path(arguments.output_dir))
    folder.check_same_run(settings, arguments.world_size)
    if folder.finished:
        logger.info("%s has already finished", folder.path)
        return folder.results()

    set_seed(arguments.seed)
    model, mapping = build_model(settings, corpus.numerals)
    trainer = ArithmeticTrainer(model, corpus, settings, arguments, callbacks=list(callbacks))
    ranks = PartialState()
    ranks.wait_for_everyone()
    with folder.locked() if ranks.is_main_process else nullcontext():
        if ranks.is_main_process:
            # Another process may have used the folder while the model was loading.
            folder.check_same_run(settings, arguments.world_size)
            folder.start(settings, corpus.numerals, _record(arguments))
        if folder.finished:
            return folder.results()
        checkpoint = folder.latest_checkpoint()
        if checkpoint:
            logger.info("Resuming from %s", checkpoint)
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))

        model = trainer.trained_model()
        if not all(parameter.isfinite().all() for parameter in model.parameters()):
            raise InputError("training left weights that are not numbers; try a lower --learning_rate")
        results = {
            "format_version": FORMAT_VERSION,
            "dataset_config": settings.dataset_config,
            "parameters": model.num_parameters(),
            "train": asdict(trainer.progress),
            **_score(model, corpus, settings, folder, arguments),
        }
        if ranks.is_main_process:
            _save(model, corpus, settings, folder, results)
            write_json(folder.path / LOG, trainer.state.log_history)
            if mapping:
                write_json(folder.path / "vocabulary_mapping.json", mapping)
            write_json(folder.path / RESULTS, results)
            if not settings.keep_checkpoints:
                folder.remove_checkpoints()
    ranks.wait_for_everyone()
    return results


def _record(arguments: TrainingArguments) -> dict[str, Any]:
    return {
        "processes": arguments.world_size,
        "hardware": machine.describe(arguments.device),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        "training_arguments": {
            name: value for name, value in arguments.to_dict().items() if name not in ("output_dir", "hub_token")
        },
    }


def _score(
    model: PreTrainedModel, corpus: Corpus, settings: RunSettings, folder: RunFolder, arguments: TrainingArguments
) -> dict[str, Any]:
    metrics, cells, decoding = {}, {}, None
    batch_size = settings.training.get("per_device_eval_batch_size")
    for split in settings.splits:
        problems = corpus.problems(split, settings.max_eval_samples)
        table = shared_predictions_table(model, corpus, problems, arguments, batch_size)
        metrics[split], cells[split] = summarize(table), summarize_cells(table)
        if arguments.process_index == 0:
            folder.write_predictions(split, table)
        decoding = decoding or decoding_cost(model, corpus, problems)
    return {"decoding": decoding, "metrics": metrics, "cells": cells}


def _save(
    model: PreTrainedModel, corpus: Corpus, settings: RunSettings, folder: RunFolder, results: dict[str, Any]
) -> None:
    # Trainer turned the cache off, and stock `generate` should have it.
    model.config.use_cache = True
    model.save_pretrained(folder.path)
    build_tokenizer(corpus.numerals).save_pretrained(folder.path)
    prompt = corpus.numerals.texts(corpus.encode(corpus.problems("test", 1)))[0][0].as_py()
    base_model = settings.model_name_or_path if settings.init == "pretrained" else None
    write_text(folder.path / "README.md", model_card(results, as_command(identity(settings)), base_model, prompt))
