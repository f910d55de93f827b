import copy
import csv
from itertools import product

import numpy as np
import pytest
import torch
from torch import nn
from transformers import GPT2Config, GPT2LMHeadModel

import numeral_arith
from numeral_arith.analysis.inside.ablation import ablated, ablation_table, role
from numeral_arith.analysis.inside.accuracy import token_accuracy
from numeral_arith.analysis.inside.attention import Layout, mean_attention, staircase
from numeral_arith.analysis.inside.patching import Contrast, closest_pair, patch, patched
from numeral_arith.analysis.inside.sites import module_at
from numeral_arith.analysis.inside.spectrum import embedding_spectrum
from numeral_arith.analysis.inside.subtasks import AnswerLabels
from numeral_arith.analysis.reports.curves import curve_rows, learning_order
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.tasks.catalog import symbol_of
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.plain.teacher_forcing import teacher_forced
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from tests.helpers import (
    FAMILIES,
    QUICK,
    ROOT,
    model_source,
    partly_slow,
    problems_of,
    random_model,
    read_csv,
    snapshot,
    weights,
)

CORPUS = corpus_for("base10_mul_2p5_1x1_rev")
ALL_PRODUCTS = AnswerLabels.of(CORPUS, problems_of(*product(range(10), repeat=2)))


