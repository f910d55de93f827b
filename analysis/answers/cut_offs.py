"""Replies that a token limit stopped, by what their table says. They are neither right nor wrong."""

from collections.abc import Sequence

from numeral_arith.replies.reply_text import goes_past_its_turn
from numeral_arith.tables.blocks import Block
from numeral_arith.tables.names import key

# The ends of the names under which `probe` and the interfaces of models say why a reply ended.
_NAMES = ("finishreason", "finishreasontype", "stopreason", "donereason", "incompletedetailsreason", "cutoff")
_LIMITS = {"length", "maxtokens", "maxoutputtokens", "modellength", "modelcontextwindowexceeded"}
_FLAGS = {"true", "1"}


def cut_off_rows(block: Block, prediction: str, texts: Sequence[str]) -> list[int]:
    """Their indices. Where a row has several replies, such as a judge's, the reason nearest to `prediction` counts."""
    path = set(prediction.split("."))
    nearness = {name: len(path & set(name.split("."))) for name in block.names if key(name).endswith(_NAMES)}
    stopped: set[int] = set()
    for name in nearness:
        if nearness[name] == max(nearness.values()):
            # After several turns, the last one's.
            reasons = [cell[-1] if isinstance(cell, list) else cell or "" for cell in block.column(name)]
            wanted = _FLAGS if key(name) == "cutoff" else _LIMITS
            limits = {reason for reason in set(reasons) if key(reason) in wanted}
            stopped.update(index for index, reason in enumerate(reasons) if reason in limits)
    return [index for index in sorted(stopped) if not goes_past_its_turn(texts[index])]
