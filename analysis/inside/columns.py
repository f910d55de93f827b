"""How a model works through the columns of a sum or product: the digits that it reads, and the sums that it holds."""

from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedModel

from numeral_arith.analysis.inside.attention import Layout
from numeral_arith.dataset_builder.digits import Digits
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.tasks.columns import running_sums
from numeral_arith.trainer_scripts.plain.passes import recording
from numeral_arith.trainer_scripts.plain.teacher_forcing import evaluating, on_device

# A head reads a token if it gives it this much of its attention.
READS_ABOVE = 0.4
FEWEST_PROBED_ROWS = 200
_BATCH_ROWS = 256
# Of the states' mean variance. It matters only if there are few rows for the model's width.
_RIDGE = 1e-4


def digits_read(attention: NDArray[np.float32], layout: Layout) -> list[dict[str, Any]]:
    """A row for each operand token that a head reads while a place is written."""
    operands = [*layout.a, *layout.b]
    writing = attention[:, :, layout.answer - 1][..., operands]
    return [
        {"layer": layer, "head": head, "place": place, "token": layout.names[operands[key]]}
        | {"attention": float(writing[layer, head, place, key])}
        for layer, head, place, key in np.argwhere(writing >= READS_ABOVE).tolist()
    ]


def pairs_read(reads: list[dict[str, Any]], layout: Layout) -> list[dict[str, Any]]:
    """For each pair of tokens in a product: the first head that reads each of them while their column is written."""
    first: dict[tuple[int, str], str] = {}
    for row in reads:
        first.setdefault((row["place"], row["token"]), "layer {layer}, head {head}".format(**row))
    return [
        {
            "a": a,
            "b": b,
            "place": a + b,
            "a_read_by": first.get((a + b, f"a{a}")),
            "b_read_by": first.get((a + b, f"b{b}")),
        }
        for a, b in product(range(len(layout.a)), range(len(layout.b)))
    ]


def column_probes(model: PreTrainedModel, rows: Rows, layout: Layout, columns: Digits) -> list[dict[str, Any]]:
    """How well a linear map reads each column's sum, and the carry into it, off each block's output.

    The rows have one shape, and a token is one digit. A map is fitted on three quarters of them, at the position that
    writes the column's digit, and scored on the rest. A value that never varies is left out.
    """
    states, fitted = _states(model, rows, layout), len(rows) * 3 // 4
    targets = {"column sum": columns, "carry": running_sums(columns) - columns}
    table = []
    for (name, values), layer, place in product(targets.items(), states, range(len(layout.answer))):
        truth = values[:, place].astype(float) if place < values.shape[1] else np.zeros(len(rows))
        if truth[:fitted].var() and truth[fitted:].var():
            errors = _held_out_errors(states[layer][:, place].astype(float), truth, fitted)
            explained = 1 - np.mean(errors**2) / truth[fitted:].var()
            scores = {"variance_explained": float(explained), "exact_share": float(np.mean(abs(errors) < 0.5))}
            table.append({"value": name, "layer": layer, "place": place} | scores)
    return table


def _states(model: PreTrainedModel, rows: Rows, layout: Layout) -> dict[int, np.ndarray]:
    """By layer: each row's states at the positions that write the answer, from the units up."""
    layers, batches = range(model.config.num_hidden_layers), []
    for start in range(0, len(rows), _BATCH_ROWS):
        ids = on_device(rows.ids[start : start + _BATCH_ROWS, : rows.lengths[0] - 1], model).long()
        with evaluating(model), recording(model, layers, torch.ones_like(ids, dtype=torch.bool)) as states:
            model(input_ids=ids, use_cache=False)
        batches.append([states[layer].unflatten(0, ids.shape)[:, layout.answer - 1].cpu().numpy() for layer in layers])
    return dict(enumerate(np.concatenate(batches, axis=1)))


def _held_out_errors(states: np.ndarray, truth: np.ndarray, fitted: int) -> np.ndarray:
    states, truth = states - states[:fitted].mean(axis=0), truth - truth[:fitted].mean()
    gram = states[:fitted].T @ states[:fitted]
    ridge = (_RIDGE * np.trace(gram) / len(gram) or 1) * np.eye(len(gram))
    return states[fitted:] @ np.linalg.solve(gram + ridge, states[:fitted].T @ truth[:fitted]) - truth[fitted:]
