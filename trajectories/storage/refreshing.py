"""Works a trajectory's turns, summary and facets out again from its spans, behind their arrival.

The work is done outside any transaction. A short one then saves it, unless another process came first.
A short trajectory is assembled whole, many at a time, and a long one by `segmenting.py`.
"""

import logging
import math
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Least

from evalplatform.core.db.bulk_sql import chunks, insert_rows, rows_among, update_rows
from evalplatform.core.db.connections import DATABASE_AWAY
from evalplatform.core.errors import NotFound
from evalplatform.jobs.summons import Summons
from trajectories.assembly.outline import Outline, first_changed_turn
from trajectories.assembly.turns import assemble
from trajectories.models import Facet, OutlineSegment, StoredSpan, Trajectory, TurnChange
from trajectories.storage import segmenting
from trajectories.storage.contents import ContentLoader
from trajectories.storage.nodes import load_messages, nodes_by_trajectory, releases_of, without_turns_on_fault
from trajectories.storage.summarising import summarise, title_message

logger = logging.getLogger(__name__)

# A request that reads trajectories assembles for about this long, and then shows what there is.
READER_SECONDS = 2.0
# A trajectory has grown much when it has doubled, or has this many new spans.
LARGE_BACKLOG = 2000
HAS_GROWN_MUCH = Q(version__gte=F("assembled_version") + Least("span_count", LARGE_BACKLOG))
# A writer that assembles for itself also does so for any trajectory with at most this many spans.
MAX_SPANS_REFRESHED_AT_ONCE = 300
SPANS_AT_ONCE = 2000
TRAJECTORIES_AT_ONCE = 500
# On PostgreSQL a trajectory that another process holds is tried this often, and then left stale.
MAX_SAVES = 10
PAUSE_SECONDS = 0.03
VERSIONS = ["version", "assembled_version", "outline_version"]

assembly_summons = Summons()


@dataclass
class StaleTrajectory:
    """This is a trajectory's row as it was before its spans were read."""

    pk: int
    version: int
    assembled_version: int
    outline_version: int
    span_count: int
    has_segments: bool
    received_at: datetime

    @property
    def most_spans(self) -> int:
        """It has fewer if a span was sent twice."""
        return self.span_count + self.version - self.assembled_version


@dataclass
class Assembled:
    before: StaleTrajectory
    columns: dict[str, Any]
    facets: set[tuple[str, str]]
    from_turn: int


def refresh_stale(pk: int | None = None, *, seconds: float = math.inf) -> None:
    """Assembles the trajectories that have new spans, or only the one `pk`, for at most about this long."""
    trajectories = Trajectory.objects.filter(pk=pk) if pk else Trajectory.objects.all()
    _refresh(trajectories, time.monotonic() + seconds)


def refresh_for_reader(pk: int | None = None) -> None:
    """If the database takes no writes just now, the reader still gets what was assembled before."""
    try:
        refresh_stale(pk, seconds=READER_SECONDS)
    except DATABASE_AWAY as error:
        logger.warning("New spans could not be assembled for a reader: %s", error)


def refresh_written(ids: Collection[int]) -> None:
    """Assembles those of the trajectories for which that costs about as much as their new spans did."""
    is_worth_it = Q(span_count__lte=MAX_SPANS_REFRESHED_AT_ONCE) | HAS_GROWN_MUCH
    for chunk in chunks(ids):
        _refresh(Trajectory.objects.filter(is_worth_it, pk__in=chunk), math.inf)


def refresh_grown(*, seconds: float) -> None:
    """Answers `assembly_summons`. What has grown only a little is left for a reader or the periodic task."""
    deadline = time.monotonic() + seconds
    is_in_a_pass = Exists(OutlineSegment.objects.filter(trajectory=OuterRef("pk"), is_stale=True))
    _refresh(Trajectory.objects.filter(HAS_GROWN_MUCH | is_in_a_pass), deadline)
    if time.monotonic() > deadline:
        assembly_summons.send()


def _refresh(trajectories: QuerySet[Trajectory], deadline: float) -> None:
    long_ids = []
    for page in _stale_pages(trajectories):
        if time.monotonic() > deadline:
            return
        short = []
        for stale in page:
            if stale.has_segments or _has_become_long(stale):
                long_ids.append(stale.pk)
            else:
                short.append(stale)
        for group in _groups(short):
            if time.monotonic() < deadline:
                _refresh_short(group)
    # The long ones come last, so that an endless one cannot keep the others from the list.
    for pk in long_ids:
        if time.monotonic() < deadline:
            _refresh_long(pk, deadline)


def _stale_pages(trajectories: QuerySet[Trajectory]) -> Iterator[list[StaleTrajectory]]:
    """Yields the stale trajectories, the newest first, and each once however often it is written to."""
    stale = trajectories.filter(is_stale=True).order_by("-pk").values_list(*StaleTrajectory.__annotations__)
    rest = stale
    while page := [StaleTrajectory(*row) for row in rest[:TRAJECTORIES_AT_ONCE]]:
        yield page
        if len(page) < TRAJECTORIES_AT_ONCE:
            return
        rest = stale.filter(pk__lt=page[-1].pk)


