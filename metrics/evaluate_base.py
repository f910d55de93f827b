"""What the three `evaluate` modules share. It is copied beside each of them, with `per_row.py`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import datasets
import evaluate

from numeral_arith.metrics.per_row import as_text, check_columns, items_of

CITATION = """\
@misc{zhou2024scaling,
  title = {Scaling Behavior for Large Language Models regarding Numeral Systems: An Example using Pythia},
  author = {Zhou, Zhejian and Wang, Jiayu and Lin, Dahua and Chen, Kai},
  year = {2024},
  eprint = {2409.17391},
  archivePrefix = {arXiv}
}
"""


class AnswerMetric(evaluate.Metric, ABC):
    """A metric over numbers, text, truth values and lists, in any mix.

    `evaluate` checks types on the first row alone and stores integers in 64 bits, so every value becomes a string here.
    """

    # The loader takes the first concrete metric class that a script holds or imports, so this one must stay abstract.
    @abstractmethod
    def _compute(self, predictions: list[str], references: list[str]) -> Mapping[str, float | None]: ...

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description=(self.__doc__ or "").split("\n\n")[0],
            citation=CITATION,
            inputs_description="`predictions` and `references` are lists of numbers, text, truth values or lists.",
            features=datasets.Features(predictions=datasets.Value("string"), references=datasets.Value("string")),
        )

    def add_batch(self, *, predictions: Iterable[Any], references: Iterable[Any]) -> None:
        """Add rows to the next `compute`."""
        check_columns(predictions, references)
        super().add_batch(predictions=_stored(predictions), references=_stored(references))

    def add(self, *, prediction: Any = None, reference: Any = None) -> None:
        """Add one row to the next `compute`."""
        self.add_batch(predictions=[prediction], references=[reference])


def _stored(column: Iterable[Any]) -> list[str]:
    return [as_text(value) or "" for value in items_of(column)]
