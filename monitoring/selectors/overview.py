"""Puts together what the home page shows: each app's week, the week before, and its top problems."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Max, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described
from evalplatform.core.examples import example_apps
from monitoring.counting.sums import HOUR
from monitoring.models import CountedConversation, HourlyTally, Occurrence, Problem, ProblemStatus
from monitoring.selectors.alerts import AlertRow, open_alerts
from monitoring.selectors.periods import Period
from monitoring.selectors.problems import ProblemRow, problem_row
from monitoring.selectors.production import PeriodFigures, period_figures
from trajectories.deployments import EVALUATION, PRODUCTION

APPS_ON_A_PAGE = 15
TOP_PROBLEMS = 5
UNRESOLVED = [ProblemStatus.OPEN, ProblemStatus.REGRESSED, ProblemStatus.VERIFYING]


@dataclass(frozen=True)
class TrafficSource:
    """This is one app in one environment."""

    app: str
    environment: str
    active_until: datetime = described(_("The end of the hour in which it was last active."))


@dataclass(frozen=True, kw_only=True)
class TopProblem:
    problem: ProblemRow
    conversations: int = described(_("Those of the week in which it occurred."))
    previous_conversations: int
    series: list[int] = described(_("The same for each step of the week's series."))


@dataclass(frozen=True, kw_only=True)
class AppWeek:
    app: str
    is_demo: bool
    week: PeriodFigures
    previous: PeriodFigures
    problems: list[TopProblem] = described(_("The most frequent of those that are not dealt with."))
    problem_count: int


@dataclass(frozen=True, kw_only=True)
class Overview:
    alerts: list[AlertRow] = described(_("The open ones, of every environment, the most telling first."))
    environment: str
    environments: list[str]
    since: datetime
    until: datetime | None = described(_("Null stands for now."))
    app_names: list[str] = described(_("The apps that have had traffic in this environment."))
    apps: list[AppWeek] = described(_("One page of those with traffic in either week, the busiest first."))
    has_more_apps: bool
    quiet_apps: list[TrafficSource] = described(_("Those with no traffic in either week."))
    is_complete: bool = described(_("False while some traces wait to be counted, as after an upgrade."))


def overview(
    *, app: str | None, environment: str | None, until: datetime | None, page: int, is_complete: bool
) -> Overview:
    demo_apps = example_apps()
    sources = _sources(app, demo_apps)
    of_app = [source for source in sources if app in (None, source.app)]
    environments = sorted({source.environment for source in of_app}, key=_environment_order)
    environment = environment or next(iter(environments), PRODUCTION)
    shown = [source for source in of_app if source.environment == environment]

    week = Period.of(until=until or _default_end(shown, demo_apps))
    previous = week.previous()
    active_apps = _busiest_first([source.app for source in shown], environment, week, previous)
    start = (page - 1) * APPS_ON_A_PAGE
    apps = active_apps[start : start + APPS_ON_A_PAGE]
    hidden_apps = set(demo_apps) - {source.app for source in sources}
    return Overview(
        alerts=[alert for alert in open_alerts(app) if alert.app not in hidden_apps],
        environment=environment,
        environments=environments,
        since=week.since,
        until=week.until,
        app_names=[source.app for source in sources if source.environment == environment],
        apps=_app_weeks(apps, environment, week, previous, demo_apps),
        has_more_apps=len(active_apps) > start + APPS_ON_A_PAGE,
        quiet_apps=[source for source in shown if source.app not in active_apps],
        is_complete=is_complete,
    )


def _sources(asked_app: str | None, demo_apps: list[str]) -> list[TrafficSource]:
    """Once the team has traffic of its own, the demo's app is left out unless it is asked for."""
    rows = HourlyTally.objects.values_list("environment", "app").annotate(Max("hour"))
    sources = []
    for environment, app, last_hour in rows.order_by("environment", "app"):
        sources.append(TrafficSource(app, environment, last_hour + HOUR))
    own_sources = [source for source in sources if source.app not in demo_apps]
    if own_sources and asked_app not in demo_apps:
        return own_sources
    return sources


def _environment_order(name: str) -> tuple[bool, bool, str]:
    """Production comes first, and the traces of eval runs last."""
    return (name != PRODUCTION, name == EVALUATION, name)


def _default_end(sources: Sequence[TrafficSource], demo_apps: list[str]) -> datetime | None:
    """The week ends now. If it would be empty, or shows only the demo, it ends with the latest traffic."""
    if not sources:
        return None
    active_until = max(source.active_until for source in sources)
    is_demo = all(source.app in demo_apps for source in sources)
    cutoff = timezone.now() if is_demo else Period.of().since
    return active_until if active_until <= cutoff else None


def _conversations_in(apps: Sequence[str], environment: str, period: Period) -> QuerySet[CountedConversation]:
    rows = CountedConversation.objects.filter(environment=environment, app__in=apps)
    rows = rows.filter(ended_at__gte=period.since)
    return rows.filter(ended_at__lt=period.until) if period.until else rows


def _busiest_first(apps: Sequence[str], environment: str, week: Period, previous: Period) -> list[str]:
    """Returns the apps that had traffic in either week, by this week's conversations."""
    rows = _conversations_in(apps, environment, Period(previous.since, week.until))
    this_week = Count("ended_at", filter=Q(ended_at__gte=week.since))
    counted = rows.values_list("app").annotate(count=this_week)
    return [app for app, _count in counted.order_by("-count", "app")]


def _app_weeks(
    apps: Sequence[str], environment: str, week: Period, previous: Period, demo_apps: list[str]
) -> list[AppWeek]:
    step_counts = [_problem_counts(apps, environment, step) for step in week.steps()]
    previous_counts = _problem_counts(apps, environment, previous)
    week_counts: Counter[int] = Counter()
    for counts in step_counts:
        week_counts.update(counts)

    weeks = []
    for app in apps:
        unresolved = Problem.objects.filter(environment=environment, app=app, status__in=UNRESOLVED)
        problems = [problem for problem in unresolved.order_by("pk") if week_counts[problem.pk]]
        problems.sort(key=lambda problem: -week_counts[problem.pk])
        top_problems = []
        for problem in problems[:TOP_PROBLEMS]:
            top_problem = TopProblem(
                problem=problem_row(problem),
                conversations=week_counts[problem.pk],
                previous_conversations=previous_counts[problem.pk],
                series=[counts[problem.pk] for counts in step_counts],
            )
            top_problems.append(top_problem)
        app_week = AppWeek(
            app=app,
            is_demo=app in demo_apps,
            week=period_figures(app, environment, week),
            previous=period_figures(app, environment, previous),
            problems=top_problems,
            problem_count=len(problems),
        )
        weeks.append(app_week)
    return weeks


def _problem_counts(apps: Sequence[str], environment: str, period: Period) -> Counter[int]:
    """Counts, for each problem's id, the conversations that have it and were last active in the period."""
    conversations = _conversations_in(apps, environment, period)
    occurrences = Occurrence.objects.filter(trajectory_id__in=conversations.values("pk"))
    counted = occurrences.values_list("problem").annotate(Count("trajectory_id", distinct=True))
    return Counter(dict(counted))
