"""Work through a sweep's runs: in this process, in a process for each core, or through submitit."""

import logging
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context, parent_process
from threading import Thread
from typing import Any

import torch
from tqdm.auto import tqdm

from numeral_arith.allocator import keep_freed_memory
from numeral_arith.errors import first_line
from numeral_arith.trainer_scripts.machine import default_device
from numeral_arith.trainer_scripts.runs.run_folder import Busy
from numeral_arith.trainer_scripts.sweeps.plans import Job

logger = logging.getLogger(__name__)

Work = Callable[[Job], Any]
# Each job with what `work` returned for it, or raised.
Outcomes = Iterator[tuple[Job, Any]]
Runner = Callable[[Sequence[Job], Work], Outcomes]

_BUSY_WAIT_SECONDS = 1


def work_through(jobs: Sequence[Job], work: Work, runner: Runner) -> Outcomes:
    """A run that another process is training is left to it, and taken over if that process dies."""
    pending, done = list(jobs), 0
    with tqdm(total=len(jobs), desc="Runs", unit="run", disable=None) as bar:
        while pending:
            free = [job for job in pending if not job.folder.busy]
            if not free:
                logger.info("Waiting for %d runs that another process is training", len(pending))
                while all(job.folder.busy for job in pending):
                    time.sleep(_BUSY_WAIT_SECONDS)
                continue
            for job, outcome in runner(free, work):
                if isinstance(outcome, Busy):
                    continue
                pending.remove(job)
                done += 1
                bar.update()
                if isinstance(outcome, BaseException):
                    logger.error("%s failed: %s", job.folder.path.name, first_line(outcome))
                elif bar.disable:
                    logger.info("%d of %d runs are done: %s", done, len(jobs), job.folder.path.name)
                yield job, outcome


def runs_at_once(asked: int | None) -> int:
    """Small models gain more from a process for each core than from threads, so that is the default on a CPU."""
    return asked or (torch.get_num_threads() if default_device().type == "cpu" else 1)


def on_this_machine(at_once: int | None, jobs: Sequence[Job], work: Work) -> Outcomes:
    workers = min(runs_at_once(at_once), sum(not job.folder.finished for job in jobs))
    return in_turn(jobs, work) if workers <= 1 else _side_by_side(jobs, work, workers)


def in_turn(jobs: Sequence[Job], work: Work) -> Outcomes:
    for job in jobs:
        try:
            outcome = work(job)
        except Exception as error:
            outcome = error
        yield job, outcome


def _side_by_side(jobs: Sequence[Job], work: Work, workers: int) -> Outcomes:
    """Each worker has a pool to itself, because a process that is killed fails everything in its pool."""

    def new_pool() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            1, get_context("spawn"), _start_worker, (max(1, torch.get_num_threads() // workers),)
        )

    queue, idle = deque(jobs), [new_pool() for _ in range(workers)]
    running: dict[Future[Any], tuple[Job, ProcessPoolExecutor]] = {}
    try:
        while queue or running:
            while queue and idle:
                job, pool = queue.popleft(), idle.pop()
                # A new worker inherits the hold, so that Ctrl-C cannot break into its imports.
                _hold_ctrl_c(True)
                try:
                    running[pool.submit(work, job.without_bars())] = job, pool
                finally:
                    _hold_ctrl_c(False)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (job, pool), outcome = running.pop(future), future.exception() or future.result()
                if isinstance(outcome, BrokenProcessPool):
                    pool, outcome = new_pool(), ChildProcessError("its process was killed, perhaps for lack of memory")
                idle.append(pool)
                yield job, outcome
    finally:
        for pool in [*idle, *(pool for _, pool in running.values())]:
            pool.shutdown(wait=False)


def _hold_ctrl_c(hold: bool) -> None:
    """Windows has no signal masks."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if hold else signal.SIG_UNBLOCK, [signal.SIGINT])


def _start_worker(threads: int) -> None:
    keep_freed_memory()
    torch.set_num_threads(threads)
    # Ctrl-C reaches the workers too. They save and stop without a traceback, or ignore it if the sweep does.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    _hold_ctrl_c(False)

    def stop_with_parent() -> None:
        parent = parent_process()
        assert parent is not None
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    # A worker that outlived a killed sweep would go on training unseen.
    Thread(target=stop_with_parent, daemon=True).start()
