"""The single problems that a user asks to see inside a model."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.familiar import typed_problems
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.forms import DIGITS
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.dataset_builder.tasks.typed_problems import parse_problems
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel

_LONGEST_ROW = 200

logger = logging.getLogger(__name__)


def example_problems(saved: SavedModel, texts: list[str]) -> Problems:
    """With their answers."""
    corpus = saved.corpus
    asked = typed_problems(corpus, texts)
    if asked.answers is None or (corpus.task.solve and asked.prompts is None):
        asked = corpus.task.solved(replace(asked, answers=None))
    elif all(answers := [_by_its_task(prompt, corpus.task.parts) for prompt in corpus.task.prompts(asked)]):
        asked = replace(asked, answers=np.array(answers, object))
    else:
        asked = _as_answered(saved, asked)
    check_length(corpus, asked, "an example has")
    return asked


def example_title(saved: SavedModel, problem: Problems) -> str:
    (row,) = saved.table(problem).to_pylist()
    prompt = re.sub("(=|(?<=[0-9])[-+*])", r" \1 ", saved.corpus.task.prompts(problem)[0])
    wrong = "" if row["exact_match"] else f" (the model says {row['prediction'] or 'no number'})"
    return f"{prompt}{row['answer']}{wrong}"


def check_steps(saved: SavedModel) -> None:
    if saved.corpus.lacks_steps:
        raise InputError(f"dissect needs the true steps, and {saved.stored.lacking}")


def check_length(corpus: Corpus, problems: Problems, whose: str) -> None:
    if len(problems) and (tokens := corpus.encode(problems).lengths.max()) > _LONGEST_ROW:
        raise InputError(f"dissect draws rows of at most {_LONGEST_ROW} tokens, and {whose} {tokens:,}")


def task_writing(prompt: str, tasks: Sequence[Task]) -> Task | None:
    """The one of a mixture's tasks whose prompts look like that."""
    return next((task for task in tasks if task.prompt == DIGITS.sub("{}", prompt)), None)


def _by_its_task(prompt: str, tasks: Sequence[Task]) -> str | None:
    task = task_writing(prompt, tasks)
    return str(task.answers(task.solved(parse_problems([prompt], task)))[0]) if task and task.solve else None


def _as_answered(saved: SavedModel, problems: Problems) -> Problems:
    """Where the true answers are not to be had, the model's own stand in."""
    check_length(saved.corpus, problems, "an example has at least")
    table = saved.table(problems)
    logger.warning("The true answers of your examples are not known here, so the model's own stand in")
    return replace(problems, answers=np.array(table["prediction"].fill_null("0").to_pylist(), object))
