"""Make someone's tokenizer group digits from the right."""

import json
from itertools import accumulate
from os import PathLike
from typing import Any

from tokenizers import Regex, Tokenizer, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from numeral_arith.dataset_builder.numerals.digit_rules import from_the_right
from numeral_arith.dataset_builder.numerals.tokenizer_files import open_fast_tokenizer
from numeral_arith.errors import InputError

_WORDS = "pay 1234567 now"
_DIGITS = "1234567890" * 12
# A point after a letter or another point ends a sentence or a short word. Any other starts decimals.
_NOT_DECIMALS = r"(?:(?<!\.)|(?<=[\p{L}.]\.))"


def group_digits_from_right(
    tokenizer: str | PathLike[str] | Tokenizer | PreTrainedTokenizerFast, size: int = 3
) -> PreTrainedTokenizerFast:
    r"""A copy of a tokenizer that first cuts each number into groups of `size` digits, counted from its end.

    Decimals are counted from the point. `tokenizer` may also be a Hub id, a folder or a `tokenizer.json`. The
    vocabulary stays as it is, and so does text without a longer number. The cut is a stock pre-tokenizer that takes
    linear time, and `save_pretrained` keeps it. A tokenizer in which it would change the text is refused.

    >>> from numeral_arith import load_tokenizer
    >>> group_digits_from_right(load_tokenizer("base1000_add_2p13_left")).tokenize("1234567")
    ['1', '234', '567']
    """
    if not (isinstance(size, int) and 1 <= size <= 100):
        raise InputError(f"size is the digits in a group, such as 3, not {size!r}")
    if isinstance(tokenizer, Tokenizer):
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=tokenizer)
    opened = open_fast_tokenizer(str(tokenizer)) if isinstance(tokenizer, str | PathLike) else tokenizer
    backend = _with_cut(opened.backend_tokenizer, size)
    # A model's own class, such as GPT2Tokenizer, would put its own pre-tokenizer back when it is loaded.
    kept = ("chat_template", "model_max_length", "padding_side", "truncation_side", "model_input_names")
    options = {name: getattr(opened, name) for name in (*kept, "extra_special_tokens")}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **opened.special_tokens_map, **options)


def _with_cut(original: Tokenizer, size: int) -> Tokenizer:
    """The cut goes as early among the pre-tokenizers as it can: after any that marks each piece as a new word."""
    if _decoded(original, _WORDS) == _WORDS.replace(" ", ""):
        raise InputError(
            f"this tokenizer already loses spaces, so that {_WORDS!r} comes back as {_decoded(original, _WORDS)!r}; "
            "if it has Metaspace after a split at spaces, set prepend_scheme to always"
        )
    content = json.loads(original.to_str())
    steps, pattern = _steps(content["pre_tokenizer"]), from_the_right(size, _NOT_DECIMALS)
    cut = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "MergedWithPrevious", "invert": False}
    sample = f"{_DIGITS}1 and {_DIGITS}12 cost 0.{_DIGITS}1 or x={_DIGITS}1 in all."
    wanted = pre_tokenizers.Split(Regex(pattern), "merged_with_previous").pre_tokenize_str(sample)
    for place in range(len(steps) + 1):
        sequence = {"type": "Sequence", "pretokenizers": [*steps[:place], cut, *steps[place:]]}
        changed = Tokenizer.from_str(json.dumps(content | {"pre_tokenizer": sequence}))
        pieces = _pieces(changed, sample)
        if (
            _cuts(pieces) >= _cuts([piece for piece, _ in wanted])
            and "".join(pieces) == "".join(_pieces(original, sample))
            and (not original.decoder or _decoded(changed, sample) == _decoded(original, sample))
        ):
            return changed
    raise InputError(
        "this tokenizer takes every piece for a new word, as add_prefix_space and WordPiece do, "
        "so cutting a number would put spaces into it"
    )


def _steps(pre_tokenizer: dict[str, Any] | None) -> list[dict[str, Any]]:
    if pre_tokenizer and pre_tokenizer["type"] == "Sequence":
        return [step for part in pre_tokenizer["pretokenizers"] for step in _steps(part)]
    return [pre_tokenizer] if pre_tokenizer else []


def _pieces(tokenizer: Tokenizer, text: str) -> list[str]:
    return [piece for piece, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)] if tokenizer.pre_tokenizer else [text]


def _cuts(pieces: list[str]) -> set[int]:
    """How many digits come before the end of each piece."""
    return set(accumulate(sum(map(str.isdecimal, piece)) for piece in pieces))


def _decoded(tokenizer: Tokenizer, text: str) -> str:
    return str(tokenizer.decode(tokenizer.encode(text).ids))
