"""Stores the content of a large batch ahead of its spans, in many short transactions.

The content is held by the trajectories that the spans will go to. One that is new has no spans yet, and so is
not shown. If the spans never follow, a cleanup takes it all away again.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from django.utils import timezone

from evalplatform.core.db.bulk_sql import chunks, insert_rows
from trajectories.models import ERASED, Cleanup, ContentReference
from trajectories.storage.content_writer import ContentWriter
from trajectories.storage.grouping import TracePlacement, merge_placements, stored_placements
from trajectories.storage.locking import (
    WantedTrajectory,
    WriteConflict,
    lock_existing,
    lock_trajectories,
    one_of_many_transactions,
)
from trajectories.storage.pieces import Piece, descendants

# The work of a transaction is counted in bytes of content, and a row or a reference as this many.
PIECE_WEIGHT = 300
REFERENCE_WEIGHT = 100
MAX_WEIGHT = 1_500_000
# A writer that has not finished after this long has died.
LONGEST_WRITE = timedelta(hours=1)


def is_large(pieces: Sequence[Piece]) -> bool:
    return sum(len(piece.encoded) for piece in pieces) + PIECE_WEIGHT * len(pieces) > 2 * MAX_WEIGHT


class StagedContent:
    def __init__(self) -> None:
        self._due_at = timezone.now() + LONGEST_WRITE
        self._cleanups = Cleanup.objects.filter(due_at=self._due_at)
        self._trajectory_of_trace: dict[str, int] = {}

    def hold_trajectories(self, planned: Mapping[str, TracePlacement], *, is_imported: bool) -> None:
        stored = {placement.hex_id: placement for placement in stored_placements(planned)}
        placements = merge_placements(planned, stored).values()
        by_key = {placement.key: placement for placement in placements}
        id_of_key: dict[str, int] = {}
        for keys in chunks(by_key):
            wanted = {key: WantedTrajectory(by_key[key].trajectory_row()) for key in keys}
            with one_of_many_transactions():
                locked = lock_trajectories(wanted, is_imported=is_imported, is_written=False)
                rows = [(trajectory.pk, self._due_at) for trajectory in locked.values()]
                insert_rows(Cleanup, ["trajectory_id", "due_at"], rows)
            id_of_key |= {key: trajectory.pk for key, trajectory in locked.items()}
        self._trajectory_of_trace = {placement.hex_id: id_of_key[placement.key] for placement in placements}

    def save(self, writer: ContentWriter, pieces: Sequence[Piece], roots: Mapping[str, list[Piece]]) -> None:
        """Saves the pieces, children first. `roots` has, by trace, those that its spans point at."""
        roots_by_trajectory: dict[int, list[Piece]] = defaultdict(list)
        for hex_id, trace_roots in roots.items():
            roots_by_trajectory[self._trajectory_of_trace[hex_id]] += trace_roots
        users: dict[Piece, list[int]] = defaultdict(list)
        for trajectory, trajectory_roots in roots_by_trajectory.items():
            for piece in descendants(trajectory_roots):
                users[piece].append(trajectory)

        for uses in _light_chunks(pieces, users):
            ids = list({trajectory for _piece, trajectory in uses})
            with one_of_many_transactions():
                keys = lock_existing(ids)
                if len(keys) < len(ids) or any(key.startswith(ERASED) for key in keys.values()):
                    raise WriteConflict
                writer.save(dict.fromkeys(piece for piece, _trajectory in uses))
                rows = [(trajectory, pk) for piece, trajectory in uses for pk in writer.copies_of(piece)]
                insert_rows(ContentReference, ["trajectory_id", "content_id"], sorted(rows))

    def confirm(self, placements: Mapping[str, TracePlacement]) -> None:
        """Call this in the transaction that stores the spans, which must go where their content is held."""
        placed = {hex_id: placement.trajectory for hex_id, placement in placements.items()}
        held_count, _by_table = self._cleanups.delete()
        if placed != self._trajectory_of_trace or held_count != len(set(placed.values())):
            raise WriteConflict

    def give_up(self) -> None:
        self._cleanups.update(due_at=timezone.now())


def _light_chunks(
    pieces: Sequence[Piece], users: Mapping[Piece, list[int]]
) -> Iterator[list[tuple[Piece, int]]]:
    """Yields each piece with each trajectory that uses it, as many at a time as a transaction should take."""
    chunk = []
    weight = 0
    for piece in pieces:
        if not piece.id:
            weight += PIECE_WEIGHT + len(piece.encoded)
        for trajectory in users[piece]:
            chunk.append((piece, trajectory))
            weight += REFERENCE_WEIGHT
            if weight > MAX_WEIGHT:
                yield chunk
                chunk = []
                weight = 0
    if chunk:
        yield chunk
