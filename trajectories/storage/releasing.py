"""Deletes references to content, and with them the content and the index entries that have no other.

A trajectory that refers to a piece refers to all below it, and a piece has a higher id than its children.
So going from the highest id down, no piece is ever left without its children.
"""

import math
import time
from collections.abc import Callable, Collection, Iterator

from django.db import OperationalError
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Length

from evalplatform.core.db.bulk_sql import chunks, delete_rows, plain_values
from trajectories import search
from trajectories.models import Content, ContentReference, Store
from trajectories.storage.locking import one_of_many_transactions

PIECES_AT_ONCE = 800
# A transaction deletes about this many bytes of compressed content at most.
MAX_BYTES = 400_000
RETRY_SECONDS = 0.02
LOCK_NOT_AVAILABLE = "55P03"


def release_content(
    trajectory_ids: list[int],
    content_ids: Collection[int],
    *,
    deadline: float = math.inf,
    check: Callable[[], None] | None = None,
) -> bool:
    """Deletes these trajectories' references to this content, and tells whether it finished in time.

    `check` is called in each transaction, and may raise an error to stop.
    """
    for chunk in _light_chunks(content_ids):
        entries = _index_entries(_held_by_no_other(trajectory_ids, chunk))
        while True:
            if time.monotonic() > deadline:
                return False
            if _try_release(trajectory_ids, chunk, entries, check):
                break
            time.sleep(RETRY_SECONDS)
    return True


def _light_chunks(content_ids: Collection[int]) -> Iterator[list[int]]:
    for ids in chunks(sorted(content_ids, reverse=True), PIECES_AT_ONCE):
        chunk = []
        byte_count = 0
        contents = Content.objects.filter(pk__in=plain_values(ids)).order_by("-pk")
        for pk, size in contents.values_list("pk", Length("data")):
            chunk.append(pk)
            byte_count += size
            if byte_count > MAX_BYTES:
                yield chunk
                chunk = []
                byte_count = 0
        if chunk:
            yield chunk


def _held_by_no_other(trajectory_ids: list[int], content_ids: list[int]) -> QuerySet[Content]:
    others = ContentReference.objects.filter(content=OuterRef("pk")).exclude(trajectory__in=trajectory_ids)
    return Content.objects.filter(~Exists(others), pk__in=plain_values(content_ids))


def _index_entries(contents: QuerySet[Content]) -> dict[int, str]:
    return dict(search.entries_of_stored(contents.filter(is_indexed=True).values_list("pk", "data")))


def _try_release(
    trajectory_ids: list[int],
    content_ids: list[int],
    entries: dict[int, str],
    check: Callable[[], None] | None,
) -> bool:
    """Returns False, with nothing changed, if a writer is just committing a reference to some of it."""
    try:
        with one_of_many_transactions():
            Store.locked()
            if check:
                check()
            candidates = _held_by_no_other(trajectory_ids, content_ids).select_for_update(nowait=True)
            locked = list(candidates.values_list("pk", flat=True))
            # A writer may have committed between the choice of a row and its lock. After the lock, none can.
            doomed = _held_by_no_other(trajectory_ids, locked)
            is_indexed = dict(doomed.values_list("pk", "is_indexed"))
            indexed = [pk for pk in sorted(is_indexed) if is_indexed[pk]]
            entries |= _index_entries(Content.objects.filter(pk__in=set(indexed) - entries.keys()))
            search.backend().remove([(pk, entries[pk]) for pk in indexed if pk in entries])
            references = ContentReference.objects.filter(trajectory__in=trajectory_ids)
            references.filter(content__in=plain_values(content_ids)).delete()
            delete_rows(Content, is_indexed)
    except OperationalError as error:
        if getattr(error.__cause__, "sqlstate", "") == LOCK_NOT_AVAILABLE:
            return False
        raise
    return True
