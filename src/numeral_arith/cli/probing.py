"""The `probe` command."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import numeral_arith
from numeral_arith.cli.options import Device, Json, TestFile, option
from numeral_arith.cli.printing import print_table
from numeral_arith.cli.score_tables import print_details
from numeral_arith.errors import InputError
from numeral_arith.metrics.percentages import percent

_MISSING_SHOWN = 12


def probe(
    model: Annotated[
        str | None, Argument(help="A Hub id, a folder, a served model's name, a tokenizer's file or a digit rule.")
    ] = None,
    tokenizer: Annotated[str | None, option("tokenizer_name tokenizer", "Default: the model's own.")] = None,
    adapter: Annotated[str | None, Option(help="A PEFT adapter to put on the model: a folder or a Hub id.")] = None,
    revision: Annotated[str | None, Option(help="A Hub model's branch, tag or commit, such as step1000.")] = None,
    step: Annotated[int | None, Option(help="Its training step, for `report`. Default: the one in its name.")] = None,
    base_url: Annotated[
        str | None, option("base_url", "Ask this OpenAI-compatible server. Any key comes from OPENAI_API_KEY.")
    ] = None,
    concurrency: Annotated[int, Option(help="Requests to the server at a time.")] = 8,
    extra_body: Annotated[
        str | None, option("extra_body", "A JSON object of further fields for each request. null leaves one out.")
    ] = None,
    operation: Annotated[str, option("task operation", "add, sub or mul.")] = "mul",
    longest: Annotated[int, Option(help="Operands have from one digit to this many.")] = 5,
    samples: Annotated[int, Option(help="Problems for each pair of operand lengths.")] = 10,
    shots: Annotated[int, Option(help="Worked examples before each question.")] = 0,
    scenario: Annotated[list[str] | None, Option(help="direct, word or variant; repeatable. Default: all.")] = None,
    separator: Annotated[
        str, Option(help="Write operands in threes from the right, with this between: , for one.")
    ] = "",
    seed: Annotated[int, Option(help="Picks among the test problems.")] = 0,
    no_chat: Annotated[bool, option("no_chat", "Leave out the model's chat template.")] = False,
    max_new_tokens: Annotated[
        int, option("max_new_tokens", "The longest answer. Raised where the true ones would not fit.")
    ] = 48,
    batch_size: Annotated[int, option("batch_size", "Questions at a time.")] = 16,
    device: Device = None,
    test_file: TestFile = None,
    tokenizer_only: Annotated[
        bool, option("tokenizer_only", "Show how numbers are split, and load no weights.")
    ] = False,
    corpus: Annotated[Path | None, Option(help="Only count the tokens that this text's numbers take.")] = None,
    embeddings: Annotated[
        bool, Option("--embeddings", help="Only show which digits can be read from the number tokens' vectors.")
    ] = False,
    export: Annotated[
        Path | None, Option(help="Only write the questions, to a .jsonl, .json, .csv, .tsv, .parquet or .xlsx file.")
    ] = None,
    output_dir: Annotated[Path | None, option("output_dir", "Default: a folder below runs/probe.")] = None,
    as_json: Json = False,
) -> None:
    """Test a language model, here or behind a server, and its tokenizer."""
    found = numeral_arith.probe(
        model,
        tokenizer,
        adapter=adapter,
        revision=revision,
        step=step,
        base_url=base_url,
        concurrency=concurrency,
        extra_body=_json_object(extra_body) if extra_body else None,
        operation=operation,
        longest=longest,
        samples=samples,
        shots=shots,
        scenario=scenario or (),
        separator=separator,
        seed=seed,
        no_chat=no_chat,
        max_new_tokens=max_new_tokens,
        batch_size=batch_size,
        device=device,
        test_file=test_file,
        tokenizer_only=tokenizer_only,
        corpus=corpus,
        embeddings=embeddings,
        export=export,
        output_dir=output_dir,
    )
    if as_json:
        print(json.dumps(found, indent=1))
    elif export:
        print(f"Wrote {found['exported']:,} questions. Fill in each `prediction`, and then run:")
        print(f"numeral-arith score {shlex.quote(str(export))} --group_by scenario")
        print("For replies that come back in a file of their own, score that, with this one as --problems.")
    else:
        if found["tokenizer"]:
            _print_tokenizer(found["tokenizer"])
        if "corpus" in found:
            _print_costs(found["corpus"])
        if "embeddings" in found:
            _print_digits_read(found["embeddings"])
        if "scores" in found:
            print()
            print_details(found["scores"])
            print(f"\nAnswers: {found['answers']}\nReport: {found['page']}")


def _json_object(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text).items())
    except (ValueError, AttributeError):
        raise InputError("""--extra_body takes a JSON object, such as '{"reasoning_effort": "low"}'""") from None


def _print_tokenizer(tokens: Mapping[str, Any]) -> None:
    print(f"{''.join(tokens['example'])} is {' | '.join(tokens['example'])}: {tokens['summary']}\n")
    print_table(
        [
            {
                "digits": own["digits"],
                "single tokens": f"{own['single_tokens']:,} of {10 ** own['digits']:,}",
                "after a space": f"{own['single_tokens_after_space']:,}",
                "missing": " ".join(own["missing"][:_MISSING_SHOWN]) + " ..." * (len(own["missing"]) > _MISSING_SHOWN)
                if own["single_tokens"]
                else "all",
            }
            for own in tokens["coverage"]
        ]
    )


def _print_costs(costs: Mapping[str, Any]) -> None:
    print(f"\nTokens that hold digits in {costs['bytes']:,} bytes of text, and what plain groups of digits would take")
    print_table([{name.replace("_", " "): value for name, value in row.items()} for row in costs["kinds"]])
    if total := costs["tokens"]:
        changes = (
            f"{own / total - 1:+.1%} with {name.replace('_', ' ')}" for name, own in costs["tokens_with"].items()
        )
        print(f"The whole text takes {total:,} tokens, and would take about {', '.join(changes)}.")


def _print_digits_read(rows: Sequence[Mapping[str, Any]]) -> None:
    print(f"\nDigits that a linear map reads off the input vectors of {rows[0]['tokens']:,} numbers, each held out")
    print_table(
        [
            {
                "place": row["place"],
                "right": "{}% ({}%-{}%)".format(*(percent(row[name]) for name in ("accuracy", "low", "high"))),
                "with digits shuffled": f"{percent(row['shuffled'])}%",
                "commonest digit": f"{percent(row['commonest'])}%",
            }
            for row in rows
        ]
    )
