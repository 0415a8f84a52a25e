"""The one job by which a judge scores a subject of any kind."""

from dataclasses import asdict
from typing import Any

from channels.db import database_sync_to_async
from django.db.models import F

from evalplatform.core.errors import Refusal
from evalplatform.gateway.calling.calls import Call, call_model
from evalplatform.gateway.calling.results import CallResult, Observer
from evalplatform.gateway.calling.resuming import affordable_again
from evalplatform.gateway.calling.slots import capacity
from evalplatform.gateway.selectors import (
    own_or_registered_model,
    still_the_same,
)
from evalplatform.jobs.lanes import is_interactive
from evalplatform.jobs.leases import LeaseLost
from evalplatform.jobs.models import Status
from evalplatform.jobs.registry import WorkKind
from evalplatform.scoring.judging.prompts import score_request
from evalplatform.scoring.judging.verdicts import read_verdict
from evalplatform.scoring.models import Score
from evalplatform.scoring.subjects import JudgeTask, ScoreChange, subject_kinds
from evalplatform.usage.models import Outcome


class ScoreObserver(Observer):
    def __init__(self, score: Score, task: JudgeTask) -> None:
        self._score = score
        self._task = task
        self._subject_kind = subject_kinds[score.subject_kind]

    async def started(self) -> None:
        await database_sync_to_async(self._start)()

    def _start(self) -> None:
        score = self._score
        with self._subject_kind.changing(score.origin_id) as report:
            if not score.start_call():
                raise LeaseLost
            report(ScoreChange([score.subject_id], Status.RUNNING))

    def store(self, result: CallResult) -> None:
        if result.outcome == Outcome.CANCELLED:
            return
        score = self._score
        verdict_fields = self._verdict_fields(result)
        with self._subject_kind.changing(score.origin_id) as report:
            if score.end_call(result, **verdict_fields):
                report(ScoreChange([score.subject_id], score.status, judged_value=score.value, judged=score))

    def _verdict_fields(self, result: CallResult) -> dict[str, Any]:
        verdict = None if result.error else read_verdict(result.answer, self._task.rubric.items)
        if not verdict:
            return {}
        reasons = [f"{scored.name}: {scored.reason}" for scored in verdict.criteria if scored.reason]
        pass_mark = self._task.pass_mark
        return {
            "value": verdict.value,
            "is_negative": None if pass_mark is None else verdict.value < pass_mark,
            "criteria": [asdict(scored) for scored in verdict.criteria],
            "reason": "\n".join(reasons),
        }


def _prepare(score: Score) -> tuple[Call, JudgeTask]:
    code = score.model_code
    found = own_or_registered_model(code)
    judge = still_the_same(found, code=code, provider_model=score.provider_model)
    task = subject_kinds[score.subject_kind].task_for(score)
    call = Call(
        judge,
        score_request(task.rubric, task.material),
        user_id=score.user_id,
        source="judge",
        origin_kind=score.origin_kind,
        origin_id=score.origin_id,
        interactive=is_interactive(score.lane),
    )
    return call, task


async def judge(score: Score) -> None:
    call, task = await database_sync_to_async(_prepare)(score)
    await call_model(call, ScoreObserver(score, task))


def fail_score(score: Score, refusal: Refusal) -> None:
    with subject_kinds[score.subject_kind].changing(score.origin_id) as report:
        if score.fail(error=refusal.detail, error_code=refusal.code, notice=""):
            report(ScoreChange([score.subject_id], Status.ERROR))


def pause_score(score: Score, refusal: Refusal) -> None:
    """The origin's other scores that the same budgets would refuse are paused with it."""
    with subject_kinds[score.subject_kind].changing(score.origin_id) as report:
        if not score.pause(notice=refusal.detail):
            return
        alike = Score.objects.of_origin(score.origin_kind, score.origin_id)
        alike = alike.filter(user=score.user_id, model_code=score.model_code)
        alike.pause(notice=refusal.detail)
        subject_ids = list(alike.paused().values_list("subject_id", flat=True))
        report(ScoreChange(subject_ids, Status.PAUSED, notice=refusal.detail))


def resume_paused_scores() -> None:
    for kind, subject_kind in subject_kinds.items():
        scores = Score.objects.filter(subject_kind=kind)
        freed = affordable_again(scores, owner="origin_id", payer=F("user"), model_code=F("model_code"))
        for origin_id, paused in freed:
            with subject_kind.changing(origin_id) as report:
                subject_ids = list(paused.values_list("subject_id", flat=True))
                paused.resume(notice="")
                report(ScoreChange(subject_ids, Status.PENDING))


SCORING = WorkKind(
    model=Score, perform=judge, fail=fail_score, pause=pause_score, capacity=capacity, related=("rubric",)
)
