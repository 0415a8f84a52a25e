"""Reads the outline of a long trajectory, and loads only the segments whose turns are asked for."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, overload

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.core.errors import NotFound
from trajectories.assembly.outline import LumpSum, Outline, Turn

SEGMENTS_KEPT = 8


class SegmentedOutline(Outline):
    def __init__(self, segments: QuerySet[Any], spans: QuerySet[Any]) -> None:
        self.segments = segments.order_by("from_ns")
        self.turns: SegmentedTurns = SegmentedTurns(self.segments, spans)

    def number_of(self, span_id: int, start_ns: int) -> int | None:
        return self.turns.number_of(span_id, start_ns)

    def marked_after(self, number: int) -> int | None:
        for numbers in self._segments_with_marks:
            for later in range(max(numbers.start, number + 1), numbers.stop):
                if self.turns[later - 1].marks:
                    return later
        return None

    def marked_before(self, number: int) -> int | None:
        for numbers in reversed(self._segments_with_marks):
            for earlier in reversed(range(numbers.start, min(numbers.stop, number))):
                if self.turns[earlier - 1].marks:
                    return earlier
        return None

    @cached_property
    def _segments_with_marks(self) -> list[range]:
        """Returns the numbers of the turns of each segment that has a mark."""
        found = []
        start = 1
        for turn_count, summary in self.segments.values_list("turn_count", "summary"):
            stop = min(start + turn_count, len(self.turns) + 1)
            if summary and summary["listed"]["marks"]:
                found.append(range(start, stop))
            start = stop
        return found

    @cached_property
    def lump_sums(self) -> list[LumpSum]:  # type: ignore[override]
        lump_sums = []
        for packed in self.segments.filter(summary__isnull=False).values_list("packed_outline", flat=True):
            lump_sums += Outline.unpack(packed).lump_sums
        return lump_sums


class SegmentedTurns(Sequence[Turn]):
    """These are a long trajectory's turns. Only a few segments are held at a time, even in a loop."""

    def __init__(self, segments: QuerySet[Any], spans: QuerySet[Any]) -> None:
        self._segments = segments
        self._spans = spans
        heads = list(segments.values_list("from_ns", "turn_count"))
        self._starts_ns = [from_ns for from_ns, _count in heads]
        # This many turns come before each segment. The last item is the number of them all.
        self._offsets = [0, *accumulate(count for _from_ns, count in heads)]
        self._linked = lru_cache(SEGMENTS_KEPT)(self._load_linked)
        self._numbers = lru_cache(SEGMENTS_KEPT)(self._load_numbers)

    def __len__(self) -> int:
        return self._offsets[-1]

    @overload
    def __getitem__(self, position: int) -> Turn: ...

    @overload
    def __getitem__(self, position: slice) -> list[Turn]: ...

    def __getitem__(self, position: int | slice) -> Turn | list[Turn]:
        positions = range(len(self))
        if isinstance(position, slice):
            return [self._turn_at(each) for each in positions[position]]
        return self._turn_at(positions[position])

    def __iter__(self) -> Iterator[Turn]:
        for segment in range(len(self._starts_ns)):
            yield from self._linked(segment)

    def number_of(self, span_id: int, start_ns: int) -> int | None:
        """Returns the number of the turn that a span is, if it is one."""
        segment = bisect_right(self._starts_ns, start_ns) - 1
        return self._numbers(segment).get(span_id) if segment >= 0 else None

    def _turn_at(self, position: int) -> Turn:
        segment = bisect_right(self._offsets, position) - 1
        return self._linked(segment)[position - self._offsets[segment]]

    def _load(self, segment: int) -> list[Turn]:
        """Returns a segment's turns with their numbers. It may have been divided since it was listed."""
        rows = self._segments.filter(from_ns__gte=self._starts_ns[segment])
        if segment + 1 < len(self._starts_ns):
            rows = rows.filter(from_ns__lt=self._starts_ns[segment + 1])
        turns: list[Turn] = []
        for packed in rows.values_list("packed_outline", flat=True):
            turns += Outline.unpack(packed).turns
        numbers = range(self._offsets[segment] + 1, self._offsets[segment + 1] + 1)
        if len(turns) < len(numbers):
            raise NotFound(_("The trajectory changed while it was being read. Try again."))
        for number, turn in zip(numbers, turns, strict=False):
            turn.number = number
        return turns[: len(numbers)]

    def _load_numbers(self, segment: int) -> dict[int, int]:
        return {turn.span: turn.number for turn in self._load(segment)}

    def _load_linked(self, segment: int) -> list[Turn]:
        """Returns a segment's turns, whose links are turned from negated span ids into numbers."""
        turns = self._load(segment)
        number_of_link: dict[int | None, int | None] = {-turn.span: turn.number for turn in turns}
        links = {turn.previous for turn in turns}
        for turn in turns:
            links.update(tool_use.repeats for tool_use in turn.tool_uses)
        elsewhere = [-link for link in links if link and link not in number_of_link]
        for start_ns, span_id in sorted(rows_among(self._spans, "pk", elsewhere, "start_ns", "pk")):
            number_of_link[-span_id] = self.number_of(span_id, start_ns)
        for turn in turns:
            turn.previous = number_of_link.get(turn.previous)
            for tool_use in turn.tool_uses:
                tool_use.repeats = number_of_link.get(tool_use.repeats)
        return turns
