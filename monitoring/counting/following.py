"""Follows the changes that `trajectories/` announces, a round at a time.

A round reads without any lock, and then writes in one short transaction, in which it also deletes the changes
that it has dealt with. A change that comes meanwhile has a row of its own, and so is never lost.
"""

import math
import time
from collections.abc import Iterable

from django.db import transaction

from evalplatform.core.db.bulk_sql import chunks, delete_rows, insert_rows
from monitoring.counting.occurrences import store_occurrences
from monitoring.counting.prices import follow_prices, remember_prices
from monitoring.counting.recounting import Recount, recount_trajectories
from monitoring.counting.tallies import store_counts
from monitoring.models import CountedConversation, CountingLock
from monitoring.monitors.backlog import queue_for_monitors
from trajectories.costs import TracePrices
from trajectories.models import Trajectory, TurnChange
from trajectories.storage.refreshing import refresh_stale

CHANGES_AT_ONCE = 200
PERIODIC_SECONDS = 1.0
# A page assembles, and then counts, for this long before it reads, which is enough unless there is a backlog.
READER_SECONDS = 0.25
# A change from this turn on says that no turn has changed.
NO_TURN = 2**31 - 1


def note_scores(trajectory_ids: Iterable[int]) -> None:
    """Has these trajectories counted again, since their scores have changed."""
    _queue((pk, NO_TURN) for pk in trajectory_ids)


def _queue(changes: Iterable[tuple[int, int]]) -> None:
    insert_rows(TurnChange, ["trajectory_id", "from_turn"], changes)


def count_for_a_while() -> None:
    """This is the periodic task."""
    follow_prices()
    catch_up(PERIODIC_SECONDS)


def catch_up_for_reader() -> bool:
    """Counts what has arrived in the last seconds, and returns whether nothing is left to count."""
    refresh_stale(seconds=READER_SECONDS)
    return catch_up(READER_SECONDS) and not Trajectory.objects.filter(is_stale=True).exists()


def catch_up(seconds: float = math.inf) -> bool:
    """Counts until nothing is left, and then returns True, or until the time is up."""
    deadline = time.monotonic() + seconds
    while count_some():
        if time.monotonic() >= deadline:
            return not TurnChange.objects.exists()
    return True


def count_some() -> bool:
    """Does one round, and returns whether there were any changes."""
    version = CountingLock.current_version()
    changes = _next_changes()
    if not changes:
        return False
    first_changed: dict[int, int] = {}
    for _pk, trajectory_id, from_turn in changes:
        first_changed[trajectory_id] = min(from_turn, first_changed.get(trajectory_id, NO_TURN))
    prices = TracePrices()
    recounts = recount_trajectories(first_changed, prices, last_change_id=max(changes)[0])
    counted_ids = {recount.trajectory_id for recount in recounts}
    changed_turns = {pk: first_changed[pk] for pk in counted_ids if first_changed[pk] != NO_TURN}

    with transaction.atomic():
        if CountingLock.take() != version:
            # What was read may be older than what another process has stored since. This round leaves no
            # trace, or else two processes could go on spoiling each other's rounds.
            transaction.set_rollback(True)
            return True
        store_counts(recounts)
        store_occurrences(recounts)
        remember_prices(recounts, prices)
        queue_for_monitors(changed_turns)
        delete_rows(TurnChange, [pk for pk, trajectory_id, _turn in changes if trajectory_id in counted_ids])
        for recount in recounts:
            if recount.new and not recount.is_whole:
                _queue([(recount.trajectory_id, recount.new.calls + 1)])
    return True


def forget_conversations(trajectory_ids: Iterable[int]) -> None:
    """Takes deleted trajectories out of all counts and problems now, however long the queue of changes is."""
    for chunk in chunks(trajectory_ids, CHANGES_AT_ONCE):
        with transaction.atomic():
            CountingLock.take()
            recounts = [Recount(old.pk, old) for old in CountedConversation.objects.filter(pk__in=chunk)]
            store_counts(recounts)
            store_occurrences(recounts)


def _next_changes() -> list[tuple[int, int, int]]:
    """Takes from both ends of the queue, so that a backlog does not hold up today's traffic."""
    rows = TurnChange.objects.values_list("pk", "trajectory_id", "from_turn")
    half = CHANGES_AT_ONCE // 2
    oldest = list(rows.order_by("pk")[:half])
    if len(oldest) < half:
        return oldest
    newest = rows.filter(pk__gt=oldest[-1][0]).order_by("-pk")[:half]
    return [*newest, *oldest]
