"""Decode problems and score the answers, one table row for each."""

import numpy as np
import pyarrow as pa
from accelerate.utils import gather_object
from transformers import PreTrainedModel, TrainingArguments

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.digits import digit_counts
from numeral_arith.dataset_builder.numerals.grouped import GAP, Tokens
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.metrics.summary import score_rows
from numeral_arith.trainer_scripts.fast.decoding import decode, stepwise_rate

# Bounds the memory that token matrices take.
_CHUNK_ROWS = 2**18
_TIMED_ROWS = 256


def predictions_table(
    model: PreTrainedModel, corpus: Corpus, problems: Problems, batch_size: int | None = None, progress: bool = False
) -> pa.Table:
    """Each problem with the model's `output` as it wrote it, the `prediction` read from that, and every metric."""
    numerals, tables = corpus.numerals, []
    for start in range(0, len(problems), _CHUNK_ROWS):
        part = problems[start : start + _CHUNK_ROWS]
        rows = corpus.encode(part)
        outputs = decode(model, rows, batch_size, progress)
        columns = part.columns(corpus.config.operation)
        columns |= {"output": numerals.spell(outputs), "prediction": numerals.read_answers(outputs)}
        scores = score_rows(columns["prediction"], columns["answer"], exact=_same_tokens(outputs, rows.answers))
        tables.append(pa.table(columns | dict(zip(scores.column_names, scores.columns, strict=True))))
    return pa.concat_tables(tables)


def shared_predictions_table(
    model: PreTrainedModel, corpus: Corpus, problems: Problems, arguments: TrainingArguments, batch_size: int | None
) -> pa.Table:
    """`predictions_table`, with each rank decoding its own slice. No row is repeated to even the slices out."""
    rank, ranks = arguments.process_index, arguments.world_size
    own = problems[len(problems) * rank // ranks : len(problems) * (rank + 1) // ranks]
    tables = (
        [predictions_table(model, corpus, own, batch_size, progress=rank == 0 and not arguments.disable_tqdm)]
        if len(own)
        else []
    )
    return pa.concat_tables(gather_object(tables) if ranks > 1 else tables)


def decoding_cost(model: PreTrainedModel, corpus: Corpus, problems: Problems) -> dict[str, float]:
    """The speed of plain decoding on the longest of these problems, which are the same ones in every base."""
    digits = digit_counts(problems.a) + digit_counts(problems.b)
    longest = np.resize(np.flatnonzero(digits == digits.max()), min(len(problems), _TIMED_ROWS))
    return {"batch_size": len(longest), "problems_per_second": stepwise_rate(model, corpus.encode(problems[longest]))}


def _same_tokens(outputs: Tokens, answers: Tokens) -> np.ndarray:
    width = max(outputs.shape[1], answers.shape[1])
    padded = [np.pad(ids, ((0, 0), (0, width - ids.shape[1])), constant_values=GAP) for ids in (outputs, answers)]
    return (padded[0] == padded[1]).all(axis=1)
