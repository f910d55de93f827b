"""What each answer digit asks of a model: its subtask, and how far its carry has travelled.

The multiplication paper defines these for a one-digit multiplier, where a place holds one product. We read "product" as
the sum of the place's column, which changes nothing there and extends them to any multiplier, to addition, and to
subtraction, where a borrow is a carry of -1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.digits import Digits
from numeral_arith.dataset_builder.numerals.numerals import Numerals
from numeral_arith.dataset_builder.numerals.rows import ANSWER, Rows
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.dataset_builder.tasks.columns import running_sums

# BM is "base multiply", UC "use carry" and UCFC "use carry and further carry".
COMPOUND_SUBTASKS = ("UC", "UCFC")
SUBTASKS = ("BM without carry", "BM with carry", "Carry", *COMPOUND_SUBTASKS)
_CASCADE_REACH = 2


def subtask_labels(columns: Digits) -> NDArray[np.int8]:
    """The index in SUBTASKS of each place, given its column sums.

    >>> [SUBTASKS[label] for label in subtask_labels(np.array([[12, 9, 3, 0]], np.int16))[0]]
    ['BM with carry', 'UCFC', 'UC', 'BM without carry']
    """
    carries = running_sums(columns) - columns
    no_carry_in, overflows = carries == 0, (columns % 10 + carries) // 10 != 0
    conditions = [no_carry_in & (columns // 10 == 0), no_carry_in, columns == 0, ~overflows]
    return np.select(conditions, range(4), 4).astype(np.int8)


def _needs_more_than(columns: Digits, reach: int) -> NDArray[np.bool_]:
    """Whether each place's digit changes when the columns more than `reach` places below it are dropped."""
    carries = np.zeros_like(columns)
    for distance in range(min(reach, columns.shape[1] - 1), 0, -1):
        carries[:, distance:] = (carries[:, distance:] + columns[:, :-distance]) // 10
    return (columns + carries) % 10 != running_sums(columns) % 10


def cascaded(columns: Digits) -> NDArray[np.bool_]:
    """Whether each place's digit depends on columns more than two places below it.

    >>> cascaded(np.array([[12, 9, 9, 9, 9, 0]], np.int16)).tolist()  # 33334 x 3
    [[False, False, False, True, True, True]]
    """
    return _needs_more_than(columns, _CASCADE_REACH)


def chain_lengths(columns: Digits) -> Ints:
    """For each problem, the most places that any column's effect travels upwards. 0 means no carry at all.

    >>> chain_lengths(np.array([[12, 9, 9, 9, 9, 0], [12, 3, 0, 0, 0, 0], [2, 3, 0, 0, 0, 0]], np.int16)).tolist()
    [5, 1, 0]
    """
    lengths = np.zeros(len(columns), np.int64)
    for reach in range(columns.shape[1] - 1):
        lengths[_needs_more_than(columns, reach).any(axis=1)] = reach + 1
    return lengths


def answer_layout(numerals: Numerals, rows: Rows) -> tuple[Ints, Ints]:
    """The format's roles and places, except that every token of a text answer counts, with places from its start."""
    roles, places = numerals.layout(rows)
    if not numerals.is_text:
        return roles, places
    is_text = rows.is_answer & ~numerals.is_step(rows.ids) & (np.arange(rows.ids.shape[1]) < rows.lengths[:, None] - 1)
    return np.where(is_text, ANSWER, roles), np.where(is_text, is_text.cumsum(axis=1) - 1, places)


@dataclass(frozen=True)
class AnswerLabels:
    """Labels for the tokens of `rows.ids`, in its shape. All but the answer's numeric tokens have -1, or False.

    A place counts tokens from the units, wherever the format writes them. A token of several digits takes the subtask
    of its lowest digit, which is where the carry from the token below comes in. Only a task that is done in columns
    has subtasks.
    """

    rows: Rows
    places: Ints
    subtasks: NDArray[np.int8]
    cascaded: NDArray[np.bool_]

    @classmethod
    def of(cls, corpus: Corpus, problems: Problems) -> "AnswerLabels":
        numerals, rows = corpus.numerals, corpus.encode(problems)
        roles, places = answer_layout(numerals, rows)
        numeric, on_paper = roles == ANSWER, corpus.on_paper
        places = np.where(numeric, places, -1)
        if on_paper is None:
            return cls(rows, places, np.full(places.shape, -1, np.int8), np.zeros_like(numeric))
        # Tokens may differ in length, so a token's lowest digit has as many below it as the lower tokens hold.
        sizes = np.where(numeric, numerals.digits_by_id[rows.ids], 0)
        so_far = np.cumsum(sizes, axis=1)
        digit_places = np.where(numeric, so_far - sizes if numerals.reverse else so_far[:, -1:] - so_far, 0)
        columns = on_paper.columns(problems.a, problems.b)
        columns = np.pad(columns, ((0, 0), (0, max(0, digit_places.max() + 1 - columns.shape[1]))))
        return cls(
            rows,
            places,
            np.where(numeric, np.take_along_axis(subtask_labels(columns), digit_places, axis=1), -1),
            numeric & np.take_along_axis(cascaded(columns), digit_places, axis=1),
        )

    def by_place(self) -> dict[str, NDArray[np.bool_]]:
        return {f"A{place}": self.places == place for place in range(self.places.max() + 1)}

    def by_subtask(self) -> dict[str, NDArray[np.bool_]]:
        """A mask for each subtask that occurs. An empty class is left out, since it has no loss rather than none."""
        return {name: mask for index, name in enumerate(SUBTASKS) if (mask := self.subtasks == index).any()}
