"""Assembles a long trajectory in segments, so that a new span costs the same however many are stored.

A segment begins at each span whose hash is a multiple of `MEAN_SPANS`. What it is assembled from also
depends only on which spans are stored, so the order in which they arrived makes no difference. A pass
marks the segments that new spans can change, and assembles those in order. The next segment is assembled
too if what is carried on to it has changed. Start at `SegmentAssembler.run`.
"""

import time
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from django.db import transaction
from django.db.models import F

from evalplatform.core.db.bulk_sql import chunks, delete_rows, insert_rows, update_among
from trajectories.assembly.outline import Outline, Turn, first_changed_turn
from trajectories.assembly.segments import CarriedState, assemble_segment
from trajectories.costs import TracePrices
from trajectories.models import Facet, OutlineSegment, SpanChange, StoredSpan, Trajectory, TurnChange
from trajectories.storage.contents import ContentLoader
from trajectories.storage.fingerprints import fingerprint
from trajectories.storage.nodes import (
    END_NS,
    find_spans,
    load_messages,
    load_window,
    releases_of,
    without_turns_on_fault,
)
from trajectories.storage.summarising import PartSummary, combine, summarise
from trajectories.storage.ties import spread_ties

# A trajectory with more spans than this is long.
MAX_WHOLE_SPANS = 2000
MEAN_SPANS = 512
SCANNED_AT_ONCE = 1000


class Overtaken(Exception):
    """Another process has assembled or deleted the trajectory since it was read."""


@dataclass
class SegmentHead:
    pk: int
    from_ns: int
    is_stale: bool
    turn_count: int


@dataclass
class NewSegment:
    row: OutlineSegment
    outline: Outline
    summary: PartSummary
    until_ns: int


