"""How the time and memory of decoding with a window grow with the operands' length."""

from collections.abc import Iterator

import psutil

import numeral_arith
from benchmarks.harness import WORK, Row, Side, isolated, rates
from numeral_arith.trainer_scripts.inference.evaluation import problems_of_length
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel

MODEL, ROWS = WORK / "window", 16
# The shipped add-long has `local` positions, which see fewer keys.
SETTINGS = {"recipe": "add-long", "positions": "window", "max_steps": 3000, "seed": 0, "max_eval_samples": 100}


def prepare() -> Side:
    results = numeral_arith.train(**SETTINGS, output_dir=MODEL)
    return Side([results["train"]["rows"] / results["train"]["seconds"]])


def decode(digits: int, repeats: int) -> Side:
    saved = SavedModel.open(MODEL)
    problems = problems_of_length(saved.corpus, digits, ROWS)
    # The first use of each kernel takes memory that has nothing to do with the length.
    saved.table(problems_of_length(saved.corpus, 40, ROWS))
    before = psutil.Process().memory_info().rss / 2**20
    side = rates(lambda: saved.table(problems)["exact_match"].to_pylist(), ROWS * digits, repeats)
    side.note, side.output = f"{sum(side.output)} of {ROWS} right", before
    return side


def run(repeats: int) -> Iterator[Row]:
    isolated(prepare)
    short, long = (isolated(decode, digits, repeats) for digits in (200, 2000))
    for side in (short, long):
        side.note += f"; {side.peak_mb - side.output:.0f} MB for decoding"
    yield Row("Decode 2,000-digit sums with `--positions window`", "digits/s", long, "200-digit sums", short)
