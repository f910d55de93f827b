"""Only an exact 100 % or 0 % is shown as such, wherever a score is shown."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from numeral_arith.analysis.reports import score_page
from numeral_arith.analysis.reports.style import percent_map
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.runs.sharing import run_card
from tests.helpers import ROOT


@pytest.mark.parametrize(("share", "shown"), [(0.999997, "99.9997"), (0.000003, "0.0003"), (1, "100.0")])
def test_a_card_s_table_and_grid(share, shown, tmp_path):
    folder = RunFolder(Path(shutil.copytree(ROOT / "tests/fixtures/format1", tmp_path / "run")))
    results = folder.results()
    for scores in (results["metrics"]["test"], *results["cells"]["test"]):
        scores |= {"exact_match_accuracy": share, "normalized_edit_similarity": share}
    card = run_card(folder, results)
    assert re.search(rf"\| test \| \d+ \| {shown}0*% \| {shown}0*% \|", card) and f"| **1** | {shown} |" in card


def test_a_heat_map_s_cells():
    axis = Figure().subplots()
    percent_map(axis, np.array([[1, 0.9997, 0.5], [0.002, 0, np.nan]]), "abc", "xy")
    assert [text.get_text() for text in axis.texts] == ["100", "99.97", "50", "0.2", "0"]


def test_what_score_prints_and_its_page(cli, monkeypatch):
    monkeypatch.setattr(score_page, "score_figures", lambda groups: {})
    rows = [{"a": a, "b": 7, "operation": "add", "response": a + 7 + (a == 1000)} for a in range(1000, 4000)]
    Path("answers.json").write_text(json.dumps(rows))
    code, printed, _ = cli("score", "answers.json", "--output_dir", "page")
    assert code == 0 and "0:99.97%" in printed and re.search(r"(?m)^4 +99.97$", printed)
    assert "<td>99.97\N{NO-BREAK SPACE}%" in Path("page/index.html").read_text()
