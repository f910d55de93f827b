"""What a training step computes and shows, and what stands in for a test on a GPU."""

import copy
import re
from dataclasses import replace

import pytest
import torch
from transformers import MixtralConfig, PreTrainedModel, masking_utils

import numeral_arith
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from numeral_arith.trainer_scripts.training.trainer import ArithmeticTrainer
from tests.helpers import QUICK, KeepGradients, random_model

STEPS = {
    "packs": {},
    "padded": {"shortcuts": False},
    "number token loss": {"number_token_loss": 0.3},
    "few positions": {"model_name_or_path": "tiny-gpt2", "dataset_config": "base10_mul_2p7_4x4", "shortcuts": False},
    "column losses": {"dataset_config": "base10_mul_2p7_2x2_rev", "column_loss": 1, "running_sum_loss": 1},
    "window": {"positions": "window"},
    "abacus": {"positions": "abacus"},
}


def trainer_of(folder, values, model=None, **options):
    settings = resolve({"max_steps": 1, "save_strategy": "no", "use_cpu": True, "output_dir": folder}, values)
    corpus = settings.corpus()
    model = model or random_model(
        values.get("model_name_or_path", "tiny-neox"), corpus, folder, scheme=values.get("positions")
    )
    return ArithmeticTrainer(model, corpus, settings, training_arguments(settings), **options)


@pytest.fixture
def without_tree(monkeypatch):
    monkeypatch.setattr("numeral_arith.trainer_scripts.fast.tree.tree_model.library", lambda *_: None)


@pytest.mark.parametrize("coefficient", [0.02, 100.0])
def test_a_routers_loss_counts_as_in_transformers(tmp_path, coefficient):
    shape = {"hidden_size": 16, "intermediate_size": 8, "num_attention_heads": 2, "num_key_value_heads": 1}
    MixtralConfig(**shape, num_hidden_layers=2, router_aux_loss_coef=coefficient).save_pretrained(tmp_path / "experts")
    model, kept = random_model(str(tmp_path / "experts"), "base10_add_2p5", tmp_path), KeepGradients()
    plain, values = copy.deepcopy(model), {"dataset_config": "base10_add_2p5", "max_grad_norm": 0}
    trainer = trainer_of(tmp_path, values, model, callbacks=[kept])
    rows = trainer.plan.rows(0)
    ids, positions = torch.from_numpy(rows.ids).long(), torch.arange(rows.ids.shape[1])
    labels = ids.masked_fill(~torch.from_numpy(rows.is_answer), -100)
    # A row's EOS is no input, so no expert is chosen for it.
    inputs = positions < torch.from_numpy(rows.lengths - 1)[:, None]
    expected = plain(input_ids=ids.clamp(min=0), attention_mask=inputs, labels=labels, output_router_logits=True).loss
    expected.backward()
    assert trainer.train().training_loss == pytest.approx(expected.item(), rel=1e-5)
    gradients = {name: parameter.grad for name, parameter in plain.named_parameters()}
    torch.testing.assert_close(kept.gradients, gradients, rtol=1e-3, atol=1e-4)
    assert model.loss_function is plain.loss_function


@pytest.mark.parametrize(("logging_steps", "eval_steps"), [(4, 4), (2, 3), (5, 2)])
def test_each_figure_of_a_progress_line_is_from_the_step_that_it_names(tmp_path, capsys, logging_steps, eval_steps):
    options = {"eval_strategy": "steps", "eval_steps": eval_steps, "logging_steps": logging_steps, "max_steps": 12}
    numeral_arith.train(**QUICK | options, output_dir=tmp_path)
    names = {"loss": "loss", "validation": "eval_exact_match_accuracy"}
    logged = {
        (own["step"], label): own[name]
        for own in RunFolder(tmp_path).log()
        for label, name in names.items()
        if name in own
    }
    lines = re.findall(r"step (\d+) of 12(.*)", capsys.readouterr().err)
    assert len(lines) >= 3 and "validation" in lines[-1][1] and "at step" not in lines[-1][1]
    for step, figures in lines:
        for label, value, earlier in re.findall(r", (\w+) ([^ ,]+)(?: at step (\d+))?", figures):
            assert value == f"{logged[int(earlier or step), label]:.4g}"


@pytest.mark.usefixtures("without_tree")
@pytest.mark.parametrize("case", STEPS)
def test_rounding_sizes_up_changes_neither_loss_nor_gradients(tmp_path, case):
    trainer = trainer_of(tmp_path, {"dataset_config": "base10_mul_2p7"} | STEPS[case])
    model, rows, found = trainer.model, trainer.plan.rows(0)[:61], []
    collate = replace(trainer.collate, position_limit=19) if case == "few positions" else trainer.collate
    batches = [replace(collate, few_shapes=few_shapes)(rows) | {"weight": 0.01} for few_shapes in (False, True)]
    assert len(batches[0]["wanted"]) < len(batches[1]["wanted"])
    assert case != "few positions" or batches[1]["input_ids"].shape == (64, 19)
    for batch in batches:
        loss = trainer.compute_loss(model, batch)
        found.append((loss, *torch.autograd.grad(loss, list(model.parameters()))))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-5)


@pytest.mark.usefixtures("without_tree")
def test_off_the_cpu_a_run_has_few_shapes(tmp_path):
    trainer = trainer_of(tmp_path, {"dataset_config": "base10_mul_stream", "max_steps": 200})
    batches = map(replace(trainer.collate, few_shapes=True), map(trainer.plan.rows, range(200)))
    shapes = {(batch["input_ids"].shape, batch["wanted"].shape) for batch in batches}
    assert len({inputs for inputs, _ in shapes}) <= 3 and len(shapes) <= 6


@pytest.mark.usefixtures("without_tree")
@pytest.mark.parametrize("case", STEPS)
def test_a_step_never_reads_a_value_back_from_its_device(tmp_path, monkeypatch, case):
    """A `meta` tensor has a shape and no values, so whatever would wait for a GPU raises here."""
    # Transformers itself asks whether rows are packed, and in GPT-2 whether they are padded.
    monkeypatch.setattr(PreTrainedModel, "warn_if_padding_and_no_attention_mask", lambda *_: None)
    monkeypatch.setattr(masking_utils, "find_packed_sequence_indices", lambda positions: (positions == 0).cumsum(-1))
    trainer, meta = trainer_of(tmp_path, {"dataset_config": "base10_mul_2p7"} | STEPS[case]), torch.device("meta")
    model = trainer.model.to(meta)
    batch = replace(trainer.collate, device=meta, few_shapes=True)(trainer.plan.rows(0))
    trainer.compute_loss(model, batch | {"weight": 1.0}).backward()
    assert all(parameter.grad.is_meta for parameter in model.parameters())
