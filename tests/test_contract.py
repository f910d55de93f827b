"""One contract over every task, source, numeral format and model family. Each fast path is held to the plain one."""

import copy
import math
import re
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, BertConfig

import numeral_arith
from numeral_arith.dataset_builder.exports import tables
from numeral_arith.dataset_builder.numerals.tokenization import build_tokenizer
from numeral_arith.dataset_builder.tasks.catalog import EXAMPLES
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from numeral_arith.trainer_scripts.training.trainer import ArithmeticTrainer
from tests.helpers import (
    FAMILIES,
    OTHER_FAMILIES,
    QUICK,
    KeepGradients,
    model_source,
    partly_slow,
    plain_loss,
    python,
    random_model,
)

OWN = "def f(a, b, c):\n    return a**3 - b * c\n\nf.prompt = '{a}^\u00b3 {b} {c}'\n"
TRUTHS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "muldigit": lambda a, b: a * b,
    "div": lambda a, b: a // b,
    "mod": lambda a, b: a % b,
    "gcd": math.gcd,
    "cmp": lambda a, b: 0 if a == b else 1 if a > b else -1,
    "sum3": lambda a, b, c: a + b + c,
    "modadd97": lambda a, b: (a + b) % 97,
    "modsub97": lambda a, b: (a - b) % 97,
    "modmul97": lambda a, b: a * b % 97,
    "own": lambda a, b, c: a**3 - b * c,
}
# From the prompt, for the tasks that draw their own problems.
DRAWN = {
    "addsigned": eval,
    "nested": eval,
    "adddecimal": lambda text: sum(map(Decimal, text.split("+"))),
    "cmpdecimal": lambda text: Decimal.__gt__(*map(Decimal, text.split(">"))),
    "reduce": Fraction,
}
SOURCES = {
    "length grid": {"longest": 3},
    "long operands": {"longest": 25},
    "stream": {"longest": 20, "scale": "stream", "max_steps": 1},
    "fixed widths": {"widths": "4x2"},
    "long fixed widths": {"widths": "22x3"},
    "table": {"operands": "90-105", "scale": None},
    "file": {},
}
FORMATS = [
    {"base": base, "left": left, "reverse": reverse}
    for base, left, reverse in product((10, 100, 1000), *[(False, True)] * 2)
] + [
    {"base": 1000, "pad_operands": True},
    {"base": 100, "reverse_operands": True},
    {"base": 1000, "reverse_operands": True, "pad_operands": True, "reverse": True},
    {"radix": 2},
    {"radix": 30, "reverse": True},
    {"radix": 7, "reverse_operands": True, "pad_operands": True},
]
NO_FIXED_WIDTHS = ("div", "mod", "sum3", "own")


def settings_for(task, source, folder):
    """The file holds the operands of a generated corpus, and leaves the answers to the task."""
    (folder / "own.py").write_text(OWN)
    values = {"task": f"{folder}/own.py:f" if task == "own" else task, "scale": 5} | SOURCES[source]
    if source == "file":
        rows = resolve(values, {"scale": 7}).corpus().problems("train").rows()
        (folder / "rows.csv").write_text("\n".join(",".join(map(str, row)) for row in ["abc"[: len(rows[0])], *rows]))
        values["train_file"] = folder / "rows.csv"
    return values


def test_the_contract_covers_every_built_in_task():
    assert {*TRUTHS, *DRAWN} == {*EXAMPLES, "own"}


PAIRS = [
    (task, source)
    for task, source in product(TRUTHS, SOURCES)
    if not (task in NO_FIXED_WIDTHS and "widths" in source) and (task != "muldigit" or source == "length grid")
] + list(product(DRAWN, ("length grid", "stream")))
# Each task on the length grid, and two tasks on every source.
QUICK_PAIRS = [index for index, (task, source) in enumerate(PAIRS) if source == "length grid" or task in ("sub", "mul")]


@pytest.mark.parametrize(("task", "source"), partly_slow(PAIRS, quick=QUICK_PAIRS))
def test_splits_answers_tokens_and_tokenizer(tmp_path, task, source):
    values = settings_for(task, source, tmp_path)
    corpus = resolve(values).corpus()
    splits = {
        split: corpus.task.prompts(corpus.problems(split, 32)) for split in dict.fromkeys(["train", *corpus.splits])
    }
    everything = [prompt for prompts in splits.values() for prompt in set(prompts)]
    assert len(set(everything)) == len(everything) and all(splits.values())
    assert all(corpus.task.prompts(corpus.problems(split, 5)) == prompts[:5] for split, prompts in splits.items())

    if task in DRAWN:
        truths = [str(DRAWN[task](text.removesuffix("="))) for text in splits["test"][:6]]
    else:
        truths = [str(TRUTHS[task](*map(int, re.findall("[0-9]+", text)))) for text in splits["test"][:6]]
    for numerals in FORMATS:
        # Such formats refuse the zeros after a point.
        if "decimal" in task and numerals.get("base") != 10 and not numerals.get("left"):
            continue
        corpus = resolve(values, numerals).corpus()
        problems, tokenizer = corpus.problems("test", 6), build_tokenizer(corpus.numerals)
        rows, table = corpus.encode(problems), next(tables(corpus, problems)).to_pylist()
        assert [row["answer"] for row in table] == corpus.numerals.read_answers(rows.answers).to_pylist() == truths
        # Given answers take the plain encoder, where column arithmetic would have taken the vectorised one.
        assert np.array_equal(corpus.encode(replace(problems, answers=np.array(truths, object))).ids, rows.ids)
        for row in table:
            text = row["prompt"] + row["completion"]
            assert [*tokenizer(text)["input_ids"], tokenizer.eos_token_id] == row["input_ids"]
            assert tokenizer.decode(row["input_ids"]) == text + "<eos>"