def _has_become_long(stale: StaleTrajectory) -> bool:
    limit = segmenting.MAX_WHOLE_SPANS
    if stale.most_spans <= limit or not StoredSpan.objects.filter(trajectory=stale.pk)[limit:].exists():
        return False
    segmenting.make_long(stale.pk)
    return True


def _groups(trajectories: list[StaleTrajectory]) -> Iterator[list[StaleTrajectory]]:
    group = []
    span_count = 0
    for stale in trajectories:
        group.append(stale)
        span_count += stale.most_spans
        if span_count >= SPANS_AT_ONCE:
            yield group
            group = []
            span_count = 0
    if group:
        yield group


def _refresh_long(pk: int, deadline: float) -> None:
    # Content is not found if the trajectory is being deleted.
    with suppress(NotFound):
        segmenting.SegmentAssembler(pk).run(deadline)
    shortened = Trajectory.objects.filter(pk=pk, has_segments=False)
    for page in _stale_pages(shortened):
        _refresh_short(page)


def _refresh_short(group: list[StaleTrajectory]) -> None:
    try:
        assembled = _assemble(group)
    except NotFound:
        # One of them is being deleted, which must not hold up the others.
        if len(group) > 1:
            for stale in group:
                _refresh_short([stale])
        return
    overtaken, held = _save(assembled)
    for _attempt in range(MAX_SAVES):
        if not held or not Trajectory.objects.filter(pk__in=[each.before.pk for each in held]).exists():
            break
        time.sleep(PAUSE_SECONDS)
        also_overtaken, held = _save(held)
        overtaken += also_overtaken
    # The other process may have read fewer spans than this one did.
    if overtaken:
        _refresh(Trajectory.objects.filter(pk__in=overtaken), time.monotonic() + READER_SECONDS)


def _assemble(group: list[StaleTrajectory]) -> list[Assembled]:
    nodes = nodes_by_trajectory([stale.pk for stale in group])
    all_nodes = list(chain.from_iterable(nodes.values()))
    contents = ContentLoader()
    load_messages(all_nodes, contents)
    release_of_trace = releases_of(all_nodes)
    shown_before = [stale.pk for stale in group if stale.span_count]
    old_outlines = dict(rows_among(Trajectory.objects.all(), "pk", shown_before, "pk", "packed_outline"))
    outlines = {stale.pk: Outline([], []) for stale in group}
    for pk in outlines:
        with without_turns_on_fault(pk):
            outlines[pk] = assemble(nodes[pk], contents)
    titles = [title_message(outline.turns, contents) for outline in outlines.values()]
    contents.load_texts(filter(None, titles))
    assembled = []
    for stale in group:
        outline = outlines[stale.pk]
        summary = summarise(outline.turns, nodes[stale.pk], contents, release_of_trace)
        columns = summary.columns(stale.received_at)
        columns["packed_outline"] = outline.pack()
        old_turns = Outline.unpack(old_outlines.get(stale.pk, b"")).turns
        assembled.append(
            Assembled(stale, columns, summary.facets(), first_changed_turn(old_turns, outline.turns))
        )
    return assembled


def _save(assembled: list[Assembled]) -> tuple[list[int], list[Assembled]]:
    """Saves the outlines.

    It returns the trajectories for which another process has saved an older one meanwhile, and the outlines
    of those that could not be locked.
    """
    ids = [each.before.pk for each in assembled]
    # To wait for one that is held would keep all the others locked.
    free = Trajectory.objects.select_for_update(skip_locked=True, no_key=True)
    overtaken = []
    rows = []
    facet_rows = []
    changes = []
    with transaction.atomic():
        versions = {pk: rest for pk, *rest in rows_among(free, "pk", ids, "pk", *VERSIONS)}
        saved = []
        for each in assembled:
            before = each.before
            if before.pk not in versions:
                continue
            version, assembled_version, outline_version = versions[before.pk]
            if outline_version != before.outline_version:
                if assembled_version < before.version:
                    overtaken.append(before.pk)
                continue
            saved.append(before)
            is_stale = version != before.version
            rows.append((is_stale, before.version, outline_version + 1, *each.columns.values(), before.pk))
            facet_rows += [(before.pk, kind, value) for kind, value in each.facets]
            changes.append((before.pk, each.from_turn))
        update_rows(
            Trajectory, ["is_stale", "assembled_version", "outline_version", *assembled[0].columns], rows
        )
        for chunk in chunks(before.pk for before in saved if before.span_count):
            Facet.objects.filter(trajectory__in=chunk).delete()
        insert_rows(Facet, ["trajectory_id", "kind", "value"], facet_rows)
        insert_rows(TurnChange, ["trajectory_id", "from_turn"], changes)
    return overtaken, [each for each in assembled if each.before.pk not in versions]
