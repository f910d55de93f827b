"""A corpus that takes some or all of its splits from the user's files."""

import logging
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from numeral_arith.dataset_builder.config_names import FILE
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.familiar import check_prompt, known_problems, new_forms, new_operands, prompt_of
from numeral_arith.dataset_builder.numerals.grouped import symbols_in
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.sources.file_tasks import as_written_in, checked_answers, is_arithmetic, task_in
from numeral_arith.dataset_builder.sources.holding_out import commutes, held_out
from numeral_arith.dataset_builder.sources.problem_cells import is_digits
from numeral_arith.dataset_builder.sources.problem_columns import Wanted, flags_for
from numeral_arith.dataset_builder.sources.problem_files import ProblemFile, read_problem_file
from numeral_arith.dataset_builder.sources.source import GivenProblems, Source
from numeral_arith.dataset_builder.tasks.forms import Forms
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.dataset_builder.tasks.typed_problems import operands_in
from numeral_arith.errors import InputError, shortened
from numeral_arith.tables.numbers import read_stated

logger = logging.getLogger(__name__)

_WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]*")
_DECIMAL = re.compile(r"[0-9]\.[0-9]")


@dataclass
class _Reading:
    """The files of one run, and what there is to tell the user about them."""

    data: DataSettings
    files: list[ProblemFile] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # That of the first file, before any shuffling.
    first_row: Problems | None = None

    def open(self, path: str, columns_if_there: bool = False, as_text: bool = False) -> ProblemFile:
        wanted = Wanted(tuple(self.data.prompt_column or ()), self.data.answer_column, columns_if_there)
        file = read_problem_file(path, wanted, as_text)
        if file.doubtful and not file.answers and not (wanted.prompt and self.data.task):
            raise InputError(
                f"{path} has no column `answer`, and {file.doubtful[0]!r} may be one; name it with --answer_column, "
                "or have a --task answer the --prompt_column"
            )
        if not self.data.drops_spaces:
            file = replace(file, prompts=_composed(file.prompts), answers=_composed(file.answers))
        self.files.append(file)
        self.remarks += file.remarks
        return file

    def doubt(self, remark: str) -> None:
        """Formats 1 and 2 kept such answers unasked."""
        if not (self.data.keep_wrong_answers or self.data.drops_spaces):
            raise InputError(f"{remark}; mend that, or add --keep_wrong_answers to use the answers as they are")
        self.remarks.append(remark)

    def tell(self, corpus: Corpus) -> None:
        for summary, is_doubtful in {file.summary(): bool(file.doubtful) for file in self.files}.items():
            logger.log(logging.WARNING if is_doubtful else logging.INFO, "%s", summary)
        assert self.first_row is not None
        example, rows = corpus.task.examples(self.first_row)[0], corpus.encode(self.first_row)
        names = (corpus.numerals.vocabulary[id_] for id_ in rows.ids[0, : rows.lengths[0]])
        tokens = " ".join(name.replace(" ", "\u2423").replace("\n", "\\n") for name in names)
        shown = (shortened(text, 200) for text in (example.prompt + example.answer, tokens))
        logger.info("%s: %r, which the model sees as %s", self.files[0].row(0), *shown)
        for remark in dict.fromkeys(self.remarks):
            logger.warning("%s", remark)


class _FileProblems(GivenProblems):
    def __init__(self, splits: Mapping[str, Problems], rest: Source | None, reading: _Reading) -> None:
        super().__init__(splits, rest)
        self.reading = reading


