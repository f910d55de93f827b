"""What is left of a model's text without its thoughts, its special tokens, and questions other than the one asked."""

import re
from collections.abc import Collection

from numeral_arith.tables.numbers import NUMBER, value_of

_THOUGHT = r"(?:\w++:)?(?:think|thinking|thoughts?|reasoning|scratchpad)"
OPENS_THOUGHT = re.compile(
    rf"(?i)<{_THOUGHT}>|\[think\]|\u25c1think\u25b7|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|?>(?:analysis|thought)"
)
CLOSES_THOUGHT = re.compile(
    rf"(?i)</{_THOUGHT}>|\[/think\]|\u25c1/think\u25b7|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<\|channel\|>final|<channel\|>|assistantfinal"
)
SPECIAL_TOKEN = re.compile(
    r"<[|\uff5c][^<>\n]{1,80}+>|<0x[0-9A-Fa-f]{2}>|</?s>|<(?:[beo]os|pad|unk|(?:start|end)_of_turn)>"
    r"|<[A-Za-z][A-Za-z_]{0,40}+\d{1,6}+>|\[(?:/?INST|PAD|SEP|CLS|[BE]OS|UNK|(?:PAD|unused|control_)\d++)\]"
    r"|\x1b\[[0-9;]*+m"
)
_END_OF_TEXT = re.compile(
    r"</s>|<eos>|<end_of_turn>|<\|(?:endoftext|end_of_text|im_end|eot_id|end|return)\|>|<\uff5cend\u2581of\u2581sentence"
)
# A text that was decoded together with its prompt.
_USERS_TURN = re.compile(
    r"\s*+(?:<[^<>]{1,40}>\s*+){0,4}(?:(?<=>)(?:user|system)\b|<[|\uff5c](?i:user|system)|\[INST\])"
)
_MODELS_TURN = re.compile(r"(?<=>)(?:assistant|model)\b|<[|\uff5c](?i:assistant)[|\uff5c]>|\[/INST\]")
_QUESTION = re.compile(r"(?:(?<!\S)(?:Q|Question)|^[ *#]{0,6}+(?:Q|Question|Problem|User|Human)) ?\d{0,3}\**:", re.M)
_STEP = re.compile(r"(?i)\bstep \d++")


def without_thoughts(text: str) -> str:
    """A thought that never closes runs to the end, and one that the prompt opened runs from the start.

    >>> without_thoughts("a<think>b</think>c<think>d"), without_thoughts("a</think>b")
    ('a\\nc', 'b')
    """
    *closed, last = CLOSES_THOUGHT.split(text)
    kept: list[str] = []
    for part in closed:
        before, *thought = OPENS_THOUGHT.split(part, 1)
        kept = [*kept[-1:], before] if thought else []
    return "\n".join([*kept, OPENS_THOUGHT.split(last, 1)[0]])


def ends_in_a_thought(text: str) -> bool:
    return bool(OPENS_THOUGHT.search(CLOSES_THOUGHT.split(text)[-1]))


def without_tokens(text: str) -> str:
    """The model's own turn, up to the token that ends it, without special tokens or colour codes."""
    if text.isascii() and not ("<" in text or "[" in text or "\x1b" in text or "assistantfinal" in text):
        return text
    if _USERS_TURN.match(text):
        text = _MODELS_TURN.split(text)[-1]
    text = without_thoughts(text)
    turns = (SPECIAL_TOKEN.sub(_gap, turn) for turn in _END_OF_TEXT.split(text))
    return next((turn for turn in turns if turn.strip()), "")


def own_turn(text: str, operands: Collection[str]) -> str | None:
    """Without the questions that a model goes on to ask itself, or None if it is not clear which one was ours.

    A question that comes before any answer restates ours.
    """
    opening, *turns = _QUESTION.split(text) if ":" in text else [text]
    if not turns:
        return opening
    # "Let us add 12 and 23." announces the question, and is no answer.
    said = _magnitudes(_STEP.sub("", opening))
    if said and not (len(said) > 1 and set(said) <= set(_magnitudes(turns[0])[:2])):
        return opening
    if operands:
        ours = [turn for turn in turns if set(operands) <= set(_magnitudes(turn))]
        if ours or opening.strip():
            return ours[-1] if ours else opening
    return turns[0] if len(turns) == 1 else None


def first_turn(text: str) -> str | None:
    """`own_turn` for answers that need no number: what stands before the first question, or else the only turn."""
    opening, *turns = _QUESTION.split(text)
    if opening.strip() or not turns:
        return opening
    return turns[0] if len(turns) == 1 else None


def goes_past_its_turn(text: str) -> bool:
    """Whether a model finished its reply and went on to another question, as one that only continues text does."""
    text = without_tokens(text)
    turn = own_turn(text, ())
    return turn is not None and not text.endswith(turn)


def _magnitudes(text: str) -> list[str]:
    return [(value_of(number) or number[0]).lstrip("-") for number in NUMBER.finditer(text)]


def _gap(token: re.Match[str]) -> str:
    """A colour may change inside a number, but the digits on two sides of a token are two numbers."""
    return "" if token[0].startswith("\x1b") else "\n"
