import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import numeral_arith
from numeral_arith.dataset_builder.assembling import corpus_for, parts_of
from numeral_arith.dataset_builder.groups import groups_of
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.runs.held_out import TrainingRows
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.rules import checked_corpus
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.mixture import Mixture
from tests.helpers import QUICK, partly_slow

OWN = """
def twice(a):
    return 2 * a

def count(rng):
    size = rng.choice([2, 3, 10])
    letters = "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=size))
    return letters, letters.count("a"), f"{size} letters"

count.check = lambda reply, example: True
"""


@pytest.fixture(autouse=True)
def own_tasks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN)


def mixture_for(steps=101, **values):
    settings = resolve({"scale": "stream", "max_steps": steps, "longest": 4} | values)
    corpus, order = settings.corpus(), RowOrder(settings)
    return Mixture(groups_of(corpus, order.by_difficulty), order, settings, steps), corpus, order


def prompts_in(rows, corpus):
    return corpus.numerals.texts(rows)[0].to_pylist()


@pytest.mark.parametrize("values", [{}, {"base": 1000, "reverse": True}, {"pad_operands": True}, {"radix": 7}])
def test_a_task_has_the_problems_that_it_has_alone_and_one_way_to_write_them(values):
    corpus = resolve({"task": ["mul", "sub", "nested"], "scale": 6, "longest": 3} | values).corpus()
    assert corpus.train_rows == 3 * 64 and "_mul+sub+nested_2p6_d3" in corpus.config.name
    for split in ("train", "test"):
        problems = corpus.problems(split, 192)
        for part in parts_of(corpus):
            alone = resolve({"task": part.task.name, "scale": 6, "longest": 3, "nomirror": True} | values).corpus()
            own = problems[problems.groups == part.task.name]
            assert list(own.prompts) == alone.task.prompts(alone.problems(split, 64))
            assert np.array_equal(corpus.encode(own).ids, part.encode(part.problems(split, 64)).ids)


def test_a_config_name_can_hold_several_tasks():
    stream = corpus_for("base10_add+sub_stream_d3").stream
    assert list(stream(0, 9).prompts[3:]) == list(stream(3, 9).prompts)
    assert list(numeral_arith.load_corpus("base10_add+gcd_2p3_d2")["train"]["group"]) == ["add", "gcd"] * 8


def test_rows_follow_fixed_weights_and_a_schedule():
    mixture, corpus, _ = mixture_for(task="add,sub,mul", task_weights=[2, 1, 1])
    rows, groups = mixture.draw(0, 64)
    assert [prompt.strip("0123456789=") for prompt in prompts_in(rows, corpus)] == [*"+" * 32, *"-" * 16, *"*" * 16]
    assert Counter(groups) == {0: 32, 1: 16, 2: 16}
    mixture = mixture_for(task="add,sub", task_weights="5,0:1,1:0,1")[0]
    assert [mixture.weights(step)[0] for step in (0, 25, 50, 100)] == pytest.approx([1, 0.75, 0.5, 0])


def test_a_group_too_rare_for_every_step_still_gets_its_share():
    mixture = mixture_for(task="add,sub", task_weights="99,1")[0]
    assert sum(mixture.draw(step, 10)[1].sum() for step in range(2000)) == pytest.approx(200, rel=0.2)


def test_each_curriculum_weighs_the_lengths_in_its_own_way():
    natural = np.array([1, 3, 5, 7]) / 16
    assert mixture_for(curriculum="even")[0].weights(0) == pytest.approx([0.25] * 4)
    assert mixture_for(curriculum="3,1,0,0")[0].weights(0) == pytest.approx([0.75, 0.25, 0, 0])
    staged = mixture_for(curriculum="staged")[0]
    assert [np.count_nonzero(staged.weights(step)) for step in (0, 20, 40, 50)] == [1, 2, 3, 4]
    adaptive = mixture_for(curriculum="adaptive")[0]
    assert adaptive.weights(0) == pytest.approx(natural, abs=0.02) == staged.weights(100)
    # The first is learnt, the second half learnt, and the others out of reach.
    adaptive.update(np.full(4, 2000), np.array([2000, 1000, 0, 0]))
    assert adaptive.weights(1)[1] > 0.9 and adaptive.weights(1).min() > 0
    assert Counter(adaptive.draw(1, 100)[1])[1] > 90


def test_a_task_that_can_be_guessed_does_not_starve_the_others():
    mixture = mixture_for(task="add,gcd", longest=1, curriculum="adaptive", task_weights="3,1")[0]
    mixture.update(np.full(2, 2000), np.array([0, 1200]))
    assert mixture.weights(1) == pytest.approx([0.375, 0.625], abs=0.02)


