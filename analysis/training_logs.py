"""How a run's training went, from its `training_log.json` and `results.json`."""

from collections.abc import Mapping, Sequence
from typing import Any

Log = Sequence[Mapping[str, Any]]

_ACCURACY = {"validation": "eval_exact_match_accuracy", "train": "eval_train_exact_match_accuracy"}
_WEIGHT = "weights/"


def tokens_trained(results: Mapping[str, Any]) -> int:
    """With those of any runs that it continues."""
    return int(results["train"]["tokens"] + results.get("parent", {}).get("tokens", 0))


def accuracy_curves(log: Log) -> dict[str, dict[int, float]]:
    """Exact match by split and step, as scored during training. An older log has no curve for `train`."""
    # The final scores of a `train` split have the same key, but other rows, and come last.
    steps = {record["step"] for record in log if _ACCURACY["validation"] in record}
    curves: dict[str, dict[int, float]] = {}
    for split, key in _ACCURACY.items():
        for record in log:
            if key in record and record["step"] in steps:
                curves.setdefault(split, {}).setdefault(record["step"], record[key])
    return curves


def group_weights(log: Log) -> dict[int, dict[str, float]]:
    """By step, each group's share of the rows."""
    weights: dict[int, dict[str, float]] = {}
    for record in log:
        for key in (key for key in record if key.startswith(_WEIGHT)):
            weights.setdefault(record["step"], {})[key.removeprefix(_WEIGHT)] = record[key]
    return weights
