"""What the rest of a run must know of each position scheme. The schemes themselves are in `models/positions/`."""

from dataclasses import dataclass
from typing import Literal

SchemeName = Literal["none", "learned", "rotary", "abacus", "coupled", "place_bias", "pooled_bias", "window", "local"]
SCHEME_HELP = "From scratch: how the model is told the order of tokens. Some go by place value. Or your FILE.py:NAME."


@dataclass(frozen=True)
class Scheme:
    # Whether it has a table of positions or places, whose rows it adds to the tokens' embeddings.
    has_table: bool = False
    # The format that one needs to go by place value. Unless an answer is reversed, its first place gives its length.
    needs: tuple[str, ...] = ()
    # Whether --max_position_embeddings means nothing to it.
    is_unbounded: bool = False


SCHEMES = {
    "none": Scheme(is_unbounded=True),
    "learned": Scheme(has_table=True),
    "abacus": Scheme(True, ("reverse", "reverse_operands")),
    "coupled": Scheme(True, ("reverse", "pad_operands")),
    "place_bias": Scheme(needs=("reverse",), is_unbounded=True),
    "pooled_bias": Scheme(needs=("reverse",), is_unbounded=True),
    "window": Scheme(needs=("reverse",), is_unbounded=True),
    "local": Scheme(needs=("reverse",), is_unbounded=True),
}
