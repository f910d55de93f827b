import copy
import random
from dataclasses import replace

import numpy as np
import pytest
import torch

import numeral_arith
from numeral_arith.analysis.verifying import proof
from numeral_arith.analysis.verifying.proof import NotCovered, Proved, Unproved, logits_before, prove
from numeral_arith.analysis.verifying.proof_contexts import Witness, all_contexts, context_at
from numeral_arith.dataset_builder.tasks.catalog import built_in
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.settings.sources import resolve
from tests.helpers import ROOT, problems_of, random_model

SMALL = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}


@pytest.fixture(scope="module")
def shipped():
    return SavedModel.open(ROOT / "results/add-long", device="cpu")


@pytest.fixture(scope="module")
def contexts():
    return {name: all_contexts(built_in(name)) for name in ("add", "muldigit")}


@pytest.fixture
def few_contexts(monkeypatch, contexts):
    """Those of the units and a sample of the rest, for tests that need no whole proof."""
    kept = {key: own for index, (key, own) in enumerate(contexts["add"].items()) if not own.place or not index % 100}
    monkeypatch.setattr(proof, "all_contexts", lambda _: kept)


def with_model(saved, model, corpus=None):
    training = replace(saved.stored.training, corpus=corpus or saved.corpus)
    return replace(saved, decode=Decoder(model), stored=replace(saved.stored, training=training))


def untrained(shipped, folder, scheme="local", shape=None, **values):
    corpus = resolve({"positions": scheme, "scale": 4}, values).corpus()
    model = random_model("tiny-neox", corpus, folder, scheme=scheme, **SMALL | (shape or {}))
    return with_model(shipped, model.eval(), corpus)


def long_problems(name, count):
    """Zeros, nines and operands that end early are far more common here than among uniform ones."""
    chance = random.Random(0)

    def number(lengths):
        digits = chance.choice(["0123456789", "09", "0019", "45"])
        return int("".join(chance.choices(digits, k=chance.choice(lengths))))

    lengths = [1, 1, 2, 3, 4, 20, 21, 22, 40]
    return [(number(lengths), number([1] if name == "muldigit" else lengths)) for _ in range(count)]


def places_of(task, operands):
    return [Witness(operands, place) for place in range(len(task.answer(operands)) + 1)]


@pytest.mark.slow
def test_the_shipped_adder_is_proved(shipped):
    found = prove(shipped)
    assert isinstance(found, Proved) and found.contexts == 28_723 and "locality built in" in found.scope
    assert found.least_margin > 10 * found.required_margin >= 1


@pytest.mark.parametrize("name", ["add", "muldigit"])
def test_every_context_of_long_problems_is_checked(contexts, name):
    task = built_in(name)
    met = {context_at(task, own) for operands in long_problems(name, 2000) for own in places_of(task, operands)}
    assert met <= contexts[name].keys() and len(met) > len(contexts[name]) / 10


@pytest.mark.slow
@pytest.mark.parametrize(("name", "seconds"), [("add", range(130)), ("muldigit", range(10))])
def test_every_context_of_all_short_problems_is_checked(contexts, name, seconds):
    task = built_in(name)
    met = {context_at(task, own) for a in range(1100) for b in seconds for own in places_of(task, (a, b))}
    assert met <= contexts[name].keys()


@pytest.mark.parametrize(("name", "count"), [("add", 28_723), ("muldigit", 6_199)])
def test_what_is_seen_decides_the_right_token(contexts, name, count):
    assert len({context[:-1] for context in contexts[name]}) == len(contexts[name]) == count


@pytest.mark.parametrize("values", [{"task": "add"}, {"task": "muldigit"}, {"task": "add", "reverse_operands": True}])
@torch.inference_mode()
def test_the_checked_logits_are_the_models_own_on_long_problems(shipped, contexts, tmp_path, values):
    """An untrained model has learnt to ignore nothing, so anything that a context left out would show."""
    saved = untrained(shipped, tmp_path, **values)
    task, pairs = saved.corpus.task, long_problems(values["task"], 60)
    rows = saved.corpus.encode(problems_of(*pairs))
    ids = torch.from_numpy(rows.ids.clip(0)).long()
    expected = saved.model(ids).logits[:, :-1][torch.from_numpy(rows.is_answer[:, 1:])]
    witnesses = [contexts[task.name][context_at(task, own)] for pair in pairs for own in places_of(task, pair)]
    short = saved.corpus.encode(problems_of(*(own.operands for own in witnesses)))
    positions = short.prompt_lengths + [own.place for own in witnesses]
    torch.testing.assert_close(logits_before(saved.model, short, positions, torch.float32), expected)
    assert np.array_equal(short.ids[np.arange(len(short)), positions], rows.ids[rows.is_answer])


