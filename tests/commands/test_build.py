import doctest
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import datasets
import evaluate
import pytest
from huggingface_hub import DatasetCard

from numeral_arith import InputError, NumeralArith, build, load_corpus
from numeral_arith.dataset_builder import exports, parquet_store
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.metrics.modules import NAMES
from tests.helpers import snapshot

SMALL = "base100_sub_2p8_d2"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def first_rows(name=SMALL):
    return datasets.load_dataset("numeral-arith", name, split="train")[:20]


def test_bare_names_load_offline_without_our_package():
    build([SMALL, "base1000_mul_2p14_d3"])
    program = """
import sys; sys.modules["numeral_arith"] = None
import datasets, evaluate
splits = datasets.load_dataset("numeral-arith", "base1000_mul_2p14_d3")
row = splits["train"][-1]
assert int(row["a"]) * int(row["b"]) == int(row["answer"])
metric = evaluate.load("normalized_edit_similarity")
print(splits.num_rows["train"], metric.compute(predictions=["35"], references=[35]))
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert output.stdout.strip() == "16384 {'normalized_edit_similarity': 1.0}", output.stderr


def test_the_builder_class_gives_the_rows_of_the_files():
    build([SMALL])
    stored, generated = datasets.load_dataset("numeral-arith", SMALL), load_corpus(SMALL)
    assert list(stored) == list(generated) == ["train", "validation", "test", "extrapolation"]
    assert all(stored[split][:] == generated[split][:] for split in stored)
    assert load_corpus(SMALL, seed=1)["train"][:20] != generated["train"][:20]


def test_the_card_says_whose_ids_it_holds():
    assert "remove_columns" in (build([SMALL]) / "README.md").read_text()


def test_the_builder_cache_follows_the_code(monkeypatch):
    before = NumeralArith(config_name=SMALL).cache_dir
    monkeypatch.setattr(exports, "_our_code", lambda: b"changed")
    assert NumeralArith(config_name=SMALL).cache_dir != before


def test_scales_share_files_and_earlier_configs_are_kept():
    folder = build(["base10_add_2p13_d3"])
    small = snapshot(folder / "data")
    build(["base10_add_2p15_d3"])
    assert small.items() <= snapshot(folder / "data").items()
    first, second = DatasetCard.load(folder / "README.md").data["configs"]
    assert second["data_files"][0]["path"][:1] == first["data_files"][0]["path"]
    stored = datasets.load_dataset("numeral-arith", "base10_add_2p15_d3", split="train")
    assert list(map(int, stored["a"][:])) == corpus_for("base10_add_2p15_d3").problems("train").a.tolist()


def test_an_unchanged_build_writes_nothing(tmp_path):
    build([SMALL])
    before = {path: state for path, state in snapshot(tmp_path).items() if path.suffix != ".lock"}
    build([SMALL])
    assert before.items() <= snapshot(tmp_path).items()


def test_a_new_seed_is_never_served_stale_rows():
    folder = build([SMALL])
    old = first_rows()
    build([SMALL], seed=1)
    assert first_rows() == load_corpus(SMALL, seed=1)["train"][:20] != old
    assert not list(folder.glob("data/*/seed0*"))


def test_a_damaged_file_is_rebuilt():
    file = next(build([SMALL]).rglob("train*.parquet"))
    whole = file.read_bytes()
    file.write_bytes(whole[:100])
    build([SMALL])
    assert file.read_bytes() == whole


def test_an_interrupted_build_leaves_nothing_or_the_old_dataset(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def interrupted_build():
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(parquet_store, "count_mirrors", interrupt)
            build([SMALL], seed=1)

    interrupted_build()
    assert not list(tmp_path.iterdir())
    build([SMALL])
    interrupted_build()
    assert first_rows() == load_corpus(SMALL)["train"][:20]


@pytest.mark.parametrize("name", ["numeral-arith", "relative_error"])
def test_a_folder_that_we_did_not_make_is_left_alone(tmp_path, name):
    (tmp_path / name).mkdir()
    (tmp_path / name / "README.md").write_text("a clone")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="did not write"):
        build([SMALL])
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", NAMES)
def test_metric_cards_and_mixed_inputs(tmp_path, name):
    build([SMALL])
    outcome = doctest.testfile(str(tmp_path / name / "README.md"), module_relative=False)
    assert outcome.attempted >= 3 and not outcome.failed
    metric = evaluate.load(name)
    metric.add(prediction=10**30, reference=str(10**30))
    metric.add_batch(predictions=["007", 5], references=[7, "5"])
    assert metric.compute()[name] == (0 if name == "relative_error" else 1)


def test_of_two_first_builds_at_once_one_waits(tmp_path):
    together = Barrier(2)

    def start(name):
        together.wait()
        build([name])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(start, [SMALL, "base10_add_2p8_d2"]))
    assert first_rows() and first_rows("base10_add_2p8_d2") and len(list(tmp_path.iterdir())) == 4
