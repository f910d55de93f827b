"""Look for a finished run's wrong answers, or prove that it has none, and store what was shown."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

from numeral_arith.analysis.results import DictResult
from numeral_arith.analysis.verifying.proof import NotCovered, Unproved, prove
from numeral_arith.analysis.verifying.verdict import Proof, Request, combined, scope_of, verdict_on
from numeral_arith.dataset_builder.assembling import parts_of
from numeral_arith.dataset_builder.config_names import FILE
from numeral_arith.dataset_builder.corpus import Corpus
from numeral_arith.dataset_builder.familiar import typed_problems
from numeral_arith.dataset_builder.tasks.forms import forms_of
from numeral_arith.dataset_builder.tasks.user_functions import TaskName
from numeral_arith.errors import InputError
from numeral_arith.files import expanded, user_path, write_bytes
from numeral_arith.tables.writing import table_bytes
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.runs.verdicts import COUNTEREXAMPLES, Verdict, model_hash, store, verdicts_of
from numeral_arith.trainer_scripts.settings.rules import lengths_in
from numeral_arith.trainer_scripts.settings.values import typed

logger = logging.getLogger(__name__)


def verify(
    model: str | PathLike[str],
    *,
    digits: str | int | Iterable[int] | None = None,
    max_problems: int | None = None,
    max_counterexamples: int | None = None,
    seed: int = 0,
    output_file: str | PathLike[str] | None = None,
    task: TaskName | None = None,
    device: str | None = None,
    trust_code: bool = False,
) -> DictResult:
    """Look for wrong answers of a run, checkpoint or Hub id, or prove that it has none.

    Returns `status` (`proved`, `falsified` or `not_falsified`), its `scope`, `problems_tried`, `wrong_answers`, and
    all of that as a `statement`. `counterexamples` have `problem`, `answer`, `prediction` and `cause`, and start with
    the smallest of each of the `causes`. `proof` has the figures of the proof for all lengths, or why none was tried.
    A run folder keeps the verdict, and its counterexamples as a file for `train_file`; so does `output_file`.

    `digits`, such as "11-40", are those of a problem's longest operand, by default as in training. `max_problems` is
    by default about a minute's worth. A task of your own is needed as `task`, or through `trust_code`.

    >>> result = verify("results/mul5x5", digits=1)
    >>> result["problems_tried"], result["status"] in ("proved", "falsified")
    (100, True)
    """
    for name, limit in (("max_problems", max_problems), ("max_counterexamples", max_counterexamples)):
        if limit is not None and limit < 1:
            raise InputError(f"{name} must be above 0, not {limit}")
    lengths = None
    if digits is not None:
        lengths = lengths_in(typed("eval_digits", digits if isinstance(digits, str | int) else list(digits)) or "")
    if output_file:
        _check_output(user_path(output_file))
    request = Request(lengths, max_problems, max_counterexamples, seed)
    saved = SavedModel.open(model, task, device=device, trust_code=trust_code)
    hashed, ancestors = model_hash(saved.folder), saved.stored.training.ancestors
    parts = [
        replace(_answerable(part), longest=max([part.longest, *(own.corpus.longest for own in ancestors)]))
        for part in parts_of(saved.corpus)
    ]
    if lengths:
        parts = [part for part in parts if not part.task.draw] or parts
    # What cannot be searched is refused before any work.
    for part in parts:
        scope_of(part, request)

    proof = prove(saved)
    shares = zip(parts, request.shares(len(parts)), strict=True)
    outcomes = {part.task.group: verdict_on(saved, part, proof, share) for part, share in shares}
    outcome = combined(outcomes)
    verdict, finds = outcome.verdict, outcome.finds
    rows = [{"prompt": example.prompt, "answer": example.answer} for example in outcome.lessons]

    verdicts = [own.verdict for own in outcomes.values()]
    is_stored = Path(expanded(model)).is_dir() and _stored(saved.folder, hashed, verdicts, rows)
    if output_file and rows:
        write_bytes(user_path(output_file), table_bytes(rows, user_path(output_file)))
    if rows and (output_file or is_stored):
        logger.info("Counterexamples: %s", output_file or saved.folder.path / COUNTEREXAMPLES)
    result: dict[str, Any] = asdict(verdict) | {
        "proof": _figures(proof),
        "counterexamples": [find.as_row() for find in finds],
    }
    summary = [{name: result[name] for name in ("status", "scope", "problems_tried", "wrong_answers")}]
    tables = {"causes": result["causes"], "verdict": summary, "counterexamples": result["counterexamples"]}
    return DictResult(result).showing(saved.folder.path, tables, words=verdict.statement)


def _check_output(path: Path) -> None:
    """Before the search, so that its finds are not lost."""
    table_bytes([{"prompt": "", "answer": ""}], path)
    if path.exists():
        raise InputError(f"{path} already exists; choose another --output_file")
    write_bytes(path, b"")
    path.unlink()


def _answerable(corpus: Corpus) -> Corpus:
    """With a task that can answer new problems, and that writes them as `predict` would."""
    task = corpus.task
    if task.name == FILE:
        raise InputError(
            "verify needs a task that answers new problems, and this run has only its file's answers; "
            "train with --task, or score other problems with `evaluate --test_file`"
        )
    if not (task.solve or task.draw):
        raise InputError(
            f"verify needs the answers of {task.noun}, and opening a run never imports code; "
            "pass --trust_code, or name it with --task as in training"
        )
    if task.draw:
        return replace(corpus, task=replace(task, longest=corpus.config.longest))
    if corpus.is_text:
        (form,) = forms_of(task.prompts(typed_problems(corpus, [task.example])))
        return replace(corpus, task=replace(task, prompt=form, on_paper=None))
    return corpus


def _stored(folder: RunFolder, hashed: str | None, verdicts: Sequence[Verdict], rows: Sequence[dict[str, str]]) -> bool:
    """A folder that cannot be written costs nobody the verdict."""
    try:
        for earlier in [own for own in verdicts_of(folder) if own.status == "falsified" and not rows][:1]:
            logger.warning("An earlier verdict stands. %s", earlier.statement)
        store(folder, hashed, verdicts, rows)
    except (OSError, InputError, UnicodeError) as error:
        hint = "; --output_file writes the counterexamples elsewhere" if rows else ""
        logger.warning("The verdict is not stored in %s: %s%s", folder.path, getattr(error, "strerror", error), hint)
        return False
    return True


def _figures(proof: Proof) -> dict[str, Any]:
    if isinstance(proof, NotCovered):
        return {"not_tried": proof.reason}
    failing = proof.failing_contexts if isinstance(proof, Unproved) else 0
    margins = {"least_margin": proof.least_margin, "required_margin": proof.required_margin}
    return {"contexts": proof.contexts, "failing_contexts": failing, **margins}
