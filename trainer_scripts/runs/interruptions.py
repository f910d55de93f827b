"""Save a checkpoint before a signal takes effect.

The signal is held until the step has ended and been saved, and then delivered to whatever would have had it: Ctrl-C
still raises KeyboardInterrupt, SIGTERM still ends the process, and submitit still requeues its job.
"""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import TrainerCallback, TrainerState, TrainingArguments

logger = logging.getLogger(__name__)

# Ranks must agree to save, and asking costs a round trip.
_STEPS_BETWEEN_ASKING = 10


class SaveFirst(TrainerCallback):
    def __init__(self) -> None:
        self._held = 0
        self._agreed = 0
        self._previous: dict[int, Any] = {}

    @contextmanager
    def holding_signals(self) -> Iterator[None]:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            # submitit's warning that the job's time is nearly up.
            if (warning := getattr(signal, "SIGUSR2", None)) and callable(signal.getsignal(warning)):
                numbers.append(warning)
            for number in numbers:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._previous[number] = signal.signal(number, self._hold)
        try:
            yield
        finally:
            for held, handler in self._previous.items():
                signal.signal(held, handler)
        if self._held:
            signal.raise_signal(self._held)

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: Any, **_: Any) -> None:
        if args.world_size == 1:
            self._agreed = self._held
        elif state.global_step % _STEPS_BETWEEN_ASKING == 0:
            number = torch.tensor(self._held, device=args.device)
            torch.distributed.all_reduce(number, torch.distributed.ReduceOp.MAX)
            self._agreed = int(number)
        control.should_save |= bool(self._agreed)

    def on_save(self, args: TrainingArguments, state: TrainerState, control: Any, **_: Any) -> None:
        if self._agreed:
            if args.world_size > 1:
                torch.distributed.barrier()
            logger.info("Saved step %d; the same command resumes from there", state.global_step)
            self._deliver(self._agreed)

    def _hold(self, number: int, _: Any) -> None:
        # A launcher passes Ctrl-C on to processes that already have it, so only one process can tell a second press.
        if number == self._held == signal.SIGINT and not torch.distributed.is_initialized():
            self._deliver(number)
        # Slurm sends its warning and SIGTERM together, and only the warning requeues.
        elif self._held in (0, signal.SIGTERM):
            self._held = number

    def _deliver(self, number: int) -> None:
        self._held = self._agreed = 0
        if number in self._previous:
            signal.signal(number, self._previous[number])
            signal.raise_signal(number)
            signal.signal(number, self._hold)
