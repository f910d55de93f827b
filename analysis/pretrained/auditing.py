"""What `probe` finds out without asking the model anything."""

from os import PathLike

from numeral_arith.analysis.pretrained.subject import Subject
from numeral_arith.analysis.results import DictResult
from numeral_arith.errors import InputError
from numeral_arith.files import user_path


def audit(subject: Subject, corpus: str | PathLike[str] | None = None, embeddings: bool = False) -> DictResult:
    if embeddings and (subject.is_a_tokenizer or subject.base_url is not None):
        raise InputError("--embeddings needs a model's weights; give a Hub id, a folder or a loaded model")
    if subject.tokenizer is None:
        raise InputError("a server does not show its tokenizer; name one with --tokenizer_name")
    from numeral_arith.analysis.pretrained.number_tokens import describe_tokenizer
    from numeral_arith.analysis.pretrained.text_costs import text_costs

    tokens = describe_tokenizer(subject.tokenizer)
    found, tables = DictResult(tokenizer=tokens), {}
    if corpus is not None:
        found["corpus"] = text_costs(subject.tokenizer, user_path(corpus), subject.is_a_rule)
        tables["corpus"] = found["corpus"]["kinds"]
    if embeddings:
        from numeral_arith.analysis.pretrained.number_vectors import digits_in_vectors, number_ids

        ids = number_ids(subject.tokenizer)
        found["embeddings"] = tables["embeddings"] = digits_in_vectors(subject.loaded, ids)
    words = f"{''.join(tokens['example'])} is {' | '.join(tokens['example'])}: {tokens['summary']}."
    tables |= {"coverage": tokens["coverage"], "bypassing_tokens": tokens["bypassing_tokens"]}
    return found.showing(None, tables, words=words)