def corpus_of_files(data: DataSettings, task: Task | None, wants_validation: bool) -> Corpus:
    """For a run that trains on a file. The splits that have none are held out from its rows."""
    reading = _Reading(data)
    file = reading.open(data.files["train"], as_text=bool(task and (task.answers_in_text or task.draw)))
    prompts = [prompt_of(text, data) for text in file.prompts]
    if task is None:
        task = task_in(file, prompts)
    elif not data.drops_spaces:
        task = as_written_in(task, prompts)
    prompts = prompts or _written(file, task, data)
    arithmetic = not file.answers or is_arithmetic(prompts, file.answers)
    answers = checked_answers(file, prompts, task, arithmetic, reading.doubt)
    _check_format(file, prompts, answers, data)
    if task.name == FILE:
        _check_operands_are_read(file, prompts, data)
        task = replace(task, commutes=commutes(prompts, answers))
    given, as_text = {"train": Problems.written(prompts, answers)}, not all(map(is_digits, answers))
    reading.first_row = given["train"][:1]
    for split, path in data.files.items():
        if split != "train":
            given[split] = _like(given["train"], reading.open(path, True, as_text), task, reading)
            prompts, answers = [*prompts, *task.prompts(given[split])], [*answers, *_answers(given[split])]
    _check_one_answer_each(prompts, answers, reading)

    missing = [split for split in ("test", *["validation"] * wants_validation) if split not in given]
    others = {"train": given["train"]} if data.drops_spaces else given
    given |= held_out(others, missing, data.dataset_seed, file.name, bool(data.nomirror and task.commutes))
    reading.remarks += [
        f"With no --{split}_file, {len(given[split])} of the {len(file.numbers)} rows of --train_file are held out as "
        + split
        for split in missing
    ]
    is_text = not all(map(_WHOLE_NUMBER.fullmatch, answers)) or bool(_DECIMAL.search("\n".join(prompts)))
    symbols = symbols_in([*prompts, *answers])
    numerals = replace(data.numerals, symbols=symbols, is_text=is_text and not data.drops_spaces)
    return Corpus(data, task, _FileProblems(given, None, reading), numerals, given["train"].longest())


def with_files(corpus: Corpus) -> Corpus:
    """A generated corpus, with the held-out splits that have a file taken from it."""
    reading = _Reading(corpus.config)
    given = {split: _for_model(corpus, path, reading) for split, path in corpus.config.files.items()}
    return replace(corpus, source=_FileProblems(given, corpus.source, reading)) if given else corpus


def problems_to_score(
    corpus: Corpus,
    path: str,
    prompt_column: str | Sequence[str] | None = None,
    answer_column: str | None = None,
    keep_wrong_answers: bool = False,
) -> Problems:
    """A file's problems, for a model of `corpus`. By default the run's own columns count, if the file has them."""
    data = replace(corpus.config, keep_wrong_answers=keep_wrong_answers or corpus.config.keep_wrong_answers)
    if is_named := bool(prompt_column or answer_column):
        names = [prompt_column] if isinstance(prompt_column, str) else list(prompt_column or ())
        data = replace(data, prompt_column=names, answer_column=answer_column)
    reading = _Reading(data)
    problems = _for_model(corpus, path, reading, columns_if_there=not is_named)
    reading.tell(corpus)
    return problems


def say_what_was_read(corpus: Corpus) -> None:
    """The columns of each file, any doubts about them, and the first row as the model sees it."""
    if isinstance(corpus.source, _FileProblems):
        corpus.source.reading.tell(corpus)


def _for_model(corpus: Corpus, path: str, reading: _Reading, columns_if_there: bool = False) -> Problems:
    """Every row must be one that the model can read."""
    task, numerals = corpus.task, corpus.numerals
    known = known_problems(corpus) if corpus.is_text else None
    file = reading.open(path, columns_if_there, not all(map(is_digits, _answers(known))) if known else numerals.is_text)
    problems = _as_operands(file, corpus, reading) if known is None else _like(known, file, task, reading)
    prompts, answers = task.prompts(problems), _answers(problems)
    _check_one_answer_each(prompts, answers, replace(reading, files=[file]))
    # Only fixed widths and a file's own symbols can make a row unreadable.
    if numerals.widths or not set(symbols_in([*prompts, *answers])) <= set(numerals.symbols):
        file.each(lambda index: corpus.encode(problems[index : index + 1]))
    reading.first_row = reading.first_row or problems[:1]
    return problems


def _as_operands(file: ProblemFile, corpus: Corpus, reading: _Reading) -> Problems:
    task = corpus.task
    texts = file.prompts or _written(file, task, reading.data)
    rows = file.each(lambda index: operands_in(texts[index], task))
    read = replace(file, prompts=[], operands=[tuple(map(str, row)) for row in rows])
    answers = checked_answers(read, texts, task, False, reading.doubt)

    def whole(index: int) -> str:
        if (value := read_stated(answers[index])) is None:
            raise InputError(f"its answer is {shortened(answers[index])!r}, but this model's are whole numbers")
        return value

    problems = Problems.of(rows, task.operand_count)
    reading.remarks += [f"{file.name}: {remark}" for remark in new_operands(corpus, problems)]
    return replace(problems, answers=np.array(answers if corpus.numerals.is_text else file.each(whole), object))


