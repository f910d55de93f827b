"""What the candidates' scores show, and what they leave open. docs/tokenizers.md has the rules in words.

In simulations with normal noise, two or six equal candidates are put in an order in 1 to 6 % of comparisons.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from numeral_arith.analysis.comparing.gaps import SIGNIFICANCE, Gap, Scores, pairs_ahead
from numeral_arith.metrics.percentages import percent

EXACT, SIMILARITY = "exact_match_accuracy", "normalized_edit_similarity"
MOST_SEEDS = 100
# Below this exact match, a model has not learnt the task, and only its right digits tell anything.
_LEARNT = 0.1
# Two candidates are equal only if their gap is shown to be under this.
_MARGIN = 0.05
# The number of seeds that we advise leaves a question open this often.
_STILL_OPEN = 0.2


@dataclass(frozen=True)
class Verdict:
    metric: str
    # By their means, highest first.
    candidates: list[Scores]
    # Each pair of names whose first is shown to be ahead of its second.
    ahead: set[tuple[str, str]]
    # By name: the most by which a candidate that is equal to the leader may differ from it.
    equal_within: dict[str, float]

    @property
    def leader(self) -> Scores:
        return self.candidates[0]

    def ranks(self, name: str) -> tuple[int, int]:
        """The highest and the lowest rank that the evidence allows."""
        above, below = (sum(pair[side] == name for pair in self.ahead) for side in (1, 0))
        return 1 + above, len(self.candidates) - below

    @property
    def behind(self) -> list[Scores]:
        return [own for own in self.candidates if self.ranks(own.name)[0] > 1]

    @property
    def equal(self) -> list[Scores]:
        return [own for own in self.candidates if own.name in self.equal_within]

    @property
    def undecided(self) -> list[Scores]:
        return [own for own in self.candidates[1:] if own not in self.behind + self.equal]

    @property
    def recommended(self) -> str | None:
        """Of the leader and its equals, the one with the fewest tokens."""
        if self.undecided or self.metric != EXACT:
            return None
        return min([self.leader, *self.equal], key=lambda own: own.tokens_per_problem).name

    @property
    def seeds_needed(self) -> int | None:
        """To settle what is undecided, if the means and spreads stay as they are. None if no number of seeds would."""
        tail = _tail(self.candidates)

        def settles(rival: Scores, seeds: int) -> bool:
            gap = Gap.between(self.leader, rival, self.metric, seeds)
            return gap.luck(tail) + gap.luck(_STILL_OPEN) < max(gap.size, _MARGIN - gap.size)

        more = range(len(self.leader.by_seed[self.metric]) + 1, MOST_SEEDS + 1)
        return next((seeds for seeds in more if all(settles(rival, seeds) for rival in self.undecided)), None)


def judge(scores: Sequence[Scores]) -> Verdict:
    metric = EXACT if max(own.mean(EXACT) for own in scores) >= _LEARNT else SIMILARITY
    leader, *rivals = candidates = sorted(scores, key=lambda own: -own.mean(metric))
    ahead = pairs_ahead(candidates, metric)
    # That the leader beats every rival is one claim, which has to pass every test, so it needs no correction for pairs.
    to_leader = {own.name: Gap.between(leader, own, metric) for own in rivals}
    if all(gap.p_value < SIGNIFICANCE for gap in to_leader.values()):
        ahead |= {(leader.name, name) for name in to_leader}

    equal_within = {}
    for name, gap in to_leader.items():
        differs = gap.p_value < SIGNIFICANCE or any(name == behind for _, behind in ahead)
        if not differs and (bound := gap.size + gap.luck(_tail(candidates))) <= _MARGIN:
            equal_within[name] = bound
    return Verdict(metric, candidates, ahead, equal_within)


def _tail(candidates: Sequence[Scores]) -> float:
    """Of two-sided intervals that hold for all of the leader's rivals at once."""
    return SIGNIFICANCE / 2 / max(len(candidates) - 1, 1)


def in_words(verdict: Verdict) -> str:
    def scored(*candidates: Scores) -> str:
        return listed([f"{own.name} ({percent(own.mean(verdict.metric))} %)" for own in candidates])

    leader, behind, equal, undecided = verdict.leader, verdict.behind, verdict.equal, verdict.undecided
    sentences = []
    if verdict.metric != EXACT:
        sentences.append(f"None gets {100 * _LEARNT:.0f} % exactly right, so this goes by edit similarity.")
    if not (equal or undecided):
        sentences.append(f"{scored(leader)} does best, clearly ahead of {scored(*behind)}.")
    if equal:
        points = math.ceil(1000 * max(verdict.equal_within.values())) / 10
        sentences.append(f"{scored(leader)} is equal within {points:.1f} points to {scored(*equal)}.")
    if undecided:
        sentences.append(f"Not decided between {scored(leader, *undecided)}.")
    if behind and (equal or undecided):
        sentences.append(f"Ruled out: {scored(*behind)}.")

    if verdict.metric != EXACT:
        sentences.append("So early in learning, the order may change with more data; try a larger --scale.")
    elif undecided and (seeds := verdict.seeds_needed):
        sentences.append(f"If the means and spreads hold, --seeds {seeds} should decide it.")
    elif undecided:
        sentences.append(
            f"Even {MOST_SEEDS} seeds may not decide it; more test problems (--max_eval_samples) or data (--scale) may."
        )
    elif equal and len({own.tokens_per_problem for own in [leader, *equal]}) > 1:
        sentences.append(f"Of these equals, {verdict.recommended} needs the fewest tokens.")
    return " ".join(sentences)


def listed(names: Sequence[str]) -> str:
    """
    >>> listed(["a"]), listed(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
