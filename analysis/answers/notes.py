"""What a reader of a score must also know, such as rows that were left out."""

from collections import Counter, defaultdict
from collections.abc import Sequence

_NAMED_ROWS = 3


class Notes:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, list[int]] = defaultdict(list)

    def count(self, text: str, numbers: Sequence[int]) -> None:
        """Note that `text` holds for the rows with these numbers."""
        if numbers:
            self._counts[text] += len(numbers)
            self._first[text] = list(dict.fromkeys([*self._first[text], *numbers[:_NAMED_ROWS]]))[:_NAMED_ROWS]

    def texts(self) -> list[str]:
        return [f"{text}: {rows_named(count, self._first[text])}" for text, count in self._counts.items()]


def rows_named(count: int, first: Sequence[int]) -> str:
    """
    >>> rows_named(1, [4]), rows_named(2, [4, 6]), rows_named(1200, [4, 6, 9])
    ('row 4', 'rows 4, 6', 'rows 4, 6, 9 and 1,197 more')
    """
    more = f" and {count - len(first):,} more" * (count > len(first))
    return f"row{'s' * (count > 1)} {', '.join(map(str, first))}{more}"
