"""Kill training at random moments, and check that it still ends with an unbroken run's weights, bit for bit.

python -m tests.kills --kills 20
"""

import argparse
import multiprocessing
import os
import random
import tempfile
import time
from pathlib import Path

import numeral_arith
from numeral_arith.trainer_scripts.runs.checkpoints import checkpoints
from tests.helpers import QUICK, ROOT

VARIANTS = {
    "gpt-neox-muon": {},
    "gpt2-adamw-stream": {
        "model_name_or_path": "tiny-gpt2",
        "use_muon": False,
        "dataset_config": "base10_mul_stream_2x2_simple50_rev",
    },
    "three-tasks-adaptive": {"task": "add,sub,mul", "scale": "stream", "curriculum": "adaptive"},
    "lora": {
        "model_name_or_path": ROOT / "tests/fixtures/format1",
        "use_peft": True,
        "hidden_size": None,
        "num_hidden_layers": None,
    },
}


def processes():
    """Forks of one process that has imported everything, since importing takes longer than these runs."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["numeral_arith.commands.train", "peft", "transformers.models.gpt_neox.modeling_gpt_neox"]
    )
    return context


def train(values):
    numeral_arith.train(**values, disable_tqdm=True, log_level="error")


def newest_step(folder):
    return next((int(path.name.split("-")[1]) for path in checkpoints(folder)), 0)


def reach(folder, step, process):
    """Wait until a step's checkpoint has been started, and return how long that took."""
    start = time.monotonic()
    while newest_step(folder) < step and process.is_alive():
        time.sleep(0.001)
    return time.monotonic() - start


def survive(variant, kills, root, seed=0):
    """Return how many of the kills left a checkpoint half written."""
    chance, context, folder, torn = random.Random(seed), processes(), root / "killed", 0
    values = QUICK | VARIANTS[variant] | {"max_steps": 6 * kills + 20, "save_steps": 1}
    for kill in range(kills):
        # The last kill is aimed at the scoring and the writing of the run folder.
        last = kill == kills - 1
        target = values["max_steps"] if last else newest_step(folder) + chance.randint(2, 3)
        process = context.Process(target=train, args=(values | {"output_dir": folder},))
        process.start()
        reach(folder, target - 1, process)
        cycle = reach(folder, target, process)
        # Anywhere in one round of saving, clearing old checkpoints and training.
        time.sleep(chance.uniform(0, cycle * (3 if last else 1)))
        process.kill()
        process.join()
        assert process.exitcode == -9 or last, "the run ended before it could be killed"
        torn += any(not (path / "trainer_state.json").exists() for path in checkpoints(folder))
    for name in ("killed", "unbroken"):
        process = context.Process(target=train, args=(values | {"output_dir": root / name},))
        process.start()
        process.join()
        assert process.exitcode == 0
    for file in ("model.safetensors", "predictions/test.parquet"):
        assert (folder / file).read_bytes() == (root / "unbroken" / file).read_bytes()
    return torn


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    for name in VARIANTS:
        with tempfile.TemporaryDirectory() as scratch:
            cut_short = survive(name, arguments.kills, Path(scratch), arguments.seed)
        print(f"{name}: the same weights after {arguments.kills} kills, {cut_short} of them inside a checkpoint")
