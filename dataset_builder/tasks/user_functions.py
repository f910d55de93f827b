"""A user's task: a plain function, named as `FILE.py:NAME` or `MODULE:NAME`. It answers operands, or draws problems."""

import inspect
import re
from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

from numeral_arith.dataset_builder.tasks.behaviour import check_same, examined
from numeral_arith.dataset_builder.tasks.catalog import MAX_OPERANDS, built_in
from numeral_arith.dataset_builder.tasks.mixture import mixture_of, tasks_in
from numeral_arith.dataset_builder.tasks.references import Passed, Reference, is_reference, reference_to
from numeral_arith.dataset_builder.tasks.task import MAX_STEP_DIGITS, PREFIX, Task, as_prompt
from numeral_arith.errors import InputError

TaskName = str | Callable[..., Any]


def task_named(task: TaskName, longest: int = 1) -> Task:
    """A built-in task, or the user's, whose code this runs and tries on operands of up to `longest` digits."""
    text = reference_to(task) if callable(task) else task
    if len(parts := tasks_in(text)) > 1:
        return mixture_of([task_named(part, longest) for part in parts])
    if not is_reference(text):
        return replace(built_in(text), longest=longest)
    reference = Reference.parse(text)
    loaded = reference.load()
    in_file = _task_of(loaded.function, reference)
    own = examined(in_file, longest)
    if isinstance(text, Passed):
        check_same(_task_of(text.function, reference), in_file, longest)
    return replace(own, source_hash=loaded.source_hash())


def name_in_config(task: TaskName) -> str:
    """What a config name calls the task. No code runs."""
    text = reference_to(task) if callable(task) else task
    if len(parts := tasks_in(text)) > 1:
        return "+".join(map(name_in_config, parts))
    if not is_reference(text):
        return built_in(text).name
    return PREFIX + (re.sub("[^a-z0-9]+", "-", Reference.parse(text).function.lower()).strip("-") or "task")


def with_references(task: str, change: Callable[[Reference], Reference] = lambda same: same) -> str:
    """With each reference to the user's code made absolute, and then changed."""
    return ",".join(str(change(Reference.parse(own))) if is_reference(own) else own for own in tasks_in(task))


def _task_of(function: Callable[..., Any], reference: Reference) -> Task:
    noun, check = reference.function, getattr(function, "check", None)
    task = Task(name_in_config(str(reference)), noun, None, None, check=check, answers_in_text=True)
    names = _operand_names(function, noun)
    if names == ["rng"]:
        return replace(task, draw=lambda rng, _: function(rng))
    task = replace(task, prompt=_prompt(function, noun, names), solve=function)
    if not inspect.isgeneratorfunction(function):
        return task
    return replace(
        task,
        solve=lambda *operands: _steps(function(*operands))[-1][-1],
        steps=lambda operands, _: _steps(function(*map(int, operands))),
    )


def _steps(generator: Generator[Any, None, Any]) -> list[tuple[Any, ...]]:
    """What a user's function yields, and then what it returns, if anything."""
    steps: list[Any] = []
    try:
        while len(steps) < MAX_STEP_DIGITS:
            steps.append(next(generator))
        raise ValueError(f"it is still yielding after {len(steps):,} steps")
    except StopIteration as end:
        if end.value is not None or not steps:
            steps.append(end.value)
    # A list is several numbers of a step, unless it is the answer.
    *before, last = steps
    grouped = [tuple(step) if isinstance(step, tuple | list) and step else (step,) for step in before]
    return [*grouped, last if isinstance(last, tuple) and last else (last,)]


def _operand_names(function: Any, name: str) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    required = [one for one in parameters if one.default is one.empty and one.kind is not one.VAR_KEYWORD]
    if not 0 < len(required) <= MAX_OPERANDS or any(
        one.kind in (one.VAR_POSITIONAL, one.KEYWORD_ONLY) for one in required
    ):
        raise InputError(f"{name} must name each of its operands, as in `def {name}(a: int, b: int) -> int`")
    return [one.name for one in required]


def _prompt(function: Any, name: str, operands: list[str]) -> str:
    """The function's `prompt` attribute, such as "{a}*{b}=", or else its operands with commas between them."""
    fields = [f"{{{operand}}}" for operand in operands]
    prompt = as_prompt(str(getattr(function, "prompt", ",".join(fields))))
    plain = re.sub(r"\{\w*\}", "{}", prompt)
    if re.findall(r"\{\w*\}", prompt) not in (fields, ["{}"] * len(fields)) or re.search(r"[0-9]|\}\{", plain):
        raise InputError(
            f"{name}.prompt must hold {', '.join(fields)} in that order, with symbols between them and no digits"
        )
    return plain
