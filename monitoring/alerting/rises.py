"""Opens an alert for each metric that has risen, and closes it when that is over."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalplatform.usage.models import Currency
from monitoring.alerting.traffic import RecentTraffic
from monitoring.detection.evidence import AlertEvidence
from monitoring.detection.readings import Reading, level_of
from monitoring.detection.rises import FEE_RATIO, LATENCY_RATIO, Rise, end_of_rise, find_rise
from monitoring.detection.suspects import TrafficAround, find_suspects
from monitoring.models import Alert, AlertKind, AlertStatus, CloseReason
from monitoring.models.alerts import FEE, LATENCY, is_rate

# In a busy app the baseline leaves the readings. With less of it left, an alert keeps the figures it has.
ENOUGH_BASELINE = 500
PAST_ALERTS = 100
MIN_RATIOS = {FEE: FEE_RATIO, LATENCY: LATENCY_RATIO}


def check_rises(traffic: RecentTraffic, alerts: Sequence[Alert]) -> Iterator[Alert]:
    open_by_metric = {alert.metric: alert for alert in alerts if alert.kind == AlertKind.RISE}
    if not traffic.has_news or not (traffic.is_active or open_by_metric):
        yield from open_by_metric.values()
        return
    scope = {"app": traffic.app, "environment": traffic.environment, "kind": AlertKind.RISE}
    past_alerts = list(Alert.objects.filter(**scope, status=AlertStatus.CLOSED).order_by("-id")[:PAST_ALERTS])
    for metric in dict.fromkeys([*traffic.metrics(), *open_by_metric]):
        readings = _without_past_rises(traffic.readings(metric), metric, past_alerts)
        rise = find_rise(readings, traffic.now, min_ratio=MIN_RATIOS.get(metric))
        if alert := open_by_metric.get(metric):
            _follow_up(alert, readings, rise, traffic)
            yield alert
        elif rise:
            alert = Alert(**scope, metric=metric)
            _describe(alert, rise)
            yield alert


def _without_past_rises(readings: Sequence[Reading], metric: str, alerts: list[Alert]) -> Sequence[Reading]:
    """A rise that ended is no part of the baseline, and one that became normal is its beginning."""
    for alert in alerts:
        if alert.metric != metric:
            continue
        if alert.ended_at:
            readings = [reading for reading in readings if not alert.began_at <= reading.at <= alert.ended_at]
        else:
            readings = TrafficAround.at(alert.began_at, readings, cut=0).after
    return readings


def _follow_up(alert: Alert, readings: Sequence[Reading], rise: Rise | None, traffic: RecentTraffic) -> None:
    evidence = alert.evidence
    if rise:
        had_before = evidence.before.conversations if evidence.before else 0
        if len(rise.before) >= min(had_before / 2, ENOUGH_BASELINE):
            _describe(alert, rise)
        return
    since_start = TrafficAround.at(alert.began_at, readings, cut=evidence.cut).after
    if ended_at := end_of_rise(since_start, evidence.cut, evidence.usual_share):
        alert.ended_at = ended_at
        alert.close(CloseReason.RECOVERED, traffic.now)


def _describe(alert: Alert, rise: Rise) -> None:
    evidence = evidence_of(alert.metric, TrafficAround(rise.before, rise.after, rise.cut))
    alert.began_at = rise.after[0].at
    alert.evidence = replace(evidence, usual_share=rise.usual_share)


def evidence_of(metric: str, traffic: TrafficAround) -> AlertEvidence:
    return AlertEvidence(
        before=level_of(traffic.before, is_rate=is_rate(metric)),
        after=level_of(traffic.after, is_rate=is_rate(metric)),
        suspects=find_suspects(traffic, is_rate=is_rate(metric)),
        cut=traffic.cut,
        currency=Currency.current().code if metric == FEE else "",
    )
