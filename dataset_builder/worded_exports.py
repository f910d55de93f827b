"""A corpus in words, for other people's trainers and harnesses.

A trainer that finds an `input_ids` column takes the rows as already tokenized, so an export has none.
"""

import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from tqdm.auto import tqdm

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.exports import TABLE_ROWS, columns_of
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.phrasing import CLOSING, OPENING, exchanges_of
from numeral_arith.errors import InputError, unknown

logger = logging.getLogger(__name__)

_OUR_WAYS_OF_WRITING = ("reverse", "reverse_operands", "pad_operands", "scratchpad", "radix")


def _as_chat(question: str, reply: str) -> dict[str, Any]:
    """Most trainers read `messages`. TRL prefers its two halves, with which loss falls on the reply in any template."""
    user, assistant = {"role": "user", "content": question}, {"role": "assistant", "content": reply}
    return {"messages": [user, assistant], "prompt": [user], "completion": [assistant]}


def _as_text(question: str, reply: str) -> dict[str, Any]:
    # The space goes with the reply, since most tokenizers join it to what follows.
    return {"prompt": OPENING + question + CLOSING, "completion": f" {reply}"}


def _as_question(question: str, reply: str) -> dict[str, Any]:
    return {"prompt": _as_text(question, reply)["prompt"]}


_FORMATS = {"messages": _as_chat, "prompt_completion": _as_text, "lm_eval": _as_question}


@dataclass(frozen=True)
class Export:
    corpus: Corpus
    # Given a question and its reply, the columns that hold them.
    columns: Callable[[str, str], dict[str, Any]]

    @property
    def schema(self) -> pa.Schema:
        return self._table(self.corpus.problems("train", 1)).schema

    def tables(self, split: str) -> Iterator[pa.Table]:
        """A bounded number of rows at a time."""
        return (self._table(part) for part in self.corpus.chunks(self.corpus.problems(split), TABLE_ROWS))

    def write(self, folder: Path) -> None:
        """One JSON Lines file for each split."""
        folder.mkdir()
        with tqdm(desc=self.corpus.config.name, unit="row", unit_scale=True, leave=False, disable=None, delay=1) as bar:
            for split in self.corpus.splits:
                with (folder / f"{split}.jsonl").open("w", encoding="utf-8") as file:
                    for table in self.tables(split):
                        file.writelines(f"{json.dumps(row)}\n" for row in table.to_pylist())
                        bar.update(len(table))

    def _table(self, problems: Problems) -> pa.Table:
        known = columns_of(problems, self.corpus.task)
        worded = pa.Table.from_pylist([self.columns(*pair) for pair in exchanges_of(problems, self.corpus.task)])
        return pa.table(known | dict(zip(worded.column_names, worded.columns, strict=True)))


def export_of(corpus: Corpus, format: str) -> Export:
    """Tokens are the other model's affair, so a config's base is passed over. Fixed widths lose their padding."""
    if format not in _FORMATS:
        raise unknown("format", format, _FORMATS)
    data = corpus.config
    plain = data.with_changes(**dict.fromkeys(_OUR_WAYS_OF_WRITING))
    if plain != data:
        raise InputError(
            f"the format {format} writes numbers and answers as people do, and {data.name} does not; "
            f"for the same problems, use {plain.name}"
        )
    if corpus.task.check:
        logger.warning(
            "An export holds answers alone, so nothing that reads it calls the check of %s", corpus.task.noun
        )
    return Export(corpus, _FORMATS[format])
