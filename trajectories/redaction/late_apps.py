"""Redacts what was stored of a trace before a later span showed that it belongs to an app with redaction.

The services that sent it are then noted, so that their next spans are redacted before they are stored.
"""

import time
from collections import Counter
from collections.abc import Iterator

from django.db import transaction

from evalplatform.core.accounts.bindings import Binding
from evalplatform.core.db.bulk_sql import chunks, rows_among
from trajectories.deployments import deployment_of
from trajectories.dialects import read_span
from trajectories.models import StoredEvent, StoredSpan
from trajectories.parsing.steps import LoggedEvent, Span, SpanEvent
from trajectories.redaction.models import MAX_SERVICES, Redaction
from trajectories.redaction.redactor import Redactor
from trajectories.redaction.spans import RedactedBatch, redacted_log, redacted_span
from trajectories.storage.cleaning_up import clean_up
from trajectories.storage.contents import ContentLoader
from trajectories.storage.grouping import TracePlacement, stored_placements
from trajectories.storage.packing import unpack_attributes
from trajectories.storage.writing import store_spans

SPANS_AT_ONCE = 200
MAX_CLEANING_SECONDS = 1


def redact_earlier_spans(redacted: RedactedBatch | None) -> None:
    """Call this once the batch is stored, so that of two batches that arrive at once, one sees the other."""
    if redacted is None:
        return
    span_counts = Counter(span.trace_id for span in redacted.batch.spans)
    rooted = {span.trace_id for span in redacted.batch.spans if not span.parent_id}
    suspects = []
    for placement in stored_placements(redacted.trace_ids):
        app = placement.deployment.app
        has_changed_app = redacted.apps_before.get(placement.hex_id) != app
        if app in redacted.redactors.by_app and (has_changed_app or placement.hex_id in rooted):
            suspects.append(placement)
    stored_counts = _record_counts([placement.trace for placement in suspects])
    for placement in suspects:
        app = placement.deployment.app
        is_all_in_batch = stored_counts[placement.trace] == span_counts[placement.hex_id]
        if not is_all_in_batch or redacted.apps_expected.get(placement.hex_id) != app:
            _redact_trace(placement, redacted.redactors.for_apps([app]), redacted.binding)


def _record_counts(traces: list[int]) -> Counter[int]:
    counts: Counter[int] = Counter()
    for table in (StoredSpan, StoredEvent):
        counts.update(trace for (trace,) in rows_among(table.objects.all(), "trace", traces, "trace"))
    return counts


def _redact_trace(placement: TracePlacement, redactor: Redactor, binding: Binding) -> None:
    # The conversation is named again by the spans that are stored again, if the root is among them.
    needs_new_name = redactor.text(placement.external_id) != placement.external_id
    changed = []
    roots = []
    services = set()
    for span in _spans_as_sent(placement.trace):
        redacted = redacted_span(span, redactor)
        if redacted != span or needs_new_name:
            changed.append(redacted)
        elif not span.parent_id:
            roots.append(span)
        # What a bound token sent was redacted on arrival, whatever its spans claim.
        if redacted != span or not binding.app:
            services.add(deployment_of(span).app)
    logs = _logged_events(placement)
    redacted_logs = [redacted_log(logged, redactor) for logged in logs]
    app = placement.deployment.app
    if changed or redacted_logs != logs:
        spans = [read_span(span) for span in changed + roots]
        labels = {placement.hex_id: redactor.text(placement.external_id)}
        store_spans(
            spans, redacted_logs, labels, Binding(app, placement.deployment.environment), replace=True
        )
        # The old content would otherwise wait for the periodic task.
        clean_up(deadline=time.monotonic() + MAX_CLEANING_SECONDS)
    if services - {app}:
        _note_services(app, services - {app})


def _spans_as_sent(trace: int) -> Iterator[Span]:
    """Yields a trace's spans without the events that came for them as logs."""
    stored_spans = StoredSpan.objects.filter(trace=trace).select_related("trace")
    for ids in chunks(list(stored_spans.values_list("pk", flat=True)), SPANS_AT_ONCE):
        rows = list(stored_spans.filter(pk__in=ids))
        contents = ContentLoader()
        contents.load_spans(rows)
        for stored in rows:
            span = contents.span(stored)
            own_events = contents.value(stored.summary.raw).get("events", [])
            del span.events[len(own_events) :]
            yield span


def _logged_events(placement: TracePlacement) -> list[LoggedEvent]:
    stored_events = StoredEvent.objects.filter(trace=placement.trace).order_by("pk")
    rows = list(stored_events.values_list("span_hex_id", "content_id"))
    contents = ContentLoader()
    contents.load_trees(content_id for _span_id, content_id in rows)
    logs = []
    for span_id, content_id in rows:
        stored = contents.whole(content_id)
        event = SpanEvent(stored["name"], stored["time_ns"], unpack_attributes(stored))
        logs.append(LoggedEvent(placement.hex_id, span_id, event))
    return logs


def _note_services(app: str, services: set[str]) -> None:
    redactions = Redaction.objects.filter(app=app)
    if all(services <= set(redaction.services) for redaction in redactions):
        return
    with transaction.atomic():
        for redaction in redactions.select_for_update():
            redaction.services = list(dict.fromkeys(redaction.services + sorted(services)))[:MAX_SERVICES]
            redaction.save(update_fields=["services"])
