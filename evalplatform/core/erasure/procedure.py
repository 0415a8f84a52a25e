"""Asks every app what it holds of an end user, and has them all erase it."""

from evalplatform.core.erasure import end_users
from evalplatform.core.erasure.registry import Erasure, Holder, Holding, holders
from evalplatform.core.errors import Conflict


def _holders_in_order() -> list[Holder]:
    return sorted(holders, key=lambda holder: holder.stage)


def _kinds_found_by_text() -> list[str]:
    return [kind for holder in holders for kind in holder.found_by_text]


def find_all(erasure: Erasure) -> None:
    """Finds all that comes from the end user, also what an erasure that was cut short has left."""
    _follow_copies(erasure)
    size = erasure.size
    for kind in _kinds_found_by_text():
        for end_user in erasure.end_users:
            erasure.add(kind, end_users.unfinished_ids(kind, end_user))
    if erasure.size != size:
        _follow_copies(erasure)


def _follow_copies(erasure: Erasure) -> None:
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
        for kind in _kinds_found_by_text():
            end_users.note_unfinished(kind, erasure.ids(kind), erasure.end_users[0])
        for holder in _holders_in_order():
            holder.erase(erasure)
        _follow_copies(erasure)
    for end_user in erasure.end_users:
        end_users.forget_unfinished(end_user)
