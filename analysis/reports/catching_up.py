"""The training size at which an encoding catches up with the first one: measured, or else extrapolated."""

import math
from itertools import pairwise, product
from statistics import fmean
from typing import Any

import numpy as np
from scipy import special, stats

from numeral_arith.analysis.reports.efficiency import Seed
from numeral_arith.analysis.reports.encodings import Encoding
from numeral_arith.analysis.reports.runs import Group, Series
from numeral_arith.analysis.results import SHARES

# By the base-2 logarithm of the training rows, smallest first: each seed's log odds less the first encoding's.
Gaps = dict[int, list[float]]

_FITTED_SIZES = 4
_FEWEST_SIZES = 3
_CONFIDENCE = 0.95
# A line is followed for at most this many doublings beyond the largest size, and in steps of a hundredth of one.
_FURTHEST = 10


def catching_up_rows(series: Series) -> list[dict[str, Any]]:
    """A row for each metric and each encoding after the first."""
    first, *others = series.encodings
    return [
        {"setting": series.label, "metric": metric, **encoding.columns, "against": first}
        | meeting_point(gaps)
        | {"seeds_min": min(map(len, gaps.values())), "seeds_max": max(map(len, gaps.values()))}
        | {"encoding": encoding, "description": series.words}
        for metric, encoding in product(SHARES, others)
        if len(gaps := _gaps(series, encoding, first, metric)) > 1
    ]


def meeting_point(gaps: Gaps) -> dict[str, Any]:
    """Where the mean gap rises to zero, between `rows_min`, where every seed is behind, and `rows_max`, where none is.

    >>> meeting_point({10: [-3.0], 12: [-1.0], 14: [3.0]})["rows"]
    5790
    """
    last = list(gaps)[-1]
    behind = [scale for scale, own in gaps.items() if max(own) < 0]
    level = [scale for scale, own in gaps.items() if min(own) >= 0]
    if len(level) == len(gaps):
        return {"status": "never behind at a measured size", "extrapolated": False}
    if not behind:
        return {"status": "at no size is it behind in every seed", "extrapolated": False}
    end = next((scale for scale in level if scale > behind[0]), None)
    if last in behind:
        fitted = _extrapolated(gaps)
        if fitted["extrapolated"] or end is None:
            return fitted
    if end is None:
        return {"status": f"at {2**last:,} rows, the seeds differ on which is ahead", "extrapolated": False}

    start = max(scale for scale in behind if scale < end)
    means = {scale: fmean(own) for scale, own in gaps.items() if start <= scale <= end}
    rise = next((before, after) for before, after in pairwise(means) if means[after] >= 0)
    rows = _rows(np.interp(0, [means[scale] for scale in rise], rise))
    status = "catches up between measured sizes"
    if behind[-1] > end:
        status += f", but is behind again at {2 ** behind[-1]:,} rows"
    elif last not in level:
        status += f", but the seeds differ at {2**last:,} rows"
    return {"status": status, "extrapolated": False, "rows": rows, "rows_min": 2**start, "rows_max": 2**end}


def _extrapolated(gaps: Gaps) -> dict[str, Any]:
    """The interval is the sizes at which the line's confidence band holds zero, as in Fieller's method."""
    fitted = list(gaps)[-_FITTED_SIZES:]
    behind = f"behind at {2 ** fitted[-1]:,} rows"
    if len(fitted) < _FEWEST_SIZES:
        return {"status": f"{behind}, with too few sizes to fit", "extrapolated": False}
    scales, values = np.array([(scale, gap) for scale in fitted for gap in gaps[scale]]).T
    line = stats.linregress(scales, values)
    critical = stats.t.ppf((1 + _CONFIDENCE) / 2, len(scales) - 2)
    # Scores near zero make large gaps at small sizes, which alone can tilt the line.
    if line.slope <= critical * line.stderr or fmean(gaps[fitted[-1]]) < fmean(gaps[fitted[-2]]):
        return {"status": f"{behind}, and the gap is not clearly closing", "extrapolated": False}
    root, beyond = -line.intercept / line.slope, np.linspace(fitted[-1], fitted[-1] + _FURTHEST, 100 * _FURTHEST + 1)
    if root <= beyond[0]:
        return {"status": f"{behind}, and no straight line fits the gap", "extrapolated": False}
    if root > beyond[-1]:
        return {"status": f"{behind}, and the gap hardly closes", "extrapolated": False}
    band = critical * line.stderr * np.sqrt(scales.var() + (beyond - scales.mean()) ** 2)
    possible = [root, *beyond[abs(line.intercept + line.slope * beyond) <= band]]
    status = f"{behind}; extrapolated from {2 ** fitted[0]:,} rows on"
    row = {"status": status, "extrapolated": True, "rows": _rows(root), "rows_min": _rows(min(possible))}
    return row | ({"rows_max": _rows(max(possible))} if max(possible) < beyond[-1] else {})


def _gaps(series: Series, encoding: Encoding, first: Encoding, metric: str) -> Gaps:
    gaps = {}
    for group in series.groups:
        own, others = (_log_odds(group, one, metric) for one in (encoding, first))
        if paired := [own[seed] - others[seed] for seed in own if seed in others]:
            gaps[group.first.config.log_rows or 0] = paired
    return gaps


def _log_odds(group: Group, encoding: Encoding, metric: str) -> dict[Seed, float]:
    """By seed. A score of 0 or 1 counts as half a problem away from that."""
    odds = {}
    for run in group.by_encoding.get(encoding, []):
        scores = run.results["metrics"][group.split]
        margin = 0.5 / scores["rows"]
        odds[run.settings.get("seed")] = float(special.logit(np.clip(scores[metric], margin, 1 - margin)))
    return odds


def _rows(scale: float) -> int:
    """To three figures."""
    rows = 2 ** float(scale)
    return round(round(rows, 2 - math.floor(math.log10(rows))))
