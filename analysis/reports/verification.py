"""What `verify` has shown of each run."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from numeral_arith.analysis.reports.runs import Run
from numeral_arith.trainer_scripts.runs.verdicts import verdicts_of


def verdict_rows(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """A row for each verdict, with its smallest wrong answer if it has any."""
    rows = []
    for run in runs:
        for verdict in map(asdict, verdicts_of(run.folder)):
            smallest: dict[str, Any] = next(iter(verdict.pop("causes")), {})
            example = {name: smallest.get(name) for name in ("problem", "answer", "prediction")}
            rows.append({"run": run.name, **verdict, **example})
    return rows
