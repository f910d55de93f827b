"""What a language model writes before it is fine-tuned. Training on that again holds it to its old ways."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from numeral_arith.dataset_builder.numerals.numerals import EOS
from numeral_arith.dataset_builder.numerals.real_tokenizer import TokenizerNumerals
from numeral_arith.dataset_builder.numerals.rows import GAP
from numeral_arith.dataset_builder.numerals.worded import WordedNumerals
from numeral_arith.dataset_builder.randomness import hashed, make_key
from numeral_arith.trainer_scripts.models.families import position_limit
from numeral_arith.trainer_scripts.plain.generating import generated
from numeral_arith.trainer_scripts.plain.teacher_forcing import evaluating
from numeral_arith.trainer_scripts.training.everyday import REQUESTS, SHOWN_REQUESTS
from numeral_arith.trainer_scripts.training.text_rows import Continuation

_REPLY_TOKENS, _CHARACTERS_A_TOKEN = 48, 4
# Each sample is read about twice, unless that would take more samples than this.
_READINGS, _MOST_SAMPLES = 2, 2**14


def replay(model: PreTrainedModel, numerals: TokenizerNumerals, characters: float, seed: int) -> list[Continuation]:
    """Enough for a run that reads this many characters: a chat model's replies, or any other's own prose.

    They are sampled from the model's whole distribution. Its likeliest replies would teach it to be overconfident.
    """
    count = min(_MOST_SAMPLES, math.ceil(characters / (_READINGS * _REPLY_TOKENS * _CHARACTERS_A_TOKEN)))
    order = hashed(make_key("replay", seed), np.arange(len(REQUESTS))).argsort()
    with torch.random.fork_rng(devices=[model.device] if model.device.type == "cuda" else []):
        torch.manual_seed(seed)
        samples = _written(model, numerals, [REQUESTS[index] for index in np.resize(order, count)], samples=True)
    return [sample for sample in samples if sample.text.strip()]


def shown_replies(model: PreTrainedModel, numerals: WordedNumerals) -> dict[str, str]:
    replies = _written(model, numerals, SHOWN_REQUESTS, samples=False)
    return {request: reply.text for request, reply in zip(SHOWN_REQUESTS, replies, strict=True)}


def _written(
    model: PreTrainedModel, numerals: TokenizerNumerals, requests: Sequence[str], samples: bool
) -> list[Continuation]:
    if isinstance(numerals, WordedNumerals) and numerals.is_chat:
        contexts = [numerals.opening + request + numerals.closing for request in requests]
        heads = numerals.continued(contexts, [""] * len(contexts))[0]
    else:
        contexts, heads = [""] * len(requests), [numerals.start_of_prose] * len(requests)
    eos = numerals.id_of(EOS)
    rows = numerals.rows_of(heads, [[eos]] * len(heads))
    limits = rows.prompt_lengths + _REPLY_TOKENS
    # The text may take a few more tokens when it is read again.
    limits = np.minimum(limits, (position_limit(model.config) or 2 * limits.max()) * 3 // 4)
    with evaluating(model), tqdm(total=len(rows), desc="Replying", leave=False, disable=None) as bar:
        outputs = generated(model, rows, np.maximum(limits, rows.lengths), None, bar.update, samples)
    texts = numerals.spell(np.where(outputs == eos, GAP, outputs)).to_pylist()
    return list(map(Continuation, texts, contexts, (outputs == eos).any(axis=1).tolist()))
