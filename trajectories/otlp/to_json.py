"""Encodes spans as OTLP/JSON, in the form that `from_json.py` reads back as the same spans."""

import json
from typing import Any

from trajectories.parsing.steps import Span, SpanEvent

STATUS_ERROR = 2
SCOPE_FIELDS = ("name", "version")
LINK_FIELDS = ("trace_id", "span_id")


def export_line(spans: list[Span]) -> bytes:
    """Returns one export request as a line of JSONL."""
    groups: list[dict[str, Any]] = []
    previous = None
    for span in spans:
        if previous is None or span.resource != previous.resource:
            groups.append({"resource": {"attributes": _pairs(span.resource)}, "scopeSpans": []})
        scopes = groups[-1]["scopeSpans"]
        if not scopes or previous is None or span.scope != previous.scope:
            scopes.append({"scope": _scope(span.scope), "spans": []})
        scopes[-1]["spans"].append(_span(span))
        previous = span
    text = json.dumps({"resourceSpans": groups}, ensure_ascii=False, separators=(",", ":"))
    # Half a surrogate pair has no UTF-8, and Python's escape for it is JSON's too.
    return text.encode("utf-8", "backslashreplace") + b"\n"


def _scope(scope: dict[str, Any]) -> dict[str, Any]:
    names = {name: str(scope.get(name, "")) for name in SCOPE_FIELDS}
    return {**names, "attributes": _pairs(scope, without=SCOPE_FIELDS)}


def _span(span: Span) -> dict[str, Any]:
    status: dict[str, Any] = {}
    if span.failed:
        status["code"] = STATUS_ERROR
    if span.status_message:
        status["message"] = span.status_message
    fields = {
        "traceId": span.trace_id,
        "spanId": span.span_id,
        "parentSpanId": span.parent_id,
        "name": span.name,
        "startTimeUnixNano": str(span.start_ns),
        "endTimeUnixNano": str(span.end_ns),
        "attributes": _pairs(span.attributes),
        "droppedAttributesCount": span.dropped,
        "events": [_event(event) for event in span.events],
        "links": [_link(link) for link in span.links],
        "status": status,
    }
    return {name: value for name, value in fields.items() if value}


def _event(event: SpanEvent) -> dict[str, Any]:
    return {"name": event.name, "timeUnixNano": str(event.time_ns), "attributes": _pairs(event.attributes)}


def _link(link: dict[str, Any]) -> dict[str, Any]:
    attributes = _pairs(link, without=LINK_FIELDS)
    return {"traceId": str(link["trace_id"]), "spanId": str(link["span_id"]), "attributes": attributes}


def _pairs(values: dict[str, Any], without: tuple[str, ...] = ()) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in values.items() if key not in without]


def _value(value: Any) -> dict[str, Any]:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list():
            return {"arrayValue": {"values": [_value(item) for item in value]}}
        case dict():
            return {"kvlistValue": {"values": _pairs(value)}}
    return {}
