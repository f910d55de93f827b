"""A faster memory allocator for the processes that are ours. A program that imports us keeps its own settings."""

import ctypes
import platform


def keep_freed_memory() -> None:
    """Stop glibc from handing each freed activation back to the kernel, only to fault it in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(mmap_threshold, 2**30)
