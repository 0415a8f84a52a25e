"""Moves stored traces from one trajectory to another, with their spans and their references to content."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from evalplatform.core.db.bulk_sql import chunks, insert_rows, rows_among
from trajectories.models import (
    Cleanup,
    ContentReference,
    StoredEvent,
    StoredSpan,
    Trace,
    Trajectory,
    TurnChange,
)
from trajectories.storage.contents import ContentLoader
from trajectories.storage.summaries import SpanSummary

# The spans of a longer trace stay behind when it moves. See `handing_over.py`.
MAX_MOVED_AT_ONCE = 2000


@dataclass
class TraceMove:
    trace: int
    source: int
    target: int
    is_long: bool = False


def move_traces(moves: list[TraceMove]) -> set[int]:
    """Makes all else follow the traces, whose own rows have moved. Returns the deleted trajectories."""
    if not moves:
        return set()
    short = [move for move in moves if not move.is_long]
    _execute_many(
        f"UPDATE {StoredSpan._meta.db_table} SET trajectory_id = %s WHERE trace_id = %s",
        [(move.target, move.trace) for move in short],
    )
    # Assembly tells by the version how many spans a trajectory may have gained.
    _execute_many(
        f"UPDATE {Trajectory._meta.db_table} SET version = version +"
        f" (SELECT COUNT(*) FROM {StoredSpan._meta.db_table} WHERE trace_id = %s) WHERE id = %s",
        [(move.trace, move.target) for move in short],
    )
    targets_of = defaultdict(set)
    for move in moves:
        targets_of[move.source].add(move.target)
    emptied = {pk for (pk,) in rows_among(empty_trajectories(), "pk", targets_of, "pk")}
    merged = {source for source in emptied if len(targets_of[source]) == 1}
    _merge({source: min(targets_of[source]) for source in merged})

    _refer_to_stored_content([move for move in moves if move.source not in merged])
    # To find what the others no longer need takes a look at all their spans, which is done later.
    schedule_cleanups(targets_of.keys() - merged)
    return merged


def empty_trajectories() -> QuerySet[Trajectory]:
    has_traces = Exists(Trace.objects.filter(trajectory=OuterRef("pk")))
    has_spans = Exists(StoredSpan.objects.filter(trajectory=OuterRef("pk")))
    return Trajectory.objects.filter(~has_traces, ~has_spans)


def schedule_cleanups(trajectory_ids: Iterable[int]) -> None:
    now = timezone.now()
    insert_rows(Cleanup, ["trajectory_id", "due_at"], [(pk, now) for pk in trajectory_ids])


def _merge(target_of: Mapping[int, int]) -> None:
    """Hands all of each trajectory's references to its target, and deletes it."""
    table = ContentReference._meta.db_table
    _execute_many(
        f"INSERT INTO {table} (trajectory_id, content_id)"
        f" SELECT %s, content_id FROM {table} WHERE trajectory_id = %s ON CONFLICT DO NOTHING",
        [(target, source) for source, target in target_of.items()],
    )
    for chunk in chunks(target_of):
        # What a trajectory had to spare is now its target's.
        with_cleanups = Cleanup.objects.filter(trajectory__in=chunk).values_list("trajectory", flat=True)
        schedule_cleanups({target_of[source] for source in with_cleanups})
        Trajectory.objects.filter(pk__in=chunk).only("pk").delete()
    insert_rows(TurnChange, ["trajectory_id", "from_turn"], [(source, 1) for source in target_of])


def _refer_to_stored_content(moves: list[TraceMove]) -> None:
    """Makes each target refer to all that is used by the spans and the events that have moved to it."""
    trajectory_of_trace = {move.trace: move.target for move in moves}
    short = [move.trace for move in moves if not move.is_long]
    roots: dict[int, list[int]] = defaultdict(list)
    spans = rows_among(StoredSpan.objects.all(), "trace", short, "trace", "packed_facts")
    for trace, packed in spans:
        roots[trajectory_of_trace[trace]] += SpanSummary.unpack(packed).content_ids
    events = list(rows_among(StoredEvent.objects.all(), "trace", short, "trace", "content_id"))
    # In a long trace, an event goes with its span, unless that has not arrived.
    its_span = StoredSpan.objects.filter(trace=OuterRef("trace"), hex_id=OuterRef("span_hex_id"))
    long = [move.trace for move in moves if move.is_long]
    events += rows_among(StoredEvent.objects.filter(~Exists(its_span)), "trace", long, "trace", "content_id")
    for trace, content_id in events:
        roots[trajectory_of_trace[trace]].append(content_id)
    contents = ContentLoader()
    # Loading it all at once saves queries for each trajectory.
    contents.load_trees(pk for root_ids in roots.values() for pk in root_ids)
    rows = []
    for trajectory, root_ids in roots.items():
        for content_id in contents.load_trees(root_ids):
            rows.append((trajectory, content_id))
    insert_rows(ContentReference, ["trajectory_id", "content_id"], rows)


def _execute_many(statement: str, rows: list[tuple[int, int]]) -> None:
    if rows:
        with connection.cursor() as cursor:
            cursor.executemany(statement, rows)
