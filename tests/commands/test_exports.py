import json
import math
import re
from pathlib import Path

import datasets
import pytest

from numeral_arith import InputError, build, load_corpus, reward, score
from numeral_arith.analysis.answers.harness import read_answers
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.tasks.catalog import EXAMPLES
from numeral_arith.dataset_builder.worded_exports import export_of

SMALL = "base100_sub_2p8_d2"
KNOWN = ["a", "b", "answer", "a_digits", "b_digits"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_in(folder, split="train"):
    return [json.loads(line) for line in Path(folder, f"{split}.jsonl").read_text().splitlines()]


def training_rows(config, format="prompt_completion"):
    return next(export_of(corpus_for(config), format).tables("train")).to_pylist()


@pytest.mark.parametrize(
    ("format", "columns"),
    [
        ("messages", ["messages", "prompt", "completion"]),
        ("prompt_completion", ["prompt", "completion"]),
        ("lm_eval", ["prompt"]),
    ],
)
def test_an_export_has_the_same_problems_and_none_of_our_ids(cli, format, columns):
    code, output, _ = cli("build", SMALL, "--format", format)
    assert code == 0 and SMALL in output
    ours, generated = load_corpus(SMALL), load_corpus(SMALL, format=format)
    assert list(generated) == list(ours)
    for split in ours:
        assert generated[split].column_names == [*KNOWN, *columns]
        assert generated[split].select_columns(KNOWN)[:] == ours[split].select_columns(KNOWN)[:]
        assert (
            generated[split][:50] == datasets.Dataset.from_list(rows_in(f"numeral-arith-{format}/{SMALL}", split))[:50]
        )


def test_no_wording_is_in_two_splits():
    folder = build([SMALL], format="lm_eval") / SMALL
    train, validation, test = (
        {re.sub(r"\d+", "N", row["prompt"]) for row in rows_in(folder, split)}
        for split in ("train", "validation", "test")
    )
    assert min(map(len, (train, validation, test))) > 10
    assert not (train & validation or train & test or validation & test)


@pytest.mark.parametrize("task", [*EXAMPLES, "add+div+cmpdecimal"])
def test_every_reply_earns_the_reward_and_the_harness_s_mark_and_no_other_answer_does(task):
    rows = training_rows(f"base10_{task}_2p6_d3")
    prompts, replies, answers = ([row[name] for row in rows] for name in ("prompt", "completion", "answer"))
    assert reward(replies, answers, prompts=prompts) == [1.0] * len(rows)
    assert read_answers([[reply] for reply in replies], rows) == answers
    others = answers[1:] + answers[:1]
    assert reward(replies, others, prompts=prompts) == [
        one == other for one, other in zip(answers, others, strict=True)
    ]


@pytest.mark.parametrize("task", ["modadd97", "modsub7", "div", "cmp", "mod", "add+div+cmp"])
def test_a_restated_problem_is_true_as_it_is_written(task):
    stated = [row["completion"].strip() for row in training_rows(f"base10_{task}_2p6_d3") if "=" in row["completion"]]
    names = {"floor": math.floor, "sign": lambda value: (value > 0) - (value < 0)}
    assert len(stated) > 40 and all(eval(text.replace("=", "=="), names) for text in stated)


@pytest.mark.parametrize("task", ["sub", "modadd97", "reduce", "cmpdecimal", "adddecimal"])
def test_the_harness_counts_what_score_counts(task):
    rows = training_rows(f"base10_{task}_2p6_d3", "lm_eval")
    forms = ["{}", " {}", "  {} \n", "It is **{}**.", r"\boxed{{{}}}", "It is not {}.", "", "I give up"]
    replies = [[forms[index % 8].format(row["answer"])] for index, row in enumerate(rows)]
    right = [found == row["answer"] for found, row in zip(read_answers(replies, rows), rows, strict=True)]
    assert right == [index % 8 < 5 for index in range(len(rows))]
    log = [
        {"doc_id": index, "doc": row, "target": row["answer"], "resps": [reply]}
        for index, (row, reply) in enumerate(zip(rows, replies, strict=True))
    ]
    assert score(log)["exact_match_accuracy"] == 5 / 8


def test_an_export_of_a_new_seed_replaces_every_split_or_none(monkeypatch):
    def stored():
        return datasets.load_dataset(f"numeral-arith-messages/{SMALL}")["train"].to_list()

    def interrupt_after_train(self, split):
        if split != "train":
            raise KeyboardInterrupt
        return problems(self, split)

    build([SMALL], format="messages")
    before, problems = stored(), Corpus.problems
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Corpus, "problems", interrupt_after_train)
        build([SMALL], seed=1, format="messages")
    assert stored() == before
    build([SMALL], seed=1, format="messages")
    assert stored() == load_corpus(SMALL, seed=1, format="messages")["train"].to_list() != before


def test_a_sign_stays_out_of_the_prompt_s_tokens(hub_tokenizer):
    tokenizer, rows = hub_tokenizer("openai-community/gpt2"), training_rows(SMALL)
    assert any(row["completion"].startswith(" -") for row in rows)
    for row in rows:
        prompt, whole = tokenizer([row["prompt"], row["prompt"] + row["completion"]])["input_ids"]
        assert tokenizer.decode(whole[len(prompt) :]) == row["completion"]


def test_fixed_widths_lose_their_padding():
    rows = training_rows("base100_mul_2p8_3x3")
    assert any(len(row["a"]) < 3 for row in rows)
    assert not any(re.search(r"\b0\d", row["prompt"] + row["completion"]) for row in rows)


@pytest.mark.parametrize("ending", ["_rev", "_padops", "_revops_rev", "_scratchpad"])
def test_a_config_that_writes_numbers_our_way_is_refused_before_anything_is_written(tmp_path, ending):
    with pytest.raises(InputError, match=r"for the same problems, use base10_mul_2p8_d2$"):
        build([SMALL, f"base10_mul_2p8_d2{ending}"], format="messages")
    with pytest.raises(InputError, match=r"use base10_mul_2p8_d2$"):
        load_corpus("radix7_mul_2p8_d2", format="lm_eval")
    assert not list(tmp_path.iterdir())


def test_an_unknown_format_is_refused_before_anything_is_written(tmp_path):
    for call in (lambda: build([SMALL], format="../chat"), lambda: load_corpus(SMALL, format="chat")):
        with pytest.raises(InputError, match="unknown format"):
            call()
    assert not list(tmp_path.iterdir())


def test_a_task_s_own_check_is_said_to_be_left_behind(cli):
    Path("mine.py").write_text("def half(a):\n    return a // 2\nhalf.check = lambda reply, example: True\n")
    code, _, errors = cli("build", "base10_add_2p5_d2", "--task", "mine.py:half", "--format", "messages")
    assert code == 0 and "the check of half" in errors
