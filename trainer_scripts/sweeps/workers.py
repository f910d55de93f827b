"""Work through a sweep's runs: in this process, in several at once, or through submitit."""

import gc
import logging
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import get_context
from types import ModuleType
from typing import Any

import torch
from tqdm.auto import tqdm

from numeral_arith.errors import InputError, first_line
from numeral_arith.trainer_scripts.runs.run_folder import Busy
from numeral_arith.trainer_scripts.sweeps.plans import Job
from numeral_arith.trainer_scripts.sweeps.slots import Slot, slots_for
from numeral_arith.trainer_scripts.sweeps.worker_start import hold_ctrl_c, start_worker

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
                if bar.disable and not isinstance(outcome, BaseException):
                    logger.info("%d of %d runs are done: %s", done, len(jobs), job.folder.path.name)
                yield job, outcome


def on_this_machine(at_once: int | None, jobs: Sequence[Job], work: Work) -> Outcomes:
    slots = slots_for(jobs, at_once)
    return in_turn(jobs, work) if len(slots) <= 1 else _side_by_side(jobs, work, slots)


def in_turn(jobs: Sequence[Job], work: Work) -> Outcomes:
    return ((job, _attempt(work, job)) for job in jobs)


def _attempt(work: Work, job: Job) -> Any:
    """What `work` returns, or a copy of what it raises: the error itself would keep the run's model alive."""
    trains = not job.folder.finished
    try:
        outcome = work(job)
    except InputError as error:
        outcome = type(error)(*error.args)
    except OSError as error:
        outcome = OSError(str(error))
    except Exception as error:
        outcome = RuntimeError(first_line(error))
        outcome.add_note(traceback.format_exc())
    if trains:
        # A trainer and its model refer to each other.
        gc.collect()
        torch.cuda.empty_cache()
    return outcome


def _side_by_side(jobs: Sequence[Job], work: Work, slots: Sequence[Slot]) -> Outcomes:
    """Each worker has a pool to itself, because a process that is killed fails everything in its pool."""

    def pool_for(slot: Slot) -> ProcessPoolExecutor:
        # A fork needs no imports, which take seconds. As for PyTorch's data loaders, it is safe on one CPU thread.
        forks = sys.platform == "linux" and slot.threads == 1 and not torch.accelerator.is_available()
        context = get_context("fork" if forks else "spawn")
        return ProcessPoolExecutor(1, context, start_worker, (slot.threads, slot.cards))

    pools = [pool_for(slot) for slot in slots]
    queue, idle = deque(jobs), deque(range(len(slots)))
    running: dict[Future[Any], tuple[Job, int]] = {}
    try:
        while queue or running:
            while queue and idle:
                job, worker = queue.popleft(), idle.popleft()
                with _starting_a_worker():
                    running[pools[worker].submit(_attempt, work, job.without_bars())] = job, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (job, worker), outcome = running.pop(future), future.exception() or future.result()
                if isinstance(outcome, BrokenProcessPool):
                    pools[worker] = pool_for(slots[worker])
                    outcome = ChildProcessError("its process was killed, perhaps for lack of memory")
                idle.append(worker)
                yield job, outcome
    finally:
        for pool in pools:
            pool.shutdown(wait=False)


@contextmanager
def _starting_a_worker() -> Iterator[None]:
    """A spawned one would run the user's script again, if it knew of one, and Ctrl-C could break into its imports."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    hold_ctrl_c(True)
    try:
        yield
    finally:
        sys.modules["__main__"] = script
        hold_ctrl_c(False)
