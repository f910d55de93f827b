"""tiktoken and SentencePiece files, against their own libraries."""

import base64
import random
from pathlib import Path

import pytest
import sentencepiece
import tiktoken

import numeral_arith
from numeral_arith import InputError
from numeral_arith.analysis.comparing.candidates import Candidate
from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.numerals import converting
from numeral_arith.dataset_builder.numerals.tiktoken_files import PATTERNS
from numeral_arith.dataset_builder.numerals.tokenizer_files import open_fast_tokenizer
from numeral_arith.dataset_builder.own_tokenizer import with_tokenizer

CHANCE = random.Random(1)
TEXTS = [
    f"We've sold {CHANCE.randrange(10**7)} + {CHANCE.randrange(10**4)} = {CHANCE.randrange(99)}  in  2024 * allso. "
    for _ in range(300)
]
GROUPS = [str(value).zfill(size).encode() for size in (2, 3) for value in range(10**size)]
RANKS = {token: rank for rank, token in enumerate([*(bytes([byte]) for byte in range(256)), *GROUPS, b"  ", b" \n"])}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))


def ranks_file(name, ranks=RANKS):
    Path(name).write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items()))
    return name


def pieces_file(**options):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS),
        model_prefix="pieces",
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        vocab_size=400,
        **options,
    )
    return "pieces.model"


def assert_trains_as_split(name, encode, piece_of):
    corpus = with_tokenizer(corpus_for("base10_add_2p5_d5"), name)
    rows = corpus.encode(problems := corpus.problems("train", 20))
    for (a, b), ids, length in zip(problems.rows(), rows.ids.tolist(), rows.lengths, strict=True):
        tokens = [corpus.numerals.vocabulary[number] for number in ids[: length - 1]]
        assert tokens == list(map(piece_of, encode(f"{a}+{b}={a + b}")))


@pytest.mark.parametrize(
    ("name", "beside", "pattern", "split"),
    [
        ("tokenizer.model", None, PATTERNS["cl100k"], "123 456 7"),
        ("o200k_base.tiktoken", None, PATTERNS["o200k"], "123 456 7"),
        ("mine.tiktoken", "r50k_base", PATTERNS["gpt2"], "12 34 567"),
        ("mine.tiktoken", r"\p{N}{1,2}+|\D", r"\p{N}{1,2}+|\D", "12 34 56 7"),
    ],
    ids=["by default", "by its name", "named beside it", "written beside it"],
)
def test_a_tiktoken_file_splits_as_tiktoken_does(name, beside, pattern, split, caplog):
    if beside:
        Path("mine.pattern").write_text(beside + "\r\n")
    tokenizer = open_fast_tokenizer(ranks_file(name))
    original = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=RANKS, special_tokens={})
    texts = [*TEXTS, "caf\u00e9  \n  \nx  "]
    assert tokenizer(texts)["input_ids"] == list(map(original.encode, texts))
    assert tokenizer.tokenize("1234567") == split.split()
    assert ("holds no pattern" in caplog.text) == (name == "tokenizer.model")
    assert_trains_as_split(name, original.encode, lambda rank: original.decode([rank]))


def test_a_changed_tiktoken_file_is_read_again():
    assert open_fast_tokenizer(ranks_file("cl100k.tiktoken")).tokenize("123") == ["123"]
    fewer = {token: rank for token, rank in RANKS.items() if len(token) < 3}
    assert numeral_arith.probe(ranks_file("cl100k.tiktoken", fewer))["tokenizer"]["example"][:2] == ["3", "14"]


@pytest.mark.parametrize(
    "options",
    [
        {"model_type": "bpe"},
        {"model_type": "bpe", "split_digits": True, "byte_fallback": True, "user_defined_symbols": ["2024"]}
        | {"normalization_rule_name": "identity", "remove_extra_whitespaces": False},
        {"model_type": "unigram", "add_dummy_prefix": False},
    ],
    ids=["bpe", "single digits", "unigram"],
)
def test_a_sentencepiece_file_splits_as_sentencepiece_does(options):
    tokenizer, original = (
        open_fast_tokenizer(name := pieces_file(**options)),
        sentencepiece.SentencePieceProcessor(name),
    )
    # The order of tokens is open where two splits have one score.
    arranged = sorted if options["model_type"] == "unigram" else list
    texts = [*TEXTS, " caf\u00e9 \uff11"]
    assert list(map(arranged, tokenizer(texts)["input_ids"])) == list(map(arranged, original.encode(texts)))
    assert Candidate(name).settings == {"tokenizer_name": name}
    if arranged is list:
        assert_trains_as_split(name, original.encode, original.id_to_piece)


def test_what_cannot_be_read_exactly_is_refused(monkeypatch):
    Path("cut.model").write_bytes(
        Path(pieces_file(model_type="bpe", treat_whitespace_as_suffix=True)).read_bytes()[:99]
    )
    Path("torn.tiktoken").write_text("AA== 0\nAQ==")
    Path("digits.pattern").write_text(r"\p{N}")
    Path("open.pattern").write_text("(")
    for name, cause in {
        "pieces.model": "cannot split",
        "cut.model": "damaged",
        "torn.tiktoken": "damaged",
        ranks_file("few.tiktoken", {b"1": 0}): "each byte needs a token",
        ranks_file("digits.tiktoken"): "give the whole pattern",
        ranks_file("open.tiktoken"): "with its pattern",
        "missing.tiktoken": "cannot read",
    }.items():
        with pytest.raises(InputError, match=cause):
            open_fast_tokenizer(name)
    monkeypatch.setattr(converting, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"pip install 'numeral-arith\[tokenizers\]'"):
        open_fast_tokenizer("pieces.model")
