"""What `verify` has shown of a run. It is stored with a hash of the weights, and holds for no others."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from numeral_arith.errors import InputError
from numeral_arith.files import file_hash, in_turn, read_json, write_json, write_text
from numeral_arith.hub_cards.cards import with_verdicts
from numeral_arith.trainer_scripts.runs.opening import weights_hash
from numeral_arith.trainer_scripts.runs.run_folder import FORMAT_VERSION, RunFolder

VERDICTS = "verification.json"
COUNTEREXAMPLES = "counterexamples.jsonl"
Status = Literal["falsified", "proved", "not_falsified"]
# What says most comes first.
_ORDER = ("falsified", "proved", "not_falsified")


@dataclass(frozen=True)
class Cause:
    """How many wrong answers share it, and the smallest of them."""

    cause: str
    count: int
    problem: str
    answer: str
    prediction: str | None


@dataclass(frozen=True)
class Verdict:
    status: Status
    scope: str
    problems_tried: int
    wrong_answers: int
    # All of that in a sentence or two.
    statement: str
    seed: int
    causes: list[Cause]

    @property
    def rank(self) -> tuple[int, int, int]:
        return _ORDER.index(self.status), -self.wrong_answers, -self.problems_tried


@dataclass(frozen=True)
class _Stored:
    format_version: int
    model_hash: str
    verdicts: list[Verdict]


def model_hash(folder: RunFolder) -> str | None:
    """Of the weights and the config that says how they compute. None for a copy that lacks them."""
    with suppress(InputError):
        return weights_hash(folder) + "".join(map(file_hash, folder.path.glob("config.json")))
    return None


def verdicts_of(folder: RunFolder) -> list[Verdict]:
    """The strongest for each scope, with wrong answers first. None that was reached for other weights."""
    path = folder.path / VERDICTS
    if not path.exists():
        return []
    try:
        stored = TypeAdapter(_Stored).validate_python(read_json(path))
    except (InputError, ValidationError):
        raise InputError(f"{path} is damaged, or of a later release; delete it, and run `verify` again") from None
    if stored.format_version > FORMAT_VERSION:
        raise InputError(f"{path} has format {stored.format_version}; upgrade numeral-arith")
    return stored.verdicts if stored.model_hash == model_hash(folder) else []


def store(
    folder: RunFolder, hashed: str | None, verdicts: Sequence[Verdict], rows: Sequence[Mapping[str, str]]
) -> None:
    """Add to what is known of the model with that hash, and to its card. `rows` are its counterexamples."""
    folder.check_free()
    if not hashed or hashed != model_hash(folder):
        raise InputError("its weights have changed meanwhile")
    with in_turn(folder.path / f".{VERDICTS}.lock"):
        earlier, examples, card = verdicts_of(folder), folder.path / COUNTEREXAMPLES, folder.path / "README.md"
        lines = examples.read_text("utf-8").splitlines() if earlier and examples.exists() else []
        lines += map(json.dumps, rows)
        if lines:
            write_text(examples, "".join(f"{line}\n" for line in dict.fromkeys(lines)))
        else:
            examples.unlink(missing_ok=True)
        by_scope: dict[str, Verdict] = {}
        for verdict in sorted([*verdicts, *earlier], key=lambda verdict: verdict.rank):
            by_scope.setdefault(verdict.scope, verdict)
        write_json(folder.path / VERDICTS, asdict(_Stored(FORMAT_VERSION, hashed, list(by_scope.values()))))
        if card.exists():
            write_text(card, with_verdicts(card.read_text("utf-8"), list(map(asdict, by_scope.values()))))
