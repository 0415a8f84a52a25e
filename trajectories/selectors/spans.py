"""Describes spans: the waterfall, and one span as it was sent."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described
from evalplatform.core.errors import NotFound
from evalplatform.core.text.canonical import as_text
from trajectories.assembly.outline import Turn
from trajectories.assembly.tree import SpanNode, build_tree
from trajectories.models import StoredSpan
from trajectories.parsing.steps import Span, SpanKind
from trajectories.selectors.previews import TextPreview, WholeText, preview_of
from trajectories.selectors.reader import TrajectoryReader
from trajectories.storage.nodes import load_window, nodes_of
from trajectories.storage.segmenting import MAX_WHOLE_SPANS
from trajectories.storage.summarising import FIRST_REAL_NS

TURNS_AROUND = 50


@dataclass(kw_only=True)
class SpanRow:
    id: int
    trace: int
    name: str
    kind: SpanKind
    depth: int
    start_ms: float = described(_("From the start of its trace."))
    duration_ms: float | None
    failed: bool
    turn: int | None


@dataclass
class SpanValue:
    group: str
    name: str
    value: TextPreview


@dataclass
class SentSpan:
    id: int
    name: str
    values: list[SpanValue]


def waterfall(reader: TrajectoryReader, near: Turn | None = None) -> list[SpanRow]:
    """Returns the spans of one turn's trace, or of all, depth first.

    Each trace's clock starts at its own first span, because the wait for the user is nobody's time.
    """
    nodes = _nodes_of_trace(reader, near) if near else nodes_of(reader.trajectory.spans.all())
    turn_of_span = {}
    for turn in reader.turns_near(near) if near else reader.turns:
        for span_id in turn.span_ids:
            turn_of_span[span_id] = turn.number
    trace_starts = _trace_starts(nodes)
    tree = build_tree(nodes)
    tree.sort(key=lambda node: (trace_starts[node.trace], node.trace))
    rows = []
    for node in tree:
        span = node.summary
        offset_ns = max(span.start_ns - trace_starts[node.trace], 0)
        row = SpanRow(
            id=node.pk,
            trace=node.trace,
            name=span.title,
            kind=span.kind,
            depth=node.depth,
            start_ms=round(offset_ns / 1e6, 2),
            duration_ms=span.duration_ms,
            failed=bool(span.error),
            turn=turn_of_span.get(node.pk),
        )
        rows.append(row)
    return rows


def _nodes_of_trace(reader: TrajectoryReader, turn: Turn) -> list[SpanNode]:
    """Returns the spans of a turn's trace. Of a very long trace, it returns those around the turn."""
    spans = StoredSpan.objects.filter(trace=turn.trace)
    if not spans[MAX_WHOLE_SPANS:].exists():
        return nodes_of(spans)
    near = reader.turns_near(turn, TURNS_AROUND)
    ends = StoredSpan.objects.filter(pk__in=[near[0].span, near[-1].span])
    starts_ns = list(ends.values_list("start_ns", flat=True))
    if not starts_ns:
        return []
    window = load_window(reader.trajectory.pk, range(min(starts_ns), max(starts_ns) + 1))
    return [node for node in window.nodes if node.trace == turn.trace]


def _trace_starts(nodes: list[SpanNode]) -> dict[int, int]:
    """Returns when each trace began. A span with no real time counts only in a trace that has no other."""
    starts: dict[int, list[int]] = {}
    for node in nodes:
        starts.setdefault(node.trace, []).append(node.summary.start_ns)
    earliest = {}
    for trace, times in starts.items():
        real_times = [time_ns for time_ns in times if time_ns > FIRST_REAL_NS]
        earliest[trace] = min(real_times or times)
    return earliest


def sent_span(reader: TrajectoryReader, stored: StoredSpan) -> SentSpan:
    values: list[SpanValue] = []
    for group, fields in _groups(reader.contents.span(stored)).items():
        for name, value in fields.items():
            url = f"{reader.url}spans/{stored.pk}/values/{len(values)}/"
            values.append(SpanValue(group, name, preview_of(as_text(value), url)))
    return SentSpan(id=stored.pk, name=stored.summary.title, values=values)


def whole_span_value(reader: TrajectoryReader, stored: StoredSpan, position: int) -> WholeText:
    """Returns the whole of the value that has this position in `sent_span`."""
    values: list[Any] = []
    for fields in _groups(reader.contents.span(stored)).values():
        values += fields.values()
    if position >= len(values):
        raise NotFound(gettext("The span has no such value."))
    return WholeText(as_text(values[position]))


def _groups(span: Span) -> dict[str, dict[str, Any]]:
    """Returns all that a span holds, under the headings that the page shows."""
    groups = {"span": _header(span), "attributes": span.attributes}
    for number, event in enumerate(span.events, start=1):
        # An event with no attribute gets an empty one, so that its heading is still shown.
        groups[f"event {number}: {event.name}"] = event.attributes or {"": ""}
    for number, link in enumerate(span.links, start=1):
        groups[f"link {number}"] = link
    groups["resource"] = span.resource
    groups["scope"] = {name: value for name, value in span.scope.items() if value != ""}
    return groups


def _header(span: Span) -> dict[str, Any]:
    header: dict[str, Any] = {
        "name": span.name,
        "trace_id": span.trace_id,
        "span_id": span.span_id,
        "parent_id": span.parent_id,
    }
    if span.start_ns > FIRST_REAL_NS:
        header["start_unix_ns"] = str(span.start_ns)
        header["end_unix_ns"] = str(span.end_ns)
    if span.failed:
        header["status"] = "error"
    header["status_message"] = span.status_message
    header["dropped_by_exporter"] = span.dropped
    return {name: value for name, value in header.items() if value}
