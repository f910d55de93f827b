"""Problems a second in training. Every side takes AdamW steps on about 64 problems of base10_mul, in float32."""

import math
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from datasets import Dataset, disable_progress_bars
from torch.nn.functional import linear
from transformers import (
    AutoModelForCausalLM,
    DataCollatorForSeq2Seq,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from benchmarks.harness import Row, Side, isolated, rates
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.exports import tables
from numeral_arith.dataset_builder.numerals.tokenization import build_tokenizer
from numeral_arith.trainer_scripts.machine import device_named
from numeral_arith.trainer_scripts.models.building import build_model
from numeral_arith.trainer_scripts.models.shapes import model_config
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from numeral_arith.trainer_scripts.training.batches import StepPlan
from numeral_arith.trainer_scripts.training.trainer import ArithmeticTrainer

CONFIG = "base10_mul_2p13"
PYTHIA, DEMO = "EleutherAI/pythia-70m", "tiny-neox"
STEP_ROWS = 64
# Steps in each repeat. One more such stretch comes first, as a warm-up.
STEPS = {PYTHIA: 2, DEMO: 32}
TRL_LENGTHS = (256, 768)


class _Clock(TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.times.append(time.perf_counter())


def _shared(name: str, repeats: int) -> dict[str, Any]:
    return {
        "max_steps": STEPS[name] * (repeats + 1),
        "learning_rate": 2e-4,
        "save_strategy": "no",
        "disable_tqdm": True,
        "use_cpu": not torch.cuda.is_available(),
        "bf16": False,
        "output_dir": tempfile.gettempdir(),
    }


def _compact(name: str) -> Any:
    return build_model(resolve({"model_name_or_path": name, "init": "scratch"}).model, corpus_for(CONFIG).numerals)[0]


def _dataset() -> tuple[Dataset, float]:
    """The training rows, and their mean length."""
    corpus = corpus_for(CONFIG)
    problems = corpus.problems("train")
    table = pa.concat_tables(tables(corpus, problems)).select(["input_ids", "labels"])
    return Dataset(table), float(corpus.encode(problems).lengths.mean())


def _batches_of_one_length(steps: int) -> Dataset:
    """The best that grouping by length can do: batches cut from the sorted rows, at even quantiles."""
    dataset = _dataset()[0]
    batches = np.argsort(list(map(len, dataset["input_ids"]))).reshape(-1, STEP_ROWS)
    middles = (2 * np.arange(steps) + 1) * len(batches) // (2 * steps)
    return dataset.select(batches[middles].ravel()).flatten_indices(keep_in_memory=True)


def _timed(trainer: Trainer, name: str, step_rows: float = STEP_ROWS, note: str = "") -> Side:
    clock, steps = _Clock(), STEPS[name]
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(clock)
    trainer.train()
    return Side([steps * step_rows / (end - start) for start, end in pairwise(clock.times[steps - 1 :: steps])], note)


def ours(name: str, compiled: bool, repeats: int) -> Side:
    settings = resolve(
        {"model_name_or_path": name, "init": "scratch", "dataset_config": CONFIG, "use_muon": False},
        _shared(name, repeats) | {"torch_compile": compiled},
    )
    model = _compact(name)
    side = _timed(ArithmeticTrainer(model, corpus_for(CONFIG), settings, training_arguments(settings)), name)
    side.output = 6 * model.num_parameters() * _dataset()[1]
    return side


def padded(name: str, full_vocabulary: bool, compiled: bool, repeats: int) -> Side:
    disable_progress_bars()
    if full_vocabulary:
        model = AutoModelForCausalLM.from_config(
            model_config(resolve({"model_name_or_path": name}).model), dtype=torch.float32
        )
    else:
        model = _compact(name)
    arguments = TrainingArguments(
        per_device_train_batch_size=STEP_ROWS,
        train_sampling_strategy="sequential",
        torch_compile=compiled,
        **_shared(name, repeats),
    )
    collator = DataCollatorForSeq2Seq(build_tokenizer(corpus_for(CONFIG).numerals))
    return _timed(Trainer(model, arguments, collator, _batches_of_one_length(STEPS[name])), name)


def trl(name: str, length: int, repeats: int) -> Side:
    from trl import SFTConfig, SFTTrainer

    disable_progress_bars()
    dataset, mean_length = _dataset()
    packs = round(STEP_ROWS * mean_length / length)
    # `bfd` joins a whole batch into one sequence, so its packs stay short only if they are accumulated one by one.
    arguments = SFTConfig(
        packing=True,
        packing_strategy="bfd",
        max_length=length,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=packs,
        activation_checkpointing=False,
        loss_type="nll",
        **_shared(name, repeats),
    )
    tokenizer = build_tokenizer(corpus_for(CONFIG).numerals)
    trainer = SFTTrainer(_compact(name), arguments, train_dataset=dataset, processing_class=tokenizer)
    return _timed(trainer, name, packs * len(dataset) / len(trainer.train_dataset), f"packs of {length}")


def matrix_multiply(name: str, repeats: int) -> Side:
    """GFLOP/s at the shape of a step's largest multiply, by the fastest of the ways that PyTorch has."""
    config, device = _compact(name).config, device_named(None)
    tokens = round(STEP_ROWS * _dataset()[1])
    inputs, weight = (
        torch.randn(rows, config.hidden_size, device=device) for rows in (tokens, config.intermediate_size)
    )
    ways = {
        "float32": partial(linear, inputs, weight),
        "bfloat16": partial(linear, inputs.bfloat16(), weight.bfloat16()),
    }
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        ways["float32 in oneDNN"] = partial(torch.ops.mkldnn._linear_pointwise, inputs, weight, None, "none", [], "")
    gigaflops = 2 * tokens * weight.numel() / 1e9

    def measure(way: str) -> Side:
        count = math.ceil(2 / gigaflops)
        ways[way]()

        def work() -> float:
            for _ in range(count):
                output = ways[way]()
            return float(output[0, 0])

        return rates(work, count * gigaflops, repeats, way)

    return max(map(measure, ways), key=lambda side: side.rate)


def first_step(scale: int, repeats: int) -> Side:
    """All that training does with the whole corpus: sample it, shuffle it, and start on the first rows."""
    settings = resolve({"dataset_config": f"base10_mul_2p{scale}"})
    arguments = training_arguments(settings)
    return rates(
        lambda: len(StepPlan(settings.corpus(), RowOrder(settings), None, arguments).rows(0)), 2**scale, repeats
    )


def run_growth(repeats: int) -> Iterator[Row]:
    small, large = (isolated(first_step, scale, repeats) for scale in (20, 22))
    yield Row("Start training on 2^22 rows", "rows/s", large, "our own 2^20 rows", small)


def _useful(name: str, label: str, tuned: Side, repeats: int) -> Row:
    """6 x parameters x unpadded tokens, which counts the work that our shortcuts skip."""
    useful = Side([rate * tuned.output / 1e9 for rate in tuned.rates])
    best = isolated(matrix_multiply, name, 3 * repeats)
    return Row(f"Useful arithmetic in {label}", "GFLOP/s", useful, "The best matrix multiply", best)


def run(repeats: int) -> Iterator[Row]:
    tuned, work = isolated(ours, PYTHIA, False, 2 * repeats), "Train Pythia-70m"
    for is_full, tokens in ((True, "Pythia's 50,304 tokens"), (False, "our vocabulary")):
        plain = isolated(padded, PYTHIA, is_full, False, repeats)
        yield Row(work, "problems/s", tuned, f"Trainer, grouped by length, {tokens}", plain)
    yield _useful(PYTHIA, "Pythia-70m", tuned, repeats)

    tuned = isolated(ours, DEMO, False, 3 * repeats)
    baselines = {
        "Trainer, grouped by length": isolated(padded, DEMO, False, False, repeats),
        "The same, with `torch.compile`": isolated(padded, DEMO, False, True, repeats),
        "TRL, rows kept apart": max(
            (isolated(trl, DEMO, size, repeats) for size in TRL_LENGTHS), key=lambda side: side.rate
        ),
        "Ours, with `--torch_compile`": isolated(ours, DEMO, True, repeats),
    }
    for label, plain in baselines.items():
        yield Row("Train the demo model", "problems/s", tuned, label, plain)
    yield _useful(DEMO, "the demo model", tuned, repeats)
