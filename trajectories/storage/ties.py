"""Spreads out the spans of a long trajectory that all say they began at one moment.

Segments are periods of time, so an app with a stopped clock, or with none, would make one endless segment.
Past `MAX_TIED`, such spans take the following nanoseconds in the order of their arrival. Only the column
`StoredSpan.start_ns` changes, and a span still shows the time that it was sent with.
"""

from collections.abc import Iterable

from django.db.models import Count, Max

from evalplatform.core.db.bulk_sql import chunks, rows_among, update_among
from trajectories.models import StoredSpan
from trajectories.storage.locking import lock_existing, one_of_many_transactions
from trajectories.storage.nodes import END_NS
from trajectories.storage.placing import note_changed_spans

MAX_TIED = 2000
SPANS_IN_A_NANOSECOND = 200
MOVED_AT_ONCE = 2000
# No span is moved by more than a millisecond.
MAX_SHIFT_NS = 10**6


def spread_ties(trajectory_id: int, starts_ns: Iterable[int] | None = None) -> None:
    """Looks at these moments, or at all of the trajectory's."""
    spans = StoredSpan.objects.filter(trajectory=trajectory_id)
    crowded = spans.values("start_ns").annotate(count=Count("pk")).filter(count__gt=MAX_TIED)
    rows: Iterable[tuple[int]] = crowded.values_list("start_ns")
    if starts_ns is not None:
        rows = rows_among(crowded, "start_ns", starts_ns, "start_ns")
    for (start_ns,) in list(rows):
        in_excess = spans.filter(start_ns=start_ns).order_by("pk").values_list("pk", flat=True)[MAX_TIED:]
        for span_ids in chunks(list(in_excess), MOVED_AT_ONCE):
            _move_later(trajectory_id, start_ns, span_ids)


def _move_later(trajectory_id: int, start_ns: int, span_ids: list[int]) -> None:
    """Puts the spans after all that were moved before, and notes the change as a writer would."""
    spans = StoredSpan.objects.filter(trajectory=trajectory_id)
    limit_ns = min(start_ns + MAX_SHIFT_NS, END_NS - 1)
    with one_of_many_transactions():
        lock_existing([trajectory_id])
        taken_ns = spans.filter(start_ns__range=(start_ns, limit_ns)).aggregate(last=Max("start_ns"))["last"]
        if taken_ns is None or start_ns == limit_ns:
            return
        changed_ns = [start_ns]
        for step, together in enumerate(chunks(span_ids, SPANS_IN_A_NANOSECOND), start=1):
            changed_ns.append(min(taken_ns + step, limit_ns))
            update_among(spans.filter(start_ns=start_ns), together, start_ns=changed_ns[-1])
        note_changed_spans(trajectory_id, changed_ns)
