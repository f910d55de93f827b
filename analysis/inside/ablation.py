"""Knock out one attention head at a time, and see which subtasks suffer. Each head costs two passes over the rows."""

from collections import defaultdict
from contextlib import AbstractContextManager
from itertools import product
from typing import Any

import torch
from torch import Tensor
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from numeral_arith.analysis.inside.sites import hooked
from numeral_arith.analysis.inside.subtasks import COMPOUND_SUBTASKS, AnswerLabels
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.trainer_scripts.plain.teacher_forcing import teacher_forced

# A head whose loss costs no subtask this much accuracy has no role.
_SMALLEST_DROP = 0.02


def ablated(
    model: PreTrainedModel, layer: int, head: int, replacement: Tensor | None = None
) -> AbstractContextManager[None]:
    """Replace a head's output with zeros, or with its part of `replacement`, which has a row for each position."""

    def replace(states: Tensor, visit: int) -> Tensor:
        heads = states.unflatten(-1, (model.config.num_attention_heads, -1)).clone()
        heads[:, :, head] = 0 if replacement is None else replacement.view(-1, *heads.shape[1:])[visit, :, head]
        return heads.flatten(-2)

    return hooked(model, "heads", layer, replace)


def _mean_outputs(model: PreTrainedModel, layer: int, rows: Rows) -> Tensor:
    """For each time that the block runs."""
    totals: dict[int, list[tuple[Tensor, int]]] = defaultdict(list)
    with hooked(model, "heads", layer, lambda states, visit: totals[visit].append((states.sum(dim=0), len(states)))):
        teacher_forced(model, rows)
    # A batch that ran out of memory is done again in halves, so the hook may have seen some rows twice.
    means = [
        torch.stack([total for total, _ in own]).sum(dim=0) / sum(count for _, count in own) for own in totals.values()
    ]
    return torch.stack(means)


def ablation_table(model: PreTrainedModel, labels: AnswerLabels) -> list[dict[str, Any]]:
    """Teacher-forced loss and accuracy for each head, kind of ablation and subtask, on rows of one length.

    `zero` removes the head. `mean` gives it its average output at that position, which removes only what it knew about
    the problem at hand.
    """
    rows, subtasks = labels.rows, labels.by_subtask() or {"whole answer": labels.places >= 0}

    def measure() -> dict[str, tuple[float, float]]:
        forced = teacher_forced(model, rows)
        right = forced.choices == rows.ids
        return {name: (float(forced.losses[mask].mean()), float(right[mask].mean())) for name, mask in subtasks.items()}

    intact, table = measure(), []
    layers, heads = range(model.config.num_hidden_layers), range(model.config.num_attention_heads)
    means = [_mean_outputs(model, layer, rows) for layer in layers]
    for layer, head, kind in tqdm([*product(layers, heads, ("zero", "mean"))], "Ablating", leave=False, disable=None):
        with ablated(model, layer, head, means[layer] if kind == "mean" else None):
            scores = measure()
        table += [
            {"layer": layer, "head": head, "ablation": kind, "subtask": name, "loss": loss, "accuracy": accuracy}
            | {"loss_rise": loss - intact[name][0], "accuracy_drop": intact[name][1] - accuracy}
            for name, (loss, accuracy) in scores.items()
        ]
    return table


def role(table: list[dict[str, Any]], layer: int, head: int) -> str:
    """The basic subtask that loses most accuracy under mean ablation, or a compound one if that loses twice as much.

    The worst hit alone would say little: UC and UCFC build on the basic subtasks, so they suffer with any of them.
    """
    drops = {
        row["subtask"]: row["accuracy_drop"]
        for row in table
        if (row["layer"], row["head"], row["ablation"]) == (layer, head, "mean")
    }
    if max(drops.values()) < _SMALLEST_DROP:
        return "none"
    return max(drops, key=lambda subtask: drops[subtask] / (2 if subtask in COMPOUND_SUBTASKS else 1))
