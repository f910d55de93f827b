"""The `evaluate` module `exact_match_accuracy`. Its card is README.md."""

from numeral_arith.metrics.evaluate_base import DecimalMetric
from numeral_arith.metrics.per_row import Comparison


class ExactMatchAccuracy(DecimalMetric):
    """The share of predictions that equal their reference as integers."""

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, float]:
        return {"exact_match_accuracy": float(Comparison(predictions, references).equal.mean())}
