"""A task, a source of its problems, and the format that writes them. `assembling.py` chooses those three."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from numeral_arith.dataset_builder.config_names import FILE
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.digits import INT64_DIGITS
from numeral_arith.dataset_builder.numerals.numerals import Numerals
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.sources.source import GivenProblems, Source
from numeral_arith.dataset_builder.tasks.columns import OnPaper
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.errors import InputError, unknown

# Sizes of chunks are chosen for prompts of up to this many digits, and shrink beyond it.
_SHORT_PROMPT = 2 * INT64_DIGITS


@dataclass(frozen=True)
class Corpus:
    config: DataSettings
    task: Task
    source: Source
    numerals: Numerals
    # The most digits of an operand in training.
    longest: int

    @property
    def given(self) -> dict[str, Problems]:
        """The splits that are not generated."""
        return dict(self.source.splits) if isinstance(self.source, GivenProblems) else {}

    @property
    def is_text(self) -> bool:
        """Whether its problems come as text, and not as operands."""
        return bool(self.config.train_file) or self.task.prompt is None

    @property
    def on_paper(self) -> OnPaper | None:
        """The task's column arithmetic, where that describes these rows: it is decimal, and needs operands."""
        return self.task.on_paper if self.numerals.is_decimal and not self.is_text else None

    @property
    def train_rows(self) -> int | None:
        """None for a stream."""
        if self.config.is_stream:
            return None
        each = self.config.train_rows
        return each * max(1, len(self.config.tasks)) if each else self.source.capacity

    @property
    def splits(self) -> list[str]:
        """The splits that have an end, and any rows."""
        return (["train"] if self.train_rows else []) + self.source.held_out_splits

    @property
    def lacks_steps(self) -> bool:
        """Whether the scratchpad is a user's whose code has not been asked for. Rows then hold the answer alone."""
        return self.numerals.scratchpad and self.task.steps is None

    def check_split(self, split: str) -> None:
        if split not in ("train", *self.splits):
            raise unknown(f"split of {self.config.name}", split, self.splits)

    def check_any_length(self) -> None:
        """Refuse a corpus for which new problems of a chosen length cannot be made."""
        if self.numerals.widths:
            raise InputError(f"{self.config.name} pads its operands to fixed widths, so it cannot be scored by length")
        if self.task.name == FILE:
            raise InputError("new problems need a task, and this run has only its file's answers; use --test_file")
        if len(self.config.tasks) > 1:
            raise InputError("a run with several tasks is scored by those, and not by length; use --test_file")
        if self.task.prompt is None:
            raise InputError(
                f"{self.task.noun} draws its own problems, so it is scored by its groups and not by length"
            )

    def problems(self, split: str, limit: int | None = None) -> Problems:
        """A split, or its first `limit` rows."""
        self.check_split(split)
        if split != "train":
            return replace(self.task.solved(self.source.held_out(split, limit)), split=split)
        if self.train_rows:
            return self.task.solved(self.source.train(min(self.train_rows, limit or self.train_rows)))
        if limit is None:
            raise InputError(f"the training split of {self.config.name} has no end; set --max_eval_samples")
        return self.stream(0, limit)

    def stream(self, start: int, stop: int) -> Problems:
        return self.task.solved(self.source.stream(start, stop))

    def encode(self, problems: Problems) -> Rows:
        return self.numerals.encode(problems, self.task)

    def example_prompt(self) -> str:
        """As the saved tokenizer takes it."""
        return self.numerals.for_tokenizer(self.numerals.prompts(self.problems("test", 1), self.task)[0])

    @cached_property
    def prompt_size(self) -> int:
        """About the most digits, or for text the most characters, in a prompt."""
        written = [len(prompt) for own in self.given.values() if own.prompts is not None for prompt in own.prompts]
        if written:
            return max(written)
        return max(2, self.task.operand_count) * max([self.longest, *(own.longest() for own in self.given.values())])

    def rows_at_once(self, short_rows: int) -> int:
        """How many rows take the memory of `short_rows` rows of short operands."""
        size = self.prompt_size * (self.longest if self.numerals.scratchpad else 1)
        return max(1, short_rows * _SHORT_PROMPT // max(_SHORT_PROMPT, size))

    def chunks(self, problems: Problems, short_rows: int) -> Iterator[Problems]:
        size = self.rows_at_once(short_rows)
        return (problems[start : start + size] for start in range(0, len(problems), size))
