"""Data efficiency as a number: the training rows that an encoding needs to reach a score, and what they cost."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from statistics import fmean, geometric_mean, median
from typing import Any

from numeral_arith.analysis.reports.encodings import Encoding
from numeral_arith.analysis.reports.runs import Run, Series
from numeral_arith.analysis.results import SHARES

Curve = Sequence[tuple[float, float]]
Seed = int | None

TARGETS = (0.5, 0.7, 0.9)
# What a run spent on its rows, over all epochs.
_COSTS: dict[str, Callable[[Run], float]] = {
    "tokens": lambda run: run.results["train"]["tokens"],
    "flops": lambda run: run.flops or 0,
}


def rows_to_reach(curve: Curve, target: float) -> float:
    """Where a curve of (rows, score) first crosses `target`, on a straight line in log rows between two measurements.

    Nothing is extrapolated: the result is infinite if no size reaches the target, and 0 if the smallest already does.

    >>> round(rows_to_reach([(100, 0.2), (400, 0.6)], 0.4)), rows_to_reach([(100, 0.2), (400, 0.6)], 0.7)
    (200, inf)
    """
    index = next((index for index, (_, score) in enumerate(curve) if score >= target), None)
    if not index:
        return math.inf if index is None else 0.0
    (few, low), (many, high) = curve[index - 1 : index + 1]
    return few * (many / few) ** ((target - low) / (high - low))


def efficiency_rows(series: Series, targets: Sequence[float]) -> list[dict[str, Any]]:
    """A row for each metric, target and encoding. A ratio's interval joins the opposite ends of its two sides'."""
    table = []
    for metric, target in product(SHARES, targets):
        measured = {own: found for own in series.encodings if (found := _curves(series, own, metric, _rows))}
        curves = {encoding: _long_enough(own, target) for encoding, own in measured.items()}
        needs = {encoding: [rows_to_reach(curve, target) for curve in own.values()] for encoding, own in curves.items()}
        for encoding, need in needs.items():
            row = {"setting": series.label, "metric": metric, "target": target, **encoding.columns, "seeds": len(need)}
            own_curves = list(curves[encoding].values())
            row |= {"status": _status(need, own_curves), "encoding": encoding, "description": series.words}
            reference = min(needs)
            if _measured(need):
                row |= {"rows": round(geometric_mean(need)), "rows_min": round(min(need)), "rows_max": round(max(need))}
                for name, cost in _COSTS.items():
                    by_seed = _curves(series, encoding, metric, cost)
                    costs = [by_seed[seed] for seed in curves[encoding] if seed in by_seed]
                    if len(costs) == len(need) and all(spent for curve in costs for spent, _ in curve):
                        row[name] = geometric_mean(rows_to_reach(curve, target) for curve in costs)
                row |= _sizes_around(need, own_curves)
            if encoding != reference and _measured(need) and _measured(needs[reference]):
                ratio = geometric_mean(need) / geometric_mean(needs[reference])
                low, high = _interval(need, own_curves)
                reference_low, reference_high = _interval(needs[reference], list(curves[reference].values()))
                row |= {"ratio_to_base": reference.splitter or reference.base, "ratio": ratio}
                row |= {"ratio_min": low / reference_high, "ratio_max": high / reference_low}
            table.append(row)
    return table


def cost_rows(series: Series) -> list[dict[str, Any]]:
    """Tokens a problem in training, and the median decoding speed over all sizes, since one timing is noisy."""
    table, group = [], series.fullest
    for encoding, runs in group.by_encoding.items():
        timings = [run.results.get("decoding") for own in series.groups for run in own.by_encoding.get(encoding, [])]
        speeds = [timing["problems_per_second"] for timing in timings if timing]
        tokens = fmean(run.results["train"]["tokens"] / run.results["train"]["rows"] for run in runs)
        table.append(
            {"setting": group.label, **encoding.columns, "tokens_per_problem": tokens}
            | {
                "decoded_per_second": median(speeds) if speeds else None,
                "encoding": encoding,
                "description": group.words,
            }
        )
    return table


def _rows(run: Run) -> float:
    return run.config.train_rows or 0


def _curves(series: Series, encoding: Encoding, metric: str, cost: Callable[[Run], float]) -> dict[Seed, Curve]:
    """The curve of each seed that was run at two sizes or more."""
    by_seed = defaultdict(list)
    for group in series.groups:
        for run in group.by_encoding.get(encoding, []):
            by_seed[run.settings.get("seed")].append((cost(run), run.results["metrics"][group.split][metric]))
    return {seed: curve for seed, curve in by_seed.items() if len({spent for spent, _ in curve}) > 1}


def _long_enough(curves: Mapping[Seed, Curve], target: float) -> dict[Seed, Curve]:
    """Without the seeds that stop before any seed has reached the target: they say nothing of the larger sizes.

    One that goes as far as the first to reach it stays, or else the table would show the lucky seeds alone.
    """
    first = min(rows_to_reach(curve, target) for curve in curves.values())
    largest = max(curve[-1][0] for curve in curves.values())
    return {seed: curve for seed, curve in curves.items() if curve[-1][0] >= min(first, largest)}


def _sizes_around(need: Sequence[float], curves: Sequence[Curve]) -> dict[str, float]:
    """The measured sizes between which every seed crosses the target. With one seed, they are the only interval."""
    sizes = [size for curve in curves for size, _ in curve]
    return {
        "size_below": max((size for size in sizes if size < min(need)), default=min(sizes)),
        "size_above": min((size for size in sizes if size >= max(need)), default=max(sizes)),
    }


def _interval(need: Sequence[float], curves: Sequence[Curve]) -> tuple[float, float]:
    """The range over seeds. One seed has none, and would pass for exact, so it takes the sizes on either side."""
    if len(need) > 1:
        return min(need), max(need)
    sizes = _sizes_around(need, curves)
    return sizes["size_below"], sizes["size_above"]


def _measured(need: Sequence[float]) -> bool:
    return min(need) > 0 and max(need) < math.inf


def _status(need: Sequence[float], curves: Sequence[Curve]) -> str:
    if _measured(need):
        return "reached"
    end, words = (math.inf, "not reached by") if math.inf in need else (0, "already reached at")
    sizes = [curve[-1 if end else 0][0] for curve, own in zip(curves, need, strict=True) if own == end]
    seeds = f" in {len(sizes)} of {len(need)} seeds" if len(sizes) < len(need) else ""
    return f"{words} {min(sizes) if end else max(sizes):,} rows{seeds}"
