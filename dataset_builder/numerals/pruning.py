"""Cut a tokenizer down to the tokens that can occur in a corpus, without changing how it splits any row.

A row's *form* is its text with each number written as 0, such as `0+0=0`. A token can occur if its own form is part of
one. The parts of such a token can occur too, so every BPE merge that leads to it is kept.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from tokenizers import Tokenizer

from numeral_arith.dataset_builder.numerals.numerals import EOS, PAD, SYMBOLS, UNKNOWN
from numeral_arith.dataset_builder.numerals.token_text import digits_of

_NUMBER = re.compile("[0-9]+")


def form_of(text: str) -> str:
    return _NUMBER.sub("0", text)


def possible_tokens(tokenizer: Tokenizer, examples: Sequence[str]) -> set[str]:
    """`examples` must hold every form of row, and every digit."""
    texts = list(map(tokenizer.normalizer.normalize_str, examples)) if tokenizer.normalizer else list(examples)
    if splitter := tokenizer.pre_tokenizer:
        texts = [piece for text in texts for piece, _ in splitter.pre_tokenize_str(text)]
    forms, model = "\n".join(set(map(form_of, texts))), tokenizer.model
    prefix, suffix = (getattr(model, name, "") or "" for name in ("continuing_subword_prefix", "end_of_word_suffix"))
    letters = set(forms) - {"\n"}
    possible = {
        token
        for token in tokenizer.get_vocab(with_added_tokens=False)
        if set(form := form_of(token.removeprefix(prefix).removesuffix(suffix))) <= letters and form and form in forms
    }
    # Added tokens are found before the text is split, and fallback bytes have names of their own.
    whole_forms = "\n".join(set(map(form_of, examples)))
    added = (token.content for token in tokenizer.get_added_tokens_decoder().values())
    ids = {id_ for row in tokenizer.encode_batch(list(examples), add_special_tokens=False) for id_ in row.ids}
    seen = set(filter(None, map(tokenizer.id_to_token, ids)))
    return possible | {token for token in added if form_of(token) in whole_forms} | seen


def tokens_for_prose(tokenizer: Tokenizer, texts: Sequence[str]) -> set[str]:
    """Those that the texts take, and any part of one, from which BPE may have merged it."""
    ids = {id_ for row in tokenizer.encode_batch_fast(list(texts), add_special_tokens=False) for id_ in row.ids}
    used = set(filter(None, map(tokenizer.id_to_token, ids)))
    parts = {token[start:stop] for token in used for stop in range(len(token) + 1) for start in range(stop)}
    prefix = getattr(tokenizer.model, "continuing_subword_prefix", "") or ""
    return {token for token in tokenizer.get_vocab() if token.removeprefix(prefix) in parts} | used


def pruned(tokenizer: Tokenizer, kept: set[str]) -> Tokenizer:
    """With only these tokens and our special ones, in an order that does not depend on their old ids."""
    content = json.loads(tokenizer.to_str())
    numeric = sorted(filter(digits_of, kept), key=lambda token: (-len(token), token))
    usual = [token for token in SYMBOLS if token in {*kept, EOS, PAD, UNKNOWN}]
    ids = {token: id_ for id_, token in enumerate(dict.fromkeys([*numeric, *usual, *sorted(kept)]))}
    added = [token | {"id": ids[token["content"]]} for token in content["added_tokens"] if token["content"] in kept]
    changes = {"model": _pruned_model(content["model"], ids), "added_tokens": added, "post_processor": None}
    return Tokenizer.from_str(json.dumps(content | changes))


def _pruned_model(model: dict[str, Any], ids: dict[str, int]) -> dict[str, Any]:
    if model["type"] == "Unigram":
        scores = dict(model["vocab"])
        # The score of an unknown character follows the lowest one.
        lowest = min(scores.values())
        vocabulary = [[token, lowest if token == UNKNOWN else scores.get(token, lowest)] for token in ids]
        return model | {"vocab": vocabulary, "unk_id": ids[UNKNOWN]}
    model = model | {"vocab": ids, "unk_token": UNKNOWN}
    if model["type"] == "BPE":
        prefix = model["continuing_subword_prefix"] or ""
        model["merges"] = [
            [left, right]
            for left, right in model["merges"]
            if left in ids and right in ids and left + right.removeprefix(prefix) in ids
        ]
    return model
