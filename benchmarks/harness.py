"""Run each side of a comparison in a process of its own, so that it has its own peak memory."""

import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

# Models that the benchmarks train for themselves are kept here.
WORK = Path("build/benchmarks")
# Every side gets what `keep_freed_memory` gives our commands.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(2**31 - 1), "MALLOC_MMAP_THRESHOLD_": str(2**30)}


@dataclass
class Side:
    """One way to do a piece of work: its rate in each repeat, and whatever else it has to report."""

    rates: list[float]
    note: str = ""
    output: Any = field(default=None, repr=False)
    peak_mb: float = 0.0

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    ours: Side
    baseline_name: str
    baseline: Side
    # The sides took turns, so each turn has a ratio of its own, from which a slow spell cancels.
    is_paired: bool = False

    @property
    def ratio(self) -> float:
        if self.is_paired:
            return statistics.median(a / b for a, b in zip(self.ours.rates, self.baseline.rates, strict=True))
        return self.ours.rate / self.baseline.rate


def rates(work: Callable[[], Any], amount: float, repeats: int, note: str = "") -> Side:
    """Time `work`, which does `amount` units each time."""
    side = Side([], note)
    for _ in range(repeats):
        start = time.perf_counter()
        side.output = work()
        side.rates.append(amount / (time.perf_counter() - start))
    return side


def isolated(function: Callable[..., Side], *arguments: Any) -> Side:
    os.environ.update(_ALLOCATOR)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def in_turns(sides: Sequence[Callable[[], Side]], turns: int) -> list[Side]:
    """Run the sides one after another, several times over, so that a slow spell of the machine falls on all."""
    by_side = zip(*([side() for side in sides] for _ in range(turns)), strict=True)
    return [replace(own[0], rates=[rate for turn in own for rate in turn.rates]) for own in by_side]


def _with_peak(function: Callable[..., Side], *arguments: Any) -> Side:
    side = function(*arguments)
    # `getrusage` would report the parent's peak if that were higher.
    status = Path("/proc/self/status")
    if status.exists() and (peak := re.search(r"VmHWM:\s*(\d+)", status.read_text())):
        side.peak_mb = int(peak[1]) / 1024
    print(f"  {function.__name__}{arguments}: {side.rate:,.5g} {side.note}", file=sys.stderr, flush=True)
    return side
