"""Join replies to their problems, when a batch interface has returned them apart and in any order."""

from collections.abc import Mapping, Sequence
from itertools import chain

from numeral_arith.analysis.answers.columns import candidates, find_columns, states_a_truth
from numeral_arith.errors import InputError
from numeral_arith.tables.blocks import Block, Cell
from numeral_arith.tables.names import key, listed, named_like
from numeral_arith.tables.reading import Source, read_blocks, source_name

ID_NAMES = ("customid", "problemid", "questionid", "taskid", "docid", "id", "key", "idx", "index")


class ProblemFile:
    """Every problem is held in memory."""

    def __init__(self, source: Source, given: Mapping[str, str]) -> None:
        self.name = source_name(source)

        def is_header(names: Sequence[str]) -> bool:
            own = {role: name for role, name in given.items() if role != "prediction" and key(name) in map(key, names)}
            return not set(ID_NAMES).isdisjoint(map(key, names)) and states_a_truth(find_columns(names, own))

        try:
            self._blocks = list(read_blocks(source, is_header))
        except InputError as error:
            raise InputError(f"cannot read the problems in {self.name}: {error}") from None
        names = list(dict.fromkeys(chain.from_iterable(block.names for block in self._blocks)))
        # An exported file has a `prediction` to fill in. Whatever is there is not the reply.
        self._names = [name for name in names if not any(candidates("prediction", [name], names))]
        self._columns: dict[str, list[Cell]] = {}
        self._rows: dict[str, int] = {}
        self._answered: set[int] = set()
        self.id_column = ""

    def join(self, replies: Block) -> Block:
        """The replies, with the columns of their problems."""
        if not self.id_column:
            self._match_ids(replies.names)
        rows = []
        for number, cell in zip(replies.numbers, replies.column(self.id_column), strict=True):
            if (row := self._rows.get(str(cell).strip())) is None:
                raise InputError(f"row {number} has the {self.id_column} {cell!r}, which is not in {self.name}")
            rows.append(row)
        self._answered.update(rows)
        added = [name for name in self._names if key(name) not in set(map(key, replies.names))]

        def column(name: str) -> Sequence[Cell]:
            return list(map(self._column(name).__getitem__, rows)) if name in added else replies.column(name)

        return Block(replies.numbers, [*replies.names, *added], column)

    def unanswered(self) -> list[int]:
        numbers = chain.from_iterable(block.numbers for block in self._blocks)
        return [number for row, number in enumerate(numbers) if row not in self._answered]

    def _match_ids(self, reply_names: Sequence[str]) -> None:
        ours, theirs = (list(named_like(ID_NAMES, names, nested=False)) for names in (self._names, reply_names))
        pairs = [(own, other) for other in theirs for own in ours if key(own) == key(other)]
        # A batch's own `id` names the request, and its `custom_id` is whatever the problems call theirs.
        if ours and theirs and key(theirs[0]) == "customid" and key(ours[0]) != "customid":
            pairs = [(ours[0], theirs[0])]
        if not pairs:
            raise InputError(f"it shares no id column, such as custom_id, with {self.name}. {listed(self._names)}")
        own, self.id_column = pairs[0]
        for row, cell in enumerate(self._column(own)):
            if self._rows.setdefault(str(cell).strip(), row) != row:
                raise InputError(f"{self.name} has the {own} {cell!r} twice")

    def _column(self, name: str) -> list[Cell]:
        if name not in self._columns:
            self._columns[name] = [cell for block in self._blocks for cell in block.column(name)]
        return self._columns[name]
