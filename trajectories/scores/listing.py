"""Gives the list of trajectories its filter by score and its column of scores."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from evalplatform.core.api.responses import as_json
from evalplatform.scoring.models import Score
from trajectories.models import Trajectory
from trajectories.scores.selectors import scores_by_trajectory, with_trajectory_id

NEGATIVE = "negative"
POSITIVE = "positive"
MAX_NAMES_IN_A_ROW = 3


@dataclass
class ScoreSummary:
    """This sums up one conversation's scores of one name. The value is the latest, or the latest negative."""

    name: str
    value: Any
    is_negative: bool | None
    count: int


def by_score(rows: QuerySet[Trajectory], field: str, wanted: str) -> QuerySet[Trajectory]:
    """`wanted` is `negative`, a name, or a name with a colon and then `negative`, `positive` or a value."""
    scores = Score.objects.given().order_by().filter(score_condition(wanted))
    # The query starts from the scores. From the trajectories, SQLite would search all the scores for each.
    return rows.filter(pk__in=with_trajectory_id(scores).values("trajectory_id"))


def score_condition(wanted: str) -> Q:
    if wanted == NEGATIVE:
        # The condition on the name lets the index pass over the scores of runs.
        return Q(name__gt="", is_negative=True)
    name, colon, value = wanted.rpartition(":")
    if not colon or Score.objects.filter(name=wanted).exists():
        return Q(name=wanted)
    if value in (NEGATIVE, POSITIVE):
        return Q(name=name) & (Q(is_negative=value == NEGATIVE) | Q(text=value))
    matches = Q(value_type=Score.ValueType.TEXT, text=value)
    if (number := _as_number(value)) is not None:
        matches |= Q(value=number)
    return Q(name=name) & matches


def _as_number(text: str) -> float | None:
    if text in ("true", "false"):
        return float(text == "true")
    try:
        return float(text)
    except ValueError:
        return None


def score_names(limit: int = 200) -> list[str]:
    """Returns the names that the list can be filtered by."""
    names = Score.objects.filter(name__gt="").order_by("name").values_list("name", flat=True)
    return list(names.distinct()[:limit])


def summaries_for_list(trajectory_ids: Collection[int]) -> dict[int, Any]:
    """Returns the JSON of each trajectory's `ScoreSummary`s, the negative first."""
    among = Score.objects.given().defer("reason", "output", "raw_output", "reasoning", "criteria", "charges")
    found = scores_by_trajectory(trajectory_ids, among)
    return {pk: as_json(_summaries(found.get(pk, []))) for pk in trajectory_ids}


def _summaries(scores: list[Score]) -> list[ScoreSummary]:
    by_name: dict[str, ScoreSummary] = {}
    for score in scores:
        summary = by_name.setdefault(score.name, ScoreSummary(score.name, None, None, count=0))
        summary.count += 1
        if score.is_negative or not summary.is_negative:
            summary.value = score.typed_value
            summary.is_negative = score.is_negative
    ordered = sorted(by_name.values(), key=lambda summary: (not summary.is_negative, summary.name))
    return ordered[:MAX_NAMES_IN_A_ROW]
