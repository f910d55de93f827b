"""Building the 42 configs, scoring a million predictions, and how time and memory grow with the rows."""

import math
import operator
import os
import random
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Levenshtein

import numeral_arith
from benchmarks.harness import Row, Side, isolated, rates
from numeral_arith.dataset_builder.config_names import PAPER_CONFIGS
from numeral_arith.dataset_builder.description import described

PREDICTIONS = 1_000_000


def build(names: tuple[str, ...], amount: float, repeats: int) -> Side:
    def work() -> None:
        with tempfile.TemporaryDirectory() as folder:
            numeral_arith.build(names, output_dir=folder)

    return rates(work, amount, repeats)


def _plain_rows(operation: str, seed: str, rows: int) -> Iterator[dict[str, Any]]:
    """Rows of the right sizes and shapes. They are not kept distinct or disjoint, which helps the baseline."""
    generator, cells = random.Random(seed), list(product(range(1, 11), repeat=2))
    symbol, apply = {"add": ("+", operator.add), "mul": ("*", operator.mul)}[operation]
    for row in range(rows):
        m, n = cells[row % len(cells)]
        a, b = generator.randrange(10 ** (m - 1), 10**m), generator.randrange(10 ** (n - 1), 10**n)
        answer = str(apply(a, b))
        yield {
            "a": str(a),
            "b": str(b),
            "answer": answer,
            "a_digits": m,
            "b_digits": n,
            "prompt": f"{a}{symbol}{b}=",
            "completion": answer,
        }


def _shards(operation: str, seeds: list[str], rows: int) -> Iterator[dict[str, Any]]:
    for seed in seeds:
        yield from _plain_rows(operation, seed, rows)


def build_with_datasets() -> Side:
    """One pass, since it takes minutes. It too makes each row only once for all scales, and it writes no Parquet."""
    import datasets

    datasets.disable_progress_bars()
    cores = os.cpu_count() or 1

    def work() -> None:
        for name in (name for name in PAPER_CONFIGS if name.endswith("2p19")):
            tokenizer, operation = numeral_arith.load_tokenizer(name), described(name).task

            def tokenize(batch: dict[str, list[str]], tokenizer: Any = tokenizer) -> dict[str, Any]:
                prompts, answers = (tokenizer(batch[column])["input_ids"] for column in ("prompt", "completion"))
                pairs = [
                    (prompt, [*answer, tokenizer.eos_token_id]) for prompt, answer in zip(prompts, answers, strict=True)
                ]
                return {"input_ids": [p + a for p, a in pairs], "labels": [[-100] * len(p) + a for p, a in pairs]}

            with tempfile.TemporaryDirectory() as cache:
                for split, rows in {"train": 2**19, "validation": 4850, "test": 97850, "extrapolation": 12500}.items():
                    # Starting processes would cost a small split more than it saves.
                    processes = cores if rows > 50_000 else None
                    options = {"operation": operation, "seeds": [f"{split}{core}" for core in range(cores)]}
                    datasets.Dataset.from_generator(
                        _shards, gen_kwargs=options | {"rows": rows // cores}, cache_dir=cache, num_proc=processes
                    ).map(tokenize, batched=True, num_proc=processes)

    return rates(work, len(PAPER_CONFIGS), 1, "one pass")


def _answers() -> tuple[list[str], list[str]]:
    """Products of 1 to 10 digits by 1 to 10. Half the predictions have one digit drawn again."""
    generator = random.Random(0)
    references = [row["answer"] for row in _plain_rows("mul", "test", PREDICTIONS)]
    predictions = list(references)
    for row in range(0, PREDICTIONS, 2):
        text = references[row]
        position = generator.randrange(len(text))
        predictions[row] = text[:position] + generator.choice("123456789") + text[position + 1 :]
    return predictions, references


def score(repeats: int) -> Side:
    answers, function = _answers(), numeral_arith.score_predictions
    return rates(lambda: function(*answers), PREDICTIONS, repeats)


def score_in_a_loop(repeats: int) -> Side:
    """The three main metrics, with no checks on the input and no care for precision."""
    predictions, references = _answers()

    def work() -> list[float]:
        exact = similarity = error = 0.0
        for output, truth in zip(predictions, references, strict=True):
            exact += output == truth
            similarity += Levenshtein.normalized_similarity(output, truth)
            error += abs(math.log10(int(output) / int(truth)))
        return [total / PREDICTIONS for total in (exact, similarity, error)]

    return rates(work, PREDICTIONS, repeats)


def score_file(path: Path, rows: int, repeats: int) -> Side:
    return rates(lambda: numeral_arith.score(path, operation="mul")["rows"], rows, repeats)


def _write_answers(path: Path, rows: int, sentence: str) -> Path:
    """Operands of 1 to 10 digits and a response, half of which are wrong."""
    generator = random.Random(0)
    with path.open("w") as file:
        file.write("a,b,response\n")
        for row in range(rows):
            a, b = (generator.randrange(10 ** generator.randint(1, 10)) for _ in range(2))
            file.write(f'{a},{b},"{sentence.format(a=a, b=b, product=a * b + row % 2 * a)}"\n')
    return path


def run_score_file(repeats: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for kind, sentence in {"bare numbers": "{product}", "sentences": "{a} times {b} is {product:,}."}.items():
            small, large = (
                isolated(score_file, _write_answers(Path(folder) / "answers.csv", rows, sentence), rows, repeats)
                for rows in (PREDICTIONS // 4, PREDICTIONS)
            )
            yield Row(f"Score a CSV of a million {kind}", "rows/s", large, "a quarter of the rows", small)


def run_build(repeats: int) -> Iterator[Row]:
    tuned = isolated(build, (), len(PAPER_CONFIGS), repeats)
    yield Row(
        "Build the 42 configs",
        "configs/s",
        tuned,
        "from_generator and map, on every core",
        isolated(build_with_datasets),
    )


def run_growth(repeats: int) -> Iterator[Row]:
    small, large = (isolated(build, (f"base10_mul_2p{scale}",), 2**scale, repeats) for scale in (20, 22))
    yield Row("Build 2^22 rows", "rows/s", large, "our own 2^20 rows", small)


def run_score(repeats: int) -> Iterator[Row]:
    tuned, plain = isolated(score, repeats), isolated(score_in_a_loop, repeats)
    means = [tuned.output[name] for name in ("exact_match_accuracy", "normalized_edit_similarity", "relative_error")]
    if not all(map(math.isclose, means, plain.output)):
        raise AssertionError(f"the scores differ: {means} and {plain.output}")
    yield Row("Score a million predictions", "rows/s", tuned, "Python loop with RapidFuzz", plain)