@pytest.mark.slow
def test_a_fault_in_one_rare_context_is_found_and_is_real(shipped):
    """The damage shows only in the state that writes the hundreds of 295+7."""
    model = copy.deepcopy(shipped.model)
    rows = shipped.corpus.encode(problems_of((295, 7)))
    states = []
    with model.lm_head.register_forward_pre_hook(lambda _, given: states.append(given[0][0, -1].detach())):
        model(torch.from_numpy(rows.ids[:, : rows.prompt_lengths[0] + 2]).long())

    def damage(_, given, logits):
        logits[..., 4] += 100 * ((given[0] - states[0]).abs().amax(dim=-1) < 1e-3)

    model.lm_head.register_forward_hook(damage)
    damaged = with_model(shipped, model)
    found = prove(damaged)
    assert isinstance(found, Unproved) and 0 < found.failing_contexts < 30 and found.least_margin < 0
    assert not any(damaged.table(found.suspects)["exact_match"].to_pylist())


@pytest.mark.parametrize("rival", ["7", "<eos>", "<unk>"])
def test_damaged_weights_give_counterexamples_that_predict_confirms(shipped, few_contexts, tmp_path, rival):
    model, numerals = copy.deepcopy(shipped.model), shipped.corpus.numerals
    model.lm_head.weight.data[numerals.id_of(rival)] = 1.5 * model.lm_head.weight.data[3]
    (tmp_path / "run").mkdir()
    for path in shipped.folder.path.glob("*.json"):
        (tmp_path / "run" / path.name).write_bytes(path.read_bytes())
    model.save_pretrained(tmp_path / "run")
    found = prove(SavedModel.open(tmp_path / "run"), most_suspects=5)
    assert isinstance(found, Unproved) and found.least_margin < 0 and len(found.suspects) == 5
    answers = numeral_arith.predict(tmp_path / "run", [f"{a}+{b}" for a, b in found.suspects.rows()])
    assert all(answer != str(a + b) for answer, (a, b) in zip(answers, found.suspects.rows(), strict=True))


def test_right_answers_with_a_thin_margin_are_no_proof(shipped, few_contexts):
    model = copy.deepcopy(shipped.model)
    model.lm_head.weight.data /= 1000
    found = prove(with_model(shipped, model))
    assert isinstance(found, Unproved) and 0 < found.least_margin < found.required_margin


def test_the_required_margin_grows_with_the_rounding(shipped, few_contexts):
    model = copy.deepcopy(shipped.model)
    # This moves all logits alike, and so changes no margin but for rounding.
    model.lm_head.weight.data += 9000
    found = prove(with_model(shipped, model))
    assert isinstance(found, Unproved) and found.required_margin > found.least_margin > 1


def test_logits_that_are_no_numbers_are_no_proof(shipped, few_contexts):
    model = copy.deepcopy(shipped.model)
    model.gpt_neox.final_layer_norm.eps = -1e30
    found = prove(with_model(shipped, model))
    assert isinstance(found, Unproved) and found.failing_contexts == found.contexts


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"scheme": "window"}, "not `local`"),
        ({"scheme": "rotary", "reverse": True}, "not `local`"),
        ({"shape": {"num_hidden_layers": 2}}, "2 layers"),
        ({"task": "sub"}, "its task"),
        ({"task": "mul"}, "its task"),
        ({"task": "sum3"}, "its task"),
        ({"task": "add,sub"}, "its task"),
        ({"base": 100}, "one decimal digit"),
        ({"radix": 7}, "one decimal digit"),
        ({"pad_operands": True}, "no padding"),
        ({"widths": "5x5"}, "no padding"),
    ],
)
def test_other_runs_are_not_covered(shipped, tmp_path, values, cause):
    found = prove(untrained(shipped, tmp_path, **values))
    assert isinstance(found, NotCovered) and cause in found.reason


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: setattr(model.gpt_neox.rotary_emb, "inv_freq", torch.ones(1)), "rotary"),
        (lambda model: setattr(model, "alphabet", replace(model.alphabet, reverse_operands=True)), "its config"),
        (lambda model: setattr(model.generation_config, "eos_token_id", 9), "its config"),
        (lambda model: model.scheme.reach_bias.data.fill_(torch.nan), "its weights"),
        (lambda model: model.get_input_embeddings().weight.data[10].fill_(1e30), "its weights"),
        (lambda model: model.bfloat16(), "its weights"),
    ],
)
def test_an_edited_model_is_not_covered(shipped, change, cause):
    model = copy.deepcopy(shipped.model)
    change(model)
    found = prove(with_model(shipped, model))
    assert isinstance(found, NotCovered) and cause in found.reason
