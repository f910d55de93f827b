"""Compile a C file at its first use, which takes about a second, and keep the result in the Hugging Face cache."""

import ctypes
import hashlib
import logging
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import torch
from huggingface_hub import cached_assets_path

from numeral_arith.errors import first_line

logger = logging.getLogger(__name__)


@cache
def library(name: str, is_exact: Callable[[ctypes.CDLL], bool], *flags: str) -> ctypes.CDLL | None:
    """The functions of a file in this folder, or None on a machine that cannot make them pass `is_exact`."""
    try:
        functions = ctypes.CDLL(str(_compiled(Path(__file__).with_name(name), [*_common_flags(), *flags])))
    except (OSError, subprocess.CalledProcessError) as error:
        logger.info("Small models run faster with a C compiler. Ours could not be used: %s", first_line(error))
        return None
    with torch.inference_mode(), torch.autocast("cpu", enabled=False):
        if is_exact(functions):
            return functions
    logger.warning("This C compiler makes %s inexact, so PyTorch does its work; set CC to GCC or Clang", name)
    return None


@cache
def is_amd_with_avx512() -> bool:
    """Kernels are chosen by what the processor is, and not by a timing, so that a run repeats exactly."""
    processor = torch.cpu.get_capabilities()
    return bool(processor.get("avx512_vl")) and "AMD" in processor["cpu_name"]


def _common_flags() -> list[str]:
    """Not `-march=native`: unlike nodes of a cluster may share one cache, where a file is known by its flags."""
    # The kernels round on purpose. Intel's compiler would optimise that away by default, as would flags in `CC`.
    flags = ["-O3", "-fno-fast-math", "-fno-unsafe-math-optimizations"]
    flags += ["-fno-math-errno", "-fno-trapping-math", "-shared", "-fPIC"]
    # Apple's compiler has no OpenMP threads.
    flags.append("-fopenmp" if sys.platform == "linux" else "-fopenmp-simd")
    if torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512"):
        flags += ["-mavx2", "-mfma"]
    if is_amd_with_avx512():
        flags += ["-mavx512f", "-mavx512vl"]
    return flags


def _compiled(source: Path, flags: list[str]) -> Path:
    """A file's name holds a digest of its recipe and one of its bytes, since loading a damaged library can crash."""
    compiler, folder = shlex.split(os.environ.get("CC") or "cc"), cached_assets_path("numeral-arith", "kernels")
    version = subprocess.run([*compiler, "--version"], check=True, capture_output=True).stdout
    recipe = _digest(repr((source.read_text(), compiler, version, flags, sys.platform, platform.machine())).encode())

    def place_of(file: Path) -> Path:
        return folder / f"{recipe}-{_digest(file.read_bytes())}.so"

    for cached in folder.glob(f"{recipe}-*.so"):
        if cached == place_of(cached):
            return cached
    # A sweep's workers may all get here at once, and none must load half a file.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        made = Path(scratch) / "made.so"
        subprocess.run([*compiler, *flags, source, "-o", made, "-lm"], check=True, capture_output=True)
        return made.replace(place_of(made))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
