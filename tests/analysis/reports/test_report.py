import json
from itertools import product

import pyarrow.parquet as pq
import pytest

import numeral_arith
from numeral_arith.analysis.reports.beyond_training import error_matrices
from numeral_arith.analysis.reports.runs import arrange, load_runs
from numeral_arith.dataset_builder.assembling import corpus_for
from tests.analysis.reports.planted import plant
from tests.helpers import QUICK, read_csv


def test_series_are_named_by_what_tells_them_apart(tmp_path):
    for size, init in product(("70m", "410m"), ("scratch", "pretrained")):
        rates = {"learning_rate": len(init) / 1000, "num_train_epochs": len(init)}
        plant(tmp_path, "base10_add_2p13", model_name_or_path=f"EleutherAI/pythia-{size}", init=init, **rates)
    assert [series.label for series in arrange(load_runs(tmp_path))] == [
        f"add, pythia-{size}, {start}" for size in ("70m", "410m") for start in ("fine-tuned", "from scratch")
    ]


def test_a_model_or_start_that_differs_is_named_even_if_the_corpus_differs_too(tmp_path):
    plant(tmp_path, "base10_add_2p13")
    plant(tmp_path, "base10_mul_2p13", model_name_or_path="EleutherAI/pythia-14m", init="pretrained")
    assert [series.label for series in arrange(load_runs(tmp_path))] == ["add, tiny-neox", "mul, pythia-14m"]
    plant(tmp_path, "base10_sub_2p13", model_name_or_path="EleutherAI/pythia-14m", init="scratch")
    assert [series.label for series in arrange(load_runs(tmp_path))][1:] == [
        "mul, pythia-14m, fine-tuned",
        "sub, pythia-14m, from scratch",
    ]


def test_a_rate_may_go_with_the_size_but_a_search_is_split(tmp_path):
    for base, scale in product((10, 100), (13, 15)):
        plant(tmp_path, f"base{base}_add_2p{scale}", learning_rate=1 / (base * scale))
    (series,) = arrange(load_runs(tmp_path))
    assert [[own.base for own in group.by_encoding] for group in series.groups] == [[10, 100]] * 2
    for rate in (0.01, 0.02):
        plant(tmp_path, "base10_mul_2p13", learning_rate=rate)
    assert [series.label for series in arrange(load_runs(tmp_path))] == [
        "add, learning_rate varies",
        "mul, learning_rate 0.01",
        "mul, learning_rate 0.02",
    ]


@pytest.mark.whole_figures
def test_every_figure_is_rebuilt_from_run_folders(tmp_path):
    for base, scale in product((10, 1000), (6, 7)):
        config = f"base{base}_add_2p{scale}_d2"
        values = QUICK | {"dataset_config": config, "eval_splits": "test,train,extrapolation", "max_eval_samples": 60}
        numeral_arith.train(**values, output_dir=tmp_path / config)
    page = numeral_arith.report(tmp_path)
    figures = ["comparison", "answer-tokens", "lengths", "extrapolation"]
    figures += [f"{kind}-add" for kind in ("scaling", "train-test", "conventional-error")]
    assert all((page.parent / f"{name}.{kind}").stat().st_size for name in figures for kind in ("png", "pdf", "csv"))
    assert page.read_text().count("<img") == len(figures) and "not reached by 128 problems" in page.read_text()
    assert set(page.figures) == set(figures) and page.folder == page.parent
    assert page.table["mean"].tolist() == pytest.approx(
        [float(row["mean"]) for row in read_csv(page.parent / "comparison.csv")]
    )

    results = json.loads((tmp_path / "base1000_add_2p7_d2/results.json").read_text())
    points = {
        (row["base"], row["scale"], row["metric"], row["split"]): row
        for row in read_csv(page.parent / "train-test-add.csv")
    }
    for split in ("train", "test"):
        shown = float(points["1000", "7", "normalized_edit_similarity", split]["mean"])
        assert shown == pytest.approx(results["metrics"][split]["normalized_edit_similarity"])
    problems = corpus_for("base10_add_2p7_d2").problems("train")
    digits = "".join(map(str, problems.a + problems.b))
    counts = {
        row["token"]: int(row["count"]) for row in read_csv(page.parent / "answer-tokens.csv") if row["base"] == "10"
    }
    assert counts == {digit: digits.count(digit) for digit in "0123456789"}
    ten, thousand = read_csv(page.parent / "cost.csv")
    assert float(ten["tokens_per_problem"]) > float(thousand["tokens_per_problem"]) == 6
    smaller = json.loads((tmp_path / "base1000_add_2p6_d2/results.json").read_text())
    speeds = [own["decoding"]["problems_per_second"] for own in (smaller, results)]
    assert float(thousand["decoded_per_second"]) == pytest.approx(sum(speeds) / 2)
    labels = pq.read_table(page.parent / "patterns.parquet")
    assert len(labels) == 120 and labels["pattern"].null_count == 0
    assert sum(int(row["rows"]) for row in read_csv(page.parent / "pattern_rates.csv")) == 120


def test_the_extrapolation_figure_draws_every_cell(tmp_path):
    values = QUICK | {"dataset_config": "base10_add_2p7_d5", "eval_splits": "extrapolation", "max_eval_samples": 75}
    numeral_arith.train(**values, output_dir=tmp_path)
    figure, cells = error_matrices(arrange(load_runs(tmp_path))[0].fullest)
    assert len(cells) == sum(image.get_array().count() for axis in figure.axes for image in axis.images) == 75


def test_tokenizers_and_number_embeddings_are_never_pooled_with_a_base(tmp_path):
    kinds = [{}, {"number_embedding": "fourier"}, {"digit_rule": "right3"}]
    kinds += [{"tokenizer_name": f"{owner}/tok"} for owner in "ab"]
    for index, settings in enumerate(kinds):
        plant(tmp_path, "base10_add_2p13", index / 10, learning_rate=index + 1, **settings)
    (series,) = arrange(load_runs(tmp_path))
    group = series.fullest
    assert [(str(own), *group.values(own, "exact_match_accuracy")) for own in group.by_encoding] == [
        ("base 10", 0),
        ("right3", 0.2),
        ("tok", 0.3),
        ("tok", 0.4),
        ("base 10, Fourier embeddings", 0.1),
    ]
