"""Opens an alert while a metric is above a limit that the team has set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from monitoring.alerting.rises import MIN_RATIOS, evidence_of
from monitoring.alerting.traffic import RecentTraffic
from monitoring.detection.readings import level_of
from monitoring.detection.rises import STILL_GOING_ON, find_rise
from monitoring.detection.suspects import TrafficAround
from monitoring.models import Alert, AlertKind, CloseReason, Threshold
from monitoring.models.alerts import is_rate

# An alert closes only this far down, so that a figure that hovers at its limit alerts once.
CLOSES_AT = 0.8


def check_thresholds(traffic: RecentTraffic, alerts: Sequence[Alert]) -> Iterator[Alert]:
    open_by_threshold = {alert.threshold_id: alert for alert in alerts if alert.threshold_id}
    for threshold in Threshold.objects.filter(app=traffic.app, environment=traffic.environment):
        open_alert = open_by_threshold.get(threshold.pk)
        if (open_alert or traffic.is_active) and (alert := _check(threshold, open_alert, traffic)):
            yield alert


def _check(threshold: Threshold, alert: Alert | None, traffic: RecentTraffic) -> Alert | None:
    metric = threshold.metric
    readings = traffic.readings(metric)
    cut = 0 if is_rate(metric) else threshold.above
    window = TrafficAround.at(traffic.now - timedelta(minutes=threshold.minutes), readings, cut=cut)
    level = level_of(window.after, is_rate=is_rate(metric), caps_largest=False)
    if level is None or level.value <= CLOSES_AT * threshold.above:
        if alert:
            alert.close(CloseReason.RECOVERED, traffic.now)
        return alert
    if level.value <= threshold.above or level.conversations < threshold.min_conversations:
        return alert
    if alert is None:
        since = traffic.now - STILL_GOING_ON
        if not any(reading.value > cut and reading.at >= since for reading in window.after):
            return None
        alert = Alert(app=traffic.app, environment=traffic.environment, kind=AlertKind.THRESHOLD)
        alert.metric = metric
        alert.threshold = threshold
        alert.began_at = window.after[0].at
    # The figure is the window's, but suspects are sought around the rise that led to it, if there is one.
    rise = find_rise(readings, traffic.now, min_ratio=MIN_RATIOS.get(metric))
    around = TrafficAround(rise.before, rise.after, rise.cut) if rise else window
    alert.evidence = replace(evidence_of(metric, around), after=level, limit=threshold.above)
    return alert
