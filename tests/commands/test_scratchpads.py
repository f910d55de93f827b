import re
from itertools import product

import numpy as np
import pytest

import numeral_arith
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.exports import tables
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.numerals.wrong_steps import first_wrong_steps
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from tests.helpers import QUICK, ROOT

COUNTDOWN = """
def f(a):
    for step in range(8, 0, -1):
        yield step
    return -1
"""


def completion(corpus, *operands):
    return next(tables(corpus, Problems.of([operands], len(operands))))["completion"][0].as_py()


@pytest.mark.parametrize(
    ("config", "operands", "text"),
    [
        ("base10_mul_2p5_scratchpad", (12, 304), "36,36;0,360;48,3648"),
        ("base10_mul_2p5_rev_scratchpad", (12, 34), "63,63;84,804"),
        ("base100_mul_2p5_scratchpad", (12, 304), "36,36;48,3648"),
        ("base100_mul_2p5_rev_scratchpad", (12, 304), "36,36;48,4836"),
        ("base10_mul_2p5_2x2_scratchpad", (12, 4), "0,0;48,0048"),
        ("base1000_sum4_2p5_scratchpad", (999, 2, 30, 4), "1001;1031;1035"),
    ],
)
def test_steps_as_they_are_written(config, operands, text):
    assert completion(corpus_for(config), *operands) == text


@pytest.mark.parametrize(
    ("base", "task", "suffix"), list(product((10, 1000), ("mul", "sum3"), ("", "_rev", "_revops_rev")))
)
def test_the_dataset_the_tokenizer_and_the_answers_agree(base, task, suffix):
    name = f"base{base}_{task}_2p4_d7{suffix}_scratchpad"
    corpus, tokenizer = corpus_for(name), numeral_arith.load_tokenizer(name)
    problems = corpus.problems("train")
    for row in next(tables(corpus, problems)).to_pylist():
        assert [*tokenizer(row["prompt"] + row["completion"])["input_ids"], tokenizer.eos_token_id] == row["input_ids"]
    answers = [str(sum(row) if task == "sum3" else row[0] * row[1]) for row in problems.rows()]
    assert corpus.numerals.read_answers(corpus.encode(problems).answers).to_pylist() == answers


def test_only_the_answer_is_scored_and_the_first_wrong_step_is_named():
    numerals = corpus_for("base10_mul_2p5_scratchpad").numerals

    def tokens(*texts):
        ids = [[numerals.id_of(token) for token in re.findall("<eos>|.", text)] for text in texts]
        return Rows.of([[]] * len(ids), ids).ids

    written = [
        "36,36;48,408<eos>",
        "37,36;48,408<eos>",
        "36,36;48,409<eos>",
        "36,36<eos>",
        "36,36;4+8,408",
        "36,36;<eos>",
    ]
    outputs, truths = tokens(*written), tokens(*written[:1] * len(written))
    assert numerals.are_exact(outputs, truths).tolist() == [True, True, False, False, False, False]
    assert numerals.read_answers(outputs).to_pylist() == ["408", "408", "409", "36", None, None]
    found = {name: column.to_pylist() for name, column in first_wrong_steps(numerals, outputs, truths).items()}
    assert found["first_wrong_step"] == [None, 1, 2, 2, 2, 2]
    assert found["true_step"][:3] == [None, "36, 36", "48, 408"]
    assert found["written_step"] == [None, "37, 36", "48, 409", "", "?, 408", "?"]


def test_a_users_generator_gives_steps_or_just_its_answer(tmp_path):
    (tmp_path / "own.py").write_text("def f(a, b):\n    while b:\n        a, b = b, a % b\n        yield b, a\n")
    values = {"task": f"{tmp_path}/own.py:f"}
    assert completion(resolve(values, {"scratchpad": True}).corpus(), 12, 18) == "12,18;6,12;0,6"
    assert completion(resolve(values).corpus(), 12, 18) == "6"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return a", "needs steps, and f has none"),
        ("yield 'x'; return a", "yielded 'x', though its answers are ints"),
        ("yield (); return a", "yielded \\(\\), a tuple"),
        ("yield 1 // 0", "raised ZeroDivisionError"),
        ("yield from ()", "returned None"),
        pytest.param("while True: yield 1", "still yielding", marks=pytest.mark.slow(floors=True)),
        ("yield from [10**99] * 2000", "over 100,000 digits in its steps"),
    ],
)
def test_bad_steps_get_one_line(tmp_path, body, cause):
    (tmp_path / "own.py").write_text(f"def f(a, b):\n    {body}\n")
    with pytest.raises(numeral_arith.InputError, match=cause):
        numeral_arith.train(**QUICK, task=f"{tmp_path}/own.py:f", scratchpad=True, output_dir=tmp_path / "run")


def test_a_file_or_the_column_losses_take_no_scratchpad(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b,answer\n1,2,2\n")
    with pytest.raises(numeral_arith.InputError, match="a file holds no steps"):
        resolve({"train_file": tmp_path / "rows.csv", "scratchpad": True})
    with pytest.raises(numeral_arith.InputError, match="cannot be combined with --scratchpad"):
        resolve({"recipe": "mul5x5-fast", "scratchpad": True})


def test_a_long_scratchpad_is_not_cut_short_without_the_users_code(tmp_path):
    (tmp_path / "own.py").write_text(COUNTDOWN)
    values = QUICK | {"task": f"{tmp_path}/own.py:f", "longest": 4, "max_steps": 60, "learning_rate": 0.02}
    results = numeral_arith.train(**values, scratchpad=True, output_dir=tmp_path / "run")
    (tmp_path / "own.py").unlink()
    assert results["metrics"]["test"]["exact_match_accuracy"] == 1
    assert numeral_arith.evaluate(tmp_path / "run")["exact_match_accuracy"] == 1
    assert numeral_arith.predict(tmp_path / "run", ["123"]) == ["-1"]
    with pytest.raises(numeral_arith.InputError, match="needs the true steps"):
        numeral_arith.dissect(tmp_path / "run", output_dir=tmp_path / "inside")


def test_the_report_and_dissect_show_the_steps(tmp_path):
    numeral_arith.train(**QUICK, task="mul", scratchpad=True, positions="window", output_dir=tmp_path / "run")
    steps = RunFolder(tmp_path / "run").predictions("test")["first_wrong_step"]
    wrong = np.count_nonzero(steps.is_valid())
    assert (
        wrong and f"{wrong} of 20 scratchpads have a wrong step" in numeral_arith.report(tmp_path / "run").read_text()
    )
    assert numeral_arith.dissect(tmp_path / "run", output_dir=tmp_path / "inside", max_eval_samples=5).exists()


def test_the_shipped_model_multiplies_ten_digits():
    pairs = [(3141592653, 2718281828), (9999999999, 9999999999), (7, 1234567890), (1000000007, 20)]
    answers = numeral_arith.predict(ROOT / "results/mul-long", [f"{a}*{b}" for a, b in pairs])
    assert answers == [str(a * b) for a, b in pairs]
