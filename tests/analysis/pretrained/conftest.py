import pytest

from numeral_arith.analysis.reports import score_page


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small probe's time."""
    monkeypatch.setattr(score_page, "score_figures", lambda groups: {})
