from collections.abc import Collection, Sequence
from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from evalplatform.core.audit import audit
from evalplatform.core.errors import Conflict, Refusal
from evalplatform.core.models import User
from evalplatform.core.roles import Ability, require
from evalplatform.gateway.models import LanguageModel
from evalplatform.gateway.selectors import find_models
from evalplatform.jobs import lanes
from evalplatform.jobs.models import OPEN, Status
from evalplatform.scoring.judging import check_judges
from evalplatform.scoring.models import Rubric
from evalplatform.scoring.selectors import find_rubric
from sessions.actions.setup import count_submission, queue_sessions, resolve_setup
from sessions.models import Batch, Item, Pick, Score, Session
from sessions.progress import locked_session, report

RETRYABLE = (Status.ERROR, Status.CANCELLED)


def submit_session(
    *, actor: User, question: str, reference: str = "", lane: str = lanes.INTERACTIVE, **choices: Any
) -> Session:
    require(actor, Ability.ENGINEER)
    setup = resolve_setup(**choices)
    session = Session(user=actor, question=question, reference=reference, **setup.fields())
    with transaction.atomic():
        count_submission(actor, lane)
        queue_sessions([session], setup, lane)
        audit(actor, "session.submit", session, models=session.model_codes)
    return session


@transaction.atomic
def cancel_session(*, actor: User, session: Session) -> None:
    require(actor, Ability.ENGINEER)
    if not cancel_open_work(session.pk):
        raise Conflict(_("The comparison has already ended."), code="already_ended")
    audit(actor, "session.cancel", session)


def cancel_open_work(session_id: int) -> bool:
    """Text that has already arrived stays. A runner stops a call when it finds the lease gone."""
    with locked_session(session_id) as stream:
        items = list(Item.objects.filter(session_id=session_id, status__in=OPEN).values_list("pk", flat=True))
        scores = Score.objects.filter(item__session_id=session_id, status__in=OPEN).values_list(
            "pk", "item_id"
        )
        judged = dict(scores)
        for pk in items:
            Item.objects.filter(pk=pk).update(status=Status.CANCELLED, lease=None, due_at=None, notice="")
        for pk in judged:
            Score.objects.filter(pk=pk).update(status=Status.CANCELLED, lease=None, due_at=None)
        if changed := [*items, *judged.values()]:
            report(stream, session_id, "item", items=changed, cancel=True)
    return bool(changed)


@transaction.atomic
def retry_item(*, actor: User, item: Item) -> None:
    require(actor, Ability.ENGINEER)
    if not reopen_failed_items(item.session_id, lanes.INTERACTIVE, only=item.pk):
        raise Conflict(_("Only a failed or cancelled answer can be retried."), code="not_retryable")
    lanes.wake(lanes.INTERACTIVE)
    audit(actor, "session.retry", item.session, model=item.model_code)


def reopen_failed_items(session_id: int, lane: str, *, only: int | None = None) -> bool:
    with locked_session(session_id) as stream:
        failed = Item.objects.filter(session_id=session_id, status__in=RETRYABLE).select_related("model")
        items = list(failed.filter(pk=only) if only else failed)
        for item in items:
            error = item.error or str(Status.CANCELLED.label)
            item.earlier_tries.append({"error": error, "output": item.output, "reasoning": item.reasoning})
            item.output = item.reasoning = item.raw_output = item.error = item.error_code = (
                item.finish_reason
            ) = ""
            item.duration_ms = item.first_token_ms = None
            item.reopen(lane, item.model.provider_id)
            item.save()
        if items:
            report(stream, session_id, "item", items=[item.pk for item in items])
    return bool(items)


def resolve_judging(
    submission: Session | Batch, *, judges: Sequence[str], rubric: str = "", rubric_version: int | None = None
) -> tuple[list[LanguageModel], Rubric]:
    """With no rubric named, a re-score keeps the current one, so that the scores stay comparable."""
    judging = find_models(judges, field="judges")
    owner = {"session": submission} if isinstance(submission, Session) else {"session__batch": submission}
    check_judges(
        judging, list(LanguageModel.objects.filter(pk__in=Item.objects.filter(**owner).values("model")))
    )
    if rubric or rubric_version:
        return judging, find_rubric(rubric or submission.rubric.name, rubric_version)
    return judging, submission.rubric


def adopt_judging(submission: Session | Batch, judges: Collection[LanguageModel], rubric: Rubric) -> None:
    if submission.rubric_id != rubric.pk:
        submission.judges.clear()
        submission.rubric = rubric
        submission.save(update_fields=["rubric"])
    submission.judges.add(*judges)


def request_scores(
    actor: User, session_id: int, judges: Collection[LanguageModel], rubric: Rubric, lane: str
) -> bool:
    """Answers still to come are judged when they arrive. A judge already at work is not asked twice."""
    with locked_session(session_id) as stream:
        session = Session.objects.get(pk=session_id)
        items = list(session.items.filter(status__in=[Status.DONE, *OPEN]).only("session", "status"))
        if not items:
            return False
        adopt_judging(session, judges, rubric)
        asked = Score.objects.filter(item__session=session, rubric=rubric, status__in=OPEN)
        at_work = set(asked.values_list("item_id", "judge_id"))
        Score.objects.bulk_create(
            Score.requested(item, judge, user_id=actor.pk, lane=lane)
            for item in items
            for judge in judges
            if item.status == Status.DONE and (item.pk, judge.pk) not in at_work
        )
        report(stream, session_id, "rescore", items=[item.pk for item in items])
    return True


@transaction.atomic
def rescore_session(*, actor: User, session: Session, **choices: Any) -> None:
    require(actor, Ability.ENGINEER)
    judges, rubric = resolve_judging(session, **choices)
    if session.batch and rubric != session.batch.rubric:
        detail = _("A batch's questions share one rubric version. Re-score the whole batch to change it.")
        raise Refusal(detail, field="rubric")
    if not request_scores(actor, session.pk, judges, rubric, lanes.INTERACTIVE):
        raise Conflict(_("There is no answer to score."), code="nothing_to_score")
    lanes.wake(lanes.INTERACTIVE)
    audit(actor, "session.rescore", session, judges=[judge.code for judge in judges], rubric=str(rubric))


def correct_score(*, actor: User, item: Item, score: float, reason: str = "") -> None:
    require(actor, Ability.ENGINEER)
    if item.status != Status.DONE:
        raise Conflict(_("Only a finished answer can be scored."), code="nothing_to_score")
    with locked_session(item.session_id) as stream:
        Score.objects.create(
            item=item, user=actor, value=score, reasoning=reason, status=Status.DONE, due_at=None
        )
        audit(actor, "session.correct", item.session, model=item.model_code, score=score)
        report(stream, item.session_id, "score", items=[item.pk])


def pick_best(*, actor: User, session: Session, choice: str, item: int | None = None) -> None:
    require(actor, Ability.STAFF)
    if choice != Pick.Choice.BEST:
        item = None
    elif item is None or not session.items.filter(pk=item, status=Status.DONE).exists():
        raise Refusal(_("Name one of this comparison's finished answers."), field="item")
    with locked_session(session.pk) as stream:
        Pick.objects.create(session=session, user=actor, choice=choice, item_id=item)
        audit(actor, "session.pick", session, choice=choice, item=item)
        report(stream, session.pk, "pick")
