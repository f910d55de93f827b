"""`python -m benchmarks.verifying RUN ...` prints, as CSV, the wrong answers that `verify` and random testing find."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

import typer

from numeral_arith.analysis.verifying.examiner import Examiner
from numeral_arith.analysis.verifying.proof import NotCovered
from numeral_arith.analysis.verifying.scope import Operands, Scope
from numeral_arith.analysis.verifying.verdict import Request, verdict_on
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel


def _random_problems(scope: Scope, has_widths: bool, rng: Random) -> Iterator[Operands]:
    """As a test split has them: uniform digits with fixed widths, and otherwise uniform lengths."""
    while True:
        lengths = [rng.randint(1, len(str(operand.most))) for operand in scope.operands]
        yield tuple(
            own.masked(rng.randint(0, own.most)) if has_widths else rng.randrange(10 ** (digits - 1), 10**digits)
            for own, digits in zip(scope.operands, lengths, strict=True)
        )


def main(runs: list[Path], problems: int = 40_000, seeds: int = 3) -> None:
    """Both sides try that many distinct problems. Nothing is stored in the runs."""
    print("run,seed,problems,search_wrong,search_causes,random_wrong,random_causes")
    for run in runs:
        saved = SavedModel.open(run)
        corpus, scope = saved.corpus, Scope.of(saved.corpus)
        if scope.size < 10 * problems:
            raise typer.BadParameter(f"{run} has so few problems that `verify` tries them all")
        for seed in range(seeds):
            request = Request(max_problems=problems, max_counterexamples=problems, seed=seed)
            ours = verdict_on(saved, corpus, NotCovered("only the search is measured"), request).verdict
            plain, drawn = (
                Examiner(saved, corpus, problems),
                _random_problems(scope, bool(corpus.config.widths), Random(seed)),
            )
            while missing := ours.problems_tried - plain.met:
                plain.answer([next(drawn) for _ in range(missing)])
            counts = ours.wrong_answers, len(ours.causes), plain.causes.total(), len(plain.causes)
            print(run.name, seed, ours.problems_tried, *counts, sep=",", flush=True)


if __name__ == "__main__":
    typer.run(main)