@pytest.fixture
def built():
    """A GPT-2 that multiplies `d*u=` by construction, writing the units at position 3 and the carry at position 4.

    Head 0 fetches d for the units, head 1 fetches d for the carry, head 2 fetches u for both, and head 3 does nothing.
    The MLP looks the answer up.
    """
    size, width = 20, 80
    token, position, fetched, answer = 0, 20, 30, 60
    special = {"bos_token_id": None, "eos_token_id": 14, "tie_word_embeddings": False}
    config = GPT2Config(
        vocab_size=17, n_embd=width, n_head=4, n_layer=1, n_inner=200, activation_function="relu", **special
    )
    config._attn_implementation = "eager"
    model = GPT2LMHeadModel(config).eval().requires_grad_(False)
    block = model.transformer.h[0]
    block.ln_1 = block.ln_2 = model.transformer.ln_f = nn.Identity()
    for parameter in model.parameters():
        parameter.zero_()
    model.transformer.wte.weight[:, token : token + 17] = torch.eye(17)
    model.transformer.wpe.weight[:6, position : position + 6] = torch.eye(6)
    query, key, value = block.attn.c_attn.weight.view(width, 3, 4, size).unbind(1)
    # Position 1 holds the operator, which has no digit to fetch.
    for head, sources in enumerate([{3: 0, 4: 1}, {3: 1, 4: 0}, {3: 2, 4: 2}]):
        key[position : position + 6, head, :6] = torch.eye(6)
        for at, source in sources.items():
            query[position + at, head, source] = 200
        value[token : token + 10, head, :10] = torch.eye(10)
        block.attn.c_proj.weight[head * size : head * size + 10, fetched + 10 * head : fetched + 10 * head + 10] = (
            torch.eye(10)
        )
    block.mlp.c_fc.bias.fill_(-1)
    for neuron, (head, d, u) in enumerate(product(range(2), range(10), range(10))):
        block.mlp.c_fc.weight[[fetched + 10 * head + d, fetched + 20 + u], neuron] = 1
        block.mlp.c_proj.weight[neuron, answer + (d * u // 10 if head else d * u % 10)] = 20
    model.lm_head.weight[:10, answer : answer + 10] = torch.eye(10)
    return model


def test_ablation_finds_the_roles_that_were_built_in(built):
    assert all(
        row["teacher_forced"] == row["generated"] == 1 for row in token_accuracy(Decoder(built), ALL_PRODUCTS)["places"]
    )
    table = ablation_table(built, ALL_PRODUCTS)
    roles = [role(table, 0, head) for head in range(4)]
    assert (roles[0], roles[1], roles[3]) == ("BM with carry", "Carry", "none")
    for kind in ("zero", "mean"):
        drops = {(row["head"], row["subtask"]): row["accuracy_drop"] for row in table if row["ablation"] == kind}
        assert drops[0, "Carry"] == drops[1, "BM with carry"] == drops[3, "Carry"] == 0
        assert min(drops[0, "BM with carry"], drops[1, "Carry"], drops[2, "Carry"], drops[2, "BM with carry"]) > 0.5
    by_kind = [[row["loss"] for row in table if row["ablation"] == kind] for kind in ("zero", "mean")]
    assert by_kind[0] != by_kind[1]


@pytest.mark.parametrize(("carry_drop", "expected"), [(0.6, "Carry"), (0.1, "UCFC")])
def test_a_compound_subtask_is_the_role_only_if_the_basic_ones_are_spared(carry_drop, expected):
    drops = {"BM with carry": 0.05, "Carry": carry_drop, "UCFC": 0.8}
    head = {"layer": 0, "head": 0, "ablation": "mean"}
    assert role([head | {"subtask": name, "accuracy_drop": drop} for name, drop in drops.items()], 0, 0) == expected


def test_ablation_leaves_the_model_unchanged_even_after_an_error(built):
    state, losses = copy.deepcopy(built.state_dict()), teacher_forced(built, ALL_PRODUCTS.rows).losses
    ablation_table(built, ALL_PRODUCTS)
    with pytest.raises(KeyError), ablated(built, 0, 2):
        raise KeyError
    torch.testing.assert_close(built.state_dict(), state, rtol=0, atol=0)
    np.testing.assert_array_equal(teacher_forced(built, ALL_PRODUCTS.rows).losses, losses)
    assert not any(module._forward_pre_hooks or module._forward_hooks for module in built.modules())


@pytest.mark.parametrize(
    ("source", "target", "heads", "positions"),
    [
        # The units differ, and so does d.
        ((3, 7), (4, 7), [1, 0, 0, 0], [1, 0, 0, 0]),
        # The carry differs first, and so does d.
        ((8, 5), (2, 5), [0, 1, 0, 0], [1, 0, 0, 0, 0]),
        ((3, 7), (3, 4), [0, 0, 1, 0], [0, 0, 1, 0]),
    ],
)
def test_patching_finds_the_circuit_that_was_built_in(built, source, target, heads, positions):
    contrast = Contrast.of(CORPUS.encode(problems_of(source, target)), ["", ""])
    on_source, on_target = contrast.logit_differences(built, contrast.ids)
    last = [0] * (len(positions) - 1) + [1]
    for site, expected in {"heads": heads, "residual": positions, "attention": last, "mlp": last}.items():
        effects = (np.array(patched(built, contrast, site, 0)) - on_target) / (on_source - on_target)
        assert effects == pytest.approx(expected, abs=1e-4), site
    assert not any(module._forward_pre_hooks or module._forward_hooks for module in built.modules())


@pytest.mark.parametrize("family", ["llama", "opt", "gptj"])
def test_a_last_block_s_sites_matter_only_at_the_last_position(tmp_path, family):
    model = random_model(family, CORPUS, tmp_path)
    contrast = Contrast.of(CORPUS.encode(problems_of((3, 7), (4, 7))), ["", ""])
    on_source, unpatched = contrast.logit_differences(model, contrast.ids)
    for site in ("attention", "mlp"):
        if module_at(model, site, 1) is not None:
            *earlier, last = patched(model, contrast, site, 1)
            assert earlier == pytest.approx([unpatched] * 3, abs=1e-5) and last != pytest.approx(unpatched, abs=1e-5)
    assert patched(model, contrast, "residual", 0)[0] == pytest.approx(on_source, abs=1e-5)


def test_patching_a_run_s_only_differing_token_brings_the_source_s_logits(trained):
    rows = patch(trained, "12+34", "12+35")
    first = [row["effect"] for row in rows if (row["site"], row["layer"]) == ("residual", 0)]
    assert first == pytest.approx([0, 0, 0, 0, 1, 0, 0], abs=1e-2) and rows[4]["token"] == "4 for 5"
    assert [axis.get_ylabel() for axis in rows.figure.axes[:4]] == ["Layer"] * 4


@pytest.mark.parametrize(
    ("target", "site", "message"),
    [("1+2", "mlp", "prompts of one length"), ("34+12", "mlp", "two different answers"), ("12+35", "mpl", "'mpl'")],
)
def test_a_pair_or_site_that_cannot_be_patched_is_refused(trained, target, site, message):
    with pytest.raises(numeral_arith.InputError, match=message):
        patch(trained, "12+34", target, sites=site)


def test_the_default_pair_is_the_closest_with_two_answers():
    assert closest_pair(CORPUS.encode(problems_of((1, 0), (2, 0), (3, 4), (3, 5)))).tolist() == [2, 3]
    assert closest_pair(CORPUS.encode(problems_of((2, 3), (3, 2)))) is None


@pytest.mark.parametrize("tokens", ["radix97", "base100"])
def test_the_spectrum_finds_planted_waves(tmp_path, tokens):
    corpus = corpus_for(f"{tokens}_modadd97_n0-96")
    model, angles = random_model("tiny-neox", corpus, tmp_path), 2 * torch.pi * torch.arange(97) / 97
    table = model.get_input_embeddings().weight.requires_grad_(False)
    table[:97] = 3
    table[:97, 0], table[:97, 1] = 2 * torch.cos(5 * angles), torch.sin(48 * angles)
    shares = {
        row["frequency"]: row["share"] for row in embedding_spectrum(model, corpus) if row["embeddings"] == "input"
    }
    assert len(shares) == 48 and (shares[5], shares[48]) == pytest.approx((0.8, 0.2), abs=1e-4)


def test_attention_maps_show_what_was_built_in(built):
    assert mean_attention(built, ALL_PRODUCTS.rows)[0, :3, 3:5].argmax(axis=-1).tolist() == [[0, 1], [1, 0], [2, 2]]


@pytest.mark.parametrize("order", ["", "_rev"])
@pytest.mark.parametrize("offset", [0, -1, -2])
def test_the_staircase_score_finds_the_offset(order, offset):
    corpus = corpus_for(f"base10_mul_2p5_5x1{order}")
    layout = Layout.of(AnswerLabels.of(corpus, problems_of((47134, 9))), corpus.numerals)
    names, stairs, stare = layout.names, np.zeros((14, 14)), np.zeros((14, 14))
    for place in range(6):
        source = f"a{place + offset}"
        stairs[names.index(f"A{place}") - 1, names.index(source if source in names else "*")] = 1
    stare[:, names.index("a2")] = 1
    assert staircase(stairs, layout).items() >= {"staircase": 1, "operand": "a", "offset": offset}.items()
    assert staircase(stare, layout)["staircase"] <= 1 / 3


def test_curves_hold_the_loss_of_each_place_and_do_not_disturb_training(tmp_path):
    values = QUICK | {"dataset_config": "base10_mul_stream_3x1_rev"}
    numeral_arith.train(**values, output_dir=tmp_path / "plain")
    numeral_arith.train(**values, curve_steps=4, output_dir=tmp_path / "curves")
    torch.testing.assert_close(weights(tmp_path / "curves"), weights(tmp_path / "plain"), rtol=0, atol=0)
    rows = curve_rows(RunFolder(tmp_path / "curves").log())
    assert sorted({row["step"] for row in rows}) == [1, 4, 6]
    last = {(row["subtask"], row["place"]): row["loss"] for row in rows if row["step"] == 6}
    assert ("UC", "A0") not in last and ("UC", "A1") in last
    saved = SavedModel.open(tmp_path / "curves")
    ids = torch.from_numpy(saved.corpus.encode(saved.corpus.problems("validation")).ids).long()
    # In `abc*u=`, the position of `=` writes the units first.
    units = nn.functional.cross_entropy(saved.model(ids).logits[:, 5], ids[:, 6])
    assert last["all", "A0"] == pytest.approx(units.item(), rel=1e-3)


def test_learning_order():
    losses = {"UC": [2, 1, 0.05], "Carry": [2, 0.01, 0.5], "UCFC": [2, 2, 2]}
    log = [{"step": step + 1, "curves": {name: {"all": losses[name][step]} for name in losses}} for step in range(3)]
    assert [(row["name"], row["step"]) for row in learning_order(curve_rows(log))] == [
        ("Carry", 2),
        ("UC", 3),
        ("UCFC", None),
    ]


@pytest.mark.parametrize(
    ("family", "config"),
    partly_slow(
        zip(
            FAMILIES,
            [
                "base10_sub_2p7_d3",
                "base1000_add_2p7_d4_left_rev",
                "base100_mul_stream_3x2_maskd0_rev",
                "base10_mul_2p7_d2",
            ],
            strict=True,
        ),
        quick=(0, 2),
    ),
)
def test_dissect_works_on_any_run_folder(cli, tmp_path, family, config):
    source = {"model_name_or_path": model_source(family, tmp_path), "init": "scratch", "num_attention_heads": 2}
    numeral_arith.train(
        **QUICK | source | {"dataset_config": config}, curve_steps=3 if "mul" in config else None, output_dir="run"
    )
    before, symbol = snapshot("run"), symbol_of(corpus_for(config).task.name)
    code, out, _ = cli("dissect", "run", f"12{symbol}30", "--max_eval_samples", 40)
    page = (tmp_path / out.strip()).read_text()
    assert code == 0 and f"12 {symbol} 30 = " in page and snapshot("run") == before
    assert ("recorded no curves" in page) == ("mul" not in config)
    heads, chains = (
        [*csv.DictReader((tmp_path / f"runs/dissect/run/{name}.csv").read_text().splitlines())]
        for name in ("heads", "chains")
    )
    assert len(heads) == 4 and sum(int(row["rows"]) for row in chains) in (
        40,
        len(corpus_for(config).problems("validation")),
    )


@pytest.mark.slow
def test_a_mixture_is_dissected_on_the_task_of_its_first_example(cli, tmp_path):
    numeral_arith.train(**QUICK, task="add,mul", logging_steps=2, output_dir="run")
    code, out, _ = cli("dissect", "run", "12*30", "12+30", "--patch", "12+30", "12*30", "--max_eval_samples", 20)
    page = (tmp_path / out.strip()).read_text()
    assert code == 0 and all(text in page for text in ("problems of multiplication", "12 * 30 = 360", "12 + 30 = 42"))
    assert read_csv("runs/dissect/run/patching.csv")[2]["token"].endswith("+ for *")
    tables = numeral_arith.report("run").tables
    assert set(tables["weights"]["group"]) == set(tables["groups"]["group"]) == {"add", "mul"}


def test_the_shipped_model_multiplies_straight_after_cloning():
    shipped = ROOT / "results/mul5x5"
    assert numeral_arith.predict(shipped, ["55003*80002", "47134*9"]) == ["4400350006", "424206"]
    assert numeral_arith.evaluate(shipped, split="validation", max_eval_samples=500)["exact_match_accuracy"] >= 0.99
    assert sum(path.stat().st_size for path in shipped.iterdir()) < 5e6


@pytest.mark.slow
def test_the_shipped_model_can_be_dissected_without_its_predictions(tmp_path):
    page = numeral_arith.dissect(ROOT / "results/mul5x5", output_dir=tmp_path, max_eval_samples=20)
    config = numeral_arith.load_model(ROOT / "results/mul5x5").config
    assert page.exists() and len(page.tables["heads"]) == config.num_hidden_layers * config.num_attention_heads


def test_attention_and_ablations_come_as_arrays_and_tables(trained, tmp_path):
    inside = numeral_arith.dissect(trained, ["12+99"], output_dir=tmp_path, max_eval_samples=50)
    assert inside == tmp_path / "index.html" and len(inside.attention) == 2
    for title, attention in inside.attention.items():
        assert attention.shape[:3] == (2, 4, len(inside.tokens[title]) - 1)
        assert attention.sum(axis=-1) == pytest.approx(1, abs=1e-4)
    assert len(inside.tables["ablations"]) == len(read_csv(tmp_path / "ablations.csv")) > 0


def test_the_limit_on_a_row_s_length_holds_for_examples(trained, tmp_path):
    with pytest.raises(numeral_arith.InputError, match="at most 200 tokens, and an example has 204"):
        numeral_arith.dissect(trained, ["1+2", "1" * 100 + "+1"], output_dir=tmp_path / "page", device="cpu")
    assert not (tmp_path / "page").exists()
