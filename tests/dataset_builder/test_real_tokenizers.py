import json
import re
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import AutoTokenizer, GPT2Config, PreTrainedTokenizerFast

import numeral_arith
from numeral_arith import InputError
from numeral_arith.analysis.pretrained.number_tokens import describe_tokenizer
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.numerals.digit_rules import rule_tokenizer
from numeral_arith.dataset_builder.numerals.tokenization import build_tokenizer
from numeral_arith.dataset_builder.own_tokenizer import with_digit_rule, with_tokenizer
from numeral_arith.dataset_builder.problems import Problems
from tests.helpers import bpe_file, partly_slow, problems_of

GPT2 = "openai-community/gpt2"
# Three of byte-level BPE, then Unigram and WordPiece.
REAL = [GPT2, "EleutherAI/pythia-14m", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-t5/t5-small"]
REAL += ["google-bert/bert-base-uncased"]
GPT4_PATTERN = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s+(?!\S)|\s+"
# Runs of one digit, and years, are the long tokens of real vocabularies.
NUMBERS = st.lists(st.sampled_from([*"0123456789", "0000", "2019", "666", "99999"]), min_size=1, max_size=9).map(
    lambda pieces: int("".join(pieces))
)


@cache
def corpus_of(task, name):
    return with_tokenizer(corpus_for(f"base10_{task}_2p5"), name)


def tokens_of(corpus, problems):
    return [[corpus.numerals.vocabulary[id_] for id_ in row if id_ >= 0] for row in corpus.encode(problems).ids]


@pytest.mark.parametrize(
    ("task", "name"), partly_slow(product(["sub", "add", "mul", "gcd"], REAL), quick=(0, 6, 12, 18, 19))
)
@given(a=NUMBERS, b=NUMBERS)
def test_a_row_is_split_as_the_real_tokenizer_splits_it(hub_tokenizer, name, task, a, b):
    real, corpus, problems = hub_tokenizer(name), corpus_of(task, name), Problems.of([(a, b)], 2)
    answer = corpus.task.answer((a, b))
    assert tokens_of(corpus, problems) == [[*real.tokenize(corpus.task.write((a, b)) + answer), "<eos>"]]
    assert corpus.numerals.read_answers(corpus.encode(problems).answers).to_pylist() == [answer]


def test_only_tokens_that_can_occur_are_kept_and_the_saved_tokenizer_agrees(hub_tokenizer, tmp_path):
    real, corpus = hub_tokenizer(GPT2), corpus_of("sub", GPT2)
    numeric = {token for token in real.get_vocab() if re.fullmatch("[0-9]+", token)}
    assert set(corpus.numerals.vocabulary) == numeric | {"-", "=", "=-", "<eos>", "<pad>", "<unk>"}
    build_tokenizer(corpus.numerals).save_pretrained(tmp_path)
    GPT2Config().save_pretrained(tmp_path)
    row = corpus.encode(problems_of((2019, 3141592))).ids[0, :-1].tolist()
    assert AutoTokenizer.from_pretrained(tmp_path)("2019-3141592=-3139573")["input_ids"] == row


def test_a_token_across_the_equals_sign_does_not_give_the_sign_away(tmp_path):
    name = str(bpe_file(tmp_path / "t.json"))
    corpus, problems = with_tokenizer(corpus_for("base10_sub_2p5"), name), problems_of((3, 5), (5, 3))
    assert tokens_of(corpus, problems) == [["3", "-", "5", "=-", "2", "<eos>"], ["5", "-", "3", "=", "2", "<eos>"]]
    assert corpus.encode(problems).prompt_lengths.tolist() == [3, 3] and corpus.example_prompt()[-1].isdigit()
    assert with_tokenizer(corpus_for("base10_add_2p5"), name).encode(problems).prompt_lengths.tolist() == [4, 4]


def test_any_split_of_the_right_digits_is_right_but_a_leading_zero_is_not(tmp_path):
    numerals = with_tokenizer(corpus_for("base10_add_2p5"), str(bpe_file(tmp_path / "t.json"))).numerals
    written = ["123 <eos>", "1 2 3 <eos>", "0 123 <eos>", "123", "12 + 3 <eos>", "<eos>"]
    outputs = np.array([([*map(numerals.id_of, text.split())] + [-1] * 4)[:4] for text in written])
    assert numerals.read_answers(outputs).to_pylist() == ["123", "123", "123", None, None, None]
    assert numerals.are_exact(outputs, outputs[[0] * 6]).tolist() == [True, True, False, False, False, False]


@pytest.mark.parametrize(
    ("rule", "config"),
    [
        (r"\p{N}", "base10_sub_2p7"),
        (r"\d", "base10_mul_2p7_3x2"),
        (r"\p{N}{1,2}", "base100_sub_2p7_left"),
        ("Left 3", "base1000_mul_2p7_left"),
        (GPT4_PATTERN, "base1000_sub_2p7_left"),
    ],
)
def test_a_rule_gives_the_rows_of_the_format_that_splits_alike(rule, config):
    built_in = corpus_for(config)
    corpus = with_digit_rule(
        corpus_for(re.sub("^base[0-9]+|_left", lambda part: "base10" * ("b" in part[0]), config)), rule
    )
    assert corpus.numerals.vocabulary == built_in.numerals.vocabulary
    assert np.array_equal(*(own.encode(own.problems("train")).ids for own in (corpus, built_in)))


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_groups_from_the_right(size):
    tokenizer = rule_tokenizer(f"right{size}")
    for length in range(1, 14):
        number = "1000207654321"[:length]
        groups = [number[max(0, end - size) : end] for end in range(length, 0, -size)][::-1]
        assert tokenizer.encode(f"{number}+{number}=").tokens == [*groups, "+", *groups, "="]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (r"\p{N}{1,3}(", "not a valid regular expression"),
        (r"\p{Nope}", "not a valid regular expression"),
        ("p{N}1", "matches nothing.*in quotes"),
        ("rihgt3", "matches nothing.*right3"),
        (r"\p{N}+", "pieces of over 4 digits"),
        (r"\p{N}{1,3}+", r"remove that \+"),
        ("right0", "1 to 4 digits"),
    ],
)
def test_a_bad_rule_gets_one_line(rule, cause):
    with pytest.raises(InputError, match=cause) as caught:
        rule_tokenizer(rule)
    assert "\n" not in str(caught.value)


