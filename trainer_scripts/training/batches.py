"""Which rows each optimizer step gets.

A step's rows depend only on the settings, the step's number and any `Mixture`'s state. So resuming makes none of
them again, and any number of ranks, each taking its share of the same step, follows the path of a single process.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch.utils.data import IterableDataset
from transformers import TrainingArguments

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.runs.older_rows import with_older_rows
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.training.mixture import Mixture

# Encoding has a fixed cost of about a millisecond, so it is done for many steps at once.
_BLOCK_ROWS = 2**14


@dataclass
class Progress:
    """What a run has done, over all ranks and epochs. `rows` counts problems, and `tokens` any text too."""

    steps: int = 0
    rows: int = 0
    tokens: int = 0
    seconds: float = 0.0


class StepPlan:
    def __init__(
        self, corpus: Corpus, order: RowOrder, tokens_per_step: int | None, arguments: TrainingArguments
    ) -> None:
        corpus = with_older_rows(corpus, order.stream_start, 0)
        self._corpus, self._order, self._block_rows = corpus, order, corpus.rows_at_once(_BLOCK_ROWS)
        self.shares = arguments.world_size * arguments.gradient_accumulation_steps
        self._step_rows = arguments.per_device_train_batch_size * self.shares
        self._budget = tokens_per_step
        self._epoch: tuple[int, Ints, Ints] | None = None
        self._block: tuple[range, int, Rows] | None = None

        size = corpus.train_rows
        self._problems = corpus.problems("train") if size else None
        if self._budget:
            sample = self._problems or corpus.stream(0, self._block_rows)
            blocks = corpus.chunks(sample, _BLOCK_ROWS)
            self._lengths = np.concatenate([corpus.encode(block).lengths for block in blocks])
            if self._budget < self._lengths.max():
                raise InputError(f"tokens_per_step must be at least {self._lengths.max()}, the longest row's tokens")
            self._step_rows = int(self._budget / self._lengths.mean())

        if not size:
            self.steps_per_epoch = arguments.max_steps
        else:
            exact = self._lengths.sum() / self._budget if self._budget else size / self._step_rows
            self.steps_per_epoch = max(1, math.floor(exact) if arguments.dataloader_drop_last else math.ceil(exact))
        by_epochs = math.ceil(arguments.num_train_epochs * self.steps_per_epoch)
        self.steps = arguments.max_steps if arguments.max_steps > 0 else by_epochs
        self._corpus = with_older_rows(corpus, order.stream_start, self.steps * self._step_rows)

    def totals(self) -> tuple[int, int]:
        """The rows and tokens that the run will see, without going through it: tokens are estimated from a sample."""
        if self._problems is None:
            rows, sample = self.steps * self._step_rows, self._corpus.stream(0, self._block_rows)
        else:
            epochs, steps = divmod(self.steps, self.steps_per_epoch)
            cuts = self._shuffled(0)[1]
            rows, sample = int(epochs * cuts[-1] + cuts[steps]), self._problems[: self._block_rows]
        return rows, round(rows * self._corpus.encode(sample).lengths.mean())

    def row_count(self, step: int) -> int:
        start, stop = self._span(step)
        return stop - start

    def rows(self, step: int) -> Rows:
        if self._block is None or step not in self._block[0]:
            self._block = self._encode_from(step)
        _, first, rows = self._block
        start, stop = self._span(step)
        return rows[start - first : stop - first]

    def _encode_from(self, step: int) -> tuple[range, int, Rows]:
        epoch_end = (step // self.steps_per_epoch + 1) * self.steps_per_epoch
        steps = range(step, min(step + max(1, self._block_rows // self._step_rows), epoch_end, self.steps))
        start, stop = self._span(steps[0])[0], self._span(steps[-1])[1]
        if self._problems is None:
            problems = self._corpus.stream(self._order.stream_start + start, self._order.stream_start + stop)
        else:
            problems = self._problems[self._shuffled(step // self.steps_per_epoch)[0][start:stop]]
        return steps, start, self._corpus.encode(problems)

    def _span(self, step: int) -> tuple[int, int]:
        """Where a step's rows lie in the stream, or in their epoch's order."""
        if self._problems is None:
            return step * self._step_rows, (step + 1) * self._step_rows
        epoch, index = divmod(step, self.steps_per_epoch)
        cuts = self._shuffled(epoch)[1]
        return int(cuts[index]), int(cuts[index + 1])

    def _shuffled(self, epoch: int) -> tuple[Ints, Ints]:
        """An epoch's row order, and where its steps start."""
        if self._epoch is None or self._epoch[0] != epoch:
            assert self._problems is not None
            order = self._order.epoch(epoch, len(self._problems))
            marks = np.arange(self.steps_per_epoch + 1)
            if self._budget:
                # Cutting the running total keeps the steps of every epoch equal in number, and on budget on average.
                cuts = np.searchsorted(np.cumsum(self._lengths[order]), marks * self._budget, side="right")
            else:
                cuts = np.minimum(marks * self._step_rows, len(order))
            self._epoch = epoch, order, cuts
        return self._epoch[1:]


class MicroBatches(IterableDataset):
    """One rank's micro-batches, an epoch at a time, each with the `weight` of its loss. It advances `progress`."""

    def __init__(
        self,
        plan: StepPlan,
        collate: Callable[[Rows], dict[str, Any]],
        arguments: TrainingArguments,
        progress: Progress,
        mixture: Mixture | None = None,
    ) -> None:
        self._plan, self._collate, self._progress, self._mixture = plan, collate, progress, mixture
        self._own_shares = range(arguments.process_index, plan.shares, arguments.world_size)
        self._has_begun = False

    def __len__(self) -> int:
        return self._plan.steps_per_epoch * len(self._own_shares)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        plan, progress = self._plan, self._progress
        epoch, done = divmod(progress.steps, plan.steps_per_epoch)
        if not self._has_begun:
            self._has_begun = True
            # On resuming, Trainer reads and discards what this epoch has done, so those need not be made.
            yield from ({} for _ in range(done * len(self._own_shares)))
        for step in range(progress.steps, min((epoch + 1) * plan.steps_per_epoch, plan.steps)):
            rows, groups = self._mixture.draw(step, plan.row_count(step)) if self._mixture else (plan.rows(step), None)
            progress.steps += 1
            progress.rows += plan.row_count(step)
            progress.tokens += int(rows.lengths.sum())
            # Trainer takes a mean over micro-batches and ranks. With this, it is one over the step's answer tokens.
            weight = plan.shares / int((rows.lengths - rows.prompt_lengths).sum())
            for share in self._own_shares:
                if share < len(rows):
                    own_groups = None if groups is None else groups[share :: plan.shares]
                    yield self._collate(rows[share :: plan.shares]) | {"weight": weight, "groups": own_groups}
                else:
                    # A rank with no rows left must still join the backward pass.
                    yield self._collate(rows[:1]) | {"weight": 0.0, "groups": None}
