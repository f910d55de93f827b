import hashlib
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from numeral_arith import InputError
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.config_names import PAPER_CONFIGS
from numeral_arith.dataset_builder.description import described
from numeral_arith.dataset_builder.exports import tables
from numeral_arith.dataset_builder.parquet_store import count_mirrors
from numeral_arith.dataset_builder.randomness import PairShuffle
from tests.helpers import pairs_of


def cells(problems):
    return Counter((len(str(a)), len(str(b))) for a, b in pairs_of(problems))


@pytest.fixture(scope="module")
def paper():
    corpus = corpus_for("base10_mul_2p19")
    return {split: corpus.problems(split) for split in corpus.splits}


def test_the_paper_has_42_configs_that_parse_back_to_their_names():
    assert len(set(PAPER_CONFIGS)) == 42
    assert [described(name).name for name in PAPER_CONFIGS] == list(PAPER_CONFIGS)


def test_split_sizes(paper):
    sizes = {split: len(problems) for split, problems in paper.items()}
    assert sizes == {"train": 2**19, "validation": 4850, "test": 97850, "extrapolation": 12500}
    assert len({pair for problems in paper.values() for pair in pairs_of(problems)}) == sum(sizes.values())


def test_rows_in_each_cell(paper):
    smallest = [(1, 1), (1, 2), (2, 1)]
    test, train = cells(paper["test"]), cells(paper["train"])
    assert [test.pop(cell) for cell in smallest] == [40, 405, 405]
    assert [train.pop(cell) for cell in smallest] == [41, 405, 405]
    assert len(test) == 97 and set(test.values()) == {1000}
    assert max(train.values()) - min(train.values()) <= 1
    assert cells(paper["validation"]) == dict.fromkeys(test, 50)
    longer = cells(paper["extrapolation"])
    assert set(longer.values()) == {100} and all(10 < max(cell) <= 15 for cell in longer)
    assert sum(rows for cell, rows in longer.items() if min(cell) <= 5) == 5000
    assert min(min(problems.a.min(), problems.b.min()) for problems in paper.values()) == 1


@pytest.mark.parametrize("split", ["train", "validation", "test", "extrapolation"])
@pytest.mark.parametrize("rows", [130, 777, 3000])
def test_any_prefix_covers_the_cells_evenly(paper, split, rows):
    counts = cells(paper[split][:rows]).values()
    assert len(counts) >= 97 and max(counts) - min(counts) <= 1


def test_digits_are_uniform_within_a_cell(paper):
    longest = paper["train"].a[paper["train"].a >= 10**9]
    for place in range(9):
        assert np.bincount(longest // 10**place % 10) / len(longest) == pytest.approx([0.1] * 10, abs=0.006)


def test_mirrors_are_counted_and_can_be_left_out(paper):
    seen = set(pairs_of(paper["train"]))
    mirrors = sum((b, a) in seen for a, b in pairs_of(paper["test"]))
    assert count_mirrors(paper["test"], paper["train"]) == mirrors
    assert 0.025 < mirrors / 97850 < 0.035
    clean = corpus_for("base10_mul_2p19_nomirror")
    train = set(pairs_of(clean.problems("train")))
    assert len(train) == 2**19 and pairs_of(clean.problems("test")) == pairs_of(paper["test"])
    held_out = pairs_of(paper["test"]) + pairs_of(paper["validation"])
    assert not any((a, b) in train or (b, a) in train for a, b in held_out)


@given(st.integers(0, 2**32), st.integers(2, 6), st.integers(0, 11), st.sampled_from(["", "_nomirror"]))
def test_splits_are_disjoint_and_scales_are_nested(seed, longest, scale, mirror):
    small = corpus_for(f"base10_add_2p{scale}_d{longest}{mirror}", seed)
    large = corpus_for(f"base1000_mul_2p12_d{longest}{mirror}", seed)
    train = pairs_of(large.problems("train"))
    assert pairs_of(small.problems("train")) == train[: 2**scale]
    held_out = pairs_of(small.problems("test")) + pairs_of(small.problems("validation"))
    assert len(set(train + held_out)) == 2**12 + len(held_out)
    assert not set(pairs_of(small.stream(0, 500))) & set(held_out)


@given(st.integers(0, 2**64 - 1), st.integers(1, 40), st.integers(1, 40))
def test_the_shuffle_is_a_permutation_with_an_inverse(key, rows, columns):
    shuffle, indices = PairShuffle(key, rows, columns), np.arange(rows * columns)
    x, y = shuffle.pairs(indices)
    assert sorted(x * columns + y) == indices.tolist()
    assert shuffle.indices(x, y).tolist() == indices.tolist()


GOLDEN = {
    "base1000_mul_2p13": "b9a7b839cc98a8b4",
    "base10_sub_2p10_d5_nomirror": "91f60bc4ab72ed67",
    "base100_mul_2p10_3x2_simple50_rev": "e0d1922392926952",
}


@pytest.mark.parametrize("name", GOLDEN)
def test_rows_are_the_same_on_every_machine(name):
    corpus = corpus_for(name)
    rows = [table.to_pydict() for split in corpus.splits for table in tables(corpus, corpus.problems(split, 8192))]
    assert hashlib.sha256(repr(rows).encode()).hexdigest()[:16] == GOLDEN[name]
    assert pairs_of(corpus_for(name, seed=1).problems("test", 20)) != pairs_of(corpus.problems("test", 20))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("base1000_mull_2p19", "'base1000_mul_2p19'"),
        ("base1024_add_2p13", "unknown config 'base1024_add_2p13'; did you mean 'base10"),
        ("base10_mul_2p13_rev_5x5", "'base10_mul_2p13_5x5_rev'"),
        ("sums", "'sums'. The form is"),
        ("base10_add_2p40", "largest size is 2p24"),
        ("base10_add_2p13_d1", "only 41 problems.*base10_add_2p5_d1"),
        ("base10_add_2p13_d0", "1 to 2,000 digits"),
        ("base10_add_2p13_2001x1", "1 to 2,000 digits"),
        ("base10_mul_2p13_simple50", "need fixed widths"),
        ("base10_mul_2p13_5x5_maskd0", "_mask0000d"),
        ("base10_mul_2p13_5x5_simple101", "percentage"),
    ],
)
def test_a_bad_config_names_a_good_one(name, advice):
    with pytest.raises(InputError, match=advice):
        corpus_for(name)
