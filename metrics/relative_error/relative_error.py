"""The `evaluate` module `relative_error`. Its card is README.md."""

from numeral_arith.metrics.evaluate_base import AnswerMetric
from numeral_arith.metrics.per_row import compare, error_means


class RelativeError(AnswerMetric):
    """How far each prediction is from its reference, in powers of ten or as a share of the reference."""

    def _compute(self, predictions: list[str], references: list[str], kind: str = "log") -> dict[str, float | None]:
        return error_means(*compare(predictions, references).relative_error(kind))
