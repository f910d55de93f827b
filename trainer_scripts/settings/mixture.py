"""How a run's rows are shared among its groups."""

import math
from dataclasses import dataclass

from numeral_arith.dataset_builder.description import DataSettings
from numeral_arith.errors import InputError, suggestion
from numeral_arith.fields import setting

CURRICULA = ("none", "adaptive", "staged", "even")


@dataclass(frozen=True)
class MixtureSettings:
    task_weights: str | None = setting(
        None, "A weight for each task and then each --mix_file, such as 2,1,1, or a schedule such as 1,0:1,1."
    )
    curriculum: str = setting(
        "none",
        "Draw by difficulty: adaptive (where the model is learning), staged (easy first), even, or a weight for each.",
    )
    text_file: str | None = setting(
        None, "Ordinary text to train on beside the problems: plain, or a table with `text` or `messages`."
    )
    text_share: float = setting(
        0.0,
        "The share of the training characters that is text. Default: 0.5 with --text_file, and for a model that keeps "
        "its tokenizer, which without a file replays what it writes itself.",
    )

    @property
    def by_difficulty(self) -> bool:
        return self.curriculum != "none"

    def part_stages(self, data: DataSettings) -> list[list[float]]:
        names = data.part_names
        return stages_in(self.task_weights, "task_weights", names) if self.task_weights else [[1.0] * len(names)]

    def check(self, data: DataSettings) -> None:
        self.part_stages(data)
        if self.curriculum[:1].isalpha() and self.curriculum not in CURRICULA:
            raise InputError(
                f"unknown curriculum {self.curriculum!r}{suggestion(self.curriculum, CURRICULA) or '.'} "
                f"Choices: {', '.join(CURRICULA)}, or a weight for each difficulty"
            )
        if self.task_weights and self.curriculum not in CURRICULA:
            raise InputError("a weight for each difficulty replaces --task_weights; give only one of them")
        if self.by_difficulty and data.widths and not data.is_stream:
            raise InputError("with fixed widths a curriculum draws new problems, so it needs --scale stream")
        if self.by_difficulty and data.simple:
            raise InputError("a curriculum takes the place of simple samples; give --simple 0 or --curriculum none")


def stages_in(text: str, name: str, groups: list[str]) -> list[list[float]]:
    """The weights at evenly spaced steps, from the first to the last.

    >>> stages_in("2,0 : 1,1", "task_weights", ["add", "mul"])
    [[2.0, 0.0], [1.0, 1.0]]
    """
    try:
        stages = [[float(weight) for weight in stage.split(",")] for stage in text.split(":")]
    except ValueError:
        raise InputError(f"write {name} as numbers, like 2,1,1 or the schedule 1,0:1,1, not {text!r}") from None
    for weights in stages:
        if len(weights) != len(groups):
            raise InputError(
                f"{name} needs one weight for each of {'; '.join(groups)}, so {len(groups)} and not {len(weights)}"
            )
        if not (math.isfinite(sum(weights)) and min(weights) >= 0 and max(weights) > 0):
            raise InputError(f"{name} must be finite and not negative, with at least one above 0, not {text!r}")
    return stages
