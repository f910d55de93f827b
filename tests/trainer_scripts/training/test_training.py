import json
import logging
import re
import shutil

import pytest
import torch
from huggingface_hub import ModelCard
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback

import numeral_arith
from numeral_arith import InputError
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.trainer_scripts.models.building import build_model
from numeral_arith.trainer_scripts.runs.continuing import resolve_run
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.flags import parse_command_line
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training import whole_run as training
from numeral_arith.trainer_scripts.training.collating import Collator
from tests.helpers import QUICK, ROOT, model_source, problems_of, python, snapshot, weights


class Crash(Exception):
    pass


class CrashAt(TrainerCallback):
    def __init__(self, step):
        self.step, self.steps_seen = step, []

    def on_step_end(self, args, state, control, **_):
        self.steps_seen.append(state.global_step)
        if state.global_step == self.step:
            raise Crash


def crash(values, step):
    with pytest.raises(Crash):
        training.run(resolve_run(values), [CrashAt(step)])


def test_results_count_what_was_seen_and_scored(tmp_path):
    results = numeral_arith.train(
        **QUICK | {"max_steps": -1}, num_train_epochs=2, eval_splits="test,extrapolation", output_dir=tmp_path
    )
    corpus = corpus_for(QUICK["dataset_config"])
    tokens = int(corpus.encode(corpus.problems("train")).lengths.sum())
    assert results == json.loads((tmp_path / "results.json").read_text())
    assert (results["format_version"], results["dataset_config"]) == (3, QUICK["dataset_config"])
    assert results["train"].pop("seconds") > 0
    assert results["train"] == {"steps": 16, "rows": 256, "tokens": 2 * tokens}
    for split in ("test", "extrapolation"):
        assert sum(cell["rows"] for cell in results["cells"][split]) == results["metrics"][split]["rows"] == 20
    assert not list(tmp_path.glob("checkpoint-*")) and not list(tmp_path.glob(".*"))


def test_stored_scores_follow_from_stored_predictions_and_from_the_weights(trained):
    folder = RunFolder(trained)
    results, table = folder.results(), folder.predictions("test")
    assert results["metrics"]["test"]["exact_match_accuracy"] > 0.2
    scores = numeral_arith.score_predictions(table["prediction"], table["answer"])
    assert scores | {"cut_off": 0} == results["metrics"]["test"]
    again = numeral_arith.evaluate(trained, max_eval_samples=400)
    assert again.pop("nomirror") == results["metrics"]["test_nomirror"]
    assert again.pop("overlap") == results["overlap"]["test"] == 0
    assert again == results["metrics"]["test"] | {"cells": results["cells"]["test"]}


def test_the_model_card_is_true_and_its_example_runs(trained, monkeypatch, capsys):
    card = ModelCard.load(trained / "README.md")
    scores, listed = RunFolder(trained).results()["metrics"], card.data.eval_results
    assert [result.dataset_split for result in listed] == ["test"] * 3 + ["test_nomirror"] * 3
    assert all(result.metric_value == scores[result.dataset_split][result.metric_type] for result in listed)
    assert card.data.base_model is None
    monkeypatch.chdir(trained)
    exec(re.search("```python\n(.*?)```", card.text, re.DOTALL)[1], {})
    assert capsys.readouterr().out.strip() == RunFolder(trained).predictions("test")["prediction"][0].as_py()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_muon": False, "gradient_accumulation_steps": 3},
        {"model_name_or_path": "tiny-gpt2", "dataset_config": "base10_mul_stream_2x2_simple50_rev"}
        | {"running_sum_loss": 1, "column_loss": 1},
        {"per_device_train_batch_size": None, "tokens_per_step": 200},
        {"use_peft": True, "hidden_size": None, "num_hidden_layers": None},
        {"positions": "abacus", "base": 100, "number_embedding": "fourier"},
        {"positions": "window", "task": "mul", "scratchpad": True},
    ],
    ids=["neox-muon", "adamw-accumulation", "gpt2-stream-column-losses", "token-budget", "lora", "abacus", "window"],
)
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, trained, options):
    values = QUICK | {"max_steps": 13, "save_steps": 5} | options
    if options.get("use_peft"):
        values["model_name_or_path"] = trained
    whole = numeral_arith.train(**values, output_dir=tmp_path / "whole")
    values["output_dir"] = tmp_path / "broken"
    crash(values, 12)
    # As if the process had died while writing the newest checkpoint.
    (tmp_path / "broken/checkpoint-10/trainer_state.json").write_text("{")
    (tmp_path / "broken/checkpoint-11").mkdir()
    watcher = CrashAt(None)
    resumed = training.run(resolve_run(values), [watcher])
    assert watcher.steps_seen == list(range(6, 14))
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)
    assert resumed["train"] | {"seconds": 0} == whole["train"] | {"seconds": 0}
    _, loading = AutoModelForCausalLM.from_pretrained(tmp_path / "broken", output_loading_info=True)
    assert not loading["missing_keys"] and not loading["unexpected_keys"]


