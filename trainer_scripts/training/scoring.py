"""What a run scores when it has trained, and what the model must have room for."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.errors import shortened
from numeral_arith.metrics.summary import summarize, summarize_cells, summarize_groups
from numeral_arith.trainer_scripts.inference.decoding import Decoder, length_limits
from numeral_arith.trainer_scripts.inference.evaluation import (
    decoding_cost,
    length_scores,
    problems_of_length,
    scores_of,
    shared_predictions_table,
    tables_by_length,
)
from numeral_arith.trainer_scripts.machine import is_first_rank
from numeral_arith.trainer_scripts.models.building import multiplying_parameters
from numeral_arith.trainer_scripts.runs.held_out import NOMIRROR, SEEN, TrainingRows, divided, with_marks
from numeral_arith.trainer_scripts.runs.run_folder import FORMAT_VERSION, RunFolder
from numeral_arith.trainer_scripts.settings.groups import EvaluationSettings, RunSettings
from numeral_arith.trainer_scripts.settings.rules import lengths_in

logger = logging.getLogger(__name__)

_TELLING_ROWS, _COMMON_SHARE = 20, 0.2
_SAMPLE_ROWS = 512
_GROUP_ROWS = 1000
_BLOCK_ROWS = 2**14


@dataclass(frozen=True)
class Needs:
    # The positions that a problem with its true answer takes, and that the longest allowed output does.
    longest_input: int
    positions: int
    output_tokens: int


def needs_of(corpus: Corpus, evaluation: EvaluationSettings) -> Needs:
    """A user's function answers every row that will be scored here, so that it cannot fail after training."""
    parts: list[Problems] = list(corpus.given.values())
    limit = evaluation.max_eval_samples
    if not (corpus.task.answers_hash or corpus.is_text):
        limit = min(_SAMPLE_ROWS, limit or _SAMPLE_ROWS)
    parts += (corpus.problems(split, limit) for split in evaluation.splits if split != "train")
    parts.append(corpus.problems("train", _SAMPLE_ROWS))
    lengths = lengths_in(evaluation.eval_digits) if evaluation.eval_digits else []
    if not (corpus.numerals.widths or corpus.is_text or corpus.config.operands):
        lengths.append(corpus.longest)
    if lengths:
        parts.append(problems_of_length(corpus, max(lengths), None))
    sizes = [
        (rows.lengths.max() - 1, (limits := length_limits(rows)).max(), (limits - rows.prompt_lengths).max())
        for part in parts
        for rows in map(corpus.encode, corpus.chunks(part, _BLOCK_ROWS))
    ]
    return Needs(*np.max(sizes, axis=0).tolist())


def about_model(model: PreTrainedModel, settings: RunSettings) -> dict[str, Any]:
    """How `results.json` begins."""
    return {
        "format_version": FORMAT_VERSION,
        "dataset_config": settings.data.name,
        "parameters": model.num_parameters(),
        "multiplying_parameters": multiplying_parameters(model),
    }


def score_run(
    decode: Decoder, training: TrainingRows, evaluation: EvaluationSettings, folder: RunFolder
) -> dict[str, Any]:
    """The scores for `results.json`. The first rank stores the predictions."""
    corpus = training.corpus
    table_of = partial(shared_predictions_table, decode, corpus)
    scores: dict[str, Any] = {"decoding": None, "metrics": {}, "cells": {}, "groups": {}, "overlap": {}}
    for split in evaluation.splits:
        problems = training.problems(split, evaluation.max_eval_samples)
        parts = divided(split, with_marks(table_of(problems), {} if split == "train" else training.marks(problems)))
        scores["decoding"] = scores["decoding"] or decoding_cost(decode, corpus, problems)
        for name, table in parts.items():
            scores["metrics"][name], scores["cells"][name] = scores_of(table), summarize_cells(table)
            if groups := summarize_groups(table):
                scores["groups"][name] = groups
            if is_first_rank() and name != split + NOMIRROR:
                folder.write_predictions(name, table)
        if split != "train" and training.order.by_difficulty:
            by_difficulty = _difficulty_scores(table_of, training, split, evaluation.max_eval_samples)
            scores["groups"][split] = scores["groups"].get(split, {}) | by_difficulty
        if split == evaluation.splits[0] and split in parts:
            _warn_of_a_common_answer(parts[split], split)
        if split != "train":
            scores["overlap"][split] = count = len(parts.get(split + SEEN, ()))
            if count:
                logger.info(
                    "%d of the %d %s problems occur in training, and are scored apart", count, len(problems), split
                )
    for group in training.groups[len(training.groups) - len(corpus.config.mixed_files) :]:
        table = table_of(group.corpus.problems("train", evaluation.max_eval_samples))
        scores["groups"].setdefault("train", {})[group.name] = summarize(table)
    if evaluation.eval_digits:
        tables = tables_by_length(table_of, training, lengths_in(evaluation.eval_digits), None, decode.progress)
        if is_first_rank():
            folder.add_lengths(*length_scores(tables))
    return scores


def _difficulty_scores(
    table_of: Callable[[Problems], pa.Table], training: TrainingRows, split: str, limit: int | None
) -> dict[str, Any]:
    """On some unseen problems of each group that is not scored already, as a task or one that a task declares."""
    corpus, parts = training.corpus, []
    if split in corpus.config.files or corpus.task.draw:
        return {}
    for group in training.groups:
        if group.share < 1 and split in group.corpus.splits:
            own = group.as_in(corpus, group.own(group.corpus.problems(split, limit))[:_GROUP_ROWS])
            parts.append(replace(own, groups=np.full(len(own), group.name, object)))
    if not any(parts):
        return {}
    problems = Problems.join(parts)
    return summarize_groups(table_of(problems).filter(pa.array(~training.marks(problems)["seen"])))


def _warn_of_a_common_answer(table: pa.Table, split: str) -> None:
    """Three in five random pairs have a gcd of 1, so a model that has learnt nothing else scores 61 %."""
    counts = pc.value_counts(table["answer"])
    commonest = counts[int(np.argmax(counts.field("counts")))].as_py()
    if len(table) >= _TELLING_ROWS and (share := commonest["counts"] / len(table)) >= _COMMON_SHARE:
        logger.warning(
            "Always answering %s would score %.0f %% on %s", shortened(commonest["values"]), 100 * share, split
        )
