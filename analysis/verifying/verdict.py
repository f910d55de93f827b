"""One task of a model, put to the proof and then to the search, and exactly what that showed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random

from tqdm.auto import tqdm

from numeral_arith.analysis.verifying.causes import Find, by_cause, smallest
from numeral_arith.analysis.verifying.examiner import Examiner
from numeral_arith.analysis.verifying.margins import estimated_seconds
from numeral_arith.analysis.verifying.patterns import random_problem
from numeral_arith.analysis.verifying.proof import NotCovered, Proved, Unproved
from numeral_arith.analysis.verifying.scope import Scope
from numeral_arith.analysis.verifying.search import sample, search
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.problems import Example
from numeral_arith.dataset_builder.randomness import make_key
from numeral_arith.errors import InputError, shortened
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.runs.verdicts import Cause, Status, Verdict

Proof = NotCovered | Proved | Unproved
# What a search should spend on margins. Starting up and decoding its finds make that about a minute.
_SECONDS = 40
_LEAST_PROBLEMS, _SAMPLE_ROWS = 100, 64
_LEAST_FINDS, _MOST_FINDS = 50, 10_000
# So few problems are all tried, unless that would take over so many times as long as a search.
_FEW, _MOST_SEARCHES = 2**20, 100
# A proof rests on an argument, so this share of a search still looks for anything that it overlooked.
_SHARE_AFTER_PROOF = 0.1


@dataclass(frozen=True)
class Request:
    lengths: Sequence[int] | None = None
    max_problems: int | None = None
    max_counterexamples: int | None = None
    seed: int = 0
    seconds: float = _SECONDS

    def shares(self, tasks: int) -> list["Request"]:
        """One for each task of a mixture. Together they ask for no more than this one, but each for something."""

        def share(limit: int | None, index: int) -> int | None:
            return limit and max(1, (limit + index) // tasks)

        return [
            replace(
                self,
                max_problems=share(self.max_problems, index),
                max_counterexamples=share(self.max_counterexamples, index),
                seconds=self.seconds / tasks,
            )
            for index in range(tasks)
        ]


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    finds: list[Find]
    # What to train on: the finds, and the problems whose right answer was miswritten.
    lessons: list[Example]


def scope_of(corpus: Corpus, request: Request) -> Scope | None:
    """None for a task that draws its own problems."""
    if corpus.task.draw and request.lengths:
        raise InputError(f"{corpus.task.noun} draws its own problems, so --digits cannot choose them")
    return None if corpus.task.draw else Scope.of(corpus, request.lengths)


def verdict_on(saved: SavedModel, corpus: Corpus, proof: Proof, request: Request) -> Outcome:
    scope = scope_of(corpus, request)
    usual = _usual_budget(saved, corpus, scope, request.seconds)
    most_finds = request.max_counterexamples or min(_MOST_FINDS, max(_LEAST_FINDS, usual // 10))
    if isinstance(proof, Proved):
        usual = max(_LEAST_PROBLEMS, int(usual * _SHARE_AFTER_PROOF))
    budget = request.max_problems or usual
    few = budget if request.max_problems or isinstance(proof, Proved) else min(_FEW, _MOST_SEARCHES * usual)
    tries_all = scope is not None and scope.size <= max(budget, few)

    suspects = proof.suspects.rows() if isinstance(proof, Unproved) else []
    if scope and request.lengths:
        suspects = [operands for operands in suspects if operands in scope]
    suspects = suspects[: min(most_finds, (budget + 1) // 2)]
    outside = [operands for operands in suspects if scope and operands not in scope]

    total = scope.size + len(outside) if scope and tries_all else budget
    label, rng = "Trying every problem" if tries_all else "Searching", Random(make_key("verify", request.seed))
    with tqdm(total=total, desc=label, unit="problem", unit_scale=True, leave=False, disable=None) as bar:
        examiner = Examiner(saved, corpus, most_finds, bar.update)
        examiner.answer(suspects)
        if scope is None:
            sample(examiner, budget, rng)
        elif tries_all:
            examiner.answer(scope)
        else:
            search(examiner, scope, budget, rng)
    if not examiner.tried:
        raise InputError(f"{corpus.task.noun} fails on each of the {examiner.met:,} problems that were put to it")

    words = f"{corpus.task.noun} with {scope.words}" if scope else f"the problems that {corpus.task.noun} draws"
    if examiner.tried < examiner.met:
        words += ", wherever that function has an answer"
    if examiner.finds and outside:
        words += ", and others that the proof pointed to"
    lessons = [*(find.example for find in examiner.finds), *examiner.miswritten][:most_finds]
    return Outcome(_verdict(examiner, words, proof, tries_all, request.seed), examiner.finds, lessons)


def combined(outcomes: Mapping[str, Outcome]) -> Outcome:
    """Of a mixture's tasks, by name. It is proved only if each of them is."""
    if len(outcomes) == 1:
        return next(iter(outcomes.values()))
    verdicts = [outcome.verdict for outcome in outcomes.values()]
    statuses = {verdict.status for verdict in verdicts}
    verdict = Verdict(
        "falsified" if "falsified" in statuses else "not_falsified" if "not_falsified" in statuses else "proved",
        "; ".join(verdict.scope for verdict in verdicts),
        sum(verdict.problems_tried for verdict in verdicts),
        sum(verdict.wrong_answers for verdict in verdicts),
        "\n".join(verdict.statement for verdict in verdicts),
        verdicts[0].seed,
        [replace(one, cause=f"{name}: {one.cause}") for name, own in outcomes.items() for one in own.verdict.causes],
    )
    finds = [replace(one, cause=f"{name}: {one.cause}") for name, own in outcomes.items() for one in own.finds]
    # Two tasks may share a problem, as `add` and `nested` do.
    finds = list({find.problem: find for find in finds}.values())
    lessons = {example.prompt: example for outcome in outcomes.values() for example in outcome.lessons}
    return Outcome(verdict, smallest(finds, len(finds)), list(lessons.values()))


