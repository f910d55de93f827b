"""Ordinary text among the problems of a model that trains from scratch."""

import json

import pytest
import torch
from tokenizers import normalizers

import numeral_arith
from numeral_arith.dataset_builder.numerals.tokenizer_files import open_fast_tokenizer
from numeral_arith.dataset_builder.passages import FOR_OUR_TOKENS, Cutting, cut, passages_in
from numeral_arith.errors import InputError
from numeral_arith.tables.texts import read_documents
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.everyday import PROSE
from tests.chat_model import chat_model
from tests.helpers import QUICK, weights


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text("\n".join([*PROSE, "Agent 007 paid \u20ac1,050.25 in 1999."] * 2), "utf-8")
    return tmp_path / "text.txt"


def test_passages_lose_nothing_and_no_copy_of_a_held_out_one_trains(text):
    passages = passages_in(str(text), None, FOR_OUR_TOKENS)
    assert passages.held_out and not set(passages.held_out) & set(passages.train)
    assert max(len(passage.encode()) for passage in passages.texts()) <= 72
    assert "".join(cut(read_documents(text), FOR_OUR_TOKENS)) == text.read_text("utf-8")
    assert cut(["\u20ac" * 5], Cutting(7, 0)) == ["\u20ac\u20ac", "\u20ac\u20ac", "\u20ac"]


@pytest.mark.parametrize("format", [{}, {"base": 1000, "reverse": True}, {"base": 100, "left": True}], ids=str)
def test_every_base_tells_different_texts_apart(text, format):
    numerals = resolve(QUICK, format, {"text_file": text}).corpus().numerals
    texts = ["in 7", "in 007", "in 07", "in 0007", "in 70", "in 1007"]
    assert len(set(map(tuple, numerals.encode_prose(texts)))) == len(texts)


def test_a_pruned_tokenizer_splits_the_text_as_the_original_does(tmp_path, text):
    settings = resolve(QUICK, {"text_file": text, "tokenizer_name": chat_model(tmp_path / "chat")})
    numerals, texts = settings.corpus().numerals, settings.passages(FOR_OUR_TOKENS).texts()
    original = open_fast_tokenizer(str(tmp_path / "chat"))
    assert len(numerals.vocabulary) < len(original)
    split = [[numerals.vocabulary[id_] for id_ in row] for row in numerals.encode_prose(texts)]
    assert split == list(map(original.tokenize, texts))


def test_text_comes_on_top_of_the_same_problems_for_every_tokenizer(tmp_path, text):
    settings = QUICK | {"text_file": text, "text_share": 0.9, "learning_rate": 0.02}
    one, three = (
        numeral_arith.train(**settings, **own, output_dir=tmp_path / str(len(own)))
        for own in ({}, {"digit_rule": "right3"})
    )
    assert one["train"]["rows"] == three["train"]["rows"] == 6 * 16
    assert one["drawn"]["ordinary text"]["rows"] == three["drawn"]["ordinary text"]["rows"]
    # A problem's row has an end token, and a passage's a first one, that are no characters.
    assert one["text"]["tokens"] / one["train"]["tokens"] == pytest.approx(0.9, abs=0.02)
    assert one["text"]["bits_per_byte"] < one["text"]["bits_per_byte_before"]
    assert RunFolder(one.folder).log()[0]["weights/ordinary text"] == 0.9

    text.unlink()
    for run in (one, three):
        scores = numeral_arith.evaluate(run.folder, max_eval_samples=20)
        assert scores["normalized_edit_similarity"] == run["metrics"]["test"]["normalized_edit_similarity"]


def test_a_tokenizer_that_loses_case_is_said_to_flatter_itself(tmp_path, text, caplog):
    tokenizer = open_fast_tokenizer(chat_model(tmp_path / "chat")).backend_tokenizer
    for name in ("cased", "uncased"):
        tokenizer.save(str(file := tmp_path / f"{name}.json"))
        numeral_arith.train(**QUICK, text_file=text, tokenizer_name=file, output_dir=tmp_path / name)
        assert ("will be too low" in caplog.text) == (name == "uncased")
        tokenizer.normalizer = normalizers.Lowercase()


def test_a_share_of_zero_only_measures(tmp_path, text):
    results = numeral_arith.train(**QUICK, text_file=text, text_share=0, output_dir=tmp_path / "run")
    assert results["text"]["tokens"] == 0 and results["text"]["bytes"] > 300


def test_shortcuts_and_an_adaptive_curriculum_take_text(tmp_path, text, any_machine):
    settings = QUICK | {"text_file": text, "curriculum": "adaptive", "max_steps": 2, "optim": "sgd"}
    runs = [numeral_arith.train(**settings, shortcuts=own, output_dir=tmp_path / str(own)) for own in (True, False)]
    torch.testing.assert_close(*(weights(run.folder) for run in runs))


def test_a_changed_text_is_another_run(tmp_path, text):
    numeral_arith.train(**QUICK, text_file=text, output_dir=tmp_path / "run")
    text.write_text(" ".join(PROSE))
    with pytest.raises(InputError, match="the content of text_file"):
        numeral_arith.train(**QUICK, text_file=text, output_dir=tmp_path / "run")


def test_a_table_may_hold_prose_and_conversations(tmp_path):
    rows = [
        {"text": "Prose."},
        {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]},
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert list(read_documents(tmp_path / "t.jsonl")) == ["Prose.", (("user", "Hi"), ("assistant", "Yo"))]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text_share": 1}, "at least 0 and below 1"),
        ({"text_file": None, "text_share": 0.5}, "needs a --text_file"),
        ({"text_file": "missing.txt"}, "missing.txt"),
        ({"text_file": "short.txt"}, "too little text"),
        ({"text_file": "sums.csv"}, "no column `text` or `messages`"),
        ({"positions": "window"}, "prose has no operands"),
        ({"max_position_embeddings": 40, "model_name_or_path": "tiny-gpt2"}, "needs 76 positions"),
        ({"worded": True}, "keeps its own tokenizer"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(tmp_path, monkeypatch, text, settings, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "short.txt").write_text("Hello.")
    (tmp_path / "sums.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=message):
        numeral_arith.train(**QUICK | {"text_file": text} | settings, output_dir="run")
    assert not list(tmp_path.glob("run/*"))
