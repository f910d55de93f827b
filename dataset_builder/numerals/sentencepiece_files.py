"""A SentencePiece model as a tokenizer of the `tokenizers` library."""

import logging
import re
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from numeral_arith.dataset_builder.numerals.converting import differences, merges_of, require
from numeral_arith.errors import InputError

logger = logging.getLogger(__name__)

_SPACE = "\u2581"


def read_sentencepiece(path: Path) -> Tokenizer:
    require(path, "SentencePiece", "sentencepiece", "google.protobuf")
    from sentencepiece import SentencePieceProcessor
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    try:
        original = SentencePieceProcessor(model_proto=path.read_bytes())
    except (RuntimeError, ValueError):
        raise InputError(f"{path} is damaged, or is no SentencePiece model") from None
    stored = ModelProto.FromString(path.read_bytes())
    tokenizer = _converted(stored, original.unk_id(), path)
    found = differences(tokenizer, original.encode)
    for text, ours, theirs in found:
        # Unigram gives 5|55 and 55|5 one score, and each library's rounding picks between them.
        if not isinstance(tokenizer.model, models.Unigram) or sorted(ours) != sorted(theirs):
            raise InputError(f"cannot split {text!r} as SentencePiece does with {path}; convert it to a tokenizer.json")
    if found:
        logger.warning(
            "%s has splits of equal score, so a few texts, such as %r, get SentencePiece's tokens in another order",
            path,
            found[0][0],
        )
    return tokenizer


def _converted(stored: Any, unknown: int, path: Path) -> Tokenizer:
    pieces, training, kinds = stored.pieces, stored.trainer_spec, stored.SentencePiece
    whole = sorted((own.piece for own in pieces if own.type == kinds.USER_DEFINED), key=len, reverse=True)
    model: models.Model
    if training.model_type == training.UNIGRAM:
        model = models.Unigram([(own.piece, own.score) for own in pieces], unknown, training.byte_fallback)
    elif training.model_type in (training.BPE, training.CHAR):
        model = models.BPE(
            {own.piece: number for number, own in enumerate(pieces)},
            merges_of({own.piece: -own.score for own in pieces if own.type == kinds.NORMAL}),
            unk_token=pieces[unknown].piece,
            fuse_unk=True,
            byte_fallback=training.byte_fallback,
            ignore_merges=bool(whole),
        )
    else:
        raise InputError(f"{path} has a token for each whole word, and cannot spell every number")
    tokenizer = Tokenizer(model)
    tokenizer.normalizer = _normalizer(stored.normalizer_spec)
    if whole:
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex("|".join(map(re.escape, whole))), "isolated")
    first_space = [decoders.Strip(" ", left=1)] * stored.normalizer_spec.add_dummy_prefix
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse(), *first_space]
    )
    tokenizer.add_special_tokens([own.piece for own in pieces if own.type in (kinds.CONTROL, kinds.UNKNOWN)])
    return tokenizer


def _normalizer(rules: Any) -> normalizers.Normalizer:
    steps: list[normalizers.Normalizer] = []
    if rules.precompiled_charsmap:
        steps.append(normalizers.Precompiled(rules.precompiled_charsmap))
    if rules.remove_extra_whitespaces:
        steps.append(normalizers.Replace(Regex(r"\A +| +\z|(?<= ) +"), ""))
    if rules.add_dummy_prefix:
        steps.append(normalizers.Prepend(" "))
    if rules.escape_whitespaces:
        steps.append(normalizers.Replace(" ", _SPACE))
    return normalizers.Sequence(steps)
