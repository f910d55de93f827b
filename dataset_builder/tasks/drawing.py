"""What the built-in tasks that draw their own problems share."""

from decimal import Decimal
from random import Random


def whole_number(rng: Random, longest: int) -> int:
    """Uniform in its length, as in the length grid."""
    digits = rng.randint(1, longest)
    return rng.randrange(10 ** (digits - 1), 10**digits)


def decimal(whole: int, rng: Random, places: int) -> Decimal:
    """With exactly so many places, of which the last is not 0."""
    return Decimal(f"{whole}.{rng.randrange(10 ** (places - 1)) * 10 + rng.randint(1, 9):0{places}}")
