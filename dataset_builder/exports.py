"""A corpus as text alone, for other people's trainers and tokenizers.

A trainer that finds an `input_ids` column takes the rows as already tokenized, so an export has none.
"""

import json
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.errors import unknown

Export = Callable[[pa.Table], pa.Table]


def _prompt_completion(table: pa.Table) -> pa.Table:
    # Without the space, many tokenizers join `=` to a minus sign, which then counts as prompt and is never trained.
    completions = pc.binary_join_element_wise(" ", table["completion"], "")
    return table.drop_columns(["completion", "input_ids", "labels"]).append_column("completion", completions)


_FORMATS = {"prompt_completion": _prompt_completion}


def export_named(name: str) -> Export:
    if name not in _FORMATS:
        raise unknown("format", name, _FORMATS)
    return _FORMATS[name]


def write_splits(folder: Path, corpus: Corpus, export: Export) -> None:
    """One JSON Lines file for each split."""
    folder.mkdir()
    for split in corpus.splits:
        with (folder / f"{split}.jsonl").open("w", encoding="utf-8") as file:
            for table in corpus.tables(corpus.problems(split)):
                file.writelines(f"{json.dumps(row)}\n" for row in export(table).to_pylist())
