import json
import shutil

import pytest
import torch
from transformers import AutoTokenizer

import numeral_arith
from numeral_arith import InputError
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from tests.helpers import QUICK, bpe_file, generated, weights


def test_single_digits_train_exactly_as_base_10(tmp_path):
    for name, own in {"rule": {"digit_rule": r"\p{N}"}, "base": {}}.items():
        numeral_arith.train(**QUICK, **own, output_dir=tmp_path / name)
    torch.testing.assert_close(weights(tmp_path / "rule"), weights(tmp_path / "base"), rtol=0, atol=0)
    assert r"--digit_rule '\p{N}'" in (tmp_path / "rule/README.md").read_text()


def test_a_run_needs_its_tokenizer_file_no_more_and_stock_generate_agrees(tmp_path):
    run, source = tmp_path / "run", bpe_file(tmp_path / "mine/tokenizer.json")
    settings = QUICK | {"task": "sub", "max_steps": 60, "learning_rate": 0.01, "number_embedding": "digits"}
    results = numeral_arith.train(**settings, tokenizer_name=source, output_dir=run)
    moved = shutil.move(source, tmp_path / "moved.json")
    assert numeral_arith.train(**settings, tokenizer_name=moved, output_dir=run) == json.loads(json.dumps(results))
    bpe_file(moved, merges=[("4", "5")])
    with pytest.raises(InputError, match="the content of tokenizer_name"):
        numeral_arith.train(**settings, tokenizer_name=moved, output_dir=run)
    moved.unlink()

    assert numeral_arith.evaluate(run, max_eval_samples=20).items() >= results["metrics"]["test"].items()
    assert numeral_arith.evaluate(run, dataset_config="base10_sub_2p5_d3", max_eval_samples=3)["rows"] == 3
    assert numeral_arith.evaluate(run, digits=4, max_eval_samples=3)["rows"] == 3
    for problem in ("12-99", "99-12"):
        assert generated(run, problem) == f"={numeral_arith.predict(run, [problem])[0]}<eos>"
    assert "must stop at its last digit" in (run / "README.md").read_text()
    assert "mine/tokenizer.json" in numeral_arith.report(run).read_text()
    assert numeral_arith.dissect(run, split="test", max_eval_samples=20, output_dir=tmp_path / "inside").exists()
    numeral_arith.publish(str(run), dry_run=True, output_dir=tmp_path / "sent")
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in (tmp_path / "sent").rglob("*.[jm][sd]*"))


def test_a_files_own_prompts_go_through_the_tokenizer(tmp_path):
    rows = "".join(f"ab{a} {b},{a - b}\n" for a in range(8, 14) for b in range(8, 14))
    (tmp_path / "rows.csv").write_text(f"prompt,completion\n{rows}")
    settings = {"train_file": tmp_path / "rows.csv", "max_steps": 2, "output_dir": tmp_path / "run"}
    numeral_arith.train(**settings, tokenizer_name=bpe_file(tmp_path / "t.json"))
    assert AutoTokenizer.from_pretrained(tmp_path / "run").tokenize("ab12 13=-1") == [
        "ab",
        "12",
        " ",
        "1",
        "3",
        "=-",
        "1",
    ]
    assert len(numeral_arith.predict(tmp_path / "run", ["ab12 13"])) == 1


def test_a_pretrained_model_keeps_its_own_vocabulary_or_takes_another(tmp_path, pythia):
    settings = {"model_name_or_path": pythia, "scale": 6, "max_steps": 4, "per_device_train_batch_size": 8}
    settings |= {"max_eval_samples": 4, "learning_rate": 1e-3}
    numeral_arith.train(**settings, worded=False, text_share=0, output_dir=tmp_path / "own")
    assert len(weights(tmp_path / "own")["embed_out.weight"]) == 50304
    saved, original = (AutoTokenizer.from_pretrained(name) for name in (tmp_path / "own", pythia))
    assert saved("Some text, 12345")["input_ids"] == original("Some text, 12345")["input_ids"]
    row = RunFolder(tmp_path / "own").predictions("test").to_pylist()[0]
    assert generated(tmp_path / "own", f"{row['a']}+{row['b']}=", max_new_tokens=64).startswith(row["output"])
    corpus = RunFolder(tmp_path / "own").run_settings().corpus()
    ids = corpus.encode(corpus.problems("train")).ids
    assert ids.max() > 2**15 and ids.min() == -1

    numeral_arith.train(**settings, digit_rule="right3", output_dir=tmp_path / "other")
    mapping = json.loads((tmp_path / "other/vocabulary_mapping.json").read_text())
    assert [mapping[token] for token in ("007", "7")] == [[original.get_vocab()[token]] for token in ("007", "7")]


@pytest.mark.parametrize("flag", [{"base": 100}, {"reverse": True}, {"tokenizer_name": "x"}])
def test_two_ways_to_split_are_refused(flag):
    with pytest.raises(InputError, match=r"leave out --base|give only one"):
        numeral_arith.train(digit_rule="right3", **flag)
