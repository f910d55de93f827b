"""Attention maps, and a number for the staircase in them (Fig. 3 of the multiplication paper)."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers import PreTrainedModel

from numeral_arith.analysis.inside.subtasks import AnswerLabels, answer_layout
from numeral_arith.dataset_builder.numerals.numerals import Numerals
from numeral_arith.dataset_builder.numerals.rows import ANSWER, STEP, Rows
from numeral_arith.dataset_builder.problems import operand_names
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.errors import InputError
from numeral_arith.trainer_scripts.models.families import attention_output
from numeral_arith.trainer_scripts.plain.teacher_forcing import evaluating, on_device

_BATCH_ROWS = 64
# A staircase needs this many steps, or as many as the operand has tokens.
_MIN_STEPS = 3


@dataclass(frozen=True)
class Layout:
    """Where the tokens of each number stand, by place, in rows that all have one shape."""

    a: Ints
    b: Ints
    answer: Ints
    names: list[str]

    @classmethod
    def of(cls, labels: AnswerLabels, numerals: Numerals) -> "Layout":
        (roles,), (places,) = answer_layout(numerals, labels.rows[:1])
        names = [numerals.vocabulary[token] for token in labels.rows.ids[0, : labels.rows.lengths[0]]]
        letters = dict(enumerate(operand_names(max(2, roles.max() + 1)))) | {ANSWER: "A", STEP: "S"}
        for position in np.flatnonzero(roles != -1):
            names[position] = f"{letters[roles[position]]}{places[position]}"
        a, b, answer = (np.flatnonzero(roles == role)[places[roles == role].argsort()] for role in (0, 1, ANSWER))
        return cls(a, b, answer, names)


def mean_attention(model: PreTrainedModel, rows: Rows) -> NDArray[np.float32]:
    """The weights by layer, head, query and key, averaged over rows of one length. It needs eager attention.

    They are read off the blocks, since a user's model may not return them. One that runs several times gives its mean.
    """
    ids, layers = rows.ids[:, : rows.lengths[0] - 1], range(model.config.num_hidden_layers)
    totals: list[Any] = [0 for _ in layers]
    counts = [0 for _ in layers]

    def add(layer: int, _: Any, __: Any, output: Any) -> None:
        if isinstance(output, tuple) and output[1] is not None:
            totals[layer] += output[1].sum(dim=0).cpu().numpy()
            counts[layer] += len(output[1])

    with evaluating(model), ExitStack() as hooks:
        for layer in layers:
            projection = attention_output(model, layer)
            attention = next(module for module in model.modules() if projection in module.children())
            hooks.enter_context(attention.register_forward_hook(partial(add, layer)))
        for start in range(0, len(ids), _BATCH_ROWS):
            inputs = on_device(ids[start : start + _BATCH_ROWS], model).long()
            model(input_ids=inputs, output_attentions=True, use_cache=False)
    if not all(counts):
        raise InputError(f"block {counts.index(0)} of this model gives no attention weights")
    return np.stack([total / count for total, count in zip(totals, counts, strict=True)])


def staircase(weights: NDArray[np.float32], layout: Layout) -> dict[str, Any]:
    """How much one head follows the place being written along an operand.

    While writing place p, a perfect staircase puts all its weight on place p + offset of one operand. The score is the
    mean weight there, over the places where that token exists, for the operand and offset that score highest. A
    one-token operand has no staircase, unless both are that short.
    """
    writing = weights[layout.answer - 1]
    places = np.arange(len(layout.answer))
    candidates = []
    for operand, positions in (("a", layout.a), ("b", layout.b)):
        if len(positions) <= 1 and max(len(layout.a), len(layout.b)) > 1:
            continue
        for offset in range(1 - len(places), len(positions)):
            steps = places[(places + offset >= 0) & (places + offset < len(positions))]
            if len(positions) and len(steps) >= min(_MIN_STEPS, len(positions), len(places)):
                candidates.append((float(writing[steps, positions[steps + offset]].mean()), operand, offset))
    score, operand, offset = max(candidates, default=(0.0, "a", 0))
    shares = {
        f"on_{name}": float(writing[:, getattr(layout, name)].sum(axis=1).mean()) for name in ("a", "b", "answer")
    }
    return {"staircase": score, "operand": operand, "offset": offset, **shares}
