import csv
import io
import json
import re
import sys

import pytest

import numeral_arith
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from tests.helpers import QUICK, flags, python


def test_help_and_metrics_need_no_torch(tmp_path):
    program = """
import sys, numeral_arith
from numeral_arith.cli import app
app(["train", "--help"], standalone_mode=False)
numeral_arith.score_predictions([1], [1]), numeral_arith.build, numeral_arith.report
open("answers.csv", "w").write("prediction,reference\\n1,1")
app(["score", "answers.csv"], standalone_mode=False), app(["probe", "--export", "q.jsonl"], standalone_mode=False)
assert not {"torch", "transformers"} & set(sys.modules)
"""
    assert "--tokens_per_step" in python("-c", program, cwd=tmp_path)


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(numeral_arith, name).__doc__ for name in numeral_arith.__all__)


def test_demo_prints_a_table_and_writes_a_self_contained_page(cli, tmp_path):
    code, out, _ = cli("demo", "--max_steps", 2, "--max_eval_samples", 30)
    assert code == 0 and re.findall(r"base (\d+)", out) == ["10", "100", "1000", "1000"] and "with Fourier" in out
    page = (tmp_path / out.split("Report: ")[1].strip()).read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 3 and "href=" not in page
    folders = [RunFolder(tmp_path / f"runs/demo/base{base}") for base in (10, 100, 1000)]
    assert len({str(folder.predictions("test").select(["a", "b"]).to_pydict()) for folder in folders}) == 1
    assert "{a} + {b}".format(**folders[0].predictions("test").to_pylist()[0]) in page


def test_report_averages_seeds_and_keeps_names_as_text(cli, tmp_path):
    names = {"=a": {"seed": 1}, "<i>b": {"seed": 2}, "c": {"learning_rate": 0.1}}
    results = [numeral_arith.train(**QUICK, **own, output_dir=tmp_path / "all" / name) for name, own in names.items()]
    assert cli("report", "all")[0] == 0
    assert "<i>" not in (tmp_path / "all/report/index.html").read_text()
    assert "'=a," in (tmp_path / "all/report/runs.csv").read_text()
    rows = csv.DictReader((tmp_path / "all/report/comparison.csv").read_text().splitlines())
    (pair,) = (row for row in rows if (row["seeds"], row["metric"]) == ("2", "relative_error"))
    errors = [result["metrics"]["test"]["relative_error"] for result in results[:2]]
    assert float(pair["mean"]) == pytest.approx(sum(errors) / 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_predict_gives_the_stored_answers_from_arguments_and_stdin(cli, trained, monkeypatch, encoding):
    rows = RunFolder(trained).predictions("test").slice(0, 5).to_pylist()
    texts = [f"{row['a']} + {row['b']}" for row in rows]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("=\r\n\r\n".join(texts[1:]).encode(encoding))))
    assert cli("predict", trained, texts[0], "-")[:2] == (0, "".join(f"{row['prediction']}\n" for row in rows))


def test_predict_marks_no_number(cli):
    assert cli("train", *flags(QUICK | {"learning_rate": 0}), "--output_dir", "run")[0] == 0
    assert cli("predict", "run", "1+2")[:2] == (0, "?\n")


def test_train_prints_the_lengths_that_it_was_asked_to_score(cli):
    code, out, _ = cli("train", *flags(QUICK), "--eval_digits", "3-4")
    assert code == 0 and re.findall(r"^(\d) digits +100 ", out, re.MULTILINE) == ["3", "4"]


