import json

import pytest

import numeral_arith
from numeral_arith.analysis.comparing.verdict import SIMILARITY
from numeral_arith.trainer_scripts.runs.run_folder import find_runs
from tests.helpers import bpe_file, flags, read_csv, snapshot

SMALL = {"num_hidden_layers": 1, "hidden_size": 16, "max_steps": 3, "max_eval_samples": 20, "scale": 6}


def test_compare_trains_alike_rules_once_resumes_and_shows_its_runs(cli, tmp_path):
    bpe_file(tmp_path / "<b>.json")
    words = ["compare", r"\p{N}", r"\d", "<b>.json", "--seeds", 2, *flags(SMALL)]
    code, out, _ = cli(*words, "--json")
    found, root = json.loads(out), tmp_path / "runs/compare"
    rows = {row["name"]: row for row in found["tokenizers"]}
    assert code == 0 and rows[r"\d"]["same_as"] == r"\p{N}" and rows[r"\d"]["runs"] == rows[r"\p{N}"]["runs"]
    # Each of the two has three rates, and one more seed for each that was in the lead.
    runs = {run.path.name: run for run in find_runs(root)}
    trials = read_csv(root / "compare-search.csv")
    assert len(trials) == 6 and len(runs) == sum(int(trial["seeds"]) for trial in trials) >= 8
    own = [runs[name].results() for name in rows["<b>.json"]["runs"]]
    assert rows["<b>.json"][SIMILARITY] == pytest.approx(sum(run["metrics"]["test"][SIMILARITY] for run in own) / 2)
    assert rows["<b>.json"]["tokens_per_problem"] < rows[r"\d"]["tokens_per_problem"]
    assert (rows["<b>.json"]["number_tokens"], rows[r"\d"]["number_tokens"]) == (13, 10)
    assert len({str(run.predictions("test").select(["a", "b"]).to_pydict()) for run in runs.values()}) == 1
    assert [row["name"] for row in read_csv(root / "compare.csv")] == list(rows)
    assert found["recommended"] is None and "<b>" not in (root / "index.html").read_text()

    before = [snapshot(run.path) for run in runs.values()]
    assert cli(*words)[1].rstrip().endswith(found["verdict"]) and "alike, so they trained once" in found["verdict"]
    assert [snapshot(run.path) for run in find_runs(root)] == before


def test_the_large_budget_adds_products_and_help_is_named(tmp_path):
    settings = SMALL | {"learning_rate": 0.01, "number_embedding": "fourier"}
    found = numeral_arith.compare(["left2", "right2"], budget="large", seeds=2, output_dir=tmp_path, **settings)
    assert [own["name"].split(",")[0] for own in found["problems"]] == ["addition", "multiplication"]
    assert len(find_runs(tmp_path)) == 8 and "fourier number embeddings" in (tmp_path / "index.html").read_text()


def test_with_a_config_s_own_rows_the_scores_leave_mirrors_out(tmp_path):
    settings = SMALL | {"learning_rate": 0.01, "dataset_config": "base10_mul_2p12_d2", "scale": 12}
    found = numeral_arith.compare(["left1", "right2"], seeds=2, output_dir=tmp_path, jobs=1, **settings)
    metrics = find_runs(tmp_path)[0].results()["metrics"]
    assert found["problems"][0]["test_rows"] == metrics["test_nomirror"]["rows"] < metrics["test"]["rows"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("right3", "two or more"),
        ("right3 [0-9", "not a valid regular expression"),
        ("right3 gone.json", "cannot read"),
        ("right3 left3 --budget larg", "did you mean 'large'"),
        ("right3 left3 --seeds 1", "luck"),
        ("right3 left3 --base 100", "sets base itself"),
        ("right3 left3 --lerning_rate 1", "did you mean 'learning_rate'"),
    ],
)
def test_bad_input_gets_one_line_before_anything_trains(cli, tmp_path, line, cause):
    code, _, error = cli("compare", *line.split())
    assert code == 2 and cause in error and error.count("\n") == 1 and not (tmp_path / "runs").exists()
