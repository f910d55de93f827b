"""The search for wrong answers: many short climbs from patterned problems towards the smallest margin."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from numeral_arith.analysis.verifying.examiner import Case, Examiner, Measured
from numeral_arith.analysis.verifying.patterns import changed_problem, patterned_problem, random_problem
from numeral_arith.analysis.verifying.scope import Scope
from numeral_arith.analysis.verifying.shrinking import shrink

# A climb has so many rounds of so many problems. Those of its first rounds are fresh.
_ROUNDS, _FRESH_ROUNDS, _ROUND = 16, 4, 256
# This share of the climbs keeps below some length. Otherwise the weaknesses of long problems hide those of short ones.
_SHORT_SHARE = 0.5
_PATTERNED_SHARE = 0.75
# Each round changes the problems with the smallest margins, of which only so many may have theirs at one token.
_PARENTS, _PARENTS_ALIKE = 16, 8
# Once there is something to shrink, this share of the problems is kept back for that.
_SHRINKING_SHARE = 0.1
# After so many proposals in a row that bring nothing new, there are taken to be no more.
_PATIENCE = 1000


def search(examiner: Examiner, scope: Scope, budget: int, rng: Random) -> None:
    """Until the examiner has met `budget` problems."""
    _climb_until(int(budget * (1 - _SHRINKING_SHARE)), examiner, scope, rng)
    examiner.confirm_suspects()
    shrink(examiner, scope, budget, rng)
    _climb_until(budget, examiner, scope, rng)
    examiner.confirm_suspects()


def sample(examiner: Examiner, budget: int, rng: Random) -> None:
    """A task that draws its own problems has no operands to change, so it can only be drawn from."""
    while cases := _proposed(lambda: examiner.corpus.task.drawn(rng), examiner, min(_ROUND, budget - examiner.met)):
        examiner.measure(cases)
    examiner.confirm_suspects()


def _fresh_problem(scope: Scope, rng: Random) -> Case | None:
    operands = (patterned_problem if rng.random() < _PATTERNED_SHARE else random_problem)(scope, rng)
    return operands if operands in scope else None


def _climb_until(stop: int, examiner: Examiner, scope: Scope, rng: Random) -> None:
    while examiner.met < stop:
        shorter = replace(scope, lengths=scope.lengths[: rng.randint(1, len(scope.lengths))])
        if rng.random() < _SHORT_SHARE:
            _climb(stop, examiner, shorter, rng)
        elif not _climb(stop, examiner, scope, rng):
            return


def _climb(stop: int, examiner: Examiner, scope: Scope, rng: Random) -> bool:
    """One climb stays near one weakness, so each starts afresh. False if there is nowhere left to start."""

    def child() -> Case | None:
        operands = changed_problem(scope, rng.choice(parents).case, rng)
        return operands if operands in scope else None

    left = stop - examiner.met
    # A small budget has shorter rounds, and not fewer.
    size = min(_ROUND, max(_PARENTS, left // _ROUNDS))
    start = _proposed(lambda: _fresh_problem(scope, rng), examiner, min(_FRESH_ROUNDS * size, left))
    parents = _best(examiner.measure(start))
    for _ in range(_ROUNDS - _FRESH_ROUNDS if parents else 0):
        parents = _best([*parents, *examiner.measure(_proposed(child, examiner, min(size, stop - examiner.met)))])
    return bool(start)


def _best(measured: Sequence[Measured]) -> list[Measured]:
    best, alike = [], Counter[int]()
    for one in sorted(measured):
        alike[one.token] += 1
        if alike[one.token] <= _PARENTS_ALIKE:
            best.append(one)
    return best[:_PARENTS]


def _proposed(propose: Callable[[], Case | None], examiner: Examiner, count: int) -> list[Case]:
    """Up to `count` problems that have not been met."""
    cases: dict[Case, None] = {}
    misses = 0
    while len(cases) < count and misses < _PATIENCE:
        case = propose()
        if case is None or case in cases or case in examiner:
            misses += 1
        else:
            cases[case], misses = None, 0
    return list(cases)
