"""The corpus of a run. Opening a run never imports code, and works without the files that it trained on."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from numeral_arith.dataset_builder.assembling import source_of
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.numerals.numerals import Numerals
from numeral_arith.dataset_builder.numerals.real_tokenizer import TokenizerNumerals
from numeral_arith.dataset_builder.numerals.tokenizer_files import read_tokenizer_json
from numeral_arith.dataset_builder.numerals.worded import WordedNumerals
from numeral_arith.dataset_builder.own_tokenizer import with_digit_rule, with_tokenizer
from numeral_arith.dataset_builder.problems import Problems, operand_names
from numeral_arith.dataset_builder.sources.file_tasks import as_written_in
from numeral_arith.dataset_builder.sources.source import GivenProblems
from numeral_arith.dataset_builder.tasks.references import Reference, is_reference, reference_to
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.dataset_builder.tasks.user_functions import TaskName, with_references
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.runs.held_out import SEEN, TrainingRows, without_seen
from numeral_arith.trainer_scripts.runs.older_formats import is_older
from numeral_arith.trainer_scripts.runs.older_runs import gives_stored_answers, reads_files_as_before
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, read_table
from numeral_arith.trainer_scripts.settings.groups import RunSettings

logger = logging.getLogger(__name__)

# The subfolder in which a child keeps its parent's records, and the file there of the rows that those cannot give.
PARENT, SEEN_ROWS = "parent", "seen_rows.parquet"


@dataclass(frozen=True)
class StoredCorpus:
    folder: RunFolder
    training: TrainingRows
    # Why the splits cannot be made again, if they cannot. The rows that the run scored then stand in for them.
    lacking: str | None = None
    knows_ancestors: bool = True

    @classmethod
    def of(cls, folder: RunFolder, task: TaskName | None = None) -> "StoredCorpus":
        """`task` is the user's request to run their code. A real tokenizer comes from the run's own copy."""
        settings = folder.run_settings()
        # The folder has the tokens that any text needed.
        without_text = replace(settings, mixture=replace(settings.mixture, text_file=None))
        data, own = replace(settings.data, digit_rule=None, tokenizer_name=None), folder.task()
        if task is not None:
            asked = replace(data, task=reference_to(task) if callable(task) else task)
            own = _the_one_learnt(asked.load_task() or own, folder)
            data = asked if asked.runs_users_code else data
        lacking = _changed_file(data)
        if data.runs_users_code and task is None:
            lacking = (
                f"opening a run never imports code, so name your function with --task FILE.py:{own.noun}, "
                "or pass --trust_code"
            )
        is_unsure = not lacking and data.files and is_older(folder.record())
        if is_unsure and not reads_files_as_before(folder, replace(settings, data=data)):
            lacking = "its file would be needed, which is now read in another way; train on it again"
        ancestors, knows_ancestors = ancestors_in(folder.home) if settings.parent.continue_from else ([], True)
        if not knows_ancestors:
            lacking = lacking or "it would have to know what its ancestors trained on, which this folder does not say"
        if lacking:
            corpus = _of_stored_rows(folder, own)
        else:
            corpus = replace(without_text, data=replace(data, content_hashes=None)).corpus()
        corpus = replace(corpus, numerals=_numerals(folder, settings, corpus))
        return cls(folder, TrainingRows.of(corpus, settings, folder.training(), ancestors), lacking, knows_ancestors)

    @property
    def corpus(self) -> Corpus:
        return self.training.corpus

    @property
    def knows_training_rows(self) -> bool:
        return self.knows_ancestors and self.knows_own_rows

    @property
    def knows_own_rows(self) -> bool:
        """Not for a generator without its code, or for a file that is gone and of which the folder has no copy."""
        if not set(self.corpus.config.mixed_files) <= set(self.corpus.given):
            return False
        return not (self.lacking and has_own_text(self.folder)) or "train" in self.corpus.given

    def problems(self, split: str, limit: int | None) -> Problems:
        """Of a held-out split, only the unseen rows."""
        return without_seen(split, *self.marked(split, limit))

    def marked(self, split: str, limit: int | None) -> tuple[Problems, dict[str, Any]]:
        """A split's problems, and for a held-out one their `TrainingRows.marks`."""
        problems = self._stored(split, limit) if self.lacking else self.training.problems(split, limit)
        if split == "train" or self.knows_training_rows:
            return problems, {} if split == "train" else self.marks(problems)
        table = _stored_table(self.folder, split)
        assert table is not None
        names = [name for name in ("seen", "mirrored") if name in table.column_names]
        return problems, {name: table[name].to_numpy()[:limit] for name in names}

    def marks(self, problems: Problems) -> dict[str, Any]:
        return self.training.marks(problems) if self.knows_training_rows else {}

    def _stored(self, split: str, limit: int | None) -> Problems:
        if not (table := _stored_table(self.folder, split)):
            raise InputError(f"the run did not store its {split} split, and {self.lacking}")
        stored = _problems_in(table)
        if limit is None or limit > len(stored):
            logger.info("Using the %d %s rows that the run stored; for others, %s", len(stored), split, self.lacking)
        return replace(stored[:limit], split=split)


def has_own_text(folder: RunFolder) -> bool:
    """Whether only the user's file or code can give a run's training prompts."""
    data = folder.run_settings().data
    return bool(data.train_file or (data.runs_users_code and folder.task().prompt is None))


