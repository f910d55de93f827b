"""Fine-tuning a model that keeps its tokenizer."""

import json
import math
import shlex
import shutil

import numpy as np
import pytest
import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

import numeral_arith
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.tasks.phrasing import exchanges_of, phrased, wordings
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.losses.replayed import EarlierSelf
from numeral_arith.trainer_scripts.losses.written import Written
from numeral_arith.trainer_scripts.runs.continuing import resolve_run
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder, identity
from numeral_arith.trainer_scripts.settings.flags import as_command, parse_command_line
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from numeral_arith.trainer_scripts.training.everyday import PROSE, REQUESTS, SHOWN_REQUESTS
from numeral_arith.trainer_scripts.training.text_rows import Continuation, encode
from numeral_arith.trainer_scripts.training.trainer import ArithmeticTrainer
from tests.chat_model import chat_model
from tests.helpers import plain_loss, weights

SHORT = {"longest": 2, "scale": 6, "max_steps": 4, "max_eval_samples": 6, "learning_rate": 1e-2}


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    return chat_model(tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="module", params=[{}, {"use_peft": True}], ids=["full", "lora"])
def taught(request, chat, tmp_path_factory):
    settings = SHORT | request.param | {"model_name_or_path": chat, "save_steps": 2, "keep_checkpoints": True}
    return settings, numeral_arith.train(**settings, output_dir=tmp_path_factory.mktemp("taught") / "run")


def corpus_of(model, **settings):
    return resolve_run(SHORT, {"model_name_or_path": model}, settings).corpus()


@pytest.mark.parametrize("symbol", "+-*")
def test_no_wording_belongs_to_two_splits(symbol):
    train, validation, test = (set(wordings(symbol, split)) for split in ("train", "validation", "test"))
    assert len(train) > 150 and not (train & validation or train & test or validation & test)
    assert all("{a}" in wording and "{b}" in wording for wording in train | validation | test)


def test_a_problem_in_other_symbols_is_framed_and_one_in_words_is_left_alone():
    frames = [
        {phrased(f"gcd({a},18)=", "6", split)[0].replace(str(a), "") for a in range(500, 700)}
        for split in ("train", "test")
    ]
    assert len(frames[1]) == 6 and not frames[0] & frames[1]
    assert phrased("Half of 12?=", "6", "test") == ("Half of 12?", "6")
    assert {phrased(f"{a}-7=", "A")[1].removeprefix(str(a)) for a in range(100)} == {" - 7 = A", "A"}


def test_only_the_weights_change(chat, taught):
    folder = taught[1].folder
    for name in ("config.json", "generation_config.json"):
        assert json.loads((folder / name).read_text()) == json.loads((RunFolder(folder).path / chat / name).read_text())
    saved, original = map(AutoTokenizer.from_pretrained, (folder, chat))
    assert (saved.chat_template, saved.get_vocab(), saved.pad_token) == (
        original.chat_template,
        original.get_vocab(),
        None,
    )
    before, after = weights(chat), weights(folder)
    assert before.keys() == after.keys()
    unchanged = [name for name in before if torch.equal(before[name], after[name]) and "norm" not in name]
    assert unchanged == ["model.embed_tokens.weight"]


def test_the_test_is_asked_through_the_template_in_wordings_that_never_train(chat, taught):
    model, tokenizer = (kind.from_pretrained(taught[1].folder) for kind in (AutoModelForCausalLM, AutoTokenizer))
    for row in RunFolder(taught[1].folder).predictions("test").to_pylist():
        assert row["question"] in [wording.format(**row) for wording in wordings("+", "test")]
    asked = tokenizer.apply_chat_template([{"role": "user", "content": row["question"]}], add_generation_prompt=True)
    ids = torch.tensor([asked["input_ids"]])
    reply = model.generate(ids, do_sample=False, max_new_tokens=8)[0, ids.shape[1] :]
    assert row["output"].startswith(tokenizer.decode(reply).rstrip("\ufffd"))
    assert (
        numeral_arith.evaluate(taught[1].folder, max_eval_samples=6)["cut_off"]
        == taught[1]["metrics"]["test"]["cut_off"]
    )


