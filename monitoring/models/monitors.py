"""Defines monitors, their checks, and what they have yet to check. Their verdicts are `Score` rows."""

from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalplatform.core.fields import OrderedJSONField
from evalplatform.jobs.models import BULK
from evalplatform.review.models import RandomSample
from evalplatform.scoring.models import MAX_NAME, SPAN, TRIED_SPAN, Score, ScoreQuerySet
from trajectories.storage.summaries import MAX_LABEL

MAX_MONITOR_NAME = 100
# A monitor's scores and ledger rows have this kind of origin.
MONITOR_ORIGIN = "monitor"


class Monitor(models.Model):
    """A monitor checks the final answers of one app in one environment. Writers of its scores lock it."""

    name = models.CharField(_("name"), max_length=MAX_MONITOR_NAME)
    app = models.CharField(_("app"), max_length=MAX_LABEL)
    environment = models.CharField(_("environment"), max_length=MAX_LABEL)
    # This share of the conversations is checked.
    sample = models.FloatField(default=1)
    is_on = models.BooleanField(default=False)
    # This is the number of its present check.
    version = models.PositiveIntegerField(default=1)
    # The judge's calls count against this user's budgets.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    # Traffic is new if it arrived after this time and this stored span, whatever its own clock says.
    watching_since = models.DateTimeField(default=timezone.now)
    last_old_span_id = models.BigIntegerField(default=0)
    # So many conversations were dropped from a backlog that had grown too long or too old.
    dropped = models.PositiveIntegerField(default=0)

    class Meta:
        verbose_name = _("monitor")
        verbose_name_plural = _("monitors")
        ordering = ["app", "environment", "name"]
        constraints = [
            models.UniqueConstraint(fields=["app", "environment", "name"], name="monitor_is_unique")
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("admin:monitoring_monitor_change", args=[self.pk])

    def present_check(self) -> "MonitorCheck":
        return self.checks.get(version=self.version)

    def all_scores(self) -> ScoreQuerySet:
        """Returns the scores of all its checks, with those of trials."""
        return Score.objects.order_by().of_origin(MONITOR_ORIGIN, self.pk)

    def open_score_count(self) -> int:
        """The monitor is no condition of these queries, so that they use the small indexes of open work."""
        own = models.Count("pk", filter=models.Q(origin_kind=MONITOR_ORIGIN, origin_id=self.pk))
        queued = Score.objects.filter(lane=BULK, due_at__isnull=False, resource__lte=0)
        return sum(scores.aggregate(own=own)["own"] for scores in (queued, Score.objects.paused()))


class MonitorCheck(models.Model):
    """This is one version of what a monitor checks: assertions, or a sentence and its judge."""

    monitor = models.ForeignKey(Monitor, models.CASCADE, related_name="checks", db_index=False)
    version = models.PositiveIntegerField()
    # Each version's scores have a name of their own, so no rate, alert or problem mixes two checks.
    score_name = models.CharField(max_length=MAX_NAME)
    assertions: Any = OrderedJSONField(default=list)
    rubric = models.TextField(blank=True)
    # These are the judge's code, and the provider's model that it stood for when the check was saved.
    judge = models.CharField(max_length=100, blank=True)
    provider_model = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-version"]
        constraints = [models.UniqueConstraint(fields=["monitor", "version"], name="monitor_check_is_unique")]

    def __str__(self) -> str:
        return self.score_name

    @property
    def board_key(self) -> str:
        """The review board that gets its samples is known by this."""
        return f"monitor-check-{self.pk}"

    def scores(self) -> ScoreQuerySet:
        return self.monitor.all_scores().filter(name=self.score_name, subject_kind=SPAN)

    def trial_scores(self) -> ScoreQuerySet:
        return self.monitor.all_scores().filter(name=self.score_name, subject_kind=TRIED_SPAN)


class UncheckedTurns(models.Model):
    """A monitor has yet to look at a conversation from this turn on. One may have several rows."""

    monitor = models.ForeignKey(Monitor, models.CASCADE, related_name="backlog", db_index=False)
    trajectory_id = models.BigIntegerField()
    from_turn = models.PositiveIntegerField()
    due_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["monitor", "due_at"], name="unchecked_in_order"),
            models.Index(fields=["monitor", "trajectory_id"], name="unchecked_by_conversation"),
        ]

    def __str__(self) -> str:
        return f"{self.trajectory_id}: {self.from_turn}"


class PastRun(models.Model):
    """A monitor goes through the conversations that ended in a period, from the highest id down."""

    class State(models.TextChoices):
        RUNNING = "running"
        DONE = "done"
        CANCELLED = "cancelled"

    monitor = models.ForeignKey(Monitor, models.CASCADE, related_name="past_runs")
    since = models.DateTimeField()
    until = models.DateTimeField()
    state = models.CharField(max_length=16, choices=State, default=State.RUNNING)
    total = models.PositiveIntegerField()
    read = models.PositiveIntegerField(default=0)
    # It goes on with the conversation that has this id or the next below, at this turn.
    next_trajectory_id = models.BigIntegerField()
    next_turn = models.PositiveIntegerField(default=1)
    answers = models.PositiveIntegerField(default=0)
    # These scores, which it queued, were still waiting for the judge at its last step.
    open_score_ids: Any = OrderedJSONField(default=list)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.monitor_id}: {self.since}"

    def open_scores(self) -> ScoreQuerySet:
        return Score.objects.filter(pk__in=self.open_score_ids).open()


class MonitorSample(models.Model):
    """These are a check's verdicts as they stood when some were drawn at random for people to label."""

    monitor_check = models.ForeignKey(MonitorCheck, models.CASCADE, related_name="samples")
    random_sample = models.OneToOneField(RandomSample, models.CASCADE, related_name="+")
    # The judge had passed so many of the sample's population.
    judge_passed = models.PositiveIntegerField()
    # This says whether the judge passed each drawn answer, by the id of its stored span.
    verdicts: Any = OrderedJSONField()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return str(self.pk)
