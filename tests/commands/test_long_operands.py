import json
import shutil

import pytest

import numeral_arith
from numeral_arith import InputError
from numeral_arith.analysis.inside.subtasks import AnswerLabels
from numeral_arith.analysis.reports.length_curves import length_curves
from numeral_arith.analysis.reports.runs import arrange, load_runs
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.sources.sampled_grid import unseen_problems
from numeral_arith.dataset_builder.tasks.columns import running_sums
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from tests.helpers import QUICK, problems_of


@pytest.mark.parametrize("config", ["base1000_mul_2p5_d2000", "base100_mul_2p5_2000x2000_rev"])
def test_two_thousand_digits_are_exact_and_their_splits_small(config):
    splits = numeral_arith.load_corpus(config)
    assert max(map(len, splits.values())) == 50 and max(splits["test"]["a_digits"]) > 1800
    assert all(int(row["a"]) * int(row["b"]) == int(row["answer"]) for row in splits["test"])


def test_column_sums_do_not_overflow():
    nines, corpus = 10**400 - 1, corpus_for("base10_mul_2p1_d400")
    problems = problems_of((nines, nines))
    digits = running_sums(corpus.task.on_paper.columns(problems.a, problems.b))[0] % 10
    assert "".join(map(str, digits[::-1])) == str(nines**2)
    assert AnswerLabels.of(corpus, problems).places.max() == 799


def test_no_grid_trains_on_the_held_out_problems_of_another():
    for task, count in (("add", 2), ("sum3", 3)):
        train = set(corpus_for(f"base10_{task}_2p12_d2").problems("train").rows())
        held_out = {
            row for longest in (1, 2, 20) for row in corpus_for(f"base10_{task}_2p0_d{longest}").problems("test").rows()
        }
        held_out |= set(unseen_problems([(1,) * count, (2,) * count], 1000, 0).rows())
        assert len(train) == 4096 and not train & held_out


def test_scores_by_length_are_stored_merged_and_drawn(cli, trained, tmp_path):
    shutil.copytree(trained, "run")
    assert "40 digits" in cli("evaluate", "run", "--digits", "38-40", "--max_eval_samples", 3)[1]
    scores = numeral_arith.evaluate("run", digits=range(1, 4))
    assert [own["rows"] for own in scores["lengths"]] == [40, 100, 100]
    assert scores["lengths"][1]["exact_match_accuracy"] > 0.2 > scores["lengths"][2]["exact_match_accuracy"]
    assert [own["digits"] for own in RunFolder(tmp_path / "run").lengths()] == [1, 2, 3, 38, 39, 40]
    figure, rows = length_curves(arrange(load_runs(tmp_path))[0].groups)
    (shade,) = figure.axes[0].patches
    corners = shade.get_path().transformed(shade.get_patch_transform()).vertices
    assert len(rows) == 6 and corners[:, 0].max() == pytest.approx(2.5)
    assert "against length" in numeral_arith.report("run").read_text()


@pytest.mark.parametrize("model", ["tiny-neox", "tiny-gpt2"])
def test_training_on_long_operands(tmp_path, model):
    values = QUICK | {"model_name_or_path": model, "longest": 150, "max_steps": 2, "max_eval_samples": 3}
    results = numeral_arith.train(**values, eval_splits="test,extrapolation", output_dir=tmp_path)
    assert all(cell["bin_digits"] > 1 for cell in results["cells"]["extrapolation"])
    assert numeral_arith.report(tmp_path).exists() and len(numeral_arith.predict(tmp_path, "9" * 150 + "+1")) == 1
    if model == "tiny-gpt2":
        with pytest.raises(InputError, match=r"positions.*--max_position_embeddings"):
            numeral_arith.evaluate(tmp_path, digits="1-500")
        assert not RunFolder(tmp_path).lengths()


def test_probe_asks_long_questions_on_a_thinned_grid(tmp_path):
    numeral_arith.probe(export=tmp_path / "q.jsonl", longest=2000, samples=1, scenario="direct", separator=",")
    rows = [json.loads(line) for line in (tmp_path / "q.jsonl").read_text().splitlines()]
    assert len(rows) == 100 and len(rows[-1]["a"]) == 2000
    assert numeral_arith.score([row | {"prediction": row["reference"]} for row in rows])["exact_match_accuracy"] == 1
