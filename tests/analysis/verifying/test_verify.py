import errno
import json
import shutil
from pathlib import Path

import pytest
from safetensors.torch import save_file

import numeral_arith
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.runs.verdicts import Verdict, model_hash, store, verdicts_of
from tests.helpers import QUICK, read_csv, snapshot, weights

OWN = """
from fractions import Fraction

def seven(a, b):
    return 7

def share(a):
    return Fraction(6, a - 500)

def lenient(a):
    return 7 if a < 100 else 8

lenient.check = lambda reply, example: example.operands != (500,) or reply == example.answer

def worded(rng):
    a, b = rng.randrange(20), rng.randrange(10)
    return f"Add {a} and {b}.", a + b, "small" if a < 10 else "large"
"""
SMALL = {name: value for name, value in QUICK.items() if name != "dataset_config"}


@pytest.fixture(autouse=True)
def own_tasks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN)


@pytest.fixture
def run(trained):
    return Path(shutil.copytree(trained, "run"))


def train(**settings):
    return numeral_arith.train(**SMALL | {"output_dir": "run"} | settings).folder


def check_counterexamples(folder, result):
    examples = result["counterexamples"]
    assert result["status"] == "falsified" and len({one["problem"] for one in examples}) == len(examples) > 0
    assert numeral_arith.predict(folder, [one["problem"] for one in examples]) == [
        one["prediction"] for one in examples
    ]
    assert all(one["prediction"] != one["answer"] for one in examples)


def lessons_in(folder):
    return [json.loads(line) for line in Path(folder, "counterexamples.jsonl").read_text().splitlines()]


def test_few_problems_are_all_tried_and_every_wrong_one_is_found(run, cli):
    code, out, _ = cli("verify", run, "--json")
    result, pairs = json.loads(out), [(a, b) for a in range(1, 100) for b in range(1, 100)]
    answers = numeral_arith.predict(run, [f"{a}+{b}" for a, b in pairs])
    wrong = {f"{a}+{b}": str(a + b) for (a, b), own in zip(pairs, answers, strict=True) if own != str(a + b)}
    assert (code, result["problems_tried"], result["wrong_answers"]) == (1, len(pairs), len(wrong))
    assert {one["problem"]: one["answer"] for one in result["counterexamples"]} == wrong
    assert result["scope"] == "addition with operands from 1 to 99"


def test_a_search_repeats_with_its_seed_and_predict_agrees(run, cli):
    first, again, other = (numeral_arith.verify(run, max_problems=300, seed=seed) for seed in (1, 1, 2))
    assert first == again and first["counterexamples"] != other["counterexamples"] and first["problems_tried"] == 300
    check_counterexamples(run, first)
    assert {row["prompt"] for row in lessons_in(run)} >= {
        one["problem"] + "=" for result in (first, other) for one in result["counterexamples"]
    }
    assert first.table["cause"].tolist() == [one["cause"] for one in first["counterexamples"][: len(first.table)]]
    code, out, _ = cli("verify", run, "--max_problems", 300, "--seed", 1)
    assert code == 1 and out.startswith(first["statement"]) and first["causes"][0]["problem"] in out


def test_a_model_is_proved_only_for_what_was_tried_whole(cli):
    train(task="own.py:seven", longest=2, scale=9, max_steps=40, learning_rate=0.01)
    code, _, error = cli("verify", "run")
    assert code == 2 and "--trust_code" in error
    code, out, _ = cli("verify", "run", "--trust_code", "--max_problems", 100)
    assert code == 0 and out.startswith("Not falsified") and "among 100 problems" in out
    result = numeral_arith.verify("run", task="own.py:seven", digits=1)
    assert (result["status"], result["problems_tried"], result["counterexamples"]) == ("proved", 81, [])
    assert result["scope"] == "seven with operands from 1 to 9" and not Path("run/counterexamples.jsonl").exists()
    assert [verdict.status for verdict in verdicts_of(RunFolder(Path("run")))] == ["proved", "not_falsified"]


