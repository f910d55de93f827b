"""Problems for a model that has been trained: written as its own were, or with a word that they are not."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from numeral_arith.dataset_builder.config_names import FILE
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.digits import MAX_DIGITS
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.forms import DIGITS, Forms
from numeral_arith.dataset_builder.tasks.task import as_prompt, without_spaces
from numeral_arith.dataset_builder.tasks.typed_problems import operands_in, parse_problems
from numeral_arith.errors import InputError, shortened

logger = logging.getLogger(__name__)

_DRAWN_ROWS = 4096
_SIGNED = re.compile("(?<![0-9])-?[0-9]+")
_TOO_LONG = re.compile(f"(?<![0-9])[0-9]{{{MAX_DIGITS + 1}}}")


def typed_problems(corpus: Corpus, texts: list[str]) -> Problems:
    """Problems to answer. Where we do not know an answer, 0 stands in for it."""
    if corpus.is_text:
        known = corpus.task.prompts(known_problems(corpus))
        forms = Forms(known)
        prompts = [_as_trained(prompt_of(text, corpus.config), forms, corpus) for text in texts]
        problems, remarks = Problems.written(prompts, ["0"] * len(texts)), new_forms(prompts, forms, known)
    else:
        problems = parse_problems(texts, corpus.task)
        zeros = replace(problems, answers=np.full(len(texts), "0", object))
        problems, remarks = corpus.task.solved(problems) if corpus.task.solve else zeros, new_operands(corpus, problems)
    for remark in remarks:
        logger.warning("%s", remark)
    return problems


def known_problems(corpus: Corpus) -> Problems:
    """Those that show how a corpus of text is written: its training rows, or else the rows that a run has kept."""
    if "train" not in corpus.given and (corpus.task.draw or corpus.task.parts):
        return corpus.source.train(min(_DRAWN_ROWS, corpus.source.capacity))
    return corpus.given.get("train") or max(corpus.given.values(), key=len, default=Problems.written([], []))


def prompt_of(text: str, data: DataSettings) -> str:
    return without_spaces(as_prompt(text)) if data.drops_spaces else as_prompt(text)


def check_prompt(prompt: str, data: DataSettings) -> None:
    """Refuse one that the format would not write as it is."""
    if data.pad_operands and re.search("(?<![0-9.])0[0-9]", prompt):
        raise InputError(f"{shortened(prompt)!r} has a leading zero, which --pad_operands would hide")
    data.numerals.rewritten(prompt)


def new_forms(prompts: Sequence[str], forms: Forms, known: Sequence[str]) -> list[str]:
    """A remark, if some prompts are unlike the `known` ones."""
    new = [prompt for prompt in prompts if prompt not in forms] if known else []
    return _remarks(new, len(prompts), f"look like {shortened(known[0])!r}") if new else []


def new_operands(corpus: Corpus, problems: Problems) -> list[str]:
    """A remark, if some operands are of a kind that the corpus never draws."""
    data, rows = corpus.config, problems.rows()
    if corpus.task.by_one_digit:
        new, rule = [row for row in rows if row[1] > 9], "have one digit in their second operand"
    elif values := data.operand_range:
        new = [row for row in rows if not all(operand in values for operand in row)]
        rule = f"have operands from {values[0]} to {values[-1]}"
    elif mask := data.mask:
        fits = re.compile(mask.replace("d", ".")).fullmatch
        new, rule = [row for row in rows if not fits(str(row[1]).zfill(len(mask)))], f"have a second operand {mask}"
    else:
        return []
    return _remarks(list(map(corpus.task.write, new)), len(rows), rule) if new else []


def _remarks(new: Sequence[str], total: int, rule: str) -> list[str]:
    others = f" (new forms: {len(new):,} of {total:,} problems)" if total > 1 else ""
    return [f"This model never saw the form of {shortened(new[0])!r}; its problems {rule}{others}"]


def _as_trained(prompt: str, forms: Forms, corpus: Corpus) -> str:
    task = corpus.task
    if _TOO_LONG.search(prompt):
        raise InputError(f"{shortened(prompt)!r} is too long: an operand has at most {MAX_DIGITS:,} digits")
    prompt = forms.respaced(prompt)
    # Operands that came from columns may be negative.
    if prompt not in forms and task.prompt not in (None, DIGITS.sub("{}", prompt), _SIGNED.sub("{}", prompt)):
        try:
            prompt = forms.respaced(task.write(operands_in(prompt, task)))
        except InputError:
            if task.name != FILE:
                raise
    check_prompt(prompt, corpus.config)
    return prompt
