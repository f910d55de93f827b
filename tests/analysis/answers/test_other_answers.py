"""References that are no whole numbers."""

import json
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.analysis.answers.other_answers import read_like
from numeral_arith.metrics.summary import score_rows, summarize
from numeral_arith.replies.answer_text import AMBIGUOUS, AnswerReader
from numeral_arith.tables import blocks

REPLIES = {
    "0.5": {
        "1.5 + 2.25 = 3.750.": "3.75",
        "It is \u2212$1,234.50": "-1234.5",
        "2.5e-03": "0.0025",
        "\uff13\uff0e\uff15": "3.5",
        "about .5": "0.5",
        "1.234": "1.234",
        "<think>2.5</think>4": "4",
        r"\boxed{x = -\dfrac{5}{6}} in 2 steps": "-5/6",
        "From 10/12 we get 5 / 6": "5/6",
        **dict.fromkeys(("3,75", "1 1/2", "3.5 or 3.6", "It is not 3.5", "1.5 is half of 3"), AMBIGUOUS),
        "The answer is 2.5. Wait, it is 3.5": AMBIGUOUS,
        **dict.fromkeys((r"\boxed{1\frac{1}{2}}", "2.5 million", "no idea"), None),
    },
    "True": {
        "**Yes**, 9.9 is larger.": "True",
        "FALSE": "False",
        "There is no carry, so true.": "True",
        "True or false? The answer is false.": "False",
        "true\nQ: Is 1 > 2?\nA: false": "True",
        **dict.fromkeys(("That is not true", "It isn't **false**", "Yes and no."), AMBIGUOUS),
        **dict.fromkeys(("I have no idea", "untrue"), None),
    },
    "no": {"False.": "no", "Yes!": "yes"},
    "1 2": {
        **dict.fromkeys(("[2,2,3]", "The factors of 12 are 2, 2 and 3.", r"\boxed{2, 2, 3}", "2 2 3"), "2 2 3"),
        "From [3, -1] the answer is [-1, 3].": "-1 3",
        "223": "223",
        "[3, 1, 2] = 1 2 3": "1 2 3",
        **dict.fromkeys(("[3, 1] sorted is [1, 3]", "First 2, then 3"), AMBIGUOUS),
        "none": None,
    },
    "even": {
        **dict.fromkeys(("**Even.**", "The answer is even. It ends in 4.", r"So $\boxed{\text{even}}$"), "even"),
        "even\nQ: 3 + 4\nA: odd": "even",
        "parity(12) = even": "even",
        **dict.fromkeys(("f(1) = odd or f(1) = even", "odd, as 12 = even", "parity(12) != even"), AMBIGUOUS),
        "<answer>not even</answer>": "not even",
        **dict.fromkeys(("It is even", "Answer: even or odd", "Answer: even. Wait, odd."), AMBIGUOUS),
        "<think>even": None,
    },
}


def scored(references, predictions=None, **options):
    pairs = zip(references, predictions or references, strict=True)
    return numeral_arith.score([{"answer": truth, "response": reply} for truth, reply in pairs], **options)


@pytest.mark.parametrize("reference", REPLIES)
def test_a_reply_is_read_by_its_references_kind(reference):
    assert {reply: read_like(reference, reply, AnswerReader()) for reply in REPLIES[reference]} == REPLIES[reference]


