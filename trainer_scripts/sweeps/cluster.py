"""Hand a sweep's runs to submitit: as one Slurm job array, or as local processes that behave like its jobs."""

import logging
import math
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import submitit
import torch

from numeral_arith.allocator import keep_freed_memory
from numeral_arith.errors import InputError, first_line
from numeral_arith.trainer_scripts.runs.run_folder import Busy
from numeral_arith.trainer_scripts.sweeps.plans import Job
from numeral_arith.trainer_scripts.sweeps.slots import Slot, slots_for
from numeral_arith.trainer_scripts.sweeps.workers import Outcomes, Work, in_turn

logger = logging.getLogger(__name__)

_DEFAULTS = {"name": "numeral-arith", "timeout_min": 240}
# A job that runs out of time saves, and goes back into the queue up to this often.
_REQUEUES = 50
# Saving a large model with its optimizer takes minutes. A short job is warned a quarter of its time before the end.
_WARNING_SECONDS = 600
_POLL_SECONDS = 1
_QUEUE_SECONDS = 30


@dataclass
class _Task(submitit.helpers.Checkpointable):
    """One run on a node. Starting it again resumes it, which is all that requeueing needs."""

    work: Work
    job: Job
    threads: int | None

    def __call__(self) -> Any:
        keep_freed_memory()
        logging.getLogger("numeral_arith").addHandler(logging.StreamHandler())
        logging.getLogger("numeral_arith").setLevel(logging.INFO)
        ranks = submitit.JobEnvironment().num_tasks
        if ranks > 1:
            submitit.helpers.TorchDistributedEnvironment().export(set_cuda_visible_devices=False)
        if threads := self.threads or int(os.environ.get("SLURM_CPUS_PER_TASK", 0)):
            torch.set_num_threads(threads)
        try:
            return self.work(self.job.on_ranks(ranks))
        except Busy as error:
            # Every rank has met this one, and the run is in other hands.
            return error
        except (InputError, OSError) as error:
            if ranks > 1 and torch.distributed.is_initialized():
                # The other ranks are waiting for this one, and only a failed task stops them.
                raise
            return error


