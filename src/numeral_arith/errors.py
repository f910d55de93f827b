"""The one exception that bad input raises, and help with wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A request that cannot be met. The command line prints its message as one line, without a traceback."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name outside `choices`. It names the nearest one, and all of them when they are few.

    >>> print(unknown("split", "tset", ["train", "test"]))
    unknown split 'tset'; did you mean 'test'? Choices: train, test
    """
    names = list(choices)
    message = f"unknown {kind} {name!r}; did you mean {nearest(name, names)!r}?"
    return InputError(f"{message} Choices: {', '.join(names)}" if len(names) <= 8 else message)


def nearest(name: str, choices: Iterable[str]) -> str:
    """The choice that is spelt most like `name`."""
    return get_close_matches(name, list(choices), n=1, cutoff=0)[0]


def first_line(error: BaseException) -> str:
    """The gist of a library's exception, for use inside a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__
