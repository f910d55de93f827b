"""Greedy decoding, by `fast/` where that suits the model."""

import time
from dataclasses import dataclass

import numpy as np
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.rows import Rows, Tokens
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.trainer_scripts.models.families import check_positions, has_shortcuts, position_limit
from numeral_arith.trainer_scripts.plain.generating import generated
from numeral_arith.trainer_scripts.plain.teacher_forcing import evaluating

# An output may be this much longer than its prompt, or one token more than that longer than the true answer.
SPARE_TOKENS = 2


@dataclass(frozen=True)
class Decoder:
    model: PreTrainedModel
    shortcuts: bool = True
    batch_size: int | None = None
    progress: bool = False

    def __call__(self, rows: Rows, room: int | Ints = 0) -> Tokens:
        """Each row's output up to its EOS, then GAP. One that never stops is cut off, after `room` tokens at least."""
        check_positions(self.model.config, rows.lengths.max() - 1)
        limits = self._limits(rows, room)
        bar = tqdm(total=len(rows), desc="Decoding", leave=False, disable=not self.progress or None)
        with evaluating(self.model), bar:
            if not (self.shortcuts and has_shortcuts(self.model.config)):
                return generated(self.model, rows, limits, self.batch_size, bar.update)
            from numeral_arith.trainer_scripts.fast.decoding import CheckingDecoder

            return CheckingDecoder(self.model, rows, limits, self.batch_size, bar.update).run()

    def stepwise_rate(self, rows: Rows) -> float:
        """Problems a second when one batch is decoded token by token, as it must be where the answers are not known."""
        seconds, limits = [], self._limits(rows, 0)
        with evaluating(self.model):
            for _ in range(2):
                start = time.perf_counter()
                if self.shortcuts and has_shortcuts(self.model.config):
                    from numeral_arith.trainer_scripts.fast.decoding import CheckingDecoder

                    CheckingDecoder(self.model, rows, limits, len(rows), int).finish()
                else:
                    generated(self.model, rows, limits, len(rows), int)
                seconds.append(time.perf_counter() - start)
        return len(rows) / min(seconds)

    def _limits(self, rows: Rows, room: int | Ints) -> Ints:
        limits = np.maximum(length_limits(rows), rows.prompt_lengths + room)
        positions = position_limit(self.model.config)
        return limits if positions is None else np.minimum(limits, positions + 1)


def length_limits(rows: Rows) -> Ints:
    """The most tokens that each row may have, with its prompt."""
    return np.maximum(2 * rows.prompt_lengths, rows.lengths + 1) + SPARE_TOKENS
