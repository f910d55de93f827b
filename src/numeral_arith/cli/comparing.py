"""The command `compare`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import numeral_arith
from numeral_arith.cli.options import Executor, Jobs, Submitit, option, pairs, run_flags
from numeral_arith.cli.printing import TITLES, elided, print_table
from numeral_arith.metrics.percentages import percent


def compare(
    words: Annotated[
        list[str],
        Argument(
            metavar="TOKENIZER_OR_RULE...",
            help=r"Digit rules, such as '\p{N}{1,3}' or right3, and Hub ids, folders or tokenizer.json files.",
        ),
    ],
    budget: Annotated[str, Option(help="quick: sums, in minutes. large: more data, and products too.")] = "quick",
    seeds: Annotated[int, Option(help="The runs of each candidate, after its search for a learning rate.")] = 3,
    output_dir: Annotated[Path, option("output_dir", "Comparisons can share one.")] = Path("runs/compare"),
    jobs: Jobs = None,
    executor: Executor = None,
    submitit: Submitit = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Train with each tokenizer, and say which does best.

    Finished runs are skipped and broken ones resumed. Any flag of `train` after the candidates applies to every run.
    With --text_file, the runs also learn that text, and the table gives bits per byte on passages that are held out.
    """
    count = next((index for index, word in enumerate(words) if word.startswith("--")), len(words))
    settings = run_flags(words[count:])
    options: dict[str, Any] = {"output_dir": output_dir, "jobs": jobs, "executor": executor}
    found = numeral_arith.compare(
        words[:count], budget=budget, seeds=seeds, submitit=pairs(submitit or ()), **options, **settings
    )
    if as_json:
        print(json.dumps(found, indent=1))
    else:
        print_comparison(found)


def print_comparison(found: Mapping[str, Any]) -> None:
    """What `compare` returns: a table for each task, and then the verdicts."""
    from numeral_arith.analysis.reports.words import rank_words

    def with_range(row: Mapping[str, Any], metric: str) -> str:
        return "{}% ({}%-{}%)".format(*(percent(row[metric + end]) for end in ("", "_min", "_max")))

    def on_text(row: Mapping[str, Any]) -> dict[str, str]:
        if "bits_per_byte" not in row:
            return {}
        bits = "{:.3f} ({:.3f}-{:.3f})".format(*(row[f"bits_per_byte{end}"] for end in ("", "_min", "_max")))
        return {"bits per byte": bits, "text tokens": f"{percent(row['text_token_share'], 0)}%"}

    for problems in found["problems"]:
        print(", with ".join(filter(None, [problems["name"].capitalize(), found["help"]])))
        print_table(
            [
                {"rank": rank_words(row), "tokenizer": elided(row["name"], 40)}
                | {title: with_range(row, metric) for metric, title in list(TITLES.items())[:2]}
                | on_text(row)
                | {"tokens a problem": f"{row['tokens_per_problem']:.1f}", "number tokens": row["number_tokens"]}
                | {"bare": row["example"], "after a space": row["example_after_space"]}
                for row in problems["tokenizers"]
            ]
        )
        print()
    print(f"Brackets are the range over {found['tokenizers'][0]['seeds']} seeds. Report: {found['page']}\n")
    for problems in found["problems"]:
        print(f"{problems['name'].split(',')[0].capitalize()}: {problems['verdict']}")
