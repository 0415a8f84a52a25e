"""Turns the events about traces and observations into spans with the attributes of Langfuse's newer SDKs."""

import time
from typing import Any

from django.utils.translation import gettext as _

from evalplatform.core.errors import Refusal
from trajectories.dialects import langfuse_events
from trajectories.dialects.langfuse_events import CREATE, END, NAME, PARENT, PLAIN_TYPE, START, TAGS, TYPE
from trajectories.langfuse.fields import object_field, text_field, time_field
from trajectories.langfuse.ids import root_hex_id, span_hex_id, trace_hex_id
from trajectories.models import StoredSpan
from trajectories.otlp.batches import SpanBatch
from trajectories.parsing.json_access import as_number
from trajectories.parsing.steps import LoggedEvent, Span, SpanEvent

PREFIX = "langfuse.observation."
TRACE = "trace"
OBSERVATION_TYPES = {"span", "generation", "event", "agent", "tool", "chain", "retriever"}
OBSERVATION_TYPES |= {"evaluator", "embedding", "guardrail", "observation"}

# These give the attribute for each text field of a body.
TRACE_TEXTS = {
    "name": NAME,
    "id": "langfuse.trace.id",
    "sessionId": "session.id",
    "userId": "user.id",
    "release": "langfuse.release",
    "version": "langfuse.version",
    "environment": "langfuse.environment",
}
OBSERVATION_TEXTS = {
    "name": NAME,
    "id": PREFIX + "id",
    "level": PREFIX + "level",
    "statusMessage": PREFIX + "status_message",
    "model": PREFIX + "model.name",
    "promptName": PREFIX + "prompt.name",
    "promptVersion": PREFIX + "prompt.version",
    "completionStartTime": PREFIX + "completion_start_time",
    "version": "langfuse.version",
    "environment": "langfuse.environment",
}
# A bare span has these, since they decide which conversation its trace is stored in.
PLACING_ATTRIBUTES = ("session.id", "user.id", "langfuse.release", "langfuse.environment")
# Dify sends its tools and retrievers as plain spans. The metadata of a workflow's node says what it is.
DIFY_NODE_TYPES = {"tool": "tool", "knowledge-retrieval": "retriever"}


class ObservationReader:
    """Collects the events of one request."""

    def __init__(self) -> None:
        self._events: dict[tuple[str, str], list[SpanEvent]] = {}
        self._trace_of_span: dict[str, str] = {}

    def add(self, *, kind: str, is_update: bool, sent_at_ns: int | None, body: dict[str, Any]) -> None:
        """`kind` is `trace`, or one of `OBSERVATION_TYPES`."""
        sent_id = text_field(body, "id", required=True)
        if kind == TRACE:
            trace_id = trace_hex_id(sent_id)
            span_id = root_hex_id(trace_id)
            attributes = _trace_attributes(body)
        else:
            span_id = span_hex_id(sent_id)
            attributes = _observation_attributes(kind, body)
            trace_id = self._trace_id(body, span_id, is_update)
        event = SpanEvent(
            name=langfuse_events.UPDATE if is_update else CREATE,
            time_ns=sent_at_ns or attributes.get(START) or time.time_ns(),
            attributes=attributes,
        )
        self._events.setdefault((trace_id, span_id), []).append(event)
        self._trace_of_span[span_id] = trace_id

    def _trace_id(self, body: dict[str, Any], span_id: str, is_update: bool) -> str:
        if sent := text_field(body, "traceId"):
            return trace_hex_id(sent)
        if span_id in self._trace_of_span:
            return self._trace_of_span[span_id]
        stored = StoredSpan.objects.filter(hex_id=span_id).values_list("trace__hex_id", flat=True)
        if known := stored.order_by("-pk").first():
            return known
        if is_update:
            raise Refusal(_("An update needs a “traceId” until its observation has arrived."))
        # An observation that belongs to no trace is a trace of its own.
        return trace_hex_id(text_field(body, "id"))

    def as_batch(self) -> SpanBatch:
        batch = SpanBatch()
        for (trace_id, span_id), events in self._events.items():
            batch.spans.append(_bare_span(trace_id, span_id, events))
            batch.events += [LoggedEvent(trace_id, span_id, event) for event in events]
        return batch


def _bare_span(trace_id: str, span_id: str, events: list[SpanEvent]) -> Span:
    """Returns the span that holds the events. It is sent with each batch, and its first copy is kept."""
    root_id = root_hex_id(trace_id)
    span = Span(trace_id, span_id, parent_id="" if span_id == root_id else root_id, events=events)
    span = langfuse_events.with_events_applied(span)
    span.events = []
    span.attributes = {name: span.attributes[name] for name in PLACING_ATTRIBUTES if name in span.attributes}
    return span


