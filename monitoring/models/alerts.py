"""Defines alerts, a team's own thresholds, and the note of when each app was last checked."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext, pgettext_lazy
from django.utils.translation import gettext_lazy as _

from evalplatform.core.fields import OrderedJSONField
from monitoring.detection.evidence import AlertEvidence
from monitoring.detection.readings import RECENT_CONVERSATIONS
from monitoring.models.problems import Problem
from trajectories.deployments import PRODUCTION
from trajectories.models import Mark
from trajectories.storage.summaries import MAX_LABEL

FEE = "fee"
LATENCY = "latency"
MAX_METRIC_LENGTH = MAX_LABEL + len("score:")
MAX_WINDOW_MINUTES = 24 * 60


def is_rate(metric: str) -> bool:
    return metric not in (FEE, LATENCY)


def metric_label(metric: str) -> str:
    kind, _colon, name = metric.partition(":")
    if kind == "mark":
        return gettext("The rate of “%(mark)s”") % {"mark": Mark(name).label}
    if kind == "score":
        return gettext("The failure rate of “%(score)s”") % {"score": name}
    labels = {FEE: gettext("The fee for each conversation"), LATENCY: gettext("The latency of a model call")}
    return labels.get(metric, "")


def validate_metric(metric: str) -> None:
    kind, _colon, name = metric.partition(":")
    if is_rate(metric) and not (kind == "mark" and name in Mark.values) and not (kind == "score" and name):
        message = gettext("Give fee, latency, score:NAME, or mark: and one of %(marks)s.")
        raise ValidationError(message % {"marks": ", ".join(Mark.values)})


class Threshold(models.Model):
    """A team sets this limit on a metric, beside the rises that are found with no set-up."""

    app = models.CharField(_("app"), max_length=MAX_LABEL)
    environment = models.CharField(_("environment"), max_length=MAX_LABEL, default=PRODUCTION)
    metric = models.CharField(_("metric"), max_length=MAX_METRIC_LENGTH, validators=[validate_metric])
    above = models.FloatField(
        _("alert above"),
        validators=[MinValueValidator(0), MaxValueValidator(10**9)],
        help_text=_("A rate as a share, such as 0.1 for 10%. A mean fee, or a mean latency in milliseconds."),
    )
    minutes = models.PositiveIntegerField(
        _("over the last minutes"),
        default=60,
        validators=[MinValueValidator(1), MaxValueValidator(MAX_WINDOW_MINUTES)],
    )
    min_conversations = models.PositiveIntegerField(
        _("with at least so many conversations"),
        default=20,
        validators=[MinValueValidator(1), MaxValueValidator(RECENT_CONVERSATIONS)],
    )

    class Meta:
        verbose_name = _("threshold")
        verbose_name_plural = _("thresholds")
        ordering = ["app", "metric", "id"]

    def __str__(self) -> str:
        return f"{self.app}: {self.metric} > {self.above:g}"

    def clean(self) -> None:
        if self.metric and is_rate(self.metric) and (self.above or 0) >= 1:
            raise ValidationError({"above": gettext("A rate is a share below 1. For ten percent, give 0.1.")})


class AlertKind(models.TextChoices):
    NEW_PROBLEM = "new_problem", _("New problem")
    REGRESSED = "regressed", _("Regressed problem")
    RISE = "rise", _("Rise")
    SILENCE = "silence", _("Traffic stopped")
    THRESHOLD = "threshold", _("Threshold")


class AlertStatus(models.TextChoices):
    OPEN = "open", pgettext_lazy("an alert", "Open")
    CLOSED = "closed", pgettext_lazy("an alert", "Closed")


class CloseReason(models.TextChoices):
    RECOVERED = "recovered", _("It is back to normal.")
    NEW_NORMAL = "new_normal", _("It lasted for seven days, and now counts as normal.")
    ACCEPTED = "accepted", _("Someone accepted it as normal.")
    DEALT_WITH = "dealt_with", _("Its problem was fixed, ignored or merged.")
    QUIET = "quiet", _("It has not occurred for a day.")
    WITHDRAWN = "withdrawn", _("Its threshold was changed or deleted.")


class Alert(models.Model):
    """An alert says that something is going wrong in an app now. It opens and closes by itself."""

    app = models.CharField(max_length=MAX_LABEL)
    environment = models.CharField(max_length=MAX_LABEL)
    kind = models.CharField(max_length=16, choices=AlertKind)
    # It is `fee`, `latency`, `mark:NAME` or `score:NAME`, or else `problem` or `conversations`.
    metric = models.CharField(max_length=MAX_METRIC_LENGTH)
    problem = models.ForeignKey(Problem, models.CASCADE, null=True, related_name="alerts")
    threshold = models.ForeignKey(Threshold, models.SET_NULL, null=True, related_name="alerts")
    status = models.CharField(max_length=8, choices=AlertStatus, default=AlertStatus.OPEN)
    # The change began and ended at these times in the traffic, which is before it was noticed.
    began_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    opened_at = models.DateTimeField(default=timezone.now)
    # This is null while the alert waits to be sent to the webhooks.
    announced_at = models.DateTimeField(null=True, db_index=True)
    closed_at = models.DateTimeField(null=True)
    close_reason = models.CharField(max_length=16, choices=CloseReason, blank=True)
    stored_evidence: Any = OrderedJSONField(default=dict)

    class Meta:
        verbose_name = _("alert")
        verbose_name_plural = _("alerts")
        indexes = [models.Index(fields=["status", "environment", "app"], name="alert_by_app")]

    def __str__(self) -> str:
        """Names it with none of an end user's words."""
        if self.problem:
            values = {"kind": self.get_kind_display(), "id": self.problem.pk, "name": self.problem.safe_title}
            return gettext("%(kind)s %(id)d: %(name)s") % values
        if self.kind == AlertKind.RISE:
            return gettext("%(metric)s rose") % {"metric": metric_label(self.metric)}
        if self.kind == AlertKind.THRESHOLD:
            return gettext("%(metric)s is above its threshold") % {"metric": metric_label(self.metric)}
        return self.get_kind_display()

    def get_absolute_url(self) -> str:
        return reverse("admin:monitoring_alert_change", args=[self.pk])

    def close(self, reason: CloseReason, now: datetime) -> None:
        """Closes it, without saving it."""
        self.status = AlertStatus.CLOSED
        self.close_reason = reason
        self.closed_at = now

    @property
    def evidence(self) -> AlertEvidence:
        return AlertEvidence.from_json(self.stored_evidence)

    @evidence.setter
    def evidence(self, evidence: AlertEvidence) -> None:
        self.stored_evidence = asdict(evidence)


class AppCheck(models.Model):
    """This says when an app's counts last changed, and when they were last checked for alerts."""

    app = models.CharField(max_length=MAX_LABEL)
    environment = models.CharField(max_length=MAX_LABEL)
    changed_at = models.DateTimeField()
    # This is when the first change came that no check has seen. It is null if there is none.
    unchecked_since = models.DateTimeField(null=True)
    checked_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "app"], name="app_check_is_unique")]

    def __str__(self) -> str:
        return f"{self.app} ({self.environment})"
