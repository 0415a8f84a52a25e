"""The base of every table of work, large writes, the log of progress, and the lanes' heartbeats."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, ClassVar, Self, TypeVar

from django.db import connection, models, transaction
from django.db.models.expressions import RawSQL
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalplatform.core.db.bulk_sql import update_rows

INTERACTIVE = "interactive"
BULK = "bulk"
"""These are the two lanes that workers serve. See `lanes.py`."""


class Status(models.TextChoices):
    PENDING = "pending", _("Waiting")
    RUNNING = "running", _("Running")
    PAUSED = "paused", _("Paused")
    DONE = "done", _("Done")
    ERROR = "error", _("Failed")
    CANCELLED = "cancelled", _("Cancelled")


OPEN = (Status.PENDING, Status.RUNNING, Status.PAUSED)


def _released(status: Status, due_at: datetime | None = None) -> dict[str, Any]:
    """Returns the fields of a row that no runner holds. Claims are counted only to notice dying workers."""
    return {"status": status, "due_at": due_at, "lease": None, "claims": 0}


class WorkQuerySet(models.QuerySet):
    """The transitions of rows that the caller does not hold. Each returns how many rows it changed.

    Any further keyword is a field to write with the transition.
    """

    def paused(self) -> Self:
        return self.filter(status=Status.PAUSED)

    def open(self) -> Self:
        return self.filter(status__in=OPEN)

    def fail(self, **fields: Any) -> int:
        return self.open().update_in_key_order(**_released(Status.ERROR), **fields)

    def cancel(self, **fields: Any) -> int:
        """A runner that holds one of the rows stops when it finds its lease gone."""
        return self.open().update_in_key_order(**_released(Status.CANCELLED), **fields)

    def pause(self, **fields: Any) -> int:
        """Pauses the rows that are still waiting for a runner."""
        waiting = self.filter(status=Status.PENDING, lease=None)
        return waiting.update_in_key_order(**_released(Status.PAUSED), **fields)

    def resume(self, **fields: Any) -> int:
        """Workers take the rows up, since a command that had them on a lane of its own has ended."""
        was_interactive = models.When(lane__startswith=INTERACTIVE, then=models.Value(INTERACTIVE))
        lane = models.Case(was_interactive, default=models.Value(BULK))
        return self.paused().reopen(lane=lane, **fields)

    def reopen(self, **fields: Any) -> int:
        """Makes the rows due at once, whatever became of them before."""
        return self.update_in_key_order(**_released(Status.PENDING, timezone.now()), **fields)

    def update_in_key_order(self, **fields: Any) -> int:
        """Every writer of several rows locks them in key order, so that PostgreSQL never deadlocks."""
        with transaction.atomic(savepoint=False):
            if connection.features.has_select_for_update:
                list(self.locked_in_key_order().values_list("pk"))
            return self.update(**fields)

    def locked_in_key_order(self) -> Self:
        return self.select_for_update(no_key=True, of=["self"]).order_by("pk")


class Work(models.Model):
    """A row that one runner at a time may hold, and whose result is written once.

    The methods are for the runner that holds the row. Each takes further fields to write, and returns False,
    having written nothing, if the row was cancelled or claimed by another runner meanwhile.
    """

    status = models.CharField(_("status"), max_length=16, choices=Status, default=Status.PENDING)
    lane = models.CharField(max_length=48, blank=True)
    # What the work waits on, so that a busy provider does not hold up the others.
    resource = models.BigIntegerField(default=0)
    # When the row may next be claimed: at once, or when its lease ends. Null once it is settled.
    due_at = models.DateTimeField(null=True, default=timezone.now)
    lease = models.UUIDField(null=True)
    claims = models.PositiveIntegerField(default=0)

    objects = WorkQuerySet.as_manager()

    class Meta:
        abstract = True
        indexes = [
            models.Index(
                fields=["lane", "resource", "id"],
                condition=models.Q(due_at__isnull=False),
                name="%(app_label)s_%(class)s_due",
            ),
            models.Index(
                fields=["id"], condition=models.Q(status="paused"), name="%(app_label)s_%(class)s_paused"
            ),
        ]

    def finish(self, **fields: Any) -> bool:
        return self.update_if_held(**_released(Status.DONE), **fields)

    def fail(self, **fields: Any) -> bool:
        return self.update_if_held(**_released(Status.ERROR), **fields)

    def cancel(self, **fields: Any) -> bool:
        return self.update_if_held(**_released(Status.CANCELLED), **fields)

    def pause(self, **fields: Any) -> bool:
        """The row waits until something calls `resume` on it."""
        return self.update_if_held(**_released(Status.PAUSED), **fields)

    def postpone(self, until: datetime, **fields: Any) -> bool:
        return self.update_if_held(**_released(Status.PENDING, until), **fields)

    def update_if_held(self, **fields: Any) -> bool:
        if not self.if_held().update(**fields):
            return False
        for name, value in fields.items():
            setattr(self, name, value)
        return True

    def if_held(self) -> WorkQuerySet:
        """Returns a queryset of this row, which is empty once the runner's lease is gone."""
        return type(self).objects.filter(pk=self.pk, lease=self.lease, lease__isnull=False)


