"""Find a column by its name, whatever its case, spaces and punctuation."""

import re
from collections.abc import Iterator, Sequence

from numeral_arith.errors import InputError, suggestion


def named_like(usual: Sequence[str], names: Sequence[str], nested: bool = True) -> Iterator[str]:
    """The columns with one of the `usual` names. With `nested`, `doc.answer` counts as `answer` too."""
    for spelling in (key, leaf) if nested else (key,):
        keys = list(map(spelling, names))
        for wanted in usual:
            if wanted in keys:
                yield _only([name for name, own in zip(names, keys, strict=True) if own == wanted])


def column_named(name: str, names: Sequence[str]) -> str:
    """The column that a user means."""
    matches = [own for own in names if own.strip() == name] or [own for own in names if key(own) == key(name)]
    if not matches:
        raise InputError(f"it has no column {name!r}{suggestion(name, names) or '.'} {listed(names)}")
    return _only(matches)


def key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def leaf(name: str) -> str:
    return key(name.rsplit(".", 1)[-1])


def listed(names: Sequence[str]) -> str:
    return f"Its columns: {', '.join(repr(name[:60]) for name in names[:20])}"


def _only(matches: Sequence[str]) -> str:
    if len(matches) > 1:
        raise InputError(
            f"the columns {matches[0]!r} and {matches[1]!r} could both be meant; name one with its flag, or rename one"
        )
    return matches[0]
