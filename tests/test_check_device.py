"""`make check-gpu`, with the CPU in the GPU's place."""

import pytest
import torch

from benchmarks import check_device
from benchmarks.check_device import CHECKS, Side, judged
from tests.helpers import ROOT, python


@pytest.mark.slow
def test_every_check_passes_on_a_stand_in_and_is_timed():
    printed = python("-m", "benchmarks.check_device", "cpu", cwd=ROOT)
    assert printed.split().count("ok") == len(CHECKS)
    assert "products scored" in printed


def test_without_a_gpu_it_refuses(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert check_device.main() == 2
    assert "no device cuda" in capsys.readouterr().err


def test_a_gradient_of_the_wrong_scale_fails(tmp_path):
    check = CHECKS[0]
    expected = check.measure(Side("cpu", is_reference=True), tmp_path / "reference")
    hook = torch.nn.modules.module.register_module_parameter_registration_hook(halve_gradient)
    with hook:
        found = check.measure(Side("cpu", is_reference=False), tmp_path / "device")
    assert judged(check, found, expected)["result"] == "FAILED"
    assert judged(check, expected, expected)["result"] == "ok"


def halve_gradient(module, name, parameter):
    parameter.register_hook(lambda gradient: gradient / 2)


@pytest.mark.parametrize("found", [None, [], [1.0], [1.0, float("nan")]])
def test_missing_results_fail(found):
    assert judged(CHECKS[0], found, [1.0, 1.0])["result"] == "FAILED"
