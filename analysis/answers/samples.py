"""Several samples for one problem: a row for each, and the chance that one of k is right."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pyarrow as pa

from numeral_arith.analysis.answers.joining import ID_NAMES
from numeral_arith.tables.blocks import Block, Cell
from numeral_arith.tables.names import key, leaf

_SAMPLE_NAMES = "sample sampleid sampleidx sampleindex samplenumber attempt trial epoch repeat rollout".split()  # noqa: SIM905
# How the roles that pose a problem begin.
_POSING = ("a", "b", "operand", "problem")
_MODEL_NAMES = ("model", "modelname", "modelid")
_USUAL_K = (1, 2, 4, 5, 8, 10, 16, 32, 64, 100, 128, 256, 512, 1024)
_INDEX = re.compile(r"\.(\d{1,6})(?=\.|$)|\[(\d{1,6})\]")


def without_index(path: str) -> str:
    return _INDEX.sub("", path)


def with_indexed(block: Block, paths: Collection[str]) -> Block:
    """Add a column for each path with an index, such as `operands.0` or `choices[1].text`."""
    indexed = {path: name for path in paths if path not in block.names and (name := without_index(path)) in block.names}

    def column(name: str) -> Sequence[Cell]:
        if name not in indexed:
            return block.column(name)
        # Lists of one item leave no trace in a cell, and their index is 0.
        index = max(int(dotted or bracketed) for dotted, bracketed in _INDEX.findall(name))
        lists = (cell if isinstance(cell, list) else [cell] for cell in block.column(indexed[name]))
        return [cells[index] if index < len(cells) else None for cells in lists]

    return Block(block.numbers, [*block.names, *indexed], column) if indexed else block


def one_sample_a_row(block: Block, prediction: str, whole: Collection[str]) -> Block:
    """Other lists as long as a row's samples, such as their marks, are dealt out with them, unless named in `whole`."""
    cells = block.column(prediction)
    if list not in map(type, cells):
        return block
    counts = [len(cell) if isinstance(cell, list) else 1 for cell in cells]

    def column(name: str) -> list[Cell]:
        dealt: list[Cell] = []
        for cell, count in zip(block.column(name), counts, strict=True):
            dealt += cell if isinstance(cell, list) and len(cell) == count and name not in whole else [cell] * count
        return dealt

    numbers = [number for number, count in zip(block.numbers, counts, strict=True) for _ in range(count)]
    return Block(numbers, block.names, column)


def problem_identity(block: Block, columns: Mapping[str, str]) -> list[str]:
    """The columns that tell problems apart, if the table numbers its samples and gives each a row of its own."""

    def distinct(*names: str) -> int:
        return len(set(zip(*(map(str, block.column(name)) for name in names), strict=True)))

    sample = next((name for name in block.names if key(name) in _SAMPLE_NAMES), None)
    if sample is None:
        return []
    ids = [name for name in block.names if key(name) in ID_NAMES and distinct(name) < len(block)]
    identity = ids[:1] + [name for role, name in columns.items() if role.startswith(_POSING)]
    # Many tables number all their rows under such a name.
    if not identity or (distinct(sample) == len(block) and distinct(*identity) > 1):
        return []
    return identity + [name for role, name in columns.items() if role in ("operation", "reference")]


def answerers(block: Block, columns: Mapping[str, str]) -> list[str]:
    """The columns that say whose reply a row is. The replies of two models are never samples of one problem."""
    return [name for name in block.names if name == columns.get("group") or leaf(name) in _MODEL_NAMES]


class SampleTally:
    """How many problems have n samples, of which c are right."""

    def __init__(self) -> None:
        self._closed: Counter[tuple[int, int]] = Counter()
        self._open: dict[int, list[int]] = defaultdict(lambda: [0, 0])

    def add(self, table: pa.Table, scattered: bool) -> None:
        """`scattered` problems may have more samples further on, so each is kept in memory."""
        if "problem" not in table.column_names:
            right = int(table["exact_match"].to_numpy().sum())
            self._closed.update({(1, 1): right, (1, 0): len(table) - right})
            return
        grouped = table.group_by("problem").aggregate([("exact_match", "count"), ("exact_match", "sum")]).to_pydict()
        counts = zip(grouped["exact_match_count"], grouped["exact_match_sum"], strict=True)
        if not scattered:
            self._closed.update(counts)
            return
        for problem, (samples, right) in zip(grouped["problem"], counts, strict=True):
            self._open[problem][0] += samples
            self._open[problem][1] += right

    def summary(self) -> dict[str, Any] | None:
        """None if no problem has two samples. k goes up to the fewest samples that any problem has."""
        counts = self._closed + Counter((samples, right) for samples, right in self._open.values())
        if all(samples == 1 for samples, _ in counts):
            return None
        problems, fewest, most = counts.total(), min(counts)[0], max(counts)[0]
        sizes = sorted({k for k in (*_USUAL_K, fewest) if k <= fewest})
        means = {str(k): sum(count * pass_at_k(*kind, k) for kind, count in counts.items()) / problems for k in sizes}
        return {"problems": problems, "fewest": fewest, "most": most, "pass_at_k": means}


def pass_at_k(samples: int, right: int, k: int) -> float:
    """The chance that k of the samples, drawn without replacement, hold a right one (arXiv 2107.03374).

    >>> pass_at_k(4, 1, 2)
    0.5
    """
    return 1 - math.comb(samples - right, k) / math.comb(samples, k)
