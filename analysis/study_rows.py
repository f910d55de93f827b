"""The rows of a study's table."""

from typing import Any

from numeral_arith.analysis.inside.accuracy import token_accuracy
from numeral_arith.analysis.inside.subtasks import AnswerLabels
from numeral_arith.analysis.training_logs import accuracy_curves, tokens_trained
from numeral_arith.metrics.summary import summarize
from numeral_arith.trainer_scripts.inference.evaluation import predictions_table
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.runs.held_out import SEEN, all_seen, without_seen
from numeral_arith.trainer_scripts.runs.run_folder import RunFolder
from numeral_arith.trainer_scripts.settings.rules import lengths_in
from numeral_arith.trainer_scripts.sweeps.studies import Study

# The rows behind the figures that a run does not store.
_EXTRA_ROWS = 5000


def study_row(
    study: Study, folder: RunFolder, task: str | None, device: str | None = None, code: str | None = None
) -> dict[str, Any]:
    """The first scored split's metrics under their own names, and those of other splits and test sets with a prefix."""
    results = folder.results()
    split, others = folder.run_settings().evaluation.splits[0], dict(results["metrics"])
    if split not in others:
        raise all_seen(split)
    scores = others.pop(split)
    row = {"run": folder.path.name, "parameters": results["parameters"]}
    row |= {f"train_{name}": value for name, value in results["train"].items()} | {"split": split} | scores
    row |= {f"{other}_split_{name}": value for other, more in others.items() for name, value in more.items()}
    for group, own in results.get("groups", {}).get(split, {}).items():
        row[f"{group}_group_exact_match_accuracy"] = own["exact_match_accuracy"]
    if split + SEEN not in others and (count := results.get("overlap", {}).get(split)):
        # Formats 1 and 2 did not score them apart.
        row |= {"split": f"{split}_with_seen", "seen_rows": count}
    tokens, rows = results["train"]["tokens"], results["train"]["rows"]
    if text := results.get("text"):
        row |= {"bits_per_byte": text["bits_per_byte"], "text_tokens": text["tokens"]}
        row["text_token_share"] = text["tokens"] / max(tokens, 1)
    if parameters := results.get("multiplying_parameters"):
        row["train_flops"] = 6.0 * parameters * tokens_trained(results)
        row["flops_per_answer"] = 2.0 * parameters * (tokens - row.get("text_tokens", 0)) / rows
    if asked := folder.settings()["eval_digits"]:
        # `evaluate` may have stored further lengths since.
        row["trained_digits"] = folder.longest()
        for prefix, lengths in (("", folder.lengths()), ("seen_", folder.lengths(seen=True))):
            scored = {own["digits"]: own["exact_match_accuracy"] for own in lengths}
            row |= {f"{prefix}exact_match_at_{n}_digits": scored[n] for n in lengths_in(asked) if n in scored}
    if target := study.target or folder.settings().get("stop_at"):
        row |= target_columns(folder, target, split)
    if not (study.by_place or study.also_test_on):
        return row

    saved, limit = SavedModel.open(folder.path, task, device=device, code=code), min(scores["rows"], _EXTRA_ROWS)
    for name, changes in study.also_test_on.items():
        corpus = saved.corpus_like(saved.corpus.config.with_changes(**changes))
        problems = corpus.problems(split, limit)
        marks = {} if split == "train" else saved.stored.training.marks(problems)
        table = predictions_table(saved.decode, corpus, without_seen(split, problems, marks))
        row[f"{name}_exact_match_accuracy"] = summarize(table)["exact_match_accuracy"]
    if study.by_place:
        places = token_accuracy(saved.decode, AnswerLabels.of(saved.corpus, saved.stored.problems(split, limit)))[
            "places"
        ]
        kinds = ("teacher_forced", "generated", "majority")
        row |= {f"{place['name']}_{kind}": place[kind] for kind in kinds for place in places}
    return row


def target_columns(folder: RunFolder, target: float, split: str) -> dict[str, Any]:
    """Whether and when validation exact match first got to the target.

    A run that was not scored during training has no such step, and counts by its final score on `split`.
    """
    results, curve = folder.results(), accuracy_curves(folder.log()).get("validation")
    if not curve:
        reached = results["metrics"][split]["exact_match_accuracy"] >= target
        return {"target_score": target, "target_split": split, "target_reached": reached, "target_step": None}
    if final := results["metrics"].get("validation"):
        curve.setdefault(results["train"]["steps"], final["exact_match_accuracy"])
    step = min((step for step, score in curve.items() if score >= target), default=None)
    return {
        "target_score": target,
        "target_split": "validation",
        "target_reached": step is not None,
        "target_step": step,
    }


def labelled(labels: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """An axis keeps its name, and a column of ours that has the same one becomes `run_NAME`."""
    return labels | {f"run_{name}" if name in labels else name: value for name, value in values.items()}
