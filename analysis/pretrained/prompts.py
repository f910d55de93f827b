"""The questions of `probe`.

App. G of the numeral-systems paper asks for a product directly, in a word problem, and in a variant of that problem. It
gives no templates, so these are our analogue. Problems come from the length grid's `test`, and shots from its `train`.
"""

import hashlib
import json
import logging
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.digits import INT64_DIGITS, MAX_DIGITS
from numeral_arith.dataset_builder.exports import columns_of
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.sources.length_grid import TEST_PER_CELL
from numeral_arith.dataset_builder.sources.problem_files import read_problem_file
from numeral_arith.dataset_builder.sources.sampled_grid import cell_of
from numeral_arith.dataset_builder.tasks.catalog import OPERATIONS
from numeral_arith.dataset_builder.tasks.wording import QUESTIONS, read_problem
from numeral_arith.errors import InputError, unknown
from numeral_arith.tables.numbers import read_stated

logger = logging.getLogger(__name__)

SCENARIOS = tuple(QUESTIONS)
_INSTRUCTION = "Reply with the number only."
_TEXT_INSTRUCTION = "Reply with the answer only."
_MAX_SHOTS = 32
_MOST_LENGTHS = 10
# That of our datasets. Another would deal some of their training problems to `test`.
_DATA_SEED = 0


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
                raise InputError(f"{name} must be from {low} to {high:,}, not {getattr(self, name)}")
        for scenario in self.scenarios:
            if scenario not in SCENARIOS:
                raise unknown("scenario", scenario, SCENARIOS)
        if self.separator not in ("", ",", " ", "_", "'"):
            raise InputError(
                f"the separator must be a comma, a space, _ or ', which answers may hold; not {self.separator!r}"
            )

    def rows(self) -> list[dict[str, Any]]:
        """Each question as chat `messages`, and as a `prompt` for a model that only continues text."""
        corpus = corpus_for(f"base10_{self.operation}_2p5_d{self.longest}", _DATA_SEED)
        shots = _described(corpus, corpus.problems("train", _MAX_SHOTS))[: self.shots]
        # The grid grows with the square of its side, so a long one is thinned evenly.
        count = self.longest if self.longest <= INT64_DIGITS else _MOST_LENGTHS
        lengths = np.linspace(1, self.longest, count).round().astype(int).tolist()
        problems = _described(corpus, Problems.join([self._picked(a, b) for a, b in product(lengths, repeat=2)]))
        return [self._row(scenario, shots, problem) for scenario in self.scenarios for problem in problems]

    def _picked(self, a_digits: int, b_digits: int) -> Problems:
        """Test problems with these lengths. They are stored in a random order, which seed 0 keeps."""
        cell = cell_of((a_digits, b_digits), _DATA_SEED)
        order = list(range(cell.test_rows))
        if self.seed:
            random.Random(f"{self.seed} {a_digits} {b_digits}").shuffle(order)
        return cell.at(np.array(order[: self.samples]))

    def _row(self, scenario: str, shots: Sequence[dict[str, Any]], problem: dict[str, Any]) -> dict[str, Any]:
        turns = []
        for one in (*shots, problem):
            a, b, answer = (f"{int(one[name]):,}".replace(",", self.separator) for name in ("a", "b", "answer"))
            turns.append((QUESTIONS[scenario][self.operation].format(a=a, b=b), answer))
        known = {"scenario": scenario, "a": problem["a"], "b": problem["b"], "operation": self.operation}
        return known | {"reference": problem["answer"]} | _asking(turns)


def file_rows(path: str, operation: str, shots: int) -> list[dict[str, Any]]:
    """A file's problems as they are written. Its first rows are the worked examples, and are not asked."""
    file, task = read_problem_file(path), OPERATIONS[operation]
    logger.info("%s", file.summary())
    for remark in file.remarks:
        logger.warning("%s", remark)
    if file.doubtful and not file.answers:
        raise InputError(f"{path} has no column `answer`, and {file.doubtful[0]!r} may be one; rename it")

    def turn(index: int) -> tuple[str, str, dict[str, str]]:
        if file.prompts:
            question, problem = file.prompts[index], read_problem(file.prompts[index])
        elif len(operands := file.operands[index]) == 2 and all(map(is_whole, operands)):
            question, problem = (
                QUESTIONS["direct"][operation].format(a=operands[0], b=operands[1]),
                (operands[0], operands[1], operation),
            )
        else:
            raise InputError("its operands are not two whole numbers; write the question out in a column `prompt`")
        solved = problem and OPERATIONS[problem[2]].answer([int(problem[0]), int(problem[1])])
        answer = file.answers[index] if file.answers else solved
        if answer is None:
            raise InputError("there is no column `answer` or `completion`")
        answer = read_stated(answer) or answer if is_whole(answer) else answer
        if file.operands and answer != solved:
            raise InputError(f"its answer is not what {task.noun} gives; name the --task, or add a column `prompt`")
        known = dict(zip(("a", "b", "operation"), problem, strict=True)) if problem and answer == solved else {}
        return question, answer, known

    turns = file.each(turn)
    if len(turns) <= shots:
        raise InputError(f"{path} has {len(turns)} rows, and --shots would take them all")
    examples, described = [own[:2] for own in turns[:shots]], all(known for _, _, known in turns)
    instruction = _INSTRUCTION if all(is_whole(answer) for _, answer, _ in turns) else _TEXT_INSTRUCTION
    return [
        {"scenario": "file"}
        | (known if described else {})
        | {"reference": answer}
        | _asking([*examples, (question, answer)], instruction)
        for question, answer, known in turns[shots:]
    ]


def with_ids(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """An id is a hash of its question, so that a reply can be joined to no other."""
    named, seen = [], Counter[str]()
    for row in rows:
        asked = digest(row["messages"])
        seen[asked] += 1
        named.append({"custom_id": f"q{asked}-{seen[asked]}", **row})
    return named


def is_whole(text: str) -> bool:
    return bool(re.fullmatch("-?[0-9]+", text))


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _asking(turns: Sequence[tuple[str, str]], instruction: str = _INSTRUCTION) -> dict[str, Any]:
    """Questions with their answers, of which the last is left for the model to give."""
    lines = [f"Q: {question}\nA: {answer}" for question, answer in turns[:-1]]
    messages = [
        {"role": role, "content": content}
        for question, answer in turns
        for role, content in (("user", f"{question} {instruction}"), ("assistant", answer))
    ]
    return {"prompt": "\n".join([*lines, f"Q: {turns[-1][0]}\nA:"]), "messages": messages[:-1]}


def _described(corpus: Corpus, problems: Problems) -> list[dict[str, Any]]:
    return list(pa.table(columns_of(problems, corpus.task)).to_pylist())
