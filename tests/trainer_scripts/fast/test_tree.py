"""The tree of tokens and its kernels, against the stock model."""

import shutil
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from transformers import AutoModelForCausalLM, GPT2Config, GPTNeoXConfig

import numeral_arith
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.trainer_scripts.fast.tree import products, tree_model
from numeral_arith.trainer_scripts.fast.tree.compiling import library
from numeral_arith.trainer_scripts.fast.tree.kernels import Gelu, are_exact
from numeral_arith.trainer_scripts.fast.tree.token_tree import Nodes, TokenTree
from numeral_arith.trainer_scripts.fast.tree.tree_model import TreeModel
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.machine import cpu_has_bfloat16
from numeral_arith.trainer_scripts.models.building import with_lora
from numeral_arith.trainer_scripts.models.families import attention_output
from numeral_arith.trainer_scripts.settings.groups import ModelSettings
from tests.helpers import QUICK, python, random_model, weights

needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
needs_bfloat16 = pytest.mark.skipif(not cpu_has_bfloat16(), reason="this processor has no bfloat16")


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=5), min_size=1, max_size=30), st.booleans())
def test_a_tree_spells_every_row_and_holds_each_prefix_once(texts, share):
    rows = Rows.of(texts, [[]] * len(texts))
    tree = TokenTree.of(rows.ids, rows.lengths, share)
    assert [tree.ids[path[: len(text)]].tolist() for path, text in zip(tree.paths, texts, strict=True)] == texts
    prefixes = [tuple(text[: end + 1]) for text in texts for end in range(len(text))]
    assert tree.indices(tree.nodes).tolist() == list(range(len(set(prefixes) if share else prefixes)))


def neox(heads, size, turning=1.0, **options):
    rope = {"rope_type": "default", "rope_theta": 100.0, "partial_rotary_factor": turning}
    shape = {"hidden_size": heads * size, "num_attention_heads": heads, "intermediate_size": 37, "num_hidden_layers": 2}
    return GPTNeoXConfig(**shape | options, rope_parameters=rope, vocab_size=3, bos_token_id=None)


def gpt2(heads, size, **options):
    shape = {"n_embd": heads * size, "n_head": heads, "n_layer": 3}
    return GPT2Config(**shape, **options, vocab_size=3, bos_token_id=None, eos_token_id=None)


@needs_compiler
@pytest.mark.parametrize(
    "config",
    [
        neox(8, 16, turning=0.25),
        neox(16, 4, use_parallel_residual=False),
        neox(6, 10, turning=0.3, hidden_act="relu"),
        neox(1, 7, turning=0.0, num_hidden_layers=1),
        gpt2(8, 12, activation_function="gelu"),
        gpt2(3, 5, scale_attn_by_inverse_layer_idx=True),
        neox(2, 16, intermediate_size=96),
        gpt2(4, 8),
        gpt2(4, 6, scale_attn_weights=False, layer_norm_epsilon=0.1),
    ],
)
@pytest.mark.parametrize("threads", [1, 3])
def test_logits_states_and_gradients_are_the_stock_model_s(request, config, threads):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():
        # Biases start at zero, and would hide a fault.
        torch.nn.init.normal_(parameter, std=0.3)
    ids, lengths = torch.randint(3, (40, 21)), torch.randint(1, 22, (40,))
    wanted = (torch.arange(21) < lengths[:, None]) & (torch.rand(40, 21) < 0.5)
    tree, queries = TokenTree.of(ids.numpy(), lengths.numpy()), Nodes.of(*np.nonzero(wanted.numpy()))
    logits, states, _ = TreeModel.of(model, training=False)(tree, queries, layers=[0])
    stock = model(ids, output_hidden_states=True)
    torch.testing.assert_close(logits, stock.logits[wanted], rtol=1e-4, atol=1e-4)
    if config.num_hidden_layers > 1:
        torch.testing.assert_close(states[0], stock.hidden_states[1][wanted], rtol=1e-4, atol=1e-4)
    ours, theirs = (
        torch.autograd.grad(functional.cross_entropy(own, ids[wanted]), list(model.parameters()))
        for own in (logits, stock.logits[wanted])
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-5)


@needs_compiler
@pytest.mark.parametrize(("rows", "inner", "columns"), [(64, 16, 48), (197, 160, 96), (385, 272, 80)])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("adds", [False, True])
def test_our_matrix_products_are_pytorch_s(monkeypatch, rows, inner, columns, transposed, adds):
    monkeypatch.setattr(products, "is_amd_with_avx512", lambda: True)
    torch.manual_seed(0)
    matrix = torch.randn(columns, inner).T if transposed else torch.randn(inner, columns)
    leaves = [own.requires_grad_() for own in (torch.randn(rows, inner), matrix, torch.randn(rows, columns))]
    inputs, matrix, start = leaves
    outputs = products.product(inputs, matrix, start.clone() if adds else None), inputs @ matrix + adds * start
    assert type(outputs[0].grad_fn).__name__ == "_ProductBackward"
    torch.testing.assert_close(*outputs, rtol=1e-4, atol=1e-4)
    incoming = torch.randn(rows, columns)
    gradients = (torch.autograd.grad(output, leaves[: 2 + adds], incoming) for output in outputs)
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


