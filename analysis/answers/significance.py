"""Whether two models that answered the same problems differ by more than luck."""

import numpy as np
from numpy.typing import NDArray

_Z = 1.959964
_DRAWS = 100_000


def paired_test(first: NDArray[np.float64], second: NDArray[np.float64]) -> dict[str, float]:
    """For each problem, the share of its rows that each model has right.

    The interval is the normal one after one more win is given to each side, so it has a width when they never differ.

    >>> test = paired_test(np.array([1.0] * 8), np.array([1.0] * 2 + [0.0] * 6))
    >>> test["difference"], round(test["p_value"], 5)
    (0.75, 0.03125)
    """
    leads = first - second
    padded = np.append(leads, [1, -1])
    middle, half = padded.mean(), _Z * padded.std() / len(padded) ** 0.5
    return {
        "problems": len(leads),
        "first": float(first.mean()),
        "second": float(second.mean()),
        "first_better": int((leads > 0).sum()),
        "second_better": int((leads < 0).sum()),
        "difference": float(leads.mean()),
        "low": float(max(-1, middle - half)),
        "high": float(min(1, middle + half)),
        "p_value": _p_value(leads[leads != 0]),
    }


def _p_value(leads: NDArray[np.float64]) -> float:
    """How often the total is as far from 0 if a coin gives each lead to either model.

    Where all leads have one size, as with a row for each problem, that is McNemar's exact test.
    """
    from scipy.special import bdtr

    sizes, counts = np.unique(np.abs(leads).round(9), return_counts=True)
    if len(sizes) < 2:
        fewer = min((leads > 0).sum(), (leads < 0).sum())
        return min(1.0, 2 * float(bdtr(fewer, len(leads), 0.5)))
    chance, totals = np.random.default_rng(0), np.zeros(_DRAWS)
    for size, count in zip(sizes, counts, strict=True):
        totals += size * (2 * chance.binomial(count, 0.5, _DRAWS) - count)
    return float((1 + (np.abs(totals) >= abs(leads.sum()) - 1e-6).sum()) / (1 + _DRAWS))
