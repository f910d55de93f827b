"""Every context that a one-layer `local` model can meet while it writes a right answer, each with a short problem.

Operands are grown place by place from their units, with every choice of digits. Of those that hand the same things on
to the next place, only one is grown further, since all that follows is alike. So the walk ends, and has missed nothing.
"""

from collections.abc import Iterator
from itertools import product
from string import digits as DIGITS
from typing import NamedTuple

from numeral_arith.dataset_builder.tasks.task import Task

END = "end"
# Each operand's digits, units first.
Operands = tuple[str, ...]


class Context(NamedTuple):
    """What the model sees when it writes one place, and what it must write. A digit that is not there is ""."""

    # For each operand, its digit at this place, its digit at the place below, and its only digit if that is lower yet.
    here: Operands
    below: Operands
    only: Operands
    # The token that was written last, which is = at the units.
    written: str
    right: str


class Witness(NamedTuple):
    """A problem, and the place of its answer at which a context occurs."""

    operands: tuple[int, ...]
    place: int


def context_at(task: Task, witness: Witness) -> Context:
    """
    >>> from numeral_arith.dataset_builder.tasks.catalog import built_in
    >>> context_at(built_in("add"), Witness((296, 5), 2))
    Context(here=('2', ''), below=('9', ''), only=('', '5'), written='0', right='3')
    """
    operands, place = [str(operand)[::-1] for operand in witness.operands], witness.place
    tokens = ["=", *task.answer(witness.operands)[::-1], END]
    return Context(
        here=tuple(digits[place : place + 1] for digits in operands),
        below=tuple(digits[place - 1 : place] if place else "" for digits in operands),
        only=tuple(digits if len(digits) == 1 and place > 1 else "" for digits in operands),
        written=tokens[place],
        right=tokens[place + 1],
    )


def all_contexts(task: Task) -> dict[Context, Witness]:
    """For `add` or `muldigit`."""
    witnesses: dict[Context, Witness] = {}
    handed_on = set()
    growing: list[Operands] = [("", "")]
    place = 0
    while growing:
        grown = [operands for lower in growing for operands in _one_place_higher(task, lower, place)]
        growing = []
        for operands in grown:
            witness = Witness(tuple(map(_number_ending_in, operands)), place)
            context = context_at(task, witness)
            witnesses.setdefault(context, witness)
            state = (context.here, _single_digits(operands), context.right, _carry(task, operands, place))
            if context.right != END and state not in handed_on:
                handed_on.add(state)
                growing.append(operands)
        place += 1
    return witnesses


def _one_place_higher(task: Task, operands: Operands, place: int) -> Iterator[Operands]:
    """Every way to go on: each operand gets any digit at `place`, or ends."""

    def ways(digits: str, has_one_digit: bool) -> list[str]:
        has_ended = len(digits) < place or (has_one_digit and place > 0)
        may_end = len(digits) == 1 or digits[-1:] not in ("", "0")
        return ([] if has_ended else [digits + digit for digit in DIGITS]) + ([digits] if may_end else [])

    return product(ways(operands[0], False), ways(operands[1], task.by_one_digit))


def _number_ending_in(digits: str) -> int:
    """A leading zero would not be written, so it gets a 1 above it."""
    return int(("1" if len(digits) > 1 and digits[-1] == "0" else "") + digits[::-1])


def _single_digits(operands: Operands) -> Operands:
    return tuple(digits if len(digits) == 1 else "" for digits in operands)


def _carry(task: Task, operands: Operands, place: int) -> int:
    """Out of `place`, for operands that have no higher digit."""
    return int(task.answer([int(digits[::-1]) for digits in operands])) // 10 ** (place + 1)