def test_a_crash_while_scoring_costs_no_training(tmp_path, monkeypatch):
    numeral_arith.train(**QUICK, output_dir=tmp_path / "whole")
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(training, "score_run", None)
        numeral_arith.train(**QUICK, output_dir=tmp_path / "broken")
    watcher = CrashAt(None)
    assert training.run(resolve(QUICK, {"output_dir": tmp_path / "broken"}), [watcher])["train"]["steps"] == 6
    assert watcher.steps_seen == []
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)


@pytest.mark.parametrize("finished", [True, False])
def test_other_settings_are_refused_and_a_finished_run_is_left_alone(tmp_path, finished):
    values = QUICK | {"output_dir": tmp_path, "save_steps": 2}
    results = numeral_arith.train(**values) if finished else crash(values, 3)
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=r"learning_rate was 0\.005 and is now 0\.1"):
        numeral_arith.train(**values, learning_rate=0.1)
    if finished:
        assert numeral_arith.train(**values) == results
    assert snapshot(tmp_path) == before


def test_a_foreign_or_busy_folder_is_refused(tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(InputError, match="another process"):
        numeral_arith.train(**QUICK, output_dir=tmp_path)
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="did not write"):
        numeral_arith.train(**QUICK, output_dir=tmp_path)


def test_a_diverged_run_fails_without_a_score(tmp_path):
    with pytest.raises(InputError, match="loss is nan"):
        numeral_arith.train(**QUICK, learning_rate=1e30, output_dir=tmp_path)
    assert not RunFolder(tmp_path).finished


def test_after_a_run_has_diverged_the_advised_lower_rate_works_and_nothing_is_lost(tmp_path):
    values = QUICK | {"save_steps": 2}
    with pytest.raises(InputError, match="lower --learning_rate"):
        numeral_arith.train(**values, learning_rate=1e30, output_dir=tmp_path / "again")
    for name in ("again", "fresh"):
        numeral_arith.train(**values, learning_rate=0.001, output_dir=tmp_path / name)
    torch.testing.assert_close(weights(tmp_path / "again"), weights(tmp_path / "fresh"), rtol=0, atol=0)
    assert list(tmp_path.glob("again/diverged-1/checkpoint-*/optimizer.pt"))
    with pytest.raises(InputError, match="other settings"):
        numeral_arith.train(**values, learning_rate=0.002, output_dir=tmp_path / "again")


def test_a_bf16_run_is_scored_in_float32(tmp_path, monkeypatch):
    precisions = []

    def watched_build(*arguments):
        model, mapping = build_model(*arguments)
        model.lm_head.register_forward_hook(lambda _, __, logits: precisions.append(logits.dtype))
        return model, mapping

    monkeypatch.setattr(training, "build_model", watched_build)
    numeral_arith.train(**QUICK, bf16=True, shortcuts=False, output_dir=tmp_path)
    assert set(precisions[:6]) == {torch.bfloat16} and set(precisions[6:]) == {torch.float32}


