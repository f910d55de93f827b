"""Open someone's tokenizer, from the Hub, a folder or a file, without running any of its code."""

import logging
import re
from pathlib import Path

from tokenizers import Tokenizer
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from numeral_arith.dataset_builder.numerals.digit_rules import NAMED_RULE, rule_tokenizer
from numeral_arith.dataset_builder.numerals.sentencepiece_files import read_sentencepiece
from numeral_arith.dataset_builder.numerals.tiktoken_files import read_tiktoken
from numeral_arith.errors import InputError, first_line, shortened
from numeral_arith.files import expanded, open_text

logger = logging.getLogger(__name__)

_TELLING_ROW = "31415926+2718=31418644"
_SUFFIXES = (".json", ".tiktoken", ".model")
# A token in Base64, and its rank.
_TIKTOKEN = re.compile(rb"(?:\xef\xbb\xbf)?\s*[A-Za-z0-9+/]+=* [0-9]+\s")
# A protocol buffer that starts with a piece, which starts with its text.
_SENTENCEPIECE = re.compile(rb"(?s)\n.\n")


def names_a_file(name: str) -> bool:
    """Or a file that is missing, since a Hub id has no such ending."""
    path = Path(expanded(name))
    return path.is_file() or (path.suffix in _SUFFIXES and not path.is_dir())


def names_a_rule(name: str) -> bool:
    r"""
    >>> [names_a_rule(name) for name in (r"\d{1,3}", "right3", "gpt2", "mine (1)/tokenizer.json")]
    [True, True, False, False]
    """
    if NAMED_RULE.fullmatch(name):
        return True
    is_pattern = re.search(r"[\\\[{(|+*?]", name) and not name.endswith(_SUFFIXES)
    return bool(is_pattern) and not (len(name) < 200 and Path(expanded(name)).exists())


def open_rule_or_tokenizer(name: str) -> PreTrainedTokenizerFast:
    if names_a_rule(name):
        return PreTrainedTokenizerFast(tokenizer_object=rule_tokenizer(name))
    return open_fast_tokenizer(name)


def open_fast_tokenizer(name: str) -> PreTrainedTokenizerFast:
    """A name or folder opens as `AutoTokenizer` opens it, and a file as it is written."""
    path = Path(expanded(name))
    if names_a_file(name):
        return PreTrainedTokenizerFast(tokenizer_object=_read_file(path))
    written = read_tokenizer_json(path / "tokenizer.json") if (path / "tokenizer.json").exists() else None
    try:
        tokenizer = AutoTokenizer.from_pretrained(expanded(name), trust_remote_code=False)
    except Exception as error:  # The Hub's client, the JSON parser and each tokenizer class raise their own.
        reason = f"{path} holds no tokenizer.json" if path.is_dir() and not written else first_line(error)
        raise InputError(f"cannot load the tokenizer {name!r}: {shortened(reason, 200)}") from None
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"{name} has no fast tokenizer; convert it to a tokenizer.json, and give that")
    loaded = tokenizer.backend_tokenizer
    if (
        written
        and len({tuple(own.encode(_TELLING_ROW, add_special_tokens=False).ids) for own in (written, loaded)}) > 1
    ):
        logger.warning(
            "Transformers' %s overrides how %s splits numbers; name that file to use it as it is written",
            type(tokenizer).__name__,
            path / "tokenizer.json",
        )
    return tokenizer


def _read_file(path: Path) -> Tokenizer:
    """Its content tells its kind, since Llama 3 calls a tiktoken file `tokenizer.model`."""
    try:
        with path.open("rb") as file:
            start = file.read(1000)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if start.lstrip().startswith(b"{"):
        return read_tokenizer_json(path)
    if _TIKTOKEN.match(start) or path.suffix == ".tiktoken":
        return read_tiktoken(path)
    if _SENTENCEPIECE.match(start) or path.suffix == ".model":
        return read_sentencepiece(path)
    return read_tokenizer_json(path)


def read_tokenizer_json(path: Path) -> Tokenizer:
    try:
        with path.open("rb") as file, open_text(file) as text:
            return Tokenizer.from_str(text.read())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except BaseException as error:
        # The library raises plain Exception, and for some damage a panic, which is not even that.
        if isinstance(error, KeyboardInterrupt | SystemExit):
            raise
        raise InputError(f"{path} is damaged, or is no tokenizer.json: {shortened(first_line(error), 200)}") from None
