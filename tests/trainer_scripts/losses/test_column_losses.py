import copy

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import numeral_arith
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.trainer_scripts.losses.columns import ColumnLosses
from numeral_arith.trainer_scripts.losses.written import Written
from numeral_arith.trainer_scripts.models.families import blocks
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from numeral_arith.trainer_scripts.training.trainer import ArithmeticTrainer
from tests.helpers import QUICK, plain_loss, problems_of, random_model

CONFIG = "base10_mul_2p5_2x2_rev"


def loss_of(losses, states, rows):
    targets = torch.from_numpy(rows.ids[rows.is_answer])
    return losses(Written(torch.zeros(len(targets), 1), targets, states), rows)


@pytest.mark.parametrize("setting", ["running_sum_loss", "column_loss", "residue_loss"])
def test_the_true_intermediate_values_cost_nothing(tmp_path, setting):
    """47 x 93 has the digit products 21 | 63, 12 | 36: column sums 21, 75, 36, 0 and running sums 21, 77, 43, 4."""
    corpus, model = corpus_for(CONFIG), random_model("tiny-gpt2", CONFIG, tmp_path)
    losses = ColumnLosses(model, (2, 2), resolve({"dataset_config": CONFIG, setting: 1}).multiplication)
    truths = {
        "running": torch.tensor([21, 77, 43, 4]) / 40,
        "sum": torch.tensor([21, 75, 36, 0]) / 40,
        "digit": 50 * torch.eye(10)[[1, 5, 6, 0]],
        "products": 50 * torch.eye(10)[[1, 0, 3, 2, 0, 6, 0, 0]],
        "products_mod_5": 50 * torch.eye(5)[[1, 0, 3, 2, 0, 1, 0, 0]],
        "odd_products": torch.tensor([1, 1, 0, 0]) / 4,
        "rough_sum": torch.tensor([21, 75, 36, 0]) / 40,
        "total_of_remainders": torch.tensor([1, -2 + 2, 1, 0]) / 4,
        "carry": torch.tensor([0, 2, 7, 4]) / 4,
        "sum_mod_5": 50 * torch.eye(5)[[1, 0, 1, 0]],
        "sum_mod_2": 50 * torch.eye(2)[[1, 1, 0, 0]],
        "carry_mod_10": 50 * torch.eye(10)[[0, 2, 7, 4]],
    }
    for name in losses.heads:
        losses.heads[name] = nn.Identity()
        losses.heads[name].register_forward_hook(lambda *_, name=name: truths[name].view(1, 4, -1))

    def loss(a, b):
        rows = corpus.encode(problems_of((a, b)))
        return loss_of(losses, dict.fromkeys(losses.layers, torch.zeros(5, 1)), rows).item()

    assert loss(47, 93) == pytest.approx(0, abs=1e-6) and loss(47, 39) > 0.1


def test_no_loss_reduces_where_cuda_cannot_do_so_deterministically(tmp_path):
    """On CUDA, `nll_loss2d` raises under `--full_determinism` unless its reduction is 0, which is none."""
    reductions = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function is torch.ops.aten.nll_loss2d_forward.default:
                reductions.append(args[3])
            return function(*args, **kwargs or {})

    with Watch():
        numeral_arith.train(**QUICK | {"dataset_config": CONFIG, "max_steps": 1}, column_loss=1, output_dir=tmp_path)
    assert reductions == [0, 0]


@pytest.mark.parametrize("family", ["tiny-gpt2", "tiny-neox"])
@pytest.mark.parametrize("options", [{}, {"shortcuts": False}, {"gradient_accumulation_steps": 40}])
def test_each_head_reads_the_position_that_writes_its_place(tmp_path, family, options):
    """In `47*86=2404`, the units are written at `=`, which is position 5."""
    corpus, model = corpus_for(CONFIG), random_model(family, CONFIG, tmp_path, num_hidden_layers=3)
    values = {"dataset_config": CONFIG, "column_loss": 1, "running_sum_loss": 1, "residue_loss": 1}
    settings = resolve(values, {"max_steps": 1, "output_dir": tmp_path}, options)
    trainer = ArithmeticTrainer(model, corpus, settings, training_arguments(settings))
    plain, rows = copy.deepcopy(model), corpus.encode(corpus.problems("train"))
    answer_loss, ids, states = plain_loss(plain, rows), torch.from_numpy(rows.ids).long(), {}
    for layer, block in enumerate(blocks(plain)):
        block.register_forward_hook(lambda _, __, out, layer=layer: states.update({layer: out[:, 5:10].flatten(0, 1)}))
    plain(ids)
    expected = answer_loss + loss_of(plain.column_losses, states, rows)
    assert trainer.train().training_loss == pytest.approx(expected.item(), rel=1e-5)


def test_a_row_s_first_state_is_read_for_the_units_and_its_last_for_nothing(tmp_path):
    corpus, model = corpus_for(CONFIG), random_model("tiny-gpt2", CONFIG, tmp_path)
    settings = resolve({"dataset_config": CONFIG, "running_sum_loss": 1}).multiplication
    losses = ColumnLosses(model, (2, 2), settings)
    losses.heads["running"] = nn.Identity()
    states = dict.fromkeys(range(3), torch.tensor([42, 84, 40, 4, 9]).view(5, 1) / 40)
    assert loss_of(losses, states, corpus.encode(problems_of((47, 86)))).item() == pytest.approx(0, abs=1e-6)
