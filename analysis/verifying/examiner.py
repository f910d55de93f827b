"""Puts problems to a model, each once, and keeps count of them and of its wrong answers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from numeral_arith.analysis.verifying.causes import Find, cause_of, smallest
from numeral_arith.analysis.verifying.margins import least_margins
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.problems import Example, Problems
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.inference.evaluation import predictions_table
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel

# A problem's operands, or the whole `Example` of a task that draws its own.
Case = tuple[Any, ...]
# Another order of sums may turn a smaller margin negative.
_CLOSE = 1e-3
_DECODED_AT_ONCE = 2**14


class Measured(NamedTuple):
    margin: float
    # Which token of the output has that margin.
    token: int
    case: Case


class Examiner:
    """`corpus` is that of one of the run's tasks. It keeps `most_finds`, and tells `count` of each new problem."""

    def __init__(
        self, saved: SavedModel, corpus: Corpus, most_finds: int, count: Callable[[int], object] = int
    ) -> None:
        self.corpus, self.most_finds, self._count = corpus, most_finds, count
        self._decode = replace(saved.decode, progress=False)
        self._whole = replace(saved.corpus, task=replace(saved.corpus.task, check=None))
        self._met: set[Case] = set()
        self._unanswerable: set[Case] = set()
        # The problems whose margin is negative or nearly so, and that have not been decoded.
        self.suspects: dict[Case, Measured] = {}
        self.finds: list[Find] = []
        # Of all wrong answers, those that were not kept too.
        self.causes: Counter[str] = Counter()
        # `predict` reads these outputs as the true answer, but exact match counts them wrong, as it does 00 for 0.
        self.miswritten: list[Example] = []

    def __contains__(self, case: Case) -> bool:
        return case in self._met

    @property
    def met(self) -> int:
        return len(self._met)

    @property
    def tried(self) -> int:
        """Without the problems for which the user's function has no answer."""
        return len(self._met) - len(self._unanswerable)

    def measure(self, cases: Iterable[Case]) -> list[Measured]:
        """The margins of those that are new."""
        cases, problems = self.solved(self._new(cases))
        if not cases:
            return []
        margins, tokens = least_margins(self._decode.model, self.corpus.encode(problems))
        measured = list(map(Measured, margins.tolist(), tokens.tolist(), cases))
        self.suspects |= {one.case: one for one in measured if one.margin < _CLOSE}
        return measured

    def answer(self, cases: Iterable[Case]) -> None:
        """Decode those that are new, whatever their margins."""
        waiting = iter(cases)
        while chunk := list(islice(waiting, self.corpus.rows_at_once(_DECODED_AT_ONCE))):
            self.confirm(self._new(chunk))

    def confirm_suspects(self) -> None:
        """Until there are enough finds. Those that lose at different tokens take turns, the first met first."""
        by_token = defaultdict(list)
        for suspect in self.suspects.values():
            by_token[suspect.token].append(suspect.case)
        waiting = (case for turn in zip_longest(*by_token.values()) for case in turn if case)
        while (room := self.most_finds - self.causes.total()) > 0:
            if not (chunk := list(islice(waiting, min(_DECODED_AT_ONCE, max(room, self.most_finds // 10))))):
                break
            self.confirm(chunk)

    def confirm(self, cases: Sequence[Case]) -> None:
        """Answer them as `predict` does. A negative margin is not enough: wrong steps may end in the right answer."""
        for case in cases:
            self.suspects.pop(case, None)
        cases, problems = self.solved(cases)
        if not cases:
            return
        task = self.corpus.task
        table = predictions_table(
            self._decode, self._whole, task.written(problems) if self._whole.is_text else problems
        )
        differs = pc.not_equal(table["prediction"], table["answer"]).fill_null(True).to_numpy()
        finds = [
            Find(example, row["prediction"], self._cause(example, row))
            for example, row in zip(task.examples(problems[differs]), table.filter(differs).to_pylist(), strict=True)
            if not (task.check and task.accepts(row["prediction"], example))
        ]
        if not task.check:
            self.miswritten += task.examples(problems[~differs & ~table["exact_match"].to_numpy()])
        self.causes.update(find.cause for find in finds)
        self.finds = smallest([*self.finds, *finds], self.most_finds)

    def solved(self, cases: Sequence[Case]) -> tuple[list[Case], Problems]:
        """Without those on which the user's function fails, as one that divides by a - b does where a = b."""
        task = self.corpus.task
        if task.draw:
            return list(cases), Problems.of_examples([Example(*case) for case in cases])
        if not self.corpus.config.runs_users_code:
            return list(cases), task.solved(Problems.of(cases, task.operand_count))
        answers = {}
        for case in cases:
            with suppress(InputError):
                answers[case] = task.answer(case)
        self._unanswerable.update(case for case in cases if case not in answers and case in self._met)
        problems = Problems.of(list(answers), task.operand_count)
        return list(answers), replace(problems, answers=np.array(list(answers.values()), object))

    def _new(self, cases: Iterable[Case]) -> list[Case]:
        new = [case for case in dict.fromkeys(cases) if case not in self._met]
        self._met.update(new)
        self._count(len(new))
        return new

    def _cause(self, example: Example, row: dict[str, Any]) -> str:
        if example.group:
            return f"in the group {example.group}"
        return "fails the task's check" if self.corpus.task.check else cause_of(row, self.corpus.numerals)
