"""A config and a seed, as problems, tokens and tables. Training, `build` and the `datasets` builder all start here."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from numeral_arith.dataset_builder.configs import CorpusConfig
from numeral_arith.dataset_builder.digits import offsets
from numeral_arith.dataset_builder.numerals.grouped import GAP, IGNORE, Rows
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import hashed
from numeral_arith.dataset_builder.sources.fixed_width import FixedWidth, TrainingMix
from numeral_arith.dataset_builder.sources.length_grid import LengthGrid
from numeral_arith.errors import InputError, unknown

SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("a", "b", "answer")]
    + [(name, pa.int32()) for name in ("a_digits", "b_digits")]
    + [(name, pa.string()) for name in ("prompt", "completion")]
    + [(name, pa.list_(pa.int32())) for name in ("input_ids", "labels")]
)
_TABLE_ROWS = 2**15


class Corpus:
    """The splits of one config."""

    def __init__(self, name: str, seed: int = 0, mix: TrainingMix | None = None) -> None:
        self.config = config = CorpusConfig.parse(name)
        self.numerals = config.numerals
        self.seed = seed
        self._sampler = (
            FixedWidth(
                self.numerals.widths, config.mask, config.simple_percent, seed, config.nomirror, mix or TrainingMix()
            )
            if self.numerals.widths
            else LengthGrid(config.longest, seed, config.nomirror)
        )
        capacity = self._sampler.capacity
        if config.train_rows and config.train_rows > capacity:
            largest = replace(config, scale=capacity.bit_length() - 1).name
            raise InputError(f"config {name!r} is impossible: only {capacity:,} problems exist for it; try {largest!r}")

    @property
    def splits(self) -> list[str]:
        """The splits that have an end, and any rows."""
        return ["train"] * bool(self.config.train_rows) + self._sampler.held_out_splits

    def check_split(self, split: str) -> None:
        if split not in ("train", *self.splits):
            raise unknown(f"split of {self.config.name}", split, self.splits)

    def problems(self, split: str, limit: int | None = None) -> Problems:
        """A split, or its first `limit` rows."""
        self.check_split(split)
        if split != "train":
            return self._sampler.held_out(split, limit)
        if rows := self.config.train_rows:
            return self._sampler.train(min(rows, limit or rows))
        if limit is None:
            raise InputError(f"the training split of {self.config.name} has no end; set --max_eval_samples")
        return self.stream(0, limit)

    def stream(self, start: int, stop: int) -> Problems:
        return self._sampler.stream(start, stop)

    def encode(self, problems: Problems) -> Rows:
        return self.numerals.encode(problems, self.config.operation)

    def tables(self, problems: Problems) -> Iterator[pa.Table]:
        """The problems with every column of SCHEMA, a bounded number of rows at a time."""
        for start in range(0, len(problems), _TABLE_ROWS):
            part = problems[start : start + _TABLE_ROWS]
            rows = self.encode(part)
            used, starts = rows.ids != GAP, offsets(rows.lengths)
            ids = rows.ids[used].astype(np.int32)
            columns = [
                *part.columns(self.config.operation).values(),
                *self.numerals.texts(rows),
                pa.ListArray.from_arrays(starts, ids),
                pa.ListArray.from_arrays(starts, np.where(rows.is_prompt[used], IGNORE, ids)),
            ]
            yield pa.table(columns, schema=SCHEMA)


def count_mirrors(test: Problems, train: Problems) -> int:
    """How many test pairs (a, b) have (b, a) in `train`. Pairs are compared by a 64-bit hash."""
    seen = np.sort(hashed(0, train.a, train.b))
    mirrors = hashed(0, test.b, test.a)
    return int((seen[np.searchsorted(seen, mirrors) % len(seen)] == mirrors).sum())


@cache
def code_fingerprint() -> str:
    """A hash of this package's source. Caches keyed on it cannot outlive the code that filled them."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
