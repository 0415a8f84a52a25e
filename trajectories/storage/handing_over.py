"""Lets the spans of a long trace follow it to another trajectory, a few hundred in each transaction.

The writer that moves such a trace leaves its spans behind, with a cleanup for the trajectory that has them.
Until a span is handed over, that trajectory still shows it and holds its content.
"""

import math
import time
from typing import NamedTuple

from django.db.models import F, QuerySet
from django.utils import timezone

from evalplatform.core.db.bulk_sql import insert_rows, rows_among, update_among
from evalplatform.core.errors import NotFound
from evalplatform.jobs.summons import Summons
from trajectories.models import ERASED, Cleanup, ContentReference, StoredEvent, StoredSpan
from trajectories.storage.contents import ContentLoader
from trajectories.storage.locking import WriteConflict, lock_existing, one_of_many_transactions, retrying
from trajectories.storage.nodes import rows_by_span
from trajectories.storage.placing import note_changed_spans
from trajectories.storage.summaries import SpanSummary

SPANS_AT_ONCE = 500

handover_summons = Summons()


class LeftSpan(NamedTuple):
    pk: int
    trace: int
    hex_id: str
    start_ns: int
    packed_facts: str
    source: int
    target: int


COLUMNS = ["pk", "trace", "hex_id", "start_ns", "packed_facts", "trajectory", "trace__trajectory"]


def hand_over_spans(deadline: float = math.inf) -> bool:
    """Hands over the spans that were left behind, and tells whether it finished before the deadline."""
    while retrying(_hand_over_some):
        if time.monotonic() > deadline:
            return False
    return True


def left_behind() -> QuerySet[StoredSpan]:
    due = Cleanup.objects.filter(due_at__lte=timezone.now()).exclude(trajectory__key__startswith=ERASED)
    spans = StoredSpan.objects.filter(trajectory__in=due.values("trajectory"))
    spans = spans.exclude(trace__trajectory=F("trajectory"))
    return spans.exclude(trace__trajectory__key__startswith=ERASED)


def _hand_over_some() -> bool:
    """Returns whether there were any."""
    spans = [LeftSpan(*row) for row in left_behind().values_list(*COLUMNS)[:SPANS_AT_ONCE]]
    if not spans:
        return False
    source = spans[0].source
    target = spans[0].target
    spans = [span for span in spans if (span.source, span.target) == (source, target)]
    span_ids = [span.pk for span in spans]
    try:
        references = [(target, content_id) for content_id in sorted(_content_of(spans))]
    except NotFound:
        raise WriteConflict from None

    with one_of_many_transactions():
        keys = lock_existing([source, target])
        unchanged = set(spans).intersection(rows_among(StoredSpan.objects.all(), "pk", span_ids, *COLUMNS))
        # Another process may be doing the same work. The next round reads what is left.
        if len(unchanged) == len(spans) and not any(key.startswith(ERASED) for key in keys.values()):
            insert_rows(ContentReference, ["trajectory_id", "content_id"], references)
            update_among(StoredSpan.objects.all(), span_ids, trajectory=target)
            starts_ns = [span.start_ns for span in spans]
            note_changed_spans(source, starts_ns)
            note_changed_spans(target, starts_ns)
    return True


def _content_of(spans: list[LeftSpan]) -> set[int]:
    roots = []
    for span in spans:
        roots += SpanSummary.unpack(span.packed_facts).content_ids
    keys = {(span.trace, span.hex_id) for span in spans}
    roots += [pk for (pk,) in rows_by_span(StoredEvent.objects.all(), "span_hex_id", keys, "content_id")]
    return ContentLoader().load_trees(roots)
