import doctest
import importlib

import pytest

from tests.helpers import ROOT

SOURCES = [
    path.relative_to(ROOT).with_suffix("").parts
    for folder in ("src/numeral_arith", "analysis", "dataset_builder", "hub_cards", "metrics", "trainer_scripts")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if ">>>" in path.read_text()
]


@pytest.mark.parametrize("parts", SOURCES, ids="/".join)
def test_examples(parts):
    name = ".".join(parts[1:] if parts[0] == "src" else ("numeral_arith", *parts))
    outcome = doctest.testmod(importlib.import_module(name))
    assert outcome.attempted and not outcome.failed
