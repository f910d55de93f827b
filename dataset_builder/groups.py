"""The groups that a run can draw its rows from: its tasks or their difficulties, and any files that are mixed in."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from numeral_arith.dataset_builder.assembling import parts_of
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.sources.digit_difficulties import difficulties_of
from numeral_arith.dataset_builder.sources.mixed import as_part
from numeral_arith.dataset_builder.sources.source import GivenProblems
from numeral_arith.errors import InputError

Flags = NDArray[np.bool_]
_SAMPLE_ROWS = 4096
_MOST_LENGTH_BANDS = 10
_MOST_DECLARED = 100


@dataclass(frozen=True)
class Group:
    name: str
    # That of one task or file, in the run's format.
    corpus: Corpus
    # Which of the run's tasks and files that is, and this group's usual share of its rows.
    part: int
    share: float = 1.0
    # Picks the group's problems out of the corpus's, if it does not have them all.
    holds: Callable[[Problems], Flags] | None = None

    def own(self, problems: Problems) -> Problems:
        return problems[self.holds(problems)] if self.holds else problems

    def as_in(self, whole: Corpus, problems: Problems) -> Problems:
        """As the run's own corpus would give them."""
        return problems if self.corpus.task is whole.task else as_part(self.corpus.task, problems)


def groups_of(corpus: Corpus, by_difficulty: bool) -> list[Group]:
    parts, groups = parts_of(corpus), []
    for index, part in enumerate(parts):
        whole = Group(part.task.group, part, index)
        own = _difficulties(whole) if by_difficulty else []
        if len(parts) > 1:
            own = [replace(group, name=f"{whole.name}, {group.name}") for group in own]
        groups += own if len(own) > 1 else [whole]
    for index, (split, path) in enumerate(corpus.config.mixed_files.items(), len(parts)):
        source = GivenProblems({"train": corpus.given[split]}, None)
        name = Path(path).stem
        name = f"{name} ({split})" if name in (group.name for group in groups) else name
        groups.append(Group(name, replace(corpus, config=replace(corpus.config, scale=None), source=source), index))
    return groups


def _difficulties(whole: Group) -> list[Group]:
    """Those that the task declares, or with fixed widths the digits' sizes, or else the operands' lengths."""
    corpus = whole.corpus
    if corpus.config.widths:
        sources = difficulties_of(corpus.config)
        return [
            Group(name, replace(corpus, source=source), whole.part, 1 / len(sources))
            for name, source in sources.items()
        ]
    sample = corpus.source.train(corpus.train_rows) if corpus.train_rows else corpus.source.stream(0, _SAMPLE_ROWS)
    names, index_of = _by_length(sample) if sample.groups is None else _as_declared(sample, corpus.task.noun)
    shares = np.bincount(index_of(sample), minlength=len(names)) / len(sample)
    return [
        replace(whole, name=name, share=float(shares[index]), holds=partial(_has_index, index_of, index))
        for index, name in enumerate(names)
    ]


Division = tuple[list[str], Callable[[Problems], NDArray[np.integer]]]


def _has_index(index_of: Callable[[Problems], NDArray[np.integer]], index: int, problems: Problems) -> Flags:
    return np.asarray(index_of(problems) == index)


def _by_length(sample: Problems) -> Division:
    """Bands of the longest operand's digits. Every band has rows in the sample, and every length has a band."""
    lengths = np.unique(np.maximum(*sample.digits()))
    bands = np.array_split(lengths, min(len(lengths), _MOST_LENGTH_BANDS))
    names = [f"{band[0]}-{band[-1]} digits" if len(band) > 1 else f"{band[0]} digits" for band in bands]
    starts = [band[0] for band in bands[1:]]
    names = [re.sub("^1 digits", "1 digit", name) for name in names]
    return names, lambda problems: np.searchsorted(starts, np.maximum(*problems.digits()), side="right")


def _as_declared(sample: Problems, noun: str) -> Division:
    """In the order of their names, with numbers by value. One too rare to be in the sample goes with the last."""
    assert sample.groups is not None
    names = sorted(set(sample.groups), key=lambda name: re.sub("[0-9]+", lambda number: number[0].zfill(20), name))
    if len(names) > _MOST_DECLARED:
        raise InputError(f"{noun} declares {len(names):,} groups, and a curriculum takes at most {_MOST_DECLARED}")
    indices = {name: index for index, name in enumerate(names)}

    def index_of(problems: Problems) -> NDArray[np.integer]:
        groups = [""] * len(problems) if problems.groups is None else problems.groups
        return np.array([indices.get(name, len(names) - 1) for name in groups], np.int64)

    return [name or "no group" for name in names], index_of
