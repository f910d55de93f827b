import copy
import re
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

import numeral_arith
from numeral_arith.trainer_scripts.fast.window_steps import WindowSteps
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.evaluation import problems_of_length
from numeral_arith.trainer_scripts.models.positions.catalog import alphabet_of
from numeral_arith.trainer_scripts.models.positions.layout import Alphabet, Layout
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.sources import resolve
from numeral_arith.trainer_scripts.training.arguments import training_arguments
from numeral_arith.trainer_scripts.training.trainer import ArithmeticTrainer
from tests.helpers import (
    QUICK,
    ROOT,
    KeepGradients,
    model_source,
    partly_slow,
    plain_loss,
    python,
    random_model,
    read_csv,
)

BY_PLACE = ("abacus", "coupled", "place_bias", "pooled_bias", "window", "local")
SCHEMES = ("none", "learned", "rotary", *BY_PLACE)
CORPORA = [
    {"task": "sub", "longest": 7, "base": 100},
    {"task": "mul", "longest": 3, "scratchpad": True},
    {"task": "sum3", "longest": 5, "base": 1000, "scratchpad": True, "reverse_operands": True},
]
SMALL = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}


def model_and_corpus(folder, positions, **values):
    corpus = resolve({"positions": positions, "scale": 4}, values).corpus()
    model = random_model("tiny-neox", corpus, folder, 200, **SMALL, scheme=positions)
    # Tables that start at zero would hide a wrong index.
    for name, parameter in model.named_parameters():
        if name.endswith("_bias"):
            torch.nn.init.normal_(parameter, std=0.1)
    return model, corpus


@pytest.mark.parametrize(
    ("positions", "values"),
    partly_slow(product(SCHEMES, CORPORA), quick=[3 * scheme + scheme % 3 for scheme in range(len(SCHEMES))]),
)
def test_packs_padding_and_both_decoders_agree(tmp_path, positions, values):
    model, corpus = model_and_corpus(tmp_path, positions, **values)
    plain, rows = copy.deepcopy(model).train(), corpus.encode(corpus.problems("train"))
    plain_loss(plain, rows).backward()
    step = {"max_steps": 1, "max_grad_norm": 0, "save_strategy": "no", "output_dir": tmp_path}
    settings, kept = resolve({"positions": positions, "scale": 4}, values, step), KeepGradients()
    ArithmeticTrainer(copy.deepcopy(model), corpus, settings, training_arguments(settings), callbacks=[kept]).train()
    gradients = {name: parameter.grad for name, parameter in plain.named_parameters()}
    torch.testing.assert_close(kept.gradients, gradients, rtol=1e-3, atol=2e-5)

    rows = rows[:4]
    fast, slow = ([ids[ids >= 0].tolist() for ids in Decoder(model, shortcuts)(rows)] for shortcuts in (True, False))
    assert fast == slow
    for ids, length, output in zip(rows.ids, rows.prompt_lengths, slow, strict=True):
        # One pass over the whole output makes the same choices, so no later token has leaked.
        logits = model.eval()(torch.tensor([[*ids[:length], *output[:-1]]]).long()).logits[0, length - 1 :]
        assert logits.argmax(dim=-1).tolist() == output


@pytest.mark.parametrize(("positions", "values"), list(product(("abacus", "coupled", "window"), CORPORA)))
def test_places_read_off_the_tokens_are_the_formats_own(positions, values):
    corpus = resolve({"positions": positions, "scale": 6}, values).corpus()
    rows = corpus.encode(corpus.problems("train"))
    ids = torch.from_numpy(rows.ids.clip(0)).long()
    layout = Layout.of(ids, torch.zeros_like(ids, dtype=torch.bool), alphabet_of(corpus.numerals))
    roles, places = corpus.numerals.layout(rows)
    assert np.array_equal(layout.place.numpy()[rows.ids >= 0], places[rows.ids >= 0])
    assert np.array_equal(layout.number.numpy()[roles >= 0], roles[roles >= 0])


@given(st.lists(st.integers(0, 6), max_size=8), st.lists(st.integers(0, 6), min_size=1, max_size=12), st.booleans())
def test_a_layout_grows_token_by_token_as_it_is_read_at_once(prompt, output, reverse_operands):
    alphabet, ids = Alphabet(3, 4, 5, 6, reverse_operands), torch.tensor([[*prompt, 4, *output]])
    whole = Layout.of(ids, torch.zeros_like(ids, dtype=torch.bool), alphabet)
    last = whole.map(lambda values: values[:, len(prompt)])
    for index in range(len(prompt) + 1, ids.shape[1]):
        last = last.following(ids[:, index], alphabet)
        assert {name: own.item() for name, own in vars(last).items()} == {
            name: own[0, index].item() for name, own in vars(whole).items()
        }


