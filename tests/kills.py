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
from numeral_arith.trainer_scripts.checkpoints import checkpoints
from tests.helpers import QUICK, ROOT

VARIANTS = {
    "gpt-neox-muon": {},
    "gpt2-adamw-stream": {
        "model_name_or_path": "tiny-gpt2",
        "use_muon": False,
        "dataset_config": "base10_mul_stream_2x2_simple50_rev",
    },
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
    numeral_arith.train(**values, disable_tqdm=True)


def newest_step(folder):
    return next((int(path.name.split("-")[1]) for path in checkpoints(folder)), 0)


def survive(variant, kills, root, seed=0):
    """Return how many of the kills left a checkpoint half written."""
    chance, context, folder, torn = random.Random(seed), processes(), root / "killed", 0
    # Saving takes most of the time, so most kills land in the middle of it.
    values = QUICK | VARIANTS[variant] | {"max_steps": 12 * kills + 20, "save_steps": 1}
    for _ in range(kills):
        process, target = (
            context.Process(target=train, args=(values | {"output_dir": folder},)),
            newest_step(folder) + chance.randint(1, 4),
        )
        process.start()
        while newest_step(folder) < target and process.is_alive():
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.02))
        process.kill()
        process.join()
        assert process.exitcode == -9, "the run ended before it could be killed"
        torn += not (checkpoints(folder)[0] / "trainer_state.json").exists()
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
