"""The `evaluate` module `normalized_edit_similarity`. Its card is README.md."""

from numeral_arith.metrics.evaluate_base import AnswerMetric
from numeral_arith.metrics.per_row import compare


class NormalizedEditSimilarity(AnswerMetric):
    """How alike each prediction and its reference look, by edit distance on their characters."""

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, float]:
        return {"normalized_edit_similarity": float(compare(predictions, references).edit_similarity().mean())}
