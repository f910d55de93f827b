"""`numeral-arith score`: any model's saved answers, a batch at a time."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from tqdm.auto import tqdm

from numeral_arith.analysis.answers.answer_files import AnswerTable, Batch, answers_in
from numeral_arith.analysis.answers.columns import TRUTHS_TOO
from numeral_arith.analysis.answers.examples import Examples, shown
from numeral_arith.analysis.answers.judging import Judge
from numeral_arith.analysis.answers.marks import MarkTally
from numeral_arith.analysis.answers.notes import Notes, rows_named
from numeral_arith.analysis.answers.pairing import JudgedRows, compared, short_names
from numeral_arith.analysis.answers.references import References
from numeral_arith.analysis.answers.selection import Conditions, Where
from numeral_arith.analysis.answers.tally import Tally
from numeral_arith.analysis.extrapolation import TrainedRange
from numeral_arith.analysis.results import HEADLINE, DictResult
from numeral_arith.dataset_builder.numerals.grouped import NumeralFormat
from numeral_arith.dataset_builder.tasks.wording import operation_named
from numeral_arith.errors import InputError
from numeral_arith.files import user_path
from numeral_arith.replies.answer_text import AnswerReader
from numeral_arith.tables.names import leaf
from numeral_arith.tables.reading import Source, source_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

MAX_GROUPS = 200
# Gets each batch with its judged rows, and the indices of each group.
Keep = Callable[[Batch, pa.Table, Mapping[str, list[int]]], None]


def score(
    file: Source,
    other: Source | None = None,
    *,
    operation: str | None = None,
    group_by: str | None = None,
    reversed: bool = False,
    strict: bool = False,
    any_answer: bool = False,
    trained_digits: int | None = None,
    base: int = 10,
    prediction_column: str | None = None,
    reference_column: str | None = None,
    a_column: str | None = None,
    b_column: str | None = None,
    problem_column: str | None = None,
    where: Conditions = None,
    answer_regex: str | re.Pattern[str] | None = None,
    problems: Source | None = None,
    sheet: str | None = None,
    output_dir: str | PathLike[str] | None = None,
) -> DictResult:
    """Score a CSV, TSV, JSON, JSON Lines, Parquet, xlsx or .eval file, a folder of `probe`, a DataFrame or a `Dataset`.

    Returns the keys of a split's metrics in `results.json`, and `outcomes`, `samples`, `marks`, `notes`, `examples`,
    `intervals`, `cells`, `breaking_length`, `places`, `carries`, `patterns`, `columns`, `wrong_examples` and `groups`.
    `where` is like `"kind=int"`, a list of those, or `{"kind": "int"}`. `base` gives the model's tokens, for `reversed`
    and `trained_digits`. `any_answer` takes references that might be damaged whole numbers as they stand.
    With `output_dir`, it also writes a page.

    With `other`, it compares the two on the problems that both answer. It then returns the `verdict`, the test as
    `paired` and for each of the `groups`, `paired_by`, `notes`, and in `models` each one's scores on those problems.

    >>> answers = [{"a": 12, "b": 23, "response": "It is 35."}, {"a": 5, "b": 7, "response": "13"}]
    >>> scores = score(answers, operation="add")
    >>> scores["exact_match_accuracy"], scores.tables["examples"]["outcome"].tolist()
    (0.5, ['right', 'wrong'])
    """
    if trained_digits is not None and trained_digits < 1:
        raise InputError(f"trained_digits must be above 0, not {trained_digits}")
    token_digits = NumeralFormat(base).token_digits
    reader = AnswerReader(strict, token_digits if reversed else 0, _compiled(answer_regex))
    operation = operation and operation_named(operation)
    trained = TrainedRange(trained_digits, token_digits) if trained_digits else None
    named = {
        "prediction": prediction_column,
        "reference": reference_column,
        "a": a_column,
        "b": b_column,
        "problem": problem_column,
        "group": group_by,
    }
    given = {role: name for role, name in named.items() if name}
    folder = None if output_dir is None else user_path(output_dir)
    conditions = where if where is None or isinstance(where, str | Mapping) else list(where)

    def scored(source: Source, keep: Keep | None = None) -> dict[str, Any]:
        notes = Notes()
        judge = Judge(operation, reader, References(any_answer, notes), notes, bool(reference_column))
        answers = AnswerTable(answers_in(source), given, sheet, Where(conditions), problems, any_answer)
        try:
            return _score(answers, judge, trained, keep)
        except InputError as error:
            raise InputError(f"cannot score {source_name(source)}: {error}") from None

    if other is None:
        scores = scored(file)
    else:
        sides = [JudgedRows(name) for name in short_names(file, other)]
        for side, source in zip(sides, (file, other), strict=True):
            side.scores = scored(source, side.add)
        scores = compared(*sides)
    for note in scores["notes"]:
        logger.warning("%s", note)
    if folder is not None:
        # Matplotlib takes longer to load than most files take to score.
        from numeral_arith.analysis.reports.score_page import write_paired_page, write_score_page

        if other is None:
            write_score_page(scores, Path(source_name(file)).name, folder)
        else:
            write_paired_page(scores, folder)
    return showing_scores(DictResult(scores), scores, folder) if other is None else _showing_pair(scores, folder)


def _showing_pair(found: Mapping[str, Any], folder: Path | None) -> DictResult:
    models = found["models"]
    tables = {
        "paired": [{"group": label} | own for label, own in [*found["groups"].items(), ("all rows", found["paired"])]],
        "models": [{"model": name} | {key: own[key] for key in HEADLINE} for name, own in models.items()],
        "cells": [{"model": name} | cell for name, own in models.items() for cell in own["cells"]],
    }
    words = " ".join([found["verdict"], *(f"{note}." for note in found["notes"])])
    return DictResult(found).showing(folder, tables, partial(_figures, models), words)


def _figures(groups: Mapping[str, Any]) -> dict[str, "Figure"]:
    from numeral_arith.analysis.reports.score_page import score_figures

    return {name: figure for name, (figure, _) in score_figures(groups).items()}


def showing_scores(result: DictResult, scores: Mapping[str, Any], folder: Path | None) -> DictResult:
    groups = [
        {"group": label} | {name: own[name] for name in HEADLINE} | own["outcomes"]
        for label, own in [*scores["groups"].items(), ("all rows", scores)]
    ]
    tables = {
        name: [{"group": label} | row for label, own in scores["groups"].items() for row in own[name]] or scores[name]
        for name in ("cells", "places", "carries", "patterns")
    }
    figures = partial(_figures, scores["groups"] or {"all rows": scores})
    return result.showing(
        folder, {"groups": groups, **tables, "examples": scores["examples"]}, figures, ". ".join(scores["notes"])
    )


def _compiled(pattern: str | re.Pattern[str] | None) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern) if pattern else None
    except re.error as error:
        raise InputError(f"--answer_regex {pattern!r} is no regular expression: {error}") from None


def _score(answers: AnswerTable, judge: Judge, trained: TrainedRange | None, keep: Keep | None) -> dict[str, Any]:
    whole, marks, examples, notes = Tally(), MarkTally(), Examples(), judge.notes
    groups: dict[str, Tally] = defaultdict(Tally)
    names: Mapping[str, str] = {}
    with tqdm(desc="Scoring", unit="row", unit_scale=True, leave=False, disable=None, delay=1) as bar:
        for batch in answers.batches(notes):
            table, names = judge(batch), batch.names
            if trained:
                table = _with_patterns(table, batch, trained)
            whole.add(table, batch.scattered)
            members = _groups(batch, groups)
            for label, rows in members.items():
                groups[label].add(table.take(rows), batch.scattered)
            if keep:
                keep(batch, table, members)
            exact = pc.if_else(table["cut_off"], None, table["exact_match"]).to_pylist() if "marks" in names else []
            examples.add(table, batch, marks.add(batch.numbers, batch.cells.get("marks", ()), exact))
            bar.update(len(table))
    if not names:
        seen = "; ".join(f"{name} has {', '.join(map(repr, own))}" for name, own in answers.where.seen.items() if own)
        raise InputError(". ".join([f"no row passes --where ({seen})" if seen else "it has no rows", *notes.texts()]))
    scores = whole.summary() | examples.summary() | {"columns": dict(names)}
    scores["marks"] = {"column": names["marks"], **marks.summary()} if "marks" in names else None
    scores["notes"] = notes.texts() + _cautions(scores, chosen_by_name="prediction" not in answers.given)
    return scores | {"groups": {label: tally.summary() for label, tally in groups.items()}}


def _cautions(scores: Mapping[str, Any], chosen_by_name: bool) -> list[str]:
    cautions, marks, prediction = [], scores["marks"], scores["columns"]["prediction"]
    if ambiguous := scores["outcomes"]["ambiguous"]:
        first = [row["row"] for row in scores["examples"] if row["outcome"] == "ambiguous"]
        cautions.append(
            f"Ambiguous, so not counted as right: {rows_named(ambiguous, first)}. --answer_regex can pick the answer"
        )
    if marks and marks["disagreements"]:
        cautions.append(
            f"Its own {marks['column']!r} marks {marks['right']:,} of {marks['rows']:,} as right, and disagrees with "
            f"ours on {rows_named(marks['disagreements'], marks['first_rows'])}"
        )
    if chosen_by_name and scores["exact_match_accuracy"] == 1 and leaf(prediction) in TRUTHS_TOO and not marks:
        cautions.append(
            f"Every row is right. Datasets also keep true answers in {prediction!r}, so check that it is the model's"
        )
    return cautions


def _with_patterns(table: pa.Table, batch: Batch, trained: TrainedRange) -> pa.Table:
    operations = table["operation"].to_pylist()
    if None in operations or table["a"].null_count:
        raise InputError("--trained_digits needs the operands and the operation of every row")
    for name in ("a", "b"):
        if (index := pc.index(pc.starts_with(table[name], "-"), True).as_py()) >= 0:
            raise InputError(
                f"row {batch.numbers[index]} has a negative operand, for which --trained_digits has no patterns"
            )
    return trained.label(table, operations)


def _groups(batch: Batch, known: Mapping[str, Tally]) -> dict[str, list[int]]:
    cells, rows = batch.cells.get("group", ()), defaultdict(list)
    labels = {text: shown(text.strip()) or "(empty)" for text in set(cells)}
    for index, text in enumerate(cells):
        rows[labels[text]].append(index)
    if len(rows.keys() | known.keys()) > MAX_GROUPS:
        raise InputError(
            f"{batch.names['group']!r} has over {MAX_GROUPS} values, the limit for groups; group by a coarser column"
        )
    return rows
