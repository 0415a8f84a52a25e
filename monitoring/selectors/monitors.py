"""Reads monitors for their pages: their verdicts, their backlog, and their corrected rates."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from urllib.parse import urlencode

from django.db.models import Count, Q, QuerySet
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from evalplatform.core.api.responses import described
from evalplatform.core.errors import NotFound
from evalplatform.core.text.cleaning import excerpt
from evalplatform.jobs.models import OPEN, Status
from evalplatform.review.models import PASS, Item
from evalplatform.scoring.assertions import value_text
from evalplatform.scoring.models import Score
from evalplatform.scoring.statistics.corrected_rates import (
    MIN_LABELS,
    LabelledVerdict,
    RateWithInterval,
    corrected_rate,
)
from monitoring.models import Monitor, MonitorCheck, MonitorSample, PastRun, Problem, ProblemKind
from monitoring.monitors.answers import FinalAnswer

EXCERPT_LENGTH = 400
LATEST_SAMPLES = 10
VerdictName = Literal["passed", "failed", "unscored", "waiting"]
HAS_VERDICT: dict[VerdictName, Q] = {
    "passed": Q(status=Status.DONE, is_negative=False),
    "failed": Q(status=Status.DONE, is_negative=True),
    "unscored": Q(status__in=[Status.DONE, Status.ERROR], is_negative=None),
    "waiting": Q(status__in=OPEN),
}


@dataclass(frozen=True, kw_only=True)
class CheckResults:
    version: int
    score_name: str
    assertions: list[Any]
    assertion_texts: list[str] = described(gettext_lazy("Each assertion's value, as a form shows it."))
    rubric: str
    judge: str
    passed: int
    failed: int
    unscored: int = described(gettext_lazy("These have no verdict, and are in no rate."))
    waiting: int
    pass_rate: float | None


@dataclass(frozen=True, kw_only=True)
class MonitorRow(CheckResults):
    id: int
    name: str
    app: str
    environment: str
    sample: float
    is_on: bool
    notice: str = described(gettext_lazy("Why the judge is paused, or why its latest call failed."))
    url: str


@dataclass(frozen=True, kw_only=True)
class LabelledSample:
    id: int
    drawn_at: datetime
    population: int = described(gettext_lazy("The answers that had a verdict then. Both rates are of these."))
    judge_rate: float
    size: int
    labelled: int
    agreed: int = described(gettext_lazy("Of those, how many people labelled as the judge did."))
    labels_needed: int
    corrected: RateWithInterval | None = described(gettext_lazy("Null while there are too few labels."))
    board_url: str | None


@dataclass(frozen=True, kw_only=True)
class PastRunProgress:
    id: int
    since: datetime
    until: datetime
    state: str
    total: int
    read: int
    answers: int
    waiting: int


@dataclass(frozen=True, kw_only=True)
class MonitorDetail(MonitorRow):
    user: str = described(gettext_lazy("Whose budgets the judge's calls count against."))
    backlog: int = described(gettext_lazy("The conversations that it has yet to look at."))
    dropped: int
    failures_url: str
    problem_url: str | None
    samples: list[LabelledSample]
    past_run: PastRunProgress | None
    earlier_checks: list[CheckResults]


@dataclass(frozen=True, kw_only=True)
class CheckedAnswer:
    id: int
    verdict: VerdictName
    reason: str
    question: str
    answer: str
    url: str | None


def _check_results(check: MonitorCheck) -> CheckResults:
    counts = check.scores().aggregate(
        **{name: Count("pk", filter=rule) for name, rule in HAS_VERDICT.items()}
    )
    decided = counts["passed"] + counts["failed"]
    return CheckResults(
        version=check.version,
        score_name=check.score_name,
        assertions=check.assertions,
        assertion_texts=[value_text(assertion) for assertion in check.assertions],
        rubric=check.rubric,
        judge=check.judge,
        pass_rate=counts["passed"] / decided if decided else None,
        **counts,
    )


def monitor_row(monitor: Monitor) -> MonitorRow:
    check = monitor.present_check()
    return MonitorRow(
        **vars(_check_results(check)),
        id=monitor.pk,
        name=monitor.name,
        app=monitor.app,
        environment=monitor.environment,
        sample=monitor.sample,
        is_on=monitor.is_on,
        notice=_notice(check),
        url=monitor.get_absolute_url(),
    )


def _notice(check: MonitorCheck) -> str:
    if paused := check.scores().paused().first():
        return paused.notice
    latest = check.scores().filter(status__in=[Status.DONE, Status.ERROR]).last()
    return _reason(latest) if latest and latest.value is None else ""


def monitor_detail(monitor: Monitor) -> MonitorDetail:
    check = monitor.present_check()
    scope = {"app": monitor.app, "environment": monitor.environment}
    failures = urlencode({**scope, "score": f"{check.score_name}:negative"})
    problem = Problem.objects.filter(**scope, kind=ProblemKind.MONITOR, subject=check.score_name).first()
    past_run = monitor.past_runs.first()
    return MonitorDetail(
        **vars(monitor_row(monitor)),
        user=monitor.user.username,
        backlog=monitor.backlog.values("trajectory_id").distinct().count(),
        dropped=monitor.dropped,
        failures_url=f"{reverse('admin:trajectories_trajectory_changelist')}?{failures}",
        problem_url=problem.get_absolute_url() if problem else None,
        samples=[_labelled_sample(sample) for sample in check.samples.all()[:LATEST_SAMPLES]],
        past_run=_progress(past_run) if past_run else None,
        earlier_checks=[_check_results(earlier) for earlier in monitor.checks.exclude(pk=check.pk)],
    )


def _progress(run: PastRun) -> PastRunProgress:
    return PastRunProgress(
        id=run.pk,
        since=run.since,
        until=run.until,
        state=run.state,
        total=run.total,
        read=run.total if run.state == PastRun.State.DONE else min(run.read, run.total),
        answers=run.answers,
        waiting=run.open_scores().count(),
    )


def _labelled_sample(sample: MonitorSample) -> LabelledSample:
    """Only people's answers at the desk decide an item. A model's label or an imported one never does."""
    drawn = sample.random_sample
    decided = drawn.items().filter(state=Item.State.DONE)
    labelled = []
    for span_id, verdict in decided.values_list("origin_id", "verdict"):
        labelled.append(LabelledVerdict(sample.verdicts[str(span_id)], verdict == PASS))
    judge_rate = sample.judge_passed / drawn.population
    item = drawn.items().select_related("board").defer("frozen_material").first()
    return LabelledSample(
        id=drawn.pk,
        drawn_at=drawn.created_at,
        population=drawn.population,
        judge_rate=judge_rate,
        size=len(sample.verdicts),
        labelled=len(labelled),
        agreed=sum(pair.judge_passed == pair.people_passed for pair in labelled),
        labels_needed=max(MIN_LABELS - len(labelled), 0),
        corrected=corrected_rate(labelled, judge_rate),
        board_url=item.board.get_absolute_url() if item else None,
    )


def scores_with(check: MonitorCheck, verdict: VerdictName | None, *, of_trial: bool) -> QuerySet[Score]:
    scores = check.trial_scores() if of_trial else check.scores()
    if verdict:
        scores = scores.filter(HAS_VERDICT[verdict])
    return scores.exclude(status=Status.CANCELLED).order_by("-id")


def checked_answer(score: Score) -> CheckedAnswer:
    question = ""
    text = ""
    url = None
    with suppress(NotFound):
        answer = FinalAnswer.of_score(score)
        question = answer.question
        text = answer.text
        url = answer.reader.trajectory.turn_url(answer.turn.number)
    return CheckedAnswer(
        id=score.pk,
        verdict=_verdict(score),
        reason=_reason(score),
        question=excerpt(question, EXCERPT_LENGTH),
        answer=excerpt(text, EXCERPT_LENGTH),
        url=url,
    )


def _verdict(score: Score) -> VerdictName:
    if score.status in OPEN:
        return "waiting"
    if score.is_negative is None:
        return "unscored"
    return "failed" if score.is_negative else "passed"


def _reason(score: Score) -> str:
    if score.model_code and score.state == "unscored":
        reply = excerpt(score.output, EXCERPT_LENGTH)
        return _("The judge's reply has no verdict that can be read: “%(reply)s”") % {"reply": reply}
    return score.reason or score.error or score.notice
