"""Turn a study into runs, and work through them on one machine.

A run's folder is named for a hash of its settings. So changed settings can never pick up an old result, and studies
that share an output folder also share the runs that they have in common.
"""

import hashlib
import json
import logging
import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from multiprocessing import get_context, parent_process
from pathlib import Path
from threading import Thread
from typing import Any

import torch
from tqdm.auto import tqdm

from numeral_arith.dataset_builder.configs import NAME_PARTS, renamed
from numeral_arith.errors import InputError, first_line
from numeral_arith.trainer_scripts.machine import default_device, training_arguments
from numeral_arith.trainer_scripts.run_folder import RunFolder, identity
from numeral_arith.trainer_scripts.setting_sources import merge, resolve
from numeral_arith.trainer_scripts.settings import RunSettings
from numeral_arith.trainer_scripts.studies import Study

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    labels: dict[str, Any]
    settings: RunSettings

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(self.settings.training["output_dir"]))


def plan_jobs(study: Study, root: Path, overrides: Mapping[str, Any]) -> list[Job]:
    """Every run's settings, checked before any is trained. No model is loaded."""
    for name in overrides:
        if any(name in point.settings for point in study.points):
            raise InputError(f"the study {study.name} varies {name}, so a flag cannot set it; copy the study instead")
    jobs = []
    for point in study.points:
        sources = [dict(study.settings), dict(point.settings), dict(overrides)]
        parts = {name: source.pop(name) for source in sources for name in NAME_PARTS if name in source}
        if parts:
            # The config must be right before the settings that depend on it are checked.
            sources.append(
                {"dataset_config": renamed(merge(*sources).get("dataset_config", RunSettings.dataset_config), parts)}
            )
        settings = resolve(*sources)
        settings.corpus()
        if study.choose and settings.splits[0] not in ("train", "validation"):
            raise InputError(
                f"{study.name} chooses {study.choose.axis}, so eval_splits must start with validation or train"
            )
        # Leaving out our defaults keeps the name the same when a later release adds a setting.
        stated = {
            name: value for name, value in identity(settings).items() if value != getattr(RunSettings, name, None)
        }
        digest = hashlib.sha256(json.dumps(stated, sort_keys=True).encode()).hexdigest()[:10]
        own = {"output_dir": str(root / f"{settings.dataset_config}-{digest}")}
        jobs.append(Job(point.labels, replace(settings, training={**settings.training, **own})))
        training_arguments(jobs[-1].settings)
    return jobs


def work_through(jobs: Sequence[Job], work: Callable[[Job], Any], at_once: int | None) -> Iterator[tuple[Job, Any]]:
    """Yield each job with what `work` returned for it, or raised.

    Small models gain more from a process for each core than from threads, so that is the default on a CPU.
    """
    cores = torch.get_num_threads()
    unfinished = sum(not job.folder.finished for job in jobs)
    at_once = min(at_once or (cores if default_device().type == "cpu" else 1), unfinished)
    with tqdm(total=len(jobs), desc="Runs", unit="run", disable=None) as bar:
        outcomes = (
            _in_turn(jobs, work) if at_once <= 1 else _side_by_side(jobs, work, at_once, max(1, cores // at_once))
        )
        for done, (job, outcome) in enumerate(outcomes, 1):
            bar.update()
            if isinstance(outcome, Exception):
                logger.error("%s failed: %s", job.folder.path.name, first_line(outcome))
            elif bar.disable:
                logger.info("%d of %d runs are done: %s", done, len(jobs), job.folder.path.name)
            yield job, outcome


def _in_turn(jobs: Sequence[Job], work: Callable[[Job], Any]) -> Iterator[tuple[Job, Any]]:
    for job in jobs:
        try:
            outcome = work(job)
        except Exception as error:
            outcome = error
        yield job, outcome


def _side_by_side(
    jobs: Sequence[Job], work: Callable[[Job], Any], workers: int, threads: int
) -> Iterator[tuple[Job, Any]]:
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _start_worker, (threads,))
    try:
        # Bars from several processes would overwrite each other.
        quiet = (replace(job.settings, training={**job.settings.training, "disable_tqdm": True}) for job in jobs)
        futures = {pool.submit(work, Job(job.labels, settings)): job for job, settings in zip(jobs, quiet, strict=True)}
        for future in as_completed(futures):
            yield futures[future], future.exception() or future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _start_worker(threads: int) -> None:
    torch.set_num_threads(threads)
    # Ctrl-C reaches the workers too. They must stop, not report it and take the next job.
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    def stop_with_parent() -> None:
        parent = parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    # A worker that outlived a killed sweep would keep its run locked against the next one.
    Thread(target=stop_with_parent, daemon=True).start()
