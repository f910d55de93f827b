"""Whatever answers the questions of `probe`: a model in this process, or one behind a server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

# It has chat `messages`, and a `prompt` for a model that only continues text.
Question = Mapping[str, Any]


@dataclass(frozen=True)
class Reply:
    prediction: str = ""
    # Whether the token limit stopped it.
    cut_off: bool = False
    # Why there is no reply, if the request failed.
    error: str = ""

    @classmethod
    def of(cls, text: str, reached_limit: bool, chat: bool) -> Self:
        r"""Without a chat, an answer ends with its line.

        >>> Reply.of(" 35\nQ: What is", reached_limit=True, chat=False)
        Reply(prediction='35', cut_off=False, error='')
        """
        line, newline, _ = (text, "", "") if chat else text.lstrip().partition("\n")
        return cls(line.strip(), reached_limit and not newline)


Keep = Callable[[Question, Reply], None]


class Answerer(Protocol):
    # Whether it reads a question's `messages`, and not its `prompt`.
    chat: bool

    def identity(self, questions: Sequence[Question]) -> dict[str, str]:
        """Whatever makes its answers to these questions. Stored answers are reused only while this is unchanged."""

    def answer(self, questions: Sequence[Question], keep: Keep) -> None:
        """Hand each reply to `keep` as soon as it is there, in any order and from any thread. `keep` may raise."""
