"""Decodes OTLP in protobuf."""

import base64
import functools
import math
from collections.abc import Collection
from typing import Any

from django.utils.translation import gettext as _
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from evalplatform.core.errors import Refusal
from trajectories.otlp.batches import MAX_NESTING, BadRecord, SpanBatch, logged_event, too_deep
from trajectories.parsing.steps import LoggedEvent, Span, SpanEvent

Field = descriptor_pb2.FieldDescriptorProto


@functools.cache
def _types() -> dict[str, Any]:
    """Returns OTLP's message classes by name, with bytes in place of each string and each record.

    The stock ones refuse a whole request for one string that is not UTF-8, or one record that is broken.
    """
    pool = descriptor_pool.DescriptorPool()
    types = {}
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in file.message_type:
            _use_bytes(message)
        loaded = pool.AddSerializedFile(file.SerializeToString())
        for name, descriptor in loaded.message_types_by_name.items():
            types[name] = message_factory.GetMessageClass(descriptor)
    return types


def _use_bytes(message: descriptor_pb2.DescriptorProto) -> None:
    for field in message.field:
        if field.type == Field.TYPE_STRING or field.name in ("spans", "log_records"):
            field.type = Field.TYPE_BYTES
            field.ClearField("type_name")
    for nested in message.nested_type:
        _use_bytes(nested)


def read_traces(body: bytes) -> SpanBatch:
    batch = SpanBatch()
    try:
        export = _types()["TracesData"].FromString(body)
        for group in batch.counted(export.resource_spans):
            resource = _pairs(batch, group.resource.attributes)
            for scoped in batch.counted(group.scope_spans):
                scope = {"name": _text(scoped.scope.name), "version": _text(scoped.scope.version)}
                scope.update(_pairs(batch, scoped.scope.attributes))
                batch.check_room_for(len(scoped.spans))
                for encoded in scoped.spans:
                    batch.add(_span, encoded, resource, scope)
    except (DecodeError, BadRecord) as error:
        raise _not_otlp(error) from None
    return batch


def read_logs(body: bytes) -> SpanBatch:
    batch = SpanBatch()
    try:
        export = _types()["LogsData"].FromString(body)
        for group in batch.counted(export.resource_logs):
            resource = _pairs(batch, group.resource.attributes)
            for scoped in batch.counted(group.scope_logs):
                batch.check_room_for(len(scoped.log_records))
                for encoded in scoped.log_records:
                    batch.add(_log_record, encoded, resource)
    except (DecodeError, BadRecord) as error:
        raise _not_otlp(error) from None
    return batch


def _not_otlp(error: Exception) -> Refusal:
    return Refusal(_("The body is not an OTLP request in protobuf: %(cause)s") % {"cause": error})


def _decoded(kind: str, encoded: bytes) -> Any:
    try:
        return _types()[kind].FromString(encoded)
    except DecodeError:
        detail = _("It is not valid protobuf, or a value is nested more than %(limit)d deep.")
        raise BadRecord(detail % {"limit": MAX_NESTING}) from None


def _span(batch: SpanBatch, encoded: bytes, resource: dict[str, Any], scope: dict[str, Any]) -> Span:
    span = _decoded("Span", encoded)
    return Span(
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_id=span.parent_span_id.hex(),
        name=_text(span.name),
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        failed=span.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
        status_message=_text(span.status.message),
        attributes=_pairs(batch, span.attributes),
        events=[_event(batch, event) for event in batch.counted(span.events)],
        links=[_link(batch, link) for link in batch.counted(span.links)],
        dropped=span.dropped_attributes_count + span.dropped_events_count,
        resource=resource,
        scope=scope,
    )


def _event(batch: SpanBatch, event: Any) -> SpanEvent:
    return SpanEvent(
        name=_text(event.name),
        time_ns=event.time_unix_nano,
        attributes=_pairs(batch, event.attributes),
    )


def _link(batch: SpanBatch, link: Any) -> dict[str, Any]:
    return {"trace_id": link.trace_id.hex(), "span_id": link.span_id.hex(), **_pairs(batch, link.attributes)}


def _log_record(batch: SpanBatch, encoded: bytes, resource: dict[str, Any]) -> LoggedEvent | None:
    record = _decoded("LogRecord", encoded)
    return logged_event(
        trace_id=record.trace_id.hex(),
        span_id=record.span_id.hex(),
        name=_text(record.event_name),
        time_ns=record.time_unix_nano or record.observed_time_unix_nano,
        attributes=_pairs(batch, record.attributes),
        body=_value(batch, record.body, MAX_NESTING),
        resource=resource,
    )


def _text(encoded: bytes) -> str:
    return encoded.decode("utf-8", "replace")


def _pairs(batch: SpanBatch, pairs: Collection[Any], depth: int = MAX_NESTING) -> dict[str, Any]:
    values = {}
    for pair in batch.counted(pairs):
        value = pair.value
        # Nearly every value is a text, and to ask for its kind would take longer than to read it.
        text = value.string_value
        name = pair.key.decode("utf-8", "replace")
        values[name] = text.decode("utf-8", "replace") if text else _value(batch, value, depth)
    return values


def _value(batch: SpanBatch, value: Any, depth: int) -> Any:
    """Returns OTLP's `AnyValue` as plain JSON. It may be nested `depth` levels more."""
    kind = value.WhichOneof("value")
    if kind == "string_value":
        return _text(value.string_value)
    if kind in ("array_value", "kvlist_value"):
        if not depth:
            raise too_deep()
        if kind == "kvlist_value":
            return _pairs(batch, value.kvlist_value.values, depth - 1)
        return [_value(batch, inner, depth - 1) for inner in batch.counted(value.array_value.values)]
    if kind == "bytes_value":
        return base64.b64encode(value.bytes_value).decode()
    if kind is None:
        return None
    scalar = getattr(value, kind)
    if isinstance(scalar, float) and not math.isfinite(scalar):
        # JSON has no NaN and no infinity.
        return str(scalar)
    return scalar
