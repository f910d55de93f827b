"""Decode problems and score the answers, one table row for each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm.auto import tqdm

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.exports import columns_of
from numeral_arith.dataset_builder.numerals.numerals import EOS
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.numerals.worded import WordedNumerals
from numeral_arith.dataset_builder.numerals.wrong_steps import first_wrong_steps
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.dataset_builder.sources.sampled_grid import unseen_problems
from numeral_arith.dataset_builder.tasks.phrasing import exchanges_of
from numeral_arith.metrics.summary import score_rows, summarize
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.runs.held_out import SEEN, TrainingRows, divided, with_marks

ROWS_A_LENGTH = 100
# Bounds the memory that token matrices take.
_CHUNK_ROWS = 2**18
_MOST_SQUARED_ROOM = 2**13
_FREE_REPLY_TOKENS = 48
_TIMED_ROWS = 256
_LONGEST_TIMED = 256


def predictions_table(decode: Decoder, corpus: Corpus, problems: Problems) -> pa.Table:
    """Each problem with the model's `output` as it wrote it, the `prediction` read from that, and every metric."""
    numerals, tables = corpus.numerals, []
    for part in corpus.chunks(problems, _CHUNK_ROWS):
        rows = corpus.encode(part)
        outputs = decode(rows, _room(corpus, part, rows, decode.model.generation_config.max_new_tokens))
        columns = columns_of(part, corpus.task)
        if part.prompts is not None or not corpus.task.on_paper:
            columns["prompt"] = pa.array(corpus.task.prompts(part), pa.string())
        if isinstance(numerals, WordedNumerals):
            columns["question"] = pa.array([question for question, _ in exchanges_of(part, corpus.task)])
        columns |= {"output": numerals.spell(outputs), "prediction": numerals.read_answers(outputs)}
        columns["cut_off"] = pa.array(~(outputs == numerals.id_of(EOS)).any(axis=1))
        if numerals.scratchpad and not corpus.lacks_steps:
            columns |= first_wrong_steps(numerals, outputs, rows.answers)
        exact = numerals.are_exact(outputs, rows.answers)
        if corpus.task.check:
            exact = np.array(list(map(corpus.task.accepts, columns["prediction"].tolist(), corpus.task.examples(part))))
        scores = score_rows(columns["prediction"], columns["answer"], exact, numerals.is_text)
        tables.append(pa.table(columns | dict(zip(scores.column_names, scores.columns, strict=True))))
    return pa.concat_tables(tables)


def _room(corpus: Corpus, problems: Problems, rows: Rows, trained_room: int | None) -> Ints:
    """The tokens that each output may have at least. It is the same whichever command asks.

    Every command knows the true output of a built-in task. Not every one knows that of a user's task or of text, so
    there the room starts from the longest output that the run met, and grows with the operands.
    """
    room = rows.lengths - rows.prompt_lengths
    if isinstance(corpus.numerals, WordedNumerals) or not trained_room:
        # A language model's own config says nothing of our problems.
        return room + _FREE_REPLY_TOKENS
    if corpus.is_text or corpus.config.runs_users_code:
        longer = np.maximum(1, np.maximum(*problems.digits()) / max(1, corpus.longest))
        # There may be a step for each digit, each as long as the operands.
        squared = np.minimum(trained_room * longer**2, _MOST_SQUARED_ROOM) if corpus.numerals.scratchpad else 0
        room = np.maximum(room, np.maximum(trained_room * longer, squared).astype(np.int64))
    # Wrong steps may take more tokens than the true ones, and still end in the right answer.
    return room * 5 // 4 if corpus.numerals.scratchpad else room


def shared_predictions_table(decode: Decoder, corpus: Corpus, problems: Problems) -> pa.Table:
    """`predictions_table`, with each rank decoding its own slice. No row is repeated to even the slices out."""
    rank, ranks = PartialState().process_index, PartialState().num_processes
    own = problems[len(problems) * rank // ranks : len(problems) * (rank + 1) // ranks]
    tables = [predictions_table(decode, corpus, own)] if len(own) else []
    return pa.concat_tables(gather_object(tables) if ranks > 1 else tables)


def problems_of_length(corpus: Corpus, digits: int, rows: int | None) -> Problems:
    """Every operand that can has this many digits. At a trained length, they are test problems."""
    corpus.check_any_length()
    cell = (digits, 1) if corpus.task.by_one_digit else (digits,) * corpus.task.operand_count
    problems = unseen_problems([cell], rows or ROWS_A_LENGTH, corpus.config.dataset_seed)
    return replace(corpus.task.solved(problems), split="test")


def scores_of(table: pa.Table) -> dict[str, Any]:
    """An output that was cut off has had more room than the true one takes, so it counts as no answer."""
    return summarize(table) | {"cut_off": int(table["cut_off"].to_numpy().sum())}


def tables_by_length(
    table_of: Callable[[Problems], pa.Table],
    training: TrainingRows,
    lengths: Sequence[int],
    rows: int | None,
    progress: bool,
) -> dict[int, pa.Table]:
    """With their marks. The longest goes first, so that a model that cannot take it is refused at once."""
    tables = {}
    for digits in tqdm(lengths[::-1], "Lengths", unit="length", leave=False, disable=not progress or None):
        problems = problems_of_length(training.corpus, digits, rows)
        tables[digits] = with_marks(table_of(problems), training.marks(problems))
    return dict(sorted(tables.items()))


def length_scores(tables: dict[int, pa.Table]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Those of the unseen problems, and those of the seen."""
    parts = {digits: divided("", table) for digits, table in tables.items()}
    unseen, seen = (
        [{"digits": digits, **scores_of(own[name])} for digits, own in parts.items() if name in own]
        for name in ("", SEEN)
    )
    return unseen, seen


def decoding_cost(decode: Decoder, corpus: Corpus, problems: Problems) -> dict[str, float] | None:
    """The speed of plain decoding on the longest of these problems, which are the same ones in every base."""
    digits = np.add(*problems.digits())
    longest = np.resize(np.flatnonzero(digits == digits.max()), min(len(problems), _TIMED_ROWS))
    if corpus.numerals.is_whole or corpus.encode(problems[longest[:1]]).lengths.max() > _LONGEST_TIMED:
        return None
    return {"batch_size": len(longest), "problems_per_second": decode.stepwise_rate(corpus.encode(problems[longest]))}
