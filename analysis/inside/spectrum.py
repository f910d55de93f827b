"""The frequencies at which the numeric tokens' vectors vary with their values."""

from typing import Any

import numpy as np
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.corpus import Corpus

# Ten digits have only five frequencies.
_FEWEST_VALUES = 20


def embedding_spectrum(model: PreTrainedModel, corpus: Corpus) -> list[dict[str, Any]]:
    """For the input embeddings and the output head, each frequency's share of the variance over the tokens' values."""
    numerals = corpus.numerals
    count = numerals.radix or 10**numerals.token_digits
    if operands := corpus.config.operand_range:
        # Sums modulo 97 in base 100 never read the tokens 97 to 99.
        count = min(count, operands.stop)
    if corpus.config.splitter or count < _FEWEST_VALUES:
        return []
    # A numeric token's id is its value.
    tables = {"input": model.get_input_embeddings(), "output": model.get_output_embeddings()}
    return [
        {"embeddings": name, "frequency": frequency, "period": count / frequency, "share": float(share)}
        for name, table in tables.items()
        if table is not None
        for frequency, share in enumerate(power_shares(table.weight[:count].detach().float().cpu().numpy()), 1)
    ]


def power_shares(vectors: np.ndarray) -> np.ndarray:
    """By frequency, from one cycle over all the vectors upwards.

    >>> power_shares(np.array([[2, 1], [1, -1], [0, 1], [1, -1]])).round(2).tolist()
    [0.33, 0.67]
    """
    count = len(vectors)
    power = (abs(np.fft.fft(vectors, axis=0)) ** 2).sum(axis=1)
    # The frequencies k and count - k are one wave, and 0 is the mean.
    frequencies = np.minimum(np.arange(count), count - np.arange(count))
    folded = np.bincount(frequencies, power)[1:]
    return folded / (folded.sum() or 1)