@needs_compiler
@pytest.mark.parametrize(("rows", "inner", "columns"), [(64, 32, 32), (197, 160, 96), (385, 288, 64)])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("is_native", [False, pytest.param(True, marks=needs_bfloat16)])
def test_bfloat16_products_round_their_factors_only_where_the_processor_can(
    monkeypatch, rows, inner, columns, transposed, is_native
):
    monkeypatch.setattr(products, "is_amd_with_avx512", lambda: True)
    monkeypatch.setattr(products, "cpu_has_bfloat16", lambda: is_native)
    monkeypatch.setattr(products, "_kernel", products._kernel.__wrapped__)
    torch.manual_seed(0)
    inputs = (torch.randn(inner, rows).T if transposed else torch.randn(rows, inner)).requires_grad_()
    matrix = (torch.randn(columns, inner).T if transposed else torch.randn(inner, columns)).requires_grad_()
    start, incoming = torch.randn(2, rows, columns)
    output = products.product(inputs, matrix, start.clone(), in_bfloat16=True)
    ours = output, *torch.autograd.grad(output, (inputs, matrix), incoming)
    assert type(output.grad_fn).__name__ == "_ProductBackward"
    if is_native:
        inputs, matrix, incoming = (own.bfloat16().float() for own in (inputs, matrix, incoming))
    expected = start + inputs @ matrix, incoming @ matrix.T, inputs.T @ incoming
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-4)


@needs_compiler
@pytest.mark.parametrize("bf16", [False, True])
def test_a_run_asks_for_bfloat16_products_only_with_its_flag_and_never_when_it_scores(tmp_path, monkeypatch, bf16):
    asked = set()

    def watched(*arguments, in_bfloat16, **options):
        asked.add((torch.is_grad_enabled(), in_bfloat16))
        return products.product(*arguments, in_bfloat16=in_bfloat16, **options)

    monkeypatch.setattr(tree_model, "product", watched)
    numeral_arith.train(**QUICK, bf16=bf16, eval_strategy="steps", eval_steps=2, output_dir=tmp_path)
    assert asked == {(True, bf16), (False, False)}


@needs_compiler
def test_gelu_is_exact_to_rounding_and_passes_on_what_is_no_number():
    inputs = torch.cat([torch.linspace(-12, 12, 4001), torch.tensor([-1e18, 1e18, torch.nan])])[None].requires_grad_()
    kernels = library("kernels.c", are_exact, "-DLANES=4")
    outputs = Gelu.apply(inputs.clone(), torch.zeros(4004), kernels), functional.gelu(inputs.double()).float()
    torch.testing.assert_close(*outputs, rtol=1e-6, atol=1e-6, equal_nan=True)
    slopes = (torch.autograd.grad(output.sum(), inputs)[0] for output in outputs)
    torch.testing.assert_close(*slopes, rtol=1e-6, atol=1e-6, equal_nan=True)


@needs_compiler
def test_a_model_that_it_would_get_wrong_is_left_to_the_stock_pass(tmp_path):
    model = random_model("tiny-neox", "base10_add_2p5", tmp_path)
    assert TreeModel.of(model, training=True)
    with attention_output(model, 0).register_forward_pre_hook(lambda *_: None):
        assert not TreeModel.of(model, training=False)
    with_lora(model, ModelSettings(lora_rank=2))
    assert not TreeModel.of(model, training=False)
    with_dropout = AutoModelForCausalLM.from_config(gpt2(2, 4))
    assert TreeModel.of(with_dropout, training=False) and not TreeModel.of(with_dropout, training=True)
    assert not TreeModel.of(with_dropout.double(), training=False)
    with_dropout.float().transformer.ln_f = torch.nn.Identity()
    assert not TreeModel.of(with_dropout, training=False)
    assert not TreeModel.of(AutoModelForCausalLM.from_config(neox(2, 4, attention_bias=False)), training=False)


def test_rows_of_unlike_lengths_may_each_run_to_the_last_position(tmp_path):
    corpus = corpus_for("base10_add_2p5")
    model = random_model("tiny-gpt2", corpus, tmp_path, max_position_embeddings=34)
    model.lm_head.bias = torch.nn.Parameter(-1e9 * torch.eye(model.config.vocab_size)[model.config.eos_token_id])
    rows = corpus.encode(corpus.problems("test", 30))
    assert np.array_equal(*(Decoder(model, shortcuts)(rows) for shortcuts in (True, False)))


@needs_compiler
@pytest.mark.slow(floors=True)
def test_a_machine_that_cannot_compile_trains_the_same_model(tmp_path):
    settings = QUICK | {"use_muon": False, "learning_rate": 1e-4}
    program = f"""
import logging, sys, numeral_arith
logging.basicConfig(stream=sys.stdout, level="INFO")
numeral_arith.train(**{settings!r}, output_dir="without")
"""
    assert "C compiler" in python("-c", program, cwd=tmp_path, CC="no-such", HF_ASSETS_CACHE=str(tmp_path / "cache"))
    numeral_arith.train(**settings, output_dir=tmp_path / "with")
    torch.testing.assert_close(weights(tmp_path / "with"), weights(tmp_path / "without"), rtol=0, atol=1e-4)
