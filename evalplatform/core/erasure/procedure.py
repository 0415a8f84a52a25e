"""Asks every app what it holds of an end user, and has them all erase it."""

from evalplatform.core.erasure.registry import Erasure, Holder, Holding, holders
from evalplatform.core.errors import Conflict


def _holders_in_order() -> list[Holder]:
    return sorted(holders, key=lambda holder: holder.stage)


def find_all(erasure: Erasure) -> None:
    """Follows copies, and copies of copies, until no app knows of another."""
    size = None
    while erasure.size != size:
        size = erasure.size
        for holder in _holders_in_order():
            if holder.find:
                holder.find(erasure)


def describe_all(erasure: Erasure) -> list[Holding]:
    holdings = []
    for holder in _holders_in_order():
        if holder.describe:
            holdings += holder.describe(erasure)
    return [holding for holding in holdings if holding.count]


def erase_all(erasure: Erasure) -> None:
    """Erases what `find_all` found, and then whatever was made from that in the meantime."""
    size = None
    while erasure.size != size:
        if erasure.obstacles:
            raise Conflict(" ".join(sorted(erasure.obstacles)), code="in_use")
        size = erasure.size
        for holder in _holders_in_order():
            holder.erase(erasure)
        find_all(erasure)
