"""What people wait for, timed as whole processes: a busy machine, start-up, and runs in a row."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.harness import Row, Side, in_turns

MODEL, PROBLEM = Path("results/mul5x5").absolute(), "55003*80002"
# Each run takes about ten seconds on one core.
STUDY = {"settings": {"recipe": "demo", "max_steps": 500, "max_eval_samples": 2000}, "grid": {"seed": list(range(16))}}
_STOCK_PREDICT = f"""
from transformers import AutoModelForCausalLM, AutoTokenizer
model, tokenizer = (kind.from_pretrained({str(MODEL)!r}) for kind in (AutoModelForCausalLM, AutoTokenizer))
print(tokenizer.decode(model.generate(**tokenizer("{PROBLEM}=", return_tensors="pt"))[0]))
"""


def python(arguments: Sequence[str], folder: str | None = None) -> Side:
    """How often a minute this could run. The memory is that of its largest process."""
    with TemporaryDirectory() as scratch:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder or scratch, stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Side([60 / seconds], peak_mb=usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def command(*arguments: str, folder: str | None = None) -> Side:
    return python(["-m", "numeral_arith", *arguments], folder)


@contextmanager
def half_the_cores_busy() -> Iterator[None]:
    with ExitStack() as others:
        for _ in range(max(1, torch.get_num_threads() // 2)):
            process = others.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            others.callback(process.kill)
        yield


def sweep_share() -> Side:
    """The percentage of the cores' time, from the command's start to its end, that goes to training and scoring."""
    with TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(json.dumps(STUDY))
        side = command("sweep", "study.yaml", folder=folder)
        seconds = [_working_seconds(path.parent) for path in Path(folder).rglob("results.json")]
    core_seconds = 60 / side.rate * min(len(seconds), torch.get_num_threads())
    return Side([100 * sum(seconds) / core_seconds], f"{sum(seconds) / len(seconds):.1f} s a run", None, side.peak_mb)


def _working_seconds(run: Path) -> float:
    """A run is scored between saving its tokenizer and storing its predictions."""
    scoring = (run / "predictions/test.parquet").stat().st_mtime - (run / "tokenizer.json").stat().st_mtime
    return float(json.loads((run / "results.json").read_text())["train"]["seconds"] + scoring)


def run(repeats: int) -> Iterator[Row]:
    """Only `predict` is short enough to repeat."""
    sides = [partial(command, "predict", str(MODEL), PROBLEM), partial(python, ["-c", _STOCK_PREDICT])]
    ours, stock = in_turns(sides, repeats)
    yield Row("`predict` one problem, the whole process", "times/min", ours, "A script with `generate`", stock)
    idle = command("train")
    with half_the_cores_busy():
        busy = command("train")
    yield Row("`train`, with half the cores busy", "times/min", busy, "On an idle machine", idle)
    yield Row("`demo`, with its four runs and report", "times/min", command("demo"), "One such run", idle)
    yield Row("A sweep of 16 short runs", "% of core-seconds at work", sweep_share(), "No overhead", Side([100]))
