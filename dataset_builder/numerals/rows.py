"""Problems and their answers as a matrix of tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from numeral_arith.dataset_builder.randomness import Ints

# The roles of an answer's tokens, and of a scratchpad's before it. An operand's role is its index.
ANSWER, STEP = -2, -3
# The label of a position that carries no loss.
IGNORE = -100
# Fills the unused slots of a token matrix.
GAP = -1

# int16, except for a pretrained model's whole vocabulary.
Tokens = NDArray[np.signedinteger]


@dataclass(frozen=True)
class Rows:
    """Problems written as `prompt answer EOS`, one to a row, with GAP after the end."""

    ids: Tokens
    prompt_lengths: Ints
    lengths: Ints

    @classmethod
    def of(cls, prompts: Sequence[Sequence[int]], answers: Sequence[Sequence[int]], kind: type = np.int16) -> "Rows":
        prompt_lengths = np.array(list(map(len, prompts)), np.int64)
        lengths = prompt_lengths + np.array(list(map(len, answers)), np.int64)
        ids: Tokens = np.full((len(prompts), lengths.max(initial=1)), GAP, kind)
        for row, prompt, answer, length in zip(ids, prompts, answers, lengths, strict=True):
            row[:length] = [*prompt, *answer]
        return cls(ids, prompt_lengths, lengths)

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        prompt_lengths = np.concatenate([part.prompt_lengths for part in parts])
        lengths = np.concatenate([part.lengths for part in parts])
        ids, start = np.full((len(lengths), max(part.ids.shape[1] for part in parts)), GAP, parts[0].ids.dtype), 0
        for part in parts:
            ids[start : start + len(part), : part.ids.shape[1]] = part.ids
            start += len(part)
        return cls(ids, prompt_lengths, lengths)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Rows":
        return Rows(self.ids[rows], self.prompt_lengths[rows], self.lengths[rows])

    @property
    def eos(self) -> int:
        """The token with which every problem's row ends."""
        return int(self.ids[0, self.lengths[0] - 1])

    @property
    def is_prompt(self) -> NDArray[np.bool_]:
        return np.arange(self.ids.shape[1]) < self.prompt_lengths[:, None]

    @property
    def is_answer(self) -> NDArray[np.bool_]:
        """All that the model writes: any steps, the answer and its EOS."""
        return ~self.is_prompt & (self.ids != GAP)

    @property
    def answers(self) -> Tokens:
        """The answers with their EOS, moved to the start of their rows."""
        return close_gaps(np.where(self.is_prompt, GAP, self.ids))[0]


def close_gaps(ids: Tokens) -> tuple[Tokens, Ints]:
    """Move each row's tokens to its start. Also return how many each row has."""
    used = ids != GAP
    lengths = np.count_nonzero(used, axis=1)
    closed = np.full((len(ids), lengths.max(initial=1)), GAP, ids.dtype)
    closed[np.arange(closed.shape[1]) < lengths[:, None]] = ids[used]
    return closed, lengths
