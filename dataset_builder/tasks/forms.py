"""How a model's problems were written, apart from their numbers. The form of `12 + 3=` is `{} + {}=`."""

import re
from collections import Counter
from collections.abc import Sequence

DIGITS = re.compile("[0-9]+")
# With more forms than this, and than a tenth of the rows, new ones are to be expected, as among nested expressions.
_FEW_FORMS = 20
_MOST_FORMS = 100_000


def forms_of(texts: Sequence[str]) -> list[str]:
    return DIGITS.sub("{}", "\0".join(texts)).split("\0") if len(texts) else []


class Forms:
    """
    >>> forms = Forms(["12 + 3 =", "4 * 5 ="])
    >>> forms.respaced("7+8="), "7 + 8 =" in forms, "7 + 8 + 9 =" in forms
    ('7 + 8 =', True, False)
    """

    def __init__(self, texts: Sequence[str]) -> None:
        counts = Counter(forms_of(texts))
        self._forms = set(counts) if len(counts) <= max(_FEW_FORMS, len(texts) // 10) else None
        # The commonest comes last, so that its spacing stands.
        pieces = [piece for form, _ in counts.most_common(_MOST_FORMS)[::-1] for piece in _pieces(form)]
        self._pieces, self._spacing = set(pieces), {"".join(piece.split()): piece for piece in pieces}

    @property
    def are_few(self) -> bool:
        return self._forms is not None

    def __contains__(self, text: str) -> bool:
        form = DIGITS.sub("{}", text)
        return self._pieces.issuperset(_pieces(form)) if self._forms is None else form in self._forms

    def respaced(self, text: str) -> str:
        """With the spaces of a known form, if it differs from one in nothing else."""
        if text in self:
            return text
        numbers, pieces = DIGITS.findall(text), _pieces(DIGITS.sub("\0", text), "\0")
        spaced = (self._spacing.get("".join(piece.split()), piece) for piece in pieces)
        known = "".join(map(str.__add__, spaced, [*numbers, ""]))[1:-1]
        return known if known in self else text


def _pieces(form: str, number: str = "{}") -> list[str]:
    """What stands between the numbers. The first and the last are marked as such."""
    return f"^{form}$".split(number)
