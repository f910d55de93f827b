"""The order in which a run reads its corpus, and so which rows it has trained on. It needs no torch."""

import numpy as np

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints, hashed, make_key
from numeral_arith.trainer_scripts.settings.groups import RunSettings

# Each seed reads its own stretch of a stream.
_STREAM_STRIDE = 2**30
# That of `TrainingArguments`.
_DEFAULT_SEED = 42
_COMPARED_ROWS = 2**16


class RowOrder:
    def __init__(self, settings: RunSettings) -> None:
        self._curriculum = settings.multiplication
        self._seed = settings.training.get("data_seed", settings.training.get("seed", _DEFAULT_SEED))
        self.stream_start = self._seed * _STREAM_STRIDE

    def epoch(self, epoch: int, size: int) -> Ints:
        return hashed(make_key("order", self._seed, epoch), np.arange(size)).argsort()

    def with_curriculum(self, corpus: Corpus, rows: int) -> Corpus:
        """The corpus as a run of this many rows reads it."""
        return corpus.with_mix(self._curriculum.mix(self.stream_start, rows)) if corpus.config.is_stream else corpus

    def as_trained(self, corpus: Corpus, rows: int) -> Corpus:
        """The corpus whose `train` holds only rows that the run has seen. `rows` counts them over all epochs."""
        corpus, size = self.with_curriculum(corpus, rows), corpus.train_rows

        def seen(limit: int | None) -> Problems:
            if size and rows < size:
                return corpus.problems("train")[np.sort(self.epoch(0, size)[:rows])][:limit]
            if size or limit is None:
                return corpus.problems("train", limit)
            return corpus.stream(self.stream_start, self.stream_start + min(limit, rows))

        return corpus.with_train(seen)

    def count_trained(self, corpus: Corpus, rows: int, problems: Problems) -> int:
        """How many of `problems` have their prompt among the training rows."""
        if corpus.train_rows:
            parts = corpus.chunks(corpus.problems("train"), _COMPARED_ROWS)
        else:
            step, stop = corpus.rows_at_once(_COMPARED_ROWS), self.stream_start + rows
            stream = self.with_curriculum(corpus, rows).stream
            parts = (stream(start, min(start + step, stop)) for start in range(self.stream_start, stop, step))
        prompts = corpus.prompts(problems)
        unseen = set(prompts)
        for part in parts:
            unseen.difference_update(corpus.prompts(part))
        return sum(prompt not in unseen for prompt in prompts)
