"""Defines what is counted of traffic. All of it is worked out from the traces, and it holds no message.

These rows name their trajectory with no foreign key, because a deleted one must still be taken off its tally.
"""

from typing import Any

from django.db import models

from evalplatform.core.fields import OrderedJSONField
from evalplatform.usage.money import LargeMoneyField
from trajectories.storage.summaries import MAX_LABEL


class CountedConversation(models.Model):
    """This is a trajectory as it was last counted, and has the same id. One with no model call has no row."""

    id = models.BigIntegerField(primary_key=True)
    app = models.CharField(max_length=MAX_LABEL)
    environment = models.CharField(max_length=MAX_LABEL)
    started_at = models.DateTimeField()
    # A conversation counts in the hour in which it was last active.
    ended_at = models.DateTimeField()
    is_imported = models.BooleanField()
    calls = models.PositiveIntegerField()
    # This adds up the fees that are known, and is null if none is.
    fee = LargeMoneyField(max_digits=30, decimal_places=12, null=True)
    unknown_cost_calls = models.PositiveIntegerField()
    # The calls whose spans have a duration took this long together.
    timed_calls = models.PositiveIntegerField()
    duration_ms = models.BigIntegerField()
    # This has the sum of each field of `LedgerCounts` that some call reported.
    tokens: Any = OrderedJSONField()
    # This lists each mark that some turn has.
    marks: Any = OrderedJSONField()
    # For each score's name, this says whether any such score is negative, or is null if that cannot be told.
    scores: Any = OrderedJSONField()
    # For each of `TRAIT_KINDS`, this lists the values that some turn ran under.
    traits: Any = OrderedJSONField()

    class Meta:
        indexes = [models.Index(fields=["environment", "app", "ended_at"], name="conversation_in_order")]

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def latency_ms(self) -> float | None:
        """Returns the mean duration of its model calls."""
        return self.duration_ms / self.timed_calls if self.timed_calls else None


class Checkpoint(models.Model):
    """This holds the totals of a long conversation's first turns, so that only later ones are read again."""

    trajectory_id = models.BigIntegerField()
    turn_count = models.PositiveIntegerField()
    # This is the JSON of a `TurnTotals`.
    totals: Any = OrderedJSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["trajectory_id", "turn_count"], name="checkpoint_is_unique")
        ]

    def __str__(self) -> str:
        return f"{self.trajectory_id}: {self.turn_count}"


class HourlyTally(models.Model):
    """This adds up an app's conversations that were last active in one hour. `counting/sums.py` says how."""

    environment = models.CharField(max_length=MAX_LABEL)
    app = models.CharField(max_length=MAX_LABEL)
    hour = models.DateTimeField()
    sums: Any = OrderedJSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["environment", "app", "hour"], name="hourly_tally_is_unique")
        ]

    def __str__(self) -> str:
        return f"{self.app} ({self.environment}): {self.hour}"


class CountedPrice(models.Model):
    """This is the price at which a model's calls were counted, by which a change in it is noticed."""

    # The row with no name stands for the currency's rate.
    model = models.CharField(max_length=MAX_LABEL, unique=True, blank=True)
    sample_fees = models.TextField()

    def __str__(self) -> str:
        return self.model


class CountingLock(models.Model):
    """This is a single row, which every writer of counts and problems locks first.

    Each writer raises its version. So a counter, which does its reading without the lock, can tell that
    another has written meanwhile.
    """

    version = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.version)

    @classmethod
    def current_version(cls) -> int:
        return cls.objects.values_list("version", flat=True).first() or 0

    @classmethod
    def take(cls) -> int:
        """Locks the row until the transaction ends, and returns the version that it had."""
        lock, _created = cls.objects.select_for_update().get_or_create(pk=1)
        cls.objects.update(version=lock.version + 1)
        return lock.version