def test_a_training_row_is_the_templates_own_and_its_loss_falls_on_the_reply(chat):
    corpus, tokenizer = corpus_of(chat), AutoTokenizer.from_pretrained(chat)
    problems = corpus.problems("train", 20)
    rows = corpus.encode(problems)
    for index, (question, reply) in enumerate(exchanges_of(problems, corpus.task)):
        assert question in [own.format(a=problems.a[index], b=problems.b[index]) for own in wordings("+", "train")]
        messages = [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
        assert (
            rows.ids[index, : rows.lengths[index]].tolist() == tokenizer.apply_chat_template(messages)["input_ids"][:-1]
        )
        assert tokenizer.decode(rows.ids[index][rows.is_answer[index]]) == f"{reply}<done>"


@pytest.mark.parametrize(
    ("template", "replies", "answers"),
    [
        ({}, ["The sum of 12 and 23 is 35.<done>", "It is not 35.<done>", "12 + 23 = 35"], ["35", None, None]),
        ({"template": None}, [" 35\nQuestion: 1 + 1\nAnswer: 2", " 12 + 23 = 35</s>", " 35"], ["35", "35", None]),
    ],
    ids=["chat", "plain"],
)
def test_replies_are_read_as_score_reads_them_and_one_that_goes_on_is_no_answer(tmp_path, template, replies, answers):
    numerals = corpus_of(chat_model(tmp_path, **template)).numerals
    assert numerals.read_answers(Rows.of([[]] * 3, numerals.encode_prose(replies)).ids).to_pylist() == answers


def test_arithmetic_and_text_are_reported_before_and_after(chat, taught):
    def bits_per_byte(folder):
        model, tokenizer = (kind.from_pretrained(folder) for kind in (AutoModelForCausalLM, AutoTokenizer))
        total = 0
        for text in PROSE:
            ids = torch.tensor([tokenizer.encode("\n") + tokenizer.encode(text, add_special_tokens=False)])
            labels = ids.masked_fill(torch.arange(ids.shape[1]) < 2, -100)
            total += model(ids, labels=labels).loss.item() * (ids.shape[1] - 2)
        return total / math.log(2) / len("".join(PROSE))

    results = taught[1]
    expected = bits_per_byte(chat), bits_per_byte(results.folder)
    assert expected[0] != pytest.approx(expected[1], rel=1e-4)
    assert (results["text"]["bits_per_byte_before"], results["text"]["bits_per_byte"]) == pytest.approx(expected, 1e-5)
    assert results["before"]["test"]["rows"] == 6
    assert [row["request"] for row in results["text"]["replies"]] == list(SHOWN_REQUESTS)
    assert "bits per byte" in (results.folder / "README.md").read_text()


def test_without_a_file_the_model_replays_its_own_replies(taught):
    replayed = json.loads((taught[1].folder / "replay.json").read_text())
    asked = [row["context"].partition("user\n")[2].partition("<done>")[0] for row in replayed if row["context"]]
    assert asked and set(asked) <= set(REQUESTS) - set(SHOWN_REQUESTS)
    assert taught[1]["drawn"]["ordinary text"]["rows"] > 0 and taught[1]["train"]["rows"] == 4 * 16


@pytest.mark.slow(floors=True)
def test_a_broken_run_resumes_bit_for_bit_and_its_checkpoint_opens(tmp_path, taught):
    settings, unbroken = taught
    later = shutil.ignore_patterns("results.json", "predictions", "checkpoint-4", "training_*")
    shutil.copytree(unbroken.folder, tmp_path / "run", ignore=later)
    (tmp_path / "run/model.safetensors").unlink()
    resumed = numeral_arith.train(**settings, output_dir=tmp_path / "run")
    torch.testing.assert_close(weights(resumed.folder), weights(unbroken.folder), rtol=0, atol=0)
    assert (resumed["text"], resumed["drawn"]) == (unbroken["text"], unbroken["drawn"])
    states = (numeral_arith.load_model(own).state_dict() for own in (unbroken.folder, unbroken.folder / "checkpoint-4"))
    torch.testing.assert_close(*states)


def test_a_task_whose_prompt_hides_its_rule_is_spelt_out(chat):
    corpus = corpus_of(chat, task="modadd7")
    assert all("%7" in question for question, _ in exchanges_of(corpus.problems("test", 9), corpus.task))


def test_predict_takes_a_worded_run_and_dissect_says_why_it_cannot(tmp_path, taught):
    assert len(numeral_arith.predict(taught[1].folder, ["12+23"])) == 1
    with pytest.raises(InputError, match="--worded false"):
        numeral_arith.dissect(taught[1].folder, max_eval_samples=1, output_dir=tmp_path)


@pytest.mark.slow(floors=True)
def test_a_child_starts_where_its_parent_ended(tmp_path, taught):
    parent = taught[1]
    child = numeral_arith.train(continue_from=parent.folder, max_steps=1, output_dir=tmp_path / "child")
    assert child["text"]["bits_per_byte_before"] == pytest.approx(parent["text"]["bits_per_byte"], rel=1e-5)
    assert "question" in RunFolder(child.folder).predictions("test").column_names


@pytest.mark.slow(floors=True)
def test_conversations_from_a_file_train_on_each_reply(tmp_path, chat):
    roles = ("system", "user", "assistant", "user", "assistant")
    chats = [{"messages": [{"role": role, "content": f"{role[0]}{index}"} for role in roles]} for index in range(10)]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    settings = SHORT | {"max_steps": 1, "text_share": 0.1, "text_file": tmp_path / "chats.jsonl"}
    results = numeral_arith.train(**settings, model_name_or_path=chat, output_dir=tmp_path / "run")
    assert results["text"]["bytes"] == len("a0a0") and not (results.folder / "replay.json").exists()
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)).replace("assistant", "bot", 1))
    with pytest.raises(InputError, match="unknown role in the text's messages 'bot'"):
        numeral_arith.train(**settings, model_name_or_path=chat, output_dir=tmp_path / "other")


