"""The order in which a run reads its corpus, and so which rows it has trained on. It needs no torch."""

from collections.abc import Iterator

import numpy as np

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints, hashed, make_key
from numeral_arith.trainer_scripts.runs.older_rows import with_older_rows
from numeral_arith.trainer_scripts.settings.groups import RunSettings

# Each seed reads its own stretch of a stream.
_STREAM_STRIDE = 2**30
# That of `TrainingArguments`.
_DEFAULT_SEED = 42
_PART_ROWS = 2**16


class RowOrder:
    def __init__(self, settings: RunSettings) -> None:
        self.draws_groups, self.by_difficulty = settings.draws_groups, settings.mixture.by_difficulty
        self.seed = settings.training.get("data_seed", settings.training.get("seed", _DEFAULT_SEED))
        self.stream_start = self.seed * _STREAM_STRIDE

    def epoch(self, epoch: int, size: int) -> Ints:
        return hashed(make_key("order", self.seed, epoch), np.arange(size)).argsort()

    def problems(self, corpus: Corpus, rows: int, limit: int | None) -> Problems:
        """The `train` split of a run that has read this many rows, over all epochs: only those that it has seen."""
        corpus, size = with_older_rows(corpus, self.stream_start, rows), corpus.train_rows
        if size and rows < size:
            return corpus.problems("train")[np.sort(self.epoch(0, size)[:rows])][:limit]
        if size or limit is None:
            return corpus.problems("train", limit)
        return corpus.stream(self.stream_start, self.stream_start + min(limit, rows))

    def training_set(self, corpus: Corpus, rows: int) -> Iterator[Problems]:
        """All that such a run could have seen, a part at a time. The task need not be able to solve them."""
        corpus = with_older_rows(corpus, self.stream_start, rows)
        if corpus.train_rows:
            return corpus.chunks(corpus.source.train(corpus.train_rows), _PART_ROWS)
        step, stop = corpus.rows_at_once(_PART_ROWS), self.stream_start + rows
        return (corpus.source.stream(start, min(start + step, stop)) for start in range(self.stream_start, stop, step))