@pytest.mark.parametrize(
    "settings",
    [
        {"task": "sub", "longest": 20, "base": 100, "reverse": True},
        {"task": "mul", "widths": "3x3", "mask": "d0d"},
        {"task": "sum3", "longest": 2, "scratchpad": True},
        {"task": "gcd", "longest": 3, "radix": 30},
        {"task": "add", "longest": 3, "digit_rule": "left2"},
        {"task": "cmpdecimal", "longest": 2},
        {"task": "own.py:worded"},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_any_task_and_format(settings):
    folder = train(scale=6, **settings)
    result = numeral_arith.verify(folder, max_problems=60, trust_code=True)
    assert result["problems_tried"] == 60
    check_counterexamples(folder, result)


def test_a_function_may_answer_in_text_and_fail_on_some_operands():
    folder = train(task="own.py:share", longest=2, scale=5)
    result = numeral_arith.verify(folder, digits=3, trust_code=True)
    assert result["problems_tried"] == 899 and "wherever that function has an answer" in result["scope"]
    check_counterexamples(folder, result)


def test_a_task_s_own_check_decides():
    folder = train(task="own.py:lenient", longest=2, scale=5, max_steps=20, learning_rate=0.01)
    result = numeral_arith.verify(folder, digits=3, trust_code=True)
    assert numeral_arith.predict(folder, ["499", "500"]) == ["7", "7"]
    assert [(one["problem"], one["cause"]) for one in result["counterexamples"]] == [("500", "fails the task's check")]


def test_a_file_s_run_needs_a_task_and_is_asked_in_the_file_s_words(cli):
    pairs = [(a, b) for a in range(1, 9) for b in range(1, 6)]
    Path("sums.csv").write_text("prompt,answer\n" + "".join(f"What is {a} plus {b}?,{a + b}\n" for a, b in pairs))
    result = numeral_arith.verify(train(train_file="sums.csv"))
    assert result["counterexamples"][0]["problem"].startswith("What is ") and result["problems_tried"] == 81
    check_counterexamples("run", result)

    Path("rule.csv").write_text("a,b,answer\n" + "".join(f"{a},{b},{a * a + b}\n" for a, b in pairs))
    code, _, error = cli("verify", train(train_file="rule.csv", output_dir="rule"))
    assert code == 2 and "only its file's answers" in error


def test_each_task_of_a_mixture_is_verified_and_the_counterexamples_mix_in():
    settings = {"task": "add,mul,nested", "longest": 2, "scale": 6}
    folder = train(**settings)
    result = numeral_arith.verify(folder, max_problems=100)
    assert result["problems_tried"] == 100 and len(verdicts_of(RunFolder(folder))) == 3
    assert {cause["cause"].partition(":")[0] for cause in result["causes"]} == {"add", "mul", "nested"}
    check_counterexamples(folder, result)
    child = train(continue_from=folder, mix_file=["run/counterexamples.jsonl"], output_dir="child")
    assert RunFolder(child).training_rows("mix1").select(["prompt", "answer"]).to_pylist() == lessons_in(folder)


def test_a_child_is_verified_at_its_parent_s_lengths_too(run):
    child = numeral_arith.train(continue_from=run, longest=1, scale=4, max_steps=1, output_dir="child").folder
    assert numeral_arith.verify(child, max_problems=20)["scope"] == "addition with operands from 1 to 99"


def test_counterexamples_train_alone_or_among_padded_problems():
    settings = {"task": "mul", "widths": "3x2", "scale": 6}
    numeral_arith.verify(train(**settings), max_problems=40, output_file="wrong.csv")
    rows = lessons_in("run")
    assert read_csv("wrong.csv") == rows
    alone = train(
        train_file="run/counterexamples.jsonl", test_file="wrong.csv", eval_splits="train", output_dir="alone"
    )
    assert sorted(RunFolder(alone).training_rows().to_pylist(), key=str) == sorted(rows, key=str)
    mixed = train(**settings, mix_file=["run/counterexamples.jsonl"], output_dir="mixed")
    assert RunFolder(mixed).training_rows("mix1")["answer"].to_pylist() == [row["answer"] for row in rows]


def test_the_verdict_is_on_the_card_and_in_the_report_until_the_weights_change(run):
    def published():
        (copy,) = map(Path, numeral_arith.publish(run, namespace="lab", dry_run=True))
        return (copy / "README.md").read_text(), {path.name for path in copy.iterdir()}

    card = run / "README.md"
    card.write_text(card.read_text() + "\n## Thanks\n")
    numeral_arith.verify(run, max_problems=50)
    statement = numeral_arith.verify(run, max_problems=200)["statement"]
    assert card.read_text().count("Falsified") == 1 and statement in card.read_text()
    assert "## Use" in card.read_text() and card.read_text().endswith("## Thanks\n")
    text, files = published()
    assert statement in text and {"verification.json", "counterexamples.jsonl"} <= files
    assert statement in numeral_arith.report(run).read_text()

    save_file({name: 2 * value for name, value in weights(run).items()}, run / "model.safetensors", {"format": "pt"})
    text, files = published()
    assert "Falsified" not in text and not {"verification.json", "counterexamples.jsonl"} & files
    assert verdicts_of(RunFolder(run)) == []
    result = numeral_arith.verify(run, max_problems=20)
    assert len(lessons_in(run)) <= 20 and result["statement"] in card.read_text() and statement not in card.read_text()


@pytest.mark.parametrize("status", ["falsified", "proved"])
def test_a_weaker_verdict_erases_nothing(run, status):
    folder, rows = RunFolder(run), [{"prompt": "1+1=", "answer": "2"}] * (status == "falsified")
    strong = Verdict(status, "sums", 10, len(rows), "Strong.", 0, [])
    store(folder, model_hash(folder), [strong], rows)
    before = snapshot(run)
    store(folder, model_hash(folder), [Verdict("not_falsified", "sums", 1000, 0, "Weak.", 1, [])], [])
    assert verdicts_of(folder) == [strong] and snapshot(run) == before


def test_a_folder_that_cannot_be_written_still_gives_its_verdict(run, cli, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    before = snapshot(run)
    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    code, out, error = cli("verify", run, "--max_problems", 100, "--output_file", "wrong.jsonl")
    assert code == 1 and out.startswith("Falsified") and "not stored" in error and "Read-only" in error
    assert snapshot(run) == before and Path("wrong.jsonl").read_text()


def test_a_damaged_verdict_is_named_and_kept(run, cli):
    (run / "verification.json").write_text('{"format_version": 3}')
    code, _, error = cli("verify", run, "--max_problems", 100)
    assert code == 1 and "verification.json is damaged" in error
    with pytest.raises(InputError, match=r"verification\.json is damaged"):
        numeral_arith.publish(run, dry_run=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_problems": 0}, "max_problems must be above 0"),
        ({"digits": "many"}, "write the digits like"),
        ({"digits": []}, "write the digits like"),
        ({"output_file": "own.py"}, "already exists"),
        ({"output_file": "wrong.zip"}, "end its name in"),
        ({"task": "mul"}, "learnt addition"),
    ],
)
def test_bad_requests(run, options, message):
    with pytest.raises(InputError, match=message):
        numeral_arith.verify(run, **options)
