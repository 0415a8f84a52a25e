"""The one job by which a judge scores a subject of any kind."""

from dataclasses import replace

from channels.db import database_sync_to_async
from django.db.models import F
from django.utils import timezone

from evalplatform.core.errors import Refusal
from evalplatform.gateway.calling.calls import Call, call_model
from evalplatform.gateway.calling.resuming import affordable_again
from evalplatform.gateway.calling.slots import capacity
from evalplatform.gateway.models import Slot
from evalplatform.gateway.selectors import (
    own_or_registered_model,
    still_the_same,
)
from evalplatform.jobs.lanes import is_interactive
from evalplatform.jobs.models import Status
from evalplatform.jobs.registry import WorkKind
from evalplatform.scoring.judging.prompts import score_request
from evalplatform.scoring.judging.sentences import SentenceRubric, sentence_request
from evalplatform.scoring.models import Score
from evalplatform.scoring.score_batches import ScoreBatch, ScoreObserver
from evalplatform.scoring.subjects import JudgeTask, ScoreChange, subject_kinds


def _prepare(score: Score) -> tuple[Call, JudgeTask]:
    code = score.model_code
    found = own_or_registered_model(code)
    judge = still_the_same(found, code=code, provider_model=score.provider_model)
    task = subject_kinds[score.subject_kind].task_for(score)
    if isinstance(task.rubric, SentenceRubric):
        request = sentence_request(task.rubric, task.material)
    else:
        request = score_request(task.rubric, task.material)
    call = Call(
        judge,
        request,
        user_id=score.user_id,
        source=Score.Source.MONITOR.value if score.source == Score.Source.MONITOR else "judge",
        origin_kind=score.origin_kind,
        origin_id=score.origin_id,
        interactive=is_interactive(score.lane),
    )
    return call, task


async def judge(score: Score) -> None:
    call, task = await database_sync_to_async(_prepare)(score)
    batch = ScoreBatch.of(score, call.model)
    await call_model(replace(call, batcher=batch.batcher), ScoreObserver(score, task, batch))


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
        waiting = alike.filter(status=Status.PENDING, lease=None)
        subject_ids = [score.subject_id, *waiting.values_list("subject_id", flat=True)]
        waiting.pause(notice=refusal.detail)
        report(ScoreChange(subject_ids, Status.PAUSED, notice=refusal.detail))


def resume_paused_scores() -> None:
    # By its kind alone, the database would go through all of a monitor's scores to find a paused one.
    paused_kinds = set(Score.objects.paused().order_by().values_list("subject_kind", flat=True))
    for kind in sorted(paused_kinds & subject_kinds.keys()):
        subject_kind = subject_kinds[kind]
        scores = Score.objects.filter(subject_kind=kind)
        freed = affordable_again(scores, owner="origin_id", payer=F("user"), model_code=F("model_code"))
        for origin_id, paused in freed:
            with subject_kind.changing(origin_id) as report:
                subject_ids = list(paused.values_list("subject_id", flat=True))
                paused.resume(notice="")
                report(ScoreChange(subject_ids, Status.PENDING))


def background_resource(provider_id: int) -> int:
    """Returns the `resource` of scores that nobody waits for. They queue apart from the provider's others."""
    return -provider_id


def scores_to_hold(resource: int) -> int:
    """A runner holds more than can go out, so that a free slot waits for no score to be claimed and read."""
    if resource < 0:
        return _room_in_the_background(provider_id=-resource)
    return 2 * capacity(resource)


def _room_in_the_background(provider_id: int) -> int:
    """Monitors get half of a provider's places, less those that people's work has."""
    in_flight = Slot.objects.filter(provider_id=provider_id, lease_end__gt=timezone.now())
    peoples_calls = in_flight.exclude(source=Score.Source.MONITOR).count()
    return max(capacity(provider_id) // 2, 1) - peoples_calls


SCORING = WorkKind(
    model=Score,
    perform=judge,
    fail=fail_score,
    pause=pause_score,
    capacity=scores_to_hold,
    related=("rubric",),
    claims_ahead=True,
)
