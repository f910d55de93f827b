"""The `verify` command."""

import json
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import numeral_arith
from numeral_arith.cli.options import Device, Json, LearntTask, Model, TrustCode, option
from numeral_arith.cli.printing import elided, print_table

_SHOWN_CAUSES = 20


def verify(
    model: Model,
    digits: Annotated[
        str | None, Option(help="The digits of a problem's longest operand, such as 11-40. Default: as in training.")
    ] = None,
    max_problems: Annotated[
        int | None, option("max_problems", "Default: about a minute's worth, or all if there are a million or fewer.")
    ] = None,
    max_counterexamples: Annotated[
        int | None, option("max_counterexamples", "How many to keep. Default: 10,000, or fewer for a slow model.")
    ] = None,
    seed: Annotated[int, Option(help="Picks the problems of a search.")] = 0,
    output_file: Annotated[
        Path | None, option("output_file", "Also write the counterexamples there, as .jsonl, .csv or .parquet.")
    ] = None,
    task: LearntTask = None,
    as_json: Json = False,
    device: Device = None,
    trust_code: TrustCode = False,
) -> None:
    """Look for wrong answers, or prove that there are none. Exit code 1 if it finds one."""
    result = numeral_arith.verify(
        model,
        digits=digits,
        max_problems=max_problems,
        max_counterexamples=max_counterexamples,
        seed=seed,
        output_file=output_file,
        task=task,
        device=device,
        trust_code=trust_code,
    )
    if as_json:
        print(json.dumps(result, indent=1))
    else:
        print(result["statement"])
    if (causes := result["causes"]) and not as_json:
        print()
        print_table(
            [
                {
                    "cause": cause["cause"],
                    "found": cause["count"],
                    "smallest": elided(cause["problem"], 45),
                    "answer": elided(cause["answer"], 24),
                    "prediction": cause["prediction"] and elided(cause["prediction"], 24),
                }
                for cause in causes[:_SHOWN_CAUSES]
            ]
        )
        if len(causes) > _SHOWN_CAUSES:
            print(f"--json has {len(causes) - _SHOWN_CAUSES:,} more causes.")
    if result["status"] == "falsified":
        raise Exit(1)
