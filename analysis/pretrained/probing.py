"""`numeral-arith probe`: a pretrained model's tokenizer and its arithmetic, or the questions alone."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from numeral_arith.analysis.answers.scoring import score, showing_scores
from numeral_arith.analysis.pretrained.prompts import SCENARIOS, Questions, digest, file_rows, is_whole
from numeral_arith.analysis.results import DictResult
from numeral_arith.dataset_builder.digits import INT64_DIGITS
from numeral_arith.dataset_builder.tasks.wording import operation_named
from numeral_arith.errors import InputError
from numeral_arith.files import check_ours, expanded, read_json, user_path, write_bytes, write_json
from numeral_arith.tables.writing import table_bytes

_SETTINGS = "probe_settings.json"
_ANSWERS = "answers.jsonl"
_SPARE_TOKENS = 16


def probe(
    model: str | PathLike[str] | None = None,
    *,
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
    export: str | PathLike[str] | None = None,
    output_dir: str | PathLike[str] | None = None,
) -> DictResult:
    """Show how a Hub or local model splits numbers, and ask it `samples` problems for each pair of operand lengths.

    Returns `tokenizer`, `scores` (as `score` gives them, grouped by scenario) and `page`; with `tokenizer_only` just
    the first. `export` needs no model: it writes the questions in the format that its name says, and returns their
    number as `exported`. `test_file` has your own problems, to ask instead.

    >>> probe("results/mul5x5", tokenizer_only=True)["tokenizer"]["summary"]
    'one digit a token'
    """
    asked = list(dict.fromkeys([scenario] if isinstance(scenario, str) else scenario or SCENARIOS))
    questions = Questions(operation_named(operation), longest, samples, shots, asked, separator, seed)
    if min(max_new_tokens, batch_size) < 1:
        raise InputError("max_new_tokens and batch_size must be above 0")
    rows = file_rows(expanded(test_file), questions.operation, shots) if test_file else questions.rows()
    # At worst, a model takes a token for each digit and for each separator.
    if (longest_answer := max(len(row["reference"]) for row in rows)) > 2 * INT64_DIGITS:
        max_new_tokens = max(max_new_tokens, longest_answer * 4 // 3 + _SPARE_TOKENS)
    if export is not None:
        return DictResult(exported=_export(rows, user_path(export)))
    if model is None:
        raise InputError("name a model, such as EleutherAI/pythia-70m; or write the questions alone with --export FILE")

    from numeral_arith.analysis.pretrained.language_model import LanguageModel, open_tokenizer
    from numeral_arith.analysis.pretrained.number_tokens import describe_tokenizer
    from numeral_arith.analysis.reports.score_page import write_score_page

    name = expanded(model)
    if Path(name).suffix == ".json" and not tokenizer_only:
        raise InputError(
            f"{name} is a file and not a model; to see how a tokenizer splits numbers, add --tokenizer_only"
        )
    tokenizer = open_tokenizer(name)
    tokens = describe_tokenizer(tokenizer)
    if tokenizer_only:
        words = f"{''.join(tokens['example'])} is {' | '.join(tokens['example'])}: {tokens['summary']}."
        return DictResult(tokenizer=tokens).showing(None, {"coverage": tokens["coverage"]}, words=words)
    if (stored := Path(name) / "numeral_format.json").exists() and not read_json(stored).get("is_whole"):
        raise InputError(
            f"{name} was trained here and reads no words; use `numeral-arith evaluate`, or --tokenizer_only"
        )
    chat = not no_chat and bool(tokenizer.chat_template)
    asker = LanguageModel(name, tokenizer, chat, max_new_tokens, device)
    settings = {**asdict(questions), "chat": chat, "max_new_tokens": max_new_tokens, "questions": digest(rows)}
    settings |= asker.identity(rows)
    topic = Path(test_file).stem if test_file else questions.operation
    folder = user_path(output_dir or Path("runs/probe") / f"{Path(name).name}-{topic}-{digest(settings)[:8]}")

    done = _answered(folder, settings)
    if len(done) < len(rows):
        with tqdm(total=len(rows), initial=len(done), desc="Asking", unit="question", disable=None) as bar:
            while batch := rows[len(done) : len(done) + batch_size]:
                unused = "prompt" if chat else "messages"
                done += [
                    {key: row[key] for key in row if key != unused} | answer
                    for row, answer in zip(batch, asker.answer(batch), strict=True)
                ]
                write_json(folder / _SETTINGS, {"format_version": 1, "model": name, "settings": settings})
                write_bytes(folder / _ANSWERS, table_bytes(done, folder / _ANSWERS))
                bar.update(len(batch))
    any_answer = not all(is_whole(row["reference"]) for row in rows)
    scores = score(folder / _ANSWERS, group_by="scenario", reference_column="reference", any_answer=any_answer)
    scores["cut_off_rate"] = scores["outcomes"]["cut_off"] / len(done)
    write_json(folder / "tokenizer_numbers.json", tokens)
    page = write_score_page(scores, f"{name}: {topic}, {shots}-shot", folder / "report", tokens)
    return showing_scores(DictResult(tokenizer=tokens, scores=dict(scores), page=str(page)), scores, folder)


def _export(questions: Sequence[Mapping[str, Any]], path: Path) -> int:
    """An id is a hash of its question, so that a reply can be joined to no other."""
    rows, seen = [], Counter[str]()
    for row in questions:
        asked = digest(row["messages"])
        seen[asked] += 1
        rows.append({"custom_id": f"q{asked}-{seen[asked]}", **row, "prediction": ""})
    data = table_bytes(rows, path)
    if path.exists() and path.read_bytes() != data:
        raise InputError(f"{path} already exists, and may hold answers; choose another file")
    write_bytes(path, data)
    return len(rows)


def _answered(folder: Path, settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """What an earlier, perhaps broken, probe with these settings has saved."""
    check_ours(folder, _SETTINGS)
    if not (folder / _ANSWERS).exists():
        return []
    try:
        stored = read_json(folder / _SETTINGS)["settings"]
        rows = [json.loads(line) for line in (folder / _ANSWERS).read_text("utf-8").splitlines()]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"the files in {folder} are damaged; delete it, or choose another --output_dir") from None
    if changed := [f"{name} was {stored.get(name)!r}" for name in settings if stored.get(name) != settings[name]]:
        raise InputError(
            f"{folder} holds another model's or probe's answers ({'; '.join(changed[:3])}); choose another --output_dir"
        )
    return rows
