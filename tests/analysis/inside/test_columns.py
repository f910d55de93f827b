import numpy as np
import pyarrow as pa

from numeral_arith.analysis.inside import columns
from numeral_arith.analysis.inside.accuracy import error_kinds
from numeral_arith.analysis.inside.attention import Layout
from numeral_arith.analysis.inside.subtasks import AnswerLabels
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from tests.helpers import ROOT

CORPUS = corpus_for("base10_mul_stream_2x2_rev")
PROBLEMS = CORPUS.problems("test", 400)
LAYOUT = Layout.of(AnswerLabels.of(CORPUS, PROBLEMS), CORPUS.numerals)


def test_a_pair_is_read_only_while_its_own_column_is_written():
    # The row is a1 a0 * b1 b0 = A0 A1 A2 A3, so position 6 writes place 1.
    attention = np.zeros((2, 2, 10, 10), np.float32)
    attention[0, 1, 6, 0] = attention[1, 0, 6, 4] = 0.9
    attention[1, 1, 6, 1] = columns.READS_ABOVE / 2
    reads = columns.digits_read(attention, LAYOUT)
    assert [(row["layer"], row["head"], row["place"], row["token"]) for row in reads] == [
        (0, 1, 1, "a1"),
        (1, 0, 1, "b0"),
    ]
    pairs = {(row["a"], row["b"]): (row["a_read_by"], row["b_read_by"]) for row in columns.pairs_read(reads, LAYOUT)}
    assert pairs.pop((1, 0)) == ("layer 0, head 1", "layer 1, head 0")
    assert set(pairs.values()) == {(None, None)}


def test_a_probe_finds_a_sum_where_it_is_and_is_not_fooled_by_a_wide_layer_of_noise(monkeypatch):
    sums = CORPUS.task.on_paper.columns(PROBLEMS.a, PROBLEMS.b)
    noise = np.random.default_rng(0).normal(size=(len(PROBLEMS), 4, 200))
    holding = noise[..., :8].copy()
    holding[:, :3, 0] = 0.05 * sums[:, :3]
    monkeypatch.setattr(columns, "_states", lambda *_: {0: noise, 1: holding})
    table = columns.column_probes(None, CORPUS.encode(PROBLEMS), LAYOUT, sums)
    found = {(row["layer"], row["place"]): row for row in table if row["value"] == "column sum"}
    assert all(found[0, place]["variance_explained"] < 0 and found[1, place]["exact_share"] == 1 for place in range(3))
    assert {row["place"] for row in table if row["value"] == "carry"} == {1, 2, 3}


def test_wrong_answers_are_counted_by_kind():
    predictions = ["1299", "1300", "1289", None, "1799"]
    table = pa.table({"prediction": predictions, "answer": ["1299"] * 5, "exact_match": [True] + [False] * 4})
    kinds = {row["kind"]: row["share"] for row in error_kinds(table)}
    assert kinds == {"off by one at a single place": 0.5, "no number": 0.25, "one digit wrong": 0.25}


def test_the_shipped_multiplier_holds_its_column_sums_in_its_third_block():
    saved = SavedModel.open(ROOT / "results/mul5x5")
    corpus, problems = saved.corpus, saved.corpus.problems("validation", 800)
    layout = Layout.of(AnswerLabels.of(corpus, problems[:8]), corpus.numerals)
    sums = corpus.task.on_paper.columns(problems.a, problems.b)
    table = columns.column_probes(saved.model, corpus.encode(problems), layout, sums)
    sums = {(row["layer"], row["place"]): row for row in table if row["value"] == "column sum"}
    assert sums[0, 0]["exact_share"] < 0.2 and sums[2, 0]["exact_share"] > 0.9
    assert sums[0, 4]["variance_explained"] < 0.7 and sums[2, 4]["variance_explained"] > 0.98
