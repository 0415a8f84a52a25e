"""Takes away, in short transactions, what trajectories hold and do not need.

That is all of one that is hidden or has no trace, and of any other the content that its spans do not use: a
trace has moved away, a span was replaced, or a large batch was given up half way.
"""

import time
from contextlib import suppress
from functools import partial

from django.db import transaction
from django.db.models import CharField, Exists, F, OuterRef, Value
from django.db.models.functions import Cast, Concat
from django.utils import timezone

from evalplatform.core.db.bulk_sql import chunks, delete_rows, insert_rows, plain_values
from evalplatform.core.errors import NotFound
from trajectories.models import (
    ERASED,
    Cleanup,
    ContentReference,
    Facet,
    OutlineSegment,
    Rerun,
    SpanChange,
    StoredEvent,
    StoredSpan,
    Trace,
    Trajectory,
    TurnChange,
)
from trajectories.storage.contents import ContentLoader
from trajectories.storage.handing_over import hand_over_spans, left_behind
from trajectories.storage.locking import WriteConflict, lock_existing, one_of_many_transactions
from trajectories.storage.moving import empty_trajectories, schedule_cleanups
from trajectories.storage.releasing import release_content
from trajectories.storage.summaries import SpanSummary
from trajectories.storage.summarising import combine

TRAJECTORIES_AT_ONCE = 50
ROWS_AT_ONCE = 900


def clean_up(deadline: float) -> None:
    """Does the cleanups that are due, until the deadline. A trajectory with one that is not due yet waits."""
    now = timezone.now()
    # A long trace's content must be held by its new trajectory before the old one lets go of it.
    if not hand_over_spans(deadline):
        return
    later = Cleanup.objects.filter(trajectory=OuterRef("trajectory"), due_at__gt=now)
    due = Cleanup.objects.filter(~Exists(later), due_at__lte=now).order_by("trajectory")
    for ids in chunks(list(due.values_list("trajectory", flat=True).distinct()), TRAJECTORIES_AT_ONCE):
        if time.monotonic() > deadline:
            return
        trajectories = Trajectory.objects.filter(pk__in=ids).order_by()
        _hide_empty(ids)
        hidden = trajectories.filter(key__startswith=ERASED)
        delete_hidden(list(hidden.values_list("pk", flat=True)), deadline)
        # The outline of a stale one may still use what its spans do not.
        assembled = trajectories.filter(is_stale=False).exclude(key__startswith=ERASED)
        for pk, version in assembled.values_list("pk", "version"):
            if time.monotonic() < deadline:
                # If it is written to meanwhile, its cleanup stays due.
                with suppress(WriteConflict, NotFound):
                    _release_unused(pk, version)


def _is_prepared_for() -> Exists:
    return Exists(Cleanup.objects.filter(trajectory=OuterRef("pk"), due_at__gt=timezone.now()))


def _hide_empty(ids: list[int]) -> None:
    empty = empty_trajectories().filter(~_is_prepared_for(), pk__in=ids).order_by()
    empty_ids = empty.exclude(key__startswith=ERASED).values_list("pk", flat=True)
    if found := list(empty_ids):
        with transaction.atomic():
            lock_existing(found)
            hide(list(empty_ids.filter(pk__in=found)))


def hide(ids: list[int]) -> None:
    """Makes locked trajectories look deleted. A span that comes for one now begins a new trajectory."""
    now = timezone.now()
    Trajectory.objects.filter(pk__in=ids).update(
        **combine([]).columns(now),
        key=Concat(Value(ERASED), Cast("pk", CharField())),
        external_id="",
        packed_outline=b"",
        has_segments=False,
        is_stale=False,
        outline_version=F("outline_version") + 1,
    )
    for model in (Facet, OutlineSegment, SpanChange, Cleanup):
        model._default_manager.filter(trajectory__in=ids).delete()
    schedule_cleanups(ids)
    insert_rows(TurnChange, ["trajectory_id", "from_turn"], [(pk, 1) for pk in ids])


def delete_hidden(ids: list[int], deadline: float) -> None:
    """Deletes hidden trajectories, or as much of them as it can until the deadline."""
    if not ids:
        return
    events = StoredEvent.objects.filter(trace__trajectory__in=ids)
    spans = StoredSpan.objects.filter(trajectory__in=ids)
    traces = Trace.objects.filter(trajectory__in=ids)
    for rows in (spans, events, traces):
        while chunk := sorted(rows.order_by().values_list("pk", flat=True)[:ROWS_AT_ONCE]):
            if time.monotonic() > deadline:
                return
            with one_of_many_transactions():
                # Rows are locked in the order of their ids, as by any other who deletes or renames them.
                locked = rows.model._default_manager.filter(pk__in=plain_values(chunk))
                list(locked.select_for_update().order_by("pk").values_list("pk"))
                if rows is spans:
                    # Django would build an instance of each span, only to look for its re-runs.
                    Rerun.objects.filter(span__in=plain_values(chunk)).delete()
                    delete_rows(StoredSpan, chunk)
                else:
                    locked.only("pk").delete()
    held = ContentReference.objects.filter(trajectory__in=ids).values_list("content", flat=True)
    if release_content(ids, set(held), deadline=deadline):
        with transaction.atomic():
            lock_existing(ids)
            Trajectory.objects.filter(pk__in=ids).only("pk").delete()


def _release_unused(pk: int, version: int) -> None:
    if left_behind().filter(trajectory=pk).exists():
        return
    cleanup_ids = list(
        Cleanup.objects.filter(trajectory=pk, due_at__lte=timezone.now()).values_list("pk", flat=True)
    )
    held = set(ContentReference.objects.filter(trajectory=pk).values_list("content", flat=True))
    check = partial(_lock_unchanged, pk, version)
    release_content([pk], held - _used_content(pk), check=check)
    with transaction.atomic():
        check()
        delete_rows(Cleanup, cleanup_ids)


def _lock_unchanged(pk: int, version: int) -> None:
    lock_existing([pk])
    if not Trajectory.objects.filter(~_is_prepared_for(), pk=pk, version=version).exists():
        raise WriteConflict


def _used_content(trajectory_id: int) -> set[int]:
    events = StoredEvent.objects.filter(trace__trajectory=trajectory_id)
    level = set(events.values_list("content_id", flat=True))
    spans = StoredSpan.objects.filter(trajectory=trajectory_id).values_list("packed_facts", flat=True)
    for packed in spans.iterator():
        level.update(SpanSummary.unpack(packed).content_ids)
    used: set[int] = set()
    while level:
        used |= level
        children: set[int] = set()
        for chunk in chunks(level):
            children |= ContentLoader().load_trees(chunk, levels=1)
        level = children - used
    return used
