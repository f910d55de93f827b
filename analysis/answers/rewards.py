"""A reward for reinforcement learning. A policy learns whatever it lets through, so it is stricter than `score`."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise, zip_longest
from typing import Any

from numeral_arith.analysis.answers.other_answers import kind_of, plain, read_like
from numeral_arith.errors import InputError
from numeral_arith.replies.answer_text import AnswerReader
from numeral_arith.replies.reply_text import without_tokens
from numeral_arith.tables.numbers import MINUS, NUMBER, read_stated

_MARK = re.compile(r"(?i)\\(?:boxed|fbox)|<(?:final_)?answer>|####(?= *+\W?\d)|\banswer[*_ ]*+(?:is\b|[:=])")
_SENTENCE_END = re.compile(r"\n|[.!?]\s")
_OPERAND = rf"\(?[{MINUS}]?\d++(?:[.,]\d++)*+\)?"
_OPERATOR = rf"[+*/x\u00d7\u00b7\u00f7{MINUS}]|\\times|\\cdot|plus|minus|times|multiplied by|divided by"
# The ending is optional so that a long chain is read only once.
_CALCULATION = re.compile(
    rf"(?i)(?:(?:sum|product|difference|gcd|divisor) (?:of|between) {_OPERAND} and {_OPERAND}"
    rf"|{_OPERAND}(?: ?(?:{_OPERATOR}) ?{_OPERAND})++)(?P<ending>[$*]*+ ?(?:=|is\b|equals\b|gives\b|makes\b))?"
)
_DOUBT = re.compile(
    r"(?i)\b(?:not?|nope|never|neither|nor|none|cannot|false|wrong|incorrect|untrue|mistake|except|but|unless|than"
    r"|or|maybe|perhaps|possibly|probably|might|could|guess\w*+|doubt\w*+|unlikely|impossible|unsure"
    r"|about|around|roughly|approximately|almost|nearly|least|most|kidding)\b"
    r"|n['\u2019]t\b|!=|[?~\u2260\u2248\u2264\u2265\u00b1\u4e0d]|\\(?:neq?|not|approx|pm|[lg]eq?)\b"
    r"|(?:<|(?<![a-z])>)=? ?\d"
)


def reward(completions: Sequence[Any], answer: Sequence[Any], prompts: Sequence[Any] = (), **_: Any) -> list[float]:
    r"""1.0 for each completion that commits to its `answer`, and otherwise 0.0, as TRL's reward functions give.

    A completion is a text or a list of messages. Thoughts are dropped. From the sentence of its first mark, such as
    `\boxed{}` or "the answer is", or else from its start, it may give no other answer, and no doubt or denial.
    The numbers of a calculation, such as `12 + 23 =`, are no answers. Nor are those of a problem in any other notation
    that the completion begins by copying from its prompt, if `prompts` are given, as TRL gives them.

    >>> reward(["12 + 23 = 35", "34, 36 or 35", "It is not 35."], answer=[35, 35, 35])
    [1.0, 0.0, 0.0]
    """
    if isinstance(completions, str) or isinstance(answer, str | int) or len(completions) != len(answer):
        raise InputError("reward takes a list of completions, and a list with an answer for each")
    if len(prompts) not in (0, len(completions)):
        raise InputError("reward takes a prompt for each completion, or none")
    return [
        float(_earns(_text(own), _truth(truth), _text(prompt, "user")))
        for own, truth, prompt in zip_longest(completions, answer, prompts, fillvalue="")
    ]


def _text(completion: Any, role: str = "assistant") -> str:
    if isinstance(completion, Mapping):
        return _text(completion.get("content") or "")
    if isinstance(completion, str):
        return completion
    if not isinstance(completion, Sequence) or not all(isinstance(part, Mapping) for part in completion):
        raise InputError("a prompt or a completion is a text or a list of messages; decode token ids first")
    if messages := [part for part in completion if part.get("role") == role]:
        return _text(messages[-1])
    return "".join(part["text"] for part in completion if part.get("type") == "text")


def _truth(answer: Any) -> str:
    text = "" if answer is None or answer != answer else str(answer).strip()
    if not text:
        raise InputError("an answer is missing, so no completion could earn its reward")
    # Digits with spaces between them are a list.
    return (" " not in text and read_stated(text)) or plain(text)


def _earns(completion: str, truth: str, prompt: str) -> bool:
    reply = without_tokens(completion).strip()
    problem, _, result = reply.rpartition("=")
    is_copied = bool(problem) and "".join(problem.split()) in "".join(prompt.split())
    return _commits(reply, truth) or (is_copied and _commits(result.strip(), truth))


def _commits(reply: str, truth: str) -> bool:
    def read(text: str) -> str | None:
        return read_like(truth, text, AnswerReader())

    marks = [mark.start() for mark in _MARK.finditer(reply)]
    start = max((end.end() for end in _SENTENCE_END.finditer(reply, 0, marks[0])), default=0) if marks else 0
    claim = reply[start:]
    # "No" and "false" may be the answer itself.
    doubts = [word for word in _DOUBT.findall(claim) if word.lower() not in truth.split() and read(word) != truth]
    if doubts or read(reply) != truth:
        return False
    if kind_of(truth) != "number":
        return all(read(reply[first:last]) in (truth, None) for first, last in pairwise([*marks, len(reply)]))
    claim = _CALCULATION.sub(lambda found: " " if found["ending"] else found[0], claim)
    numbers = [number[0] + "}" * number[0].startswith(("\\", "-\\")) for number in NUMBER.finditer(claim)]
    return bool(numbers) and all(read(number) == truth for number in numbers)
