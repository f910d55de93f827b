import numpy as np
import pytest
from scipy.stats import ttest_ind

from numeral_arith.analysis.comparing.gaps import Gap, Scores
from numeral_arith.analysis.comparing.on_text import text_in_words
from numeral_arith.analysis.comparing.verdict import EXACT, SIMILARITY, in_words, judge
from numeral_arith.analysis.results import BITS

ROWS = 2000


def scores(name, exact, similarity=(0.5, 0.5, 0.5), rows=ROWS, tokens=10):
    return Scores(name, {EXACT: exact, SIMILARITY: similarity}, rows, tokens)


@pytest.mark.parametrize(
    ("candidates", "recommended", "said"),
    [
        (
            [scores("a", [0.2, 0.21, 0.22]), scores("b", [0.8, 0.85, 0.9]), scores("c", [0.19, 0.2, 0.21], tokens=5)],
            "b",
            "b (85.0 %) does best, clearly ahead of a (21.0 %) and c (20.0 %).",
        ),
        # c's seeds are too far apart to place it, which must not lift b.
        (
            [scores("a", [0.96, 0.97, 0.98]), scores("b", [0.7, 0.71, 0.72], tokens=5), scores("c", [0.1, 0.9, 0.95])],
            None,
            "Not decided between a (97.0 %) and c (65.0 %). Ruled out: b (71.0 %). "
            "If the means and spreads hold, --seeds 24 should decide it.",
        ),
        # Most of the luck is in the test problems, of which there are many.
        (
            [scores("a", [0.991, 0.993]), scores("b", [0.976, 0.974], tokens=5)],
            "a",
            "a (99.2 %) does best, clearly ahead of b (97.5 %).",
        ),
        (
            [scores("a", [0.3, 0.44]), scores("b", [0.2, 0.22], tokens=5)],
            None,
            "Not decided between a (37.0 %) and b (21.0 %). If the means and spreads hold, --seeds 6 should decide it.",
        ),
        (
            [scores("a", [0.95, 0.955, 0.96]), scores("b", [0.945, 0.95, 0.955], tokens=5), scores("c", [0.5] * 3)],
            "b",
            "a (95.5 %) is equal within 2.8 points to b (95.0 %). Ruled out: c (50.0 %). "
            "Of these equals, b needs the fewest tokens.",
        ),
        # The seeds agree, but one problem in twenty is no evidence.
        (
            [scores("a", [0.55] * 3, rows=20), scores("b", [0.5] * 3, rows=20)],
            None,
            "Not decided between a (55.0 %) and b (50.0 %). "
            "Even 100 seeds may not decide it; more test problems (--max_eval_samples) or data (--scale) may.",
        ),
        (
            [scores("a", [0.01] * 3, [0.2, 0.21, 0.22]), scores("b", [0.0] * 3, [0.4, 0.41, 0.42])],
            None,
            "None gets 10 % exactly right, so this goes by edit similarity. "
            "b (41.0 %) does best, clearly ahead of a (21.0 %). "
            "So early in learning, the order may change with more data; try a larger --scale.",
        ),
    ],
)
def test_the_verdict_claims_only_what_the_seeds_show(candidates, recommended, said):
    verdict = judge(candidates)
    assert (verdict.recommended, in_words(verdict)) == (recommended, said)


def test_ranks_are_the_ranges_that_the_evidence_allows():
    verdict = judge([scores("a", [0.97] * 3), scores("b", [0.71] * 3), scores("c", [0.1, 0.9, 0.95])])
    assert [verdict.ranks(name) for name in "abc"] == [(1, 2), (2, 3), (1, 3)]


def test_with_endless_test_problems_it_is_welch_s_test():
    first, second = [0.5, 0.7, 0.9], [0.2, 0.3, 0.35]
    gap = Gap.between(scores("a", first, rows=10**12), scores("b", second, rows=10**12), EXACT)
    assert gap.p_value == pytest.approx(ttest_ind(first, second, equal_var=False).pvalue)


def simulated(means, spreads, seeds, repeats=1000):
    """Candidates are named by their index, and each needs fewer tokens than the one before."""
    random = np.random.default_rng(0)

    def candidate(index):
        by_seed = random.binomial(ROWS, means[index]) / ROWS + random.normal(0, spreads[index], seeds)
        return scores(str(index), by_seed.clip(0, 1).tolist(), tokens=10 - index)

    return [judge([candidate(index) for index in range(len(means))]) for _ in range(repeats)]


@pytest.mark.parametrize(
    ("spreads", "seeds", "fewest"),
    [
        ([0, 0], 3, 0.035),
        ([0.1, 0.1], 8, 0.035),
        ([0.05, 0.05], 3, 0.015),
        ([0.1, 0.005], 2, 0.015),
        ([0.1, 0.005] * 3, 3, 0.005),
    ],
)
def test_equal_candidates_are_put_in_an_order_at_most_5_times_in_100(spreads, seeds, fewest):
    verdicts = simulated([0.5] * len(spreads), spreads, seeds, repeats=2000 // len(spreads))
    # The upper limit leaves room for the simulation's own luck.
    assert fewest < np.mean([bool(verdict.ahead) for verdict in verdicts]) < 0.065


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_a_cheaper_candidate_that_is_five_points_worse_is_seldom_recommended(seeds):
    verdicts = simulated([0.9, 0.85, 0.85], [0.02, 0.02, 0.002], seeds, repeats=300)
    assert np.mean([verdict.recommended in ("1", "2") for verdict in verdicts]) < 0.05


def test_the_advised_number_of_seeds_decides_four_times_in_five():
    needed = judge([scores("a", [0.5, 0.6, 0.7]), scores("b", [0.35, 0.45, 0.55])]).seeds_needed
    verdicts = simulated([0.6, 0.45], [0.1, 0.1], needed, repeats=400)
    assert 0.75 < np.mean([verdict.recommended == "0" for verdict in verdicts]) < 0.9


def on_text(name, bits):
    return Scores(name, {BITS: bits}, ROWS, 10)


def test_bits_per_byte_are_judged_by_the_seeds_alone_and_lower_is_better():
    far, best, near = on_text("a", [2.9, 2.91, 2.92]), on_text("b", [2.8, 2.81, 2.82]), on_text("c", [2.79, 2.82, 2.85])
    assert Gap.between(best, near, BITS).p_value == pytest.approx(
        ttest_ind(best.by_seed[BITS], near.by_seed[BITS], equal_var=False).pvalue, rel=1e-4
    )
    assert text_in_words([far, best, near], words_alike=True, rates_alike=True) == (
        "On text, b needs the fewest bits per byte (2.810). Its lead over a (2.910) is beyond seed noise. "
        "Its lead over c (2.820) is within seed noise."
    )


def test_the_verdict_on_text_names_what_else_differs():
    same = [on_text("a", [3, 3]), on_text("b", [3, 3])]
    said = text_in_words(same, words_alike=False, rates_alike=False)
    assert "within seed noise" in said and "split words differently" in said and "--learning_rate" in said
