import gzip
import json
from pathlib import Path

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

import numeral_arith
from numeral_arith import InputError
from numeral_arith.analysis.pretrained.number_vectors import digits_in_vectors, number_ids
from numeral_arith.analysis.pretrained.text_costs import text_costs
from numeral_arith.dataset_builder.numerals.tokenizer_files import open_rule_or_tokenizer

LINES = [
    "On 2024-03-15, or March 3, 1999, caf\u00e9s took $1,200.50 and 30 euros.\n",
    "Pi is 3.14159, not 1234567 or 12,000; see v1.2.3 at 10:30.\n",
]


def test_a_bare_rule_is_audited_and_costed_by_kind(cli):
    Path("text.txt").write_text("".join(LINES), "utf-8")
    found = json.loads(cli("probe", r"\p{N}{1,3}", "--corpus", "text.txt", "--json")[1])
    assert (found["tokenizer"]["summary"], found["corpus"]["tokens"]) == ("3 digits a token, from the left", None)
    assert [list(row.values()) for row in found["corpus"]["kinds"]] == [
        ["dates", 2, 13, 7, 13, 7, 7],
        ["prices", 2, 8, 4, 8, 5, 4],
        ["decimals", 1, 6, 3, 6, 4, 3],
        ["whole numbers", 2, 12, 5, 12, 7, 5],
        ["other", 2, 7, 5, 7, 5, 5],
        ["all", 9, 46, 24, 46, 28, 24],
    ]


def byte_level(merges):
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    inner = Tokenizer(models.BPE({token: number for number, token in enumerate(tokens)}, merges))
    inner.pre_tokenizer, inner.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=inner)


def test_the_whole_texts_cost_with_single_digits_is_that_of_such_a_tokenizer(tmp_path):
    (path := tmp_path / "text.jsonl").write_text("\n".join(json.dumps({"id": 7, "text": line}) for line in LINES))
    merged = byte_level([("\u0120", "1"), ("\u01201", "2"), ("0", "0"), ("\u0120", "3")])
    costs = text_costs(merged, path, is_rule=False)
    assert costs["tokens"] == sum(map(len, merged(LINES)["input_ids"])) < costs["bytes"]
    assert costs["tokens_with"]["groups_of_1"] == sum(map(len, byte_level([])(LINES)["input_ids"]))
    assert [row["tokens"] for row in costs["kinds"]] == [13, 7, 6, 9, 7, 42]


def test_a_corpus_that_is_no_text_is_refused(tmp_path):
    for name, data, cause in (
        ("text.gz", gzip.compress(b"12"), "not plain text"),
        ("empty.txt", b"", "holds no text"),
        ("rows.jsonl", b'{"story": "12"}', "no column `text`"),
    ):
        (tmp_path / name).write_bytes(data)
        with pytest.raises(InputError, match=cause):
            text_costs(byte_level([]), tmp_path / name, is_rule=False)


def test_added_tokens_that_bypass_the_rule_are_named():
    tokenizer = open_rule_or_tokenizer("right3")
    tokenizer.add_tokens(["2024", "<extra_1>"])
    tokens = numeral_arith.probe(tokenizer)["tokenizer"]
    assert tokens["bypassing_tokens"] == [
        {"token": "2024", "split": ["7", "2024", "15"], "split_without": ["7", "202", "415"]}
    ]
    assert "from the right; added tokens bypass that" in tokens["summary"]


def test_only_a_digit_that_the_vectors_hold_is_read():
    """The vectors are wider than there are tokens, so any digit could be fitted on tokens that were not held out."""
    ids = number_ids(numeral_arith.load_tokenizer("base100_add_2p5"))
    assert ids == {value: value for value in range(100)}
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=100, n_layer=0, n_head=1, n_embd=128, bos_token_id=0, eos_token_id=0))
    model.transformer.wte.weight.data[:, :10] = torch.eye(10)[torch.arange(100) % 10]
    units, tens = digits_in_vectors(model, ids)
    assert units["accuracy"] == 1 and max(tens["accuracy"], tens["shuffled"], units["shuffled"]) < 0.2
    with pytest.raises(InputError, match="this tokenizer has 10"):
        number_ids(byte_level([]))
    with pytest.raises(InputError, match="needs a model's weights"):
        numeral_arith.probe("right3", embeddings=True)
