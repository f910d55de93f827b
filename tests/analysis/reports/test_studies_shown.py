"""A study's summary and figure, as a reader of a paper would meet them."""

import re
from html import escape

import pytest
from markdown_it import MarkdownIt
from matplotlib.text import Text

from numeral_arith.analysis.reports.study_figure import study_figure
from numeral_arith.analysis.reports.study_summary import summary_rows, summary_texts
from numeral_arith.trainer_scripts.sweeps.studies import load_study
from tests.helpers import ROOT

NAMED = sorted(path.stem for path in (ROOT / "trainer_scripts/studies").glob("*.yaml"))


def rows_of(study, scores):
    return [
        point.labels | {"split": "test", "exact_match_accuracy": score, "normalized_edit_similarity": 1.0}
        for point, score in zip(study.points, scores, strict=False)
    ]


def test_means_and_ranges_are_over_seeds_alone():
    study = load_study({"grid": {"reverse": [False, True], "seed": [0, 1, 2]}})
    # The last run failed.
    rows = rows_of(study, [0.1, 0.2, 0.6, 0.9, 1.0])
    first, second = summary_rows(study, rows)
    assert [first[f"exact_match_accuracy{end}"] for end in ("", "_min", "_max")] == pytest.approx([0.3, 0.1, 0.6])
    assert (first["seeds"], second["seeds"]) == (3, 2)
    texts = summary_texts(study, rows)
    assert "| answer in usual order | 3 | 30.0 (10.0 to 60.0) | 100.0 |" in texts["md"]
    assert "reversed answer & 2 & 95.0 (90.0 to 100.0) &" in texts["tex"]
    assert r"Exact match, \%" in texts["tex"]


def test_a_label_cannot_break_a_table():
    study = load_study({"description": "50% & more", "grid": {"digit_rule": [r"\p{N}{1,3}|x_"]}})
    texts = summary_texts(study, rows_of(study, [0.5]))
    assert r"| \\p{N}{1,3}\|x\_ | 1 | 50.0 |" in texts["md"]
    assert r"\textbackslash{}p\{N\}\{1,3\}$|$x\_ & 1" in texts["tex"] and r"50\% \& more" in texts["tex"]


@pytest.mark.parametrize("text", ["<img src=x> *a* &amp; ~~b~~", "# One\n\ntwo | `c`", "1. [d](e)", "- f", "> g"])
def test_markdown_shows_a_description_and_a_label_as_they_were_written(text):
    study = load_study({"description": text, "grid": {"kind": {text: {}}}})
    page = MarkdownIt().enable(["table", "strikethrough"]).render(summary_texts(study, rows_of(study, [0.5]))["md"])
    shown = escape(" ".join(text.split()))
    assert page.startswith(f"<p>{shown}. On test") and f"<td>{shown}</td>" in page


def test_a_row_of_latex_cannot_start_with_an_argument():
    study = load_study({"description": "One\n\ntwo", "grid": {"kind": {"[a-z]": {}, "*b--c": {}}}})
    text = summary_texts(study, rows_of(study, [0.5, 0.5]))["tex"]
    assert "\n{[}a-z{]} & 1" in text and "\n{*}b-{}-c & 1" in text and "\n\n" not in text


def test_a_summary_keeps_seen_rows_and_mirrors_apart_and_a_figure_bears_missing_lengths():
    study = load_study({"grid": {"reverse": [False, True]}})
    apart = {"test_seen_split_exact_match_accuracy": 0.9, "test_nomirror_split_exact_match_accuracy": 0.4}
    first, second = (row | apart | {"trained_digits": 2} for row in rows_of(study, [0.5, 0.5]))
    text = summary_texts(study, [first, second])["md"]
    assert "| 50.0 | 100.0 | 40.0 | 90.0 |" in text and "Exact match on test, seen in training, %" in text
    assert study_figure(study, [first, second]).axes[0].get_xlabel() == "Order of the answer"
    panel = study_figure(study, [first, second | {"exact_match_at_3_digits": 0.1}]).axes[0]
    assert len(panel.containers) == 1


@pytest.mark.parametrize("name", [name for name in NAMED if not load_study(name).by_place])
def test_a_named_study_s_figure_speaks_in_words(name):
    study = load_study(name)
    figure = study_figure(study, rows_of(study, [0.5] * len(study.points)))
    words = " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())
    assert "Exact match, %" in words and "On test problems" in words and "seed" in words
    assert not re.search(r"_|\bTrue\b|\bFalse\b|\bscale\b", words)
