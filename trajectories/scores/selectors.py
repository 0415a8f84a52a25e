"""Joins scores to the trajectories that they are about."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import BigIntegerField, Case, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.lookups import Exact

from evalplatform.core.db.bulk_sql import chunks, rows_among
from evalplatform.scoring.models import CONVERSATION, Score, ScoreQuerySet
from trajectories.models import ERASED, Trace, Trajectory


@dataclass(frozen=True)
class ScoredTrajectory:
    pk: int
    app: str
    environment: str


def scores_by_trajectory(
    trajectory_ids: Collection[int], among: QuerySet[Score] | None = None
) -> dict[int, list[Score]]:
    """Returns each trajectory's scores, oldest first, in four queries for some hundreds of trajectories.

    By default these are the scores that count. Pass `among` to choose others, such as those still queued.
    """
    scores = Score.objects.given() if among is None else among
    of_conversation = _by_external_id("pk", trajectory_ids)
    found: list[Score] = []
    # A long conversation has thousands of traces, and only those that have a score are loaded.
    for ids in chunks(trajectory_ids):
        found += scores.filter(trace_id__in=Trace.objects.filter(trajectory__in=ids).values("hex_id"))
    of_trace = _by_trace_id("hex_id", {score.trace_id for score in found})
    for chunk in chunks(of_conversation):
        found += scores.filter(external_id__in=chunk)
    by_trajectory = defaultdict(list)
    for score in sorted(found, key=lambda score: score.pk):
        for trajectory in _named_by(score, of_trace, of_conversation):
            if is_about(score, trajectory):
                by_trajectory[trajectory.pk].append(score)
    return dict(by_trajectory)


def scores_of(trajectory_id: int, among: ScoreQuerySet) -> ScoreQuerySet:
    """Returns those of the scores that are about one trajectory."""
    trajectory = Trajectory.objects.filter(pk=trajectory_id).only("external_id", "app", "environment").first()
    if trajectory is None or not trajectory.external_id:
        return among.none()
    of_traces = Q(trace_id__in=trajectory.traces.values("hex_id"), token_app__in=["", trajectory.app])
    of_conversation = Q(
        external_id=trajectory.external_id,
        app__in=["", trajectory.app],
        environment__in=["", trajectory.environment],
    )
    return among.filter(of_traces | of_conversation)


def trajectories_named_by(scores: Collection[Score]) -> list[list[ScoredTrajectory]]:
    """Returns, for each score in turn, the trajectories that have its trace id or its conversation id."""
    of_trace = _by_trace_id("hex_id", {score.trace_id for score in scores if score.trace_id})
    external_ids = {score.external_id for score in scores if score.external_id}
    of_conversation = _by_external_id("external_id", external_ids)
    return [_named_by(score, of_trace, of_conversation) for score in scores]


def trajectory_ids_of(scores: Collection[Score]) -> list[list[int]]:
    """Returns, for each score in turn, its trajectory. A score that waits for its spans has none."""
    ids = []
    for score, named in zip(scores, trajectories_named_by(scores), strict=True):
        ids.append([trajectory.pk for trajectory in named if is_about(score, trajectory)])
    return ids


def is_about(score: Score, named: ScoredTrajectory) -> bool:
    """Tells whether a trajectory that has the score's trace id or conversation id is its subject."""
    if score.trace_id:
        return score.token_app in ("", named.app)
    return score.app in ("", named.app) and score.environment in ("", named.environment)


def with_trajectory_id(scores: QuerySet[Score]) -> QuerySet[Any]:
    """Gives each score the `trajectory_id` of its subject, or null. This is `is_about` in SQL."""

    def blank_or_equal(score_field: str, own_field: str) -> Q:
        return Q(Exact(OuterRef(score_field), "")) | Q(**{own_field: OuterRef(score_field)})

    traces = Trace.objects.filter(blank_or_equal("token_app", "trajectory__app"), hex_id=OuterRef("trace_id"))
    conversations = Trajectory.objects.order_by().filter(
        blank_or_equal("app", "app"),
        blank_or_equal("environment", "environment"),
        external_id=OuterRef("external_id"),
    )
    subject = Case(
        When(subject_kind=CONVERSATION, then=Subquery(conversations.values("pk")[:1])),
        default=Subquery(traces.values("trajectory")),
        output_field=BigIntegerField(),
    )
    return scores.annotate(trajectory_id=subject)


Lookup = dict[str, list[ScoredTrajectory]]


def _named_by(score: Score, of_trace: Lookup, of_conversation: Lookup) -> list[ScoredTrajectory]:
    if score.trace_id:
        return of_trace.get(score.trace_id, [])
    return of_conversation.get(score.external_id, [])


def _by_trace_id(field: str, wanted: Iterable[int | str]) -> Lookup:
    columns = ["hex_id", "trajectory", "trajectory__app", "trajectory__environment"]
    living = Trace.objects.exclude(trajectory__key__startswith=ERASED)
    return _lookup(rows_among(living, field, wanted, *columns))


def _by_external_id(field: str, wanted: Iterable[int | str]) -> Lookup:
    columns = ["external_id", "pk", "app", "environment"]
    return _lookup(rows_among(Trajectory.objects.exclude(external_id=""), field, wanted, *columns))


def _lookup(rows: Iterable[tuple[str, int, str, str]]) -> Lookup:
    lookup = defaultdict(list)
    for key, pk, app, environment in rows:
        lookup[key].append(ScoredTrajectory(pk, app, environment))
    return lookup
