"""The order in which a run reads its corpus, and so which rows it has trained on. It needs no torch."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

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


@dataclass(frozen=True)
class DataStart:
    """Where a child begins, so that it does not read again what its ancestors have read."""

    # A run without groups begins this many rows into its stream, or into its epochs laid end to end.
    row: int = 0
    # The number of the first shuffle.
    epoch: int = 0
    # The `place` of each of the parent's groups, and any running `accuracy`.
    groups: dict[str, dict[str, Any]] = field(default_factory=dict)
    # A place that no ancestor has got to. Any other group begins there.
    beyond: int = 0

    def of_group(self, name: str) -> dict[str, Any]:
        return {"rows": 0, "place": self.beyond} | self.groups.get(name, {})


class RowOrder:
    def __init__(self, settings: RunSettings, trained: Mapping[str, Any] | None = None) -> None:
        """`trained` is what the run has recorded of its training, once there is any."""
        self.draws_groups, self.by_difficulty = settings.draws_groups, settings.mixture.by_difficulty
        self.seed = settings.training.get("data_seed", settings.training.get("seed", _DEFAULT_SEED))
        self.start = DataStart(**settings.parent.data_start or {})
        self.stream_start = self.seed * _STREAM_STRIDE + self.start.row
        # A run that was cut short has seen only what it has read. Any other counts every stored row as seen.
        self.is_cut_short, self._planned_rows = False, None
        if trained and {"checkpoint", "stop_at"} & trained.keys():
            # Such steps leave rows out, so their count does not say where they ended.
            self.is_cut_short = not settings.training.get("dataloader_drop_last")
            if settings.data.is_stream:
                step_rows = trained["train"]["rows"] // trained["train"]["steps"]
                self._planned_rows = step_rows * settings.training["max_steps"]

    def epoch(self, epoch: int, size: int) -> Ints:
        """A child whose parent ended within a shuffle takes the rest of that one, and the start of the next."""
        done, skipped = divmod(self.start.row, size)
        order = self._shuffle(done + epoch, size)
        return np.concatenate([order[skipped:], self._shuffle(done + epoch + 1, size)[:skipped]]) if skipped else order

    def problems(self, corpus: Corpus, rows: int, limit: int | None) -> Problems:
        """The `train` split of a run that has read this many rows, over all epochs: only those that it has seen."""
        corpus, size = with_older_rows(corpus, self.stream_start, self._planned_rows or rows), corpus.train_rows
        if size and rows < size:
            return corpus.problems("train")[self._first_rows(rows, size)][:limit]
        if size or limit is None:
            return corpus.problems("train", limit)
        return corpus.stream(self.stream_start, self.stream_start + min(limit, rows))

    def training_set(self, corpus: Corpus, rows: int) -> Iterator[Problems]:
        """All that such a run could have seen, a part at a time. The task need not be able to solve them."""
        corpus = with_older_rows(corpus, self.stream_start, self._planned_rows or rows)
        if size := corpus.train_rows:
            read = self._first_rows(rows, size) if self.is_cut_short and rows < size else slice(None)
            return corpus.chunks(corpus.source.train(size)[read], _PART_ROWS)
        step, stop = corpus.rows_at_once(_PART_ROWS), self.stream_start + rows
        return (corpus.source.stream(start, min(start + step, stop)) for start in range(self.stream_start, stop, step))

    def _first_rows(self, rows: int, size: int) -> Ints:
        return np.unique(self.epoch(0, size)[:rows])

    def _shuffle(self, number: int, size: int) -> Ints:
        return hashed(make_key("order", self.seed, self.start.epoch + number), np.arange(size)).argsort()
