"""The first thing that a sweep's worker process runs. Nothing here imports torch before the cards have been chosen."""

import gc
import os
import signal
from importlib import import_module
from multiprocessing import parent_process
from threading import Thread

from numeral_arith.allocator import collect_rarely, keep_freed_memory


def start_worker(threads: int, cards: str | None) -> None:
    # A worker that outlived a killed sweep would go on training unseen.
    Thread(target=_stop_with_parent, daemon=True).start()
    if cards is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = cards
    keep_freed_memory()
    collect_rarely()
    import_module("numeral_arith.trainer_scripts.training.whole_run")
    # The collection after each run then passes over the libraries.
    gc.freeze()
    import_module("torch").set_num_threads(threads)
    # A fork has the handlers of the program that imported us.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Ctrl-C reaches the workers too. They save and stop without a traceback, or ignore it if the sweep does.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    hold_ctrl_c(False)


def hold_ctrl_c(hold: bool) -> None:
    """Windows has no signal masks."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_BLOCK if hold else signal.SIG_UNBLOCK, [signal.SIGINT])


def _stop_with_parent() -> None:
    parent = parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
