"""Redacts spans and log records by the rules of the apps that they belong to, or may turn out to.

A trace's app is decided by its outermost span, which usually arrives last. Until then, a span takes the rules
of its own service, and of each app that is known to call that service. `late_apps.py` covers the first time.
"""

from dataclasses import replace

from evalplatform.core.accounts.bindings import Binding
from trajectories.deployments import (
    APP_ATTRIBUTES,
    DEFAULT_APP,
    ENVIRONMENT_ATTRIBUTES,
    RELEASE_ATTRIBUTES,
    deployment_of,
)
from trajectories.otlp.batches import SpanBatch
from trajectories.parsing.steps import LoggedEvent, Span, SpanEvent
from trajectories.redaction.redactor import Redactor
from trajectories.redaction.rules import AppRedactors
from trajectories.storage.grouping import span_rank, stored_placements

DEPLOYMENT_ATTRIBUTES = {*APP_ATTRIBUTES, *ENVIRONMENT_ATTRIBUTES, *RELEASE_ATTRIBUTES}
Attributes = dict[str, object]


def redact_batch(batch: SpanBatch, binding: Binding, redactors: AppRedactors) -> "RedactedBatch | None":
    """Replaces the batch's spans and events with redacted ones.

    Once the batch is stored, give what this returns to `late_apps.redact_earlier_spans`.
    """
    if not redactors.by_app:
        return None
    redacted = RedactedBatch(batch, binding, redactors)
    batch.spans = [redacted_span(span, redacted.redactor_of_span(span)) for span in batch.spans]
    batch.events = [redacted_log(logged, redacted.redactor_of_log(logged)) for logged in batch.events]
    return redacted


class RedactedBatch:
    """Knows which app each of a batch's traces belongs to, as far as can be told before it is stored."""

    def __init__(self, batch: SpanBatch, binding: Binding, redactors: AppRedactors) -> None:
        self.batch = batch
        self.binding = binding
        self.redactors = redactors
        self.trace_ids = {span.trace_id for span in batch.spans} | {log.trace_id for log in batch.events}
        # These three are by trace id.
        self.apps_before: dict[str, str] = {}
        self.apps_expected: dict[str, str] = {}
        self._rooted: set[str] = set()

        candidates = []
        for stored in stored_placements(self.trace_ids):
            if stored.outermost_rank is not None:
                self.apps_before[stored.hex_id] = stored.deployment.app
                candidates.append((stored.outermost_rank, stored.deployment.app, stored.hex_id))
        for span in batch.spans:
            candidates.append((span_rank(span), deployment_of(span, binding).app, span.trace_id))
        for rank, app, trace_id in sorted(candidates):
            self.apps_expected.setdefault(trace_id, app)
            # Only a root has a rank below zero.
            if rank < 0:
                self._rooted.add(trace_id)

    def redactor_of_span(self, span: Span) -> Redactor:
        return self._redactor(span.trace_id, deployment_of(span, self.binding).app)

    def redactor_of_log(self, logged: LoggedEvent) -> Redactor:
        sender = Span(logged.trace_id, logged.span_id, resource=logged.resource)
        claim = deployment_of(sender, self.binding).app
        if claim != DEFAULT_APP:
            return self._redactor(logged.trace_id, claim)
        if logged.trace_id in self.apps_expected:
            return self._redactor(logged.trace_id, self.apps_expected[logged.trace_id])
        # Nothing tells whose record this is.
        return self.redactors.for_apps(self.redactors.by_app)

    def _redactor(self, trace_id: str, claim: str) -> Redactor:
        apps = {claim, self.apps_expected.get(trace_id, claim)}
        if trace_id not in self._rooted:
            apps |= self.redactors.callers_of(apps)
        return self.redactors.for_apps(apps)


def redacted_span(span: Span, redactor: Redactor) -> Span:
    if redactor.is_idle:
        return span
    return replace(
        span,
        name=redactor.text(span.name),
        status_message=redactor.text(span.status_message),
        attributes=_redacted_attributes(span.attributes, redactor),
        events=[_redacted_event(event, redactor) for event in span.events],
        links=redactor.value(span.links),
        resource=_redacted_attributes(span.resource, redactor),
        scope=redactor.value(span.scope),
    )


def redacted_log(logged: LoggedEvent, redactor: Redactor) -> LoggedEvent:
    if redactor.is_idle:
        return logged
    return replace(logged, event=_redacted_event(logged.event, redactor))


def _redacted_event(event: SpanEvent, redactor: Redactor) -> SpanEvent:
    # Some libraries log a message as an event's name.
    name = event.name if event.name.startswith("gen_ai.") else redactor.text(event.name)
    return SpanEvent(name, event.time_ns, redactor.value(event.attributes))


def _redacted_attributes(attributes: Attributes, redactor: Redactor) -> Attributes:
    """What names the app stays, or else a span would be stored under another app than its rules'."""
    redacted: Attributes = redactor.value(attributes)
    for name in DEPLOYMENT_ATTRIBUTES & attributes.keys():
        redacted[name] = attributes[name]
    return redacted
