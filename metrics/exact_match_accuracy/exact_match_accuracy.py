"""The `evaluate` module `exact_match_accuracy`. Its card is README.md."""

from numeral_arith.metrics.evaluate_base import AnswerMetric
from numeral_arith.metrics.per_row import compare


class ExactMatchAccuracy(AnswerMetric):
    """The share of predictions that equal their reference."""

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, float]:
        return {"exact_match_accuracy": float(compare(predictions, references).equal.mean())}
