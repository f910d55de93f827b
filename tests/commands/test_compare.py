import json
import shutil

import pytest

import numeral_arith
from numeral_arith.analysis.comparing.candidates import TextSplit
from numeral_arith.analysis.comparing.verdict import SIMILARITY
from numeral_arith.dataset_builder.passages import FOR_OUR_TOKENS
from numeral_arith.trainer_scripts.runs.continuing import resolve_run
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, find_runs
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


@pytest.mark.slow(floors=True)
def test_the_large_budget_adds_products_and_help_is_named(tmp_path):
    settings = SMALL | {"learning_rate": 0.01, "number_embedding": "fourier"}
    found = numeral_arith.compare(["left2", "right2"], budget="large", seeds=2, output_dir=tmp_path, **settings)
    assert [own["name"].split(",")[0] for own in found["problems"]] == ["addition", "multiplication"]
    assert len(find_runs(tmp_path)) == 8 and "fourier number embeddings" in (tmp_path / "index.html").read_text()


@pytest.mark.slow(floors=True)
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
        ("right3 left3 --text_file gone.txt", "gone.txt"),
        ("right3 left3 --lerning_rate 1", "did you mean 'learning_rate'"),
    ],
)
def test_bad_input_gets_one_line_before_anything_trains(cli, tmp_path, line, cause):
    code, _, error = cli("compare", *line.split())
    assert code == 2 and cause in error and error.count("\n") == 1 and not (tmp_path / "runs").exists()


@pytest.mark.slow
def test_with_text_only_those_that_split_it_alike_are_one_and_bits_are_given_everywhere(cli, tmp_path):
    # Neither has a token of several digits, so they differ only in the word "ab".
    bpe_file(tmp_path / "words.json", merges=[("a", "b")])
    bpe_file(tmp_path / "letters.json", merges=[])
    shutil.copy(tmp_path / "letters.json", tmp_path / "copy.json")
    (tmp_path / "text.txt").write_text(" ".join(f"ab {number} ba" for number in range(100)))
    words = ["compare", "words.json", "letters.json", "copy.json", "--text_file", "text.txt", "--seeds", 2]
    code, out, _ = cli(*words, "--jobs", 1, "--learning_rate", 0.01, *flags(SMALL))
    root = tmp_path / "runs/compare"
    rows = {row["name"]: row for row in json.loads((root / "compare.json").read_text())["tokenizers"]}
    assert code == 0 and [rows[name]["same_as"] for name in words[1:4]] == [None, None, "letters.json"]
    assert "split words differently" in out and "--learning_rate" not in out

    row = rows["words.json"]
    texts = [RunFolder(root / name).results()["text"] for name in row["runs"]]
    assert [row["bits_per_byte_min"], row["bits_per_byte_max"]] == sorted(text["bits_per_byte"] for text in texts)
    assert row["tokens_per_problem"] == rows["letters.json"]["tokens_per_problem"]
    assert 0.3 < row["text_token_share"] < rows["letters.json"]["text_token_share"] < 0.6
    assert all(f"{row['bits_per_byte']:.3f}" in shown for shown in (out, (root / "index.html").read_text()))
    assert "bits_per_byte_max" in read_csv(root / "compare.csv")[0]


def test_rules_differ_on_the_text_s_numbers_and_not_on_its_words(tmp_path):
    (tmp_path / "text.txt").write_text(" ".join(f"In {year} it rained." for year in range(1900, 2000)))
    splits = []
    for rule in ("left3", "right3"):
        settings = resolve_run({"digit_rule": rule, "text_file": str(tmp_path / "text.txt")})
        splits.append(TextSplit.of(settings.corpus(), settings.passages(FOR_OUR_TOKENS).texts()))
    assert splits[0].tokens != splits[1].tokens and splits[0].words == splits[1].words
