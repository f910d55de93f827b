"""A whole table: every problem whose operands lie in one range."""

import numpy as np

from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import hashed, make_key
from numeral_arith.errors import InputError

MAX_PROBLEMS = 2**24
_VALIDATION_SHARE = 0.1


def table_splits(values: range, operands: int, train_fraction: float, seed: int, nomirror: bool) -> dict[str, Problems]:
    """A tenth of what does not train is `validation`. A smaller fraction's `train` is a prefix of a larger one's."""
    size = len(values) ** operands
    if size > MAX_PROBLEMS:
        raise InputError(f"that range has over {MAX_PROBLEMS:,} problems, the limit for a whole table; use --longest")
    columns = values.start + np.indices((len(values),) * operands, np.int64).reshape(operands, size)
    keys = hashed(make_key("table", seed), *(np.sort(columns, axis=0) if nomirror else columns))
    order = keys.argsort(kind="stable")
    problems, keys = Problems(tuple(columns[:, order])), keys[order]

    def cut_near(row: float) -> int:
        """Mirrors have one key, and stay on one side."""
        return int(np.searchsorted(keys, keys[min(round(row), size - 1)]))

    trained = cut_near(train_fraction * size)
    tested = cut_near(trained + _VALIDATION_SHARE * (size - trained))
    if not trained:
        raise InputError(f"--train_fraction {train_fraction} leaves none of the {size:,} problems to train on")
    splits = {"train": problems[:trained], "validation": problems[trained:tested], "test": problems[tested:]}
    return {split: own for split, own in splits.items() if len(own)}
