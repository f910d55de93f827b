"""Which task a file's problems are, and whether its answers are that task's."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random

from numeral_arith.dataset_builder.config_names import FILE
from numeral_arith.dataset_builder.problems import Example
from numeral_arith.dataset_builder.sources.problem_cells import is_digits
from numeral_arith.dataset_builder.sources.problem_files import ProblemFile
from numeral_arith.dataset_builder.tasks.catalog import OPERATIONS
from numeral_arith.dataset_builder.tasks.forms import DIGITS, forms_of
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.dataset_builder.tasks.typed_problems import operands_in
from numeral_arith.errors import InputError, shortened
from numeral_arith.tables.numbers import read_stated

# Half of all sums modulo a number are plain sums too, and those are no typos.
_MOST_WRONG = 0.25
_SAMPLE = 2000
_MOST_FORMS = 1000


def task_in(file: ProblemFile, prompts: Sequence[str]) -> Task:
    """Addition, subtraction or multiplication if nearly every row is one, or else a task with the file's answers."""
    forms = set(forms_of(prompts)) or {",".join(["{}"] * count) + "=" for count in set(map(len, file.operands))}
    form = forms.pop() if len(forms) == 1 and not any("{" in prompt for prompt in prompts) else None
    rows = _sample(len(file.numbers))
    if form == "{},{}=" and file.operands and file.answers:
        right = {
            name: sum(_solved(task, file.operands[row]) == read_stated(file.answers[row]) is not None for row in rows)
            for name, task in OPERATIONS.items()
        }
        if _nearly_all(max(right.values()), len(rows)):
            return OPERATIONS[max(right, key=right.__getitem__)]
    for task in (own for own in OPERATIONS.values() if prompts and form and _reads(own, form)):
        if not file.answers or is_arithmetic(prompts, file.answers):
            return as_written_in(task, prompts)
    return Task(FILE, "the problems of a file", form, None)


def as_written_in(task: Task, prompts: Sequence[str]) -> Task:
    """With the one form that these prompts have, so that its new problems are written as they are."""
    forms = set(forms_of(prompts))
    if len(forms) != 1 or task.prompt in forms or not _reads(task, form := forms.pop()):
        return task
    return replace(task, prompt=form, on_paper=None)


def is_arithmetic(prompts: Sequence[str], answers: Sequence[str]) -> bool:
    """Whether nearly all of the sums, differences and products among these have their plain answers."""
    rows = _sample(len(prompts))
    solved = solutions([prompts[row] for row in rows], OPERATIONS)
    right = [own == answers[row] for own, row in zip(solved, rows, strict=True) if own is not None]
    return _nearly_all(sum(right), len(right))


def solutions(prompts: Sequence[str], tasks: Mapping[str, Task]) -> list[str | None]:
    """The answer to each prompt that one of the tasks reads."""
    forms = forms_of(prompts)
    common = Counter(forms).most_common(_MOST_FORMS)
    task_of = {form: task for form, _ in common for task in tasks.values() if _reads(task, form)}
    return [
        _solved(task_of[form], DIGITS.findall(prompt)) if form in task_of else None
        for prompt, form in zip(prompts, forms, strict=True)
    ]


def checked_answers(
    file: ProblemFile, prompts: Sequence[str], task: Task, arithmetic: bool, doubt: Callable[[str], None]
) -> list[str]:
    """The file's, or else the task's. `arithmetic` checks the sums and the like of a file that has no one task."""
    solved: Sequence[str | None] = [None] * len(prompts)
    if task.solve and file.operands:
        solved = file.each(lambda index: _solved(task, file.operands[index]))
    elif task.solve and not file.answers:
        solved = file.each(lambda index: task.answer(operands_in(prompts[index], task)))
    elif task.solve:
        try:
            solved = solutions(prompts, {task.name: task})
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from None
    elif arithmetic:
        solved = solutions(prompts, OPERATIONS)
    if not file.answers:
        if None in solved:
            raise InputError(
                f"{file.row(solved.index(None))}: there is no column `answer` or `completion`; name one with "
                "--answer_column, or name the --task"
            )
        return list(map(str, solved))
    wrong = [
        index
        for index, (given, own) in enumerate(zip(file.answers, solved, strict=True))
        if own not in (None, given) and not _accepts(task, given, Example(prompts[index], str(own)), file, index)
    ]
    for index in wrong[:1]:
        doubt(
            f"{file.row(index)}: its answer is {shortened(file.answers[index])}, but "
            f"{task.noun if task.solve else 'arithmetic'} gives {shortened(str(solved[index]))} "
            f"(wrong answers: {len(wrong):,} of {len(solved):,})"
        )
    return file.answers


def _accepts(task: Task, given: str, example: Example, file: ProblemFile, index: int) -> bool:
    if task.check and task.solve:
        operands = file.operands[index] if file.operands else DIGITS.findall(example.prompt)
        return task.accepts(given, example._replace(operands=tuple(map(int, operands))))
    return not task.answers_in_text and read_stated(given) == example.answer


def _solved(task: Task, operands: Sequence[str]) -> str | None:
    if not all(map(is_digits, operands)):
        return None
    values = list(map(int, operands))
    # Our three never fail, and so need none of `answer`'s care.
    return str(task.solve(*values)) if task.solve and task.name in OPERATIONS else task.answer(values)


def _reads(task: Task, form: str) -> bool:
    """Whether the numbers of a prompt in this form are the task's operands, in their order."""
    if task.prompt and form.count("{}") == task.operand_count:
        operands = [12 + 11 * index for index in range(task.operand_count)]
        with suppress(InputError):
            return operands_in(replace(task, prompt=form).write(operands), task) == operands
    return False


def _nearly_all(right: int, rows: int) -> bool:
    return right > rows / 2 and rows - right <= max(1, _MOST_WRONG * rows)


def _sample(rows: int) -> list[int]:
    return Random(0).sample(range(rows), min(rows, _SAMPLE))