def _like(known: Problems, file: ProblemFile, task: Task, reading: _Reading) -> Problems:
    """A file's problems as text, beside those that the model trains on."""
    data, known_prompts, known_answers = reading.data, task.prompts(known), _answers(known)
    written = [prompt_of(text, data) for text in file.prompts] or _written(file, task, data)
    forms, arithmetic = Forms(known_prompts), is_arithmetic(known_prompts, known_answers)
    prompts = list(map(forms.respaced, written))
    answers = checked_answers(file, prompts, task, arithmetic, reading.doubt)
    _check_format(file, prompts, answers, data)

    remarks = new_forms(prompts, forms, known_prompts)
    if respaced := [pair for pair in zip(written, prompts, strict=True) if pair[0] != pair[1]]:
        remarks.append("{!r} is spaced as in training, as {!r}".format(*map(shortened, respaced[0])))
    answer_forms = Forms(known_answers)
    are_worded_otherwise = answer_forms.are_few and 2 * sum(own not in answer_forms for own in answers) > len(answers)
    if known and not remarks and (are_worded_otherwise or is_arithmetic(prompts, answers) != arithmetic):
        own, trained = shortened(prompts[0] + answers[0]), shortened(known_prompts[0] + known_answers[0])
        remarks.append(f"its answers are not like those in training: compare {own!r} with {trained!r}")
    reading.remarks += [f"{file.name}: {remark}" for remark in remarks]
    return Problems.written(prompts, answers)


def _written(file: ProblemFile, task: Task, data: DataSettings) -> list[str]:
    """Operand columns as prompts."""
    if not task.prompt:
        return [",".join(row) + "=" for row in file.operands]
    for index, row in enumerate(file.operands if set(map(len, file.operands)) != {task.operand_count} else ()):
        if len(row) != task.operand_count:
            raise InputError(
                f"{file.row(index)}: it has {len(row)} operands, but {task.example} has {task.operand_count}"
            )
    template = prompt_of(task.prompt, data).replace("%", "%%").replace("{}", "%s")
    return [template % row for row in file.operands]


def _composed(texts: Sequence[str]) -> list[str]:
    """A letter with an accent is one character, however the file stores it."""
    return [unicodedata.normalize("NFC", text) for text in texts]


def _answers(problems: Problems) -> list[str]:
    assert problems.answers is not None
    return list(problems.answers)


def _check_format(file: ProblemFile, prompts: Sequence[str], answers: Sequence[str], data: DataSettings) -> None:
    def check(prompt: str, answer: str) -> None:
        check_prompt(prompt, data)
        data.numerals.rewritten(answer)

    try:
        check("\n".join(prompts), "\n".join(answers))
    except InputError:
        file.each(lambda index: check(prompts[index], answers[index]))


def _check_operands_are_read(file: ProblemFile, prompts: Sequence[str], data: DataSettings) -> None:
    """Where a problem is bare numbers, and no operation explains its answer, another column of numbers may."""
    if file.doubtful and not data.prompt_column and all(re.fullmatch("[-0-9.,]+=", prompt) for prompt in prompts):
        own = [name for name in file.columns.used if name != file.columns.answer]
        raise InputError(
            f"{file.name}: the answers may depend on {file.doubtful[0]!r}; read it with "
            f"{flags_for([*own, file.doubtful[0]])}, or leave it out with {flags_for(own)}"
        )


def _check_one_answer_each(prompts: Sequence[str], answers: Sequence[str], reading: _Reading) -> None:
    """The rows are those of all the files, in their order."""
    answer_to = dict(zip(prompts[::-1], answers[::-1], strict=True))
    others = [index for index, prompt in enumerate(prompts) if answer_to[prompt] != answers[index]]
    if not others:
        return
    places = [(file, index) for file in reading.files for index in range(len(file.numbers))]
    second, first = others[0], prompts.index(prompts[others[0]])
    told = [f"{shortened(answers[row])} ({places[row][0].row(places[row][1])})" for row in (first, second)]
    unread = ", ".join(map(repr, places[second][0].unread))
    reading.doubt(
        f"{shortened(prompts[first])!r} has two answers, {told[0]} and {told[1]}; rows that contradict an earlier one: "
        f"{len(others):,}"
        + (f". Not read, unless --prompt_column names it: {shortened(unread, 200)}" if unread else "")
    )