CASES = [
    ("mul", "long fixed widths", {"base": 100, "reverse": True}),
    ("gcd", "length grid", {"base": 1000, "left": True}),
    ("own", "file", {}),
    ("sub", "long operands", {"longest": 120, "scale": 3}),
    ("adddecimal", "length grid", {"reverse": True}),
    ("modmul97", "table", {"radix": 7, "train_fraction": 0.2}),
]


@pytest.mark.parametrize(
    ("family", "case"), [*product(FAMILIES, range(len(CASES))), *zip(OTHER_FAMILIES, [0, 1, 2, 1, 2, 1], strict=True)]
)
def test_training_and_decoding_match_plain_transformers(tmp_path, family, case):
    task, source, numerals = CASES[case]
    step = {"max_steps": 1, "max_grad_norm": 0, "save_strategy": "no", "output_dir": tmp_path}
    values = settings_for(task, source, tmp_path) | numerals | step
    corpus = resolve(values).corpus()
    model = random_model(family, corpus, tmp_path, positions=600)
    plain, rows = copy.deepcopy(model), corpus.encode(corpus.problems("train"))
    plain_loss(plain, rows).backward()
    for shortcuts in (True, False):
        settings, kept = resolve(values, {"shortcuts": shortcuts}), KeepGradients()
        ArithmeticTrainer(
            copy.deepcopy(model), corpus, settings, training_arguments(settings), callbacks=[kept]
        ).train()
        gradients = {name: parameter.grad for name, parameter in plain.named_parameters()}
        torch.testing.assert_close(kept.gradients, gradients, rtol=1e-3, atol=2e-5)

    rows = rows[np.argsort(-rows.lengths)[:2]]
    fast, slow = ([ids[ids >= 0].tolist() for ids in Decoder(model, shortcuts)(rows)] for shortcuts in (True, False))
    assert fast == slow
    for ids, length, output in zip(rows.ids, rows.prompt_lengths, slow, strict=True):
        # Each greedy token is the top one of a whole pass over what came before it.
        logits = model.eval()(torch.tensor([[*ids[:length], *output[:-1]]]).long()).logits[0, length - 1 :]
        assert logits.argmax(dim=-1).tolist() == output


@pytest.mark.parametrize("family", OTHER_FAMILIES)
def test_any_family_trains_fine_tunes_and_loads_as_a_stock_model(tmp_path, caplog, family):
    caplog.set_level("INFO", "numeral_arith")
    values = QUICK | {"model_name_or_path": model_source(family, tmp_path), "init": "scratch", "max_eval_samples": 4}
    results = numeral_arith.train(**values, output_dir=tmp_path / "parent")
    assert "takes the plain path" in caplog.text
    assert numeral_arith.evaluate(tmp_path / "parent", max_eval_samples=4).items() >= results["metrics"]["test"].items()
    tuned = {"model_name_or_path": tmp_path / "parent", "task": "gcd", "base": 100, "scale": 6, "max_eval_samples": 2}
    numeral_arith.train(**tuned, max_steps=2, use_peft=family in ("qwen2", "phi"), output_dir=tmp_path / "child")
    row = RunFolder(tmp_path / "child").predictions("test").to_pylist()[0]
    model, tokenizer = (kind.from_pretrained(tmp_path / "child") for kind in (AutoModelForCausalLM, AutoTokenizer))
    prompt = tokenizer(row["prompt"], return_tensors="pt")
    written = model.generate(**prompt)[0, prompt["input_ids"].shape[1] :]
    assert "".join(tokenizer.convert_ids_to_tokens(written)).startswith(row["output"])


def test_a_model_that_sees_ahead_is_refused(tmp_path):
    BertConfig().save_pretrained(tmp_path / "bert")
    with pytest.raises(numeral_arith.InputError, match="not a causal model"):
        numeral_arith.train(**QUICK, model_name_or_path=tmp_path / "bert", init="scratch", output_dir=tmp_path / "run")


@pytest.mark.slow(floors=True)
def test_without_shortcuts_nothing_of_them_is_imported(tmp_path):
    program = f"""
import sys, numeral_arith
sys.modules["numeral_arith.trainer_scripts.fast"] = None
numeral_arith.train(**{QUICK!r}, shortcuts=False, curve_steps=3, output_dir="run")
print(numeral_arith.evaluate("run", digits=3, max_eval_samples=2)["rows"])
"""
    assert python("-c", program, cwd=tmp_path).split() == ["2"]
