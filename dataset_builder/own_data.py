"""A corpus that takes some or all of its splits from the user's files."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from numeral_arith.dataset_builder.config_names import FILE
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.numerals.grouped import symbols_in
from numeral_arith.dataset_builder.problems import Problems, in_any_order
from numeral_arith.dataset_builder.randomness import hashed, make_key
from numeral_arith.dataset_builder.sources.problem_files import ProblemFile, read_problem_file
from numeral_arith.dataset_builder.tasks.catalog import OPERATIONS
from numeral_arith.dataset_builder.tasks.task import Task, as_prompt, without_spaces
from numeral_arith.dataset_builder.tasks.typed_problems import operands_in, parse_problems
from numeral_arith.errors import InputError, shortened
from numeral_arith.tables.numbers import read_stated

_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 10_000
_NUMBER = re.compile("[0-9]+")


def splits_of_files(data: DataSettings, task: Task | None, wants_validation: bool) -> tuple[Task, dict[str, Problems]]:
    """For a run that trains on a file. The splits that have none are held out from its rows."""
    files = {split: read_problem_file(path) for split, path in data.files.items()}
    task = task or _task_in(files["train"])
    given = {split: _as_written(file, task, data) for split, file in files.items()}
    missing = [split for split in ("test", *["validation"] * wants_validation) if split not in given]
    if task.name == FILE:
        task = replace(task, commutes=_commutes(given["train"]))
    return task, given | _held_out(
        given, missing, data.dataset_seed, files["train"].name, bool(data.nomirror and task.commutes)
    )


def problems_for(corpus: Corpus, file: ProblemFile) -> Problems:
    """A file's problems, for a model of `corpus`. Every row must be one that the model can read."""
    task = corpus.task
    if corpus.is_text:
        problems = _as_written(file, task, corpus.config)
    else:
        texts = _texts(file, task)
        rows = file.each(lambda index: operands_in(texts[index], task))
        answers = file.each(lambda index: _answer(file, index, task, rows[index]))
        problems = replace(Problems.of(rows, task.operand_count), answers=np.array(answers, object))
    # Only fixed widths and a file's own symbols can make a row unreadable.
    if corpus.numerals.widths or not set(symbols_in(corpus.task.prompts(problems))) <= set(corpus.numerals.symbols):
        file.each(lambda index: corpus.encode(problems[index : index + 1]))
    return problems


def typed_problems(corpus: Corpus, texts: list[str]) -> Problems:
    """Problems to answer. Where we do not know an answer, 0 stands in for it."""
    if not corpus.is_text:
        problems = parse_problems(texts, corpus.task)
        if corpus.task.solve:
            return corpus.task.solved(problems)
        return replace(problems, answers=np.full(len(texts), "0", object))
    prompts = []
    for text in texts:
        prompt = _prompt_of(text, corpus.config)
        # Operands that came from columns may be negative.
        if corpus.task.prompt not in (None, _NUMBER.sub("{}", prompt), re.sub("(?<![0-9])-?[0-9]+", "{}", prompt)):
            prompt = corpus.task.write(operands_in(text, corpus.task))
        prompts.append(_checked(prompt, corpus.config))
    return Problems.written(prompts, ["0"] * len(prompts))


def _texts(file: ProblemFile, task: Task) -> list[str]:
    def write(index: int) -> str:
        operands = file.operands[index]
        if task.prompt and len(operands) != task.operand_count:
            raise InputError(f"it has {len(operands)} operands, but {task.example} has {task.operand_count}")
        return task.write(operands) if task.prompt else ",".join(operands)

    return file.prompts or file.each(write)


def _as_written(file: ProblemFile, task: Task, data: DataSettings) -> Problems:
    texts = _texts(file, task)

    def answer(index: int) -> str:
        if file.operands:
            return _answer(file, index, task, list(map(int, file.operands[index])))
        is_the_tasks = task.solve and (not file.answers or _NUMBER.sub("{}", as_prompt(texts[index])) == task.prompt)
        return _answer(file, index, task, operands_in(texts[index], task) if is_the_tasks else None)

    return Problems.written(file.each(lambda index: _checked(_prompt_of(texts[index], data), data)), file.each(answer))


