"""What the public functions return is still the plain value that they always returned."""

import copy
import json
import pickle
from pathlib import Path

import pytest
import yaml
from matplotlib.figure import Figure

import numeral_arith
from numeral_arith.analysis.results import DictResult, ListResult, PageResult
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from tests.helpers import QUICK


def never_drawn():
    raise AssertionError("a figure was drawn before it was asked for")


@pytest.mark.parametrize(("kind", "plain"), [(DictResult, {"a": [1]}), (ListResult, [{"a": 1}])])
def test_a_result_is_stored_and_copied_as_its_plain_value(kind, plain):
    result = kind(plain).showing(Path("runs"), {"rows": [{"a": 1}]}, never_drawn)
    assert result == plain and repr(result) == repr(plain) and json.dumps(result) == json.dumps(plain)
    assert yaml.safe_dump(result) == yaml.dump(result) == yaml.safe_dump(plain)
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert twin == plain and type(twin) is type(plain)


def test_a_page_is_a_path():
    page = PageResult("runs/index.html").showing(Path("runs"), {"rows": [{"a": 1}]})
    assert isinstance(page, Path) and page == Path("runs/index.html") and hash(page) == hash(Path("runs/index.html"))
    assert page.parent / "runs.csv" == Path("runs/runs.csv") and page.parent.table is None
    assert type(pickle.loads(pickle.dumps(page))) is type(Path())


def test_a_notebook_shows_words_and_percent_and_escapes_the_user_s_text():
    rows = [{"task": "<b>", "exact_match_accuracy": 0.25, "relative_error": 0.5}]
    shown = ListResult(rows).showing(None, {"runs": rows}, lambda: {"plot": Figure()}, "<i>")._repr_html_()
    assert all(text in shown for text in ("Exact match", "25.0 %", "Log error", "&lt;b&gt;", "&lt;i&gt;", "<img"))
    assert "<b>" not in shown and "<i>" not in shown


def test_a_run_leads_to_its_folder_table_and_figures_also_when_it_had_finished(tmp_path):
    for _ in range(2):
        run = numeral_arith.train(**QUICK, output_dir=tmp_path)
        assert run == RunFolder(tmp_path).results() and run.folder == tmp_path
        assert run.table.set_index("split").to_dict("index") == run["metrics"]
        assert run.figures["loss"].axes[0].get_yscale() == "log"


def test_results_lead_to_their_files_after_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = numeral_arith.train(**QUICK, output_dir="run")
    scores = numeral_arith.evaluate("run", digits=[3], max_eval_samples=5)
    runs = numeral_arith.sweep({"settings": QUICK, "grid": {"seed": [0]}}, jobs=1)
    monkeypatch.chdir("runs")
    assert run.figures["loss"].axes[0].has_data() and "length-curves" in scores.figures and runs.figure is not None
    assert all(RunFolder(folder).finished for folder in (run.folder, scores.folder, *runs.table["folder"]))
    assert (runs.folder / "study.csv").exists()
