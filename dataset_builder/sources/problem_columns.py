"""Which columns of a user's table hold its problems."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from numeral_arith.dataset_builder.problems import operand_names
from numeral_arith.dataset_builder.tasks.catalog import MAX_OPERANDS
from numeral_arith.errors import InputError
from numeral_arith.tables.blocks import Block
from numeral_arith.tables.names import column_named, key, listed, named_like
from numeral_arith.tables.numbers import read_stated
from numeral_arith.tables.sheets import is_data, unnamed

# These come before a question, in this order.
_LEAD_INS = ("system", "instruction", "context", "story", "passage", "body", "problem")
_PROMPTS = ("prompt", "problem", "question", "expression", "input")
# These often mean something else, so they count only where nothing else is a problem.
_RARER_PROMPTS = ("user", "q", "query", "instruction", "equation", "text")
# A built dataset has both of the first two, and its `completion` may be padded or reversed.
_ANSWERS = (
    *("answer", "completion", "target", "reference", "groundtruth", "result", "output", "response", "label"),
    *("finalanswer", "solution", "assistant", "tgt", "sum", "difference", "product"),
)
# The ways to name the operands' columns, in order. The one that the file follows furthest is taken.
_OPERANDS = [
    operand_names(MAX_OPERANDS),
    ["x", "y", "z"],
    *([f"{stem}{index + 1}" for index in range(MAX_OPERANDS)] for stem in ("num", "operand", "number", "n", "x", "a")),
    ["operands"],
    ["n"],
]
_BOOKKEEPING = re.compile(r"|u?id|idx|no|row|unnamed\d+|.*(index|digits|length|seed|split|level|difficulty|carries).*")


@dataclass(frozen=True)
class Wanted:
    """The columns that the user has named. Any others are found by their names."""

    prompt: tuple[str, ...] = ()
    answer: str | None = None
    # Whether they were named for another file, so that this one may lack them.
    if_there: bool = False

    def among(self, names: Sequence[str]) -> "Wanted":
        def there(*own: str) -> bool:
            return not self.if_there or set(map(key, own)) <= set(map(key, names))

        prompt = tuple(column_named(name, names) for name in self.prompt if there(*self.prompt))
        return Wanted(prompt, column_named(self.answer, names) if self.answer and there(self.answer) else None)

    def is_header(self, names: Sequence[str]) -> bool:
        try:
            columns = _by_name(names, self.among(names))
        except InputError:
            return False
        # A row such as `2*x-1*x, x` holds a column's name too.
        return len(columns.used) > 1 or not is_data(names)


@dataclass(frozen=True)
class Columns:
    """Either `prompt` or `operands` is filled. The cells of several `prompt` columns are joined with a space."""

    prompt: tuple[str, ...]
    operands: tuple[str, ...] = ()
    operation: str | None = None
    answer: str | None = None

    @classmethod
    def of(cls, block: Block, wanted: Wanted) -> "Columns":
        names, named = list(block.names), wanted.among(block.names)
        if names == unnamed(len(names)):
            answer = named.answer or (names[-1] if names[1:] and names[-1] not in named.prompt else None)
            named = Wanted(named.prompt or tuple(name for name in names if name != answer), answer)
            if named.prompt[1:] and not wanted.prompt and not _are_numbers(block, named.prompt):
                raise InputError(
                    f"it has {len(names)} columns without names; choose, as with --prompt_column {names[-2]}"
                )
        columns = _by_name(names, named)
        if named.prompt:
            return cls((), named.prompt, None, columns.answer) if _are_numbers(block, named.prompt) else columns
        return replace(columns, prompt=_parts_of_prompt(block, columns)) if columns.prompt else columns

    @property
    def used(self) -> list[str]:
        return [name for name in (*self.prompt, *self.operands, self.operation, self.answer) if name is not None]

    def unread(self, names: Sequence[str]) -> list[str]:
        """A chat's `role` and `content` are what its `user` and `assistant` were made of."""
        chats = [name.rpartition(".")[0] for name in self.used if name.endswith((".user", ".assistant"))]
        read = {*self.used, *(f"{chat}.{part}" for chat in chats for part in ("role", "content"))}
        return [name for name in names if name not in read]


def may_matter(block: Block, name: str) -> bool:
    """Whether a column that is not read holds numbers that vary, and that do not just count or describe the rows."""
    if _BOOKKEEPING.fullmatch(key(name)) or re.search(r"(?:[_ .](?i:id|no|len)|Id)$", name):
        return False
    cells = list(map(str, block.column(name)))
    return len(set(cells)) > (len(cells) > 1) and all(re.search("[0-9]", cell) for cell in cells[:100])


def flags_for(names: Sequence[str]) -> str:
    return " ".join(f"--prompt_column {name if name.isidentifier() else repr(name)}" for name in names)


def _by_name(names: Sequence[str], named: Wanted) -> Columns:
    free = [name for name in names if name not in (*named.prompt, named.answer)]

    def first(*usual: str) -> str | None:
        return next(named_like(usual, free), None)

    answer = named.answer or first(*_ANSWERS)
    operands = max((tuple(str(first(name)) for name in takewhile(first, run)) for run in _OPERANDS), key=len)
    # Beside a question, a lone `A` is its answer.
    lone_a = first("a") if len(operands) == 1 else None
    if named.prompt:
        return Columns(named.prompt, answer=answer or lone_a)
    question = first("question") if first("problem") and not first("prompt") else None
    question = question or first(*_PROMPTS) or (first(*_RARER_PROMPTS) if lone_a or not operands else None)
    question = question or (first("src", "source") if answer and not operands else None)
    if question:
        lead_ins = [name for name in named_like(_LEAD_INS, free, nested=False) if name != question]
        return Columns((*lead_ins, question), answer=answer or lone_a)
    if not operands and is_data(names):
        raise InputError(f"it has no header that we know, or lines above its first problem. {listed(names)}")
    if not operands:
        raise InputError(
            "it needs `prompt` and `completion`, or `a`, `b`, ... and `answer`, or else --prompt_column and "
            f"--answer_column. {listed(names)}"
        )
    return Columns((), operands, first("operation", "operator", "op"), answer)


def _parts_of_prompt(block: Block, columns: Columns) -> tuple[str, ...]:
    """Without what the question repeats. Columns that may be two parts of a problem, or two wordings, are refused."""
    *lead_ins, question = columns.prompt
    asked = list(block.column(question))

    def is_repeated(name: str) -> bool:
        return all(str(cell or "") in str(whole) for cell, whole in zip(block.column(name), asked, strict=True))

    lead_ins = [name for name in lead_ins if not (any(block.column(name)) and is_repeated(name))]
    others = [name for name in named_like(_PROMPTS, block.names, nested=False) if name not in columns.used]
    rivals = [name for name in others if not is_repeated(name)]
    rivals += [name for name in lead_ins if _are_numbers(block, [name])]
    if rivals:
        raise InputError(
            f"{rivals[0]!r} and {question!r} could each be the problem, or a part of it; choose {flags_for([question])}"
            f", or both with {flags_for([rivals[0], question])}"
        )
    return (*lead_ins, question)


def _are_numbers(block: Block, names: Sequence[str]) -> bool:
    cells = (cell for name in names for cell in block.column(name))
    return all(isinstance(cell, str) and " " not in cell.strip() and read_stated(cell) for cell in cells)
