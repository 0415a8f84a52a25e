"""Stores where a batch's traces belong, as `grouping.py` has decided it, and locks their trajectories."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db import connection
from django.db.models import Exists, F, OuterRef

from evalplatform.core.db.bulk_sql import chunks, delete_rows, insert_rows, rows_among, update_rows
from trajectories.models import ERASED, SpanChange, StoredSpan, Trace, Trajectory
from trajectories.storage import moving
from trajectories.storage.grouping import TRACE_COLUMNS, TracePlacement, merge_placements, stored_placements
from trajectories.storage.locking import (
    NAMING_COLUMNS,
    ROWS_AT_ONCE,
    LockedTrajectory,
    WantedTrajectory,
    WriteConflict,
    lock_trajectories,
)
from trajectories.storage.moving import TraceMove, move_traces
from trajectories.storage.nodes import small_traces, traces_with_at_most


@dataclass
class SpanChanges:
    """Collects when the spans began that a writer changes in long trajectories, for `segmenting.py`."""

    long_ids: set[int]
    _starts_ns: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))

    def add(self, trajectory: int, start_ns: int) -> None:
        if trajectory in self.long_ids:
            self._starts_ns[trajectory].add(start_ns)

    def add_stored(self, trajectory_of_trace: Mapping[int, int], *, only_small: bool = False) -> None:
        """Adds all the stored spans of these traces, or of the small ones among them."""
        traces: Iterable[int] = [pk for pk, owner in trajectory_of_trace.items() if owner in self.long_ids]
        if only_small:
            traces = small_traces(traces)
        for trace, start_ns in rows_among(StoredSpan.objects.all(), "trace", traces, "trace", "start_ns"):
            self.add(trajectory_of_trace[trace], start_ns)

    def save(self) -> None:
        rows = [(pk, sorted(starts)) for pk, starts in self._starts_ns.items() if pk in self.long_ids]
        insert_rows(SpanChange, ["trajectory_id", "starts_ns"], rows)


def note_changed_spans(trajectory_id: int, starts_ns: list[int]) -> None:
    """Has a trajectory assembled again where these spans began. It stays locked until the commit."""
    trajectory = Trajectory.objects.filter(pk=trajectory_id).exclude(key__startswith=ERASED)
    trajectory.update(is_stale=True, version=F("version") + len(starts_ns))
    if trajectory.filter(has_segments=True).exists():
        SpanChange.objects.create(trajectory_id=trajectory_id, starts_ns=sorted(set(starts_ns)))


@dataclass
class PlacedTraces:
    placements: dict[str, TracePlacement]
    """These have their ids."""
    stored_before: set[str]
    changes: SpanChanges
    trajectory_ids: list[int]
    """These are all that have changed, also those that have only lost a trace."""
    has_left_spans: bool
    """A long trace has moved, and `handing_over.py` must bring its spans after it."""


def place_traces(planned: Mapping[str, TracePlacement], *, is_imported: bool) -> PlacedTraces:
    """Creates or moves the traces. Their trajectories are locked until the transaction ends."""
    stored = _living_placements(planned)
    placements = merge_placements(planned, stored)
    leaving = [before for before in stored.values() if before.key != placements[before.hex_id].key]
    wanted = wanted_trajectories(placements.values())
    for before in leaving:
        wanted.setdefault(before.key, WantedTrajectory(before.trajectory_row()))
    locked = lock_trajectories(wanted, is_imported=is_imported)
    # On SQLite, nobody can have written since the traces were read.
    if stored and connection.vendor != "sqlite" and stored != _living_placements(stored):
        raise WriteConflict

    _keep_addresses(leaving, placements, locked)
    for placement in placements.values():
        placement.trajectory = locked[placement.key].pk
    changes = SpanChanges({trajectory.pk for trajectory in locked.values() if trajectory.has_segments})
    _insert_new_traces([placement for placement in placements.values() if not placement.trace])
    moves = _update_stored_traces(stored, placements, changes)
    deleted = move_traces(moves)
    changes.long_ids -= deleted
    ids = [trajectory.pk for trajectory in locked.values() if trajectory.pk not in deleted]
    return PlacedTraces(placements, set(stored), changes, ids, any(move.is_long for move in moves))


def wanted_trajectories(placements: Iterable[TracePlacement]) -> dict[str, WantedTrajectory]:
    wanted: dict[str, WantedTrajectory] = {}
    for placement in placements:
        if placement.key not in wanted:
            wanted[placement.key] = WantedTrajectory(placement.trajectory_row())
        wanted[placement.key].span_count += placement.span_count
    return wanted


def _living_placements(hex_ids: Iterable[str]) -> dict[str, TracePlacement]:
    """Returns where the traces are stored. One that is being deleted gives its id up, and so begins anew."""
    living = {}
    dying = []
    for placement in stored_placements(hex_ids, with_erased=True):
        if placement.is_erased:
            dying.append(placement.trace)
        else:
            living[placement.hex_id] = placement
    update_rows(Trace, ["hex_id"], [(f"{ERASED}{pk}", pk) for pk in sorted(dying)])
    return living


def _keep_addresses(
    leaving: list[TracePlacement], placements: dict[str, TracePlacement], locked: dict[str, LockedTrajectory]
) -> None:
    """A trace that was alone in its trajectory takes it along, if it is the first under its new key."""
    if not leaving:
        return
    span_counts = {key: each.span_count for key, each in wanted_trajectories(placements.values()).items()}
    others = Trace.objects.filter(trajectory=OuterRef("trajectory")).exclude(pk=OuterRef("pk"))
    leaving_ids = [before.trace for before in leaving]
    alone = {pk for (pk,) in rows_among(Trace.objects.filter(~Exists(others)), "pk", leaving_ids, "pk")}
    unneeded = []
    renamed = []
    versions = []
    for before in leaving:
        after = placements[before.hex_id]
        if before.trace in alone and locked[after.key].is_new and before.key not in span_counts:
            unneeded.append(locked[after.key].pk)
            versions.append((span_counts[after.key], before.trajectory))
            locked[after.key] = locked.pop(before.key)
            renamed.append((*after.trajectory_row(), before.trajectory))
    delete_rows(Trajectory, unneeded)
    update_rows(Trajectory, NAMING_COLUMNS, renamed)
    with connection.cursor() as cursor:
        cursor.executemany(
            f"UPDATE {Trajectory._meta.db_table} SET version = version + %s WHERE id = %s", versions
        )


def _insert_new_traces(new: list[TracePlacement]) -> None:
    by_hex_id = {placement.hex_id: placement for placement in new}
    columns = ", ".join(f'"{name}"' for name in ["hex_id", *TRACE_COLUMNS])
    one_row = "(" + ", ".join(["%s"] * (1 + len(TRACE_COLUMNS))) + ")"
    with connection.cursor() as cursor:
        for hex_ids in chunks(sorted(by_hex_id), ROWS_AT_ONCE):
            values: list[Any] = []
            for hex_id in hex_ids:
                values += (hex_id, *by_hex_id[hex_id].trace_row())
            cursor.execute(
                f"INSERT INTO {Trace._meta.db_table} ({columns}) VALUES {', '.join([one_row] * len(hex_ids))}"
                " ON CONFLICT DO NOTHING RETURNING hex_id, id",
                values,
            )
            inserted = cursor.fetchall()
            if len(inserted) < len(hex_ids):
                # Another writer has just stored one of these traces, perhaps in another trajectory.
                raise WriteConflict
            for hex_id, pk in inserted:
                by_hex_id[hex_id].trace = pk


def _update_stored_traces(
    stored: dict[str, TracePlacement], placements: dict[str, TracePlacement], changes: SpanChanges
) -> list[TraceMove]:
    """Saves what the batch has changed of stored traces' own rows. Returns the moves among that."""
    changed = []
    relabelled = []
    moves = []
    wholly_changed = {}
    for hex_id, before in stored.items():
        after = placements[hex_id]
        if after.trace_row() != before.trace_row():
            changed.append((*after.trace_row(), after.trace))
        if after.trajectory != before.trajectory:
            moves.append(TraceMove(after.trace, before.trajectory, after.trajectory))
        elif after.key == before.key and after.trajectory_row() != before.trajectory_row():
            # Only a lone trace has the same key in another app.
            relabelled.append((*after.trajectory_row(), after.trajectory))
        if after.trajectory != before.trajectory or after.deployment.release != before.deployment.release:
            wholly_changed[after.trace] = after.trajectory
    update_rows(Trajectory, NAMING_COLUMNS, relabelled)
    update_rows(Trace, TRACE_COLUMNS, changed)

    short = traces_with_at_most(moving.MAX_MOVED_AT_ONCE, [move.trace for move in moves])
    for move in moves:
        if move.trace not in short:
            move.is_long = True
            del wholly_changed[move.trace]
    changes.add_stored({move.trace: move.source for move in moves if not move.is_long})
    changes.add_stored(wholly_changed)
    grown = {before.trace: placements[hex_id].trajectory for hex_id, before in stored.items()}
    changes.add_stored(grown, only_small=True)
    return moves
