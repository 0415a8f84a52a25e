"""Keeps each monitor's list of the conversations that it has yet to look at."""

import hashlib
from collections.abc import Mapping
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from evalplatform.core.db.bulk_sql import delete_rows, rows_among
from monitoring.models import Monitor, UncheckedTurns
from trajectories.models import Trajectory

# The spans of one trace may come in several requests, in any order, so a change rests for this long.
SETTLING_TIME = timedelta(seconds=3)
MAX_BACKLOG = 100_000
LONGEST_WAIT = timedelta(days=7)
DROPPED_AT_ONCE = 5000


def is_in_sample(conversation_id: str, share: float) -> bool:
    """The id alone decides, so all monitors check the same conversations, and a larger share keeps them."""
    digest = hashlib.sha256(conversation_id.encode()).digest()
    return int.from_bytes(digest[:6]) < share * 2**48


def queue_for_monitors(first_changed: Mapping[int, int]) -> None:
    """Takes each changed trajectory's first changed turn, in the transaction that counts it."""
    monitors = list(Monitor.objects.filter(is_on=True)) if first_changed else []
    if not monitors:
        return
    due_at = timezone.now() + SETTLING_TIME
    columns = ["pk", "app", "environment", "external_id", "received_at"]
    trajectories = rows_among(Trajectory.objects.filter(turn_count__gt=0), "pk", first_changed, *columns)
    rows = []
    for pk, app, environment, external_id, received_at in trajectories:
        for monitor in monitors:
            is_watched = (monitor.app, monitor.environment) == (app, environment)
            # An upgrade or a new price has old conversations counted again.
            is_new = received_at >= monitor.watching_since
            if is_watched and is_new and is_in_sample(external_id, monitor.sample):
                rows.append(
                    UncheckedTurns(
                        monitor=monitor, trajectory_id=pk, from_turn=first_changed[pk], due_at=due_at
                    )
                )
    UncheckedTurns.objects.bulk_create(rows)


def trim_backlog(monitor: Monitor) -> None:
    """Drops the oldest, so that a monitor that a budget has long stopped does not spend the next on them."""
    oldest_first = monitor.backlog.order_by("due_at")
    expired = oldest_first.filter(due_at__lt=timezone.now() - LONGEST_WAIT).count()
    excess = max(expired, oldest_first.count() - MAX_BACKLOG)
    if not excess:
        return
    with transaction.atomic():
        list(Monitor.objects.filter(pk=monitor.pk).select_for_update(no_key=True))
        dropped = dict(oldest_first.values_list("pk", "trajectory_id")[: min(excess, DROPPED_AT_ONCE)])
        delete_rows(UncheckedTurns, list(dropped))
        Monitor.objects.filter(pk=monitor.pk).update(dropped=F("dropped") + len(set(dropped.values())))
