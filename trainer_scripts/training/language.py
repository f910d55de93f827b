"""A run's ordinary text, and how its model did before training. Both are kept in the folder, for a run that resumes."""

import logging
from dataclasses import replace
from functools import cached_property
from typing import Any

from transformers import PreTrainedModel

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.numerals.tokenizer_files import open_fast_tokenizer
from numeral_arith.dataset_builder.numerals.worded import WordedNumerals
from numeral_arith.dataset_builder.passages import FOR_A_LANGUAGE_MODEL, FOR_OUR_TOKENS, Passages, cut
from numeral_arith.dataset_builder.tasks.phrasing import exchanges_of
from numeral_arith.errors import InputError
from numeral_arith.files import read_json, write_json
from numeral_arith.tables.texts import Document
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.evaluation import predictions_table, scores_of
from numeral_arith.trainer_scripts.losses.replayed import EarlierSelf
from numeral_arith.trainer_scripts.models.families import position_limit
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.groups import RunSettings
from numeral_arith.trainer_scripts.training.everyday import PROSE
from numeral_arith.trainer_scripts.training.replay import replay, shown_replies
from numeral_arith.trainer_scripts.training.text_rows import (
    Continuation,
    TextGroup,
    bits_per_byte,
    bytes_in,
    check_lossless,
    continuations_of,
    encode,
)

logger = logging.getLogger(__name__)

BEFORE, REPLAY = "before.json", "replay.json"
# An untaught model's replies are long, and so slow to decode.
_SCORED_BEFORE = 200
_SAMPLE_ROWS = 256
_LONGEST_CONVERSATION = 1024
# A passage follows a token or two, and a tokenizer may put a space before it.
_SPARE_POSITIONS = 4


class Language:
    """For a run with a `text_file`, or whose model keeps its tokenizer."""

    def __init__(self, settings: RunSettings, corpus: Corpus, model: PreTrainedModel, folder: RunFolder) -> None:
        self._settings, self._corpus, self._numerals, self._folder = settings, corpus, corpus.numerals, folder
        self._positions = position_limit(model.config) or _LONGEST_CONVERSATION
        self._is_chat = isinstance(self._numerals, WordedNumerals) and self._numerals.is_chat
        cutting = FOR_OUR_TOKENS
        if self._numerals.is_whole:
            size = min(FOR_A_LANGUAGE_MODEL.passage_bytes, self._positions - _SPARE_POSITIONS)
            cutting = replace(FOR_A_LANGUAGE_MODEL, passage_bytes=size, keeps_conversations=self._is_chat)
        elif self._positions < cutting.passage_bytes + _SPARE_POSITIONS:
            raise InputError(f"--text_file needs {cutting.passage_bytes + _SPARE_POSITIONS} positions in the model")
        passages = settings.passages(cutting) or Passages([], cut(PROSE, cutting))
        self._held_out = self._rows(passages.held_out)
        check_lossless(self._held_out, self._numerals)
        self._given = self._rows(passages.train) if passages.train else []

    def prepare(self, model: PreTrainedModel, problems: int) -> None:
        """On the first rank, before the model trains on this many problems."""
        if not (self._folder.path / BEFORE).exists():
            if self._numerals.is_whole:
                logger.info("Scoring the model as it is before training")
            write_json(self._folder.path / BEFORE, self._measured(model) | {"metrics": self._arithmetic(model)})
        if self._characters and not self._given and not (self._folder.path / REPLAY).exists():
            logger.info("The model writes text of its own, to replay while it trains")
            rows = replay(model, self._numerals, problems * self._characters, RowOrder(self._settings).seed)
            if not rows:
                raise InputError("the model wrote no text to replay; give a --text_file, or --text_share 0")
            write_json(self._folder.path / REPLAY, [row._asdict() for row in rows])

    def group(self) -> TextGroup | None:
        if not self._characters:
            return None
        rows = self._given or [Continuation(**row) for row in read_json(self._folder.path / REPLAY)]
        share = self._settings.mixture.text_share
        return TextGroup(rows, self._numerals, RowOrder(self._settings), share, self._characters)

    def earlier_self(self, model: PreTrainedModel, text: TextGroup) -> EarlierSelf | None:
        """Before any checkpoint is loaded. A file's text is learnt as it is written, and needs none."""
        return None if self._given else EarlierSelf(model, encode(text.rows, self._numerals))

    def results(self, model: PreTrainedModel, text_tokens: int) -> dict[str, Any]:
        """`text` and `before`, for `results.json`."""
        if not (self._folder.path / BEFORE).exists():
            # An earlier release trained it.
            return {}
        before, after = read_json(self._folder.path / BEFORE), self._measured(model)
        text = {"bits_per_byte_before": before["bits_per_byte"], "bits_per_byte": after["bits_per_byte"]}
        text |= {"bytes": bytes_in(self._held_out), "tokens": text_tokens}
        if self._is_chat:
            text["replies"] = [
                {"request": request, "before": before["replies"].get(request), "after": reply}
                for request, reply in after["replies"].items()
            ]
        return {"text": text} | ({"before": before["metrics"]} if before["metrics"] else {})

    @cached_property
    def _characters(self) -> float:
        """Those of text for each problem."""
        share, sample = self._settings.mixture.text_share, self._corpus.problems("train", _SAMPLE_ROWS)
        if isinstance(self._numerals, WordedNumerals):
            texts = [question + reply for question, reply in exchanges_of(sample, self._corpus.task)]
        else:
            texts = [example.prompt + example.answer for example in self._corpus.task.examples(sample)]
        return share / (1 - share) * sum(map(len, texts)) / len(texts)

    def _rows(self, passages: list[Document]) -> list[Continuation]:
        tokenizer = open_fast_tokenizer(self._settings.model.model_name_or_path) if self._is_chat else None
        return continuations_of(passages, tokenizer, min(self._positions, _LONGEST_CONVERSATION))

    def _measured(self, model: PreTrainedModel) -> dict[str, Any]:
        measured: dict[str, Any] = {"bits_per_byte": bits_per_byte(model, self._held_out, self._numerals)}
        if isinstance(self._numerals, WordedNumerals) and self._is_chat:
            measured["replies"] = shown_replies(model, self._numerals)
        return measured

    def _arithmetic(self, model: PreTrainedModel) -> dict[str, Any]:
        """On the first rows of the first split that is held out."""
        evaluation = self._settings.evaluation
        splits = [split for split in evaluation.splits if split != "train" and self._numerals.is_whole]
        limit = min(_SCORED_BEFORE, evaluation.max_eval_samples or _SCORED_BEFORE)
        decode = Decoder(model, self._settings.steps.shortcuts, progress=True)
        return {
            split: scores_of(predictions_table(decode, self._corpus, self._corpus.problems(split, limit)))
            for split in splits[:1]
        }
