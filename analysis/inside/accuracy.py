"""Where a model is right: by answer place, by subtask, by carry chain and by column sum, and how it is wrong."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from numeral_arith.analysis.inside.subtasks import AnswerLabels, chain_lengths
from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.dataset_builder.numerals.rows import GAP
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.columns import OnPaper
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.plain.teacher_forcing import teacher_forced

_QUANTILES = (0.1, 0.5, 0.9, 0.99)


def token_accuracy(
    decode: Decoder, labels: AnswerLabels, is_wrong: np.ndarray | None = None
) -> dict[str, list[dict[str, Any]]]:
    """Tables by `places` and by `subtasks`; the second also splits cascaded places from the others.

    `generated` compares the model's own output with the truth position by position, and `teacher_forced` gives the
    model the true tokens before each one. `majority` is the score of always writing the class's commonest token.
    Given which rows the model gets wrong, only those are run.
    """
    rows = labels.rows
    generated, forced = np.ones((2, *rows.ids.shape), bool)
    doubtful = np.arange(len(rows)) if is_wrong is None else np.flatnonzero(is_wrong)
    if len(asked := rows[doubtful]):
        outputs = np.pad(decode(asked), ((0, 0), (0, rows.ids.shape[1])), constant_values=GAP)
        answer_positions = np.arange(rows.ids.shape[1]) - asked.prompt_lengths[:, None]
        generated[doubtful] = np.take_along_axis(outputs, answer_positions.clip(0), axis=1) == asked.ids
        forced[doubtful] = teacher_forced(decode.model, asked).choices == asked.ids

    def table(masks: dict[str, np.ndarray]) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "tokens": int(mask.sum()),
                "generated": float(generated[mask].mean()),
                "teacher_forced": float(forced[mask].mean()),
                "majority": float(np.bincount(rows.ids[mask]).max() / mask.sum()),
            }
            for name, mask in masks.items()
            if mask.any()
        ]

    subtasks = labels.by_subtask()
    cascades = {"Not cascaded": (labels.places >= 0) & ~labels.cascaded, "Cascaded": labels.cascaded}
    return {"places": table(labels.by_place()), "subtasks": table(subtasks and subtasks | cascades)}


def chain_accuracy(predictions: pa.Table, on_paper: OnPaper) -> list[dict[str, Any]]:
    """Exact match by the longest carry chain in the problem."""
    a, b = (_integers(predictions[name]) for name in ("a", "b"))
    lengths, right = chain_lengths(on_paper.columns(a, b)), predictions["exact_match"].to_numpy()
    return [
        {"chain": int(length), "rows": int(count), "exact_match_accuracy": float(right[lengths == length].mean())}
        for length, count in zip(*np.unique(lengths, return_counts=True), strict=True)
    ]


def column_sum_accuracy(predictions: pa.Table, on_paper: OnPaper) -> list[dict[str, Any]]:
    """Exact match by the problem's largest column sum. The top bins are narrow, since rare errors may gather there."""
    largest = on_paper.columns(*(_integers(predictions[name]) for name in ("a", "b"))).max(axis=1)
    bins = np.searchsorted(np.quantile(largest, _QUANTILES), largest)
    right = predictions["exact_match"].to_numpy()
    return [
        {"lowest": int(largest[own].min()), "highest": int(largest[own].max()), "rows": int(own.sum())}
        | {"wrong": int((~right[own]).sum()), "exact_match_accuracy": float(right[own].mean())}
        for own in (bins == index for index in np.unique(bins))
    ]


def error_kinds(predictions: pa.Table) -> list[dict[str, Any]]:
    """How many wrong answers are of each kind, most first."""
    wrong = predictions.filter(pc.invert(predictions["exact_match"]))
    kinds = Counter(map(error_kind, wrong["prediction"].to_pylist(), wrong["answer"].to_pylist()))
    return [{"kind": kind, "answers": count, "share": count / len(wrong)} for kind, count in kinds.most_common()]


def error_kind(prediction: str | None, answer: str) -> str:
    """
    >>> error_kind("1300", "1299"), error_kind("1799", "1299"), error_kind("1389", "1299")
    ('off by one at a single place', 'one digit wrong', 'two neighbouring digits wrong')
    """
    if prediction is None:
        return "no number"
    if prediction == answer:
        return "the right value, written wrongly"
    if not (prediction.removeprefix("-").isdecimal() and answer.removeprefix("-").isdecimal()):
        return "other text"
    if str(abs(int(prediction) - int(answer))).rstrip("0") == "1":
        return "off by one at a single place"
    if len(prediction) != len(answer):
        return "too many or too few digits"
    places = [place for place, (own, true) in enumerate(zip(prediction, answer, strict=True)) if own != true]
    if len(places) == 1:
        return "one digit wrong"
    return "two neighbouring digits wrong" if places[-1] - places[0] == 1 else "several digits wrong"


def _integers(texts: pa.ChunkedArray) -> np.ndarray:
    return Problems.of([[int(text)] for text in texts.to_pylist()], 1).a


def overlap(config: DataSettings) -> list[dict[str, Any]]:
    """The answer places that each partial product covers (Fig. 4 of the multiplication paper). Empty for others."""
    if config.task_name != "mul" or not config.numerals.is_decimal:
        return []
    a_width, b_width = config.numerals.widths or (config.longest, config.longest)
    size = config.numerals.token_digits
    free = sorted({place // size for place, mark in enumerate((config.mask or "d" * b_width)[::-1]) if mark == "d"})
    return [{"multiplier_place": place, "lowest": place, "highest": place - (-a_width // size)} for place in free]
