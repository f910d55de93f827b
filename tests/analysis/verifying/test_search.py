"""The scope, the climb and the shrinking, against faults that are planted and so known."""

from random import Random
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from numeral_arith.analysis.verifying import examiner as examining
from numeral_arith.analysis.verifying.causes import by_cause, cause_of
from numeral_arith.analysis.verifying.examiner import Examiner
from numeral_arith.analysis.verifying.margins import least_margins
from numeral_arith.analysis.verifying.patterns import patterned_problem
from numeral_arith.analysis.verifying.proof import NotCovered, Proved, Unproved
from numeral_arith.analysis.verifying.scope import Scope
from numeral_arith.analysis.verifying.search import search
from numeral_arith.analysis.verifying.verdict import Request, verdict_on
from numeral_arith.dataset_builder.numerals.grouped import NumeralFormat
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.settings.sources import resolve

NO_PROOF = NotCovered("it is planted")


def corpus_with(**settings):
    size = {} if "operands" in settings else {"scale": "stream"}
    return resolve({"task": "add", "max_steps": 1} | size | settings).corpus()


@pytest.fixture
def planted(monkeypatch):
    """An adder with the margins that a function gives. Where one is negative, its sum is 1 too large."""

    def plant(margin, miswrites=lambda a, b: False, **settings):
        corpus = corpus_with(**settings)

        def margins(_, rows):
            prompts = corpus.numerals.texts(rows)[0].to_pylist()
            values = [margin(*map(int, prompt[:-1].split("+"))) for prompt in prompts]
            return np.array(values, np.float32), np.zeros(len(rows), np.int64)

        def table(_, __, problems):
            rows = [(str(a + b), str(a + b + (margin(a, b) < 0)), miswrites(a, b)) for a, b in problems.rows()]
            return pa.Table.from_pylist(
                [{"answer": true, "prediction": own, "exact_match": true == own and not odd} for true, own, odd in rows]
            )

        monkeypatch.setattr(examining, "least_margins", margins)
        monkeypatch.setattr(examining, "predictions_table", table)
        monkeypatch.setattr("numeral_arith.analysis.verifying.verdict.estimated_seconds", lambda *_: 0.02)
        return SimpleNamespace(corpus=corpus, model=None, decode=Decoder(None))

    return plant


def finds_of(saved, budget):
    examiner = Examiner(saved, saved.corpus, 1000)
    search(examiner, Scope.of(saved.corpus), budget, Random(0))
    assert examiner.tried == budget
    return examiner.finds


def test_the_climb_reaches_one_wrong_problem_among_ten_billion(planted):
    def margin(a, b):
        return sum(one != other for one, other in zip(f"{a:05}{b:05}", "4713582906", strict=True)) - 0.5

    assert [find.problem for find in finds_of(planted(margin, longest=5), 5000)] == ["47135+82906"]


@pytest.mark.parametrize(
    "is_wrong",
    [
        lambda a, b: a == b == 111111,
        lambda a, b: (a, b) == (999999, 1),
        lambda a, b: a + b == 10**6 and min(a, b) > 10**5,
        lambda a, b: a == 10**5 and b < 10,
    ],
    ids=["repeats", "nines", "a long carry", "a power and a digit"],
)
def test_patterns_reach_what_no_margin_leads_to(is_wrong):
    scope, rng = Scope.of(corpus_with(longest=6)), Random(0)
    assert any(is_wrong(*patterned_problem(scope, rng)) for _ in range(20_000))


def test_patterns_are_in_the_digits_that_the_model_sees():
    scope, rng = Scope.of(corpus_with(longest=6, radix=7)), Random(0)
    assert {7**7 - 1, 7**6} <= {operand for _ in range(500) for operand in patterned_problem(scope, rng)}


def test_finds_are_shrunk(planted):
    saved = planted(lambda a, b: -1 if "77" in str(a) and b > 300 else 1, longest=12)
    assert finds_of(saved, 3000)[0].problem in ("77+301", "77+310", "77+400")


