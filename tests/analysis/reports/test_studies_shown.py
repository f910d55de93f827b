"""A study's summary and figure, as a reader of a paper would meet them."""

import re
from html import escape

import pytest
from markdown_it import MarkdownIt
from matplotlib.text import Text

from numeral_arith.analysis.reports.study_figure import study_figure
from numeral_arith.analysis.reports.study_summary import summary_rows, summary_texts
from numeral_arith.analysis.study_rows import study_row
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.sweeps.studies import load_study
from tests.analysis.reports.planted import plant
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


def test_the_figure_shows_each_seed():
    study = load_study({"grid": {"reverse": [False, True], "seed": [0, 1, 2]}})
    ((means, seeds, _),) = study_figure(study, rows_of(study, [0.1, 0.2, 0.6, 0.9, 1.0])).axes[0].containers
    assert means.get_ydata() == pytest.approx([0.3, 0.95])
    points = sorted((x, y) for seed in seeds for x, y in seed.get_xydata() if y == y)
    assert points == [(0, 0.1), (0, 0.2), (0, 0.6), (1, 0.9), (1, 1.0)]


def test_bits_per_byte_are_no_percentage_and_only_runs_with_text_have_them():
    study = load_study({"grid": {"data": {"sums": {}, "prose": {"text_file": "a.txt"}}, "seed": [0, 1]}})
    rows = rows_of(study, [0.5] * 4)
    for row, bits in zip(rows[2:], (1.75, 1.85), strict=True):
        row["bits_per_byte"] = bits
    assert [row.get("bits_per_byte_max") for row in summary_rows(study, rows)] == [None, 1.85]
    table = summary_texts(study, rows)["md"]
    assert "Bits per byte |" in table and "1.800 (1.750 to 1.850)" in table
    assert study_figure(study, rows).axes[2].get_ylabel() == "Bits per byte on held-out text"


def test_a_target_counts_the_seeds_that_reached_it_and_their_first_steps(tmp_path):
    study = load_study({"target": 0.9, "grid": {"reverse": [False, True], "seed": [0, 1, 2]}})
    curves = [[0.1, 0.9, 0.2], [0.1, 0.5, 0.95], [0.1, 0.2, 0.89], [0.5], [0.5], [0.5]]
    rows = []
    for point, curve in zip(study.points, curves, strict=True):
        log = [{"step": 1000 * step, "eval_exact_match_accuracy": score} for step, score in enumerate(curve, 1)]
        # The final score on test rows has no say.
        rows.append(point.labels | study_row(study, RunFolder(plant(tmp_path, "base10_add_2p9", 1.0, log)), None))
    assert [row["target_step"] for row in rows] == [2000, 3000, None, None, None, None]
    assert [row["seeds_reached"] for row in summary_rows(study, rows)] == [2, 0]
    text = summary_texts(study, rows)["md"]
    assert "| Reached 90 % on validation | At step, median |" in text
    assert "| 2 of 3 | 2,500 (2,000 to 3,000) |" in text and "| 0 of 3 |  |" in text


def test_runs_without_a_curve_meet_a_target_by_their_final_scores(tmp_path):
    study = load_study({"target": 0.9, "grid": {"seed": [0, 1]}})
    rows = [study_row(study, RunFolder(plant(tmp_path, "base10_add_2p9", score)), None) for score in (0.9, 0.8)]
    text = summary_texts(study, rows)["md"]
    assert "| Reached 90 % on test |\n" in text and "| 1 of 2 |\n" in text


@pytest.mark.parametrize("target", [0, 99, "high", True, [0.9], float("nan")])
def test_a_target_is_a_share(target):
    with pytest.raises(InputError, match="above 0 and at most 1"):
        load_study({"target": target, "grid": {"seed": [0]}})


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
