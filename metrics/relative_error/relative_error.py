"""The `evaluate` module `relative_error`. Its card is README.md."""

from numeral_arith.metrics.evaluate_base import DecimalMetric
from numeral_arith.metrics.per_row import Comparison, error_means


class RelativeError(DecimalMetric):
    """How far each prediction is from its reference, in powers of ten or as a share of the reference."""

    def _compute(self, predictions: list[str], references: list[str], kind: str = "log") -> dict[str, float | None]:
        return error_means(*Comparison(predictions, references).relative_error(kind))