class Cluster:
    """A `Runner`. `parameters` are those of `submitit.AutoExecutor.update_parameters`."""

    def __init__(self, kind: str, logs: Path, parameters: Mapping[str, Any], at_once: int | None) -> None:
        if kind == "slurm" and not shutil.which("sbatch"):
            raise InputError("--executor slurm needs sbatch, which is not on the PATH; start the sweep on a login node")
        self._local, self._logs, self._at_once = kind == "local", logs, at_once
        self._asked = time.monotonic()
        # How many listings in a row have lacked each job.
        self._absences: dict[str, int] = {}
        limit = {"slurm_array_parallelism": at_once} if at_once else {}
        self._parameters: dict[str, Any] = _DEFAULTS | limit | dict(parameters)
        if not self._local:
            self._parameters = _for_slurm(self._parameters)
        # An executor makes its folder at once, and bad parameters should leave nothing behind.
        with TemporaryDirectory() as scratch:
            try:
                self._executor(Path(scratch))
            except (NameError, ValueError, AssertionError) as error:
                raise InputError(f"submitit refused its parameters: {' '.join(str(error).split())[:500]}") from None

    @property
    def ranks(self) -> int:
        """The processes of each run."""
        counts = ("nodes", "tasks_per_node", "slurm_nodes", "slurm_ntasks_per_node")
        return math.prod(int(self._parameters.get(name, 1)) for name in counts)

    def _executor(self, logs: Path, slot: Slot | None = None) -> submitit.AutoExecutor:
        options: dict[str, Any] = {"slurm_max_num_timeout": _REQUEUES, "local_max_num_timeout": _REQUEUES}
        if slot and "local_visible_gpus" not in self._parameters:
            # submitit sets this variable to none of the cards, or to the machine's first ones, whoever has them.
            cards = ["-u", "CUDA_VISIBLE_DEVICES"] if slot.cards is None else [f"CUDA_VISIBLE_DEVICES={slot.cards}"]
            options["local_python"] = shlex.join(["env", *cards, sys.executable])
        executor = submitit.AutoExecutor(logs, "local" if self._local else "slurm", **options)
        executor.update_parameters(**self._parameters)
        return executor

    def __call__(self, jobs: Sequence[Job], work: Work) -> Outcomes:
        finished = [job for job in jobs if job.folder.finished]
        queue = deque(job for job in jobs if job not in finished)
        idle = deque(slots_for(queue, self._at_once, self.ranks) if self._local else ())
        running: list[tuple[Job, submitit.Job[Any], Slot | None]] = []
        while queue or running:
            # The local executor starts whatever it is given at once. Slurm keeps to its own limit.
            while queue and (idle or not self._local):
                slot = idle.popleft() if self._local else None
                batch = [queue.popleft() for _ in range(1 if self._local else len(queue))]
                handles = self._submit(batch, work, slot)
                running += [(job, handle, slot) for job, handle in zip(batch, handles, strict=True)]
            time.sleep(_POLL_SECONDS)
            for job, handle, slot in [entry for entry in running if self._has_ended(entry[1])]:
                running.remove((job, handle, slot))
                if slot:
                    idle.append(slot)
                yield job, _outcome(handle)
        yield from in_turn(finished, work)

    def _submit(self, jobs: Sequence[Job], work: Work, slot: Slot | None) -> list[submitit.Job[Any]]:
        tasks = [_Task(work, job.without_bars(), slot.threads if slot else None) for job in jobs]
        try:
            handles = self._executor(self._logs, slot).submit_array(tasks)
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the jobs: {first_line(error)}") from None
        if not self._local:
            logger.info(
                "Submitted %d runs as Slurm job %s; logs are in %s",
                len(tasks),
                handles[0].job_id.split("_")[0],
                self._logs,
            )
        return handles

    def _has_ended(self, handle: submitit.Job[Any]) -> bool:
        """submitit asks `sacct`, and without Slurm's accounting would wait for a cancelled job for ever."""
        if self._local:
            return handle.done()
        if time.monotonic() - self._asked > _QUEUE_SECONDS:
            # Without --all, a job in a hidden partition is not listed.
            command = ["squeue", "--all", "--me", "--noheader", "--array", "--format=%i"]
            listing, self._asked = (
                subprocess.run(command, capture_output=True, text=True, check=False),
                time.monotonic(),
            )
            if listing.returncode == 0:
                queued = set(listing.stdout.split())
                self._absences = {job: 0 if job in queued else count + 1 for job, count in self._absences.items()}
        # A shared disk can show a result some time after its job has left the queue.
        return _has_results(handle) or self._absences.setdefault(handle.job_id, 0) > 1


def _for_slurm(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """submitit takes these two with or without the prefix `slurm_`."""
    own = dict(parameters)
    minutes = own.get("slurm_time", own["timeout_min"])
    warning = min(_WARNING_SECONDS, int(minutes * 60 / 4)) if isinstance(minutes, int | float) else _WARNING_SECONDS
    own.setdefault("slurm_signal_delay_s", own.pop("signal_delay_s", warning))
    extra = own.pop("srun_args", None) or own.get("slurm_srun_args") or []
    # Otherwise the peers of a failed rank wait for it until their time is up. The user's arguments come later, and win.
    own["slurm_srun_args"] = ["--kill-on-bad-exit=1", *(shlex.split(extra) if isinstance(extra, str) else extra)]
    return own


def _has_results(handle: submitit.Job[Any]) -> bool:
    tasks = [handle.task(rank) for rank in range(handle.num_tasks)] if handle.num_tasks > 1 else [handle]
    return all(task.paths.result_pickle.exists() for task in tasks)


def _outcome(handle: submitit.Job[Any]) -> Any:
    if _has_results(handle):
        with suppress(submitit.core.utils.UncompletedJobError, submitit.core.utils.FailedJobError):
            return handle.results()[0]
    return ChildProcessError(f"job {handle.job_id} did not finish; see {handle.paths.folder / handle.job_id}_*_log.err")
