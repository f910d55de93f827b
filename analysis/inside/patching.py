"""Activation patching: give a model one problem, with one activation from another, and see whose answer it writes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from numeral_arith.analysis.inside.examples import check_steps, example_problems, example_title
from numeral_arith.analysis.inside.sites import SITES, hooked, module_at
from numeral_arith.analysis.reports.patching_figure import Patching, patching_figure
from numeral_arith.analysis.results import ListResult
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.dataset_builder.tasks.user_functions import TaskName
from numeral_arith.errors import InputError, unknown
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.machine import without_mask_advice
from numeral_arith.trainer_scripts.plain.batching import in_batches, rows_that_fit
from numeral_arith.trainer_scripts.plain.teacher_forcing import evaluating, on_device

# In logits. A share of a smaller gap between the two problems would be mostly rounding.
_SMALLEST_GAP = 1e-3


def patch(
    model: str | PathLike[str],
    source: str,
    target: str,
    *,
    sites: Iterable[str] | None = None,
    task: TaskName | None = None,
    device: str | None = None,
    trust_code: bool = False,
) -> ListResult:
    """Run the problem `target` with activations from `source`, one at a time. Return a row for each.

    The two prompts have the same number of tokens. At the first token where their answers differ, `logit_difference` is
    the logit of the source's token less the target's. `effect` rescales it to 0 on the target and 1 on the source.
    `sites` picks from `residual`, `attention` and `mlp`, which go by layer and position, and `heads`.

    >>> rows = patch("results/add-long", "15+27", "11+21", sites=["residual", "heads"])
    >>> list(rows[0]), list(rows.figures)
    (['site', 'layer', 'position', 'head', 'token', 'logit_difference', 'effect'], ['patching'])
    """
    saved = SavedModel.open(model, task, device=device, trust_code=trust_code)
    check_steps(saved)
    found = patch_pair(saved, example_problems(saved, [source, target]), [sites] if isinstance(sites, str) else sites)
    return ListResult(found.rows).showing(None, {"patching": found.rows}, lambda: {"patching": patching_figure(found)})


@dataclass(frozen=True)
class Contrast:
    """Two rows, the source and the target, up to the first token at which their answers differ."""

    ids: Ints
    next_tokens: Ints

    @classmethod
    def of(cls, rows: Rows, titles: Sequence[str]) -> "Contrast":
        start, other = rows.prompt_lengths
        if start != other:
            raise InputError(
                f"patching needs prompts of one length; {titles[0]} has {start} tokens and {titles[1]} has {other}"
            )
        differing = np.flatnonzero(rows.ids[0, start:] != rows.ids[1, start:])
        if not len(differing):
            raise InputError(f"patching needs two different answers, but got {titles[0]} and {titles[1]}")
        end = start + differing[0]
        return cls(rows.ids[:, :end].astype(np.int64), rows.ids[:, end].astype(np.int64))

    def logit_differences(self, model: PreTrainedModel, ids: Ints) -> list[float]:
        with evaluating(model), without_mask_advice():
            logits = model(input_ids=on_device(ids, model), use_cache=False).logits[:, -1].float()
        return list((logits[:, self.next_tokens[0]] - logits[:, self.next_tokens[1]]).tolist())


def patch_pair(saved: SavedModel, pair: Problems, sites: Iterable[str] | None = None) -> Patching:
    """By default at every site that the model has."""
    model, vocabulary = saved.model, saved.corpus.numerals.vocabulary
    layers = range(model.config.num_hidden_layers)
    present = [site for site in SITES if all(module_at(model, site, layer) is not None for layer in layers)]
    sites = list(dict.fromkeys(sites or present))
    for site in (site for site in sites if site not in present):
        raise unknown("site of this model", str(site), present)
    titles = [example_title(saved, pair[index : index + 1]) for index in range(2)]
    contrast = Contrast.of(saved.corpus.encode(pair), titles)
    on_source, on_target = contrast.logit_differences(model, contrast.ids)
    gap = on_source - on_target
    tokens = [" for ".join(vocabulary[token] for token in dict.fromkeys(both)) for both in contrast.ids.T.tolist()]
    rows: list[dict[str, Any]] = []
    for site, layer in tqdm([*product(sites, layers)], "Patching", leave=False, disable=None):
        for index, difference in enumerate(patched(model, contrast, site, layer)):
            by_position = {"position": index, "head": None, "token": tokens[index]} if site != "heads" else {}
            effect = (difference - on_target) / gap if abs(gap) >= _SMALLEST_GAP else None
            rows.append(
                {"site": site, "layer": layer}
                | (by_position or {"position": None, "head": index, "token": None})
                | {"logit_difference": difference, "effect": effect}
            )
    written = [vocabulary[token] for token in contrast.next_tokens]
    return Patching(titles, tokens, written, [on_source, on_target], rows)


def patched(model: PreTrainedModel, contrast: Contrast, site: str, layer: int) -> list[float]:
    """The target's logit difference with the source's activations at each position, or for `heads` in each head."""
    from_source: list[Tensor] = []
    with hooked(model, site, layer, lambda states, _: from_source.append(states.clone())):
        contrast.logit_differences(model, contrast.ids[:1])
    length, heads = contrast.ids.shape[1], model.config.num_attention_heads
    # For each patch, the positions and the coordinates that it replaces.
    if site == "heads":
        masks = np.eye(heads, dtype=bool).repeat(from_source[0].shape[-1] // heads, axis=1)[:, None, :]
    else:
        masks = np.eye(length, dtype=bool)[:, :, None]
    differences: list[float] = []

    def run(batch: Ints) -> None:
        mask = on_device(masks[batch], model)
        with hooked(model, site, layer, lambda states, visit: torch.where(mask, from_source[visit], states)):
            differences.extend(contrast.logit_differences(model, contrast.ids[1:].repeat(len(batch), axis=0)))

    in_batches(run, np.arange(len(masks)), rows_that_fit(model, length, length**2, length))
    return differences


def closest_pair(rows: Rows) -> Ints | None:
    """Of rows of one shape, two with different answers whose prompts differ in the fewest tokens."""
    start = rows.prompt_lengths[0]
    distances = np.zeros((len(rows), len(rows)), np.int16)
    for tokens in rows.ids[:, :start].T:
        distances += tokens[:, None] != tokens
    answers = np.unique(rows.ids[:, start:], axis=0, return_inverse=True)[1].ravel()
    distances[(answers[:, None] == answers) | (distances == 0)] = start + 1
    return np.array(divmod(distances.argmin(), len(rows))) if distances.min() <= start else None
