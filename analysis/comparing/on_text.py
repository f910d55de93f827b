"""What the candidates' bits per byte on held-out text show, and what else may have caused a gap."""

from collections.abc import Sequence

from numeral_arith.analysis.comparing.gaps import Scores, pairs_ahead
from numeral_arith.analysis.comparing.verdict import listed
from numeral_arith.analysis.results import BITS


def text_in_words(scores: Sequence[Scores], words_alike: bool, rates_alike: bool) -> str:
    """`words_alike` says that all cut text without digits in the same way."""

    def scored(candidates: Sequence[Scores]) -> str:
        return listed([f"{own.name} ({own.mean(BITS):.3f})" for own in candidates])

    leader, *rivals = candidates = sorted(scores, key=lambda own: own.mean(BITS))
    ahead = pairs_ahead(candidates, BITS)
    behind = [own for own in rivals if (leader.name, own.name) in ahead]
    close = [own for own in rivals if own not in behind]
    sentences = [f"On text, {leader.name} needs the fewest bits per byte ({leader.mean(BITS):.3f})."]
    if behind:
        sentences.append(f"Its lead over {scored(behind)} is beyond seed noise.")
    if close:
        sentences.append(f"Its lead over {scored(close)} is within seed noise.")
    if not words_alike:
        sentences.append(
            "They also split words differently, which moves the bits and the problems' share of the tokens, "
            "so a gap here need not come from the digits."
        )
    if not rates_alike:
        sentences.append(
            "Their learning rates were chosen for arithmetic and differ, which moves the bits too; "
            "--learning_rate gives all the same one."
        )
    return " ".join(sentences)
