"""The kernels are exact or unused, whatever the compiler and whatever has happened to the cache."""

import shutil
from pathlib import Path

import pytest

from numeral_arith.trainer_scripts.fast.tree import compiling
from numeral_arith.trainer_scripts.fast.tree.kernels import are_exact

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    monkeypatch.setattr(compiling, "cached_assets_path", lambda *_: tmp_path / "cache")
    monkeypatch.delenv("CC", raising=False)
    return tmp_path / "cache"


def load():
    """As a new process would."""
    return compiling.library.__wrapped__("kernels.c", are_exact, "-DLANES=2")


def compiler(path, script):
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("flag", ["-ffast-math", "-funsafe-math-optimizations"])
def test_a_compiler_that_is_inexact_by_default_is_told_not_to_be(cache, monkeypatch, flag):
    monkeypatch.setenv("CC", f"cc {flag}")
    assert load()


def test_one_that_will_not_be_told_is_not_used_and_spoils_nothing_for_others(cache, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CC", compiler(tmp_path / "stubborn", 'exec cc "$@" -fassociative-math -fno-signed-zeros'))
    assert load() is None and "inexact" in caplog.text
    monkeypatch.delenv("CC")
    assert load()


def test_a_new_version_of_the_same_command_compiles_again(cache, tmp_path, monkeypatch):
    for version in (1, 1, 2):
        script = f'if [ "$1" = --version ]; then echo {version}; else exec cc "$@"; fi'
        monkeypatch.setenv("CC", compiler(tmp_path / "compiler", script))
        assert load() and len(list(cache.iterdir())) == version


@pytest.mark.parametrize("damage", ["cut short", "zeroed", "empty", "foreign"])
def test_a_damaged_library_is_rebuilt(cache, damage):
    source = Path(compiling.__file__).with_name("kernels.c")
    path = compiling._compiled(source, [*compiling._common_flags(), "-DLANES=2"])
    whole = path.read_bytes()
    if damage == "foreign":
        shutil.copy(compiling._compiled(source, [*compiling._common_flags(), "-DLANES=1"]), path)
    else:
        path.write_bytes(
            {"cut short": whole[:5000], "zeroed": whole[:4096].ljust(len(whole), b"\0"), "empty": b""}[damage]
        )
    assert load().lane_count() == 2
