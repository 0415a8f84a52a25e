"""Opens an alert when an app's traffic stops, and closes it with the next conversation."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from monitoring.alerting.traffic import RecentTraffic, conversations_of
from monitoring.detection.evidence import AlertEvidence
from monitoring.detection.silence import (
    DAYS_COMPARED,
    SHORTEST_SILENCE,
    TrafficHistory,
    missing_conversations,
)
from monitoring.models import Alert, AlertKind, CloseReason

METRIC = "conversations"
# While old spans are still arriving, the newer ones may be right behind them.
NOTHING_ARRIVING = timedelta(seconds=20)


def check_silence(traffic: RecentTraffic, alerts: Sequence[Alert], changed_at: datetime) -> Iterator[Alert]:
    last_at = traffic.last_live_at
    for alert in alerts:
        if alert.kind == AlertKind.SILENCE:
            if last_at and last_at > alert.began_at:
                alert.close(CloseReason.RECOVERED, traffic.now)
            yield alert
            return
    if last_at is None or traffic.now - last_at < SHORTEST_SILENCE:
        return
    scope = {"app": traffic.app, "environment": traffic.environment, "kind": AlertKind.SILENCE}
    is_known = Alert.objects.filter(**scope, began_at__gte=last_at).exists()
    if is_known or traffic.now - changed_at < NOTHING_ARRIVING:
        return
    if expected := missing_conversations(_history_of(traffic, last_at), timezone.localtime(traffic.now)):
        alert = Alert(**scope, metric=METRIC, began_at=last_at)
        alert.evidence = AlertEvidence(expected=expected)
        yield alert


def _history_of(traffic: RecentTraffic, last_at: datetime) -> TrafficHistory:
    conversations = conversations_of(traffic.app, traffic.environment)

    def count_between(since: datetime, until: datetime) -> int:
        return conversations.filter(ended_at__gt=since, ended_at__lte=until).count()

    # A span with a wrong clock may lie years back, and does not make the app that old.
    recent = conversations.filter(ended_at__gte=last_at - timedelta(days=DAYS_COMPARED + 1))
    first_at = recent.order_by("ended_at").values_list("ended_at", flat=True).first() or last_at
    return TrafficHistory(timezone.localtime(first_at), timezone.localtime(last_at), count_between)
