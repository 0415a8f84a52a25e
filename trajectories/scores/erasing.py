"""Deletes scores with their conversation."""

from collections.abc import Collection
from itertools import chain

from evalplatform.core.db.bulk_sql import delete_rows, rows_among
from evalplatform.scoring.models import Score
from trajectories.models import Trace, Trajectory
from trajectories.scores.selectors import trajectory_ids_of


def delete_scores(trajectory_ids: Collection[int]) -> None:
    """Deletes every score of these trajectories, whatever its state. Call it before their traces go."""
    scores = Score.objects.order_by()
    hex_ids = Trace.objects.filter(trajectory__in=trajectory_ids).values("hex_id")
    of_traces = list(scores.filter(trace_id__in=hex_ids).values_list("pk", flat=True))
    named = rows_among(Trajectory.objects.exclude(external_id=""), "pk", trajectory_ids, "external_id")
    namesakes = list(scores.filter(external_id__in=list(chain(*named))))
    of_conversations = []
    for score, subject_ids in zip(namesakes, trajectory_ids_of(namesakes), strict=True):
        # A score that has lost its subject was about traces that have since moved to another app.
        is_lost = not subject_ids and score.waits_until is None
        if is_lost or not set(subject_ids).isdisjoint(trajectory_ids):
            of_conversations.append(score.pk)
    delete_rows(Score, of_traces + of_conversations)
