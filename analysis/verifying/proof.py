"""A proof that a local model is right at every length, by checking every context that it can meet.

docs/proof.md has the argument. Each context is checked by the model's own forward pass, on a short problem that has it.
"""

import copy
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from torch import Tensor
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from numeral_arith.analysis.verifying.proof_contexts import all_contexts
from numeral_arith.dataset_builder.numerals.grouped import NumeralFormat
from numeral_arith.dataset_builder.numerals.numerals import EOS
from numeral_arith.dataset_builder.numerals.rows import Rows
from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.dataset_builder.randomness import Ints
from numeral_arith.dataset_builder.tasks.catalog import built_in
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel
from numeral_arith.trainer_scripts.models.positions.catalog import alphabet_of
from numeral_arith.trainer_scripts.models.positions.local import Local
from numeral_arith.trainer_scripts.models.positions.place_model import PlaceModelForCausalLM

_SCOPES = {
    "add": "every sum of two whole numbers, zero included, of any lengths",
    "muldigit": "every product of a whole number of any length by one digit, zero included",
}
# The required margin is this many times the most that float32 moved any logit, and never less than the floor.
_ROUNDING_FACTOR, _MARGIN_FLOOR = 1000, 0.1
# Below this no score or value can overflow, and a hidden token that did would not stay hidden.
_LARGEST_WEIGHT = 1e4
# Hidden states in one pass.
_ACTIVATIONS = 2**18


@dataclass(frozen=True)
class NotCovered:
    """The argument does not apply to this run, which says nothing about its answers."""

    # A clause, as in "No proof was tried, because ...".
    reason: str


@dataclass(frozen=True)
class Proved:
    """In every context, the right token's logit leads all others by the required margin."""

    # What it answers rightly, as in "Proved for ...". It says that locality is built in.
    scope: str
    contexts: int
    least_margin: float
    required_margin: float


@dataclass(frozen=True)
class Unproved:
    """Some contexts fall short of the required margin. Where one is negative, the model is wrong."""

    contexts: int
    failing_contexts: int
    least_margin: float
    required_margin: float
    # Whole problems that meet the failing contexts, each once and the worst first. One whose margin is small but
    # positive is still answered rightly, so only `predict` makes a counterexample of it.
    suspects: Problems


def prove(saved: SavedModel, most_suspects: int = 10_000) -> NotCovered | Proved | Unproved:
    if reason := _why_not_covered(saved):
        return NotCovered(reason)
    task = saved.corpus.task
    operands, places = zip(*all_contexts(task).values(), strict=True)
    rows = saved.corpus.encode(Problems.of(operands, task.operand_count))
    positions = rows.prompt_lengths + np.array(places)
    logits, precise = (logits_before(saved.model, rows, positions, dtype) for dtype in (torch.float32, torch.float64))
    rounding = float((logits - precise).nan_to_num(0, 0, 0).abs().max())
    required = max(_MARGIN_FLOOR, _ROUNDING_FACTOR * rounding)
    right = torch.from_numpy(rows.ids[np.arange(len(rows)), positions]).long()
    margins = np.minimum(_margins(logits, right), _margins(precise, right))
    least, failing = float(margins.min()), int((margins < required).sum())
    if not failing:
        return Proved(f"{_SCOPES[task.name]}, with locality built in", len(margins), least, required)
    suspects = list(dict.fromkeys(operands[index] for index in margins.argsort(kind="stable")[:failing]))
    return Unproved(len(margins), failing, least, required, Problems.of(suspects[:most_suspects], task.operand_count))


def _why_not_covered(saved: SavedModel) -> str | None:
    """It goes by the model as it was loaded, and not by what the run's settings say of it."""
    model, task, numerals = saved.model, saved.corpus.task, saved.corpus.numerals
    if type(model) is not PlaceModelForCausalLM or type(model.scheme) is not Local:
        return "its positions are not `local`"
    if (layers := len(model.gpt_neox.layers)) != 1:
        return f"it has {layers} layers, and the argument is for one"
    if model.gpt_neox.rotary_emb.inv_freq.numel():
        return "it has rotary positions too"
    if task.name not in _SCOPES or task != replace(built_in(task.name), longest=task.longest):
        return f"its task is not {' or '.join(_SCOPES)}, as built in"
    if type(numerals) is not NumeralFormat or numerals != replace(
        NumeralFormat(10, reverse=True), reverse_operands=numerals.reverse_operands
    ):
        return "the argument is for one decimal digit a token and a reversed answer, with no padding or scratchpad"
    ends = [model.config.eos_token_id, model.generation_config.eos_token_id]
    if asdict(model.alphabet) != asdict(alphabet_of(numerals)) or ends != [numerals.id_of(EOS)] * 2:
        return "its config does not match its format"
    if not all(own.dtype == torch.float32 and (own.abs() < _LARGEST_WEIGHT).all() for own in model.parameters()):
        return f"its weights are not all float32 numbers below {_LARGEST_WEIGHT:,.0f}"
    return None


@torch.inference_mode()
def logits_before(model: PreTrainedModel, rows: Rows, positions: Ints, dtype: torch.dtype) -> Tensor:
    """The logits for each row's token at its position, given the tokens before it, from a copy of the model."""
    model = copy.deepcopy(model).cpu().to(dtype).eval()
    # Eager attention would go back to float32 for its softmax.
    model.set_attn_implementation("sdpa")
    logits = torch.empty(len(rows), model.config.vocab_size, dtype=dtype)
    with tqdm(
        total=len(rows), desc=f"Checking contexts in float{dtype.itemsize * 8}", leave=False, disable=None
    ) as bar:
        for length in np.unique(positions).tolist():
            size = max(1, _ACTIVATIONS // (length * model.config.hidden_size))
            for batch in torch.from_numpy(np.flatnonzero(positions == length)).split(size):
                ids = torch.from_numpy(rows.ids[batch.numpy(), :length]).long()
                logits[batch] = model(ids, use_cache=False, logits_to_keep=1).logits[:, -1]
                bar.update(len(batch))
    return logits


def _margins(logits: Tensor, right: Tensor) -> np.ndarray:
    """The right token's lead over every other that the model has. Logits that are not finite have the worst."""
    rivals = logits.scatter(1, right[:, None], -torch.inf).amax(dim=1)
    margins = logits.gather(1, right[:, None])[:, 0] - rivals
    return torch.where(logits.isfinite().all(dim=1), margins, -torch.inf).numpy()
