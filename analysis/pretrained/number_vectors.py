"""`probe --embeddings`: which digits of a number token a linear map reads off its input vector."""

from typing import Any

import numpy as np
import torch
from transformers import PreTrainedTokenizerBase

from numeral_arith.analysis.answers.tally import wilson
from numeral_arith.errors import InputError

_PLACES = ("units", "tens", "hundreds")
_FEWEST_TOKENS = 50
_FOLDS = 5
# As multiples of the vectors' mean squared length.
_RIDGES = np.logspace(-4, 2, 7)


def number_ids(tokenizer: PreTrainedTokenizerBase) -> dict[int, int]:
    """By value, the id of each number under 1,000 that is one token, leaving aside a mark for the start of a word."""
    found = {}
    texts = list(map(str, range(10 ** len(_PLACES))))
    for value, ids in enumerate(tokenizer(texts, add_special_tokens=False)["input_ids"]):
        own = [number for number in ids if tokenizer.decode([number], clean_up_tokenization_spaces=False).strip()]
        if len(own) == 1 and own[0] != tokenizer.unk_token_id:
            found[value] = own[0]
    if len(found) < _FEWEST_TOKENS:
        raise InputError(
            f"--embeddings needs {_FEWEST_TOKENS} numbers that are one token, so that some can be held out, "
            f"but this tokenizer has {len(found)}"
        )
    return found


def digits_in_vectors(model: Any, ids: dict[int, int]) -> list[dict[str, Any]]:
    """For each place: the share of held-out tokens whose digit is read rightly, and the same with shuffled digits."""
    table = model.get_input_embeddings()
    if max(ids.values()) >= model.config.get_text_config().vocab_size:
        raise InputError("the tokenizer has tokens that the model lacks; give the model's own as --tokenizer_name")
    with torch.no_grad():
        vectors = table(torch.tensor(list(ids.values()), device=next(table.parameters()).device))
    values, chance = np.array(list(ids)), np.random.default_rng(0)
    places = _PLACES[: len(str(values.max()))]
    digits = np.stack([values // 10**place % 10 for place in range(len(places))], axis=1)
    targets = np.hstack([digits, chance.permutation(digits)])
    folds = chance.permutation(len(values)) % _FOLDS
    right = sum(_right(vectors.cpu().double().numpy(), targets, folds == fold) for fold in range(_FOLDS))
    shares = np.reshape(right, (2, len(places))) / len(values)
    return [
        {"place": place, "tokens": len(values), "accuracy": float(shares[0, index])}
        | dict(zip(("low", "high"), wilson(float(shares[0, index]) * len(values), len(values)), strict=True))
        | {"shuffled": float(shares[1, index]), "commonest": float(np.bincount(digits[:, index]).max() / len(values))}
        for index, place in enumerate(places)
    ]


def _right(vectors: np.ndarray, targets: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """For each column of digits, how many held-out tokens a ridge classifier gets right.

    Its penalty is the one with the least leave-one-out error on the other tokens.
    """
    fitted = ~held_out
    vectors = vectors - vectors[fitted].mean(axis=0)
    products = vectors @ vectors[fitted].T
    # The constant gives the map an intercept.
    products = products / (np.mean(np.diag(products[fitted])) or 1) + 1
    sizes, axes = np.linalg.eigh(products[fitted])
    inverses = [1 / (sizes + ridge) for ridge in _RIDGES]
    diagonals = [(axes**2 @ inverse)[:, None] for inverse in inverses]
    counts = []
    for digits in targets.T:
        along = axes.T @ np.eye(10)[digits[fitted]]
        weights = [axes @ (inverse[:, None] * along) for inverse in inverses]
        errors = [np.square(own / diagonal).sum() for own, diagonal in zip(weights, diagonals, strict=True)]
        read = (products[held_out] @ weights[np.argmin(errors)]).argmax(axis=1)
        counts.append((read == digits[held_out]).sum())
    return np.array(counts)