@pytest.mark.parametrize(
    "values",
    partly_slow(
        [
            {"task": "add,own.py:twice,own.py:count"},
            {"task": "own.py:count"},
            {"task": "add,mul", "scale": 6},
            {"task": "mul", "longest": None, "widths": "3x2"},
        ],
        quick=(1, 2, 3),
    ),
)
def test_what_was_drawn_is_known_from_the_state_alone_and_drawing_goes_on_from_it(values):
    mixture, corpus, order = mixture_for(curriculum="even", **values)
    drawn = {prompt for step in range(20) for prompt in prompts_in(mixture.draw(step, 16)[0], corpus)}
    state = json.loads(json.dumps(mixture.state()))
    training = TrainingRows(corpus, order, 320, state)
    assert set(prompts_in(corpus.encode(training.problems("train", 1000)), corpus)) == drawn
    assert training.marks(training.problems("train", 100))["seen"].all()
    assert not training.marks(corpus.problems("test", 100))["seen"].any()
    again = mixture_for(curriculum="even", **values)[0]
    again.restore(state)
    assert prompts_in(again.draw(20, 50)[0], corpus) == prompts_in(mixture.draw(20, 50)[0], corpus)


def test_a_mixture_is_scored_by_task_and_opens_without_the_user_s_code():
    results = numeral_arith.train(**QUICK, task="add,own.py:count", task_weights="3,1", output_dir="run")
    groups = results["groups"]["test"]
    assert {name: own["rows"] for name, own in groups.items()} == {"add": 10, "count": 10}
    assert {name: own["rows"] for name, own in results["drawn"].items()} == {"add": 72, "count": 24}
    assert RunFolder(Path("run")).log()[0]["weights/add"] == 0.75
    assert numeral_arith.evaluate("run", max_eval_samples=20, trust_code=True)["groups"] == groups
    Path("own.py").unlink()
    assert len(numeral_arith.predict("run", ["12 + 7", "abc"])) == 2


def test_an_adaptive_run_learns_its_weights_from_its_batches_and_scores_each_difficulty():
    values = {"scale": "stream", "max_steps": 120, "learning_rate": 0.01, "eval_strategy": "steps", "eval_steps": 60}
    values |= {"task": "mul", "widths": "2x2", "curriculum": "adaptive", "per_device_train_batch_size": 32}
    results = numeral_arith.train(**QUICK | values, output_dir="run")
    drawn = results["drawn"]
    assert drawn["digits to 2"]["rows"] > 3 * drawn["mostly large digits"]["rows"] > 0
    assert drawn["digits to 2"]["accuracy"] > 0.3 > drawn["mostly large digits"]["accuracy"]
    assert results["groups"]["test"].keys() <= drawn.keys() and "digits to 5" in results["groups"]["test"]
    assert sum("eval_train_exact_match_accuracy" in record for record in RunFolder(Path("run")).log()) == 2
    assert numeral_arith.evaluate("run", split="train", max_eval_samples=30)["rows"] == 30


@pytest.mark.parametrize("values", [{"task": "mul", "widths": "2x2"}, {"task": "add,sub"}])
def test_a_file_is_mixed_in_and_its_test_problems_count_as_seen(values):
    test = (corpus := resolve(QUICK | values).corpus()).task.written(corpus.problems("test", 3))
    Path("hard.txt").write_text("".join(f"{row[0]}{row[1]}\n" for row in zip(test.prompts, test.answers, strict=True)))
    results = numeral_arith.train(**QUICK | values, mix_file="hard.txt", output_dir="run")
    assert results["overlap"] == {"test": 3} and results["groups"]["train"]["hard"]["rows"] == 3
    assert results["drawn"]["hard"]["rows"] >= 32
    Path("hard.txt").write_text("11*11=121\n" if "widths" in values else "11+11=22\n")
    assert numeral_arith.evaluate("run", max_eval_samples=20)["overlap"] == 3
    with pytest.raises(InputError, match="the content of mix1_file was"):
        numeral_arith.train(**QUICK | values, mix_file="hard.txt", output_dir="run")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"task_weights": "2,-1,1"}, "not negative"),
        ({"task_weights": "0,0,0"}, "at least one above 0"),
        ({"task_weights": "1,nan,1"}, "finite"),
        ({"task_weights": "2,1"}, "one weight for each of add; sub; mul, so 3 and not 2"),
        ({"task_weights": "1,1,1:1,1"}, "so 3 and not 2"),
        ({"task_weights": "a,b,c"}, "as numbers"),
        ({"task": "add", "task_weights": "2,1"}, "so 1 and not 2"),
        ({"task": "add,add"}, "names add twice"),
        ({"task": "add,sbu"}, "unknown task 'sbu'"),
        ({"task": "mul,muldigit"}, "both written"),
        ({"widths": "2x2"}, "several tasks take no"),
        ({"curriculum": "adaptiv"}, "did you mean 'adaptive'"),
        ({"task": "add", "curriculum": "1,2,3"}, "each of 1 digit; 2 digits, so 2 and not 3"),
        ({"task": "mul", "widths": "2x2", "curriculum": "even"}, "--scale stream"),
    ],
)
def test_a_mixture_that_cannot_be_drawn_gets_one_line(values, message):
    with pytest.raises(InputError, match=message) as refusal:
        checked_corpus(resolve(QUICK | {"task": "add,sub,mul"} | values))
    assert "\n" not in str(refusal.value)


def test_a_first_weight_that_is_negative_is_not_taken_for_a_flag(cli):
    code, _, errors = cli("train", "--task", "add,sub", "--task_weights", "-1,2")
    assert code == 2 and errors.count("\n") == 1 and "not negative" in errors
