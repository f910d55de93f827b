"""What `probe` finds out without asking the model anything."""

from numeral_arith.analysis.pretrained.subject import Subject
from numeral_arith.analysis.results import DictResult
from numeral_arith.errors import InputError


def audit(subject: Subject) -> DictResult:
    if subject.tokenizer is None:
        raise InputError("a server does not show its tokenizer; name one with --tokenizer")
    from numeral_arith.analysis.pretrained.number_tokens import describe_tokenizer

    tokens = describe_tokenizer(subject.tokenizer)
    words = f"{''.join(tokens['example'])} is {' | '.join(tokens['example'])}: {tokens['summary']}."
    return DictResult(tokenizer=tokens).showing(None, {"coverage": tokens["coverage"]}, words=words)
