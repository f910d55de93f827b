"""A corpus as tables, with its text and our token ids."""

import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.digits import offsets
from numeral_arith.dataset_builder.numerals.grouped import NumeralFormat
from numeral_arith.dataset_builder.numerals.rows import GAP, IGNORE
from numeral_arith.dataset_builder.problems import Problems, operand_names
from numeral_arith.dataset_builder.tasks.task import Task

TABLE_ROWS = 2**15


def columns_of(problems: Problems, task: Task) -> dict[str, pa.Array]:
    """The columns that every table of problems starts with. Numbers are strings, since they overflow."""
    columns = {
        name: pa.array(map(str, own), pa.string()) if own.dtype == object else pa.array(own).cast(pa.string())
        for name, own in zip(operand_names(len(problems.operands)), problems.operands, strict=True)
    }
    a_digits, b_digits = (pa.array(digits, pa.int32()) for digits in problems.digits())
    if problems.groups is not None:
        columns["group"] = pa.array(problems.groups, pa.string())
    return columns | {"answer": task.answers(problems), "a_digits": a_digits, "b_digits": b_digits}


def tables(corpus: Corpus, problems: Problems) -> Iterator[pa.Table]:
    """The problems with their text and tokens, a bounded number of rows at a time."""
    assert isinstance(corpus.numerals, NumeralFormat)
    for part in corpus.chunks(problems, TABLE_ROWS):
        rows = corpus.encode(part)
        used, starts = rows.ids != GAP, offsets(rows.lengths)
        ids, (prompts, completions) = rows.ids[used].astype(np.int32), corpus.numerals.texts(rows)
        written = {
            "prompt": prompts,
            "completion": completions,
            "input_ids": pa.ListArray.from_arrays(starts, ids),
            "labels": pa.ListArray.from_arrays(starts, np.where(rows.is_prompt[used], IGNORE, ids)),
        }
        yield pa.table(columns_of(part, corpus.task) | written)


def schema_of(corpus: Corpus) -> pa.Schema:
    """The Arrow schema of exported rows."""
    return next(tables(corpus, corpus.problems("train", 1))).schema


def fingerprint_of(corpus: Corpus) -> str:
    """A hash of the code that makes the rows, the user's included. Caches keyed on it cannot outlive that code."""
    own = f"{corpus.task.source_hash}/{corpus.task.answers_hash}/{corpus.task.noun}"
    return hashlib.sha256(_our_code() + own.encode()).hexdigest()[:16]


@cache
def _our_code() -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py"))))).digest()
