"""Read a problem's operands and operation from its text, in symbols or in plain English.

A wrong reading would give a wrong truth, so every word must be accounted for: "half of 12 plus 4" is not read.
"""

import re
from functools import lru_cache

from numeral_arith.dataset_builder.tasks.catalog import OPERATIONS, symbol_of
from numeral_arith.errors import unknown
from numeral_arith.tables.numbers import MINUS, read_stated

# The wording of `probe`, by scenario and operation.
QUESTIONS = {
    "direct": {name: f"What is {{a}} {symbol_of(name)} {{b}}?" for name in OPERATIONS},
    "word": {
        "add": "A library has {a} books and buys {b} more. How many books does it have now?",
        "sub": "A shop takes in {a} dollars and spends {b} dollars. What is its profit in dollars?",
        "mul": "A warehouse has {a} boxes with {b} pens in each. How many pens does it have?",
    },
    "variant": {
        "add": "After {b} fans left a stadium, {a} were still inside. How many were inside at first?",
        "sub": "A balloon at {b} metres moves to {a} metres. By how many metres has its height changed?",
        "mul": "Some coins were shared equally among {a} people, and each got {b}. How many coins were there?",
    },
}
_SPELLINGS = {
    **{spelling: name for name, one in OPERATIONS.items() for spelling in (name, one.noun, symbol_of(name))},
    **dict.fromkeys(("plus", "sum"), "add"),
    **dict.fromkeys(("minus", "subtract", "difference", "\u2212"), "sub"),
    **dict.fromkeys(("times", "multiply", "mult", "product", "x", "\u00d7"), "mul"),
}

_NUMBER = r"\d++(?:[,_' \u00a0\u202f]\d++)*+"
_TWO_NUMBERS = re.compile(rf"(\D*+)({_NUMBER})(\D++)({_NUMBER})(\D*+)")
_CHAT_TOKEN = re.compile(r"<[|\uff5c][^<>\n]{1,80}+>|</?s>|\[/?INST\]")
_LAST_QUESTION = re.compile(r"(?:^|\n)(?:Q|Question): ")
# In a wording, this stands for each number's digits.
_DIGITS = "\0"
_FORMS = {
    "add": (r"{a} ?(?:\+|plus|added to) ?{b}", "sum of {a} and {b}", "add {a} (?:and|to) {b}"),
    "sub": ("{a} ?(?:-|minus|take away) ?{b}", "subtract {b} from {a}", "{b} subtracted from {a}"),
    "mul": (
        r"{a} ?(?:[*x\u00d7\u00b7]|\\times|\\cdot|times|multiplied by) ?{b}",
        "product of {a} and {b}",
        "multiply {a} (?:by|and|with) {b}",
    ),
}
_FILLER = (
    r"(?:[\s,=$\"]|\\[()\[\]]|\b(?:what's|what|is|the|how much|does|do you get (?:if|when) you|please|calculate|compute"
    r"|evaluate|solve|find|work out|value of|result of|answer to|equals?|equal to|together|following|this|problem"
    r"|q|a|question|user|assistant)\b)*"
)
_INSTRUCTION = re.compile(r"\b(?:answers?|reply|respond|steps?|explain|explanation|assistant|only)\b")


def _operand(name: str) -> str:
    return rf"\(?(?P<{name}>-|negative |)\+?{_DIGITS}\)?"


_PATTERNS = [
    (operation, re.compile(_FILLER + form.format(a=_operand("a"), b=_operand("b")) + _FILLER))
    for operation, forms in _FORMS.items()
    for form in forms
]
_STORIES = {
    question.format(a=_DIGITS, b=_DIGITS).casefold(): (operation, question.index("{b}") < question.index("{a}"))
    for scenario in ("word", "variant")
    for operation, question in QUESTIONS[scenario].items()
}


def operation_spelt(text: str) -> str | None:
    return _SPELLINGS.get(text.strip().removeprefix("'").casefold())


def operation_named(text: str) -> str:
    if (name := operation_spelt(text)) is None:
        raise unknown("operation", text, OPERATIONS)
    return name


def read_problem(text: str) -> tuple[str, str, str] | None:
    """The first operand, the second and the operation.

    >>> read_problem("23+(-5)="), read_problem("Subtract 5 from 1,200. Reply briefly."), read_problem("Halve 4 + 8")
    (('23', '-5', 'add'), ('1200', '5', 'sub'), None)
    """
    match = _TWO_NUMBERS.fullmatch(text) or _TWO_NUMBERS.fullmatch(_LAST_QUESTION.split(text)[-1])
    reading = match and _read_wording(_DIGITS.join(match.group(1, 3, 5)))
    if not (match and reading):
        return None
    operation, swapped, a_negative, b_negative = reading
    a, b = match.group(4, 2) if swapped else match.group(2, 4)
    left, right = read_stated("-" * a_negative + a), read_stated("-" * b_negative + b)
    return (left, right, operation) if left and right else None


@lru_cache(maxsize=256)
def _read_wording(wording: str) -> tuple[str, bool, bool, bool] | None:
    """The operation, whether the second operand comes first, and whether each is negative. Files repeat wordings."""
    wording = re.sub(f"[{MINUS}]", "-", _CHAT_TOKEN.sub("\n", wording)).casefold()
    for story, (operation, swapped) in _STORIES.items():
        if story in wording and _only_instructions(wording.replace(story, "\n")):
            return operation, swapped, False, False
    for sentence in _sentences(wording):
        if sentence.count(_DIGITS) == 2:
            for operation, pattern in _PATTERNS:
                if (match := pattern.fullmatch(sentence)) and _only_instructions(wording):
                    return operation, match.start("b") < match.start("a"), bool(match["a"]), bool(match["b"])
    return None


def _sentences(wording: str) -> list[str]:
    return [" ".join(sentence.split()) for sentence in re.split(rf"[?:\n]|[.!](?!{_DIGITS})", wording)]


def _only_instructions(wording: str) -> bool:
    """Whether the sentences without a number leave the problem as it is."""
    others = (sentence for sentence in _sentences(wording) if _DIGITS not in sentence)
    return all(_INSTRUCTION.search(sentence) or re.fullmatch(_FILLER, sentence) for sentence in others)