WorkRow = TypeVar("WorkRow", bound=Work)


def settle_together(rows: Sequence[WorkRow], names: Sequence[str]) -> list[WorkRow]:
    """Does `finish` or `fail` for many rows in one statement, and returns those that were still held.

    Each row has its new status and the named fields set already. Call this in a transaction.
    """
    model: Any = type(rows[0])
    stored = model.objects.filter(pk__in=[row.pk for row in rows])
    leases = dict(stored.locked_in_key_order().values_list("pk", "lease"))
    held = [row for row in rows if row.lease and leases.get(row.pk) == row.lease]
    columns = [*_released(Status.DONE), *names]
    values = []
    for row in held:
        for name, value in _released(Status(row.status)).items():
            setattr(row, name, value)
        values.append([*(getattr(row, name) for name in columns), row.pk])
    update_rows(model, columns, values)
    return held


class Staging(models.Model):
    """One large write that is under way. See `staging.py`."""

    # The id is random. Rows keep it after the write has ended, so it must never come up again.
    id = models.BigIntegerField(primary_key=True)
    # This names what is being written to, such as "board-7". Writes to one place take turns.
    place = models.CharField(max_length=64, unique=True)
    # While this is true, no reader sees the rows that have its id.
    is_hiding = models.BooleanField()
    # This is null once the write is over, and only its hidden rows are left to delete.
    renewed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.place


StagedRow = TypeVar("StagedRow", bound=models.Model)


class VisibleRows(models.Manager[StagedRow]):
    def get_queryset(self) -> models.QuerySet[StagedRow]:
        # The ORM would take longer to build this subquery than the database takes to run it.
        hiding = RawSQL(f"SELECT id FROM {Staging._meta.db_table} WHERE is_hiding", [])
        return super().get_queryset().exclude(staging_id__in=hiding)


class Staged(models.Model):
    """A row that a large write may hide, from `objects` and from the relations that lead to many of them."""

    staging_id = models.BigIntegerField(null=True, editable=False)

    objects: ClassVar[VisibleRows[Self]] = VisibleRows()

    class Meta:
        abstract = True

    @classmethod
    def rows_to_discard(cls, hidden: models.QuerySet[Any]) -> list[models.QuerySet[Any]]:
        """Returns the hidden rows, after any rows of other tables that refer to them."""
        return [hidden]


class Stream(models.Model):
    """The counter of one topic's events. Locking its row puts the topic's writers in order."""

    name = models.CharField(max_length=64, primary_key=True)
    seq = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.name


class Event(models.Model):
    """One numbered report of progress, which is kept only until the pollers have passed it."""

    stream = models.CharField(max_length=64)
    seq = models.BigIntegerField()
    body = models.TextField()
    # If the body holds an error or a notice, this has the body in each other language.
    translations = models.JSONField(default=dict)
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stream", "seq"], name="event_seq_is_unique")]

    def __str__(self) -> str:
        return f"{self.stream} {self.seq}"


class Heartbeat(models.Model):
    """It records when a runner last served a lane."""

    lane = models.CharField(max_length=48, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.lane
