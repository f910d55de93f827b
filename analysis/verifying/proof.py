"""A proof that a local model is right at every length, by checking every context that it can meet."""

from dataclasses import dataclass

from numeral_arith.dataset_builder.problems import Problems
from numeral_arith.trainer_scripts.inference.saved_models import SavedModel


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
    return NotCovered("its positions are not `local`")
