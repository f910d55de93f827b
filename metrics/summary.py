"""Row scores, and their means overall and by length cell."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from numeral_arith.errors import InputError
from numeral_arith.metrics.per_row import Flags, compare, error_means

_MOST_LENGTHS = 20
# For each mean that `summarize` gives, whether more is better.
GREATER_IS_BETTER = {
    "exact_match_accuracy": True,
    "normalized_edit_similarity": True,
    "relative_error": False,
    "relative_error_defined": False,
    "undefined_rate": False,
    "conventional_relative_error": False,
}


def score_rows(
    predictions: Iterable[Any], references: Iterable[Any], exact: Flags | None = None, as_written: bool = False
) -> pa.Table:
    """Every metric for every row. `exact` replaces equality of value, for a caller that has compared tokens."""
    try:
        comparison = compare(predictions, references, as_written)
    except ValueError as error:
        raise InputError(str(error)) from None
    errors, undefined = comparison.relative_error()
    return pa.table(
        {
            "exact_match": comparison.equal if exact is None else exact,
            "edit_similarity": comparison.edit_similarity(),
            "log_error": errors,
            "undefined": undefined,
            "conventional_error": comparison.relative_error("conventional")[0],
        }
    )


def summarize(scores: pa.Table) -> dict[str, Any]:
    """The means of a table that has the columns of `score_rows`."""
    undefined = scores["undefined"].to_numpy()
    return {
        "rows": len(scores),
        "exact_match_accuracy": float(scores["exact_match"].to_numpy().mean()),
        "normalized_edit_similarity": float(scores["edit_similarity"].to_numpy().mean()),
        **error_means(scores["log_error"].to_numpy(), undefined),
        "conventional_relative_error": error_means(scores["conventional_error"].to_numpy(), undefined)[
            "relative_error"
        ],
    }


def summarize_cells(scores: pa.Table) -> list[dict[str, Any]]:
    """`summarize` for each pair of `a_digits` and `b_digits` that occurs.

    Long operands fall into bins of `bin_digits`, and a cell then gives the lengths at which its bins end.
    """
    a_digits, b_digits = scores["a_digits"].to_numpy(), scores["b_digits"].to_numpy()
    width = -(-int(max(a_digits.max(), b_digits.max(), 1)) // _MOST_LENGTHS)
    a_digits, b_digits = a_digits + -a_digits % width, b_digits + -b_digits % width
    binned = {"bin_digits": width} if width > 1 else {}
    cells = a_digits.astype(np.int64) * (b_digits.max() + 1) + b_digits
    order = cells.argsort(kind="stable")
    numbers = scores.select([field.name for field in scores.schema if not pa.types.is_string(field.type)])
    return [
        {
            "a_digits": int(a_digits[rows[0]]),
            "b_digits": int(b_digits[rows[0]]),
            **binned,
            **summarize(numbers.take(rows)),
        }
        for rows in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1)
    ]


def summarize_groups(scores: pa.Table) -> dict[str, dict[str, Any]]:
    """`summarize` for each value of the column `group`, if there is one."""
    groups = sorted(scores["group"].unique().to_pylist()) if "group" in scores.column_names else []
    return {group: summarize(scores.filter(pc.equal(scores["group"], group))) for group in groups}


def score_predictions(predictions: Iterable[Any], references: Iterable[Any]) -> dict[str, Any]:
    """The mean of every metric, under the same keys as a run's `results.json`.

    Answers are integers, decimals, fractions, truth values, lists or text. Only the first three have an error.

    >>> scores = score_predictions(["35", "350"], [35, 35])
    >>> scores["exact_match_accuracy"], scores["relative_error"]
    (0.5, 0.5)
    """
    return summarize(score_rows(predictions, references))
