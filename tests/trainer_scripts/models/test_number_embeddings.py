import copy
import shutil

import pytest
import torch

import numeral_arith
from numeral_arith import InputError
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.trainer_scripts.losses.number_tokens import NumberTokenLoss
from numeral_arith.trainer_scripts.losses.written import Written
from numeral_arith.trainer_scripts.models.number_embeddings import fold, tie_to_features
from numeral_arith.trainer_scripts.models.number_features import number_features
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from numeral_arith.trainer_scripts.training.trainer import ArithmeticTrainer
from tests.helpers import QUICK, KeepGradients, generated, model_source, plain_loss, random_model, weights

BASE_1000 = QUICK | {"base": 1000, "longest": 5}


def rank_of(rows):
    return int(torch.linalg.matrix_rank(rows.double(), rtol=1e-5))


@pytest.mark.parametrize("kind", ["fourier", "digits"])
def test_no_two_tokens_share_their_features(kind):
    tokens = ["+", "7", "07", "007", "\u01207", "##7", "70", "0", "00", "1" + "0" * 30, "2" + "0" * 30, "7th"]
    ids, features = number_features(tokens, kind)
    assert ids.tolist() == list(range(1, 11)) and torch.pdist(features).min() > 0.5


@pytest.mark.parametrize("family", ["tiny-neox", "tiny-gpt2", "gemma2"])
def test_folding_changes_no_logit_and_leaves_a_stock_model(tmp_path, family):
    corpus = corpus_for("base100_add_2p5")
    model, ids = random_model(family, corpus, tmp_path).eval(), torch.tensor([[3, 99, 100, 41]])
    names = set(model.state_dict())
    tie_to_features(model, corpus.numerals.vocabulary, "fourier")
    before = model(ids).logits
    fold(model)
    assert torch.equal(model(ids).logits, before) and set(model.state_dict()) == names


@pytest.mark.parametrize(("family", "kind", "rank"), [("tiny-neox", "fourier", 7), ("gemma2", "digits", 28)])
def test_trained_rows_are_a_map_of_the_features_and_resuming_is_exact(tmp_path, family, kind, rank):
    settings = BASE_1000 | {"model_name_or_path": model_source(family, tmp_path), "init": "scratch", "hidden_size": 32}
    settings |= {"number_embedding": kind, "save_steps": 3, "keep_checkpoints": True, "max_eval_samples": 4}
    numeral_arith.train(**settings, output_dir=tmp_path / "run")
    whole = weights(tmp_path / "run")
    assert [rank_of(table[:1000]) for table in whole.values() if len(table) == 1007] == [rank, rank]
    (tmp_path / "run/results.json").unlink()
    shutil.rmtree(tmp_path / "run/checkpoint-6")
    numeral_arith.train(**settings, output_dir=tmp_path / "run")
    torch.testing.assert_close(weights(tmp_path / "run"), whole, rtol=0, atol=0)


def test_stock_generate_agrees_with_predict(tmp_path):
    numeral_arith.train(**BASE_1000 | {"max_steps": 40}, number_embedding="fourier", output_dir=tmp_path)
    problems = ["12345+678", "5+6", "999+1"]
    assert [generated(tmp_path, f"{text}=") for text in problems] == [
        f"{answer}<eos>" for answer in numeral_arith.predict(tmp_path, problems)
    ]


def test_as_a_start_only_the_rows_then_train_freely(tmp_path):
    settings = BASE_1000 | {"number_embedding": "fourier", "number_embedding_init_only": True}
    for rate in (0, 0.01):
        numeral_arith.train(**settings, learning_rate=rate, output_dir=tmp_path / str(rate))
    assert [rank_of(weights(tmp_path / rate)["embed_out.weight"][:1000]) for rate in ("0", "0.01")] == [7, 24]


def test_the_public_function_changes_a_pretrained_models_numeric_rows_alone(pythia):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model, tokenizer = AutoModelForCausalLM.from_pretrained(pythia), AutoTokenizer.from_pretrained(pythia)
    before = copy.deepcopy(model.state_dict())
    ids = numeral_arith.init_number_embeddings(model, tokenizer)
    assert {*tokenizer.convert_tokens_to_ids(["7", "\u012012", "2019"])} < set(ids)
    assert all(tokenizer.decode([id_]).strip().isdecimal() for id_ in ids)
    changed = {name: new for name, new in model.state_dict().items() if not torch.equal(new, before[name])}
    assert len(changed) == 2
    for name, new in changed.items():
        assert (new != before[name]).any(dim=1).nonzero().flatten().tolist() == ids
        assert 0.7 < new[ids].float().std() / before[name][ids].float().std() < 1.4
    with pytest.raises(InputError, match="did you mean 'fourier'"):
        numeral_arith.init_number_embeddings(model, tokenizer, "furier")


def test_the_number_token_loss_is_the_expected_distance():
    loss = NumberTokenLoss(["1", "4", "250", "<eos>"], 2.0)
    logits = torch.tensor([[0.25, 0.25, 0.5, 9.0]] * 2).log()
    outputs, rows = Written(logits, torch.tensor([0, 3]), {}), Rows.of([[1]], [[0, 3]])
    assert loss(outputs, rows).item() == pytest.approx(0.25 * 3 + 0.5 * 1.5)


@pytest.mark.parametrize("shortcuts", [True, False])
def test_the_gradients_of_maps_and_loss_are_those_of_a_plain_pass(tmp_path, shortcuts):
    own = {"number_embedding": "fourier", "number_token_loss": 0.3, "shortcuts": shortcuts, "output_dir": tmp_path}
    settings = resolve(own, {"scale": 6, "max_steps": 1, "max_grad_norm": 0, "learning_rate": 0, "save_strategy": "no"})
    corpus, kept = settings.corpus(), KeepGradients()
    model, rows = random_model("tiny-neox", corpus, tmp_path), corpus.encode(corpus.problems("train"))
    ArithmeticTrainer(model, corpus, settings, training_arguments(settings), callbacks=[kept]).train()
    logits = model(torch.from_numpy(rows.ids[:, :-1]).long().clamp(min=0)).logits[rows.is_answer[:, 1:]]
    labels = torch.from_numpy(rows.ids[rows.is_answer]).long()
    distances = (logits[:, :10].softmax(dim=1) * (torch.arange(10) - labels[:, None]).abs()).sum(dim=1)
    (plain_loss(model, rows) + 0.3 * (distances * (labels < 10)).mean()).backward()
    gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
    assert sum(name.endswith(".map") for name in gradients) == 2
    torch.testing.assert_close(kept.gradients, gradients, rtol=1e-3, atol=2e-5)
