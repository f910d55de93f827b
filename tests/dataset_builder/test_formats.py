"""One contract, over every operation and numeral format."""

import operator
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer, GPTNeoXConfig

from numeral_arith import InputError, load_tokenizer
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.exports import tables
from numeral_arith.dataset_builder.numerals.grouped import NumeralFormat
from tests.helpers import problems_of

EXACT = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
FORMATS = [
    f"base{base}_{{}}_2p5{widths}{left}{reverse}"
    for base, widths, left, reverse in product((10, 100, 1000), ("", "_7x5"), ("", "_left"), ("", "_rev"))
]
corpus_named = cache(corpus_for)


def operands(digits):
    """Numbers of every length, rich in the zeros and nines that break padding and carries."""
    return st.text("0001234567899", min_size=1, max_size=digits).map(int)


def row_of(name, a, b):
    return next(tables(corpus_for(name), problems_of((a, b)))).to_pylist()[0]


@pytest.fixture(scope="module", params=FORMATS)
def reloaded(request, tmp_path_factory):
    """A format, and its tokenizer as `AutoTokenizer` finds it beside a GPT-NeoX model."""
    folder = tmp_path_factory.mktemp("tokenizer")
    load_tokenizer(request.param.format("add")).save_pretrained(folder)
    GPTNeoXConfig().save_pretrained(folder)
    return request.param, AutoTokenizer.from_pretrained(folder)


@settings(max_examples=15)
@given(data=st.data())
def test_arrays_text_and_tokenizer_agree(reloaded, data):
    template, tokenizer = reloaded
    for operation, exact in EXACT.items():
        corpus = corpus_named(template.format(operation))
        widths = corpus.numerals.widths or (18, 18)
        pairs = data.draw(st.lists(st.tuples(*map(operands, widths)), min_size=1, max_size=6))
        problems = problems_of(*pairs)
        answers = [str(exact(a, b)) for a, b in pairs]
        table = next(tables(corpus, problems))
        assert table["answer"].to_pylist() == answers
        assert corpus.numerals.read_answers(corpus.encode(problems).answers).to_pylist() == answers
        for row in table.to_pylist():
            prompt, completion = (tokenizer(row[text])["input_ids"] for text in ("prompt", "completion"))
            assert row["input_ids"] == [*prompt, *completion, tokenizer.eos_token_id]
            assert row["labels"] == [-100] * len(prompt) + row["input_ids"][len(prompt) :]
            assert tokenizer(row["prompt"] + row["completion"])["input_ids"] == prompt + completion
            assert tokenizer.decode(row["input_ids"]) == row["prompt"] + row["completion"] + "<eos>"
            assert tokenizer.decode(completion) == row["completion"]


@pytest.mark.parametrize("base", [10, 100, 1000])
def test_each_value_is_its_own_id_and_the_symbols_follow(base):
    tokenizer = load_tokenizer(f"base{base}_add_2p13")
    assert tokenizer.is_fast and len(tokenizer) == base + 7
    assert tokenizer([str(value) for value in range(base)])["input_ids"] == [[value] for value in range(base)]
    assert tokenizer("+ -*=")["input_ids"] == list(range(base, base + 4))
    assert [tokenizer.eos_token_id, tokenizer.pad_token_id, tokenizer.unk_token_id] == list(range(base + 4, base + 7))
    assert tokenizer("1?")["input_ids"] == [1, tokenizer.unk_token_id]


def test_grouping_from_each_side():
    right, left = load_tokenizer("base1000_add_2p13"), load_tokenizer("base1000_add_2p13_left")
    assert right(["31415926535", "100004"])["input_ids"] == [[31, 415, 926, 535], [100, 4]]
    assert left.tokenize("31415926535") == ["314", "159", "265", "35"]
    assert len(left) == 1110 + 7 and left("1234")["input_ids"] != left("123004")["input_ids"]


@pytest.mark.parametrize(
    ("name", "a", "b", "text"),
    [
        ("base10_mul_2p5_5x1", 47134, 9, "47134*9=424206"),
        ("base10_mul_2p5_5x1_rev", 47134, 9, "47134*9=602424"),
        ("base10_mul_2p5_5x5", 55003, 80002, "55003*80002=4400350006"),
        ("base10_mul_2p5_5x5_rev", 12, 3, "00012*00003=6300000000"),
        ("base1000_mul_2p5_5x1", 47134, 9, "047134*009=424206"),
        ("base1000_add_2p5_rev", 1234499, 1, "1234499+1=500234001"),
        ("base100_sub_2p5_rev", 1, 1235, "1-1235=-3412"),
    ],
)
def test_written_rows(name, a, b, text):
    row = row_of(name, a, b)
    assert row["prompt"] + row["completion"] == text


def test_reversal_turns_tokens_not_digits():
    assert row_of("base1000_add_2p5_rev", 1234499, 1)["input_ids"][-4:-1] == [500, 234, 1]


@pytest.mark.parametrize(
    ("tokens", "number"),
    [
        ("3 5 <eos> 7", "35"),
        ("0 0 5 <eos>", "5"),
        ("- 5 <eos>", "-5"),
        ("- 0 <eos>", "0"),
        ("3 5", None),
        ("<eos> 3", None),
        ("- <eos>", None),
        ("3 - 5 <eos>", None),
        ("3 <pad> <eos>", None),
    ],
)
def test_reading_what_a_model_wrote(tokens, number):
    numerals = NumeralFormat(10)
    ids = np.array([[numerals.vocabulary.index(token) for token in tokens.split()]], np.int16)
    assert numerals.read_answers(ids).to_pylist() == [number]


def test_an_operand_wider_than_the_format_is_refused():
    with pytest.raises(InputError, match="at most 5 and 1 digits"):
        row_of("base10_mul_2p5_5x1", 5, 10)
