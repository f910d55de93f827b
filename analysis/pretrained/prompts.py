"""The questions of `probe`.

App. G of the numeral-systems paper asks for a product directly, in a word problem, and in a variant of that problem. It
gives no templates, so these are our analogue. Problems come from the length grid's `test`, and shots from its `train`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.sources.length_grid import TEST_PER_CELL
from numeral_arith.dataset_builder.tasks.wording import QUESTIONS
from numeral_arith.errors import InputError, unknown

SCENARIOS = tuple(QUESTIONS)
_INSTRUCTION = "Reply with the number only."
_MAX_SHOTS = 32


@dataclass(frozen=True)
class Questions:
    operation: str
    longest: int
    samples: int
    shots: int
    scenarios: Sequence[str]
    separator: str
    seed: int

    def __post_init__(self) -> None:
        for name, low, high in (("longest", 1, MAX_DIGITS), ("samples", 1, TEST_PER_CELL), ("shots", 0, _MAX_SHOTS)):
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {getattr(self, name)}")
        for scenario in self.scenarios:
            if scenario not in SCENARIOS:
                raise unknown("scenario", scenario, SCENARIOS)
        if self.separator not in ("", ",", " ", "_", "'"):
            raise InputError(
                f"the separator must be a comma, a space, _ or ', which answers may hold; not {self.separator!r}"
            )

    def rows(self) -> list[dict[str, Any]]:
        """Each question as chat `messages`, and as a `prompt` for a model that only continues text."""
        corpus = Corpus(f"base10_{self.operation}_2p5_d{self.longest}", self.seed)
        shots = _problems(corpus, "train", _MAX_SHOTS)[: self.shots]
        cells: dict[tuple[int, int], list[dict[str, Any]]] = {}
        for problem in _problems(corpus, "test", self.samples * self.longest**2):
            cells.setdefault((problem["a_digits"], problem["b_digits"]), []).append(problem)
        problems = [problem for _, cell in sorted(cells.items()) for problem in cell[: self.samples]]
        return [self._row(scenario, shots, problem) for scenario in self.scenarios for problem in problems]

    def _row(self, scenario: str, shots: Sequence[dict[str, Any]], problem: dict[str, Any]) -> dict[str, Any]:
        lines, messages = [], []
        for one in (*shots, problem):
            a, b, answer = (f"{int(one[name]):,}".replace(",", self.separator) for name in ("a", "b", "answer"))
            question = QUESTIONS[scenario][self.operation].format(a=a, b=b)
            lines.append(f"Q: {question}\nA:" + f" {answer}" * (one is not problem))
            messages += [
                {"role": "user", "content": f"{question} {_INSTRUCTION}"},
                {"role": "assistant", "content": answer},
            ]
        known = {"scenario": scenario, "a": problem["a"], "b": problem["b"], "operation": self.operation}
        return known | {"reference": problem["answer"], "prompt": "\n".join(lines), "messages": messages[:-1]}


def _problems(corpus: Corpus, split: str, limit: int) -> list[dict[str, Any]]:
    columns = {
        name: values.to_pylist()
        for name, values in corpus.problems(split, limit).columns(corpus.config.operation).items()
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
