"""The order in which a run reads its corpus, and so which rows it has trained on. It needs no torch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from numeral_arith.dataset_builder.assembling import source_of
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints, hashed, make_key
from numeral_arith.trainer_scripts.settings.groups import RunSettings

# Each seed reads its own stretch of a stream.
_STREAM_STRIDE = 2**30
# That of `TrainingArguments`.
_DEFAULT_SEED = 42
_PART_ROWS = 2**16


class RowOrder:
    def __init__(self, settings: RunSettings) -> None:
        self._curriculum = settings.multiplication
        self._seed = settings.training.get("data_seed", settings.training.get("seed", _DEFAULT_SEED))
        self.stream_start = self._seed * _STREAM_STRIDE

    def epoch(self, epoch: int, size: int) -> Ints:
        return hashed(make_key("order", self._seed, epoch), np.arange(size)).argsort()

    def with_curriculum(self, corpus: Corpus, rows: int) -> Corpus:
        """The corpus as a run of this many rows reads it."""
        mix = self._curriculum.mix(self.stream_start, rows)
        return (
            replace(corpus, source=source_of(corpus.config, corpus.task, mix, corpus.given)) if mix.thinning else corpus
        )

    def problems(self, corpus: Corpus, rows: int, limit: int | None) -> Problems:
        """The `train` split of a run that has read this many rows, over all epochs: only those that it has seen."""
        corpus, size = self.with_curriculum(corpus, rows), corpus.train_rows
        if size and rows < size:
            return corpus.problems("train")[np.sort(self.epoch(0, size)[:rows])][:limit]
        if size or limit is None:
            return corpus.problems("train", limit)
        return corpus.stream(self.stream_start, self.stream_start + min(limit, rows))

    def training_set(self, corpus: Corpus, rows: int) -> Iterator[Problems]:
        """All that such a run could have seen, a part at a time. The task need not be able to solve them."""
        if corpus.train_rows:
            return corpus.chunks(corpus.source.train(corpus.train_rows), _PART_ROWS)
        step, stop = corpus.rows_at_once(_PART_ROWS), self.stream_start + rows
        stream = self.with_curriculum(corpus, rows).source.stream
        return (stream(start, min(start + step, stop)) for start in range(self.stream_start, stop, step))
