"""What a language model writes before it is fine-tuned. Training on that again holds it to its old ways."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.numerals import Numerals
from numeral_arith.dataset_builder.numerals.rows import GAP
from numeral_arith.dataset_builder.numerals.worded import WordedNumerals
from numeral_arith.dataset_builder.randomness import hashed, make_key
from numeral_arith.trainer_scripts.models.families import position_limit, takes_padding
from numeral_arith.trainer_scripts.plain.generating import generated
from numeral_arith.trainer_scripts.plain.teacher_forcing import evaluating
from numeral_arith.trainer_scripts.training.everyday import REQUESTS, SHOWN_REQUESTS
from numeral_arith.trainer_scripts.training.text_rows import Continuation, encode

_REPLY_TOKENS, _CHARACTERS_A_TOKEN = 48, 4
# Each sample is read about this often, unless that would take too many samples.
_READINGS, _MOST_SAMPLES = 5, 2**12


def replay(model: PreTrainedModel, numerals: Numerals, characters: float, seed: int) -> list[Continuation]:
    """Enough samples for a run that reads this many characters: prose, and for a chat model mostly replies."""
    count = min(_MOST_SAMPLES, math.ceil(characters / (_READINGS * _REPLY_TOKENS * _CHARACTERS_A_TOKEN)))
    contexts = []
    if isinstance(numerals, WordedNumerals) and numerals.is_chat:
        order = hashed(make_key("replay", seed), np.arange(len(REQUESTS))).argsort()
        contexts = [numerals.context(REQUESTS[index]) for index in np.resize(order, count - count // 3)]
    with torch.random.fork_rng(devices=[model.device] if model.device.type == "cuda" else []):
        torch.manual_seed(seed)
        samples = _written(model, numerals, contexts + [""] * (count - len(contexts)), samples=True)
    return [sample for sample in samples if sample.text.strip()]


def shown_replies(model: PreTrainedModel, numerals: WordedNumerals) -> dict[str, str]:
    replies = _written(model, numerals, list(map(numerals.context, SHOWN_REQUESTS)), samples=False)
    return {request: reply.text for request, reply in zip(SHOWN_REQUESTS, replies, strict=True)}


def _written(model: PreTrainedModel, numerals: Numerals, contexts: Sequence[str], samples: bool) -> list[Continuation]:
    """What the model writes after each context. An empty one starts prose."""
    rows = encode([Continuation("", context, ends=True) for context in contexts], numerals)
    limits = rows.prompt_lengths + _REPLY_TOKENS
    if positions := position_limit(model.config):
        # The text may take more tokens when it is read again.
        limits = np.maximum(rows.lengths, np.minimum(limits, positions * 3 // 4))
    with evaluating(model), tqdm(total=len(rows), desc="Writing", leave=False, disable=None) as bar:
        outputs = generated(model, rows, limits, None, bar.update, samples, takes_padding(model.config))
    texts = numerals.spell(np.where(outputs == rows.eos, GAP, outputs)).to_pylist()
    return list(map(Continuation, texts, contexts, (outputs == rows.eos).any(axis=1).tolist()))
