"""A search that each cell of a study makes for itself, before its other runs train.

A cell is the runs that differ only in their seed, and on the axes of the search's `at`. Its first run is trained with
each value, and the one with the best edit similarity on validation data wins. While that is the smallest or the largest
so far, the search may go a step further out. Every cell follows the same rule, and a search that is started again
retraces its steps without training.

With `confirm`, the best value so far also trains its other seeds, and then counts by their mean. Whichever is best
after that does the same, until the best has all its seeds.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from numeral_arith.trainer_scripts.runs.run_folder import Diverged, RunFolder
from numeral_arith.trainer_scripts.sweeps.grids import Point
from numeral_arith.trainer_scripts.sweeps.plans import Job
from numeral_arith.trainer_scripts.sweeps.studies import Search

METRIC = "normalized_edit_similarity"
# What each run's work returned, or raised.
Outcomes = dict[RunFolder, Any]


@dataclass
class Cell:
    search: Search
    points: list[Point]
    plan: Callable[[Point], Job]
    # By value: its runs so far, and their mean score. A value at which a run diverged loses to any other.
    trials: dict[float, list[Job]] = field(default_factory=dict)
    scores: dict[float, float] = field(default_factory=dict)

    @property
    def best(self) -> float:
        return max(sorted(self.scores), key=self.scores.__getitem__)

    @property
    def is_at_edge(self) -> bool:
        return self.best in (min(self.scores), max(self.scores))

    def wanted(self, outcomes: Outcomes) -> list[Job]:
        """The runs that come next: trials, or else every run with the best value. A trial that failed stays wanted."""
        for value, jobs in self.trials.items():
            errors = [error for job in jobs if isinstance(error := outcomes[job.folder], BaseException)]
            if not all(isinstance(error, Diverged) for error in errors):
                return jobs
            self.scores[value] = -math.inf if errors else fmean(map(_score, jobs))
        if values := self._untried():
            self.trials |= {value: [self._job(self.points[0], value)] for value in values}
            return [self.trials[value][0] for value in values]
        place = {axis: [self.points[0].labels[axis]] for axis in self.search.at}
        seeds = [point for point in self.points if point.has(place)]
        if self.search.confirm and len(self.trials[self.best]) < len(seeds):
            self.trials[self.best] = [self._job(point, self.best) for point in seeds]
            return self.trials[self.best]
        return [self._job(point, self.best) for point in self.points]

    def trial_rows(self) -> list[dict[str, Any]]:
        return [
            job.labels
            | {"run": job.folder.path.name, f"validation_{METRIC}": score if math.isfinite(score) else None}
            | {"chosen": value == self.best, "at_edge": value == self.best and self.is_at_edge}
            | ({"seeds": len(self.trials[value])} if self.search.confirm else {})
            for value, score in sorted(self.scores.items())
            for job in self.trials[value][:1]
        ]

    def _untried(self) -> Sequence[float]:
        start, tried = self.search.values, sorted(self.trials)
        if not tried:
            return start
        if not self.is_at_edge or len(tried) >= len(start) + self.search.widen:
            return []
        end, neighbour = tried[:2] if self.best == tried[0] else tried[:-3:-1]
        return [float(f"{end * end / neighbour:.4g}")]

    def _job(self, point: Point, value: float) -> Job:
        return self.plan(point.with_setting(self.search.setting, value))


def _score(job: Job) -> float:
    return float(job.folder.results()["metrics"]["validation"][METRIC])


def search_and_train(cells: Sequence[Cell], train: Callable[[list[Job]], Outcomes]) -> tuple[list[Job], Outcomes]:
    """Train in rounds until every cell is done. Return the runs that belong in the table, with all outcomes."""
    outcomes: Outcomes = {}
    while True:
        wanted = [job for cell in cells for job in cell.wanted(outcomes)]
        if not (new := [job for job in wanted if job.folder not in outcomes]):
            return wanted, outcomes
        outcomes |= train(new)
