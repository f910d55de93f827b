import json
from collections import Counter
from pathlib import Path

import pytest
import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

import numeral_arith
from numeral_arith import InputError
from numeral_arith.analysis.pretrained import weights
from numeral_arith.analysis.pretrained.answerer import Reply
from numeral_arith.analysis.pretrained.language_model import LanguageModel
from numeral_arith.dataset_builder.assembling import corpus_for
from tests.helpers import partly_slow

SMALL = {"operation": "add", "longest": 2, "samples": 2, "max_new_tokens": 6}


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def character_model(folder, chat_template=None):
    """A random model that writes digits, line ends and its EOS, and whose own settings ask for sampling."""
    characters = ["<eos>", *"0123456789\n", *(chr(code) for code in range(32, 127) if not chr(code).isdigit())]
    inner = Tokenizer(models.WordLevel({text: index for index, text in enumerate(characters)}, "<eos>"))
    inner.pre_tokenizer, inner.decoder = pre_tokenizers.Split(Regex(r"[\s\S]"), "isolated"), decoders.Fuse()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<eos>", chat_template=chat_template)
    torch.manual_seed(0)
    shape = {"n_layer": 1, "n_head": 2, "n_embd": 16, "n_positions": 400, "initializer_range": 0.5}
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=len(characters), bos_token_id=0, eos_token_id=0, tie_word_embeddings=False, **shape)
    )
    model.lm_head.weight.data[12:] = 0
    model.generation_config.update(do_sample=True, repetition_penalty=5.0)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.eval(), tokenizer


def test_pythia_has_877_of_the_three_digit_strings(pythia):
    tokens = numeral_arith.probe(pythia, tokenizer_only=True)["tokenizer"]
    assert [own["single_tokens"] for own in tokens["coverage"][:3]] == [10, 100, 877]
    assert len(tokens["coverage"][2]["missing"]) == 123 and tokens["example"] == ["314", "159", "265", "35"]


@pytest.mark.parametrize(
    ("config", "size", "direction"),
    [
        ("base10_add_2p5", 1, "none"),
        ("base100_add_2p5", 2, "right"),
        ("base1000_add_2p5", 3, "right"),
        ("base1000_add_2p5_left", 3, "left"),
    ],
)
def test_known_tokenizers_are_described_rightly(tmp_path, config, size, direction):
    numeral_arith.load_tokenizer(config).save_pretrained(tmp_path)
    tokens = numeral_arith.probe(tmp_path, tokenizer_only=True)["tokenizer"]
    assert (tokens["group_size"], tokens["direction"]) == (size, direction)


@pytest.mark.parametrize(
    "template", [None, "{% for m in messages %}[{{ m.content }}]{% endfor %}>"], ids=["plain", "chat"]
)
def test_batched_answers_are_those_of_plain_greedy_decoding(tmp_path, template):
    model, tokenizer = character_model(tmp_path / "model", template)
    found = numeral_arith.probe(tmp_path / "model", **SMALL, shots=1, output_dir=tmp_path / "out")
    rows = lines(tmp_path / "out/answers.jsonl")
    for row in rows:
        text = "".join(f"[{turn['content']}]" for turn in row["messages"]) + ">" if template else row["prompt"]
        ids = tokenizer(text)["input_ids"]
        for _ in range(6):
            ids.append(int(model(torch.tensor([ids])).logits[0, -1].argmax()))
        written = tokenizer.decode(ids[-6:]).split("<eos>")[0].strip()
        assert row["prediction"] == (written if template else written.split("\n")[0])
    assert len({row["prediction"] for row in rows}) > 5
    assert {label: sum(own["outcomes"].values()) for label, own in found["scores"]["groups"].items()} == {
        "direct": 8,
        "word": 8,
        "variant": 8,
    }
    assert found["scores"]["outcomes"]["cut_off"] == sum(row["cut_off"] for row in rows) == 24 - found["scores"]["rows"]
    assert "one digit a token" in Path(found["page"]).read_text()


def test_a_broken_probe_resumes_and_other_settings_are_refused(no_figures, tmp_path, monkeypatch):
    character_model(tmp_path / "model")
    options, asked, answer = (
        SMALL | {"scenario": "direct", "batch_size": 3, "output_dir": tmp_path / "out"},
        [],
        LanguageModel._replies,
    )

    def fail_once(self, rows):
        asked.append(len(rows))
        if len(asked) == 2:
            raise KeyboardInterrupt
        return answer(self, rows)

    monkeypatch.setattr(LanguageModel, "_replies", fail_once)
    with pytest.raises(KeyboardInterrupt):
        numeral_arith.probe(tmp_path / "model", **options)
    numeral_arith.probe(tmp_path / "model", **options)
    assert len(lines(tmp_path / "out/answers.jsonl")) == 8 and asked == [3, 3, 3, 2]
    with pytest.raises(InputError, match="shots was 0"):
        numeral_arith.probe(tmp_path / "model", **options, shots=1)


