import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from evalplatform.jobs.models import Work
from evalplatform.jobs.registry import WorkKind

LEASE = timedelta(seconds=15)
RENEW_SECONDS = 5.0

W = TypeVar("W", bound=Work)


class LeaseLost(Exception):
    """Raised by work that finds its row cancelled, or claimed by another runner."""


def lease_end() -> datetime:
    return timezone.now() + LEASE


def claim(kind: WorkKind, lane: str, in_flight: Mapping[int, int]) -> list[Work]:
    """Lease the oldest due rows of each resource, up to what it can take beside those in flight."""
    rows = kind.model._default_manager
    unsettled = rows.filter(lane=lane, due_at__isnull=False)
    if not (resources := list(unsettled.order_by().values_list("resource", flat=True).distinct())):
        return []
    due = unsettled.filter(due_at__lte=timezone.now())
    wanted: list[int] = []
    for resource in resources:
        room = max(0, kind.capacity(resource) - in_flight.get(resource, 0))
        wanted += due.filter(resource=resource).order_by("pk").values_list("pk", flat=True)[:room]
    lease = uuid.uuid4()
    # The update repeats the condition, so of two runners that chose the same row only one gets it.
    if wanted and _update(due.filter(pk__in=wanted), lease=lease, due_at=lease_end(), claims=F("claims") + 1):
        return list(rows.filter(pk__in=wanted, lease=lease).select_related(*kind.related).order_by("pk"))
    return []


@transaction.atomic
def _update(rows: QuerySet[Any], **values: Any) -> int:
    """Every writer of several rows locks them in key order, so that PostgreSQL never deadlocks."""
    locked = list(rows.select_for_update(no_key=True).order_by("pk").values_list("pk", flat=True))
    return rows.filter(pk__in=locked).update(**values)


def held(row: W) -> QuerySet[W]:
    """The row, unless it has been settled, cancelled or claimed by another runner since."""
    return type(row)._default_manager.filter(pk=row.pk, lease=row.lease, lease__isnull=False)


def _all_held(rows: Sequence[Work]) -> QuerySet[Any]:
    mine = type(rows[0])._default_manager.filter(pk__in=[row.pk for row in rows])
    return mine.filter(lease__in={row.lease for row in rows})


def lost(rows: Sequence[Work]) -> list[Work]:
    kept = set(_all_held(rows).values_list("pk", "lease"))
    return [row for row in rows if (row.pk, row.lease) not in kept]


def renew(rows: Sequence[Work]) -> None:
    _update(_all_held(rows), due_at=lease_end())


def release(rows: Sequence[Work]) -> None:
    """Hand rows back untouched, so that nobody has to wait out their leases."""
    _update(_all_held(rows), lease=None, due_at=timezone.now(), claims=0)
