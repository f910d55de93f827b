"""Score a run or a checkpoint on a split, on a file, or by operand length."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from numeral_arith.analysis.results import HEADLINE, DictResult
from numeral_arith.dataset_builder.description import described
from numeral_arith.dataset_builder.own_data import problems_to_score
from numeral_arith.dataset_builder.tasks.user_functions import TaskName
from numeral_arith.errors import InputError
from numeral_arith.files import expanded
from numeral_arith.metrics.summary import summarize_cells, summarize_groups
from numeral_arith.trainer_scripts.inference.evaluation import (
    length_scores,
    predictions_table,
    scores_of,
    tables_by_length,
)
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.runs.held_out import NOMIRROR, SEEN, divided, with_marks
from numeral_arith.trainer_scripts.runs.run_folder import Busy
from numeral_arith.trainer_scripts.settings.rules import lengths_in
from numeral_arith.trainer_scripts.settings.values import typed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)


def evaluate(
    model: str | PathLike[str],
    *,
    split: str = "test",
    dataset_config: str | None = None,
    max_eval_samples: int | None = None,
    test_file: str | PathLike[str] | None = None,
    prompt_column: str | Sequence[str] | None = None,
    answer_column: str | None = None,
    keep_wrong_answers: bool = False,
    digits: str | int | Iterable[int] | None = None,
    task: TaskName | None = None,
    device: str | None = None,
    trust_code: bool = False,
) -> DictResult:
    """Score a run, checkpoint or Hub id on a split of its own corpus or of another, on a file, or by operand length.

    Returns the keys of a split's metrics in `results.json`, and `cells`, for the problems that the run did not train
    on. `overlap` counts the others, and `seen` has their scores. It is None for a copy of a run that lacks its training
    file. Where the run trained on mirrors of some problems, `nomirror` has the scores without those. A checkpoint
    or a broken run adds its `step`.

    With `digits`, such as "6-40", it adds `lengths` and stores them in the run folder for `report`; `max_eval_samples`
    is then the rows of each length. New problems of your own task need it as `task`. `trust_code` lets it
    import the code that the run names instead: a task, a model class or a position scheme.

    >>> scores = evaluate("results/add-long", digits=[20, 50], max_eval_samples=10)
    >>> scores.table["digits"].tolist(), scores["exact_match_accuracy"]
    ([20, 50], 1.0)
    """
    if max_eval_samples is not None and max_eval_samples < 1:
        raise InputError(f"max_eval_samples must be above 0, not {max_eval_samples}")
    if (digits is not None) + bool(test_file) + bool(dataset_config or split != "test") > 1:
        raise InputError("--digits, --test_file and a --split or --dataset_config each choose the problems; give one")
    if (prompt_column or answer_column or keep_wrong_answers) and not test_file:
        raise InputError("--prompt_column, --answer_column and --keep_wrong_answers need a --test_file")
    if digits is not None:
        lengths = lengths_in(typed("eval_digits", digits if isinstance(digits, str | int) else list(digits)))
        saved = SavedModel.open(model, task, device=device, trust_code=trust_code)
        return _result(saved, "unseen", _by_length(saved, lengths, max_eval_samples, Path(expanded(model)).is_dir()))
    saved = SavedModel.open(model, task, device=device, trust_code=trust_code)
    corpus = saved.corpus_like(described(dataset_config)) if dataset_config else saved.corpus
    if test_file:
        problems = problems_to_score(corpus, expanded(test_file), prompt_column, answer_column, keep_wrong_answers)
        problems = problems[:max_eval_samples]
        marks = saved.stored.marks(problems)
    elif dataset_config:
        problems = corpus.problems(split, max_eval_samples)
        marks = {} if split == "train" else saved.stored.marks(problems)
    else:
        problems, marks = saved.stored.marked(split, max_eval_samples)
    table = with_marks(predictions_table(saved.decode, corpus, problems), marks)
    unchecked = {} if marks or split == "train" else {"overlap": None}
    return _result(saved, "your" if test_file else split, _scores(table) | unchecked)


def _scores(table: pa.Table) -> dict[str, Any]:
    parts = divided("", table)
    scores = scores_of(parts[""]) | {"cells": summarize_cells(parts[""])} if "" in parts else {"rows": 0, "cells": []}
    if groups := summarize_groups(parts.get("", table[:0])):
        scores["groups"] = groups
    if "seen" in table.column_names:
        scores["overlap"] = len(parts.get(SEEN, ()))
    return scores | {name.removeprefix("_"): scores_of(parts[name]) for name in (NOMIRROR, SEEN) if name in parts}


def _result(saved: SavedModel, split: str, scores: dict[str, Any]) -> DictResult:
    folder, lengths, cells = saved.folder, scores.get("lengths", []), scores["cells"]
    if not folder.finished:
        scores = scores | {"step": folder.training()["train"]["steps"]}

    def figures() -> Mapping[str, "Figure"]:
        from numeral_arith.analysis.reports.run_figures import score_figures

        return score_figures(folder, split, cells, lengths) if cells else {}

    whole = [{name: value for name, value in scores.items() if not isinstance(value, list | dict)}]
    preview = [{name: row[name] for name in ("digits", *HEADLINE) if name in row} for row in lengths or whole]
    tables = {"lengths": lengths, "scores": whole, "cells": cells}
    return DictResult(scores).showing(folder.path, tables, figures, preview=preview)


def _by_length(saved: SavedModel, lengths: list[int], rows: int | None, is_local: bool) -> dict[str, Any]:
    saved.corpus.check_any_length()
    if lengths[0] <= (longest := saved.corpus.longest) and not saved.stored.knows_training_rows:
        raise InputError(f"problems of up to {longest} digits may occur in training; to tell, {saved.stored.lacking}")
    tables = tables_by_length(saved.table, saved.stored.training, lengths, rows, progress=True)
    unseen, seen = length_scores(tables)
    try:
        if is_local:
            saved.folder.check_free()
            saved.folder.add_lengths(unseen, seen)
    except (OSError, Busy) as error:
        reason = getattr(error, "strerror", "another process is training there")
        logger.warning("The scores are not stored in %s: %s", saved.folder.path, reason)
    return _scores(pa.concat_tables(tables.values())) | {"lengths": unseen}
