"""Sends a random sample of a monitor's judged answers to the review desk, without the judge's verdicts."""

import random
from contextlib import suppress
from functools import partial

from django.db import transaction
from django.utils.translation import gettext as _

from evalplatform.core.accounts.roles import Ability, require
from evalplatform.core.errors import Conflict, NotFound, Refusal
from evalplatform.core.models import User
from evalplatform.core.web.languages import for_the_record
from evalplatform.review.actions.sending import SentToReview, send_batch
from evalplatform.review.models import SAMPLE_SOURCE, RandomSample
from evalplatform.review.registry import DefaultBoard, ReviewBatch, ReviewCandidate
from evalplatform.scoring.judging.verdicts import Criterion
from evalplatform.scoring.models import Score
from evalplatform.scoring.statistics.corrected_rates import MIN_LABELS
from monitoring.models import Monitor, MonitorCheck, MonitorSample
from monitoring.monitors.answers import FinalAnswer
from trajectories.sampling.reviewing import note_copies, refuse_if_deleted, turn_candidate

DEFAULT_SIZE = 100


def send_monitor_sample(
    *, actor: User, monitor: Monitor, size: int = DEFAULT_SIZE, reviewers: int = 1
) -> SentToReview:
    """Every answer that the present check has passed or failed has the same chance."""
    require(actor, Ability.STAFF)
    check = monitor.present_check()
    if not check.rubric:
        raise Refusal(_("Assertions are facts, so their rate needs no correction."), code="no_judge")
    is_negative_by_id = dict(check.scores().given().values_list("pk", "is_negative"))
    if len(is_negative_by_id) < MIN_LABELS:
        detail = _("A corrected rate needs %(needed)d labels, and only %(count)d answers have a verdict.")
        raise Conflict(
            detail % {"needed": MIN_LABELS, "count": len(is_negative_by_id)}, code="nothing_to_review"
        )
    drawn_ids = random.sample(list(is_negative_by_id), min(size, len(is_negative_by_id)))
    candidates = []
    verdicts = {}
    for score in Score.objects.filter(pk__in=drawn_ids):
        with suppress(NotFound):
            answer = FinalAnswer.of_score(score)
            candidates.append(_candidate(check, answer))
            verdicts[answer.turn.span] = not score.is_negative
    note_copies(list(verdicts))

    filters = {"app": monitor.app, "environment": monitor.environment, "score": check.score_name}
    with transaction.atomic():
        drawn = RandomSample.objects.create(user=actor, filters=filters, population=len(is_negative_by_id))
        MonitorSample.objects.create(
            monitor_check=check,
            random_sample=drawn,
            judge_passed=list(is_negative_by_id.values()).count(False),
            verdicts={str(span_id): passed for span_id, passed in verdicts.items()},
        )
    with for_the_record():
        board_name = _("Monitor %(name)s") % {"name": check.score_name}
    batch = ReviewBatch(
        source_kind=SAMPLE_SOURCE,
        source_id=drawn.pk,
        board=DefaultBoard(key=check.board_key, name=board_name),
        candidates=candidates,
        rubric=check.score_name,
        refuse_if_erased=partial(refuse_if_deleted, list(verdicts)),
    )
    try:
        return send_batch(actor=actor, batch=batch, reviewers=reviewers)
    except Refusal:
        drawn.delete()
        raise


def _candidate(check: MonitorCheck, answer: FinalAnswer) -> ReviewCandidate:
    return turn_candidate(
        answer.turn,
        answer.judge_input(),
        app=check.monitor.app,
        rubric=check.score_name,
        criteria=[Criterion(check.monitor.name, check.rubric)],
    )