class SegmentAssembler:
    def __init__(self, trajectory_id: int) -> None:
        self._pk = trajectory_id
        self._trajectory = Trajectory.objects.filter(pk=trajectory_id)
        self._segments = OutlineSegment.objects.filter(trajectory=trajectory_id).order_by("from_ns")
        self._outline_version = 0
        self._prices = TracePrices()
        self._contents = ContentLoader()
        self._loaded_lists: set[int | None] = set()

    def run(self, deadline: float) -> None:
        """Assembles all that had arrived when it was called, or as much as it can until the deadline."""
        spread_ties(self._pk, set(chain.from_iterable(self._changes().values())))
        wanted_version = None
        while True:
            state = self._trajectory.filter(has_segments=True, is_stale=True)
            row = state.values_list("version", "assembled_version", "outline_version").first()
            if row is None:
                return
            version, assembled_version, self._outline_version = row
            wanted_version = wanted_version or version
            heads = self._heads()
            try:
                if any(head.is_stale for head in heads):
                    self._assemble_some(self._with_changes_ahead(heads))
                    if time.monotonic() > deadline:
                        return
                elif assembled_version < wanted_version:
                    self._begin_pass(version)
                else:
                    return
            except Overtaken:
                if time.monotonic() > deadline:
                    return

    def _heads(self) -> list[SegmentHead]:
        return [SegmentHead(*row) for row in self._segments.values_list(*SegmentHead.__annotations__)]

    def _changes(self) -> dict[int, list[int]]:
        """Returns, by the id of each writer's note, when the spans began that it changed."""
        notes = SpanChange.objects.filter(trajectory=self._pk)
        return dict(notes.values_list("pk", "starts_ns"))

    def _claim(self, **columns: object) -> None:
        """Locks the trajectory for this transaction, and sets some of its columns."""
        unchanged = self._trajectory.filter(outline_version=self._outline_version)
        if not unchanged.update(outline_version=F("outline_version") + 1, **columns):
            raise Overtaken

    def _end_pass_if_done(self) -> None:
        if self._segments.filter(is_stale=True).exists():
            return
        self._trajectory.filter(version=F("assembled_version")).update(is_stale=False)

    def _begin_pass(self, version: int) -> None:
        """Marks the segments that are changed by what has arrived up to this version."""
        changes = self._changes()
        stale = self._reached_by(changes) | self._with_new_parents()
        with transaction.atomic():
            self._claim(assembled_version=version)
            update_among(self._segments, stale, is_stale=True)
            delete_rows(SpanChange, changes)
            self._end_pass_if_done()

    def _with_changes_ahead(self, heads: list[SegmentHead]) -> list[SegmentHead]:
        """Takes into this pass the changes that it has yet to come to, and returns the segments after that.

        The pass reads their spans anyway. Behind a busy writer, the next would do all its work again.
        """
        next_ns = next(head.from_ns for head in heads if head.is_stale)
        ahead = {pk: starts_ns for pk, starts_ns in self._changes().items() if min(starts_ns) >= next_ns}
        if not ahead:
            return heads
        reached = self._reached_by(ahead)
        with transaction.atomic():
            self._claim()
            update_among(self._segments, reached, is_stale=True)
            delete_rows(SpanChange, ahead)
        self._outline_version += 1
        return [replace(head, is_stale=True) if head.pk in reached else head for head in heads]

    def _reached_by(self, changes: dict[int, list[int]]) -> set[int]:
        starts_ns = sorted(set(chain.from_iterable(changes.values())))
        reached = set()
        for pk, reach_from_ns, reach_to_ns in self._segments.values_list(
            "pk", "reach_from_ns", "reach_to_ns"
        ):
            position = bisect_left(starts_ns, reach_from_ns)
            if position < len(starts_ns) and starts_ns[position] <= reach_to_ns:
                reached.add(pk)
        return reached

    def _with_new_parents(self) -> set[int]:
        rows = list(self._segments.values_list("pk", "awaited_parents"))
        awaited = {(trace, hex_id) for _pk, parents in rows for trace, hex_id in parents}
        arrived = set(find_spans(awaited, "trace", "hex_id"))
        return {pk for pk, parents in rows if not arrived.isdisjoint(map(tuple, parents))}

    def _assemble_some(self, heads: list[SegmentHead]) -> None:
        """Assembles the first stale segment and those that follow on it, and saves them together."""
        first = next(position for position, head in enumerate(heads) if head.is_stale)
        head_at = {head.from_ns: head for head in heads}
        carried = self._carried_by(heads[first - 1]) if first else b""
        new: list[NewSegment] = []
        for period in self._periods(heads[first].from_ns):
            new.append(self._assemble(period, carried))
            carried = bytes(new[-1].row.packed_carried)
            following = head_at.get(period.stop)
            has_reached_the_assembled = following is not None and not following.is_stale
            # The first step must cover what a whole outline showed.
            if has_reached_the_assembled or sum(each.summary.span_count for each in new) > MAX_WHOLE_SPANS:
                break
        replaced = [head for head in heads[first:] if head.from_ns < new[-1].until_ns]
        turns_before = sum(head.turn_count for head in heads[:first])
        self._save(new, replaced, turns_before)

    def _carried_by(self, head: SegmentHead) -> bytes:
        packed = self._segments.filter(pk=head.pk).values_list("packed_carried", flat=True).first()
        if packed is None:
            raise Overtaken
        return bytes(packed)

    def _periods(self, from_ns: int) -> Iterator[range]:
        """Yields the period of each segment from this time on. Spans that begin together stay together."""
        spans = StoredSpan.objects.filter(trajectory=self._pk).order_by("start_ns")
        scanned_ns = from_ns
        while True:
            later = spans.filter(start_ns__gt=scanned_ns)
            last = list(later.values_list("start_ns", flat=True)[SCANNED_AT_ONCE : SCANNED_AT_ONCE + 1])
            scanned_ns = last[0] if last else END_NS - 1
            for start_ns, hex_id in later.filter(start_ns__lte=scanned_ns).values_list("start_ns", "hex_id"):
                if start_ns > from_ns and fingerprint(hex_id, str(start_ns)) % MEAN_SPANS == 0:
                    yield range(from_ns, start_ns)
                    from_ns = start_ns
            if not last:
                yield range(from_ns, END_NS)
                return

    def _assemble(self, period: range, packed_carried: bytes) -> NewSegment:
        window = load_window(self._pk, period)
        own = [node for node in window.nodes if node.start_ns in period]
        # The calls of a transcript share one long list of messages, which is kept for the next segment.
        lists = {node.summary.input for node in window.nodes}
        if not lists <= self._loaded_lists:
            self._contents = ContentLoader()
            self._loaded_lists = lists
            load_messages(window.nodes, self._contents)
        else:
            self._contents.load(node.summary.output for node in window.nodes)
        outline = Outline([], [])
        carried = CarriedState.unpack(packed_carried)
        with without_turns_on_fault(self._pk):
            outline, carried = assemble_segment(window.nodes, period, carried, self._contents)
        summary = summarise(outline.turns, own, self._contents, releases_of(own))
        row = OutlineSegment(
            trajectory_id=self._pk,
            from_ns=period.start,
            reach_from_ns=window.reach_from_ns,
            reach_to_ns=window.reach_to_ns,
            awaited_parents=window.awaited_parents,
            is_stale=False,
            turn_count=len(outline.turns),
            priced=self._prices.priced(outline).as_json(),
            prices_digest=self._prices.digest,
            summary=summary.as_json(),
            packed_carried=carried.pack(),
            packed_outline=outline.pack(),
        )
        return NewSegment(row, outline, summary, until_ns=period.stop)

    def _save(self, new: list[NewSegment], replaced: list[SegmentHead], turns_before: int) -> None:
        whole = self._summary_with(new)
        stored_facets = set(Facet.objects.filter(trajectory=self._pk).values_list("kind", "value"))
        facets = whole.facets()
        from_turn = turns_before + self._first_changed_turn(new, replaced)
        is_carry_changed = self._carried_by(replaced[-1]) != new[-1].row.packed_carried
        received_at = self._trajectory.values_list("received_at", flat=True).first()
        if received_at is None:
            raise Overtaken
        with transaction.atomic():
            self._claim(**whole.columns(received_at), packed_outline=b"")
            delete_rows(OutlineSegment, [head.pk for head in replaced])
            OutlineSegment.objects.bulk_create([segment.row for segment in new])
            if new[-1].until_ns < END_NS:
                following, _is_new = self._segments.only("pk").get_or_create(
                    trajectory_id=self._pk, from_ns=new[-1].until_ns
                )
                if is_carry_changed:
                    self._segments.filter(pk=following.pk).update(is_stale=True)
            self._change_facets(added=facets - stored_facets, removed=stored_facets - facets)
            TurnChange.objects.create(trajectory_id=self._pk, from_turn=from_turn)
            self._end_pass_if_done()
            if whole.span_count <= MAX_WHOLE_SPANS:
                self._make_short_if_done()

    def _summary_with(self, new: list[NewSegment]) -> PartSummary:
        parts = {segment.row.from_ns: segment.summary for segment in new}
        period = range(new[0].row.from_ns, new[-1].until_ns)
        for from_ns, stored in self._segments.values_list("from_ns", "summary"):
            if stored and from_ns not in period:
                parts[from_ns] = PartSummary.from_json(stored)
        return combine([parts[from_ns] for from_ns in sorted(parts)])

    def _first_changed_turn(self, new: list[NewSegment], replaced: list[SegmentHead]) -> int:
        rows = self._segments.filter(pk__in=[head.pk for head in replaced])
        old = [Outline.unpack(packed) for packed in rows.values_list("packed_outline", flat=True)]
        return first_changed_turn(_unnumbered(old), _unnumbered([segment.outline for segment in new]))

    def _change_facets(self, *, added: set[tuple[str, str]], removed: set[tuple[str, str]]) -> None:
        insert_rows(Facet, ["trajectory_id", "kind", "value"], [(self._pk, *facet) for facet in added])
        for kind in {kind for kind, _value in removed}:
            for values in chunks(value for other_kind, value in removed if other_kind == kind):
                Facet.objects.filter(trajectory=self._pk, kind=kind, value__in=values).delete()

    def _make_short_if_done(self) -> None:
        """A trajectory that has lost traces to others may be short again, and is then assembled whole."""
        if not self._segments.filter(is_stale=True).exists():
            self._segments.delete()
            SpanChange.objects.filter(trajectory=self._pk).delete()
            self._trajectory.update(has_segments=False, is_stale=True)


def _unnumbered(outlines: list[Outline]) -> list[Turn]:
    """Returns the turns of some segments without their numbers, which depend on where segments begin."""
    turns = [turn for outline in outlines for turn in outline.turns]
    for turn in turns:
        turn.number = 0
    return turns


def make_long(trajectory_id: int) -> None:
    """Gives a trajectory one stale segment for all its spans. From now on its writers note their changes."""
    spread_ties(trajectory_id)
    with transaction.atomic():
        short = Trajectory.objects.filter(pk=trajectory_id, has_segments=False, is_stale=True)
        changes = {"assembled_version": F("version"), "outline_version": F("outline_version") + 1}
        if short.update(has_segments=True, **changes):
            OutlineSegment.objects.create(trajectory_id=trajectory_id, from_ns=0)
