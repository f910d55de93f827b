import numpy as np
import pytest

from numeral_arith.analysis.inside.accuracy import overlap
from numeral_arith.analysis.inside.subtasks import SUBTASKS, AnswerLabels, cascaded, chain_lengths, subtask_labels
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.digits import resized
from numeral_arith.dataset_builder.tasks.catalog import OPERATIONS
from numeral_arith.dataset_builder.tasks.columns import running_sums
from tests.helpers import problems_of


@pytest.fixture(scope="module")
def five_by_one():
    a, b = np.divmod(np.arange(10**6), 10)
    return a, b, OPERATIONS["mul"].on_paper.columns(a, b)


def test_subtask_counts_over_every_five_by_one_problem(five_by_one):
    counts = dict(zip(SUBTASKS, np.bincount(subtask_labels(five_by_one[2])[:, :5].ravel()), strict=True))
    assert counts == {
        "BM without carry": 1_473_052,
        "BM with carry": 1_098_968,
        "Carry": 242_798,
        "UC": 1_638_292,
        "UCFC": 546_890,
    }


def test_cascaded_places_are_those_that_distant_digits_change(five_by_one):
    a, b, columns = five_by_one
    found = cascaded(columns)
    for place in range(6):
        near = a - a % 10 ** max(place - 2, 0)
        assert np.array_equal(found[:, place], near * b // 10**place % 10 != a * b // 10**place % 10)
    assert found[333343].any() and np.array_equal(chain_lengths(columns) > 2, found.any(axis=1))


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_columns_carry_to_the_answer(operation):
    problems = corpus_for("base10_add_2p10").problems("train")
    digits = running_sums(operation.on_paper.columns(problems.a, problems.b)) % 10
    assert np.array_equal(digits, resized(operation.on_paper.apply(problems.a, problems.b)[0], digits.shape[1]))


@pytest.mark.parametrize(
    ("name", "pair", "expected"),
    [
        # 47134 x 9 has the columns 36, 27, 9, 63, 36 and 0, with the carries 0, 3, 3, 1, 6 and 4.
        (
            "base10_mul_2p5_5x1",
            (47134, 9),
            [(6, "BM with carry"), (0, "UCFC"), (2, "UCFC"), (4, "UC"), (2, "UCFC"), (4, "Carry")],
        ),
        ("base1000_mul_2p5_5x1", (47134, 9), [(206, "BM with carry"), (424, "UC")]),
        ("base100_add_2p5", (95, 6), [(1, "BM with carry"), (1, "Carry")]),
        ("base10_sub_2p5", (8, 32), [(4, "BM with carry"), (2, "UC")]),
    ],
)
@pytest.mark.parametrize("order", ["", "_rev"])
def test_labels_follow_the_place_in_either_order(name, order, pair, expected):
    labels = AnswerLabels.of(corpus_for(name + order), problems_of(pair))
    found = [(labels.rows.ids[at].item(), SUBTASKS[labels.subtasks[at].item()]) for at in labels.by_place().values()]
    assert found == expected
    assert set(labels.by_subtask()) == {subtask for _, subtask in expected}


def test_partial_products_overlap_where_the_mask_says():
    spans = overlap(corpus_for("base10_mul_2p5_5x5_maskd000d").config)
    assert [(row["lowest"], row["highest"]) for row in spans] == [(0, 5), (4, 9)]
