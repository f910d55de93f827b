"""The numeral-systems paper's central comparison, small enough for a laptop."""

from os import PathLike
from typing import Any

from numeral_arith.analysis.reports.report import report
from numeral_arith.commands.train import train_resolved
from numeral_arith.dataset_builder.numerals.grouped import BASES
from numeral_arith.errors import InputError
from numeral_arith.files import claim, user_path
from numeral_arith.trainer_scripts.settings.sources import resolve


def demo(*, output_dir: str | PathLike[str] = "runs/demo", **settings: Any) -> dict[int, dict[str, Any]]:
    """Train one small model for each base on the same additions, and write a report. Return the results by base.

    Further keywords are run settings, and apply to all three runs.
    """
    for name in settings.keys() & {"dataset_config", "base"}:
        raise InputError(f"the demo sets {name} itself; use `numeral-arith train` for another one")
    if settings.get("push_to_hub"):
        raise InputError("the demo is published as a whole; run `numeral-arith publish` on its folder afterwards")
    root = user_path(output_dir)
    runs = {
        base: resolve(
            {"recipe": "demo", "dataset_config": f"base{base}_add_2p13_d5", "output_dir": root / f"base{base}"},
            settings,
        )
        for base in BASES
    }
    claim(root, ".numeral-arith-demo")
    results = {base: train_resolved(run) for base, run in runs.items()}
    report(root)
    return results
