import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from numeral_arith.dataset_builder.assembling import corpus_for, corpus_of
from numeral_arith.dataset_builder.description import described
from numeral_arith.dataset_builder.digits import to_digits
from numeral_arith.dataset_builder.groups import groups_of
from numeral_arith.trainer_scripts.runs.older_rows import with_older_rows
from tests.helpers import pairs_of


def test_five_by_five_has_a_million_distinct_uniform_test_problems():
    test = corpus_for("base10_mul_stream_5x5_simple50_rev").problems("test")
    assert len(np.unique(test.a * 10**5 + test.b)) == len(test) == 10**6
    for digits in (*to_digits(test.a, 5).T, *to_digits(test.b, 5).T):
        assert np.bincount(digits) / 10**6 == pytest.approx([0.1] * 10, abs=0.0015)


def test_five_by_one_holds_out_a_tenth_of_all_that_exist():
    assert len(corpus_for("base10_mul_stream_5x1").problems("test")) == pytest.approx(100_000, rel=0.01)


@given(st.integers(0, 2**32), st.sampled_from(["", "_simple50", "_simple100", "_mask0d", "_nomirror"]))
def test_no_stream_holds_a_held_out_problem_of_any_width_or_mask(seed, option):
    corpus = corpus_of(described(f"base10_mul_stream_2x2{option}", dataset_seed=seed, zeroed_digit_share=0.1))
    streams = [corpus.stream(0, 5000), *(group.corpus.stream(0, 200) for group in groups_of(corpus, True))]
    seen = {pair for stream in streams for pair in pairs_of(stream)}
    for other in ("2x2", "2x2_maskd0", "2x1"):
        corpus = corpus_for(f"base100_mul_stream_{other}_rev", seed)
        test, validation = (set(pairs_of(corpus.problems(split))) for split in ("test", "validation"))
        assert test and validation and not test & validation and not seen & (test | validation)
        assert option != "_nomirror" or not any((b, a) in seen for a, b in test)


def test_a_stream_can_be_entered_anywhere_and_stored_configs_are_its_prefix():
    stream = corpus_for("base10_mul_stream_5x5_simple50")
    rows = pairs_of(stream.stream(0, 1024))
    assert pairs_of(stream.stream(700, 900)) == rows[700:900]
    assert pairs_of(corpus_for("base1000_mul_2p10_5x5_simple50_rev").problems("train")) == rows


def test_the_simple_share_is_constant_and_its_digit_is_at_a_uniform_place():
    corpus = corpus_for("base10_mul_stream_5x5_simple45")
    for start in (0, 10**12):
        digits = to_digits(corpus.stream(start, start + 40_000).b, 5)
        simple = digits[np.count_nonzero(digits, axis=1) <= 1]
        assert len(simple) / len(digits) == pytest.approx(0.45, abs=0.01)
        assert (simple != 0).mean(axis=0) == pytest.approx([0.18] * 5, abs=0.01)


def test_a_stored_run_s_graded_samples_are_those_of_its_release():
    graded = {"large_digit_share": 0.3, "simple_digits": 4, "thin_simple_by": 0.55, "zeroed_digit_share": 0.1}
    corpus = with_older_rows(corpus_of(described("base10_mul_stream_5x5_simple50", **graded)), 100, 2000)
    rows = corpus.stream(100, 2100)
    assert (int(rows.a.sum()), int(rows.b.sum())) == (104073260, 101035588)


@pytest.mark.parametrize("split", ["train", "test"])
def test_a_mask_frees_only_its_places(split):
    digits = to_digits(corpus_for("base10_mul_2p12_5x5_maskd00dd_simple20").problems(split, 4096).b, 5)
    assert digits.any(axis=0).tolist() == [True, True, False, False, True]


def test_a_difficulty_limits_the_digits_and_keeps_held_out_problems_apart():
    groups = {group.name: group.corpus for group in groups_of(corpus_for("base10_mul_stream_5x5"), True)}
    easy, hard = groups["digits to 3"], groups["mostly large digits"].stream(0, 20_000)
    for rows in (easy.stream(0, 5000), easy.problems("test")):
        a, b = to_digits(rows.a, 5), to_digits(rows.b, 5)
        assert a.max() == b.max() == 3
    assert not set(pairs_of(easy.stream(0, 50_000))) & set(pairs_of(easy.problems("test")))
    assert (to_digits(hard.b, 5) == 9).mean() == pytest.approx(0.19, abs=0.005)


def test_zeroing_digits_touches_training_alone():
    plain, zeroed = (corpus_of(described("base10_mul_stream_5x1", zeroed_digit_share=share)) for share in (0, 0.1))
    assert (to_digits(zeroed.stream(0, 20_000).a, 5) == 0).mean() == pytest.approx(0.19, abs=0.01)
    assert pairs_of(zeroed.problems("validation", 100)) == pairs_of(plain.problems("validation", 100))
