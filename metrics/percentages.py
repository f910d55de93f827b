"""A share as a person reads it, in every card, page, figure and printed table."""

# Beyond this many decimals, a share differs from 0 or 1 by the rounding of floats alone.
_MOST_DECIMALS = 10


def percent(share: float, decimals: int = 1, signed: bool = False) -> str:
    """In percent, without the % sign. It takes more decimals if it would otherwise read as 0 or 100 and is neither.

    >>> [percent(share) for share in (0.794, 0.99973, 0.999996, 1, 0.0004, 0)]
    ['79.4', '99.97', '99.9996', '100.0', '0.04', '0.0']
    >>> percent(0.997, 0), percent(1 - 1e-16, 0), percent(0.0002, signed=True)
    ('99.7', '100', '+0.02')
    """
    texts = [f"{100 * share:{'+' * signed}.{count}f}" for count in range(decimals, _MOST_DECIMALS + 1)]
    return next((text for text in texts if abs(float(text)) not in (0, 100)), texts[0])
