"""Takes a monitor through the conversations of a past period, a few at a time."""

import time
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet

from monitoring.models import Monitor, PastRun
from monitoring.monitors.backlog import is_in_sample
from monitoring.monitors.scores import Checker, Findings
from trajectories.models import Trajectory

CONVERSATIONS_AT_ONCE = 50
# It queues nothing while this many of the monitor's scores wait, so new traffic is never far behind it.
MAX_OPEN_SCORES = 200


def conversations_of(monitor: Monitor) -> QuerySet[Trajectory]:
    return Trajectory.objects.filter(app=monitor.app, environment=monitor.environment, turn_count__gt=0)


def conversations_between(monitor: Monitor, since: datetime, until: datetime) -> QuerySet[Trajectory]:
    return conversations_of(monitor).filter(ended_at__gte=since, ended_at__lt=until)


def advance_past_run(monitor: Monitor, deadline: float) -> bool:
    """Does one step of the monitor's run, and returns whether another could follow at once."""
    run = monitor.past_runs.filter(state=PastRun.State.RUNNING).first()
    if run is None:
        return False
    room = MAX_OPEN_SCORES - monitor.open_score_count()
    if room <= 0:
        return False
    as_read = PastRun.objects.filter(
        pk=run.pk, state=run.state, next_trajectory_id=run.next_trajectory_id, next_turn=run.next_turn
    )
    checker = Checker(monitor.present_check(), asks_again=True)
    all_findings = _read_on(run, checker, room, deadline)

    with transaction.atomic():
        # Meanwhile the run may have been cancelled, or another process may have done this step.
        if checker.lock() is None or not as_read.exists():
            return False
        new = checker.store(all_findings)
        run.answers += len(new)
        run.open_score_ids += [score.pk for score in new]
        run.open_score_ids = list(run.open_scores().values_list("pk", flat=True))
        if not all_findings and not run.open_score_ids:
            run.state = PastRun.State.DONE
        run.save()
    return bool(all_findings) and not all_findings[-1].first_waiting


def _read_on(run: PastRun, checker: Checker, room: int, deadline: float) -> list[Findings]:
    """Reads the next conversations, and moves the unsaved run past them."""
    monitor = run.monitor
    left = conversations_between(monitor, run.since, run.until).filter(pk__lte=run.next_trajectory_id)
    ids = list(left.order_by("-pk").values_list("pk", flat=True)[:CONVERSATIONS_AT_ONCE])
    all_findings = []
    for trajectory in Trajectory.objects.filter(pk__in=ids).defer("summary").order_by("-pk"):
        findings = Findings(trajectory.pk)
        if is_in_sample(trajectory.external_id, monitor.sample):
            from_turn = run.next_turn if trajectory.pk == run.next_trajectory_id else 1
            findings = checker.examine(trajectory, from_turn, deadline)
        all_findings.append(findings)
        if findings.first_waiting:
            # The run stays here until the rest of the trace has come, or has been given up.
            break
        if findings.next_turn:
            run.next_trajectory_id = trajectory.pk
            run.next_turn = findings.next_turn
            break
        run.next_trajectory_id = trajectory.pk - 1
        run.next_turn = 1
        run.read += 1
        room -= len(findings.scores)
        if room <= 0 or time.monotonic() > deadline:
            break
    return all_findings
