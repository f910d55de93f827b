"""The corpus that some settings describe. This is the one place that chooses a source and a format."""

import string
from collections.abc import Mapping, Sequence
from dataclasses import replace

from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import DataSettings, described
from numeral_arith.dataset_builder.digits import INT64_DIGITS
from numeral_arith.dataset_builder.numerals.grouped import symbols_in
from numeral_arith.dataset_builder.own_data import corpus_of_files, with_files
from numeral_arith.dataset_builder.own_tokenizer import with_digit_rule, with_tokenizer
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.sources.drawn import Drawn
from numeral_arith.dataset_builder.sources.fixed_width import FixedWidth
from numeral_arith.dataset_builder.sources.length_grid import LengthGrid
from numeral_arith.dataset_builder.sources.mixed import Mixed
from numeral_arith.dataset_builder.sources.sampled_grid import SampledGrid
from numeral_arith.dataset_builder.sources.source import GivenProblems, Source
from numeral_arith.dataset_builder.sources.table import table_splits
from numeral_arith.dataset_builder.tasks.references import reference_to
from numeral_arith.dataset_builder.tasks.task import Task
from numeral_arith.dataset_builder.tasks.user_functions import TaskName
from numeral_arith.errors import InputError

_MAX_STORED_DIGITS = 2**30
_SAMPLE_ROWS = 1024
_ASCII = string.ascii_letters + string.punctuation + " "


def corpus_for(name: str, seed: int = 0, task: TaskName | None = None) -> Corpus:
    """A config's corpus, with `task` in place of its own if there is one."""
    own = {"task": reference_to(task) if callable(task) else task} if task else {}
    return corpus_of(described(name, dataset_seed=seed, **own))


def corpus_of(
    data: DataSettings, wants_validation: bool = False, keeps_vocabulary: bool = False, prose: Sequence[str] = ()
) -> Corpus:
    """Its format can also write `prose`. This runs the user's code, if the task is theirs."""
    task = data.load_task()
    if data.content_hashes and (changed := data.changed_files(task)):
        raise InputError(f"{changed[0]} has changed since this command started; start it again")
    if task and not data.train_file:
        corpus = with_files(_of_task(data, task))
    else:
        corpus = corpus_of_files(data, task, wants_validation)
    _check(corpus)
    if data.tokenizer_name:
        return with_tokenizer(corpus, data.tokenizer_name, keeps_vocabulary, prose)
    if prose:
        symbols = symbols_in([*corpus.numerals.symbols, *prose])
        corpus = replace(corpus, numerals=replace(data.numerals, symbols=symbols, is_text=corpus.numerals.is_text))
    return with_digit_rule(corpus, data.digit_rule) if data.digit_rule else corpus


def parts_of(corpus: Corpus) -> list[Corpus]:
    """A corpus for each task of a mixture, in the mixture's format. Any other corpus is its own only part."""
    if not corpus.task.parts:
        return [corpus]
    return [replace(part, numerals=corpus.numerals) for part in _alone(corpus.config, corpus.task)]


def _alone(data: DataSettings, mixture: Task) -> list[Corpus]:
    data = replace(data, validation_file=None, test_file=None, mix_file=None)
    return [_of_task(replace(data, task=name), task) for name, task in zip(data.tasks, mixture.parts, strict=True)]


def _of_task(data: DataSettings, task: Task) -> Corpus:
    source = source_of(data, task)
    if parts := _alone(data, task) if task.parts else []:
        for part in parts:
            _check(part)
        symbols = symbols_in(symbol for part in parts for symbol in part.numerals.symbols)
        numerals = replace(data.numerals, symbols=symbols, is_text=any(part.numerals.is_text for part in parts))
        return Corpus(data, task, source, numerals, max(part.longest for part in parts))
    if not (task.draw or task.answers_in_text):
        symbols = symbols_in([task.write(["0"] * task.operand_count)])
        return Corpus(data, task, source, replace(data.numerals, symbols=symbols), data.longest)
    # A sample cannot show every character that will come, so all of ASCII has a token.
    sample = source.train(min(_SAMPLE_ROWS, source.capacity))
    texts = [_ASCII, *task.prompts(sample), *task.answers(sample).to_pylist()]
    numerals = replace(data.numerals, symbols=symbols_in(texts), is_text=True)
    return Corpus(data, task, source, numerals, sample.longest() if task.draw else data.longest)


def source_of(data: DataSettings, task: Task, given: Mapping[str, Problems] | None = None) -> Source:
    """`given` splits take the place of generated ones."""
    if data.train_file:
        return GivenProblems(given or {}, None)
    generated = _generated(data, task)
    return GivenProblems(given, generated) if given else generated


def _generated(data: DataSettings, task: Task) -> Source:
    if task.parts:
        return Mixed([(part, _generated(data, part)) for part in task.parts], data.train_rows)
    widths, seed, nomirror = data.numerals.widths, data.dataset_seed, bool(data.nomirror)
    if task.prompt is None:
        if widths or data.operands or data.scratchpad:
            raise InputError(f"{task.noun} draws its own problems, so it takes no --widths, --operands or --scratchpad")
        return Drawn(task, seed, nomirror)
    if values := data.operand_range:
        if task.by_one_digit or (0 in values and not task.takes_zero):
            raise InputError(f"not every problem with operands {data.operands} is one of {task.noun}")
        return GivenProblems(table_splits(values, task.operand_count, data.train_fraction, seed, nomirror), None)
    if task.by_one_digit and (widths or data.longest > INT64_DIGITS):
        raise InputError(f"{task.name} trains on up to {INT64_DIGITS} digits; for more, use mul with --widths")
    if widths and (task.operand_count != 2 or not task.takes_zero):
        raise InputError(f"fixed widths are for two operands that may be zero, and so not for {task.noun}")
    if widths:
        return FixedWidth(data)
    if task.operand_count == 2 and data.longest <= INT64_DIGITS:
        return LengthGrid(data.longest, seed, nomirror, task.by_one_digit)
    return SampledGrid(task.operand_count, data.longest, seed)


def _check(corpus: Corpus) -> None:
    data, rows, capacity = corpus.config, corpus.train_rows or 0, corpus.source.capacity
    if data.scratchpad and not corpus.task.steps:
        raise InputError(
            f"--scratchpad needs steps, and {corpus.task.noun} has none; mul and sum3 have, and so has a function "
            "of yours that yields them"
        )
    if rows > capacity:
        scale = capacity.bit_length() - 1
        raise InputError(
            f"config {data.name!r} is impossible: only {capacity:,} problems exist for it to train on; "
            f"try {replace(data, scale=scale).name!r} (--scale {scale})"
            + (", or --nomirror false to train on mirrors of the held-out ones too" if data.nomirror else "")
        )
    if data.log_rows and rows * corpus.prompt_size > _MAX_STORED_DIGITS:
        raise InputError(f"config {data.name!r} would not fit in memory; use fewer rows, or --scale stream")