def _prompt_of(text: str, data: DataSettings) -> str:
    return without_spaces(as_prompt(text)) if data.drops_spaces else as_prompt(text)


def _checked(prompt: str, data: DataSettings) -> str:
    if max(map(len, _NUMBER.findall(prompt)), default=0) > MAX_DIGITS:
        raise InputError(f"{shortened(prompt)!r} is too long: an operand has at most {MAX_DIGITS:,} digits")
    if data.pad_operands and re.search("(?<![0-9.])0[0-9]", prompt):
        raise InputError(f"{shortened(prompt)!r} has a leading zero, which --pad_operands would hide")
    data.numerals.rewritten(prompt)
    return prompt


def _answer(file: ProblemFile, index: int, task: Task, operands: list[int] | None) -> str:
    """The file's, which the task must agree with, or else the task's."""
    solved = task.answer(operands) if task.solve and operands else None
    if not file.answers:
        if solved is None:
            raise InputError("there is no column `answer` or `completion`; add one, or name the --task")
        return solved
    if solved not in (None, read_stated(file.answers[index])):
        raise InputError(
            f"its answer is {shortened(file.answers[index])}, but {task.noun} gives {shortened(str(solved))}"
        )
    return file.answers[index]


def _task_in(file: ProblemFile) -> Task:
    """Addition, subtraction or multiplication if every row is one, or else a task that has only the file's answers."""
    prompts = list(map(as_prompt, file.prompts))
    forms = {_NUMBER.sub("{}", prompt) for prompt in prompts} or {
        ",".join(["{}"] * len(own)) + "=" for own in file.operands
    }
    form = forms.pop() if len(forms) == 1 and not any("{" in prompt for prompt in prompts) else None
    rows = file.operands or [_NUMBER.findall(prompt) for prompt in prompts]
    for task in OPERATIONS.values():
        if form == ("{},{}=" if file.operands else task.prompt) and (file.answers or prompts):
            solved = (task.answer(list(map(int, row))) for row in rows)
            if all(own == given for own, given in zip(solved, file.answers, strict=False)):
                return task
    return Task(FILE, "the problems of a file", form, None)


def _commutes(problems: Problems) -> bool:
    """Whether rows that differ only in the order of their numbers always have one answer."""
    assert problems.answers is not None
    answers: dict[str, str] = {}
    pairs = zip(map(in_any_order, _prompts(problems)), problems.answers, strict=True)
    return all(answers.setdefault(prompt, answer) == answer for prompt, answer in pairs)


def _held_out(
    given: Mapping[str, Problems], splits: list[str], seed: int, path: str, with_mirrors: bool
) -> dict[str, Problems]:
    """Shuffle the training rows, and set a share aside for each of `splits`. Rows with one prompt stay on one side."""
    train = given["train"][hashed(make_key("file", seed), np.arange(len(given["train"]))).argsort()]
    side_of = in_any_order if with_mirrors else str
    prompts = list(map(side_of, _prompts(train)))
    # Otherwise settings would be chosen on test rows.
    taken = {side_of(prompt) for split, own in given.items() if split != "train" for prompt in _prompts(own)}
    free = sorted(set(prompts) - taken, key=lambda text: make_key(seed, text))
    if splits and len(free) <= len(splits):
        which = "that are not in your other file" if taken else "in all"
        raise InputError(
            f"{path} has only {len(free)} distinct problems {which}, too few to hold some out; give --{splits[0]}_file"
        )
    size = min(_MOST_HELD_OUT, max(1, round(_HELD_OUT_SHARE * len(free))))
    share_of = {prompt: rank // size for rank, prompt in enumerate(free)}
    shares = np.array([share_of.get(prompt, len(splits)) for prompt in prompts])
    held_out = {split: train[shares == index] for index, split in enumerate(splits)}
    return held_out | {"train": train[shares >= len(splits)]}


def _prompts(problems: Problems) -> list[str]:
    assert problems.prompts is not None
    return list(problems.prompts)
