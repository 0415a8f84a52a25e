"""Notes which apps have changed, and decides when each is due for a check."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from monitoring.models import AppCheck

# A check waits for a burst of spans to end, so that it sees all of it, but not for longer than this.
BURST_PAUSE = timedelta(seconds=2)
LONGEST_WAIT = timedelta(seconds=15)
# Time alone can open or close an alert.
IDLE_INTERVAL = timedelta(seconds=30)


def note_changes(scopes: Iterable[tuple[str, str]]) -> None:
    """Takes pairs of an app and an environment. The caller holds the `CountingLock`."""
    now = timezone.now()
    for app, environment in set(scopes):
        scope = {"app": app, "environment": environment}
        since = Coalesce("unchecked_since", Value(now))
        if not AppCheck.objects.filter(**scope).update(changed_at=now, unchecked_since=since):
            AppCheck.objects.create(**scope, changed_at=now, unchecked_since=now, checked_at=now)


def due_checks(now: datetime) -> QuerySet[AppCheck]:
    has_settled = Q(unchecked_since__isnull=False, changed_at__lte=now - BURST_PAUSE)
    has_waited = Q(unchecked_since__lte=now - LONGEST_WAIT)
    is_idle = Q(unchecked_since=None, checked_at__lte=now - IDLE_INTERVAL)
    return AppCheck.objects.filter(has_settled | has_waited | is_idle).order_by("checked_at")
