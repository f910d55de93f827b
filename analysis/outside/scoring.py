"""`numeral-arith score`: any model's saved answers, a batch at a time."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from tqdm.auto import tqdm

from numeral_arith.analysis.extrapolation import TrainedRange
from numeral_arith.analysis.outside.answer_files import Batch, read_batches
from numeral_arith.analysis.outside.judging import Judge, operation_named
from numeral_arith.analysis.outside.tally import Tally
from numeral_arith.dataset_builder.numerals import NumeralFormat
from numeral_arith.errors import InputError

logger = logging.getLogger(__name__)

MAX_GROUPS = 200
_EXAMPLES = 12
_SHOWN_CHARACTERS = 200


def score(
    file: str | PathLike[str],
    *,
    operation: str | None = None,
    group_by: str | None = None,
    reversed: bool = False,
    strict: bool = False,
    trained_digits: int | None = None,
    base: int = 10,
    prediction_column: str | None = None,
    reference_column: str | None = None,
    a_column: str | None = None,
    b_column: str | None = None,
    sheet: str | None = None,
    output_dir: str | PathLike[str] | None = None,
) -> dict[str, Any]:
    """Score a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file of answers. With `output_dir`, also write a page.

    Returns the keys of a split's metrics in `results.json`, and `intervals`, `cells`, `places`, `carries`, `patterns`,
    `columns`, `wrong_examples` and `groups`. `base` gives the model's tokens, for `reversed` and `trained_digits`.
    """
    if trained_digits is not None and trained_digits < 1:
        raise InputError(f"trained_digits must be above 0, not {trained_digits}")
    path, token_digits = Path(file), NumeralFormat(base).token_digits
    judge = Judge(operation and operation_named(operation), strict, token_digits if reversed else 0)
    trained = TrainedRange(trained_digits, token_digits) if trained_digits else None
    named = {
        "prediction": prediction_column,
        "reference": reference_column,
        "a": a_column,
        "b": b_column,
        "group": group_by,
    }
    try:
        scores = _score(path, {role: name for role, name in named.items() if name}, sheet, judge, trained)
    except InputError as error:
        raise InputError(f"cannot score {path}: {error}") from None
    if output_dir is not None:
        # Matplotlib takes longer to load than most files take to score.
        from numeral_arith.analysis.reports.score_page import write_score_page

        write_score_page(scores, path.name, Path(output_dir))
    return scores


def _score(
    path: Path, given: Mapping[str, str], sheet: str | None, judge: Judge, trained: TrainedRange | None
) -> dict[str, Any]:
    whole, names, rounded = Tally(), None, 0
    groups: dict[str, Tally] = defaultdict(Tally)
    examples: list[dict[str, Any]] = []
    with tqdm(desc="Scoring", unit="row", unit_scale=True, leave=False, disable=None, delay=1) as bar:
        for batch in read_batches(path, given, sheet):
            table, names = judge(batch), batch.names
            if trained:
                table = _with_patterns(table, batch, trained)
            whole.add(table)
            for label, rows in _groups(batch, groups).items():
                groups[label].add(table.take(rows))
            examples += _wrong(table, batch, _EXAMPLES - len(examples))
            rounded += pc.sum(table["rounded"]).as_py()
            bar.update(len(table))
    if names is None:
        raise InputError("it has no rows")
    if rounded:
        logger.warning(
            "%d predictions look like 1E+20 and count as no number. Has a spreadsheet rounded them?", rounded
        )
    by_group = {label: tally.summary() for label, tally in groups.items()}
    return whole.summary() | {"columns": names, "wrong_examples": examples, "groups": by_group}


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
    labels = {text: _shown(text.strip()) or "(empty)" for text in set(cells)}
    for index, text in enumerate(cells):
        rows[labels[text]].append(index)
    if len(rows.keys() | known.keys()) > MAX_GROUPS:
        raise InputError(f"{batch.names['group']!r} has over {MAX_GROUPS} different values; group by a coarser column")
    return rows


def _wrong(table: pa.Table, batch: Batch, count: int) -> list[dict[str, Any]]:
    return [
        {name: _shown(table[name][index].as_py()) for name in ("a", "operation", "b", "answer", "prediction")}
        | {"output": _shown(batch.cells["prediction"][index].strip())}
        for index in pc.indices_nonzero(pc.invert(table["exact_match"]))[:count].to_pylist()
    ]


def _shown(text: str | None) -> str | None:
    """The end of a long text, where its answer is. JSON can hold half a character, which no file can."""
    return (
        text and ("..." * (len(text) > _SHOWN_CHARACTERS) + text[-_SHOWN_CHARACTERS:]).encode(errors="replace").decode()
    )
