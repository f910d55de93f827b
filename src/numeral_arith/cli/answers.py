"""The commands for other people's models: `score` and `probe`."""

import json
import shlex
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import numeral_arith
from numeral_arith.cli.options import Device, option
from numeral_arith.cli.printing import FORMATS, elided, print_table

_WIDEST_GRID = 20
_MISSING_SHOWN = 12


def score(
    file: Annotated[Path, Argument(help="CSV, TSV, JSON, JSON Lines, Parquet, xlsx or Inspect AI's .eval.")],
    operation: Annotated[str | None, Option(help="add, sub or mul, if the file has operands and does not say.")] = None,
    group_by: Annotated[str | None, option("group_by", "Compare the values of this column.")] = None,
    backwards: Annotated[bool, Option("--reversed", help="The answers are written units first.")] = False,
    strict: Annotated[bool, Option("--strict", help="Take bare answers only, with no words around them.")] = False,
    any_answer: Annotated[
        bool, option("any_answer", "Take references such as 1.234 or '5 apples' as they stand, and refuse none.")
    ] = False,
    trained_digits: Annotated[
        int | None, option("trained_digits", "The longest operand in training, for patterns.")
    ] = None,
    base: Annotated[int, Option(help="The model's tokens, for --reversed and --trained_digits: 10, 100 or 1000.")] = 10,
    prediction_column: Annotated[str | None, option("prediction_column", "Default: found by its name.")] = None,
    reference_column: Annotated[str | None, option("reference_column", "The true answers.")] = None,
    a_column: Annotated[str | None, option("a_column", "The first operands.")] = None,
    b_column: Annotated[str | None, option("b_column", "The second operands.")] = None,
    problem_column: Annotated[str | None, option("problem_column", "The problems, such as 12+23.")] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Keep only these rows, or with != the others; repeatable."),
    ] = None,
    answer_regex: Annotated[
        str | None, option("answer_regex", "Read only the first match of this pattern, or its group.")
    ] = None,
    problems: Annotated[
        Path | None, Option(help="The problems, if the replies have only an id such as custom_id.")
    ] = None,
    sheet: Annotated[
        str | None, Option(help="The sheet of a workbook or list of a JSON file, if several hold answers.")
    ] = None,
    output_dir: Annotated[Path | None, option("output_dir", "Also write a page, figures and tables there.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Score any model's saved answers.

    Thoughts and special tokens are dropped. The answer is then a marked one, such as \\boxed{35} or "the answer is 35",
    or else the last number. Where that is in doubt, the row is counted and shown as ambiguous. References may be
    whole numbers, decimals, fractions, truth values, lists or text.
    """
    scores = numeral_arith.score(
        file,
        operation=operation,
        group_by=group_by,
        reversed=backwards,
        strict=strict,
        any_answer=any_answer,
        trained_digits=trained_digits,
        base=base,
        prediction_column=prediction_column,
        reference_column=reference_column,
        a_column=a_column,
        b_column=b_column,
        problem_column=problem_column,
        where=where,
        answer_regex=answer_regex,
        problems=problems,
        sheet=sheet,
        output_dir=output_dir,
    )
    if as_json:
        print(json.dumps(scores, indent=1))
        return
    print("Columns: " + ", ".join(f"{role} from {name!r}" for role, name in scores["columns"].items()), end="\n\n")
    print_details(scores)
    if output_dir:
        print(f"\nReport: {output_dir / 'index.html'}")


def probe(
    model: Annotated[str | None, Argument(help="A Hub id or a folder, or a tokenizer.json to audit.")] = None,
    operation: Annotated[str, Option(help="add, sub or mul.")] = "mul",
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
    test_file: Annotated[Path | None, option("test_file", "Ask your own problems instead.")] = None,
    tokenizer_only: Annotated[
        bool, option("tokenizer_only", "Show how numbers are split, and load no weights.")
    ] = False,
    export: Annotated[
        Path | None, Option(help="Only write the questions, to a .jsonl, .json, .csv, .tsv, .parquet or .xlsx file.")
    ] = None,
    output_dir: Annotated[Path | None, option("output_dir", "Default: a folder below runs/probe.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
) -> None:
    """Test a pretrained language model and its tokenizer."""
    found = numeral_arith.probe(
        model,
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
        export=export,
        output_dir=output_dir,
    )
    if as_json:
        print(json.dumps(found, indent=1))
    elif export:
        print(f"Wrote {found['exported']:,} questions. Fill in each `prediction`, and then run:")
        print(f"numeral-arith score {shlex.quote(str(export))} --group-by scenario")
        print("For replies that come back in a file of their own, score that, with this one as --problems.")
    else:
        print_tokenizer(found["tokenizer"])
        if not tokenizer_only:
            print()
            print_details(found["scores"])
            print(f"\nReport: {found['page']}")


def print_details(scores: Mapping[str, Any]) -> None:
    """What `score` returns: the metrics and the breakdowns of each group."""

    def with_interval(own: Mapping[str, Any], metric: str, form: str) -> str:
        if own[metric] is None:
            return "-"
        interval = own["intervals"][metric]
        return form.format(own[metric]) + (f" ({form}-{form})".format(*interval) if interval else "")

    print_table(
        [
            {"": label, "rows": own["rows"]}
            | {title: with_interval(own, metric, form) for metric, (title, form) in FORMATS.items()}
            | {outcome.replace("_", " "): count for outcome, count in own["outcomes"].items()}
            for label, own in [*scores["groups"].items(), ("all rows", scores)]
        ]
    )
    print("Brackets are 95 % intervals.")
    if scores["samples"]:
        _print_samples(scores)
    if (marks := scores["marks"]) and not marks["disagreements"]:
        print(f"Its own {marks['column']!r} agrees with ours on all {marks['rows']:,} rows that it marks.")
    print("\nSome rows, and what was read from them")
    print_table(
        [
            {
                "row": str(row["row"]),
                "outcome": row["outcome"].replace("_", " "),
                "truth": elided(row["answer"], 24),
                "read as": elided(row["prediction"] or "", 24),
                "the model wrote": elided(repr(row["output"])[1:-1], 72),
            }
            for row in scores["examples"]
        ]
    )
    for label, own in (scores["groups"] or {"": scores}).items():
        _print_breakdowns(own, label and f"{label}: ")


def _print_breakdowns(scores: Mapping[str, Any], label: str) -> None:
    grid = {
        (cell["a_digits"], cell["b_digits"]): f"{100 * cell['exact_match_accuracy']:.0f}" for cell in scores["cells"]
    }
    a_lengths, b_lengths = (sorted({key[side] for key in grid}) for side in (0, 1))
    if 0 < len(b_lengths) <= _WIDEST_GRID:
        print(f"\n{label}Exact match in % by the operands' digits")
        print_table([{"a \\ b": a} | {str(b): grid.get((a, b), "") for b in b_lengths} for a in a_lengths])
    for kind, key, title in (
        ("places", "place", "Digit right by place, from the units"),
        ("carries", "carries", "Exact match by carries"),
    ):
        if scores[kind]:
            print(
                f"\n{label}{title}\n"
                + textwrap.fill("  ".join(f"{row[key]}:{row['accuracy']:.0%}" for row in scores[kind]), 100)
            )
    if scores["patterns"]:
        print(f"\n{label}Operands longer than in training, as shares")
        print_table([{name: row.get(name) for name in scores["patterns"][0]} for row in scores["patterns"]])


def _print_samples(scores: Mapping[str, Any]) -> None:
    samples = scores["samples"]
    each = f"{samples['fewest']}" + f" to {samples['most']}" * (samples["most"] > samples["fewest"])
    print(
        f"\nEach row is a sample: {samples['problems']:,} problems have {each} each. The chance that one of k is right:"
    )
    chances = {
        label: own["samples"]["pass_at_k"]
        for label, own in [*scores["groups"].items(), ("all rows", scores)]
        if own["samples"]
    }
    sizes = sorted({k for own in chances.values() for k in own}, key=int)
    print_table(
        [
            {"": label} | {f"pass@{k}": f"{own[k]:.2%}" if k in own else "" for k in sizes}
            for label, own in chances.items()
        ]
    )


def print_tokenizer(tokens: Mapping[str, Any]) -> None:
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
