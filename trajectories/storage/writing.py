"""Stores a batch of spans in one transaction. This is the hot path of ingest, so it writes rows in bulk."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from evalplatform.core.accounts.bindings import UNBOUND, Binding
from evalplatform.core.db.bulk_sql import insert_rows, rows_among, update_rows
from trajectories.dialects import read_span
from trajectories.models import ContentReference, Store, StoredEvent, StoredSpan, Trajectory
from trajectories.parsing.steps import LoggedEvent, ParsedSpan
from trajectories.storage.content_writer import ContentWriter
from trajectories.storage.contents import ContentLoader
from trajectories.storage.grouping import TracePlacement, place_traces, plan_placements
from trajectories.storage.packing import PackedSummary, SpanPacker
from trajectories.storage.pieces import Piece, descendants
from trajectories.storage.refreshing import refresh

# A longer trajectory is assembled when it is next read, so that a span costs the same however late it comes.
MAX_SPANS_REFRESHED_AT_ONCE = 300

SUMMARY_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, default=lambda piece: piece.id)


@dataclass
class PackedSpan:
    placement: TracePlacement
    span_id: str
    summary: PackedSummary


@dataclass
class PackedEvent:
    placement: TracePlacement
    span_id: str
    piece: Piece


def store_spans(
    spans: Sequence[ParsedSpan],
    events: Sequence[LoggedEvent] = (),
    labels: Mapping[str, str] | None = None,
    binding: Binding = UNBOUND,
) -> list[int]:
    """Stores spans and logged events, and returns the ids of their trajectories.

    `labels` gives, by trace id, a name for a trace that belongs to no conversation.
    """
    placements = plan_placements(spans, events, labels or {}, binding)
    packer = SpanPacker()
    packed_spans = _pack_spans(packer, spans, placements)
    packed_events = _pack_events(packer, events, placements)
    writer = ContentWriter(packer.pieces.values())
    with transaction.atomic():
        store = Store.locked()
        writer.save(store)
        shrunk_ids = place_traces(placements)
        _insert_spans(packed_spans)
        _insert_references(_root_pieces(packed_spans, packed_events))
        trajectory_of_trace = {placement.trace: placement.trajectory for placement in placements.values()}
        to_read_again = _insert_events(packed_events, packed_spans, list(trajectory_of_trace))
        if to_read_again:
            _read_again(store, to_read_again, trajectory_of_trace)
        ids = list(dict.fromkeys(trajectory_of_trace.values()))
        now = timezone.now()
        update_rows(Trajectory, ["is_stale", "received_at"], [(True, now, pk) for pk in ids])
        refresh([*shrunk_ids, *_cheap_to_refresh(ids, packed_spans)])
    return ids


def _pack_spans(
    packer: SpanPacker, spans: Sequence[ParsedSpan], placements: dict[str, TracePlacement]
) -> list[PackedSpan]:
    """Packs each span once. Of a span that is sent twice, the first copy counts."""
    packed = {}
    for parsed in spans:
        span = parsed.span
        key = (span.trace_id, span.span_id)
        if key not in packed:
            packed[key] = PackedSpan(placements[span.trace_id], span.span_id, packer.summary(parsed))
    return list(packed.values())


def _pack_events(
    packer: SpanPacker, events: Sequence[LoggedEvent], placements: dict[str, TracePlacement]
) -> list[PackedEvent]:
    packed = []
    for logged in events:
        piece = packer.piece(packer.event(logged.event))
        packed.append(PackedEvent(placements[logged.trace_id], logged.span_id, piece))
    return packed


def _insert_spans(spans: list[PackedSpan]) -> None:
    rows = [(span.placement.trace, span.span_id, SUMMARY_ENCODER.encode(span.summary)) for span in spans]
    insert_rows(StoredSpan, ["trace_id", "hex_id", "packed_facts"], rows)


def _pieces_in(summary: PackedSummary) -> list[Piece]:
    return [value for value in summary.values() if isinstance(value, Piece)]


def _root_pieces(spans: list[PackedSpan], events: list[PackedEvent]) -> dict[int, list[Piece]]:
    """Returns, by trajectory, the pieces that its new spans and events point at directly."""
    roots: dict[int, list[Piece]] = defaultdict(list)
    for span in spans:
        roots[span.placement.trajectory] += _pieces_in(span.summary)
    for event in events:
        roots[event.placement.trajectory].append(event.piece)
    return roots


def _insert_references(roots_by_trajectory: dict[int, list[Piece]]) -> None:
    rows = []
    for trajectory, roots in roots_by_trajectory.items():
        for piece in descendants(roots):
            rows.append((trajectory, piece.id))
    insert_rows(ContentReference, ["trajectory_id", "content_id"], sorted(rows))


def _insert_events(
    events: list[PackedEvent], spans: list[PackedSpan], traces: list[int]
) -> set[tuple[int, str]]:
    """Inserts the events that are new. Returns the trace and the id of each span that must be read again.

    Those are the spans with a new event, and the new spans whose events came before them.
    """
    columns = ["trace_id", "span_hex_id", "content_id"]
    stored_rows = set(rows_among(StoredEvent.objects.all(), "trace", traces, *columns))
    sent_rows = [(event.placement.trace, event.span_id, event.piece.id) for event in events]
    new_rows = [row for row in sent_rows if row not in stored_rows]
    insert_rows(StoredEvent, columns, new_rows)
    with_earlier_events = {(trace, span_id) for trace, span_id, _content in stored_rows}
    with_new_events = {(trace, span_id) for trace, span_id, _content in new_rows}
    arrived = {(span.placement.trace, span.span_id) for span in spans}
    return (with_earlier_events & arrived) | with_new_events


def _read_again(store: Store, span_keys: set[tuple[int, str]], trajectory_of_trace: dict[int, int]) -> None:
    """Reads stored spans together with their logged events, and replaces their summaries."""
    packer = SpanPacker()
    contents = ContentLoader()
    summaries = {}
    roots: dict[int, list[Piece]] = defaultdict(list)
    for trace, span_id in span_keys:
        stored = StoredSpan.objects.select_related("trace").filter(trace=trace, hex_id=span_id).first()
        if stored is None:
            # The span has not arrived yet.
            continue
        summary = packer.summary(read_span(contents.span(stored)))
        # The span as it was sent stays as it is, without the logged events.
        summary["raw"] = stored.summary.raw
        summaries[stored.pk] = summary
        roots[trajectory_of_trace[trace]] += _pieces_in(summary)
    used = set()
    for pieces in roots.values():
        used |= descendants(pieces)
    ContentWriter([piece for piece in packer.pieces.values() if piece in used]).save(store)
    _insert_references(roots)
    rows = [(SUMMARY_ENCODER.encode(summary), pk) for pk, summary in summaries.items()]
    update_rows(StoredSpan, ["packed_facts"], rows)


def _cheap_to_refresh(ids: list[int], spans: list[PackedSpan]) -> list[int]:
    """Returns the trajectories that are short, or that this batch has at least doubled."""
    added = Counter(span.placement.trajectory for span in spans)
    cheap = []
    for pk, span_count in rows_among(Trajectory.objects.all(), "pk", ids, "pk", "span_count"):
        if span_count <= max(MAX_SPANS_REFRESHED_AT_ONCE, added[pk]):
            cheap.append(pk)
    return cheap
