"""`numeral-arith probe`: a pretrained model's tokenizer and its arithmetic, or the questions alone."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from numeral_arith.analysis.answers.answer_files import ANSWERS
from numeral_arith.analysis.answers.scoring import score, showing_scores
from numeral_arith.analysis.pretrained.answerer import Answerer
from numeral_arith.analysis.pretrained.asking import SCORES, ask
from numeral_arith.analysis.pretrained.auditing import audit
from numeral_arith.analysis.pretrained.prompts import SCENARIOS, Questions, digest, file_rows, is_whole, with_ids
from numeral_arith.analysis.pretrained.served_model import ServedModel
from numeral_arith.analysis.pretrained.subject import Subject
from numeral_arith.analysis.results import DictResult
from numeral_arith.dataset_builder.digits import INT64_DIGITS
from numeral_arith.dataset_builder.tasks.wording import operation_named
from numeral_arith.errors import InputError
from numeral_arith.files import expanded, user_path, write_bytes, write_json
from numeral_arith.tables.writing import table_bytes

logger = logging.getLogger(__name__)

_SPARE_TOKENS = 16


def probe(
    model: Any = None,
    tokenizer: Any = None,
    *,
    adapter: str | PathLike[str] | None = None,
    revision: str | None = None,
    step: int | None = None,
    base_url: str | None = None,
    concurrency: int = 8,
    extra_body: Mapping[str, Any] | None = None,
    operation: str = "mul",
    longest: int = 5,
    samples: int = 10,
    shots: int = 0,
    scenario: str | Sequence[str] = SCENARIOS,
    separator: str = "",
    seed: int = 0,
    no_chat: bool = False,
    max_new_tokens: int = 48,
    batch_size: int = 16,
    device: str | None = None,
    test_file: str | PathLike[str] | None = None,
    tokenizer_only: bool = False,
    corpus: str | PathLike[str] | None = None,
    embeddings: bool = False,
    export: str | PathLike[str] | None = None,
    output_dir: str | PathLike[str] | None = None,
) -> DictResult:
    """Show how a model splits numbers, and ask it `samples` problems for each pair of operand lengths.

    `model` is a Hub id, a folder, a loaded model with its `tokenizer`, or a name on the OpenAI-compatible server at
    `base_url`, whose key comes from OPENAI_API_KEY. `test_file` has your own problems, to ask instead. Returns
    `tokenizer`, `scores` (as `score` gives them, grouped by scenario), the number of requests that `failed`, the file
    of `answers`, and the `page`.

    Nothing is asked with `tokenizer_only`, `corpus` (a file of text) or `embeddings`, or if `model` is a tokenizer or a
    digit rule. It then returns `tokenizer`, and `corpus` and `embeddings` if they were asked for. `export` needs no
    model: it writes the questions in the format that its name says, and returns their number as `exported`.

    >>> probe("results/mul5x5", tokenizer_only=True)["tokenizer"]["summary"]
    'one digit a token'
    """
    asked = list(dict.fromkeys([scenario] if isinstance(scenario, str) else scenario or SCENARIOS))
    questions = Questions(operation_named(operation), longest, samples, shots, asked, separator, seed)
    if min(max_new_tokens, batch_size, concurrency) < 1:
        raise InputError("max_new_tokens, batch_size and concurrency must be above 0")
    if extra_body and base_url is None:
        raise InputError("--extra_body goes into the requests to a server, so it needs --base_url")
    rows = file_rows(expanded(test_file), questions.operation, shots) if test_file else questions.rows()
    # At worst, a model takes a token for each digit and for each separator.
    if (longest_answer := max(len(row["reference"]) for row in rows)) > 2 * INT64_DIGITS:
        max_new_tokens = max(max_new_tokens, longest_answer * 4 // 3 + _SPARE_TOKENS)
    if export is not None:
        return DictResult(exported=_export(with_ids(rows), user_path(export)))
    if model is None:
        raise InputError("name a model, such as EleutherAI/pythia-70m; or write the questions alone with --export FILE")

    subject = Subject(model, tokenizer, expanded(adapter) if adapter else None, revision, base_url, device)
    if tokenizer_only or corpus is not None or embeddings or subject.is_a_tokenizer:
        return audit(subject, corpus, embeddings)
    tokens = None if subject.tokenizer is None else audit(subject)["tokenizer"]
    answerer: Answerer
    if base_url is not None:
        answerer = ServedModel(subject.name, base_url, not no_chat, max_new_tokens, concurrency, extra_body or {})
    else:
        from numeral_arith.analysis.pretrained.language_model import LanguageModel

        subject.check_reads_words()
        chat = not no_chat and bool(subject.tokenizer.chat_template)
        answerer = LanguageModel(subject.loaded, subject.tokenizer, chat, max_new_tokens, batch_size)

    settings = {**asdict(questions), "chat": answerer.chat, "max_new_tokens": max_new_tokens, "questions": digest(rows)}
    labelled = {} if step is None else {"step": step}
    settings |= answerer.identity(rows) | labelled
    topic = Path(test_file).stem if test_file else questions.operation
    short_name = re.sub(r"[^\w.@-]+", "-", Path(subject.name).name)
    folder = user_path(output_dir or Path("runs/probe") / f"{short_name}-{topic}-{digest(settings)[:8]}")
    record = {"model": subject.name, "topic": topic, **subject.checkpoint(), **labelled, "settings": settings}
    # A hook or a switch can change what a loaded model says, and leave no trace in its weights.
    answered = ask(answerer, with_ids(rows), folder, record, resume=not subject.is_live)
    return _scored(answered, folder, f"{subject.name}: {topic}, {shots}-shot", tokens)


def _scored(
    rows: Sequence[Mapping[str, Any]], folder: Path, title: str, tokens: Mapping[str, Any] | None
) -> DictResult:
    from numeral_arith.analysis.reports.score_page import write_score_page

    any_answer = not all(is_whole(row["reference"]) for row in rows)
    scores = score(folder / ANSWERS, group_by="scenario", reference_column="reference", any_answer=any_answer)
    errors = [row["error"] for row in rows if row["error"]]
    scores["failed"], scores["cut_off_rate"] = len(errors), scores["outcomes"]["cut_off"] / (len(rows) - len(errors))
    if errors:
        scores["notes"].append(
            f"{len(errors):,} of {len(rows):,} requests failed, and the same command asks those again. "
            f"The first: {errors[0]}"
        )
        logger.warning("%s", scores["notes"][-1])
    if tokens:
        write_json(folder / "tokenizer_numbers.json", tokens)
    page = write_score_page(scores, title, (folder / SCORES).parent, tokens)
    found = DictResult(
        tokenizer=tokens, scores=dict(scores), failed=len(errors), answers=str(folder / ANSWERS), page=str(page)
    )
    return showing_scores(found, scores, folder)


def _export(questions: Sequence[Mapping[str, Any]], path: Path) -> int:
    data = table_bytes([{**question, "prediction": ""} for question in questions], path)
    if path.exists() and path.read_bytes() != data:
        raise InputError(f"{path} already exists, and may hold answers; choose another file")
    write_bytes(path, data)
    return len(questions)
