"""What the readers of other libraries' tokenizers share. Each converts its file, and then checks the result."""

import random
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path

from tokenizers import Tokenizer

from numeral_arith.errors import InputError

_FORMS = ("{}", "{}+{}={}", "{}*{}={}", "{}-{}=-{}", "It's ${}.{}, or {}%!", "On {}/{} we paid  {}\nin all. ")


def require(path: Path, kind: str, *modules: str) -> None:
    for module in modules:
        # A module is looked for only once its parent has been found.
        if not (find_spec(module.partition(".")[0]) and find_spec(module)):
            raise InputError(f"{path} is a {kind} file, which needs: pip install 'numeral-arith[tokenizers]'")


def merges_of(ranks: Mapping[str, float]) -> list[tuple[str, str]]:
    """For a BPE that joins any two neighbours that make a token, the token of lowest rank first.

    >>> merges_of({"1": 0, "2": 1, "112": 3, "12": 2})
    [('1', '2'), ('1', '12')]
    """
    return [
        (token[:cut], token[cut:])
        for token in sorted(ranks, key=ranks.__getitem__)
        for cut in range(len(token) - 1, 0, -1)
        if token[:cut] in ranks and token[cut:] in ranks
    ]


def differences(converted: Tokenizer, original: Callable[[str], list[int]]) -> list[tuple[str, list[int], list[int]]]:
    """Among numbers, problems and sentences, each that the two split otherwise, with our ids and the original's."""
    chance = random.Random(0)
    texts = [
        form.format(*(chance.randrange(10 ** chance.randint(1, 15)) for _ in range(3)))
        for form in _FORMS
        for _ in range(200)
    ]
    texts += [digit * length for digit in "019" for length in range(1, 13)] + [str(10**power) for power in range(13)]
    ours = (own.ids for own in converted.encode_batch_fast(texts, add_special_tokens=False))
    return [found for found in zip(texts, ours, map(original, texts), strict=True) if found[1] != found[2]]
