"""A corpus whose numbers are split by the user's digit rule or tokenizer, which is tried out before any training."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from tokenizers import Tokenizer, decoders

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.numerals.digit_rules import rule_tokenizer
from numeral_arith.dataset_builder.numerals.numerals import EOS, PAD, UNKNOWN
from numeral_arith.dataset_builder.numerals.pruning import form_of, possible_tokens, pruned, tokens_for_prose
from numeral_arith.dataset_builder.numerals.real_tokenizer import OUR_SPECIAL, TokenizerNumerals
from numeral_arith.dataset_builder.numerals.worded import worded
from numeral_arith.dataset_builder.tasks.task import SPACE
from numeral_arith.errors import InputError, shortened

_SAMPLE_ROWS = 2048
_DIGITS = "0123456789"
# Each digit alone and after each other one, and numbers with groups of every size.
_NUMBERS = [*map(str, range(100)), *("3141592653589793"[:length] for length in range(3, 17)), "1000000", "20070"]


def with_digit_rule(corpus: Corpus, rule: str) -> Corpus:
    tokenizer = rule_tokenizer(rule, [symbol.replace(SPACE, " ") for symbol in corpus.numerals.symbols])
    return _tried(corpus, TokenizerNumerals(tokenizer, f"the digit rule '{shortened(rule)}'", OUR_SPECIAL))


def with_tokenizer(corpus: Corpus, name: str, whole: bool = False, prose: Sequence[str] = ()) -> Corpus:
    """Unless the vocabulary is to stay `whole`, it keeps only the tokens that can occur, there or in `prose`."""
    from numeral_arith.dataset_builder.numerals.tokenizer_files import open_fast_tokenizer

    opened, shown = open_fast_tokenizer(name), f"the tokenizer {name}"
    tokenizer, unknown = _steady(opened.backend_tokenizer)
    examples = ["".join(row).replace(SPACE, " ") for row in _example_rows(corpus)]
    _check_spelling(tokenizer, unknown, [*_DIGITS, *sorted(set("".join(examples)) - {" "}), *_NUMBERS], shown)
    possible = possible_tokens(tokenizer, examples) - {unknown}
    writes_equals = any(re.search("=." if corpus.numerals.is_text else "=[-0-9]", token) for token in possible)
    if not whole:
        kept = pruned(tokenizer, possible | tokens_for_prose(tokenizer, prose) - {unknown})
        return _tried(corpus, TokenizerNumerals(kept, shown, OUR_SPECIAL, writes_equals))
    if opened.eos_token is None:
        raise InputError(f"{shown} has no EOS token with which to end an answer")
    special = {EOS: opened.eos_token, PAD: opened.pad_token or opened.eos_token}
    numerals = TokenizerNumerals(tokenizer, shown, special | ({UNKNOWN: unknown} if unknown else {}), is_whole=True)
    if corpus.config.worded:
        if unknown in tokenizer.encode("What is").tokens:
            raise InputError(f"{shown} has no words; fine-tune with --base, or for a run of ours with --continue_from")
        return replace(corpus, numerals=worded(replace(numerals, is_text=corpus.numerals.is_text), opened))
    return _tried(corpus, replace(numerals, writes_equals=writes_equals))


def _steady(original: Tokenizer) -> tuple[Tokenizer, str | None]:
    """A copy that does not pad, cut or drop merges at random, and its model's token for unknown text."""
    content = json.loads(original.to_str()) | {"padding": None, "truncation": None}
    model = content["model"]
    if model.get("dropout"):
        model["dropout"] = None
    tokenizer = Tokenizer.from_str(json.dumps(content))
    # Without a decoder, the library puts a space between any two tokens.
    tokenizer.decoder = tokenizer.decoder or decoders.Fuse()
    unknown = model.get("unk_token") if model.get("unk_id") is None else tokenizer.id_to_token(model["unk_id"])
    return tokenizer, unknown if unknown and tokenizer.token_to_id(unknown) is not None else None


def _example_rows(corpus: Corpus) -> list[tuple[str, str]]:
    """Prompts and answers in each form that the corpus has. Only the first two forms get every number."""
    if corpus.is_text or corpus.numerals.is_text:
        parts = [
            *corpus.given.values(),
            *([] if corpus.config.train_file else [corpus.problems("train", _SAMPLE_ROWS)]),
        ]
        examples = (example for part in parts for example in corpus.task.examples(part))
        forms = sorted({(form_of(example.prompt), form_of(example.answer)) for example in examples})
    else:
        prompt = corpus.task.write(["0"] * corpus.task.operand_count)
        forms = [(prompt, "0"), (prompt, "-0")] if corpus.task.may_be_negative else [(prompt, "0")]
    return [
        (prompt.replace("0", number), answer.replace("0", number))
        for index, (prompt, answer) in enumerate(forms)
        for number in (_NUMBERS if index < 2 else _NUMBERS[-2:])
        if (answer, number) != ("-0", "0")
    ]


def _check_spelling(tokenizer: Tokenizer, unknown: str | None, texts: Sequence[str], shown: str) -> None:
    """BPE without a token for unknown text drops such text in silence."""
    for text in texts:
        try:
            ids = tokenizer.encode(text, add_special_tokens=False).ids
        except Exception:  # The library raises nothing narrower for text that it has no token for.
            ids = []
        if unknown in map(tokenizer.id_to_token, ids) or not (decoded := tokenizer.decode(ids).strip()):
            raise InputError(f"{shown} cannot spell {text!r}")
        if text.isdecimal() and decoded.lstrip("0") != text.lstrip("0"):
            raise InputError(f"{shown} cannot spell {text!r}: it comes back as {shortened(decoded)!r}")


def _tried(corpus: Corpus, numerals: TokenizerNumerals) -> Corpus:
    numerals = replace(
        numerals, widths=corpus.numerals.widths, symbols=corpus.numerals.symbols, is_text=corpus.numerals.is_text
    )
    prompts, answers = zip(*_example_rows(corpus), strict=True)
    read = numerals.read_answers(numerals.encode_texts(prompts, answers).answers).to_pylist()
    for prompt, answer, found in zip(prompts, answers, read, strict=True):
        if found != answer:
            raise InputError(f"{numerals.name} does not give back the answer of {shortened(prompt + answer)!r}")
    return replace(corpus, numerals=numerals)