def test_rows_that_share_an_opening_get_the_plain_loss_and_gradients(tmp_path, chat):
    settings = resolve_run(SHORT, {"model_name_or_path": chat, "output_dir": tmp_path, "freeze_embeddings": False})
    corpus, model = settings.corpus(), AutoModelForCausalLM.from_pretrained(chat)
    trainer = ArithmeticTrainer(model, corpus, settings, training_arguments(settings))
    prose = encode([Continuation(text[:99]) for text in PROSE[:3]], corpus.numerals)
    rows = Rows.join([corpus.encode(corpus.problems("train", 12)), prose])
    batch = trainer.collate(rows) | {"weight": 1 / np.sum(rows.is_answer), "groups": None}
    assert len(batch["input_ids"]) > 1 and batch["input_ids"].numel() < 0.8 * rows.lengths.sum()
    losses = trainer.compute_loss(model, batch), plain_loss(model, rows)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(model.parameters())) for loss in losses))


def test_replayed_rows_pull_only_on_a_model_that_has_moved(chat):
    corpus, model = corpus_of(chat), AutoModelForCausalLM.from_pretrained(chat)
    rows = encode([Continuation(text[:99]) for text in PROSE[:3]], corpus.numerals)
    earlier, is_answer = EarlierSelf(model, rows), torch.from_numpy(rows.is_answer)
    ids = torch.from_numpy(rows.ids).long().clamp(min=0)
    logits = model(ids[:, :-1]).logits[is_answer[:, 1:]].detach()

    def loss(logits, is_replayed):
        return earlier.mean_loss(Written(logits, ids[is_answer], {}), rows, np.array(is_replayed), 0).item()

    assert loss(logits, [True] * 3) == pytest.approx(0, abs=1e-6)
    divergence = functional.kl_div((9 * logits).log_softmax(1), logits.softmax(1), reduction="batchmean")
    assert 0.1 * divergence < loss(9 * logits, [True] * 3) < divergence
    share = rows.is_answer[0].sum() / rows.is_answer.sum()
    assert loss(logits, [False, True, True]) == pytest.approx(share * plain_loss(model, rows[:1]).item(), rel=1e-4)


@pytest.mark.parametrize("ours", [{"base": 10}, {"dataset_config": "base10_add_2p6_d2"}, {"reverse": True}], ids=str)
def test_our_numerals_must_be_asked_for(chat, ours):
    assert corpus_of(chat).numerals.is_whole and len(corpus_of(chat, **ours).numerals.vocabulary) == 17


def test_a_cards_command_keeps_a_default_turned_off(chat):
    settings = resolve_run(SHORT, {"model_name_or_path": chat, "worded": False, "text_share": 0})
    again = resolve_run(parse_command_line(shlex.split(as_command(identity(settings)))[2:]))
    assert identity(again) == identity(settings)


def test_a_run_says_that_it_gives_up_the_vocabulary(cli, chat):
    code, _, error = cli("train", "--model_name_or_path", chat, "--base", 10, "--max_steps", 1, "--max_eval_samples", 2)
    assert code == 0 and "gives up its vocabulary for 17 tokens" in error


def test_a_run_of_format_2_is_still_found_by_its_command(tmp_path, chat):
    settings = SHORT | {"model_name_or_path": chat, "output_dir": tmp_path}
    numeral_arith.train(**settings, base=10, nomirror=False)
    with pytest.raises(InputError, match="other settings"):
        numeral_arith.train(**settings)
    record = json.loads((tmp_path / "run_settings.json").read_text())
    (tmp_path / "run_settings.json").write_text(json.dumps(record | {"format_version": 2}))
    assert "text" not in numeral_arith.train(**settings)


@pytest.mark.slow
def test_the_defaults_keep_a_small_pretrained_model_usable(tmp_path, pythia):
    results = numeral_arith.train(
        model_name_or_path=pythia, longest=3, max_steps=30, max_eval_samples=8, output_dir=tmp_path
    )
    assert results["text"]["bits_per_byte"] < 1.05 * results["text"]["bits_per_byte_before"]
