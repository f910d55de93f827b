"""The true answers of a table: whole numbers, or answers of any kind. A damaged whole number is never taken as text."""

import re
from collections.abc import Sequence

from numeral_arith.analysis.answers.answer_files import Batch
from numeral_arith.analysis.answers.notes import Notes
from numeral_arith.analysis.answers.other_answers import any_value, kind_of, plain
from numeral_arith.dataset_builder.tasks.wording import read_problem
from numeral_arith.errors import InputError
from numeral_arith.replies.answer_text import AMBIGUOUS, marked_text, read_reference
from numeral_arith.tables.numbers import CURRENCY, NUMBER, SCIENTIFIC, is_plain

ROUNDED = "has been rounded, as spreadsheets and floats do; keep that column as text from the start"
_WHOLE = re.compile(r"-?[0-9]++")
_SPACED = re.compile(r"\d \d")
_SPACED_DIGITS = re.compile(r"\d(?: \d)++")
_THOUSANDS_OR_DECIMAL = re.compile(rf"[^\w.]*+[1-9]\d{{0,2}}\.\d{{3}}[\s{CURRENCY}]*+")
# What a spreadsheet makes of a number or a fraction: 1,5, (65), 65-, a date, an error or a gap.
_DAMAGED = re.compile(
    rf"[-+\d.,/%\s{CURRENCY}]++(?:00:00:00|:00:00)?|\(\d[\d,.]*+\)|\d++-[a-z]{{3}}|[a-z]{{3}}-\d++"
    r"|#.*|nan|n/a|null|-?inf(?:inity)?"
)
_WORDS = re.compile(r"=|[a-z]{3} | [a-z]{3}")
_WAY_ON = "; if it is meant as it stands, pass --any_answer"


class References:
    """The first batch decides whether all are whole numbers, so that every reply is read by the same rules."""

    def __init__(self, any_answer: bool, notes: Notes) -> None:
        self._any_answer, self._notes = any_answer, notes
        self._is_first = True
        self._mostly_whole = self._mostly_numbers = self._has_decimals = False
        self.are_whole = not any_answer

    def read(self, batch: Batch) -> list[str]:
        cells, is_first, self._is_first = batch.cells["reference"], self._is_first, False
        whole = [text if is_plain(text) else read_reference(text) or "" for text in cells]
        if is_first and self.are_whole:
            self.are_whole = all(whole) and not self._are_lists_of_digits(batch)
        if self.are_whole:
            if not all(whole):
                raise self._fault(batch, whole.index(""))
            return whole
        answers = [
            number if number and not _SPACED.search(_stated(text)) else _any_answer(text)
            for text, number in zip(cells, whole, strict=True)
        ]
        if "" in answers:
            raise self._fault(batch, answers.index(""))
        if not self._any_answer:
            self._check(batch, answers, is_first)
        return answers

    def _are_lists_of_digits(self, batch: Batch) -> bool:
        """2 2 3 is a number only as the answer to a sum."""
        cells = batch.cells
        if "a" in cells or "operands" in cells or ("problem" in cells and read_problem(cells["problem"][0][-1000:])):
            return False
        spaced = [
            number
            for number, text in zip(batch.numbers, cells["reference"], strict=True)
            if " " in text and _SPACED_DIGITS.fullmatch(text)
        ]
        self._notes.count("A reference with a space between its digits is read as a list", spaced)
        return bool(spaced)

    def _check(self, batch: Batch, answers: Sequence[str], is_first: bool) -> None:
        cells = batch.cells["reference"]
        dotted = {index for index, text in enumerate(cells) if _THOUSANDS_OR_DECIMAL.fullmatch(_stated(text))}
        others = [index for index, answer in enumerate(answers) if not _WHOLE.fullmatch(answer)]
        kinds = {index: kind_of(answers[index]) for index in others}
        if is_first:
            self._mostly_whole = 2 * len(others) <= len(answers)
            self._mostly_numbers = 2 * sum(kind != "number" for kind in kinds.values()) <= len(answers)
        self._has_decimals |= any("." in answers[one] and kinds[one] == "number" for one in kinds.keys() - dotted)
        doubtful = [] if self._has_decimals else list(dotted)
        doubtful += [one for one in others if kinds[one] == "text" and (self._mostly_whole or _is_odd(answers[one]))]
        if doubtful:
            raise self._fault(batch, min(doubtful))
        # Among whole numbers any other answer is unusual, and among other numbers any text.
        unusual = others if self._mostly_whole else [index for index in others if kinds[index] == "text"]
        if self._mostly_numbers:
            kind = "whole numbers" if self._mostly_whole else "numbers"
            self._notes.count(
                f"Taken as given, though most references are {kind}", [batch.numbers[one] for one in unusual]
            )

    def _fault(self, batch: Batch, index: int) -> InputError:
        text = batch.cells["reference"][index]
        if SCIENTIFIC.fullmatch(text):
            return batch.fault("reference", index, ROUNDED)
        if not text.strip():
            return batch.fault("reference", index, "is no answer")
        marks = ", or mark it as in '#### 35'" * (len(text.split()) > 2)
        forms = "digits alone" if self.are_whole else "digits alone, a decimal like 1.5 or a list like [1, 5]"
        return batch.fault("reference", index, f"is not plainly a whole number; write it as {forms}{marks}{_WAY_ON}")


def _stated(text: str) -> str:
    """A worked solution's marked answer, or else the whole cell."""
    marked = marked_text(text)[0]
    return marked if marked and marked != AMBIGUOUS else text


def _any_answer(text: str) -> str:
    answer = plain(_stated(text))
    number = NUMBER.fullmatch(answer.strip(f" {CURRENCY}"))
    value = number and any_value(number)
    return value if value and value != AMBIGUOUS else answer


def _is_odd(text: str) -> bool:
    """Whether a text may be a number that was damaged, or that stands in a sentence."""
    in_words = re.search(r"\d", text) and _WORDS.search(text)
    return bool(in_words or SCIENTIFIC.fullmatch(text) or (len(text) > 1 and _DAMAGED.fullmatch(text)))