def _trace_attributes(body: dict[str, Any]) -> dict[str, Any]:
    tags = body.get("tags")
    if not isinstance(tags, list | None):
        raise Refusal(_("“%(name)s” must be a list.") % {"name": "tags"})
    attributes = _texts(body, TRACE_TEXTS) | _payload(body, "langfuse.trace.")
    attributes[START] = time_field(body, "timestamp")
    attributes[TAGS] = tags or None
    return _without_none(attributes)


def _observation_attributes(kind: str, body: dict[str, Any]) -> dict[str, Any]:
    attributes = _texts(body, OBSERVATION_TEXTS) | _payload(body, PREFIX)
    usage = object_field(body, "usage")
    parent = text_field(body, "parentObservationId")
    attributes[TYPE] = _observation_type(kind, body)
    if attributes[TYPE] == "generation":
        attributes[PREFIX + "output"] = _reply_in(body)
    attributes[PARENT] = span_hex_id(parent) if parent else None
    attributes[START] = time_field(body, "startTime")
    attributes[END] = time_field(body, "endTime")
    attributes[PREFIX + "model.parameters"] = object_field(body, "modelParameters") or None
    attributes[PREFIX + "usage_details"] = object_field(body, "usageDetails") or _tokens_in(usage) or None
    attributes[PREFIX + "cost_details"] = object_field(body, "costDetails") or _costs_in(usage) or None
    return _without_none(attributes)


def _observation_type(kind: str, body: dict[str, Any]) -> str:
    if kind == "observation":
        # The oldest SDKs have one event for every type.
        kind = text_field(body, "type").lower() or PLAIN_TYPE
    metadata = body.get("metadata")
    if not isinstance(metadata, dict):
        return kind
    name = body.get("name")
    if name == "suggested_question" and "message_id" in metadata:
        # Dify records its suggestions for the next question as a reply, which would pass for the answer.
        return "chain"
    if kind != PLAIN_TYPE:
        return kind
    if name == "dataset_retrieval":
        return "retriever"
    if name and metadata.get("tool_name") == name:
        return "tool"
    return DIFY_NODE_TYPES.get(str(metadata.get("node_type")), kind)


def _reply_in(body: dict[str, Any]) -> Any:
    """The output of a Dify workflow's node has the reply under `text`, and is given a message's fields."""
    output = body.get("output")
    metadata = body.get("metadata")
    is_dify_node = isinstance(metadata, dict) and "node_type" in metadata
    if is_dify_node and isinstance(output, dict) and "text" in output:
        return {**output, "role": "assistant", "content": output["text"]}
    return output


def _texts(body: dict[str, Any], attribute_of_field: dict[str, str]) -> dict[str, Any]:
    return {attribute: text_field(body, name) or None for name, attribute in attribute_of_field.items()}


def _payload(body: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Each key of the metadata is an attribute of its own, so that an update adds to the keys."""
    attributes = {prefix + "input": body.get("input"), prefix + "output": body.get("output")}
    metadata = body.get("metadata")
    if not isinstance(metadata, dict):
        return attributes | {prefix + "metadata": metadata}
    for name, value in metadata.items():
        attributes[f"{prefix}metadata.{name}"] = value
    return attributes


def _tokens_in(usage: dict[str, Any]) -> dict[str, float]:
    """Reads the older form of usage, which may count characters or seconds instead."""
    if usage.get("unit") not in (None, "TOKENS"):
        return {}
    names = {"promptTokens": "input", "completionTokens": "output", "totalTokens": "total"}
    return _numbers(usage, names | {name: name for name in names.values()})


def _costs_in(usage: dict[str, Any]) -> dict[str, float]:
    costs = _numbers(usage, {"inputCost": "input", "outputCost": "output", "totalCost": "total"})
    # Dify sends 0 for a model whose price it does not know.
    return costs if any(costs.values()) else {}


def _numbers(fields: dict[str, Any], new_names: dict[str, str]) -> dict[str, float]:
    numbers = {}
    for name, new_name in new_names.items():
        number = as_number(fields.get(name))
        if number is not None:
            numbers[new_name] = number
    return numbers


def _without_none(attributes: dict[str, Any]) -> dict[str, Any]:
    """A null in an update leaves the field as it was."""
    return {name: value for name, value in attributes.items() if value is not None}
