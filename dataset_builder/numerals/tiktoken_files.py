"""A tiktoken file as a tokenizer of the `tokenizers` library. The file holds ranks alone, and no pattern."""

import hashlib
import logging
import re
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers.convert_slow_tokenizer import bytes_to_unicode

from numeral_arith.dataset_builder.numerals.converting import differences, merges_of, require
from numeral_arith.errors import InputError, first_line, shortened
from numeral_arith.files import open_text

logger = logging.getLogger(__name__)

# As tiktoken defines them. It would download each vocabulary in order to tell its pattern.
_GPT2 = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_LEAD, _ENDING = r"[^\r\n\p{L}\p{N}]?", "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_O200K = (
    f"{_LEAD}{_UPPER}*{_LOWER}+{_ENDING}|{_LEAD}{_UPPER}+{_LOWER}*{_ENDING}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
PATTERNS = {"gpt2": _GPT2, "r50k": _GPT2, "p50k": _GPT2, "cl100k": _CL100K, "o200k": _O200K}


def read_tiktoken(path: Path) -> Tokenizer:
    require(path, "tiktoken", "tiktoken")
    from tiktoken import Encoding
    from tiktoken.load import load_tiktoken_bpe

    try:
        # The library keeps a copy by path, and without a hash would go on reading that after the file has changed.
        ranks = load_tiktoken_bpe(str(path), hashlib.sha256(path.read_bytes()).hexdigest())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {shortened(first_line(error), 200)}") from None
    # Either would make the library panic.
    if len(set(ranks.values())) < len(ranks) or not all(bytes([byte]) in ranks for byte in range(256)):
        raise InputError(f"{path} is damaged: each byte needs a token, and each token a rank of its own")
    pattern, letters = _pattern_for(path), bytes_to_unicode()
    vocabulary = {token.decode("latin-1").translate(letters): rank for token, rank in ranks.items()}
    try:
        original = Encoding(path.stem, pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        splitter = pre_tokenizers.Split(Regex(_for_oniguruma(pattern)), "isolated")
    except Exception as error:  # The second library raises nothing narrower.
        raise InputError(f"cannot use {path} with its pattern: {shortened(first_line(error), 200)}") from None
    tokenizer = Tokenizer(models.BPE(vocabulary, merges_of(vocabulary), ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([splitter, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    for text, _, ids in differences(tokenizer, original.encode_ordinary):
        if original.decode(ids) != text:
            raise InputError(f"with the pattern of {path}, tiktoken drops part of {text!r}; give the whole pattern")
        raise InputError(f"cannot split {text!r} as tiktoken does with {path}; convert it to a tokenizer.json")
    return tokenizer


def _pattern_for(path: Path) -> str:
    beside = path.with_suffix(".pattern")
    if beside.is_file():
        with beside.open("rb") as file, open_text(file) as text:
            if pattern := text.read().strip("\r\n"):
                return PATTERNS.get(pattern.strip().removesuffix("_base"), pattern)
        raise InputError(f"{beside} is empty; write the tokenizer's pattern there")
    if named := re.match("|".join(PATTERNS), path.name.lower()):
        return PATTERNS[named[0]]
    logger.warning(
        "%s holds no pattern, so it gets cl100k's, with three digits from the left. Put any other in %s", path, beside
    )
    return _CL100K


def _for_oniguruma(pattern: str) -> str:
    r"""There, `{1,3}+` repeats the group and is not possessive, and `$` is the end of any line.

    >>> print(_for_oniguruma(r"\p{N}{1,3}+|\p{L}+|\s++$|[$]"))
    (?>\p{N}{1,3})|\p{L}+|\s++\z|[$]
    """
    atom = r"\\[pP]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|."

    def rewritten(match: re.Match[str]) -> str:
        if not match[2]:
            return r"\z" if match[1] == "$" else match[0]
        # Where a group starts is not known here, so its count is only greedy. The result is checked anyway.
        return match[1] + match[2] if match[1] == ")" else f"(?>{match[1]}{match[2]})"

    return re.sub(rf"({atom})(?:(\{{[0-9,]+\}})\+)?", rewritten, pattern)
