"""Reads monitors for their pages: their verdicts, their backlog, and their corrected rates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal
from urllib.parse import urlencode

from django.db.models import Count, F, Max, Q, QuerySet
from django.db.models.functions import Coalesce
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from evalplatform.core.api.responses import described
from evalplatform.core.errors import NotFound
from evalplatform.core.text.cleaning import excerpt
from evalplatform.jobs.models import OPEN, Status
from evalplatform.review.models import PASS, Item
from evalplatform.scoring.assertions import value_text
from evalplatform.scoring.models import SPAN, Score
from evalplatform.scoring.statistics.corrected_rates import (
    MIN_LABELS,
    LabelledVerdict,
    RateWithInterval,
    corrected_rate,
)
from monitoring.models import (
    MONITOR_ORIGIN,
    Monitor,
    MonitorCheck,
    MonitorSample,
    PastRun,
    Problem,
    ProblemKind,
)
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


@dataclass(frozen=True)
class VerdictCounts:
    passed: int = 0
    failed: int = 0
    unscored: int = 0
    waiting: int = 0
    telling_score_id: int | None = None
    """This is a paused score, or else the latest that has ended."""


def _verdict_counts(monitors: Sequence[Monitor]) -> defaultdict[tuple[int, str], VerdictCounts]:
    """Returns the counts of each check, by its monitor's id and its scores' name."""
    ids = [monitor.pk for monitor in monitors]
    scores = Score.objects.order_by().filter(origin_kind=MONITOR_ORIGIN, origin_id__in=ids, subject_kind=SPAN)
    paused = Max("pk", filter=Q(status=Status.PAUSED))
    ended = Max("pk", filter=Q(status__in=[Status.DONE, Status.ERROR]))
    rows: QuerySet[Any, Any] = scores.values("origin_id", "name").annotate(
        telling_score_id=Coalesce(paused, ended),
        **{name: Count("pk", filter=rule) for name, rule in HAS_VERDICT.items()},
    )
    counts: defaultdict[tuple[int, str], VerdictCounts] = defaultdict(VerdictCounts)
    for row in rows:
        key = (row.pop("origin_id"), row.pop("name"))
        counts[key] = VerdictCounts(**row)
    return counts


def _check_results(check: MonitorCheck, counts: VerdictCounts) -> CheckResults:
    decided = counts.passed + counts.failed
    return CheckResults(
        version=check.version,
        score_name=check.score_name,
        assertions=check.assertions,
        assertion_texts=[value_text(assertion) for assertion in check.assertions],
        rubric=check.rubric,
        judge=check.judge,
        passed=counts.passed,
        failed=counts.failed,
        unscored=counts.unscored,
        waiting=counts.waiting,
        pass_rate=counts.passed / decided if decided else None,
    )


def monitor_rows(monitors: Sequence[Monitor]) -> list[MonitorRow]:
    return _rows(monitors, _verdict_counts(monitors))


def _rows(monitors: Sequence[Monitor], counts: Mapping[tuple[int, str], VerdictCounts]) -> list[MonitorRow]:
    present = MonitorCheck.objects.filter(monitor__in=monitors, version=F("monitor__version"))
    check_of = {check.monitor_id: check for check in present}
    telling_ids = [counted.telling_score_id for counted in counts.values()]
    without_verdict = Score.objects.filter(value=None).in_bulk(telling_ids)
    rows = []
    for monitor in monitors:
        check = check_of[monitor.pk]
        counted = counts[monitor.pk, check.score_name]
        troubled = without_verdict.get(counted.telling_score_id)
        row = MonitorRow(
            **vars(_check_results(check, counted)),
            id=monitor.pk,
            name=monitor.name,
            app=monitor.app,
            environment=monitor.environment,
            sample=monitor.sample,
            is_on=monitor.is_on,
            notice=_reason(troubled) if troubled else "",
            url=monitor.get_absolute_url(),
        )
        rows.append(row)
    return rows


def monitor_detail(monitor: Monitor) -> MonitorDetail:
    check = monitor.present_check()
    scope = {"app": monitor.app, "environment": monitor.environment}
    failures = urlencode({**scope, "score": f"{check.score_name}:negative"})
    problem = Problem.objects.filter(**scope, kind=ProblemKind.MONITOR, subject=check.score_name).first()
    past_run = monitor.past_runs.first()
    counts = _verdict_counts([monitor])
    earlier = monitor.checks.exclude(pk=check.pk)
    return MonitorDetail(
        **vars(_rows([monitor], counts)[0]),
        user=monitor.user.username,
        backlog=monitor.backlog.values("trajectory_id").distinct().count(),
        dropped=monitor.dropped,
        failures_url=f"{reverse('admin:trajectories_trajectory_changelist')}?{failures}",
        problem_url=problem.get_absolute_url() if problem else None,
        samples=[_labelled_sample(sample) for sample in check.samples.all()[:LATEST_SAMPLES]],
        past_run=_progress(past_run) if past_run else None,
        earlier_checks=[_check_results(old, counts[monitor.pk, old.score_name]) for old in earlier],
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
