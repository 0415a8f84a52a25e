from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _


class Status(models.TextChoices):
    PENDING = "pending", _("Waiting")
    RUNNING = "running", _("Running")
    PAUSED = "paused", _("Paused")
    DONE = "done", _("Done")
    ERROR = "error", _("Failed")
    CANCELLED = "cancelled", _("Cancelled")


OPEN = (Status.PENDING, Status.RUNNING, Status.PAUSED)


class Work(models.Model):
    """A row that one runner at a time may hold, and whose result is written once."""

    status = models.CharField(_("status"), max_length=16, choices=Status, default=Status.PENDING)
    lane = models.CharField(max_length=48, blank=True)
    # What the work waits on, so that a busy provider does not hold up the others.
    resource = models.BigIntegerField(default=0)
    # When the row may next be claimed: at once, or when its lease ends. Null once it is settled.
    due_at = models.DateTimeField(null=True, default=timezone.now)
    lease = models.UUIDField(null=True)
    claims = models.PositiveIntegerField(default=0)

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

    def reopen(self, lane: str, resource: int) -> None:
        self.status, self.due_at, self.lease, self.claims = Status.PENDING, timezone.now(), None, 0
        self.lane, self.resource = lane, resource


class Stream(models.Model):
    name = models.CharField(max_length=64, primary_key=True)
    seq = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.name


class Event(models.Model):
    stream = models.CharField(max_length=64)
    seq = models.BigIntegerField()
    body = models.TextField()
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stream", "seq"], name="event_seq_is_unique")]

    def __str__(self) -> str:
        return f"{self.stream} {self.seq}"


class Pulse(models.Model):
    """When a runner last served a lane."""

    lane = models.CharField(max_length=48, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.lane
