"""Has each monitor check what has arrived. A round reads with no lock, and stores in one transaction."""

import random
import time
from collections import defaultdict
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from evalplatform.core.db.bulk_sql import delete_rows
from evalplatform.core.web.languages import for_the_record
from monitoring.models import Monitor, PastRun, UncheckedTurns
from monitoring.monitors.backlog import is_in_sample, trim_backlog
from monitoring.monitors.past_runs import advance_past_run, conversations_of
from monitoring.monitors.scores import Checker, Findings

PERIODIC_SECONDS = 1.5
CONVERSATIONS_AT_ONCE = 50
# No more of a monitor's scores than about this wait for its judge. The rest of its backlog is not read yet.
MAX_OPEN_SCORES = 500
# The rest of a trace is announced when it comes. A waiting one is looked at again only in case it never does.
LOOK_AGAIN_AFTER = timedelta(seconds=30)


def check_for_a_while(seconds: float = PERIODIC_SECONDS) -> None:
    """This is the periodic task. The monitors share its time, and new traffic comes before the past."""
    has_work = Q(is_on=True) | Q(past_runs__state=PastRun.State.RUNNING)
    monitors = list(Monitor.objects.filter(has_work).distinct())
    # A slow check may use up the time of those after it, so none is always last.
    random.shuffle(monitors)
    end = time.monotonic() + seconds
    for position, monitor in enumerate(monitors):
        now = time.monotonic()
        deadline = now + (end - now) / (len(monitors) - position)
        with for_the_record():
            trim_backlog(monitor)
            while _check_some(monitor, deadline) and time.monotonic() < deadline:
                pass
            while advance_past_run(monitor, deadline) and time.monotonic() < deadline:
                pass
        if time.monotonic() > end:
            break


def _check_some(monitor: Monitor, deadline: float) -> bool:
    """Does one round, and returns whether there was anything to do."""
    # The newest come first, so that a backlog does not hide what is going on now.
    due = monitor.backlog.filter(due_at__lte=timezone.now()).order_by("-due_at")
    trajectory_ids = list(due.values_list("trajectory_id", flat=True)[:CONVERSATIONS_AT_ONCE])
    if not trajectory_ids:
        return False
    room = MAX_OPEN_SCORES - monitor.open_score_count()
    if room <= 0:
        return False
    rows_of = defaultdict(list)
    for row in monitor.backlog.filter(trajectory_id__in=trajectory_ids):
        rows_of[row.trajectory_id].append(row)
    trajectories = conversations_of(monitor).defer("summary").in_bulk(list(rows_of))

    checker = Checker(monitor.present_check())
    all_findings = []
    for pk, rows in rows_of.items():
        findings = Findings(pk)
        trajectory = trajectories.get(pk)
        if trajectory and is_in_sample(trajectory.external_id, monitor.sample):
            from_turn = min(row.from_turn for row in rows)
            findings = checker.examine(trajectory, from_turn, deadline, monitor.last_old_span_id)
        all_findings.append(findings)
        room -= len(findings.scores)
        if room <= 0 or time.monotonic() > deadline:
            break

    with transaction.atomic():
        locked = checker.lock()
        if locked is None or not locked.is_on:
            return False
        checker.store(all_findings)
        delete_rows(
            UncheckedTurns, [row.pk for found in all_findings for row in rows_of[found.trajectory_id]]
        )
        for findings in all_findings:
            _queue_the_rest(monitor, findings)
    return True


def _queue_the_rest(monitor: Monitor, findings: Findings) -> None:
    def queue(from_turn: int, due_at: datetime) -> None:
        monitor.backlog.create(trajectory_id=findings.trajectory_id, from_turn=from_turn, due_at=due_at)

    # The later turns wait with an earlier one, since a round begins at a conversation's first unchecked turn.
    if findings.first_waiting:
        from_turn = min(findings.first_waiting, findings.next_turn or findings.first_waiting)
        queue(from_turn, timezone.now() + LOOK_AGAIN_AFTER)
    elif findings.next_turn:
        queue(findings.next_turn, timezone.now())