def without_seven(path):
    bpe_file(path, "012345689")


def zeroes_digits(path):
    tokenizer = Tokenizer.from_file(str(bpe_file(path)))
    tokenizer.normalizer = normalizers.Replace("9", "0")
    tokenizer.save(str(path))


def whole_words(path):
    tokenizer = Tokenizer(models.WordLevel({token: id_ for id_, token in enumerate("0123456789+=?")}, "?"))
    tokenizer.save(str(path))


def bad_merge(path):
    content = json.loads(bpe_file(path).read_text())
    content["model"]["merges"].append(["q", "z"])
    path.write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (without_seven, "cannot spell '7'"),
        (zeroes_digits, "cannot spell '9': it comes back as '0'"),
        (whole_words, "cannot spell '10'"),
        (lambda path: bpe_file(path, merges=[("=", "1"), ("2", "=")]), "depends on the answer"),
        (lambda path: path.write_text(bpe_file(path).read_text()[:200]), "damaged"),
        (lambda path: path.write_text('{"a": 1}'), "damaged"),
        (lambda path: path.write_bytes(bytes(range(256))), "damaged"),
        (bad_merge, "damaged"),
        (lambda path: None, "cannot read"),
    ],
)
def test_a_tokenizer_that_cannot_serve_gets_one_line(cli, tmp_path, spoil, cause):
    spoil(tmp_path / "tokenizer.json")
    code, _, error = cli("train", "--tokenizer_name", "tokenizer.json")
    assert code == 2 and cause in error and error.count("\n") == 1 and not (tmp_path / "runs").exists()


