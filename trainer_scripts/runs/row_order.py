"""The order in which a run reads its corpus, and so which rows it has trained on. It needs no torch."""

import numpy as np

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints, hashed, make_key
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.settings.groups import RunSettings

# Each seed reads its own stretch of a stream.
_STREAM_STRIDE = 2**30
# That of `TrainingArguments`.
_DEFAULT_SEED = 42


class RowOrder:
    def __init__(self, settings: RunSettings) -> None:
        self._settings = settings
        self._seed = settings.training.get("data_seed", settings.training.get("seed", _DEFAULT_SEED))
        self.stream_start = self._seed * _STREAM_STRIDE

    def epoch(self, epoch: int, size: int) -> Ints:
        return hashed(make_key("order", self._seed, epoch), np.arange(size)).argsort()

    def thinning(self, rows: int) -> tuple[int, int] | None:
        """Where simple samples thin out, in a run of this many rows. It takes the second half of the time given."""
        if not self._settings.thin_simple_by:
            return None
        end = round(self._settings.thin_simple_by * rows)
        return self.stream_start + end // 2, self.stream_start + end


class TrainedCorpus(Corpus):
    """A run's corpus, whose `train` holds only rows that the run has seen. `rows` counts them over all epochs."""

    def __init__(self, settings: RunSettings, rows: int) -> None:
        self._order, self._rows = RowOrder(settings), rows
        super().__init__(settings.dataset_config, settings.dataset_seed, settings.mix(self._order.thinning(rows)))

    def problems(self, split: str, limit: int | None = None) -> Problems:
        size, start = self.config.train_rows, self._order.stream_start
        if split != "train" or (size and self._rows >= size):
            return super().problems(split, limit)
        if size:
            return super().problems(split)[np.sort(self._order.epoch(0, size)[: self._rows])][:limit]
        if limit is None:
            raise InputError(f"the training split of {self.config.name} has no end; set --max_eval_samples")
        return self.stream(start, start + min(limit, self._rows))
