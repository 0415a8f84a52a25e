"""Stores the events that came as log records, and reads a span again once it and its events are there."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from django.db.models import Exists, F, OuterRef

from evalplatform.core.db.bulk_sql import chunks, insert_rows, rows_among, update_rows
from trajectories.dialects import read_span
from trajectories.models import ERASED, Content, StoredEvent, StoredSpan, Trace, Trajectory
from trajectories.storage.content_writer import ContentWriter, insert_references
from trajectories.storage.contents import ContentLoader
from trajectories.storage.locking import WriteConflict, lock_existing, one_of_many_transactions, retrying
from trajectories.storage.nodes import SpanKey, find_spans, rows_by_span
from trajectories.storage.packing import PackedSummary, SpanPacker, encode_summary, pieces_in
from trajectories.storage.pieces import Piece, descendants
from trajectories.storage.placing import SpanChanges

SPANS_AT_ONCE = 50


@dataclass
class PackedEvent:
    trace_id: str
    span_id: str
    piece: Piece


def insert_events(events: list[tuple[SpanKey, Piece]], *, stored_traces: Collection[int]) -> None:
    """Inserts the events that are new. Only the spans of `stored_traces` can have any already."""
    keys = {key for key, _piece in events if key[0] in stored_traces}
    rows = rows_by_span(StoredEvent.objects.all(), "span_hex_id", keys, "trace", "span_hex_id", "content_id")
    digests = dict(rows_among(Content.objects.all(), "pk", {row[2] for row in rows}, "pk", "digest"))
    stored = {((trace, span_id), bytes(digests[content_id])) for trace, span_id, content_id in rows}
    new_rows = [(*key, piece.id) for key, piece in events if (key, piece.digest) not in stored]
    insert_rows(StoredEvent, ["trace_id", "span_hex_id", "content_id"], new_rows)


def read_again_with_events(keys: Collection[SpanKey]) -> None:
    """Replaces the summary of each of these spans that is stored and has logged events.

    A writer calls this after its commit, so of a span and an event that arrive at once, one sees the other.
    """
    traces = {trace for trace, _span_id in keys}
    has_events = Trace.objects.filter(Exists(StoredEvent.objects.filter(trace=OuterRef("pk"))))
    traces = {pk for (pk,) in rows_among(has_events, "pk", traces, "pk")}
    keys = {key for key in keys if key[0] in traces}
    with_events = set(rows_by_span(StoredEvent.objects.all(), "span_hex_id", keys, "trace", "span_hex_id"))
    for chunk in chunks(sorted(find_spans(with_events, "pk")), SPANS_AT_ONCE):
        retrying(partial(_read_again, [pk for (pk,) in chunk]))


def _read_again(span_ids: list[int]) -> None:
    spans = StoredSpan.objects.filter(pk__in=span_ids)
    with one_of_many_transactions():
        keys = lock_existing(list(spans.values_list("trajectory", flat=True).distinct()))
        packer = SpanPacker()
        contents = ContentLoader()
        summaries = {}
        roots: dict[int, list[Piece]] = defaultdict(list)
        found = list(spans.select_related("trace"))
        if any(stored.trajectory_id not in keys for stored in found):
            raise WriteConflict
        living = [stored for stored in found if not keys[stored.trajectory_id].startswith(ERASED)]
        contents.load_spans(living)
        for stored in living:
            summary = packer.summary(read_span(contents.span(stored)))
            # The span as it was sent stays as it is, without the logged events.
            summary["raw"] = stored.summary.raw
            summaries[stored] = summary
            roots[stored.trajectory_id] += pieces_in(summary)

        used = descendants([piece for pieces in roots.values() for piece in pieces])
        pieces = [piece for piece in packer.pieces.values() if piece in used]
        writer = ContentWriter(pieces)
        writer.save(pieces)
        insert_references(writer, roots)
        _replace_summaries(summaries)


def _replace_summaries(summaries: dict[StoredSpan, PackedSummary]) -> None:
    changed = Trajectory.objects.filter(pk__in={stored.trajectory_id for stored in summaries})
    changed.update(is_stale=True, version=F("version") + 1)
    changes = SpanChanges(set(changed.filter(has_segments=True).values_list("pk", flat=True)))
    changes.add_stored({stored.trace_id: stored.trajectory_id for stored in summaries}, only_small=True)
    rows = []
    for stored, summary in summaries.items():
        # An event may tell when its span began.
        start_ns = summary.get("start_ns", 0)
        rows.append((start_ns, encode_summary(summary), stored.pk))
        changes.add(stored.trajectory_id, stored.start_ns)
        changes.add(stored.trajectory_id, start_ns)
    update_rows(StoredSpan, ["start_ns", "packed_facts"], rows)
    changes.save()
