"""The `evaluate` module `normalized_edit_similarity`. Its card is README.md."""

from numeral_arith.metrics.evaluate_base import DecimalMetric
from numeral_arith.metrics.per_row import Comparison


class NormalizedEditSimilarity(DecimalMetric):
    """How alike each prediction and its reference look, by edit distance on their decimal digits."""

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, float]:
        return {"normalized_edit_similarity": float(Comparison(predictions, references).edit_similarity().mean())}
