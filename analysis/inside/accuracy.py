"""Where a model is right: by answer place, by subtask, and by the length of the carry chain."""

from typing import Any

import numpy as np
import pyarrow as pa

from numeral_arith.analysis.inside.subtasks import AnswerLabels, chain_lengths
from numeral_arith.dataset_builder.configs import CorpusConfig
from numeral_arith.dataset_builder.numerals.rows import GAP
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.tasks.columns import OnPaper
from numeral_arith.trainer_scripts.inference.decoding import Decoder
from numeral_arith.trainer_scripts.inference.teacher_forcing import teacher_forced


def token_accuracy(decode: Decoder, labels: AnswerLabels) -> dict[str, list[dict[str, Any]]]:
    """Tables by `places` and by `subtasks`; the second also splits cascaded places from the others.

    `generated` compares the model's own output with the truth position by position, and `teacher_forced` gives the
    model the true tokens before each one. `majority` is the score of always writing the class's commonest token.
    """
    rows = labels.rows
    outputs = decode(rows)
    outputs = np.pad(outputs, ((0, 0), (0, rows.ids.shape[1])), constant_values=GAP)
    answer_positions = np.arange(rows.ids.shape[1]) - rows.prompt_lengths[:, None]
    generated = np.take_along_axis(outputs, answer_positions.clip(0), axis=1) == rows.ids
    forced = teacher_forced(decode.model, rows).choices == rows.ids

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


def _integers(texts: pa.ChunkedArray) -> np.ndarray:
    return Problems.of([[int(text)] for text in texts.to_pylist()], 1).a


def overlap(config: CorpusConfig) -> list[dict[str, Any]]:
    """The answer places that each partial product covers (Fig. 4 of the multiplication paper). Empty for others."""
    if config.task != "mul":
        return []
    a_width, b_width = config.numerals.widths or (config.longest, config.longest)
    size = config.numerals.token_digits
    free = sorted({place // size for place, mark in enumerate((config.mask or "d" * b_width)[::-1]) if mark == "d"})
    return [{"multiplier_place": place, "lowest": place, "highest": place - (-a_width // size)} for place in free]
