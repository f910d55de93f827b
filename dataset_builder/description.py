"""A corpus, described by its settings: a task, which of its problems, and how they are written. A run stores this."""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from numeral_arith.dataset_builder.config_names import FILE, PARTS, name_of, settings_in
from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.numerals.grouped import BASES, NumeralFormat
from numeral_arith.dataset_builder.tasks.mixture import tasks_in
from numeral_arith.dataset_builder.tasks.references import is_reference
from numeral_arith.dataset_builder.tasks.task import PREFIX, Task, without_spaces
from numeral_arith.dataset_builder.tasks.user_functions import name_in_config, task_named
from numeral_arith.errors import InputError, unknown
from numeral_arith.fields import setting
from numeral_arith.files import file_hash

# A stored training split has at most 2^24 rows. A stream has no limit.
MAX_SCALE = 24
_MAX_RADIX = 10_000
_WHICH_PROBLEMS = ("longest", "widths", "operands")
FILE_SETTINGS = ("train_file", "validation_file", "test_file")
# The settings that a config name states. `task` is one too, but a name does not say where a user's task is.
NAME_PARTS = tuple(name for name in PARTS if name != "task")


@dataclass(frozen=True)
class DataSettings:
    task: str | None = setting(
        None, "A built-in task, such as gcd or modmul97, your FILE.py:NAME or MODULE:NAME, or several: add,sub,mul."
    )
    dataset_seed: int = setting(0, "Picks the problems. --seed picks the weights and the row order.")
    scale: int | Literal["stream"] | None = setting(
        None, "Train on 2^scale rows of each task, or on an endless `stream`."
    )
    longest: int = setting(10, "Operands have from one digit to this many, at most 2,000.")
    widths: str | None = setting(None, "Zero-pad two operands to fixed widths instead, such as 5x5.")
    operands: str | None = setting(None, "Instead, every problem whose operands lie in a range, such as 0-112.")
    train_fraction: float = setting(0.5, "The share of the problems of --operands that trains.")
    mask: str | None = setting(None, "Fixed widths: the second operand has digits at each d alone, as in d000d.")
    simple: int = setting(0, "Fixed widths: the percentage of training rows with one multiplier digit.")
    zeroed_digit_share: float = setting(0.0, "Fixed widths: zero this share of the first operand's digits in training.")
    nomirror: bool | Literal["auto"] = setting(
        False, "Never train on (b, a) for a held-out (a, b). Default: where order is no matter and no config is named."
    )
    train_file: str | None = setting(None, "Your problems: a table with answers, chats, or lines like 12+23=35.")
    validation_file: str | None = setting(None, "Your validation problems, in any form of --train_file.")
    test_file: str | None = setting(None, "Your test problems. Default with --train_file: a tenth of its rows.")
    mix_file: list[str] | None = setting(
        None, "A file whose rows all train, as a group beside the run's own problems; repeatable."
    )
    prompt_column: list[str] | None = setting(
        None, "The files' columns that make up a prompt; repeatable. Default: by name."
    )
    answer_column: str | None = setting(None, "The files' column of answers. Default: found by its name.")
    keep_wrong_answers: bool = setting(False, "Use a file's answers even where its task gives others.")
    base: int = setting(10, "10, 100 or 1000: one, two or three digits to a token.")
    radix: int | None = setting(None, "Write numbers in this radix instead, 2 to 10,000, one token a digit.")
    left: bool = setting(False, "Group digits from the left.")
    reverse: bool = setting(False, "Write the answer's tokens in reverse order.")
    reverse_operands: bool = setting(False, "Write each operand's tokens in reverse order.")
    pad_operands: bool = setting(False, "Zero-pad every operand to the length of the problem's longest.")
    scratchpad: bool = setting(False, "Write the task's steps before the answer. Only the answer is scored.")
    digit_rule: str | None = setting(
        None, r"Split numbers by a pre-tokenizer's regex, such as '\p{N}{1,3}', or into groups: right3, left2."
    )
    tokenizer_name: str | None = setting(
        None, "Split rows as this Hub id, folder or tokenizer file does. A fine-tuned model's own keeps every token."
    )
    worded: bool = setting(
        False, "Ask problems in many wordings, with some held out. Default for a model that keeps its tokenizer."
    )
    # By setting, the hash of the files that it names, and `task_answers`. A change to any is a changed run.
    content_hashes: dict[str, str] | None = None
    # As formats 1 and 2 did with the user's prompts.
    drops_spaces: bool = False
    # The graded simple samples that those formats could store.
    large_digit_share: float = 0.0
    simple_digits: int = 1
    thin_simple_by: float | None = None

    @property
    def task_name(self) -> str:
        if self.train_file or self.task is None:
            return FILE
        return "+".join(name_in_config(task) if is_reference(task) else task for task in self.tasks)

    @property
    def tasks(self) -> list[str]:
        return tasks_in(self.task) if self.task else []

    @property
    def part_names(self) -> list[str]:
        """Those of the tasks and files that the run trains on."""
        files = (Path(path).name for path in self.mix_file or ())
        return [*self.task_name.split("+"), *files]

    @property
    def name(self) -> str:
        has_longest = not (self.widths or self.operands) and self.longest != DataSettings.longest
        stated = {"longest": has_longest and self.longest, "base": not self.radix and self.base}
        return name_of(vars(self) | stated | {"task": self.task_name, "simple": self.simple or None})

    @property
    def family(self) -> str:
        """The name without its size. Configs of one family differ only in where `train` ends."""
        return replace(self, scale=None).name

    @property
    def numerals(self) -> NumeralFormat:
        first, _, second = (self.widths or "").partition("x")
        switches = {name: getattr(self, name) for name in ("left", "reverse", "reverse_operands", "pad_operands")}
        widths = (int(first), int(second)) if self.widths else None
        return NumeralFormat(self.base, widths=widths, scratchpad=self.scratchpad, radix=self.radix, **switches)

    @property
    def operand_range(self) -> range | None:
        first, _, last = (self.operands or "").partition("-")
        return range(int(first), int(last) + 1) if self.operands else None

    @property
    def is_stream(self) -> bool:
        return self.scale == "stream"

    @property
    def log_rows(self) -> int | None:
        """The base-2 logarithm of the training rows. None for a stream, or for all that there are."""
        return self.scale if isinstance(self.scale, int) else None

    @property
    def train_rows(self) -> int | None:
        return None if self.log_rows is None else 2**self.log_rows

    @property
    def files(self) -> dict[str, str]:
        """By split."""
        own = {name.removesuffix("_file"): path for name in FILE_SETTINGS if (path := getattr(self, name))}
        return own | self.mixed_files

    @property
    def mixed_files(self) -> dict[str, str]:
        """Each is a split of its own, all of whose rows train."""
        return {f"mix{number}": path for number, path in enumerate(self.mix_file or (), 1)}

    @property
    def runs_users_code(self) -> bool:
        return bool(self.task and is_reference(self.task))

    @property
    def splitter(self) -> str | None:
        """The digit rule or tokenizer that takes the place of the base."""
        return self.digit_rule or self.tokenizer_name

    def load_task(self) -> Task | None:
        """None for a file that names none. The user's is tried on no longer operands than it will get."""
        if any(task.startswith(PREFIX) and not is_reference(task) for task in self.tasks) and not self.train_file:
            raise InputError(f"config {self.name!r} needs --task FILE.py:NAME")
        if self.task is None and not self.train_file:
            raise InputError(f"config {self.name!r} needs --train_file")
        longest = 2 if self.train_file else min(self.numerals.widths or [self.longest])
        task = task_named(self.task, longest) if self.task else None
        return replace(task, prompt=without_spaces(task.prompt)) if task and task.prompt and self.drops_spaces else task

    def hashed(self, task: Task | None) -> "DataSettings":
        """With the hashes that its files have now, and those of its task if that has been loaded."""
        hashes = {f"{split}_file": file_hash(path) for split, path in self.files.items()}
        if task and task.answers_hash:
            hashes |= {"task": task.source_hash, "task_answers": task.answers_hash}
        if self.tokenizer_name:
            for path in filter(Path.is_file, (Path(self.tokenizer_name), Path(self.tokenizer_name, "tokenizer.json"))):
                hashes["tokenizer_name"] = file_hash(path)
                # A tiktoken file's pattern lies beside it.
                if (pattern := path.with_suffix(".pattern")).is_file():
                    hashes["tokenizer_name"] += file_hash(pattern)
        return replace(self, content_hashes=hashes or None)

    def changed_files(self, task: Task | None) -> list[str]:
        """Those that no longer have their hashes. Without `task`, its own are not looked at."""
        before, now = self.content_hashes or {}, self.hashed(task).content_hashes or {}
        named = vars(self) | {f"{split}_file": path for split, path in self.files.items()}
        return [named[name.removesuffix("_answers")] for name in now if before.get(name) != now[name]]

    def with_changes(self, **changes: Any) -> "DataSettings":
        """None takes a setting back to its default. What is impossible is refused."""
        # Each of these says which problems there are, so the one that is given displaces the others.
        if chosen := [name for name in _WHICH_PROBLEMS if changes.get(name)]:
            if len(chosen) > 1:
                raise InputError(f"{chosen[1]} replaces {chosen[0]}; give only one of them")
            changes = dict.fromkeys(_WHICH_PROBLEMS) | ({"scale": None} if chosen == ["operands"] else {}) | changes
        given = {name: value for name, value in (asdict(self) | changes).items() if value is not None}
        data = DataSettings(**given)
        if data.base not in BASES:
            raise unknown("base", str(data.base), map(str, BASES))
        if data.radix is not None and not 2 <= data.radix <= _MAX_RADIX:
            raise InputError(f"radix must be from 2 to {_MAX_RADIX:,}, not {data.radix}")
        if data.operands and not (re.fullmatch(PARTS["operands"][1], data.operands) and data.operand_range):
            raise InputError(f"write the operands like 0-112, from the least to the most, not {data.operands!r}")
        # Only a well-formed name has well-formed parts.
        settings_in(data.name)
        if widths := data.numerals.widths:
            data = replace(data, longest=max(widths))
        elif values := data.operand_range:
            data = replace(data, longest=len(str(values[-1])))
        if fault := _fault_of(data):
            raise InputError(f"config {data.name!r} is impossible: {fault}")
        return data