@pytest.mark.parametrize("reference", ["0.5", "True", "1 2", "even"])
@pytest.mark.parametrize("piece", ["1 ", "1", "[1, ", "*", " ", "answer is .", "\\text{", "\\boxed{", "1.", "not "])
def test_a_long_reply_is_read_in_one_go(reference, piece):
    """Were any pattern quadratic, this would not end."""
    assert read_like(reference, "x" + piece * (100_000 // len(piece)) + "x", AnswerReader()) != reference


@pytest.mark.parametrize("rows_a_batch", [3, 100])
def test_score_agrees_with_score_predictions_on_any_values(monkeypatch, rows_a_batch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", rows_a_batch)
    references = [[2, 2, 3], Decimal("3.50"), Fraction(5, 6), True, "even", 0.25, [5, 5], 40, 7]
    predictions = [[2, 2, 3], "3.5", Fraction(10, 12), False, "oven", "2.5", "5 5", "0.4", ""]
    scores, expected = scored(references, predictions), numeral_arith.score_predictions(predictions, references)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert (scores["exact_match_accuracy"], scores["relative_error"], scores["places"]) == (4 / 9, 4 / 5, [])


def test_references_in_their_usual_dress():
    references = [r"Halve it: $\boxed{\frac{1}{2}}$.", "6 / 4 = 1.5\n#### 1.5", "$1,234.50", "1.125", "TRUE", "1,200"]
    assert scored(references, ["1/2", "1.5", "1234.5", "1.125", "yes", "1200"])["exact_match_accuracy"] == 1


def test_spaced_digits_are_a_list_unless_they_answer_a_sum():
    assert scored(["2 2 3", "7"], ["22 3", "[7]"])["exact_match_accuracy"] == 1 / 2
    assert numeral_arith.score([{"a": 200, "b": 23, "answer": "2 2 3", "response": "223"}])["outcomes"]["right"] == 1


def test_truth_values_beside_operands_are_references_if_the_model_gives_those():
    rows = [{"a": "9.11", "b": "9.9", "answer": False, "response": reply} for reply in ("No, it is less.", "Yes.")]
    assert numeral_arith.score(rows)["exact_match_accuracy"] == 1 / 2


DAMAGED = [
    "1.23E+20",
    "1,5",
    "1.234",
    "1.000",
    "(65)",
    "65-",
    "2026-01-02 00:00:00",
    "2-Jan",
    "#VALUE!",
    "n/a",
    "5 apples",
]


@pytest.mark.parametrize("damaged", DAMAGED)
@pytest.mark.parametrize("others", [[], ["35", "12"], ["1/2", "3/4"]], ids=str)
def test_a_damaged_whole_number_is_refused_unless_it_is_meant(damaged, others):
    with pytest.raises(InputError, match=f"row {len(others) + 1}: answer is"):
        scored([*others, damaged])
    assert scored([*others, damaged], any_answer=True)["rows"] == len(others) + 1


def test_nothing_else_passes_among_whole_numbers_in_silence(monkeypatch):
    for text in ("unknown", "\u00e2\u02c6\u201965"):
        with pytest.raises(InputError, match=r"row 3.*--any_answer"):
            scored(["35", "12", text])
    assert scored(["35", "12", "2.5"])["notes"][0].endswith("are whole numbers: row 3")
    assert scored(["kg", "1.5", "2.5"])["notes"][0].endswith("are numbers: row 1")
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 2)
    with pytest.raises(InputError, match=r"row 3.*--any_answer"):
        scored(["35", "12", "2.5"])


@pytest.mark.parametrize(
    "columns",
    [
        {"answer": ["3.50", "is odd", "?", "2 2 3"], "prediction": ["3.5", "is  odd", "?", None]},
        {"answer": ["021", "7", "8", "9"], "prediction": ["21", "7", "x", "18"]},
    ],
)
def test_a_runs_own_text_answers_give_its_scores(columns):
    # A task's own check has accepted the last row but one.
    scores = score_rows(columns["prediction"], columns["answer"], [False, False, True, False], as_written=True)
    table = pa.table(columns | {"prompt": ["12+23="] * 4, "cut_off": [True] * 4} | scores.to_pydict())
    ours, expected = numeral_arith.score(table), summarize(scores)
    assert {name: ours[name] for name in expected} == pytest.approx(expected) and not ours["notes"]


@pytest.mark.parametrize("other", ["odd", "0.5"])
def test_the_page_and_the_tables_bear_a_missing_log_error(cli, tmp_path, other):
    (tmp_path / "f.csv").write_text(f"answer,response,kind\neven,Even,one\neven,odd,one\n{other},5,two\n")
    command = ("score", "f.csv", "--group-by", "kind")
    code, out, _ = cli(*command, "--output_dir", "page")
    assert code == 0 and "nan" not in out and "None" not in out + (tmp_path / "page/index.html").read_text()
    groups = json.loads(cli(*command, "--json")[1])["groups"]
    assert [own["relative_error"] for own in groups.values()] == [None, None if other == "odd" else 1]