def test_evaluate_prints_json(cli, trained):
    code, out, _ = cli("evaluate", trained, "--split", "validation", "--json")
    assert (code, json.loads(out)["rows"]) == (0, 50)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("build base10_ad_2p13", "base10_add_2p13"),
        ("build base10_add_stream", "no end"),
        ("train --dataset_config base10_add_2p99", "2p24"),
        ("train --learning-rte 1", "learning_rate"),
        ("train --max_steps many", "max_steps"),
        ("train --eval_splits tset", "did you mean 'test'"),
        ("train --hidden_act gleu", "did you mean 'gelu'"),
        ("train --tokens_per_step 3", "longest row"),
        ("train --model_name_or_path ./tiny-neo", "did you mean 'tiny-neox'"),
        ("train --hidden_size 1000000", "GB of memory"),
        ("train --metric_for_best_model relative_eror", "did you mean 'relative_error'"),
        ("train --report_to swanlab", "pip install swanlab"),
        ("train --optim adamw_bnb_8bit", "pip install -U bitsandbytes"),
        ("train --lr_scheduler_type cosine_with_min_lr", """--lr_scheduler_kwargs '{"min_lr_rate": 0.1}'"""),
        ('train --lr_scheduler_kwargs {"cycles":2}', "cycles"),
        ("train --learning_rate 1e39", "too large"),
        ("probe --export q.xls", "end its name in"),
        ("train missing.yaml", "cannot read missing.yaml"),
        ("demo --recipe nope", "unknown recipe"),
        ("evaluate nowhere", "not a run folder"),
        ("evaluate RUN/..", "did you mean"),
        ("evaluate RUN --split tset", "did you mean 'test'"),
        ("evaluate RUN --dataset_config base100_add_2p5", "another format"),
        ("predict RUN 1+2 1.5+2", "cannot read '1.5+2'"),
        ("predict RUN 3*4", "learnt addition"),
        (f"predict RUN {'9' * 2001}+1", "at most 2,000 digits"),
        ("evaluate RUN --digits 6-2001", "1 to 2,000 digits"),
        ("evaluate RUN --digits 9-6", "like 6-40"),
        ("report RUN --target 90", "such as 0.9"),
        ("publish datset", "did you mean 'dataset'"),
        ("publish . --dry-run", "no finished run"),
        ("publish RUN --name a:b --dry-run", "cannot name a repo"),
        ("publish metrics --dataset_config base10_add_2p5", "add `dataset`"),
        ("sweep heads --push_to_hub", "numeral-arith publish"),
        ("sweep heads --executor slrum", "did you mean 'slurm'"),
        ("sweep heads --executor local --submitit hours=2", "hours"),
        ("sweep heads --executor local --submitit 2", "KEY=VALUE"),
        ("score missing.csv", "does not exist"),
        ("score missing.csv --task div", "unknown operation"),
        ("probe", "name a model"),
        ("probe RUN", "numeral-arith evaluate"),
        ("probe --export q.jsonl --scenario wrod", "did you mean 'word'"),
        ("probe --export q.jsonl --longest 2001", "from 1 to 2,000"),
        ("report .", "no finished run"),
    ],
    ids=lambda text: text[:60],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli, trained, tmp_path, line, cause):
    code, out, error = cli(*line.replace("RUN", str(trained)).split())
    assert (code, out) == (2, "")
    assert error.startswith("error: ") and error.count("\n") == 1 and cause in error
    assert not list(tmp_path.iterdir())


@pytest.mark.slow(floors=True)
def test_a_tilde_is_the_home_folder_in_every_path(cli, tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setenv("HOME", str(home))
    home.mkdir()
    (home / "run.yaml").write_text(json.dumps(QUICK))
    (home / "study.yaml").write_text(json.dumps({"settings": QUICK, "grid": {"seed": [1]}}))
    for line in (
        "train ~/run.yaml --output_dir=~/run",
        "train --model_name_or_path=~/run --max_steps 1 --max_eval_samples 2 --output_dir=~/tuned",
        "sweep ~/study.yaml --output_dir=~/sweep",
        "demo --max_steps 1 --max_eval_samples 2 --output_dir=~/demo",
        "predict ~/run 1+2",
        "report ~/run --output_dir=~/report",
        "dissect ~/run --max_eval_samples 20 --output_dir=~/inside",
        "score ~/run/predictions/test.parquet --output_dir=~/scores",
        "probe --export=~/q.jsonl --longest 1",
        "publish ~/run --dry-run --output_dir=~/staged",
        "build base10_add_2p3_d1 --output_dir=~/built",
    ):
        code, _, error = cli(*line.split())
        assert code == 0, (line, error)
    assert list(tmp_path.iterdir()) == [home]
