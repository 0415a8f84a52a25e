"""Sums up a period's traffic: its whole hours from the tallies, and the rest from the conversations."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described
from evalplatform.core.examples import example_apps
from evalplatform.core.rounding import round_half_up
from evalplatform.usage.counts import TOKEN_FIELDS
from evalplatform.usage.money import PLACES
from evalplatform.usage.totals import NOTHING_SPENT, Usage
from monitoring.counting.sums import Sums, by_suffix, hour_of, sums_of
from monitoring.models import CountedConversation, HourlyTally
from monitoring.selectors.periods import Period, next_whole_hour
from trajectories.models import Mark


@dataclass(frozen=True, kw_only=True)
class ScoreCounts:
    conversations: int = described(_("Those that have a score of this name."))
    decided: int = described(_("Those whose score is known to be negative, or known not to be."))
    negative: int


@dataclass(frozen=True, kw_only=True)
class TrafficFigures:
    """These are the figures of the conversations that were last active in a period."""

    since: datetime
    until: datetime | None
    url: str = described(_("The page that lists these conversations."))
    conversations: int
    calls: int
    usage: Usage = described(_("The traced app's. It is not in the ledger."))
    unknown_cost_calls: int
    latency_ms: float | None = described(_("The mean duration of a model call."))
    marks: dict[str, int] = described(_("The number of conversations that have each mark."))
    scores: dict[str, ScoreCounts]


@dataclass(frozen=True, kw_only=True)
class PeriodFigures(TrafficFigures):
    series: list[TrafficFigures] = described(_("The same for each day, or for each hour of a short period."))


@dataclass(frozen=True, kw_only=True)
class ProductionReport(PeriodFigures):
    app: str | None = described(_("Null stands for all apps together."))
    environment: str
    previous: PeriodFigures = described(_("The period of the same length before this one."))
    apps: list[str] = described(_("The apps that have had traffic in this environment."))
    is_complete: bool = described(_("False while some traces wait to be counted, as after an upgrade."))


def production_report(
    app: str | None, environment: str, period: Period, is_complete: bool = True
) -> ProductionReport:
    return ProductionReport(
        **vars(period_figures(app, environment, period)),
        app=app,
        environment=environment,
        previous=period_figures(app, environment, period.previous()),
        apps=apps_in(environment),
        is_complete=is_complete,
    )


def apps_in(environment: str) -> list[str]:
    """The demo's app is not among them, so that it stays out of the sum of all apps."""
    tallies = HourlyTally.objects.filter(environment=environment).exclude(app__in=example_apps())
    return list(tallies.order_by("app").values_list("app", flat=True).distinct())


def period_figures(app: str | None, environment: str, period: Period) -> PeriodFigures:
    steps = period.steps()
    starts = [step.since for step in steps]
    step_sums: list[Sums] = [Counter() for _start in starts]
    for moment, sums in sums_over_time(app, environment, period):
        step_sums[bisect_right(starts, moment) - 1].update(sums)
    total: Sums = Counter()
    series = []
    for step, sums in zip(steps, step_sums, strict=True):
        total.update(sums)
        series.append(_figures(app, environment, step, sums))
    return PeriodFigures(**vars(_figures(app, environment, period, total)), series=series)


def total_sums(app: str | None, environment: str, period: Period) -> Sums:
    total: Sums = Counter()
    for _moment, sums in sums_over_time(app, environment, period):
        total.update(sums)
    return total


def sums_over_time(
    app: str | None, environment: str, period: Period
) -> Iterator[tuple[datetime, dict[str, int]]]:
    """Yields sums that together count each of the period's conversations once, each with its time or hour."""
    # With the apps named, the database can go straight to the period in its index.
    scope = {"environment": environment, "app__in": [app] if app else apps_in(environment)}
    first_hour = next_whole_hour(period.since)
    tallies = HourlyTally.objects.filter(**scope, hour__gte=first_hour)
    ends = [(period.since, min(first_hour, period.until or first_hour))]
    if period.until:
        last_hour = max(hour_of(period.until), first_hour)
        tallies = tallies.filter(hour__lt=last_hour)
        ends.append((last_hour, period.until))
    yield from tallies.values_list("hour", "sums")
    for since, until in ends:
        rows = CountedConversation.objects.filter(**scope, ended_at__gte=since, ended_at__lt=until)
        for conversation in rows.iterator():
            yield conversation.ended_at, sums_of(conversation)


def _figures(app: str | None, environment: str, period: Period, sums: Sums) -> TrafficFigures:
    scores = {}
    for name, count in sorted(by_suffix(sums, "scored").items()):
        scores[name] = ScoreCounts(
            conversations=count, decided=sums[f"decided:{name}"], negative=sums[f"negative:{name}"]
        )
    latency_ms = None
    if sums["timed_calls"]:
        latency_ms = round_half_up(sums["duration_ms"] / sums["timed_calls"], 1)
    return TrafficFigures(
        since=period.since,
        until=period.until,
        url=list_url(app, environment, period),
        conversations=sums["conversations"],
        calls=sums["calls"],
        usage=_usage(sums),
        unknown_cost_calls=sums["unknown_cost_calls"],
        latency_ms=latency_ms,
        marks={mark: sums[f"mark:{mark}"] for mark in Mark.values},
        scores=scores,
    )


def _usage(sums: Sums) -> Usage:
    if not sums["conversations"]:
        return NOTHING_SPENT
    known: dict[str, Any] = {name: sums[name] for name in TOKEN_FIELDS if sums[f"known:{name}"]}
    if sums["known:fee"]:
        known["fee"] = Decimal(sums["fee"]).scaleb(-PLACES)
    return Usage(**known)


def list_url(app: str | None, environment: str, period: Period) -> str:
    """Returns the address of the list of exactly those conversations that a period's figures count."""
    query = {"app": app, "environment": environment, "has_turns": "true"}
    query["since"] = timezone.localtime(period.since).isoformat()
    if period.until:
        query["ended_before"] = timezone.localtime(period.until).isoformat()
    given = {name: value for name, value in query.items() if value}
    return f"{reverse('admin:trajectories_trajectory_changelist')}?{urlencode(given)}"
