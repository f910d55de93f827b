"""What a user's task does on a fixed sample of problems. That shows what no reading of its files could."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from numeral_arith.dataset_builder.problems import Example
from numeral_arith.dataset_builder.randomness import make_key, shuffled_index
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.errors import InputError, shortened

_SAMPLE_ROWS = 128
_FAILURE = "an error"
Operands = Sequence[int]


def examined(task: Task, longest: int) -> Task:
    """With its `answers_hash` and what else the sample shows. A task that does not repeat itself is refused."""
    outcomes = _outcomes(task, longest)
    for (call, first), (_, second) in zip(outcomes, _outcomes(task, longest), strict=True):
        if second != first:
            rule = "take all its chance from `rng`" if task.draw else "always give the same answer to the same operands"
            raise InputError(f"{call} gave {shortened(first)} and then {shortened(second)}; a task must {rule}")
    task = replace(task, answers_hash=hashlib.sha256(repr([own for _, own in outcomes]).encode()).hexdigest()[:16])
    if task.check:
        _try_check(task, longest)
    if task.draw:
        return task
    rows = _sample(task.operand_count, longest)
    answers = [_answer(task, row) for row in rows]
    # Every order of the operands can be reached by turning them round and swapping the first two.
    orders = ([*row[1:], row[0]] for row in rows), ([*row[:2][::-1], *row[2:]] for row in rows)
    commutes = task.operand_count > 1 and all([_answer(task, row) for row in order] == answers for order in orders)
    as_integers = replace(task, answers_in_text=False)
    return replace(task, commutes=commutes, answers_in_text=[_answer(as_integers, row) for row in rows] != answers)


def check_same(passed: Task, loaded: Task, longest: int) -> None:
    """Other processes get a function from its file, so the one in the caller's hands must not differ from that."""
    for (call, mine), (_, theirs) in zip(_outcomes(passed, longest), _outcomes(loaded, longest), strict=True):
        if mine != theirs:
            raise InputError(
                f"{call} gives {shortened(mine)} here, but {shortened(theirs)} when it is loaded from "
                "its file, as a run does; put your changes into the file, and import it again"
            )


def _try_check(task: Task, longest: int) -> None:
    if task.draw:
        examples = [task.drawn(Random(seed)) for seed in range(_SAMPLE_ROWS)]
    else:
        rows = [row for row in _sample(task.operand_count, longest) if _answer(task, row) != _FAILURE]
        examples = [Example(task.write(row), task.answer(row), operands=tuple(row)) for row in rows]
    for prompt, answer, *_ in (example for example in examples if not task.accepts(example.answer, example)):
        raise InputError(f"{task.noun}.check rejects the task's own answer to {shortened(prompt + answer)!r}")


def _outcomes(task: Task, longest: int) -> list[tuple[str, str]]:
    """Each call, and what it gave."""
    if task.draw:
        return [
            (f"{task.noun}(Random({seed}))", " ".join(task.drawn(Random(seed))[:3])) for seed in range(_SAMPLE_ROWS)
        ]
    rows = _sample(task.operand_count, longest)
    return [(f"{task.noun}({shortened(', '.join(map(str, row)))})", _outcome(task, row)) for row in rows]


def _sample(operands: int, longest: int) -> list[list[int]]:
    """Half of the rows are short, since special cases are common only there."""

    def operand(row: int, index: int) -> int:
        key = make_key("behaviour", row, index)
        lowest = 10 ** (key % (longest if row % 2 else min(longest, 2)))
        return lowest + shuffled_index(key, 9, lowest, 0)

    return [[operand(row, index) for index in range(operands)] for row in range(_SAMPLE_ROWS)]


def _answer(task: Task, row: Operands) -> str:
    """A failure counts as an outcome, since the run may never ask this problem."""
    try:
        return task.answer(row)
    except InputError:
        return _FAILURE


def _outcome(task: Task, row: Operands) -> str:
    if not task.steps:
        return _answer(task, row)
    try:
        return "; ".join(map(", ".join, task.worked(list(map(str, row)), 1)))
    except InputError:
        return _FAILURE
