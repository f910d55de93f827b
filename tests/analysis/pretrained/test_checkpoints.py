"""A model that is loaded already, has an adapter or is at a revision."""

import json
from pathlib import Path

import pytest
import torch
from peft import LoraConfig, get_peft_model

import numeral_arith
from numeral_arith import InputError
from numeral_arith.analysis.pretrained import weights
from tests.analysis.pretrained.test_probe import SMALL, character_model, lines


@pytest.fixture(autouse=True)
def quick(no_figures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tokens = {"example": [], "summary": "", "coverage": []}
    monkeypatch.setattr("numeral_arith.analysis.pretrained.probing.audit", lambda *_: {"tokenizer": tokens})


def said(*model, **options):
    found = numeral_arith.probe(*model, **SMALL | {"scenario": "direct"} | options)
    return [row["prediction"] for row in lines(found["answers"])]


def adapted(model):
    config = LoraConfig(target_modules=["c_attn", "c_fc"], lora_alpha=64, init_lora_weights=False, fan_in_fan_out=True)
    return get_peft_model(model, config)


def test_a_live_model_answers_as_its_folder_and_is_left_as_it_was():
    model, tokenizer = character_model("model")
    expected = said("model", device="cpu")
    model.train().transformer.drop.eval()
    state = torch.get_rng_state()
    assert said(model, tokenizer) == expected
    assert model.training and not model.transformer.drop.training and model.generation_config.do_sample
    assert (tokenizer.pad_token, tokenizer.padding_side) == (None, "right") and torch.get_rng_state().equal(state)
    model.lm_head.register_forward_hook(lambda _, __, logits: -logits)
    assert said(model, tokenizer) != expected
    with pytest.raises(InputError, match="needs its tokenizer"):
        said(model)


def test_an_adapter_answers_as_its_merged_model_however_it_is_given():
    model, tokenizer = character_model("model")
    model.name_or_path = "model"
    (live := adapted(model)).save_pretrained("adapter")
    found = [said(live, tokenizer), said("model", adapter="adapter", device="cpu"), said("adapter", device="cpu")]
    assert found == [said(live.merge_and_unload(), tokenizer)] * 3 and found[0] != said("model")
    config = json.loads(Path("adapter/adapter_config.json").read_text())
    Path("adapter/adapter_config.json").write_text(json.dumps(config | {"lora_alpha": 0}))
    assert said("adapter") == said("model")
    for modules in (["c_attn"], ["c_attn", "c_fc", "c_proj"]):
        Path("adapter/adapter_config.json").write_text(json.dumps(config | {"target_modules": modules}))
        with pytest.raises(InputError, match="made for another model"):
            said("adapter")


def test_a_revision_is_fetched_and_gives_its_step(monkeypatch):
    character_model("snapshots/step300")
    monkeypatch.setattr(weights, "snapshot_download", lambda name, revision, **_: f"snapshots/{revision}")
    assert said("org/model", revision="step300", output_dir="out") == said("snapshots/step300")
    record = json.loads(Path("out/probe_settings.json").read_text())
    assert (record["model"], record["series"], record["step"]) == ("org/model@step300", "org/model", 300)
    with pytest.raises(InputError, match="is on this machine"):
        said("snapshots/step300", revision="step1")


def test_a_probe_that_an_older_release_began_is_carried_on():
    character_model("model")
    expected = said("model", output_dir="out")
    rows = [
        {name: row[name] for name in row if name not in ("custom_id", "error")} for row in lines("out/answers.jsonl")
    ]
    Path("out/answers.jsonl").write_text("".join(json.dumps(row | {"prediction": "kept"}) + "\n" for row in rows[:3]))
    assert said("model", output_dir="out") == ["kept"] * 3 + expected[3:]
