"""The fast decoder against stock `generate`."""

from itertools import product

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import numeral_arith
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.exports import tables
from numeral_arith.trainer_scripts.fast import decoding
from numeral_arith.trainer_scripts.inference import evaluation
from numeral_arith.trainer_scripts.inference.decoding import SPARE_TOKENS, Decoder
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from tests.helpers import FAMILIES, partly_slow, problems_of, random_model


def generated(model, rows):
    """Each row alone, through `generate`."""
    outputs = []
    for ids, length in zip(rows.ids, rows.prompt_lengths.tolist(), strict=True):
        prompt = torch.from_numpy(ids[None, :length]).long()
        output = model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=length + SPARE_TOKENS)
        outputs.append(output[0, length:].tolist())
    return outputs


def assert_any_batch_gives(expected, model, rows, monkeypatch):
    def tokens(rows, batch_size=None, shortcuts=True):
        return [ids[ids >= 0].tolist() for ids in Decoder(model, shortcuts, batch_size)(rows)]

    assert tokens(rows, shortcuts=False) == expected

    monkeypatch.setattr(decoding, "_SAMPLE_ROWS", 4)
    for always_or_never_check in (2, -1):
        monkeypatch.setattr(decoding, "_CHECK_PAYS_ABOVE", always_or_never_check)
        assert tokens(rows) == tokens(rows, 3) == tokens(rows[::-1])[::-1] == expected
    assert tokens(rows[np.arange(40) // 20]) == [expected[0]] * 20 + [expected[1]] * 20
    assert [tokens(rows[row : row + 1])[0] for row in range(10)] == expected[:10]


@pytest.mark.usefixtures("any_machine")
@pytest.mark.parametrize("model_name", partly_slow(["tiny-neox", "tiny-gpt2"], quick=[0]))
def test_right_and_wrong_answers(trained, tmp_path, monkeypatch, model_name):
    if model_name == "tiny-gpt2":
        changes = {"model_name_or_path": model_name, "hidden_size": 48, "output_dir": tmp_path}
        numeral_arith.train(**RunFolder(trained).settings() | changes)
        trained = tmp_path
    model, corpus = AutoModelForCausalLM.from_pretrained(trained), RunFolder(trained).run_settings().corpus()
    rows = corpus.encode(corpus.problems("test", 80))
    expected = generated(model, rows)
    right = sum(output == ids[ids >= 0].tolist() for output, ids in zip(expected, rows.answers, strict=True))
    assert 5 < right < 75
    assert_any_batch_gives(expected, model, rows, monkeypatch)


@pytest.mark.usefixtures("any_machine")
@pytest.mark.parametrize(("family", "stops"), partly_slow(product(FAMILIES, [True, False]), quick=(1, 2, 4, 7)))
def test_untrained_models_and_outputs_that_never_stop(tmp_path, monkeypatch, family, stops):
    corpus = corpus_for("base10_sub_2p5_d3")
    model = random_model(family, corpus.config.name, tmp_path).eval()
    eos = model.config.eos_token_id
    bias = torch.zeros(model.config.vocab_size).index_fill(0, torch.tensor(eos), 1.5 if stops else -1e9)
    model.lm_head.bias = torch.nn.Parameter(bias)
    rows = corpus.encode(corpus.problems("test", 30))
    expected = generated(model, rows)
    assert any(eos in output for output in expected) == stops
    model.generation_config.update(do_sample=True, num_beams=2, repetition_penalty=2.0)
    assert_any_batch_gives(expected, model, rows, monkeypatch)


def test_the_test_prompt_is_the_training_prompt(trained):
    """What stock Transformers makes of the prompt's text is what training saw, and gives the stored prediction."""
    folder = RunFolder(trained)
    corpus, tokenizer = folder.run_settings().corpus(), AutoTokenizer.from_pretrained(trained)
    model = AutoModelForCausalLM.from_pretrained(trained)
    stored = folder.predictions("test").slice(0, 40).to_pylist()
    as_trained = next(tables(corpus, corpus.problems("test", 40))).to_pylist()
    prompts = tokenizer([f"{row['a']}+{row['b']}=" for row in stored], padding=True, return_tensors="pt")
    for ids, mask, row in zip(prompts["input_ids"], prompts["attention_mask"], as_trained, strict=True):
        assert ids[mask.bool()].tolist() == row["input_ids"][: row["labels"].count(-100)]
    outputs = model.generate(**prompts)[:, prompts["input_ids"].shape[1] :]
    assert tokenizer.batch_decode(outputs, skip_special_tokens=True) == [row["prediction"] for row in stored]


def test_a_stray_leading_zero_is_not_an_exact_match(tmp_path, monkeypatch):
    outputs = np.array([[0, 5, 14], [5, 14, -1]], np.int16)
    monkeypatch.setattr(Decoder, "__call__", lambda *_: outputs)
    decode = Decoder(random_model("tiny-neox", "base10_add_2p5", tmp_path))
    table = evaluation.predictions_table(decode, corpus_for("base10_add_2p5"), problems_of((2, 3), (2, 3)))
    assert table.select(["prediction", "exact_match", "log_error"]).to_pydict() == {
        "prediction": ["5", "5"],
        "exact_match": [False, True],
        "log_error": [0, 0],
    }
