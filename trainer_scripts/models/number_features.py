"""Fixed descriptions of numeric tokens, from which a model can learn their rows."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from numeral_arith.dataset_builder.numerals.token_text import digits_of
from numeral_arith.errors import InputError, unknown


def _fourier(digits: str, place: int, radix: int | None) -> list[float]:
    """The value modulo 10^(place + 1), as a point on a circle. FoNE (arXiv 2502.09741) does so for whole numbers.

    A digit of another radix wraps round at that radix, so its longest period is that.
    """
    period = min(10 ** (place + 1), radix or math.inf)
    angle = 2 * math.pi * (int(digits) % period / period)
    return [math.cos(angle), math.sin(angle)]


def _one_hot(digits: str, place: int, radix: int | None) -> list[float]:
    return [float(digits[-1 - place] == digit) for digit in "0123456789"]


KINDS: dict[str, Callable[[str, int, int | None], list[float]]] = {"fourier": _fourier, "digits": _one_hot}


def number_features(tokens: Sequence[str], kind: str, radix: int | None = None) -> tuple[Tensor, Tensor]:
    """The ids of the numeric tokens, and a row for each: the features of its places, then a one-hot of its form.

    A form is a length with any mark of a word's start, so that `7`, `007` and ` 7` differ.

    >>> ids, features = number_features(["+", "25", "5"], "fourier")
    >>> ids.tolist(), (features.round() + 0).tolist()
    ([1, 2], [[-1.0, 0.0, 0.0, 1.0, 0.0, 1.0], [-1.0, 0.0, 0.0, 0.0, 1.0, 0.0]])
    """
    if kind not in KINDS:
        raise unknown("number embedding", kind, KINDS)
    numbers = {id_: digits for id_, token in enumerate(tokens) if (digits := digits_of(token))}
    if not numbers:
        raise InputError("this tokenizer has no token that is made of digits")
    form_of = {id_: tokens[id_].replace(digits, "0" * len(digits)) for id_, digits in numbers.items()}
    forms, places = sorted(set(form_of.values())), max(map(len, numbers.values()))
    rows = []
    for id_, digits in numbers.items():
        row = [value for place in range(len(digits)) for value in KINDS[kind](digits, place, radix)]
        absent = [0.0] * (len(row) // len(digits) * (places - len(digits)))
        rows.append([*row, *absent, *(float(form == form_of[id_]) for form in forms)])
    return torch.tensor(list(numbers)), torch.tensor(rows)