@pytest.mark.parametrize("operation", ["add", "sub", "mul"])
def test_exported_questions_come_back_through_score(cli, operation):
    command = (
        "probe",
        "--export",
        "q.jsonl",
        "--task",
        operation,
        "--longest",
        4,
        "--shots",
        3,
        "--separator",
        ",",
    )
    assert cli(*command)[0] == 0
    rows = lines("q.jsonl")
    assert (
        set(Counter((row["scenario"], len(row["a"]), len(row["b"])) for row in rows).values()) == {10}
        and len(rows) == 480
    )
    for row in rows:
        *shots, question = (turn["content"] for turn in row["messages"])
        assert len(shots) == 6 and question not in shots and f"{int(row['a']):,}" in question
        assert row["prompt"].endswith("\nA:") and row["prompt"].count("Q: ") == 4
        row["prediction"] = f"It is {int(row['reference']) + (row['scenario'] == 'word'):,}."
    Path("q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    groups = json.loads(cli("score", "q.jsonl", "--group-by", "scenario", "--json")[1])["groups"]
    assert [own["exact_match_accuracy"] for own in groups.values()] == [1, 0, 1]
    assert "may hold answers" in cli(*command)[2]


def test_a_models_config_cannot_choose_a_kernel_and_missing_weights_are_refused(tmp_path):
    character_model(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"attn_implementation": "a-kernel"}))
    numeral_arith.probe(tmp_path, **SMALL, output_dir=tmp_path / "out")
    assert len(lines(tmp_path / "out/answers.jsonl")) == 24
    (tmp_path / "config.json").write_text(json.dumps(config | {"n_layer": 2}))
    with pytest.raises(InputError, match=r"lack transformer\.h\.1"):
        numeral_arith.probe(tmp_path, **SMALL, output_dir=tmp_path / "other")


@pytest.mark.parametrize(
    ("ending", "written", "outcome"),
    [
        ("{% if enable_thinking is false %}!{% endif %}", {"!": "3<eos>", "?": "<think>3"}, ("3", "wrong")),
        ("<think>", {">": "3"}, (None, "cut_off")),
        ("<think>", {">": "1</think>3<eos>"}, ("3", "wrong")),
        ("", {"?": "<think>3<eos>"}, (None, "no_number")),
    ],
    ids=["asked not to think", "cut off", "finishes its thought", "thinks unasked"],
)
def test_a_thought_is_never_scored(no_figures, tmp_path, monkeypatch, ending, written, outcome):
    model, tokenizer = character_model(tmp_path, "?" + ending)
    tokenizer.add_special_tokens({"additional_special_tokens": ["<think>", "</think>"]})
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)

    def generate(_, input_ids, **__):
        reply = tokenizer(written[tokenizer.decode(input_ids[0])[-1]], return_tensors="pt")["input_ids"]
        return torch.cat([input_ids, reply.expand(len(input_ids), -1)], dim=1)

    monkeypatch.setattr(GPT2LMHeadModel, "generate", generate)
    scores = numeral_arith.probe(tmp_path, **SMALL, output_dir=tmp_path / "out")["scores"]
    assert {(row["prediction"], row["outcome"]) for row in scores["wrong_examples"]} == {outcome}


def test_a_tokenizer_json_is_audited_by_itself(cli):
    numeral_arith.load_tokenizer("base1000_add_2p13").backend_tokenizer.save("mine.json")
    assert numeral_arith.probe("mine.json", tokenizer_only=True)["tokenizer"]["example"] == ["31", "415", "926", "535"]
    assert "3 digits a token, from the right" in cli("probe", "mine.json")[1]


@pytest.mark.parametrize("change", partly_slow(["weights", "prompts", "config", "decoding", "dtype"], quick=[0]))
def test_answers_are_kept_only_for_what_made_them(no_figures, tmp_path, monkeypatch, change):
    monkeypatch.chdir(tmp_path)
    model, tokenizer = character_model("model", "{{ messages[0].content }}")
    options = SMALL | {"scenario": "direct", "device": "cpu"}
    first = numeral_arith.probe("model", **options).folder
    model.save_pretrained("model")
    assert numeral_arith.probe("model", **options).folder == first
    if change == "weights":
        model.lm_head.weight.data *= -1
    elif change == "prompts":
        tokenizer.chat_template += "!"
    elif change == "config":
        model.config.activation_function = "relu"
    elif change == "decoding":
        model.generation_config.eos_token_id = 3
    else:
        monkeypatch.setattr(weights, "load_weights", lambda *_: model.double())
    model.save_pretrained("model")
    tokenizer.save_pretrained("model")
    assert numeral_arith.probe("model", **options).folder != first
    with pytest.raises(InputError, match=f"{change} was"):
        numeral_arith.probe("model", **options, output_dir=first)


def test_a_seed_picks_among_the_test_problems(tmp_path):
    corpus = corpus_for("base10_mul_2p5_d3")
    held_out, picks = set(corpus.problems("test").rows()), []
    for seed in (0, 1, 100):
        numeral_arith.probe(export=tmp_path / f"{seed}.jsonl", longest=3, seed=seed, scenario="word")
        picks.append(frozenset((int(row["a"]), int(row["b"])) for row in lines(tmp_path / f"{seed}.jsonl")))
    assert len(set(picks)) == 3 and all(len(own) == 90 and own <= held_out for own in picks)


def test_an_unknown_device_is_refused(cli):
    character_model("model")
    code, _, errors = cli("probe", "model", "--device", "abacus")
    assert code == 2 and "unknown device" in errors


def test_a_files_answers_may_be_of_any_kind(tmp_path, monkeypatch, no_figures):
    character_model(tmp_path / "model")
    (tmp_path / "own.csv").write_text("prompt,answer\nFactor 12,2 2 3\nReduce 10/12,5/6\nIs 7 odd?,True\n")
    replies = [Reply(text) for text in ("223", "It is 5/6.", "Yes.")]
    monkeypatch.setattr(LanguageModel, "_replies", lambda self, rows: replies)
    found = numeral_arith.probe(tmp_path / "model", test_file=tmp_path / "own.csv", output_dir=tmp_path / "out")
    assert [row["reference"] for row in lines(tmp_path / "out/answers.jsonl")] == ["2 2 3", "5/6", "True"]
    assert (found["scores"]["outcomes"]["right"], found["scores"]["outcomes"]["wrong"]) == (2, 1)
