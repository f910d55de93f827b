"""Where each token stands in the arithmetic, worked out from the tokens alone.

A prompt runs up to the first `=`, and is known whole, so its numbers may be written either way round. From the `=` on,
a token's fields depend only on the tokens up to it, so nothing leaks from later ones.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from numeral_arith.dataset_builder.numerals.rows import ANSWER


@dataclass(frozen=True)
class Alphabet:
    """What the layout needs to know of a format. Ids below `numeric_ids` are numbers; a symbol that it lacks is -1."""

    numeric_ids: int
    equals: int
    end_of_step: int
    within_step: int
    reverse_operands: bool


@dataclass(frozen=True)
class Layout:
    """Tensors of one shape, with an entry for each token."""

    ids: Tensor
    # Its own index in the pack, that of its row's first token, and that of the latest symbol.
    index: Tensor
    start: Tensor
    opener: Tensor
    is_output: Tensor
    # How many numbers of its row come before it.
    number: Tensor
    # In tokens from its number's units; in an output, from the token that was written first. -1 for a symbol.
    place: Tensor
    # In tokens from its operand's highest. -1 for any other token.
    rank: Tensor
    # The scratchpad's step, and the number within that step. Both are 0 in a prompt.
    step: Tensor
    slot: Tensor

    @classmethod
    def of(cls, ids: Tensor, starts: Tensor, alphabet: Alphabet) -> "Layout":
        """For packs of shape (packs, tokens). `starts` is True at the first token of each row.

        >>> ids = torch.tensor([[1, 9, 10, 3, 13, 2, 2]])  # 19+3=22
        >>> layout = Layout.of(ids, torch.arange(7)[None] == 0, Alphabet(10, 13, -1, -1, False))
        >>> layout.place.tolist(), layout.number.tolist()
        ([[1, 0, -1, 0, -1, 0, 1]], [[0, 0, 1, 1, 2, 2, 2]])
        """
        index = torch.arange(ids.shape[1], device=ids.device).expand_as(ids)

        def latest(flags: Tensor) -> Tensor:
            return torch.where(flags, index, -1).cummax(dim=1).values

        def count(flags: Tensor, since: Tensor) -> Tensor:
            totals = flags.cumsum(dim=1)
            return totals - (totals - flags.long()).gather(1, since)

        is_number, starts = ids < alphabet.numeric_ids, starts | (index == 0)
        start, opens = latest(starts), is_number & (starts | ~is_number.roll(1, 1))
        closes = is_number & (starts | ~is_number).roll(-1, 1)
        from_start, from_end = index - latest(opens), (index - latest(closes.flip(1))).flip(1)
        low, high = (from_start, from_end) if alphabet.reverse_operands else (from_end, from_start)
        is_output = latest(ids == alphabet.equals) >= start
        ends_step = is_output & (ids == alphabet.end_of_step)
        fields = {
            "ids": ids,
            "index": index,
            "start": start,
            "opener": latest(~is_number),
            "number": count(opens, start) - is_number.long(),
            "place": torch.where(is_number, torch.where(is_output, from_start, low), -1),
            "rank": torch.where(is_number & ~is_output, high, -1),
            "step": count(ends_step, start),
            "slot": count(is_output & (ids == alphabet.within_step), latest(starts | ends_step)),
        }
        # Every pair of tokens is compared, which is twice as fast in 32 bits.
        return cls(is_output=is_output, **{name: values.int() for name, values in fields.items()})

    @property
    def position(self) -> Tensor:
        """In its own row."""
        return self.index - self.start

    @property
    def role(self) -> Tensor:
        """The index of its operand, ANSWER for any number of the output, and -1 for a symbol."""
        return torch.where(self.place < 0, -1, torch.where(self.is_output, ANSWER, self.number))

    def following(self, ids: Tensor, alphabet: Alphabet) -> "Layout":
        """That of one more token for each of these, which are outputs. It takes constant time."""
        is_number, ends_step = ids < alphabet.numeric_ids, ids == alphabet.end_of_step
        return Layout(
            ids=ids.int(),
            index=self.index + 1,
            start=self.start,
            opener=torch.where(is_number, self.opener, self.index + 1),
            is_output=self.is_output,
            number=self.number + (~is_number & (self.place >= 0)),
            place=torch.where(is_number, self.place + 1, -1),
            rank=self.rank,
            step=self.step + ends_step,
            slot=torch.where(ends_step, 0, self.slot + (ids == alphabet.within_step)),
        )

    def map(self, change: Callable[[Tensor], Tensor]) -> "Layout":
        return Layout(**{name: change(values) for name, values in vars(self).items()})

    def sees(self, keys: "Layout") -> Tensor:
        """Whether each key is in its query's row, and not after it."""
        return (keys.index <= self.index) & (keys.index >= self.start)