def described(name: str, /, **changes: Any) -> DataSettings:
    """A config name, with further settings over it.

    >>> described("base10_mul_stream_5x5_simple50", base=100, simple=None, reverse=True).name
    'base100_mul_stream_5x5_rev'
    """
    named = settings_in(name)
    if named["task"] == FILE:
        del named["task"]
    elif changes.get("train_file"):
        # Of a name that was written for generated problems, only the format carries over.
        named = {part: value for part, value in named.items() if part not in ("task", "scale", "longest")}
    return DataSettings(**named).with_changes(**changes)


def _fault_of(data: DataSettings) -> str | None:
    widths = data.numerals.widths
    if (data.log_rows or 0) > MAX_SCALE:
        return f"the largest size is 2p{MAX_SCALE}; `stream` has no limit"
    if data.longest > MAX_DIGITS or min(widths or [data.longest]) < 1:
        return f"operands have 1 to {MAX_DIGITS:,} digits"
    if data.task_name == FILE and (widths or data.operands or data.longest != DataSettings.longest):
        return "a file's problems are taken as they are, without --longest, --widths or --operands"
    if data.task_name == FILE and data.is_stream:
        return "a file is no stream; use --max_steps or --num_train_epochs to go through it again"
    if data.task_name == FILE and data.scratchpad:
        return "a file holds no steps for a scratchpad; use a --task that yields them"
    if len(data.tasks) > 1 and (data.train_file or widths or data.scratchpad):
        return "several tasks take no --train_file, --widths or --scratchpad; --mix_file adds a file to them"
    if data.operands and data.scale is not None:
        return "--train_fraction says how many problems of a whole table train, so leave out --scale"
    if not 0 < data.train_fraction < 1 or (data.train_fraction != DataSettings.train_fraction and not data.operands):
        return "--train_fraction is a share above 0 and below 1, of the problems of --operands"
    if data.radix and (data.base != 10 or data.left or data.splitter):
        return "with --radix a token is one digit, so leave out --base, --left, --digit_rule and --tokenizer_name"
    if data.scratchpad and data.task == "mul" and not data.numerals.is_decimal:
        return "the steps of mul go by decimal digits; for a --radix, use a task of yours that yields its steps"
    if widths is None and (data.mask or data.simple or data.zeroed_digit_share):
        return "masks, simple samples and zeroed digits need fixed widths, such as _5x5"
    if widths and data.mask and (len(data.mask) != widths[1] or "d" not in data.mask):
        return f"the mask needs {widths[1]} characters and a d, such as _mask{'d'.zfill(widths[1])}"
    if data.simple > 100:
        return "the simple share is a percentage, so at most _simple100"
    if data.left and data.base > 10 and not data.numerals.is_simple:
        return "_padops, _revops and _scratchpad go by place value, which groups from the left do not keep"
    return None


def idle_parts(data: DataSettings) -> list[str]:
    """A sentence for each part of the name that changes nothing."""
    if data.left and data.base == 10:
        return ["_left has no effect in base 10, where each token is one digit"]
    if data.left and data.widths:
        return ["_left has no effect with fixed widths, which pad each number to whole tokens"]
    return ["_padops has no effect with fixed widths"] if data.pad_operands and data.widths else []
