"""Several tasks as one, whose problems are text and whose groups are those tasks."""

import re
from collections.abc import Sequence
from itertools import combinations

from numeral_arith.dataset_builder.problems import Example
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.errors import InputError

_IS_COMPLETE = re.compile(r"[\w -]*|.*:\w+\s*")


def tasks_in(text: str) -> list[str]:
    """A comma within a path does not count.

    >>> tasks_in("add, /a,b/mine.py:twice,sub")
    ['add', '/a,b/mine.py:twice', 'sub']
    """
    tasks: list[str] = []
    for piece in text.split(","):
        if tasks and not _IS_COMPLETE.fullmatch(tasks[-1]):
            tasks[-1] += f",{piece}"
        else:
            tasks.append(piece)
    # A lone reference may carry its function, which a copy of its text would lose.
    return [task.strip() for task in tasks] if len(tasks) > 1 else [text]


def mixture_of(tasks: Sequence[Task]) -> Task:
    for one, other in combinations(tasks, 2):
        if one.name == other.name:
            raise InputError(f"--task names {one.group} twice; to draw it more often, use --task_weights")
        if one.prompt and one.prompt == other.prompt:
            raise InputError(
                f"{one.group} and {other.group} are both written {one.example}, so no model could tell them apart"
            )
    checks = {task.group: task.check for task in tasks if task.check}

    def check(reply: str, example: Example) -> bool:
        return checks[example.group](reply, example) if example.group in checks else reply == example.answer

    return Task(
        name="+".join(task.name for task in tasks),
        noun=" + ".join(task.noun for task in tasks),
        prompt=None,
        solve=None,
        commutes=any(task.commutes or task.prompt is None for task in tasks),
        source_hash="".join(task.source_hash for task in tasks),
        answers_hash="".join(task.answers_hash for task in tasks),
        check=check if checks else None,
        parts=tuple(tasks),
    )
