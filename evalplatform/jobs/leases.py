"""Claims rows for a runner, keeps them, and hands them back."""

import uuid
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from django.db import connection
from django.db.models import F
from django.utils import timezone

from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.jobs.models import Work, WorkQuerySet
from evalplatform.jobs.registry import WorkKind

LEASE = timedelta(seconds=15)
RENEW_SECONDS = 5.0


class LeaseLost(Exception):
    """Work raises it when it finds its row cancelled, or claimed by another runner."""


def lease_end() -> datetime:
    return timezone.now() + LEASE


def claim(kind: WorkKind, lane: str, in_flight: Mapping[int, int]) -> list[Work]:
    """Leases the oldest due rows of each resource, up to what it can take beside those in flight."""
    resources = _resources_in_demand(kind, lane)
    if not resources:
        return []
    due = kind.rows.filter(lane=lane, due_at__isnull=False, due_at__lte=timezone.now())
    wanted: list[int] = []
    for resource in resources:
        room = max(0, kind.capacity(resource) - in_flight.get(resource, 0))
        oldest_first = due.filter(resource=resource).order_by("pk")
        wanted += oldest_first.values_list("pk", flat=True)[:room]
    if not wanted:
        return []
    lease = uuid.uuid4()
    # The update repeats the condition, so of two runners that chose the same row only one gets it.
    still_due = due.filter(pk__in=wanted)
    still_due.update_in_key_order(lease=lease, due_at=lease_end(), claims=F("claims") + 1)
    claimed = kind.rows.filter(pk__in=wanted, lease=lease)
    return list(claimed.select_related(*kind.related).order_by("pk"))


def _resources_in_demand(kind: WorkKind, lane: str) -> list[int]:
    """Each poll asks this of every kind, and the ORM would take ten times as long to build the query."""
    table = kind.model._meta.db_table
    query = f'SELECT DISTINCT "resource" FROM "{table}" WHERE "lane" = %s AND "due_at" IS NOT NULL'
    with connection.cursor() as cursor:
        cursor.execute(query, [lane])
        return [resource for (resource,) in cursor.fetchall()]


def _all_held(rows: Sequence[Work]) -> WorkQuerySet:
    """Returns a queryset of those of the rows, all of one kind, that still have their leases."""
    same_kind: WorkQuerySet = WorkQuerySet(type(rows[0]))
    keys = [row.pk for row in rows]
    leases = {row.lease for row in rows}
    return same_kind.filter(pk__in=keys, lease__in=leases)


def lost(rows: Sequence[Work]) -> list[Work]:
    """Returns the rows that were cancelled or claimed by another runner."""
    same_kind: WorkQuerySet = WorkQuerySet(type(rows[0]))
    kept = set(rows_among(same_kind, "pk", [row.pk for row in rows], "pk", "lease"))
    return [row for row in rows if row.lease is None or (row.pk, row.lease) not in kept]


def renew(rows: Sequence[Work]) -> None:
    _all_held(rows).update_in_key_order(due_at=lease_end())


def release(rows: Sequence[Work]) -> None:
    """Hands rows back untouched, so that nobody has to wait out their leases."""
    _all_held(rows).update_in_key_order(lease=None, due_at=timezone.now(), claims=0)
