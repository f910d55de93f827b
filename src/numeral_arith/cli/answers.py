"""The `score` command."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import numeral_arith
from numeral_arith.cli.options import Json, option
from numeral_arith.cli.score_tables import columns_used, print_details, print_pair


def score(
    file: Annotated[Path, Argument(help="CSV, TSV, JSON, JSON Lines, Parquet, xlsx or Inspect AI's .eval.")],
    other: Annotated[Path | None, Argument(help="Another model's answers to the same problems, to compare.")] = None,
    operation: Annotated[
        str | None, option("task operation", "add, sub or mul, if the file has operands and does not say.")
    ] = None,
    group_by: Annotated[str | None, option("group_by", "Compare the values of this column.")] = None,
    reverse: Annotated[bool, option("reverse reversed", "The answers are written units first.")] = False,
    strict: Annotated[bool, Option("--strict", help="Take bare answers only, with no words around them.")] = False,
    any_answer: Annotated[
        bool, option("any_answer", "Take references such as 1.234 or '5 apples' as they stand, and refuse none.")
    ] = False,
    trained_digits: Annotated[
        int | None, option("trained_digits", "The longest operand in training, for patterns.")
    ] = None,
    base: Annotated[int, Option(help="The model's tokens, for --reverse and --trained_digits: 10, 100 or 1000.")] = 10,
    prediction_column: Annotated[str | None, option("prediction_column", "Default: found by its name.")] = None,
    reference_column: Annotated[str | None, option("reference_column", "The true answers.")] = None,
    a_column: Annotated[str | None, option("a_column", "The first operands.")] = None,
    b_column: Annotated[str | None, option("b_column", "The second operands.")] = None,
    problem_column: Annotated[
        str | None, option("prompt_column problem_column", "The problems, such as 12+23.")
    ] = None,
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
    as_json: Json = False,
) -> None:
    """Score any model's saved answers, or compare two models' problem by problem.

    Thoughts and special tokens are dropped. The answer is then a marked one, such as \\boxed{35} or "the answer is 35",
    or else the last number. Where that is in doubt, the row is counted and shown as ambiguous. References may be
    whole numbers, decimals, fractions, truth values, lists or text.
    """
    scores = numeral_arith.score(
        file,
        other,
        operation=operation,
        group_by=group_by,
        reversed=reverse,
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
    if other is None:
        print(f"Columns: {columns_used(scores)}\n")
        print_details(scores)
    else:
        print_pair(scores)
    if output_dir:
        print(f"\nReport: {output_dir / 'index.html'}")
