"""Looks after the scores that came before their spans. They show as soon as the spans are stored."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from evalplatform.core.db.bulk_sql import delete_rows, update_rows
from evalplatform.scoring.models import Score
from evalplatform.scoring.scales import classify
from trajectories.deployments import PRODUCTION
from trajectories.scores.recording import lock_scores
from trajectories.scores.selectors import is_about, trajectories_named_by, with_trajectory_id
from trajectories.scores.watchers import announce_scores

LONGEST_WAIT = timedelta(days=7)
AT_ONCE = 500


def tend_waiting_scores() -> None:
    """This is a periodic task."""
    waiting = with_trajectory_id(Score.objects.filter(waits_until__isnull=False).order_by())
    arrived = waiting.filter(trajectory_id__isnull=False)
    if ids := list(arrived.values_list("pk", flat=True)[:AT_ONCE]):
        with transaction.atomic():
            lock_scores()
            _settle(list(arrived.filter(pk__in=ids)))
    expired = waiting.filter(trajectory_id__isnull=True, waits_until__lt=timezone.now())
    if ids := list(expired.values_list("pk", flat=True)[:AT_ONCE]):
        with transaction.atomic():
            delete_rows(Score, ids)


def _settle(scores: list[Score]) -> None:
    """Gives each score its subject's app and environment, so that it is read on that app's scale."""
    # Until now a score may have counted for several conversations, which are all told.
    announce_scores(scores)
    settled = []
    for score, named in zip(scores, trajectories_named_by(scores), strict=True):
        subjects = [trajectory for trajectory in named if is_about(score, trajectory)]
        if subjects:
            # Of several conversations with one id, production's is meant, and else the first to arrive.
            first = min(subjects, key=lambda subject: (subject.environment != PRODUCTION, subject.pk))
            score.app = first.app
            score.environment = first.environment
            settled.append(score)
    changed = classify(settled)
    rows = [(score.app, score.environment, score.is_negative, None, score.pk) for score in settled]
    update_rows(Score, ["app", "environment", "is_negative", "waits_until"], rows)
    announce_scores(changed)