def test_the_audit_counts_tokens_after_a_space(hub_tokenizer):
    real = hub_tokenizer(GPT2)
    audit, strings = describe_tokenizer(real), [f"{value:03}" for value in range(1000)]
    joined = sum(real.tokenize(f" {text}") in ([f"\u0120{text}"], ["\u0120", text]) for text in strings)
    assert audit["coverage"][2]["single_tokens_after_space"] == joined < audit["coverage"][2]["single_tokens"] == 777
    assert audit["number_tokens"] == sum(bool(re.fullmatch("\u0120?[0-9]+", token)) for token in real.get_vocab())


def test_grouping_from_the_right_survives_saving_and_leaves_other_text_alone(hub_tokenizer, tmp_path):
    real = hub_tokenizer(GPT2)
    numeral_arith.group_digits_from_right(real).save_pretrained(tmp_path)
    GPT2Config().save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    assert loaded.tokenize("Pay 12100200 or 2019.") == [
        "Pay",
        "\u012012",
        "100",
        "200",
        "\u0120or",
        "\u01202",
        "019",
        ".",
    ]
    text = "It's 3.14, or  120 km\n\n42<|endoftext|>"
    assert loaded(text)["input_ids"] == real(text)["input_ids"] and loaded.eos_token_id == real.eos_token_id
    assert real.tokenize("2019") == ["2019"]
    # The usual look-ahead would take hours here.
    pieces = loaded.backend_tokenizer.pre_tokenizer.pre_tokenize_str("7" * 600_001)
    assert [piece for piece, _ in pieces] == ["7"] + ["777"] * 200_000


def test_grouping_from_the_right_refuses_to_put_spaces_into_numbers(hub_tokenizer):
    spaced = Tokenizer.from_str(hub_tokenizer(GPT2).backend_tokenizer.to_str())
    spaced.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    with pytest.raises(InputError, match="add_prefix_space"):
        numeral_arith.group_digits_from_right(PreTrainedTokenizerFast(tokenizer_object=spaced))


def with_word_marks(prepend_scheme, splits_at_spaces):
    letters = "\u2581.=0123456789abcdefghijklmnopqrstuvwxyz"
    tokenizer = Tokenizer(models.Unigram([("<unk>", 0.0), *((letter, -1.0) for letter in letters)], 0))
    steps = [pre_tokenizers.WhitespaceSplit()] * splits_at_spaces
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*steps, pre_tokenizers.Metaspace(prepend_scheme=prepend_scheme)])
    tokenizer.decoder = decoders.Metaspace()
    return tokenizer


@pytest.mark.parametrize("kind", [("always", True), ("always", False), ("first", False)])
def test_grouping_from_the_right_keeps_the_spaces_of_a_tokenizer_with_word_marks(kind):
    grouped, text = numeral_arith.group_digits_from_right(with_word_marks(*kind)), "owe 7654321 or 2.71828 no.4321"
    assert grouped.decode(grouped(text)["input_ids"]) == text
    pieces = "|".join(piece for piece, _ in grouped.backend_tokenizer.pre_tokenizer.pre_tokenize_str(text))
    assert pieces.replace("\u2581", "") == "owe|7|654|321|or|2.718|28|no.4|321"


def test_grouping_from_the_right_refuses_a_tokenizer_that_loses_spaces():
    with pytest.raises(InputError, match="already loses spaces"):
        numeral_arith.group_digits_from_right(with_word_marks("first", True))


@pytest.mark.parametrize("name", REAL[:4])
def test_text_survives_grouping_from_the_right(hub_tokenizer, name):
    grouped, text = numeral_arith.group_digits_from_right(hub_tokenizer(name)), "1234 is not 98765432, or 0.123456."
    assert grouped.decode(grouped(text)["input_ids"], skip_special_tokens=True) == text


def test_a_class_that_overrides_an_edited_file_is_named(hub_tokenizer, tmp_path, caplog):
    hub_tokenizer(GPT2).save_pretrained(tmp_path)
    numeral_arith.group_digits_from_right(tmp_path).backend_tokenizer.save(str(tmp_path / "tokenizer.json"))
    with_tokenizer(corpus_for("base10_add_2p5"), str(tmp_path))
    assert "overrides how" in caplog.text