@pytest.mark.parametrize(("positions", "values"), list(product(("window", "local"), CORPORA)))
@torch.inference_mode()
def test_window_steps_give_the_plain_logits_whatever_is_written(tmp_path, positions, values):
    model, corpus = model_and_corpus(tmp_path, positions, **values)
    generator, found = torch.Generator().manual_seed(0), []
    symbols = torch.arange(corpus.numerals.numeric_ids, len(corpus.numerals.vocabulary))
    shape = (3, 70)
    noise = symbols[torch.randint(len(symbols), shape, generator=generator)]
    ids = torch.where(
        torch.rand(shape, generator=generator) < 0.2, noise, torch.randint(10, shape, generator=generator)
    )
    ids[:, 24] = corpus.numerals.id_of("=")
    ids[2, :5] = corpus.numerals.id_of("<eos>")
    expected = torch.cat([model.eval()(ids[1:2]).logits[:, 24:], model(ids[2:, 5:]).logits[:, 19:]])
    steps = WindowSteps(model, shape[1], torch.tensor([0, 0, 5]))
    with model.lm_head.register_forward_hook(lambda _, __, logits: found.append(logits[-2:])):
        steps.next_tokens(ids[:, :25])
        steps.keep(torch.tensor([1, 2]))
        for index in range(25, shape[1]):
            steps.next_tokens(ids[1:, index, None])
    torch.testing.assert_close(torch.cat(found, dim=1), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("positions", partly_slow(["window", "local"], quick=[1]))
def test_long_rows_of_unequal_lengths_get_the_tokens_of_generate(tmp_path, positions):
    model, corpus = model_and_corpus(tmp_path, positions, longest=45, scale=3)
    rows = corpus.encode(corpus.problems("train"))
    fast, slow = ([ids[ids >= 0].tolist() for ids in Decoder(model, shortcuts)(rows)] for shortcuts in (True, False))
    assert fast == slow and rows.lengths.max() > 100 and len(set(rows.prompt_lengths)) > 4


@pytest.mark.parametrize(
    ("positions", "matters"), [("window", False), ("local", False), ("place_bias", True), ("pooled_bias", True)]
)
def test_only_built_in_locality_hides_far_places(tmp_path, positions, matters):
    model, corpus = model_and_corpus(tmp_path, positions)
    rows = corpus.numerals.encode_texts(["111111111111+2=", "111119111111+2="], ["3", "3"])
    first, second = model.eval()(torch.from_numpy(rows.ids[:, :-1]).long()).logits[:, -2:]
    assert torch.allclose(first, second, atol=1e-6) != matters


@pytest.mark.parametrize(("positions", "matters"), [("place_bias", True), ("pooled_bias", False)])
def test_pooled_far_places_weigh_the_same_however_many_they_are(tmp_path, positions, matters):
    corpus = resolve({"positions": positions}).corpus()
    model = random_model("tiny-neox", corpus, tmp_path, scheme=positions, num_hidden_layers=1).eval()
    rows = (corpus.numerals.encode_texts([f"12{'7' * count}45+6="], ["1"]) for count in (2, 200))
    short, long = (model(torch.from_numpy(own.ids[:, :-2]).long()).logits[0, -1] for own in rows)
    assert torch.allclose(short, long, atol=1e-5) != matters


def test_local_attention_is_exactly_zero_but_for_a_context(tmp_path):
    model, corpus = model_and_corpus(tmp_path, "local")
    model.set_attn_implementation("eager")
    text = "987654+3=7567"
    ids = torch.tensor([list(map(corpus.numerals.id_of, text))])
    for weights in model.eval()(ids, output_attentions=True).attentions:
        for head in weights[0]:
            seen = ["".join(text[key] for key in row.nonzero()) for row in head[text.index("=") :]]
            assert seen == ["43=", "543=7", "653=5", "763=6", "873=7"]


def test_offsets_cover_the_table_in_training_alone(tmp_path):
    model, corpus = model_and_corpus(tmp_path, "abacus", scale=11)
    ids, seen = torch.from_numpy(corpus.encode(corpus.problems("train")).ids.clip(0)).long(), []
    model.scheme.places.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][:, 0]))
    model.train()(ids)
    model.eval()(ids)
    assert seen[0].bincount(minlength=128).min() >= 4 and not seen[1].any()


@pytest.mark.parametrize(
    ("positions", "base", "embedding"),
    partly_slow(
        zip(SCHEMES, (10, 100, 1000, 1000, 100, 10, 10, 100, 10), ["fourier", "digits", "table"] * 3, strict=True),
        quick=(0, 2, 4, 5, 6, 7, 8),
    ),
)
def test_a_run_opens_as_its_card_says_and_can_be_dissected(tmp_path, monkeypatch, positions, base, embedding):
    values = QUICK | {"positions": positions, "base": base, "number_embedding": embedding, "longest": 4}
    results = numeral_arith.train(**values, eval_digits="6", output_dir=tmp_path / "run")
    assert numeral_arith.evaluate(tmp_path / "run", max_eval_samples=20).items() >= results["metrics"]["test"].items()
    monkeypatch.chdir(tmp_path / "run")
    card, names = (tmp_path / "run/README.md").read_text(), {}
    exec(re.search("```python\n(.*?)```", card, re.DOTALL)[1], names)
    assert ("load_model" in card) == (positions in BY_PLACE)
    written = "".join(names["tokenizer"].convert_ids_to_tokens(names["output"]))
    assert written.startswith(RunFolder(tmp_path / "run").predictions("test")["output"][0].as_py())
    if positions in ("learned", "abacus", "window"):
        numeral_arith.dissect(".", ["12+3"], output_dir=tmp_path / "inside", max_eval_samples=10)
        assert len(read_csv(tmp_path / "inside/heads.csv")) == 8


