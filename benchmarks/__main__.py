"""`python -m benchmarks [NAME ...]` prints a Markdown table. Run it on an idle machine."""

from importlib import import_module
from typing import Annotated

import typer

from benchmarks.harness import Side

SUITES = {
    "score": ("data", "run_score"),
    "score-file": ("data", "run_score_file"),
    "build-growth": ("data", "run_growth"),
    "train-growth": ("training", "run_growth"),
    "build": ("data", "run_build"),
    "curriculum": ("curriculum", "run"),
    "decode": ("decoding", "run"),
    "long-sums": ("long_sums", "run"),
    "shortcuts": ("shortcuts", "run"),
    "train": ("training", "run"),
    "waiting": ("waiting", "run"),
}


def _figures(side: Side) -> str:
    details = [f"{min(side.rates):,.3g} to {max(side.rates):,.3g}"] * (len(side.rates) > 1 and side.rate < 1000)
    details += [f"{side.peak_mb:,.0f} MB"] * bool(side.peak_mb) + [side.note] * bool(side.note)
    rate = f"{side.rate:,.0f}" if side.rate >= 100 else f"{side.rate:.3g}"
    return f"{rate} ({'; '.join(details)})" if details else rate


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Any of {', '.join(SUITES)}. Default: all.")] = None,
    repeats: Annotated[int, typer.Option(min=1)] = 3,
) -> None:
    if unknown := set(names or ()) - set(SUITES):
        raise typer.BadParameter(f"no benchmark is called {unknown.pop()}; choose from {', '.join(SUITES)}")
    from numeral_arith.trainer_scripts.machine import describe, device_named

    print(f"Hardware: {describe(device_named(None))}. Medians of {repeats} repeats or more.\n")
    print("| Work | Unit | Ours | Baseline | Its rate | Ratio |\n|---|---|--:|---|--:|--:|")
    for name in names or SUITES:
        module, function = SUITES[name]
        for row in getattr(import_module(f"benchmarks.{module}"), function)(repeats):
            cells = (
                row.work,
                row.unit,
                _figures(row.ours),
                row.baseline_name,
                _figures(row.baseline),
                f"{row.ratio:.2f}",
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
