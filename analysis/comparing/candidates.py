"""A digit rule or a tokenizer that is to be compared, and which others split the problems and the text as it does."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numeral_arith.analysis.pretrained.number_tokens import describe_tokenizer
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.numerals.rows import GAP
from numeral_arith.dataset_builder.numerals.tokenizer_files import names_a_rule, open_rule_or_tokenizer

_COMPARED_ROWS = 2**13


@dataclass(frozen=True)
class Candidate:
    name: str

    @property
    def settings(self) -> dict[str, str]:
        return {"digit_rule" if names_a_rule(self.name) else "tokenizer_name": self.name}

    def audit(self) -> dict[str, Any]:
        """Of the whole vocabulary. A rule's has a token for each piece that it can cut."""
        return describe_tokenizer(open_rule_or_tokenizer(self.name))


@dataclass(frozen=True)
class TextSplit:
    """Hashes of the tokens into which a candidate cuts the text."""

    tokens: str
    # Of only those with several letters. Candidates that differ in digits alone have the same.
    words: str

    @classmethod
    def of(cls, corpus: Corpus, texts: Sequence[str]) -> "TextSplit":
        names = corpus.numerals.vocabulary
        is_word = [sum(map(str.isalpha, name)) > 1 for name in names]
        tokens, words = hashlib.sha256(), hashlib.sha256()
        for start in range(0, len(texts), _COMPARED_ROWS):
            for ids in corpus.numerals.encode_prose(texts[start : start + _COMPARED_ROWS]):
                tokens.update(repr([names[id_] for id_ in ids]).encode())
                words.update(repr([names[id_] for id_ in ids if is_word[id_]]).encode())
        return cls(tokens.hexdigest(), words.hexdigest())


def split_signature(corpora: Sequence[Corpus]) -> str:
    """Equal for two tokenizers that cut the first rows of every split of these corpora into the same tokens."""
    digest = hashlib.sha256()
    for corpus in corpora:
        names = corpus.numerals.vocabulary
        for split in (split for split in dict.fromkeys(["train", *corpus.splits]) if split != "extrapolation"):
            rows = corpus.encode(corpus.problems(split, corpus.rows_at_once(_COMPARED_ROWS)))
            digest.update(repr([[names[id_] for id_ in row if id_ != GAP] for row in rows.ids.tolist()]).encode())
            digest.update(rows.prompt_lengths.tobytes())
    return digest.hexdigest()