def test_left_padding_and_beams_change_nothing():
    model = numeral_arith.load_model(ROOT / "results/add-long")
    tokenizer = AutoTokenizer.from_pretrained(ROOT / "results/add-long")
    prompts = tokenizer(["5+7=", "99999+1="], padding=True, return_tensors="pt")
    for beams in (1, 3):
        outputs = model.generate(**prompts, num_beams=beams)[:, prompts["input_ids"].shape[1] :]
        assert tokenizer.batch_decode(outputs, skip_special_tokens=True) == ["21", "000001"]
    with pytest.raises(numeral_arith.InputError, match="must end in ="):
        model.generate(**tokenizer("5+7", return_tensors="pt"))


@pytest.mark.slow(floors=True)
def test_transformers_alone_refuses_a_model_that_goes_by_place(tmp_path):
    program = f"""
from transformers import AutoModelForCausalLM
try:
    AutoModelForCausalLM.from_pretrained({str(ROOT / "results/add-long")!r})
except ValueError as error:
    print(error)
"""
    assert "numeral_arith_places" in python("-c", program, cwd=tmp_path)


def test_the_shipped_model_adds_a_thousand_digits():
    a, b = 7**1183, 3**2095
    pairs = [(a, b), (a, 12345), (98, b), (10**1000 - 1, 1), (a, 10**1000 - a)]
    answers = numeral_arith.predict(ROOT / "results/add-long", [f"{a}+{b}" for a, b in pairs])
    assert answers == [str(a + b) for a, b in pairs]


def test_a_scheme_keeps_the_shape_of_either_built_in_model(tmp_path):
    for name, positions in product(("tiny-neox", "tiny-gpt2"), ("learned", "rotary", "window")):
        own = random_model(name, "base10_add_2p5_rev", tmp_path).config
        changed = random_model(name, "base10_add_2p5_rev", tmp_path, scheme=positions).config
        assert (changed.hidden_size, changed.num_attention_heads) == (own.hidden_size, own.num_attention_heads)
        assert changed.model_type == {"learned": "gpt2", "rotary": "gpt_neox"}.get(positions, "numeral_arith_places")


def test_without_positions_one_block_cannot_tell_the_order(tmp_path):
    model = random_model("tiny-neox", "base10_add_2p5", tmp_path, scheme="none", num_hidden_layers=1)
    first, second = model.eval()(torch.tensor([[1, 2, 3, 13], [3, 1, 2, 13]])).logits[:, -1]
    torch.testing.assert_close(first, second)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"positions": "windw"}, "window"),
        ({"positions": "window", "reverse": False}, "window needs --reverse"),
        ({"positions": "abacus", "digit_rule": "right3"}, "abacus needs a --base"),
        ({"pad_operands": True, "digit_rule": "right3"}, "need a --base"),
        ({"positions": "coupled", "base": 100, "left": True}, "go by place value"),
        ({"positions": "none", "model_name_or_path": "EleutherAI/pythia-14m"}, "cannot change a pretrained"),
        ({"model_name_or_path": str(ROOT / "results/add-long"), "init": "scratch"}, "no run can start from it"),
        ({"task": "muldigit", "longest": 19}, "up to 18 digits"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, values, cause):
    with pytest.raises(numeral_arith.InputError, match=cause):
        numeral_arith.train(**QUICK | values, output_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_another_family_keeps_its_own_positions(tmp_path):
    source = {"model_name_or_path": model_source("llama", tmp_path), "init": "scratch"}
    with pytest.raises(numeral_arith.InputError, match="not a llama one"):
        numeral_arith.train(**QUICK | source, positions="window", output_dir=tmp_path / "run")


@pytest.mark.slow(floors=True)
def test_a_study_by_length_has_a_column_for_each(study):
    settings = QUICK | {"task": "muldigit", "eval_digits": "3,25"}
    rows = numeral_arith.sweep(study(settings=settings, grid={"positions": ["rotary", "window"]}), jobs=1)
    assert [(row["trained_digits"], row["exact_match_at_25_digits"]) for row in rows] == [(2, 0), (2, 0)]
    assert numeral_arith.report("runs/study").exists()


def test_a_multiplier_of_one_digit_keeps_it_at_any_length():
    corpus = resolve({"task": "muldigit"}).corpus()
    parts = [*map(corpus.problems, corpus.splits), problems_of_length(corpus, 25, None)]
    assert [set(part.digits()[1]) for part in parts] == [{1}] * 5 and set(parts[-1].digits()[0]) == {25}
