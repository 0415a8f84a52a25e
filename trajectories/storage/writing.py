"""Stores a batch of spans, all or none. This is the hot path of ingest, so it writes rows in bulk.

The spans go in by one short transaction. A large batch's content goes ahead of them, by `staging.py`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db import DatabaseError, connection, transaction

from evalplatform.core.accounts.bindings import UNBOUND, Binding
from evalplatform.core.db.bulk_sql import chunks, insert_rows, update_rows
from evalplatform.core.db.connections import DATABASE_AWAY
from trajectories.models import StoredEvent, StoredSpan
from trajectories.parsing.steps import LoggedEvent, ParsedSpan
from trajectories.storage import staging
from trajectories.storage.content_writer import ContentWriter, insert_references
from trajectories.storage.events import PackedEvent, insert_events, read_again_with_events
from trajectories.storage.grouping import plan_placements
from trajectories.storage.handing_over import hand_over_spans, handover_summons
from trajectories.storage.locking import retrying
from trajectories.storage.moving import schedule_cleanups
from trajectories.storage.nodes import SpanKey, find_spans
from trajectories.storage.packing import PackedSummary, SpanPacker, encode_summary, pieces_in
from trajectories.storage.pieces import Piece, descendants
from trajectories.storage.placing import PlacedTraces, note_changed_spans, place_traces
from trajectories.storage.refreshing import assembly_summons, refresh_written


@dataclass
class PackedSpan:
    trace_id: str
    span_id: str
    start_ns: int
    summary: PackedSummary


def store_spans(
    spans: Sequence[ParsedSpan],
    events: Sequence[LoggedEvent] = (),
    labels: Mapping[str, str] | None = None,
    binding: Binding = UNBOUND,
    *,
    is_imported: bool = False,
    replace: bool = False,
    assemble_behind: bool = False,
) -> list[int]:
    """Stores spans and logged events, and returns the ids of their trajectories.

    `labels` gives, by trace id, a name for a trace that belongs to no conversation. Of a span that is sent
    twice the first copy counts, unless `replace` is set: then a stored span keeps its id and takes the new
    content, a root decides again where its trace belongs, and any events replace those of their trace.
    With `assemble_behind`, a server's supervisor assembles the trajectories while this caller goes on.
    """
    batch = BatchWriter(spans, events, labels or {}, binding, is_imported=is_imported, replace=replace)
    placed = retrying(batch.write)
    read_again_with_events(batch.spans_that_may_have_events(placed))
    # The spans are safe by now, and if the rest fails the periodic tasks do it.
    with suppress(*DATABASE_AWAY):
        if placed.has_left_spans and not (assemble_behind and handover_summons.send()):
            hand_over_spans()
        if not (assemble_behind and assembly_summons.send()):
            refresh_written(placed.trajectory_ids)
    return list(dict.fromkeys(placement.trajectory for placement in placed.placements.values()))


class BatchWriter:
    """Making one packs the batch. `write` stores it, and can be called again if it fails."""

    def __init__(
        self,
        spans: Sequence[ParsedSpan],
        events: Sequence[LoggedEvent],
        labels: Mapping[str, str],
        binding: Binding,
        *,
        is_imported: bool,
        replace: bool,
    ) -> None:
        self._is_imported = is_imported
        self._replace = replace
        self._planned = plan_placements(spans, events, labels, binding, replace=replace)
        packer = SpanPacker()
        self._spans = _pack_spans(packer, spans)
        self._events = [
            PackedEvent(logged.trace_id, logged.span_id, packer.piece(packer.event(logged.event)))
            for logged in events
        ]
        # These are, by trace, the pieces that its spans and events point at directly.
        self._roots: dict[str, list[Piece]] = defaultdict(list)
        for span in self._spans:
            self._roots[span.trace_id] += pieces_in(span.summary)
        for event in self._events:
            self._roots[event.trace_id].append(event.piece)
        # A piece that nothing points at would never be deleted.
        used = descendants([piece for roots in self._roots.values() for piece in roots])
        self._pieces = [piece for piece in packer.pieces.values() if piece in used]

    def write(self) -> PlacedTraces:
        writer = ContentWriter(self._pieces)
        if staging.is_large(self._pieces):
            return self._write_staged(writer)
        is_nested = connection.in_atomic_block
        with transaction.atomic():
            placed = place_traces(self._planned, is_imported=self._is_imported)
            writer.save(self._pieces)
            roots: dict[int, list[Piece]] = defaultdict(list)
            for trace_id, trace_roots in self._roots.items():
                roots[placed.placements[trace_id].trajectory] += trace_roots
            insert_references(writer, roots)
            self._insert_spans(placed, self._encoded_summaries())
            if is_nested and connection.vendor == "postgresql":
                # Content that has been deleted must be noticed now, while this can still be tried again.
                connection.check_constraints()
        return placed

    def _write_staged(self, writer: ContentWriter) -> PlacedTraces:
        staged = staging.StagedContent()
        try:
            staged.hold_trajectories(self._planned, is_imported=self._is_imported)
            staged.save(writer, self._pieces, self._roots)
            summaries = self._encoded_summaries()
            with transaction.atomic():
                placed = place_traces(self._planned, is_imported=self._is_imported)
                staged.confirm(placed.placements)
                self._insert_spans(placed, summaries)
        except Exception:
            # If the database is away, the cleanup comes due by itself.
            with suppress(DatabaseError):
                staged.give_up()
            raise
        return placed

    def _encoded_summaries(self) -> list[str]:
        return [encode_summary(span.summary) for span in self._spans]

    def _insert_spans(self, placed: PlacedTraces, summaries: list[str]) -> None:
        rows = {}
        for span, summary in zip(self._spans, summaries, strict=True):
            placement = placed.placements[span.trace_id]
            rows[placement.trace, span.span_id] = (placement.trajectory, span.start_ns, summary)
            placed.changes.add(placement.trajectory, span.start_ns)
        if self._replace:
            self._replace_stored(placed, rows)
        columns = ["trace_id", "hex_id", "trajectory_id", "start_ns", "packed_facts"]
        insert_rows(StoredSpan, columns, [key + row for key, row in rows.items()])
        insert_events(
            [(_key_of(event, placed), event.piece) for event in self._events],
            stored_traces={placed.placements[hex_id].trace for hex_id in placed.stored_before},
        )
        placed.changes.save()

    def _replace_stored(self, placed: PlacedTraces, rows: dict[SpanKey, tuple[int, int, str]]) -> None:
        updates = []
        left_behind = defaultdict(list)
        stored = find_spans(rows, "trace", "hex_id", "pk", "trajectory", "start_ns")
        for trace, hex_id, pk, old_trajectory, old_start_ns in stored:
            trajectory, start_ns, summary = rows[trace, hex_id]
            updates.append((trajectory, start_ns, summary, pk))
            placed.changes.add(trajectory, old_start_ns)
            if old_trajectory != trajectory:
                left_behind[old_trajectory].append(old_start_ns)
        # A span that has not followed its long trace yet does so now, since its new content is held there.
        for old_trajectory, starts_ns in left_behind.items():
            note_changed_spans(old_trajectory, starts_ns)
        update_rows(StoredSpan, ["trajectory_id", "start_ns", "packed_facts"], updates)
        for traces in chunks({placed.placements[event.trace_id].trace for event in self._events}):
            StoredEvent.objects.filter(trace__in=traces).delete()
        schedule_cleanups({placed.placements[hex_id].trajectory for hex_id in placed.stored_before})

    def spans_that_may_have_events(self, placed: PlacedTraces) -> set[SpanKey]:
        keys = {_key_of(event, placed) for event in self._events}
        keys.update(_key_of(span, placed) for span in self._spans if span.trace_id in placed.stored_before)
        return keys


def _key_of(record: PackedSpan | PackedEvent, placed: PlacedTraces) -> SpanKey:
    return placed.placements[record.trace_id].trace, record.span_id


def _pack_spans(packer: SpanPacker, spans: Sequence[ParsedSpan]) -> list[PackedSpan]:
    """Packs each span once. Of a span that is sent twice, the first copy counts."""
    packed = {}
    for parsed in spans:
        span = parsed.span
        key = (span.trace_id, span.span_id)
        if key not in packed:
            packed[key] = PackedSpan(*key, span.start_ns, packer.summary(parsed))
    return list(packed.values())
