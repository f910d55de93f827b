"""A task, a source of problems and a numeral format, joined. Training, `build` and `load_corpus` all start here."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from numeral_arith.dataset_builder.configs import FILE, CorpusConfig, renamed
from numeral_arith.dataset_builder.digits import INT64_DIGITS, offsets, to_decimals
from numeral_arith.dataset_builder.numerals.grouped import NumeralFormat, symbols_of
from numeral_arith.dataset_builder.numerals.numerals import END_OF_STEP, WITHIN_STEP, Numerals
from numeral_arith.dataset_builder.numerals.rows import GAP, IGNORE, Rows
from numeral_arith.dataset_builder.problems import Problems, operand_names
from numeral_arith.dataset_builder.randomness import hashed
from numeral_arith.dataset_builder.sources.fixed_width import FixedWidth, TrainingMix
from numeral_arith.dataset_builder.sources.length_grid import LengthGrid
from numeral_arith.dataset_builder.sources.sampled_grid import SampledGrid
from numeral_arith.dataset_builder.sources.source import GivenProblems, Source
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.dataset_builder.tasks.user_functions import TaskName, name_in_config, task_named
from numeral_arith.errors import InputError, unknown

_TABLE_ROWS = 2**15
# Sizes of chunks are chosen for prompts of up to this many digits, and shrink beyond it.
_SHORT_PROMPT = 2 * INT64_DIGITS
_MAX_STORED_DIGITS = 2**30
_NUMBER = re.compile("[0-9]+")


class Corpus:
    """The splits of one config.

    Args:
        task: The user's, or by default the built-in one that `name` states.
        given: Splits that are not generated.
        symbols: By default, those of the task's prompt.
        checks_size: Whether to refuse a `train` that the source cannot fill.
    """

    def __init__(
        self,
        name: str,
        seed: int = 0,
        mix: TrainingMix | None = None,
        task: Task | None = None,
        given: Mapping[str, Problems] | None = None,
        symbols: tuple[str, ...] | None = None,
        checks_size: bool = True,
    ) -> None:
        self.config = config = CorpusConfig.parse(name)
        self.seed, self.task, self.given = seed, task or config.built_in_task(), given or {}
        if symbols is None:
            symbols = symbols_of(self.task)
        self.numerals: Numerals = replace(config.numerals, symbols=symbols)
        self.source = self._source_with(mix or TrainingMix())
        self.train_rows = config.train_rows or (self.source.capacity if config.task == FILE else None)
        if config.numerals.scratchpad and self.task.solve and not self.task.steps:
            raise InputError(
                f"--scratchpad needs steps, and {self.task.noun} has none; mul and sum3 have, and so has a function "
                "of yours that yields them"
            )
        if checks_size:
            self._check_size()

    def _source_with(self, mix: TrainingMix) -> Source:
        config, count = self.config, self.task.operand_count
        generated: Source | None
        if config.task == FILE:
            generated = None
        elif self.task.by_one_digit and (self.numerals.widths or config.longest > INT64_DIGITS):
            raise InputError(f"{self.task.name} trains on up to {INT64_DIGITS} digits; for more, use mul with --widths")
        elif widths := self.numerals.widths:
            if count != 2 or not self.task.takes_zero:
                raise InputError(f"fixed widths are for two operands that may be zero, and so not for {self.task.noun}")
            generated = FixedWidth(widths, config.mask, config.simple_percent, self.seed, config.nomirror, mix)
        elif count == 2 and config.longest <= INT64_DIGITS:
            generated = LengthGrid(config.longest, self.seed, config.nomirror, self.task.by_one_digit)
        else:
            generated = SampledGrid(count, config.longest, self.seed)
        return generated if generated and not self.given else GivenProblems(self.given, generated)

    def _check_size(self) -> None:
        rows, capacity, name = self.config.train_rows or 0, self.source.capacity, self.config.name
        if rows > capacity:
            scale = capacity.bit_length() - 1
            raise InputError(
                f"config {name!r} is impossible: only {capacity:,} problems exist for it to train on; "
                f"try {replace(self.config, scale=scale).name!r} (--scale {scale})"
                + (", or --nomirror false to train on mirrors of the held-out ones too" if self.config.nomirror else "")
            )
        if rows * self.prompt_size > _MAX_STORED_DIGITS:
            raise InputError(f"config {name!r} would not fit in memory; use fewer rows, or --scale stream")

    def with_mix(self, mix: TrainingMix) -> "Corpus":
        other = copy(self)
        other.source = self._source_with(mix)
        return other

    def with_numerals(self, numerals: Numerals) -> "Corpus":
        other = copy(self)
        other.numerals = numerals
        return other

    @cached_property
    def longest(self) -> int:
        """The most digits of an operand in training."""
        return self.given["train"].longest() if "train" in self.given else self.config.longest

    @cached_property
    def prompt_size(self) -> int:
        """About the most digits, or for a file the most characters, in a prompt."""
        written = [len(prompt) for own in self.given.values() if own.prompts is not None for prompt in own.prompts]
        longest = max([self.config.longest, *(own.longest() for own in self.given.values())])
        return max(written) if written else self.task.operand_count * longest

    @property
    def fingerprint(self) -> str:
        """A hash of the code that makes the rows, the user's included."""
        own = f"{self.task.source_hash}/{self.task.answers_hash}/{self.task.noun}"
        return hashlib.sha256(f"{code_fingerprint()}/{own}".encode()).hexdigest()[:16]

    def rows_at_once(self, short_rows: int) -> int:
        """How many rows take the memory of `short_rows` rows of short operands."""
        size = self.prompt_size * (self.config.longest if self.numerals.scratchpad else 1)
        return max(1, short_rows * _SHORT_PROMPT // max(_SHORT_PROMPT, size))

    @property
    def lacks_steps(self) -> bool:
        """Whether the scratchpad is a user's whose code has not been asked for. Rows then hold the answer alone."""
        return self.numerals.scratchpad and self.task.steps is None

    @property
    def splits(self) -> list[str]:
        """The splits that have an end, and any rows."""
        return (["train"] if self.train_rows else []) + self.source.held_out_splits

    def check_split(self, split: str) -> None:
        if split not in ("train", *self.splits):
            raise unknown(f"split of {self.config.name}", split, self.splits)

    def check_any_length(self) -> None:
        """Refuse a corpus for which new problems of a chosen length cannot be made."""
        if self.numerals.widths:
            raise InputError(f"{self.config.name} pads its operands to fixed widths, so it cannot be scored by length")
        if self.task.name == FILE:
            raise InputError("new problems need a task, and this run has only its file's answers; use --test_file")

    def problems(self, split: str, limit: int | None = None) -> Problems:
        """A split, or its first `limit` rows."""
        self.check_split(split)
        if split != "train":
            return self.solved(self.source.held_out(split, limit))
        if self.train_rows:
            return self.solved(self.source.train(min(self.train_rows, limit or self.train_rows)))
        if limit is None:
            raise InputError(f"the training split of {self.config.name} has no end; set --max_eval_samples")
        return self.stream(0, limit)

    def stream(self, start: int, stop: int) -> Problems:
        return self.solved(self.source.stream(start, stop))

    def solved(self, problems: Problems) -> Problems:
        """With their answers, unless column arithmetic will give those faster than they can be stored."""
        if problems.answers is not None or self._is_done_in_columns(problems):
            return problems
        if self.task.solve is None:
            raise InputError(
                f"these problems need your function {self.task.noun}, and opening a run never imports code; "
                f"name it with --task FILE.py:{self.task.noun}"
            )
        return replace(problems, answers=np.array(list(map(self.task.answer, problems.rows())), object))

    def _is_done_in_columns(self, problems: Problems) -> bool:
        are_short = all(column.dtype == np.int64 for column in problems.operands)
        return bool(self.task.on_paper and problems.answers is None and are_short)

    def prompts(self, problems: Problems) -> list[str]:
        """As a person writes them, without padding."""
        return list(map(self.task.write, problems.rows()) if problems.prompts is None else problems.prompts)

    def example_prompt(self) -> str:
        """As the saved tokenizer takes it."""
        return self.numerals.for_tokenizer(self._padded_prompts(self.problems("test", 1))[0])

    def encode(self, problems: Problems) -> Rows:
        numerals, on_paper = self.numerals, self.task.on_paper
        numerals.check_fits(problems)
        if isinstance(numerals, NumeralFormat) and numerals.is_simple and self._is_done_in_columns(problems):
            return numerals.encode_columns(problems, self.task)
        answer_width = on_paper.answer_width(*numerals.widths) if on_paper and numerals.widths else 0
        prompts, answers = self._padded_prompts(problems), self._answers(problems).to_pylist()
        if numerals.scratchpad and not self.lacks_steps:
            answers = list(map(self._after_steps, prompts, answers))
        return numerals.encode_texts(prompts, answers, answer_width)

    def _padded_prompts(self, problems: Problems) -> list[str]:
        if widths := self.numerals.widths:
            pad = self.numerals.padded
            return [self.task.write(list(map(pad, map(str, row), widths))) for row in problems.rows()]
        prompts = self.prompts(problems)
        return list(map(_padded_alike, prompts)) if self.numerals.pad_operands else prompts

    def _after_steps(self, prompt: str, answer: str) -> str:
        steps = self.task.worked(_NUMBER.findall(prompt), self.config.numerals.token_digits)
        steps[-1][-1] = answer
        return END_OF_STEP.join(map(WITHIN_STEP.join, steps))

    def _answers(self, problems: Problems) -> pa.StringArray:
        if self.task.on_paper and self._is_done_in_columns(problems):
            return to_decimals(*self.task.on_paper.apply(problems.a, problems.b))
        return pa.array(self.solved(problems).answers, pa.string())

    def columns(self, problems: Problems) -> dict[str, pa.Array]:
        """The columns that every table of problems starts with. Numbers are strings, since they overflow."""
        columns = {
            name: pa.array(map(str, own), pa.string()) if own.dtype == object else pa.array(own).cast(pa.string())
            for name, own in zip(operand_names(len(problems.operands)), problems.operands, strict=True)
        }
        columns["answer"] = self._answers(problems)
        a_digits, b_digits = problems.digits()
        return columns | {"a_digits": pa.array(a_digits, pa.int32()), "b_digits": pa.array(b_digits, pa.int32())}

    @property
    def schema(self) -> pa.Schema:
        """That of `tables`."""
        return pa.schema(
            [
                (name, pa.string())
                for name in (*operand_names(self.task.operand_count * (self.config.task != FILE)), "answer")
            ]
            + [(name, pa.int32()) for name in ("a_digits", "b_digits")]
            + [(name, pa.string()) for name in ("prompt", "completion")]
            + [(name, pa.list_(pa.int32())) for name in ("input_ids", "labels")]
        )

    def chunks(self, problems: Problems, short_rows: int) -> Iterator[Problems]:
        size = self.rows_at_once(short_rows)
        return (problems[start : start + size] for start in range(0, len(problems), size))

    def tables(self, problems: Problems) -> Iterator[pa.Table]:
        """The problems with their text and tokens, a bounded number of rows at a time."""
        assert isinstance(self.numerals, NumeralFormat)
        for part in self.chunks(problems, _TABLE_ROWS):
            rows = self.encode(part)
            used, starts = rows.ids != GAP, offsets(rows.lengths)
            ids = rows.ids[used].astype(np.int32)
            columns = [
                *self.columns(part).values(),
                *self.numerals.texts(rows),
                pa.ListArray.from_arrays(starts, ids),
                pa.ListArray.from_arrays(starts, np.where(rows.is_prompt[used], IGNORE, ids)),
            ]
            yield pa.table(columns, schema=self.schema)


def _padded_alike(prompt: str) -> str:
    """
    >>> _padded_alike("7+123=")
    '007+123='
    """
    width = max(map(len, _NUMBER.findall(prompt)), default=0)
    return _NUMBER.sub(lambda number: number[0].zfill(width), prompt)


def corpus_for(name: str, seed: int, task: TaskName | None) -> Corpus:
    """A config's corpus, with `task` in place of its own if there is one."""
    if task is None:
        return Corpus(name, seed)
    name = renamed(name, {"operation": name_in_config(task)})
    return Corpus(name, seed, task=task_named(task, CorpusConfig.parse(name).tried_digits))


def count_mirrors(test: Problems, train: Problems) -> int:
    """How many test problems have their operands in `train` in reverse order, as far as a 64-bit hash tells."""
    seen = np.sort(hashed(0, *train.operands))
    mirrors = hashed(0, *test.operands[::-1])
    return int((seen[np.searchsorted(seen, mirrors) % len(seen)] == mirrors).sum())


@cache
def code_fingerprint() -> str:
    """A hash of this package's source. Caches keyed on it cannot outlive the code that filled them."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
