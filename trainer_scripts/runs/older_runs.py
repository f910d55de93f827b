"""Finding a run that was stored in format 1 or 2, so that its command resumes it and does not train it again.

Those formats differ from today's in what they stored for the same command:

- A run that named no config trained on mirrors of its held-out problems.
- A user's task counted by its own file alone, without its helpers or its answers.
- A sweep's folder names hashed a few more settings, so its runs are found by what they hold.
- A held-out score included the rows that occur in training, and `overlap` counted those.
- A file's prompts lost their spaces. It had one column of prompts, and its answers were made whole numbers.
"""

import logging
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from numeral_arith.dataset_builder.problems import operand_names
from numeral_arith.dataset_builder.sources.problem_cells import is_digits
from numeral_arith.dataset_builder.sources.problem_files import ProblemFile, read_problem_file
from numeral_arith.dataset_builder.tasks.references import Reference
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.dataset_builder.tasks.typed_problems import operands_in
from numeral_arith.errors import InputError
from numeral_arith.files import file_hash
from numeral_arith.tables.names import leaf, named_like
from numeral_arith.trainer_scripts.runs.older_formats import is_older
from numeral_arith.trainer_scripts.runs.run_folder import SETTINGS, RunFolder, fingerprint, identity
from numeral_arith.trainer_scripts.settings.groups import RunSettings

logger = logging.getLogger(__name__)

_COMPARED_ROWS = 1000
_PROMPTS = ("prompt", "problem", "question", "expression", "input")
_ANSWERS = ("answer", "completion", "target", "reference", "groundtruth", "result", "output", "response", "label")


def with_mirrors(settings: RunSettings) -> RunSettings:
    """Without the `_nomirror` that is there by default."""
    if not settings.implies_nomirror:
        return settings
    return replace(settings, data=replace(settings.data, nomirror=False), implies_nomirror=False)


def is_in(folder: RunFolder, settings: RunSettings) -> bool:
    """Whether the folder holds this run in an older format, and nothing that the task, as it is now, contradicts."""
    if not (folder.path / SETTINGS).is_file() or not is_older(folder.record()):
        return False
    if fingerprint(folder.settings()) != fingerprint(_older_identity(settings)):
        return False
    if settings.data.files and not reads_files_as_before(folder, settings):
        logger.warning("The run in %s read its files in another way, so it is not this run", folder.path)
        return False
    task = settings.data.load_task() if settings.data.runs_users_code else None
    return task is None or gives_stored_answers(task, folder)


def reads_files_as_before(folder: RunFolder, settings: RunSettings) -> bool:
    """Whether the unchanged files of an older run still give the rows that it had. This runs its task's code."""
    data = replace(settings.data, drops_spaces=True, content_hashes=None, digit_rule=None, tokenizer_name=None)
    try:
        task = replace(settings, data=data).corpus().task
        files = [read_problem_file(path) for path in data.files.values()]
        learnt = task if data.task else folder.task()
        has_same_form = task.prompt == folder.task().prompt or not any(file.operands for file in files)
        return has_same_form and all(_is_read_as_before(file, learnt) for file in files)
    except InputError:
        return False


def _is_read_as_before(file: ProblemFile, learnt: Task) -> bool:
    columns = file.columns
    if list(columns.prompt) != list(islice(named_like(_PROMPTS, [*columns.used, *file.unread]), 1)):
        return False
    numbers = [operand for row in file.operands for operand in row]
    if not all(map(is_digits, [*numbers, *file.answers])) or any(own != str(int(own)) for own in numbers):
        return False
    # One prompt with two answers is the sign of a column that was dropped.
    problems = file.prompts or file.operands
    if file.unread and len(set(zip(problems, file.answers, strict=False))) > len(set(problems)):
        return False
    if not file.answers or leaf(columns.answer or "") in _ANSWERS:
        return True
    # The task answered in place of this column.
    rows = [list(map(int, row)) for row in file.operands] or [operands_in(text, learnt) for text in file.prompts]
    return bool(learnt.solve) and list(map(learnt.answer, rows)) == file.answers


def found_below(root: Path, settings: RunSettings) -> RunFolder | None:
    """Among the runs of a sweep."""
    folders = map(RunFolder, sorted(root.glob(f"{settings.data.name}-*")))
    return next((folder for folder in folders if is_in(folder, settings)), None)


def gives_stored_answers(task: Task, folder: RunFolder) -> bool:
    names = operand_names(task.operand_count)
    for split in folder.results()["metrics"] if folder.finished else ():
        table = folder.predictions(split)
        if table is not None and names and set(names) <= set(table.column_names):
            rows = table[:_COMPARED_ROWS].to_pylist()
            if any(task.answer([int(row[name]) for name in names]) != row["answer"] for row in rows):
                return False
    return True


def _older_identity(settings: RunSettings) -> dict[str, Any]:
    data = settings.data
    older = identity(settings) | {"drops_spaces": bool(data.train_file or data.runs_users_code)}
    # They were always kept.
    older["keep_wrong_answers"] = False
    if not (data.task and data.runs_users_code):
        return older
    hashes = {name: value for name, value in (data.content_hashes or {}).items() if name != "task_answers"}
    return older | {"content_hashes": hashes | {"task": file_hash(Reference.parse(data.task).file())}}
