"""A fast tokenizer for each numeral format. All its behaviour is in `tokenizer.json`, so it needs no code of ours.

A number that is followed by an operator or `=` is an operand; so is, if there are further symbols, any before the `=`.
Any other number is an answer.
"""

from dataclasses import replace

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from numeral_arith.dataset_builder.assembling import corpus_for
from numeral_arith.dataset_builder.description import described
from numeral_arith.dataset_builder.numerals.grouped import NumeralFormat
from numeral_arith.dataset_builder.numerals.numerals import EOS, PAD, UNKNOWN, Numerals
from numeral_arith.dataset_builder.numerals.real_tokenizer import OUR_SPECIAL, TokenizerNumerals
from numeral_arith.dataset_builder.tasks.task import SPACE
from numeral_arith.dataset_builder.tasks.user_functions import TaskName

_IN_OPERAND = r"(?=[0-9]*\s*[-+*=])"


def build_tokenizer(numerals: Numerals) -> PreTrainedTokenizerFast:
    """The tokenizer that gives the same ids as `Corpus.encode`. It adds no EOS by itself.

    >>> tokenizer = build_tokenizer(NumeralFormat(1000))
    >>> tokenizer("31415926535")["input_ids"]
    [31, 415, 926, 535]
    >>> tokenizer.decode([100, 4])
    '100004'
    """
    if isinstance(numerals, TokenizerNumerals):
        backend, special = numerals.tokenizer, numerals.special
    else:
        assert isinstance(numerals, NumeralFormat)
        backend, special = _grouping(numerals), OUR_SPECIAL
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        eos_token=special[EOS],
        pad_token=special[PAD],
        unk_token=special.get(UNKNOWN),
        padding_side="left",
        model_input_names=["input_ids", "attention_mask"],
    )


def _grouping(numerals: NumeralFormat) -> Tokenizer:
    size = numerals.token_digits
    in_operand = "(?=[^=]*=)" if numerals.symbols else _IN_OPERAND
    group = f"[0-9]{{1,{size}}}"
    whole_groups_follow = f"(?:[0-9]{{{size}}})*(?![0-9])"
    backend = Tokenizer(models.WordLevel({text: id_ for id_, text in enumerate(numerals.vocabulary)}, UNKNOWN))
    steps: list[decoders.Decoder] = [decoders.Fuse()]
    changes = [normalizers.Replace(Regex(r"(?<=[0-9])\s+(?=[0-9])"), SPACE)] if SPACE in numerals.symbols else []

    if not numerals.left and size > 1:
        # Pad each number to whole groups. Splitting from the left then groups from the right.
        changes += [
            normalizers.Replace(Regex(f"(?<![0-9])(?=[0-9]{{{short}}}{whole_groups_follow})"), "0" * (size - short))
            for short in range(1, size)
        ]
        # Decoding takes that padding off again, except where `NumeralFormat.texts` keeps it.
        keeps_operands = numerals.reverse_operands or numerals.pad_operands
        if numerals.widths is None and numerals.is_decimal and not (keeps_operands and numerals.reverse):
            where = in_operand if numerals.reverse else f"(?!{in_operand})" if keeps_operands else ""
            steps.append(decoders.Replace(Regex(f"(?<![0-9])0+(?=[0-9]){where}"), ""))
    if numerals.left and numerals.reverse:
        # Reversal puts an answer's short group first.
        group = f"{group}{in_operand}|{group}(?={whole_groups_follow})"

    if changes:
        backend.normalizer = normalizers.Sequence(changes)
    splits = [pre_tokenizers.Split(Regex(f"{group}|[^0-9]"), "isolated")]
    drops_spaces = [] if " " in numerals.symbols else [pre_tokenizers.WhitespaceSplit()]
    backend.pre_tokenizer = pre_tokenizers.Sequence([*splits, *drops_spaces])
    backend.decoder = decoders.Sequence(steps)
    return backend


def load_tokenizer(config: str, *, task: TaskName | None = None) -> PreTrainedTokenizerFast:
    """The tokenizer of a config, such as `base1000_mul_2p19`. It is made on the spot, without a download.

    >>> load_tokenizer("base1000_mul_2p19")("1234*5=")["input_ids"]
    [1, 234, 1002, 5, 1003]
    """
    data = described(config)
    return build_tokenizer(
        corpus_for(config if data.operands else replace(data, scale="stream").name, task=task).numerals
    )