def _usual_budget(saved: SavedModel, corpus: Corpus, scope: Scope | None, seconds: float) -> int:
    """A round number of problems, which is the same on every machine and for every seed."""
    rng = Random(0)
    cases = [random_problem(scope, rng) if scope else corpus.task.drawn(rng) for _ in range(_SAMPLE_ROWS)]
    cases, problems = Examiner(saved, corpus, 0).solved(cases)
    if not cases:
        return _LEAST_PROBLEMS
    # Where many replies are right, a margin rules few problems out, and most must be decoded too.
    cost = estimated_seconds(saved.model, corpus.encode(problems)) * (4 if corpus.task.check else 1)
    return max(_LEAST_PROBLEMS, int(float(f"{seconds / cost:.1e}")))


def _verdict(examiner: Examiner, scope: str, proof: Proof, tries_all: bool, seed: int) -> Verdict:
    wrong, tried = examiner.causes.total(), examiner.tried
    status: Status
    if wrong:
        status, answers = "falsified", f"{wrong:,} wrong answer{'s' * (wrong > 1)}"
        if tries_all:
            statement = f"Falsified for {scope}: {answers} among all {tried:,} problems."
        else:
            least = "at least " if examiner.suspects else ""
            statement = f"Falsified for {scope}: {least}{answers} among {tried:,} problems tried."
            statement += "" if examiner.corpus.task.draw else " The search seeks them out, so that is no error rate."
    elif isinstance(proof, Proved) and not examiner.miswritten:
        status, scope = "proved", proof.scope
        statement = (
            f"Proved for {scope}. In all {proof.contexts:,} contexts the right token leads by "
            f"{proof.least_margin:.3g} or more, where {proof.required_margin:.3g} is required."
        )
    elif tries_all and not examiner.miswritten:
        status, statement = "proved", f"Proved for {scope}: all {tried:,} problems are answered rightly."
    else:
        status = "not_falsified"
        statement = f"Not falsified for {scope}: no wrong answer among {tried:,} problems tried. That is no proof."
    if examiner.miswritten and not wrong:
        statement += (
            f" For {len(examiner.miswritten):,}, such as {shortened(examiner.miswritten[0].prompt)}, the value is "
            "right but is written otherwise, as with a stray zero, which exact match counts as wrong."
        )
    if isinstance(proof, Unproved):
        statement += (
            f" The proof for all lengths fails in {proof.failing_contexts:,} of {proof.contexts:,} contexts, with a "
            f"least margin of {proof.least_margin:.3g} where {proof.required_margin:.3g} is required."
        )
    causes = [Cause(count=examiner.causes[cause], **own[0].as_row()) for cause, own in by_cause(examiner.finds).items()]
    return Verdict(status, scope, tried, wrong, statement, seed, causes)
