"""A probe's folder: its settings, and each reply from the moment it arrives, so that a broken probe resumes."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from threading import Lock
from typing import Any

from tqdm.auto import tqdm

from numeral_arith.analysis.answers.answer_files import ANSWERS
from numeral_arith.analysis.pretrained.answerer import Answerer, Question, Reply
from numeral_arith.errors import InputError
from numeral_arith.files import check_ours, in_turn, read_json, write_bytes, write_json
from numeral_arith.tables.writing import table_bytes

logger = logging.getLogger(__name__)

SETTINGS = "probe_settings.json"
SCORES = "report/scores.json"
_MOST_FAILURES_IN_A_ROW = 10

# By `custom_id`, a question with its reply.
Rows = dict[str, dict[str, Any]]


def ask(
    answerer: Answerer, questions: Sequence[Question], folder: Path, record: Mapping[str, Any], resume: bool
) -> list[dict[str, Any]]:
    """Every question with its reply. `record` describes the probe, and its `settings` must be those of the folder."""
    check_ours(folder, SETTINGS)
    # A name with this ending does not make the folder someone else's.
    with in_turn(folder / ".lock.partial"):
        stored = _stored(folder, questions, record["settings"])
        log = _Log(folder, record, stored if resume else {}, unused="prompt" if answerer.chat else "messages")
        try:
            log.fill(answerer, questions)
        except InputError as error:
            if not (saved := len(log.answered())):
                raise
            raise InputError(f"{error}. {saved:,} answers are saved, and the same command carries on") from None
        rows = [log.rows[question["custom_id"]] for question in questions]
        write_bytes(folder / ANSWERS, table_bytes(rows, folder / ANSWERS))
    if not log.answered():
        raise InputError(f"every request failed; the first: {rows[0]['error']}")
    return rows


class _Log:
    """A line is added for each reply. A later line for the same question replaces an earlier one."""

    def __init__(self, folder: Path, record: Mapping[str, Any], rows: Rows, unused: str) -> None:
        self.rows = rows
        self._folder, self._record, self._unused = folder, record, unused
        self._is_open, self._failures_in_a_row = False, 0

    def answered(self) -> set[str]:
        return {name for name, row in self.rows.items() if not row["error"]}

    def fill(self, answerer: Answerer, questions: Sequence[Question]) -> None:
        answered, lock = self.answered(), Lock()
        if answered:
            logger.info("Keeping the %s answers in %s", f"{len(answered):,}", self._folder)
        left = [question for question in questions if question["custom_id"] not in answered]
        with tqdm(total=len(questions), initial=len(answered), desc="Asking", unit="question", disable=None) as bar:

            def keep(question: Question, reply: Reply) -> None:
                with lock:
                    bar.update()
                    self._add(question, reply)

            answerer.answer(left, keep)

    def _add(self, question: Question, reply: Reply) -> None:
        is_new = question["custom_id"] not in self.rows
        if not self._is_open:
            self._open()
        row = {name: question[name] for name in question if name != self._unused} | asdict(reply)
        self.rows[question["custom_id"]] = row
        with (self._folder / ANSWERS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")
        # A question that has failed before says nothing about the server, and must not keep a probe from ending.
        self._failures_in_a_row = self._failures_in_a_row + is_new if reply.error else 0
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            raise InputError(f"{_MOST_FAILURES_IN_A_ROW} requests in a row failed; the last: {reply.error}")

    def _open(self) -> None:
        """Nothing is written before the first reply. Earlier scores are stale from then on."""
        write_json(self._folder / SETTINGS, {"format_version": 1, **self._record})
        (self._folder / SCORES).unlink(missing_ok=True)
        write_bytes(self._folder / ANSWERS, table_bytes(list(self.rows.values()), self._folder / ANSWERS))
        self._is_open = True


def _stored(folder: Path, questions: Sequence[Question], settings: Mapping[str, Any]) -> Rows:
    if not (folder / ANSWERS).exists():
        return {}
    try:
        stored = dict(read_json(folder / SETTINGS)["settings"])
        # A kill may leave half a line at the end.
        lines = (folder / ANSWERS).read_text("utf-8").split("\n")[:-1]
        rows = [dict(json.loads(line)) for line in lines]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"the files in {folder} are damaged; delete it, or choose another --output_dir") from None
    names = [name for name in {**settings, **stored} if stored.get(name) != settings.get(name)]
    if changed := "; ".join(f"{name} was {stored.get(name)!r}" for name in names[:3]):
        raise InputError(f"{folder} holds another model's or probe's answers ({changed}); choose another --output_dir")
    # Older releases stored no ids or errors, and kept the questions' order.
    for row, question in zip(rows, questions, strict=False):
        row.setdefault("custom_id", question["custom_id"])
        row.setdefault("error", "")
    return {row["custom_id"]: row for row in rows}