def ancestors_in(home: Path) -> tuple[list[TrainingRows], bool]:
    """What a child's ancestors trained on, as far as its folder says, and whether that is all."""
    if not (home / PARENT).is_dir():
        return [], False
    parent = RunFolder(home / PARENT)
    has_parent = parent.run_settings().parent.continue_from or (parent.path / PARENT).is_dir()
    earlier, is_all = ancestors_in(parent.path) if has_parent else ([], True)
    rows = _kept_rows(parent)
    return ([rows, *earlier], is_all) if rows else (earlier, False)


def _kept_rows(kept: RunFolder) -> TrainingRows | None:
    settings = kept.run_settings()
    if not has_own_text(kept):
        corpus = _of_stored_rows(kept, kept.task())
        has_files = set(settings.data.mixed_files) <= set(corpus.given)
        return TrainingRows.of(corpus, settings, kept.training()) if has_files else None
    if not (table := read_table(kept.path / SEEN_ROWS)):
        return None
    rows, data = _problems_in(table), DataSettings(train_file=SEEN_ROWS)
    corpus = Corpus(data, kept.task(), GivenProblems({"train": rows}, None), data.numerals, rows.longest())
    return TrainingRows(corpus, RowOrder(RunSettings()), len(rows))


def _numerals(folder: RunFolder, settings: RunSettings, corpus: Corpus) -> Numerals:
    data, tokenizer = settings.data, folder.home / "tokenizer.json"
    if not data.splitter:
        # A child keeps its parent's tokens, though its own problems may need fewer.
        has_more = settings.parent.continue_from or settings.mixture.text_file
        symbols = folder.numeral_format()["symbols"] if has_more else corpus.numerals.symbols
        return replace(data.numerals, symbols=tuple(symbols), is_text=corpus.numerals.is_text)
    if tokenizer.exists() or RunFolder(folder.home).trained:
        kind = WordedNumerals if data.worded else TokenizerNumerals
        return kind.restored(read_tokenizer_json(tokenizer), folder.numeral_format())
    # Format 2 saved it only when training had ended.
    if data.tokenizer_name:
        return with_tokenizer(corpus, data.tokenizer_name, settings.keeps_vocabulary).numerals
    return with_digit_rule(corpus, str(data.digit_rule)).numerals


def _the_one_learnt(asked: Task, folder: RunFolder) -> Task:
    """Its file may have been edited, as long as its answers have not."""
    learnt = folder.task()
    # A file's run writes the task's problems as the file does.
    has_form = asked.prompt == learnt.prompt or folder.run_settings().data.train_file
    if asked.name != learnt.name or not has_form:
        raise InputError(
            f"this model learnt {learnt.noun}, as {learnt.example}, and not {asked.noun}, as {asked.example}"
        )
    stored_hash = (folder.settings()["content_hashes"] or {}).get("task_answers", asked.answers_hash)
    if asked.answers_hash and not (asked.answers_hash == stored_hash and gives_stored_answers(asked, folder)):
        raise InputError(f"{asked.noun} no longer gives the answers that this model was trained on")
    return asked


def task_if_here(data: DataSettings) -> str | None:
    """The user's task that a run names. Without it, the rows that the run stored stand in."""
    with suppress(InputError):
        references = [Reference.parse(task).found_here() for task in data.tasks if is_reference(task)]
        if data.task and references and all(reference.file().is_file() for reference in references):
            return with_references(data.task, Reference.found_here)
    return None


def _changed_file(data: DataSettings) -> str | None:
    try:
        changed = data.changed_files(None)
    except InputError as error:
        return f"its file is needed ({error})"
    return f"its file is needed as it was ({changed[0]} has changed)" if changed else None


def _of_stored_rows(folder: RunFolder, task: Task) -> Corpus:
    settings = folder.run_settings()
    data = settings.data
    tables = {split: _stored_table(folder, split) for split in settings.evaluation.splits}
    # The rows of `train` that were scored may be only a part of it.
    tables |= {split: folder.training_rows(split) for split in ("train", *data.mixed_files)}
    tables = {split: table for split, table in tables.items() if table}
    given = {split: _problems_in(table) for split, table in tables.items()}
    if "train" in given and data.train_file and not data.drops_spaces:
        task = as_written_in(task, task.prompts(given["train"]))
    stored = folder.numeral_format()
    numerals = replace(data.numerals, symbols=tuple(stored.get("symbols", ())), is_text=stored.get("is_text", False))
    return Corpus(data, task, source_of(data, task, given), numerals, folder.longest())


def _stored_table(folder: RunFolder, split: str) -> pa.Table | None:
    tables = [table for name in (split, split + SEEN) if (table := folder.predictions(name))]
    return pa.concat_tables(tables) if tables else None


def _problems_in(table: pa.Table) -> Problems:
    answers = table["answer"].to_pylist()
    names = list(takewhile(table.column_names.__contains__, operand_names(table.num_columns)))
    if not names:
        groups = table["group"].to_numpy() if "group" in table.column_names else None
        return replace(Problems.written(table["prompt"].to_pylist(), answers), groups=groups)
    columns = (map(int, table[name].to_pylist()) for name in names)
    return replace(Problems.of(list(zip(*columns, strict=True)), len(names)), answers=np.array(answers, object))
