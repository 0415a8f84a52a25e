"""Decodes OTLP/JSON. It has hex ids, so protobuf's own JSON parser would misread it."""

import base64
import binascii
import functools
import re
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from evalplatform.core.text.cleaning import excerpt
from trajectories.otlp.batches import MAX_NESTING, BadRecord, SpanBatch, logged_event, too_deep
from trajectories.parsing.json_access import as_number
from trajectories.parsing.steps import LoggedEvent, Span, SpanEvent

SIGNALS = ("resourceSpans", "resource_spans", "resourceLogs", "resource_logs")


def read_export(document: Any, batch: SpanBatch) -> SpanBatch:
    """Adds the spans and the log records of one export to the batch, and returns the batch."""
    try:
        for group in batch.counted(_field(document, "resourceSpans", list)):
            _read_resource_spans(batch, group)
        for group in batch.counted(_field(document, "resourceLogs", list)):
            _read_resource_logs(batch, group)
    except BadRecord as error:
        raise Refusal(_("This is not OTLP/JSON: %(cause)s") % {"cause": error}) from None
    return batch


def _read_resource_spans(batch: SpanBatch, group: Any) -> None:
    resource = _pairs(batch, _field(group, "resource", dict))
    for scoped in batch.counted(_field(group, "scopeSpans", list)):
        sent_scope = _field(scoped, "scope", dict)
        spans = _field(scoped, "spans", list)
        scope = {
            "name": _field(sent_scope, "name", str),
            "version": _field(sent_scope, "version", str),
            **_pairs(batch, sent_scope),
        }
        batch.check_room_for(len(spans))
        for span in spans:
            batch.add(_span, span, resource, scope)


def _read_resource_logs(batch: SpanBatch, group: Any) -> None:
    resource = _pairs(batch, _field(group, "resource", dict))
    for scoped in batch.counted(_field(group, "scopeLogs", list)):
        records = _field(scoped, "logRecords", list)
        batch.check_room_for(len(records))
        for record in records:
            batch.add(_log_record, record, resource)


@functools.cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", r"_\g<0>", name).lower()


def _get(source: Any, name: str) -> Any:
    """Returns a field by its name in camel case or in snake case, or None."""
    if not isinstance(source, dict):
        raise BadRecord(_("An object was expected, with “%(name)s” in it.") % {"name": name})
    if name in source:
        return source[name]
    return source.get(_snake_case(name))


def _wrong_type(name: str, value: Any) -> BadRecord:
    description = type(value).__name__ if isinstance(value, dict | list) else excerpt(repr(value), 40)
    return BadRecord(_("“%(name)s” cannot be %(value)s.") % {"name": name, "value": description})


def _field(source: Any, name: str, kind: type) -> Any:
    """Returns a field that must be of this type. A missing one is that type's empty value."""
    value = _get(source, name)
    if value is not None and not isinstance(value, kind):
        raise _wrong_type(name, value)
    return kind() if value is None else value


def _integer(source: Any, name: str) -> int:
    value = _get(source, name)
    try:
        return int(value or 0)
    except (TypeError, ValueError):
        raise _wrong_type(name, value) from None


def _id(source: Any, name: str) -> str:
    text: str = _field(source, name, str)
    # Protobuf's JSON printer writes base64, which at these lengths always ends in padding.
    if text.endswith("=") and text.isascii():
        with suppress(binascii.Error):
            return base64.b64decode(text).hex()
    return text.lower()


def _span(batch: SpanBatch, span: Any, resource: dict[str, Any], scope: dict[str, Any]) -> Span:
    status = _field(span, "status", dict)
    return Span(
        trace_id=_id(span, "traceId"),
        span_id=_id(span, "spanId"),
        parent_id=_id(span, "parentSpanId"),
        name=_field(span, "name", str),
        start_ns=_integer(span, "startTimeUnixNano"),
        end_ns=_integer(span, "endTimeUnixNano"),
        failed=status.get("code") in (2, "STATUS_CODE_ERROR"),
        status_message=_field(status, "message", str),
        attributes=_pairs(batch, span),
        events=[_event(batch, event) for event in batch.counted(_field(span, "events", list))],
        links=[_link(batch, link) for link in batch.counted(_field(span, "links", list))],
        dropped=_integer(span, "droppedAttributesCount") + _integer(span, "droppedEventsCount"),
        resource=resource,
        scope=scope,
    )


def _event(batch: SpanBatch, event: Any) -> SpanEvent:
    return SpanEvent(
        name=_field(event, "name", str),
        time_ns=_integer(event, "timeUnixNano"),
        attributes=_pairs(batch, event),
    )


def _link(batch: SpanBatch, link: Any) -> dict[str, Any]:
    return {"trace_id": _id(link, "traceId"), "span_id": _id(link, "spanId"), **_pairs(batch, link)}


def _log_record(batch: SpanBatch, record: Any, resource: dict[str, Any]) -> LoggedEvent | None:
    return logged_event(
        trace_id=_id(record, "traceId"),
        span_id=_id(record, "spanId"),
        name=_field(record, "eventName", str),
        time_ns=_integer(record, "timeUnixNano") or _integer(record, "observedTimeUnixNano"),
        attributes=_pairs(batch, record),
        body=_value(batch, _field(record, "body", dict), MAX_NESTING),
        resource=resource,
    )


def _pairs(
    batch: SpanBatch, owner: Any, name: str = "attributes", depth: int = MAX_NESTING
) -> dict[str, Any]:
    """Returns OTLP's list of keys and values as a dict."""
    return {
        _field(pair, "key", str): _value(batch, _field(pair, "value", dict), depth)
        for pair in batch.counted(_field(owner, name, list))
    }


def _value(batch: SpanBatch, value: Any, depth: int) -> Any:
    """Returns OTLP's `AnyValue` as plain JSON. It may be nested `depth` levels more."""
    if _get(value, "stringValue") is not None:
        return _field(value, "stringValue", str)
    if _get(value, "intValue") is not None:
        return _integer(value, "intValue")
    double = _get(value, "doubleValue")
    if double is not None:
        number = as_number(double)
        # NaN and the infinities are kept as text.
        return _field(value, "doubleValue", str) if number is None else number
    if _get(value, "boolValue") is not None:
        return _field(value, "boolValue", bool)
    array = _get(value, "arrayValue")
    key_values = _get(value, "kvlistValue")
    if array is None and key_values is None:
        return _field(value, "bytesValue", str) or None
    if not depth:
        raise too_deep()
    if key_values is not None:
        return _pairs(batch, key_values, "values", depth - 1)
    items = batch.counted(_field(array, "values", list))
    return [_value(batch, item, depth - 1) for item in items]
