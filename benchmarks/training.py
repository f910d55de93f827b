"""Problems a second in training. Every side takes AdamW steps on about 64 problems of base10_mul, in float32."""

import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pyarrow as pa
import torch
from datasets import Dataset, disable_progress_bars
from transformers import (
    AutoModelForCausalLM,
    DataCollatorForSeq2Seq,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)

from benchmarks.harness import Row, Side, isolated, rates
from numeral_arith.allocator import keep_freed_memory
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.numerals.tokenization import build_tokenizer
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
# Steps in each repeat. Two more such stretches come first, as a warm-up.
STEPS = {PYTHIA: 1, DEMO: 12}
TRL_LENGTHS = (256, 512, 768, 1536)


class _Clock(TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.times.append(time.perf_counter())


def _shared(name: str, repeats: int) -> dict[str, Any]:
    return {
        "max_steps": STEPS[name] * (repeats + 2),
        "learning_rate": 2e-4,
        "save_strategy": "no",
        "disable_tqdm": True,
        "use_cpu": not torch.cuda.is_available(),
        "bf16": False,
        "output_dir": tempfile.gettempdir(),
    }


def _compact(name: str) -> Any:
    return build_model(resolve({"model_name_or_path": name, "init": "scratch"}).model, Corpus(CONFIG).numerals)[0]


def _dataset() -> tuple[Dataset, float]:
    """The training rows, and their mean length."""
    corpus = Corpus(CONFIG)
    problems = corpus.problems("train")
    table = pa.concat_tables(corpus.tables(problems)).select(["input_ids", "labels"])
    return Dataset(table), float(corpus.encode(problems).lengths.mean())


def _timed(trainer: Trainer, name: str, step_rows: float = STEP_ROWS, note: str = "") -> Side:
    clock, steps = _Clock(), STEPS[name]
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(clock)
    trainer.train()
    return Side(
        [steps * step_rows / (end - start) for start, end in pairwise(clock.times[2 * steps - 1 :: steps])], note
    )


def ours(name: str, repeats: int) -> Side:
    keep_freed_memory()
    settings = resolve(
        {"model_name_or_path": name, "init": "scratch", "dataset_config": CONFIG, "use_muon": False},
        _shared(name, repeats),
    )
    model = _compact(name)
    side = _timed(ArithmeticTrainer(model, Corpus(CONFIG), settings, training_arguments(settings)), name)
    side.output = 6 * model.num_parameters() * _dataset()[1]
    return side


def padded(name: str, full_vocabulary: bool, repeats: int) -> Side:
    if full_vocabulary:
        model = AutoModelForCausalLM.from_config(
            model_config(resolve({"model_name_or_path": name}).model), dtype=torch.float32
        )
    else:
        model = _compact(name)
    arguments = TrainingArguments(per_device_train_batch_size=STEP_ROWS, **_shared(name, repeats))
    collator = DataCollatorForSeq2Seq(build_tokenizer(Corpus(CONFIG).numerals))
    return _timed(Trainer(model, arguments, collator, _dataset()[0]), name)


def trl(name: str, strategy: str, length: int, repeats: int) -> Side:
    from trl import SFTConfig, SFTTrainer

    disable_progress_bars()
    dataset, mean_length = _dataset()
    packs = round(STEP_ROWS * mean_length / length)
    # `bfd` joins a whole batch into one sequence, so its packs stay short only if they are accumulated one by one.
    batch, accumulation = (1, packs) if strategy == "bfd" else (packs, 1)
    arguments = SFTConfig(
        packing=True,
        packing_strategy=strategy,
        max_length=length,
        per_device_train_batch_size=batch,
        gradient_accumulation_steps=accumulation,
        activation_checkpointing=False,
        loss_type="nll",
        **_shared(name, repeats),
    )
    tokenizer = build_tokenizer(Corpus(CONFIG).numerals)
    trainer = SFTTrainer(_compact(name), arguments, train_dataset=dataset, processing_class=tokenizer)
    return _timed(trainer, name, packs * len(dataset) / len(trainer.train_dataset), f"packs of {length}")


def matrix_multiply(repeats: int) -> Side:
    """GFLOP/s on square matrices, at the better of two sizes."""

    def measure(size: int) -> Side:
        a, b, out = torch.randn(3, size, size, device="cuda" if torch.cuda.is_available() else "cpu")
        count = (4096 // size) ** 3
        torch.mm(a, b, out=out)
        return rates(
            lambda: [torch.mm(a, b, out=out) for _ in range(count)][-1][0, 0].item(),
            count * 2 * size**3 / 1e9,
            repeats,
            f"size {size}",
        )

    return max(map(measure, (2048, 4096)), key=lambda side: side.rate)


def first_step(scale: int, repeats: int) -> Side:
    """All that training does with the whole corpus: sample it, shuffle it, and start on the first rows."""
    settings = resolve({"dataset_config": f"base10_mul_2p{scale}"})
    arguments = training_arguments(settings)
    return rates(
        lambda: len(StepPlan(settings.corpus(), RowOrder(settings), None, arguments).rows(0)), 2**scale, repeats
    )


def run_growth(repeats: int) -> Iterator[Row]:
    small, large = (isolated(first_step, scale, repeats) for scale in (20, 22))
    yield Row("Start training on 2^22 rows", "rows/s", large, "our own 2^20 rows", small, None)


def run(repeats: int) -> Iterator[Row]:
    for name, label in ((PYTHIA, "Pythia-70m"), (DEMO, "the demo model")):
        work, tuned = f"Train {label}", isolated(ours, name, 2 * repeats)
        if name == PYTHIA:
            useful = Side([rate * tuned.output / 1e9 for rate in tuned.rates], peak_mb=tuned.peak_mb)
            yield Row(
                f"Useful arithmetic in {label}",
                "GFLOP/s",
                useful,
                "float32 matrix multiply",
                isolated(matrix_multiply, repeats),
                0.8,
            )
            yield Row(
                work, "problems/s", tuned, "Trainer, padded, 50,304 tokens", isolated(padded, name, True, repeats), 7
            )
        yield Row(work, "problems/s", tuned, "Trainer, padded, compact", isolated(padded, name, False, repeats), 2)
        best = max((isolated(trl, name, "bfd", length, repeats) for length in TRL_LENGTHS), key=lambda side: side.rate)
        yield Row(work, "problems/s", tuned, "TRL, rows kept apart (bfd)", best, 1.2)
        yield Row(
            work,
            "problems/s",
            tuned,
            "TRL, rows cut and mixed (wrapped)",
            isolated(trl, name, "wrapped", 64, repeats),
            None,
        )
