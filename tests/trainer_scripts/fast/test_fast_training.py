"""The tuned training path against the plain one."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.trainer_scripts.fast.forward import Forward
from numeral_arith.trainer_scripts.fast.packing import pack
from numeral_arith.trainer_scripts.models.families import blocks
from numeral_arith.trainer_scripts.runs.row_order import RowOrder
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training import muon
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from numeral_arith.trainer_scripts.training.batches import StepPlan
from numeral_arith.trainer_scripts.training.muon import MuonWithAdamW, orthogonalize
from numeral_arith.trainer_scripts.training.trainer import ArithmeticTrainer
from tests.helpers import FAMILIES, KeepGradients, plain_loss, random_model


@pytest.mark.usefixtures("any_machine")
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("config", "options"),
    [
        ("base10_mul_2p5", {}),
        ("base10_sub_2p5_rev", {"gradient_accumulation_steps": 3}),
        ("base1000_mul_2p5_5x5", {"gradient_accumulation_steps": 2}),
        ("base10_add_2p1", {"gradient_accumulation_steps": 4}),
        ("base10_add_2p5", {"gradient_checkpointing": True}),
    ],
)
def test_a_step_has_the_loss_and_gradients_of_a_padded_batch(tmp_path, family, config, options):
    corpus, kept = corpus_for(config), KeepGradients()
    model = random_model(family, config, tmp_path)
    plain = copy.deepcopy(model)
    settings = resolve(
        {"dataset_config": config, "max_steps": 1, "max_grad_norm": 0, "save_strategy": "no", "output_dir": tmp_path},
        options,
    )
    loss = (
        ArithmeticTrainer(model, corpus, settings, training_arguments(settings), callbacks=[kept]).train().training_loss
    )
    expected = plain_loss(plain, corpus.encode(corpus.problems("train")))
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-5)
    gradients = {name: parameter.grad for name, parameter in plain.named_parameters()}
    torch.testing.assert_close(kept.gradients, gradients, rtol=1e-3, atol=1e-5)


@given(st.integers(0, 1000), st.integers(1, 100))
def test_packs_hold_every_row_once(start, count):
    corpus = corpus_for("base10_mul_stream")
    rows = corpus.encode(corpus.stream(start, start + count))
    packs = {name: array.ravel() for name, array in pack(rows, 15).items()}
    cuts = np.flatnonzero(packs["position_ids"] == 0)[1:]
    pieces = zip(np.split(packs["input_ids"], cuts), np.split(packs["shift_labels"], cuts), strict=True)
    found = [(*ids, labels[-1]) for ids, labels in pieces if ids[0] != 15]
    assert sorted(found) == sorted(tuple(ids[ids >= 0]) for ids in rows.ids)


def plan_for(**values):
    settings = resolve(values)
    return StepPlan(settings.corpus(), RowOrder(settings), settings.steps.tokens_per_step, training_arguments(settings))


@pytest.mark.parametrize("size", [{"per_device_train_batch_size": 50}, {"tokens_per_step": 700}])
def test_each_epoch_has_every_row_once_in_a_new_order(size):
    plan = plan_for(dataset_config="base10_mul_2p9", num_train_epochs=2, **size)
    steps = [plan.rows(step) for step in range(plan.steps)]
    seen = [tuple(ids[ids >= 0]) for rows in steps for ids in rows.ids]
    assert len(seen) == 1024 and len(set(seen)) == 512
    assert set(seen[:512]) == set(seen[512:]) and seen[:512] != seen[512:]
    if "tokens_per_step" in size:
        assert all(abs(rows.lengths.sum() - 700) < 43 for rows in steps[: plan.steps_per_epoch - 1])


def test_a_token_budget_gives_base_10_twice_the_steps():
    steps = [plan_for(dataset_config=f"base{base}_mul_2p15", tokens_per_step=16384).steps for base in (10, 1000)]
    assert steps[0] / steps[1] == pytest.approx(2.1, abs=0.15)


def test_simple_samples_are_thinned_on_schedule():
    plan = plan_for(
        dataset_config="base10_mul_stream_5x5_simple50",
        thin_simple_by=0.8,
        max_steps=10,
        per_device_train_batch_size=4000,
    )
    shares = [(np.count_nonzero(plan.rows(step).ids[:, 6:11], axis=1) <= 1).mean() for step in range(10)]
    assert shares == pytest.approx([0.5] * 4 + [0.45, 0.35, 0.25, 0.15, 0.1, 0.1], abs=0.03)


@pytest.mark.parametrize("bf16", [False, True])
def test_batched_muon_follows_torch_s_own(tmp_path, monkeypatch, bf16):
    monkeypatch.setattr(muon, "cpu_has_bfloat16", lambda: True)
    ours = random_model("tiny-neox", "base10_add_2p5", tmp_path)
    theirs, start = copy.deepcopy(ours), copy.deepcopy(ours)
    optimizer = MuonWithAdamW(
        ours, blocks(ours), training_arguments(resolve({"weight_decay": 0.1, "adam_beta2": 0.999, "bf16": bf16}))
    )
    matrices = [parameter for block in blocks(theirs) for parameter in block.parameters() if parameter.ndim == 2]
    ends = [theirs.get_input_embeddings().weight, theirs.get_output_embeddings().weight]
    references = [
        torch.optim.Muon(matrices, lr=5e-3, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(ends, lr=5e-3, weight_decay=0.1),
        torch.optim.Adam([parameter for parameter in theirs.parameters() if parameter.ndim == 1], lr=5e-3),
    ]
    for _ in range(3):
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.clone()
        for each in (optimizer, *references):
            each.step()
    for mine, other, first in zip(ours.parameters(), theirs.parameters(), start.parameters(), strict=True):
        # The reference rounds to bfloat16.
        assert (mine - other).norm() < 0.04 * (other - first).norm()


@pytest.mark.parametrize(("device", "is_native"), [("cuda", True), ("cuda", False), ("mps", False)])
def test_muon_takes_bfloat16_only_where_it_is_native(monkeypatch, device, is_native):
    """A T4 says that it supports the type, since it can emulate it."""
    monkeypatch.setattr(muon, "cpu_has_bfloat16", lambda: True)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation or is_native
    )
    assert muon.takes_bfloat16(torch.device(device), "bf16") == is_native


@pytest.mark.parametrize("shape", [(32, 32), (32, 128), (96, 32)])
@pytest.mark.parametrize("rank", [1, 8, 32])
def test_muon_maps_each_singular_value_by_its_polynomial(shape, rank):
    torch.manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(side, rank)).Q for side in shape)
    before = 0.7 ** torch.arange(rank)
    after = before / before.norm()
    for _ in range(5):
        after = 3.4445 * after - 4.7750 * after**3 + 2.0315 * after**5
    torch.testing.assert_close(
        orthogonalize((left * before @ right.T)[None])[0], left * after @ right.T, rtol=0, atol=1e-3
    )


class AddsInItsOwnType(TorchDispatchMode):
    """CUDA's `index_add` rounds after every row that it adds, where the CPU's may keep a wider sum."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function is not torch.ops.aten.index_add.default or args[0].dtype != torch.bfloat16:
            return function(*args, **kwargs or {})
        total, _, index, rows = args
        total = total.clone()
        for place, row in zip(index.tolist(), rows, strict=True):
            total[place] += row
        return total


def test_the_first_blocks_gradient_in_bf16_is_close_to_that_in_float32(tmp_path):
    corpus, model = (
        corpus_for("base10_add_2p10_d5"),
        random_model("tiny-neox", "base10_add_2p5", tmp_path, initializer_range=0.05),
    )
    packs = {name: torch.from_numpy(own) for name, own in pack(corpus.encode(corpus.problems("train")), 15).items()}
    labels = packs["shift_labels"].flatten()
    wanted = (labels >= 0).nonzero()[:, 0]

    def gradient(in_bf16):
        with torch.autocast("cpu", torch.bfloat16, in_bf16):
            output = Forward(model, in_bf16)(model, packs["input_ids"], wanted, position_ids=packs["position_ids"])
        loss = torch.nn.functional.cross_entropy(output.logits.float(), labels[wanted])
        with AddsInItsOwnType():
            return torch.autograd.grad(loss, blocks(model)[0].attention.query_key_value.weight)[0]

    exact = gradient(False)
    assert (gradient(True) - exact).norm() < 0.02 * exact.norm()
