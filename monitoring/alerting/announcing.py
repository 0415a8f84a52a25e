"""Tells the webhooks of new alerts, each once. Those that open together go in one message."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from evalplatform.core.api.responses import as_json
from evalplatform.core.db.bulk_sql import chunks
from evalplatform.core.examples import example_apps
from evalplatform.webhooks.announcing import announce
from evalplatform.webhooks.messages import Announcement, WebhookEvent, public_url
from monitoring.models import Alert, AlertStatus
from monitoring.selectors.alerts import AlertRow, alert_row, importance

# Alerts that open within this time of a message wait, and go in the next one together.
BETWEEN_MESSAGES = timedelta(seconds=20)
NAMED_ALERTS = 5
LISTED_ALERTS = 100
SENT_FIELDS = ["id", "kind", "metric", "app", "environment", "title", "before", "after", "suspects"]


def announce_new_alerts() -> None:
    now = timezone.now()
    waiting = Alert.objects.filter(announced_at=None)
    if not waiting.exists() or Alert.objects.filter(announced_at__gt=now - BETWEEN_MESSAGES).exists():
        return
    with transaction.atomic():
        # Of two processes, the second waits here, and then finds that the first has taken them.
        alerts = list(waiting.select_for_update(of=["self"]).select_related("problem").order_by("pk"))
        for chunk in chunks([alert.pk for alert in alerts]):
            Alert.objects.filter(pk__in=chunk).update(announced_at=now)
        demo_apps = example_apps()
        news = [alert for alert in alerts if alert.status == AlertStatus.OPEN and alert.app not in demo_apps]
        if news:
            announce(WebhookEvent.ALERT_OPENED, lambda: _message(news))


def _message(alerts: list[Alert]) -> Announcement:
    rows = sorted(map(alert_row, alerts), key=importance)
    by_id = {alert.pk: alert for alert in alerts}
    listed = [_data_of(by_id[row.id], row) for row in rows[:LISTED_ALERTS]]
    data = {"alert_count": len(rows), "alerts": listed}
    key = [alerts[0].pk]
    if len(rows) == 1:
        lines = [line for line in (rows[0].summary, rows[0].what_changed) if line]
        return Announcement(key=key, title=_headline(rows[0]), lines=lines, path=rows[0].url, data=data)
    title = _("%(count)d alerts opened") % {"count": len(rows)}
    path = reverse("admin:monitoring_alert_changelist")
    return Announcement(key=key, title=title, lines=_digest_lines(rows), path=path, data=data)


def _headline(row: AlertRow) -> str:
    return _("%(app)s (%(environment)s): %(title)s") % vars(row)


def _digest_lines(rows: list[AlertRow]) -> list[str]:
    lines = []
    for row in rows[:NAMED_ALERTS]:
        lines.append(f"{_headline(row)} {public_url(row.url) or ''}".rstrip())
        if row.suspects:
            lines.append(row.what_changed)
    count = len(rows) - NAMED_ALERTS
    if count > 0:
        rest = ngettext("And %(count)d more alert.", "And %(count)d more alerts.", count)
        lines.append(rest % {"count": count})
    return lines


def _data_of(alert: Alert, row: AlertRow) -> dict[str, Any]:
    problem = None
    if alert.problem:
        problem = {"id": alert.problem.pk, "kind": alert.problem.kind, "subject": alert.problem.subject}
    written = as_json(row)
    data = {name: written[name] for name in SENT_FIELDS}
    return {**data, "problem": problem, "url": public_url(row.url)}
