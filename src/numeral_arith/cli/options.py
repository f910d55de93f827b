"""The options that several commands share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from numeral_arith.errors import InputError


def option(names: str, text: str) -> Any:
    """An option that is spelt with underscores, like the training flags. Typer's own spelling has hyphens.

    Where `train` and the command's function have two names for it, `names` has both, `train`'s first.
    """
    return Option(*(f"--{name}" for name in names.split()), help=text)


Model = Annotated[str, Argument(help="A run folder or a Hub id.")]
Json = Annotated[bool, Option("--json", help="Print every figure as JSON.")]
DatasetSeed = Annotated[int, Option(help="Picks the dataset's problems. To train on them, give it as --dataset_seed.")]
OwnTask = Annotated[str | None, Option(help="Replaces the configs' task: a built-in one, FILE.py:NAME or MODULE:NAME.")]
LearntTask = Annotated[str | None, Option(help="Your FILE.py:NAME, if the run learnt it and new problems need it.")]
TestFile = Annotated[Path | None, option("test_file", "Take your own problems instead.")]
TrustCode = Annotated[bool, option("trust_code", "Import the task, model class or position scheme that the run names.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps. Default: cuda if there is one, else cpu.")]
Jobs = Annotated[int | None, Option(help="Runs at a time. Default: one a core, or one a GPU; small runs share one.")]
Executor = Annotated[str | None, Option(help="Hand the runs to submitit: slurm or local.")]
Submitit = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="A submitit parameter, such as gpus_per_node=1; repeatable.")
]


def pairs(texts: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE arguments. A value is JSON if it can be read as JSON, and text otherwise."""
    values = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--submitit takes KEY=VALUE, such as timeout_min=60, not {text!r}")
        try:
            values[key] = json.loads(value)
        except ValueError:
            values[key] = value
    return values


def run_flags(arguments: Sequence[str]) -> dict[str, Any]:
    from numeral_arith.trainer_scripts.settings.flags import parse_command_line

    return parse_command_line(arguments)
