"""Sets a team's thresholds, and accepts a change as normal."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import Ability, require
from evalplatform.core.audit import audit, save_validated
from evalplatform.core.errors import Conflict
from evalplatform.core.models import Actor
from monitoring.alerting.due import note_changes
from monitoring.models import Alert, AlertKind, AlertStatus, CloseReason, CountingLock, Threshold

THRESHOLD_FIELDS = ["app", "environment", "metric", "above", "minutes", "min_conversations"]


@transaction.atomic
def accept_alert(*, actor: Actor, alert: Alert) -> None:
    """Closes the alert of a change that was meant. The level since it began is then the baseline."""
    require(actor, Ability.STAFF)
    if alert.kind not in (AlertKind.RISE, AlertKind.SILENCE):
        detail = _("This alert closes when its problem is fixed or ignored, or its threshold is changed.")
        raise Conflict(detail, code="not_acceptable")
    if _close(Alert.objects.filter(pk=alert.pk), CloseReason.ACCEPTED):
        audit(actor, "alert.accept", alert)


@transaction.atomic
def save_threshold(*, actor: Actor, threshold: Threshold) -> None:
    require(actor, Ability.ENGINEER)
    CountingLock.take()
    values = {name: getattr(threshold, name) for name in THRESHOLD_FIELDS}
    threshold.full_clean()
    if threshold.pk and Threshold.objects.filter(pk=threshold.pk, **values).exists():
        return
    save_validated(actor, threshold, THRESHOLD_FIELDS)
    _close(threshold.alerts.all(), CloseReason.WITHDRAWN)
    note_changes([(threshold.app, threshold.environment)])


@transaction.atomic
def delete_threshold(*, actor: Actor, threshold: Threshold) -> None:
    require(actor, Ability.ENGINEER)
    CountingLock.take()
    _close(threshold.alerts.all(), CloseReason.WITHDRAWN)
    audit(actor, "threshold.delete", threshold)
    threshold.delete()


def _close(alerts: QuerySet[Alert], reason: CloseReason) -> int:
    still_open = alerts.filter(status=AlertStatus.OPEN)
    return still_open.update(status=AlertStatus.CLOSED, close_reason=reason, closed_at=timezone.now())
