"""Share this machine's cores and cards among the runs that train at once."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from numeral_arith.trainer_scripts.sweeps.costs import shape_of
from numeral_arith.trainer_scripts.sweeps.plans import Job
from numeral_arith.trainer_scripts.training.arguments import device_of

# A model this small leaves a GPU waiting for Python, and takes little of its memory.
_SMALL_PARAMETERS = 10**7
_SMALL_RUNS_ON_A_CARD = 4


@dataclass(frozen=True)
class Slot:
    """What one run at a time has."""

    threads: int
    # Its `CUDA_VISIBLE_DEVICES`, or None to leave that unset.
    cards: str | None


def slots_for(jobs: Sequence[Job], asked: int | None, ranks: int = 1) -> list[Slot]:
    """By default a run for each core, which gains more than threads do, or for each card. Small runs share a card."""
    jobs = [job for job in jobs if not job.folder.finished]
    if not jobs:
        return []
    device, cores = device_of(jobs[0].settings), torch.get_num_threads()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = []
    if device == torch.device("cuda"):
        present = torch.cuda.device_count()
        cards = visible.split(",")[:present] if visible else [str(index) for index in range(present)]
    if asked:
        count = asked
    elif device.type == "cpu":
        count = cores // ranks
    else:
        count = max(1, len(cards) // ranks)
        if ranks == 1 and _are_small(jobs):
            count = max(count, min(count * _SMALL_RUNS_ON_A_CARD, cores))
    count = max(1, min(count, len(jobs)))

    def cards_of(slot: int) -> str | None:
        own = [cards[(slot * ranks + rank) % len(cards)] for rank in range(min(ranks, len(cards)))]
        return ",".join(own) or visible

    return [Slot(max(1, cores // (count * ranks)), cards_of(slot)) for slot in range(count)]


def _are_small(jobs: Sequence[Job]) -> bool:
    shapes = map(shape_of, {job.settings.model for job in jobs})
    return all(shape and shape.parameters <= _SMALL_PARAMETERS for shape in shapes)
