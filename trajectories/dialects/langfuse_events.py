"""Puts a span together from the events of Langfuse's ingestion API, which `trajectories/langfuse/` stores.

Each event has only the fields that it sets. The outcome does not depend on the order of their arrival.
"""

from dataclasses import replace
from typing import Any

from trajectories.parsing.json_access import as_list, text_of
from trajectories.parsing.steps import Span, SpanEvent

CREATE = "langfuse.create"
UPDATE = "langfuse.update"

# An event has these among its attributes, for what a span has in fields of its own.
NAME = "langfuse.observation.name"
PARENT = "langfuse.observation.parent_id"
START = "langfuse.observation.start_ns"
END = "langfuse.observation.end_ns"

TYPE = "langfuse.observation.type"
TAGS = "langfuse.trace.tags"
PLAIN_TYPE = "span"


def with_events_applied(span: Span) -> Span:
    """Returns the span as its events leave it. A span that has none of them is returned as it is."""
    events = [event for event in span.events if event.name in (CREATE, UPDATE)]
    if not events:
        return span
    events.sort(key=lambda event: (event.name == UPDATE, event.time_ns))
    attributes = _merged_attributes(events)
    # A trace is sent again for each change to it, and each time with the time of that change.
    starts = _times(events, START) or [min(event.time_ns for event in events)]
    start_ns = starts[-1] if span.parent_id else min(starts)
    ends = _times(events, END) or [start_ns]
    return replace(
        span,
        name=text_of(attributes, NAME) or span.name,
        parent_id=text_of(attributes, PARENT) or span.parent_id,
        start_ns=start_ns,
        end_ns=max(start_ns, ends[-1]),
        attributes=attributes,
    )


def _merged_attributes(events: list[SpanEvent]) -> dict[str, Any]:
    """A later value wins, but tags add up, and a plain `span-update` does not undo a generation."""
    attributes: dict[str, Any] = {TYPE: PLAIN_TYPE}
    tags = []
    for event in events:
        known_type = attributes[TYPE]
        attributes.update(event.attributes)
        if attributes[TYPE] == PLAIN_TYPE:
            attributes[TYPE] = known_type
        tags += as_list(event.attributes.get(TAGS))
    if tags:
        attributes[TAGS] = tags
    return attributes


def _times(events: list[SpanEvent], name: str) -> list[int]:
    """An imported file may hold anything under these names."""
    values = [event.attributes.get(name) for event in events]
    return [value for value in values if isinstance(value, int) and 0 <= value < 2**63]
