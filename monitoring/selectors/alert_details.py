"""Works out what an alert's page adds to its row: the chart, and links to a turn, a diff and a rollback."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described
from evalplatform.usage.money import PLACES
from monitoring.alerting.traffic import CLOCK_AHEAD, conversations_of, traits_in
from monitoring.counting.sums import Sums, hour_of
from monitoring.detection.evidence import Suspect
from monitoring.detection.readings import Trait
from monitoring.models import (
    Alert,
    AlertKind,
    CloseReason,
    CountedConversation,
    Occurrence,
    Problem,
    ProblemKind,
)
from monitoring.models.alerts import FEE, LATENCY
from monitoring.selectors.alerts import AlertRow, SuspectRow, alert_row
from monitoring.selectors.periods import Period
from monitoring.selectors.problems import trend_of
from monitoring.selectors.production import list_url, sums_over_time
from prompts.gate.rollbacks import previous_live_number
from prompts.models import Version
from trajectories.models import Trajectory
from trajectories.parsing.model_names import undated

SHORTEST_LEAD_IN = timedelta(hours=24)
LONGEST_CHART = timedelta(days=30)
# Examples are sought among so many of the latest conversations or occurrences.
CANDIDATES = 500


@dataclass(frozen=True)
class AlertStep:
    since: datetime
    value: float | None


@dataclass(frozen=True, kw_only=True)
class SuspectDetail(SuspectRow):
    diff_url: str | None = described(
        _("The version's diff or, failing that, two conversations side by side.")
    )
    rollback_url: str | None = described(_("The page that rolls it back, while it is served from here."))


@dataclass(frozen=True, kw_only=True)
class AlertDetail(AlertRow):
    suspects: list[SuspectDetail]  # type: ignore[assignment]
    closing_note: str | None
    limit: float | None
    series: list[AlertStep] = described(_("The metric over time. For a problem, its conversations."))
    turn_url: str | None = described(_("A turn that shows the trouble, under the best suspect if possible."))
    conversations_url: str
    problem_url: str | None
    problem_title: str | None = described(_("It may hold an end user's words."))


def alert_detail(alert: Alert) -> AlertDetail:
    evidence = alert.evidence
    fields = dict(vars(alert_row(alert)))
    fields["suspects"] = [_suspect_detail(alert, suspect) for suspect in evidence.suspects]
    return AlertDetail(
        **fields,
        closing_note=str(CloseReason(alert.close_reason).label) if alert.close_reason else None,
        limit=evidence.limit,
        series=_series(alert),
        turn_url=_turn_url(alert),
        conversations_url=_conversations_url(alert),
        problem_url=alert.problem.get_absolute_url() if alert.problem else None,
        problem_title=alert.problem.title if alert.problem else None,
    )


def _series(alert: Alert) -> list[AlertStep]:
    """The chart shows at least as long before the change as since."""
    if alert.problem:
        return [AlertStep(step.since, step.conversations) for step in trend_of(alert.problem)]
    end = min(timezone.now(), (alert.closed_at or timezone.now()) + SHORTEST_LEAD_IN)
    lead_in = max(end - alert.began_at, SHORTEST_LEAD_IN)
    period = Period(hour_of(max(alert.began_at - lead_in, end - LONGEST_CHART)), end)
    starts = period.step_starts()
    step_sums: list[Sums] = [Counter() for _start in starts]
    for moment, sums in sums_over_time(alert.app, alert.environment, period):
        step_sums[bisect_right(starts, moment) - 1].update(sums)
    name = alert.metric.partition(":")[2]
    # Where an app sends only complaints, their rate is out of all its conversations.
    has_only_complaints = all(sums[f"decided:{name}"] == sums[f"negative:{name}"] for sums in step_sums)
    steps = []
    for start, sums in zip(starts, step_sums, strict=True):
        steps.append(AlertStep(start, _value_in(sums, alert.metric, has_only_complaints)))
    return steps


def _value_in(sums: Sums, metric: str, has_only_complaints: bool) -> float | None:
    kind, _colon, name = metric.partition(":")
    if kind == "score":
        total = float(sums[f"negative:{name}"])
        count = sums["conversations" if has_only_complaints else f"decided:{name}"]
    elif kind == "mark":
        total = sums[metric]
        count = sums["conversations"]
    elif metric == FEE:
        total = sums["fee"] / 10**PLACES
        count = sums["known:fee"]
    elif metric == LATENCY:
        total = sums["duration_ms"]
        count = sums["timed_calls"]
    else:
        return sums["conversations"]
    return total / count if count else None


def _conversations_url(alert: Alert) -> str:
    kind, _colon, name = alert.metric.partition(":")
    if alert.kind == AlertKind.SILENCE:
        return list_url(alert.app, alert.environment, Period(alert.began_at - SHORTEST_LEAD_IN))
    if alert.problem_id:
        query = {"problem": str(alert.problem_id)}
    elif kind == "score":
        query = {"score": f"{name}:negative"}
    elif kind == "mark":
        query = {"mark": name}
    else:
        query = {"ordering": "-fee" if alert.metric == FEE else "-duration"}
    return f"{list_url(alert.app, alert.environment, Period(alert.began_at))}&{urlencode(query)}"


def _turn_url(alert: Alert) -> str | None:
    if alert.kind == AlertKind.SILENCE:
        return None
    suspects = alert.evidence.suspects
    suspect = Trait(suspects[0].kind, suspects[0].value) if suspects else None
    if alert.metric in (FEE, LATENCY):
        return _high_turn_url(alert, suspect)
    latest = list(_occurrences_of(alert).order_by("-at", "-id")[:CANDIDATES])
    for occurrence in latest:
        if suspect and suspect.value in (getattr(occurrence, suspect.kind), undated(occurrence.model)):
            return occurrence.get_absolute_url()
    return latest[0].get_absolute_url() if latest else None


def _occurrences_of(alert: Alert) -> QuerySet[Occurrence]:
    occurrences = Occurrence.objects.filter(is_imported=False, at__lte=_end_of(alert))
    if alert.problem:
        return occurrences.filter(problem=alert.problem.merged_into_id or alert.problem.pk)
    kind, _colon, name = alert.metric.partition(":")
    causes = Problem.objects.filter(app=alert.app, environment=alert.environment)
    if kind == "mark":
        causes = causes.filter(kind=name)
    else:
        causes = causes.filter(kind__in=[ProblemKind.MONITOR, ProblemKind.FEEDBACK], subject=name)
    # The conversation in which the change began may have failed some turns before its end.
    return occurrences.filter(cause__in=causes, at__gte=alert.began_at - SHORTEST_LEAD_IN)


def _end_of(alert: Alert) -> datetime:
    return alert.ended_at or alert.closed_at or timezone.now() + CLOCK_AHEAD


def _high_turn_url(alert: Alert, suspect: Trait | None) -> str | None:
    """Leads to the last turn of a conversation that is typical of the high ones, and not to an outlier."""
    cut = alert.evidence.cut
    high = []
    for conversation in _latest_conversations(alert, _end_of(alert)):
        amount = conversation.fee if alert.metric == FEE else conversation.latency_ms
        is_suspected = suspect is None or suspect in traits_in(conversation)
        if is_suspected and conversation.ended_at >= alert.began_at and (amount or 0) > cut:
            high.append((amount, conversation.pk, conversation.calls))
    if not high:
        return None
    _amount, pk, last_turn = sorted(high)[len(high) // 2]
    return Trajectory(pk=pk).turn_url(last_turn)


def _latest_conversations(alert: Alert, until: datetime) -> QuerySet[CountedConversation]:
    conversations = conversations_of(alert.app, alert.environment).filter(ended_at__lte=until)
    return conversations.order_by("-ended_at")[:CANDIDATES]


def _suspect_detail(alert: Alert, suspect: Suspect) -> SuspectDetail:
    version = _managed_version(suspect)
    if version is None:
        return SuspectDetail(**vars(suspect), diff_url=_replay_diff_url(alert, suspect), rollback_url=None)
    prompt = version.prompt
    is_live = prompt.live_id == version.pk and previous_live_number(prompt) is not None
    can_be_withdrawn = is_live or prompt.canary_id == version.pk
    # With a canary running, the live version is rolled back from the history.
    tab = "#history" if is_live and prompt.canary_id else "#release"
    earlier = _managed_version(replace(suspect, value=suspect.instead_of or ""))
    against = f"&against={earlier.number}" if earlier else ""
    return SuspectDetail(
        **vars(suspect),
        diff_url=f"{version.get_absolute_url()}{against}#release",
        rollback_url=f"{version.get_absolute_url()}{against}{tab}" if can_be_withdrawn else None,
    )


def _managed_version(suspect: Suspect) -> Version | None:
    name, _at, number = suspect.value.rpartition("@")
    if suspect.kind != "prompt_version" or not re.fullmatch(r"[0-9]{1,9}", number):
        return None
    return Version.objects.filter(prompt__name=name, number=int(number)).select_related("prompt").first()


def _replay_diff_url(alert: Alert, suspect: Suspect) -> str | None:
    """Sets a conversation from before the change, without the suspect, beside one with it."""
    trait = Trait(suspect.kind, suspect.value)
    earlier = _latest_conversations(alert, alert.began_at)
    later = _latest_conversations(alert, _end_of(alert))
    without_it = next((each.pk for each in [*earlier, *later] if trait not in traits_in(each)), None)
    with_it = next((each.pk for each in later if trait in traits_in(each)), None)
    if without_it is None or with_it is None:
        return None
    return reverse("admin:trajectories_compare", args=[without_it, with_it])
