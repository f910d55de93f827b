"""How a tokenizer splits numbers (Table 1 of the numeral-systems paper)."""

import json
import random
import re
from collections.abc import Sequence
from typing import Any

from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

from numeral_arith.dataset_builder.numerals.token_text import digits_of
from numeral_arith.metrics.percentages import percent

_EXAMPLE = "31415926535"
_LONGEST_STRING = 4
_SAMPLES = 1000


def describe_tokenizer(tokenizer: PreTrainedTokenizerBase) -> dict[str, Any]:
    """Which digit strings are one token, and whether random numbers are cut into even groups, and from which side."""
    coverage: list[dict[str, Any]] = []
    for size in range(1, _LONGEST_STRING + 1):
        strings = [str(value).zfill(size) for value in range(10**size)]
        missing = [text for text, pieces in zip(strings, _pieces(tokenizer, strings), strict=True) if len(pieces) != 1]
        spaced = sum(len(pieces) == 1 for pieces in _pieces(tokenizer, strings, " "))
        counts = {"single_tokens": len(strings) - len(missing), "single_tokens_after_space": spaced}
        coverage.append({"digits": size, **counts, "missing": missing})
    # The size of a group is the longest at which most strings are one token.
    size = max((own["digits"] for own in coverage if 2 * own["single_tokens"] > 10 ** own["digits"]), default=1)

    chance = random.Random(0)
    # With these lengths, groups of two to four differ by the side that they start from.
    numbers = [str(chance.randrange(10 ** (digits - 1), 10**digits)) for digits in (5, 7, 11, 13) * (_SAMPLES // 4)]
    lengths = [[len(piece) for piece in pieces] for pieces in _pieces(tokenizer, numbers)]
    shares = {
        "left": sum(set(own[:-1]) == {size} and own[-1] <= size for own in lengths) / len(numbers),
        "right": sum(set(own[1:]) == {size} and own[0] <= size for own in lengths) / len(numbers),
    }
    per_token = sum(map(len, numbers)) / max(1, sum(map(len, lengths)))
    side = max(shares, key=shares.__getitem__)
    if shares[side] < 0.9:
        direction = "irregular"
        summary = (
            f"irregular groups of {per_token:.2f} digits on average ({percent(shares['left'], 0)}% of numbers fall "
            f"into groups of {size} from the left, and {percent(shares['right'], 0)}% from the right)"
        )
    elif size == 1:
        direction, summary = "none", "one digit a token"
    else:
        direction, summary = side, f"{size} digits a token, from the {side}"
    if bypassing := _bypassing_tokens(tokenizer):
        first = bypassing[0]
        summary += (
            f"; added tokens bypass that: {first['token']!r} makes {' | '.join(first['split'])} "
            f"of {' | '.join(first['split_without'])}" + f", and {len(bypassing) - 1:,} more do" * (len(bypassing) > 1)
        )
    return {
        "example": _pieces(tokenizer, [_EXAMPLE])[0],
        "example_after_space": _pieces(tokenizer, [_EXAMPLE], " ")[0],
        "number_tokens": sum(bool(digits_of(token)) for token in tokenizer.get_vocab()),
        "summary": summary,
        "digits_per_token": per_token,
        "group_size": size,
        "direction": direction,
        "grouped_from": shares,
        "coverage": coverage,
        "bypassing_tokens": bypassing,
    }


def _bypassing_tokens(tokenizer: PreTrainedTokenizerBase) -> list[dict[str, Any]]:
    """Added tokens are found before the text is split, so one such as 2024 changes how a number around it is cut."""
    added = [token.content for token in tokenizer.added_tokens_decoder.values()]
    numeric = [token for token in added if re.fullmatch(r"[ .,$%+-]*[0-9][0-9 .,$%+-]*", token)]
    if not (numeric and tokenizer.is_fast):
        return []
    content = json.loads(tokenizer.backend_tokenizer.to_str()) | {"added_tokens": []}
    without = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(content)))
    found = []
    for token in numeric:
        numbers = [f"{before}{token}{after}" for before, after in (("7", "15"), ("71", "5"), ("7", ""), ("", ""))]
        pairs = zip(_pieces(tokenizer, numbers), _pieces(without, numbers), strict=True)
        if changed := next((pair for pair in pairs if pair[0] != pair[1]), None):
            found.append({"token": token, "split": changed[0], "split_without": changed[1]})
    return found


def _pieces(tokenizer: PreTrainedTokenizerBase, numbers: Sequence[str], before: str = "") -> list[list[str]]:
    """Each token's digits. Word boundaries and continuation marks are dropped, and an unknown token has none."""
    split = []
    encoded = tokenizer([before + number for number in numbers], add_special_tokens=False)["input_ids"]
    for number, ids in zip(numbers, encoded, strict=True):
        tokens = ("".join(filter(str.isdecimal, token)) for token in tokenizer.convert_ids_to_tokens(ids))
        pieces = list(filter(None, tokens))
        # Our own tokenizers pad a short first group with zeros.
        padding = max(0, sum(map(len, pieces)) - len(number))
        split.append([piece[padding * (index == 0) :] for index, piece in enumerate(pieces)])
    return split