def test_validation_during_training_can_pick_the_best_model(tmp_path):
    options = {"eval_strategy": "epoch", "save_strategy": "epoch", "load_best_model_at_end": True, "max_steps": 24}
    options |= {"metric_for_best_model": "loss", "greater_is_better": True, "keep_checkpoints": True}
    numeral_arith.train(**QUICK | options, output_dir=tmp_path)
    losses = {record["step"]: record["eval_loss"] for record in RunFolder(tmp_path).log() if "eval_loss" in record}
    assert list(losses) == [8, 16, 24] and max(losses, key=losses.get) == 8
    torch.testing.assert_close(weights(tmp_path), weights(tmp_path / "checkpoint-8"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("metric", "best"), [("relative_error", min), ("eval_undefined_rate", min), ("normalized_edit_similarity", max)]
)
def test_each_metric_knows_which_way_is_best(tmp_path, metric, best):
    options = {"eval_strategy": "steps", "eval_steps": 15, "save_steps": 15, "max_steps": 45, "keep_checkpoints": True}
    options |= {"load_best_model_at_end": True, "metric_for_best_model": metric, "warmup_steps": 0.9}
    numeral_arith.train(**QUICK | options, learning_rate=0.002, output_dir=tmp_path)
    key = f"eval_{metric.removeprefix('eval_')}"
    scores = {record["step"]: record[key] for record in RunFolder(tmp_path).log() if "eval_loss" in record}
    assert min(scores.values()) < max(scores.values())
    chosen = weights(tmp_path / f"checkpoint-{best(scores, key=scores.get)}")
    torch.testing.assert_close(weights(tmp_path), chosen, rtol=0, atol=0)


@pytest.mark.parametrize(
    "options",
    [
        {"dataset_config": "base10_add_stream_d4", "seed": 3},
        {"dataset_config": "base10_mul_stream_3x3_simple90", "thin_simple_by": 0.5, "data_seed": 5},
        {"dataset_config": "base10_add_2p10_d4"},
    ],
    ids=["stream", "thinned", "part of an epoch"],
)
def test_the_train_score_is_on_rows_that_the_run_saw(tmp_path, monkeypatch, options):
    seen = set()

    def watched(self, rows, collate=Collator.__call__):
        seen.update(tuple(ids[ids >= 0]) for ids in rows.ids)
        return collate(self, rows)

    monkeypatch.setattr(Collator, "__call__", watched)
    results = numeral_arith.train(
        **QUICK | options | {"max_eval_samples": 500}, eval_splits="train", output_dir=tmp_path
    )
    table = RunFolder(tmp_path).predictions("train").to_pylist()
    scored = corpus_for(options["dataset_config"]).encode(
        problems_of(*((int(row["a"]), int(row["b"])) for row in table))
    )
    assert len(table) == 96 and {tuple(ids[ids >= 0]) for ids in scored.ids} == seen
    again = numeral_arith.evaluate(tmp_path, split="train", max_eval_samples=500)
    assert again["cells"] == results["cells"]["train"]


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"dataset_config": "base100_add_2p7_2x2_left"}, "_left has no effect with fixed widths"),
        ({"dataset_config": "base10_add_2p7_d2_left"}, "_left has no effect in base 10"),
        ({"decay_share": 0.2, "lr_scheduler_type": "cosine"}, "--decay_share has no effect"),
        ({"warmup_steps": 2, "lr_scheduler_type": "constant"}, "--warmup_steps has no effect"),
        ({"lora_rank": 2}, "--lora_rank has no effect"),
        ({"dataset_config": "base100_add_2p7_d2_left", "decay_share": 0.2}, None),
    ],
)
def test_a_setting_that_changes_nothing_says_so(tmp_path, caplog, options, warning):
    numeral_arith.train(**QUICK | options, output_dir=tmp_path)
    assert warning in caplog.text if warning else "no effect" not in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"), [('{"format_version": 4}', "upgrade"), ("{", "damaged"), ("[]", "damaged")]
)
def test_a_newer_or_damaged_run_is_refused(trained, tmp_path, content, cause):
    shutil.copytree(trained, tmp_path / "run")
    (tmp_path / "run/results.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        numeral_arith.report(tmp_path)


def test_pythia_rows_start_from_their_values(pythia):
    old, tokenizer = AutoModelForCausalLM.from_pretrained(pythia), AutoTokenizer.from_pretrained(pythia)
    new, mapping = build_model(resolve({"model_name_or_path": pythia}).model, corpus_for("base1000_add_2p5").numerals)
    split = [token for token, rows in mapping.items() if len(rows) > 1]
    assert len(mapping) == new.config.vocab_size == 1007 and new.dtype == torch.float32
    assert mapping["007"] == tokenizer("7")["input_ids"] and mapping["<eos>"] == [tokenizer.eos_token_id]
    assert len(split) > 100
    for layer in ("get_input_embeddings", "get_output_embeddings"):
        for token in ("007", split[0]):
            expected = getattr(old, layer)().weight[tokenizer(str(int(token)))["input_ids"]].float().mean(dim=0)
            torch.testing.assert_close(getattr(new, layer)().weight[int(token)], expected)


@pytest.mark.parametrize("start", [{"init": "scratch"}, {"init": "pretrained"}, {"use_peft": True}], ids=str)
def test_pythia_trains_and_reloads(pythia, tmp_path, start):
    values = {"model_name_or_path": pythia, "dataset_config": "base1000_mul_2p5_d3", "max_steps": 3} | start
    results = numeral_arith.train(**values, max_eval_samples=20, output_dir=tmp_path)
    tuned = start != {"init": "scratch"}
    assert ModelCard.load(tmp_path / "README.md").data.base_model == (pythia if tuned else None)
    assert (tmp_path / "vocabulary_mapping.json").exists() == tuned
    assert numeral_arith.evaluate(tmp_path, max_eval_samples=20).items() >= results["metrics"]["test"].items()
    if tuned:
        before = build_model(resolve(values).model, corpus_for("base1000_mul_2p5").numerals)[0].state_dict()
        after = AutoModelForCausalLM.from_pretrained(tmp_path).state_dict()
        assert all(not torch.equal(before[name], after[name]) for name in before if before[name].ndim == 2)


def test_a_run_folder_of_format_1_opens_whole(tmp_path):
    """Never regenerate this fixture: it stands for the folders that users have stored."""
    stored = ROOT / "tests/fixtures/format1"
    folder = RunFolder(stored)
    scores = numeral_arith.evaluate(stored, max_eval_samples=20)
    released = folder.results()["metrics"]["test"]
    assert scores["cells"] and {name: scores[name] for name in released} == pytest.approx(released)
    row = folder.predictions("test").to_pylist()[0]
    assert numeral_arith.predict(stored, [f"{row['a']}+{row['b']}"]) == [row["prediction"]]
    assert AutoTokenizer.from_pretrained(stored)("12+3=")["input_ids"] == [1, 2, 10, 3, 13]
    assert numeral_arith.report(stored, output_dir=tmp_path / "report").exists()
    shutil.copytree(stored, tmp_path / "run")
    command = re.search("```sh\nnumeral-arith train (.*)\n", (stored / "README.md").read_text())[1]
    assert numeral_arith.train(**parse_command_line(command.split()), output_dir=tmp_path / "run") == folder.results()


@pytest.mark.parametrize("use_peft", [False, True], ids=["full", "lora"])
@pytest.mark.parametrize("family", ["tiny-gpt2", "llama"])
def test_other_families_fine_tune_from_a_run_folder_in_another_base(tmp_path, family, use_peft):
    parent = QUICK | {"model_name_or_path": model_source(family, tmp_path), "init": "scratch"}
    numeral_arith.train(**parent, output_dir=tmp_path / "parent")
    values = {"model_name_or_path": tmp_path / "parent", "dataset_config": "base100_add_2p7_d2", "use_peft": use_peft}
    results = numeral_arith.train(**values, max_steps=3, max_eval_samples=20, output_dir=tmp_path / "child")
    assert json.loads((tmp_path / "child/vocabulary_mapping.json").read_text())["42"] == [4, 2]
    assert numeral_arith.evaluate(tmp_path / "child", max_eval_samples=20).items() >= results["metrics"]["test"].items()
    start = build_model(resolve(values).model, corpus_for(values["dataset_config"]).numerals)[0].state_dict()
    end = AutoModelForCausalLM.from_pretrained(tmp_path / "child").state_dict()
    assert all(not torch.equal(start[name], end[name]) for name in start if start[name].ndim == 2 and "wpe" not in name)


def test_gpt2_does_not_advise_the_mask_that_would_make_packed_rows_leak(tmp_path, caplog):
    logger = logging.getLogger("transformers.modeling_utils")
    logger.warning_once.cache_clear()
    logger.addHandler(caplog.handler)
    try:
        numeral_arith.train(**QUICK, model_name_or_path="tiny-gpt2", output_dir=tmp_path)
        assert "attention_mask" not in caplog.text
        # Outside training, the advice is sound.
        logger.warning_once.cache_clear()
        model = AutoModelForCausalLM.from_pretrained(tmp_path)
        model(torch.tensor([[model.config.pad_token_id]]))
        assert "attention_mask" in caplog.text
    finally:
        logger.removeHandler(caplog.handler)


@pytest.mark.slow
@pytest.mark.parametrize("use_peft", [False, True], ids=["full", "lora"])
def test_tuned_pythia_gives_its_stored_answers_in_a_process_without_our_code(pythia, tmp_path, use_peft):
    values = {"model_name_or_path": pythia, "dataset_config": "base1000_add_2p9_d4", "use_peft": use_peft}
    numeral_arith.train(**values, learning_rate=2e-3, max_steps=30, max_eval_samples=12, output_dir=tmp_path)
    rows = RunFolder(tmp_path).predictions("test").to_pylist()
    program = """
import sys
sys.modules["numeral_arith"] = sys.modules["peft"] = None
from transformers import AutoModelForCausalLM, AutoTokenizer
model, tokenizer = AutoModelForCausalLM.from_pretrained("."), AutoTokenizer.from_pretrained(".")
for text in sys.argv[1:]:
    prompt = tokenizer(text, return_tensors="pt")
    print("".join(tokenizer.convert_ids_to_tokens(model.generate(**prompt)[0, prompt["input_ids"].shape[1] :])))
"""
    printed = python("-c", program, *(f"{row['a']}+{row['b']}=" for row in rows), cwd=tmp_path)
    # An output that never stops is cut off sooner by us than by `generate`.
    assert all(text.startswith(row["output"]) for text, row in zip(printed.split(), rows, strict=True))
    assert any(row["output"].endswith("<eos>") for row in rows)