@pytest.mark.parametrize(
    ("settings", "lengths", "size", "words"),
    [
        ({"longest": 2}, None, 99**2, "operands from 1 to 99"),
        ({"longest": 1}, [2], 99**2 - 81, "operands from 1 to 99, where the longest has 2 digits"),
        ({"widths": "2x1"}, None, 1000, "a first operand from 0 to 99 and a second from 0 to 9"),
        ({"widths": "1x3", "mask": "d0d"}, None, 1000, "a first operand from 0 to 9 and a second of the form d0d"),
        ({"operands": "95-104"}, None, 100, "operands from 95 to 104"),
        ({"task": "muldigit", "longest": 2}, None, 99 * 9, "a first operand from 1 to 99 and a second from 1 to 9"),
        ({"task": "sum3", "longest": 1}, None, 9**3, "operands from 1 to 9"),
    ],
)
def test_a_scope_has_each_of_its_problems_once_and_all_that_training_has(settings, lengths, size, words):
    corpus = corpus_with(**settings)
    scope = Scope.of(corpus, lengths)
    problems = list(scope)
    assert (scope.size, len(problems), len(set(problems)), scope.words) == (size, size, size, words)
    assert all(operands in scope for operands in problems)
    assert lengths or set(corpus.problems("train", 200).rows()) <= set(problems)


def test_a_search_keeps_to_its_lengths(planted):
    saved = planted(lambda a, b: -1, longest=3)
    finds = verdict_on(saved, saved.corpus, NO_PROOF, Request([7, 30], 500)).finds
    assert {len(str(max(find.example.operands))) for find in finds} == {7, 30}


def test_a_proof_stands_only_if_the_search_agrees(planted):
    proof = Proved("all sums", 12, 5.0, 0.1)
    right = planted(lambda a, b: 1)
    verdict = verdict_on(right, right.corpus, proof, Request()).verdict
    assert (verdict.status, verdict.scope, verdict.problems_tried) == ("proved", "all sums", 200)
    wrong = planted(lambda a, b: a % 3 - 1)
    assert verdict_on(wrong, wrong.corpus, proof, Request()).verdict.status == "falsified"


def test_the_suspects_of_a_failed_proof_count_only_once_confirmed(planted):
    proof, request = Unproved(12, 2, -1.0, 0.1, Problems.of([(0, 5), (6, 7)], 2)), Request(max_problems=50)
    saved = planted(lambda a, b: -1 if a == 0 else 1)
    outcome = verdict_on(saved, saved.corpus, proof, request)
    assert [find.problem for find in outcome.finds] == ["0+5"] and "that the proof pointed to" in outcome.verdict.scope
    saved = planted(lambda a, b: 1)
    verdict = verdict_on(saved, saved.corpus, proof, request).verdict
    assert verdict.status == "not_falsified" and "fails in 2 of 12 contexts" in verdict.statement


def test_a_stray_zero_is_no_counterexample_but_bars_a_proof(planted):
    saved = planted(lambda a, b: 1, miswrites=lambda a, b: (a, b) == (2, 3), longest=1)
    outcome = verdict_on(saved, saved.corpus, NO_PROOF, Request())
    assert (outcome.verdict.status, outcome.finds) == ("not_falsified", [])
    assert [example.prompt for example in outcome.lessons] == ["2+3="] and "2+3=" in outcome.verdict.statement


def test_every_wrong_answer_is_counted_and_each_cause_keeps_its_smallest(planted):
    saved = planted(lambda a, b: -1 if a > 90 else 1, longest=2)
    outcome = verdict_on(saved, saved.corpus, NO_PROOF, Request(max_counterexamples=5))
    assert outcome.verdict.wrong_answers == sum(cause.count for cause in outcome.verdict.causes) == 9 * 99
    assert len(outcome.finds) == 5 and outcome.finds[0].problem == "91+1"
    assert by_cause(outcome.finds).keys() == {"too many digits", "first wrong at place 0", "first wrong at place 1"}


@pytest.mark.parametrize(
    ("answer", "prediction", "options", "cause"),
    [
        ("1234", "1334", {}, "first wrong at place 2"),
        ("1234", "1335", {}, "first wrong at place 2"),
        ("1234", "1335", {"reverse": True}, "first wrong at place 0"),
        ("1234", "234", {"reverse": True}, "too few digits"),
        ("1234", "234", {"widths": (2, 2)}, "first wrong at place 3"),
        ("61", "91", {"radix": 30}, "first wrong at place 1"),
        ("-5", "5", {}, "wrong sign"),
        ("5", None, {}, "no answer"),
        ("5/6", "5/7", {"is_text": True}, "first wrong at character 3"),
    ],
)
def test_causes(answer, prediction, options, cause):
    assert cause_of({"answer": answer, "prediction": prediction}, NumeralFormat(10, **options)) == cause


def test_a_margin_is_positive_just_where_decoding_is_right(trained):
    saved = SavedModel.open(trained)
    problems = saved.corpus.problems("test", 300)
    margins, _ = least_margins(saved.model, saved.corpus.encode(problems))
    assert (margins > 0).tolist() == saved.table(problems)["exact_match"].to_pylist()
    assert 0 < (margins > 0).mean() < 1
