import math
from typing import Any


def nearest_rank(ascending: Any, share: float) -> int | None:
    """A percentile that is always one of the values."""
    return int(ascending[math.ceil(share * len(ascending)) - 1]) if len(ascending) else None
