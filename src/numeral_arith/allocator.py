"""Faster memory management for the processes that are ours. A program that imports us keeps its own settings."""

import atexit
import ctypes
import gc
import platform


def keep_freed_memory() -> None:
    """Stop glibc from handing each freed activation back to the kernel, only to fault it in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_threshold, 2**30)


def collect_rarely() -> None:
    """The libraries' imports leave about a million objects, which Python would search for garbage again and again.

    Young objects are collected as often as ever.
    """
    young, older, _ = gc.get_threshold()
    gc.set_threshold(young, older, 1000)
    atexit.register(gc.freeze)
