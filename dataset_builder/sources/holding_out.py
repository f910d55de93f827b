"""Setting some rows of a user's training file aside, for the splits that have no file."""

from collections.abc import Mapping, Sequence

import numpy as np

from numeral_arith.dataset_builder.problems import Problems, in_any_order
from numeral_arith.dataset_builder.randomness import hashed, make_key
from numeral_arith.errors import InputError

_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 10_000


def commutes(prompts: Sequence[str], answers: Sequence[str]) -> bool:
    """Whether rows that differ only in the order of their numbers always have one answer."""
    first: dict[str, str] = {}
    pairs = zip(map(in_any_order, prompts), answers, strict=True)
    return all(first.setdefault(prompt, answer) == answer for prompt, answer in pairs)


def held_out(
    given: Mapping[str, Problems], splits: list[str], seed: int, path: str, with_mirrors: bool
) -> dict[str, Problems]:
    """Shuffle the training rows, and set a share aside for each of `splits`. Rows with one prompt stay on one side."""
    train = given["train"][hashed(make_key("file", seed), np.arange(len(given["train"]))).argsort()]
    if not splits:
        return {"train": train}
    side_of = in_any_order if with_mirrors else str
    prompts = list(map(side_of, _prompts(train)))
    # Otherwise settings would be chosen on test rows.
    taken = {side_of(prompt) for split, own in given.items() if split != "train" for prompt in _prompts(own)}
    free = sorted(set(prompts) - taken, key=lambda text: make_key(seed, text))
    if len(free) <= len(splits):
        which = "that are not in your other file" if taken else "in all"
        raise InputError(
            f"{path} has only {len(free)} distinct problems {which}, too few to hold some out; give --{splits[0]}_file"
        )
    size = min(_MOST_HELD_OUT, max(1, round(_HELD_OUT_SHARE * len(free))))
    share_of = {prompt: rank // size for rank, prompt in enumerate(free[: size * len(splits)])}
    shares = np.array([share_of.get(prompt, len(splits)) for prompt in prompts])
    aside = {split: train[shares == index] for index, split in enumerate(splits)}
    return aside | {"train": train[shares == len(splits)]}


def _prompts(problems: Problems) -> list[str]:
    assert problems.prompts is not None
    return list(problems.prompts)
