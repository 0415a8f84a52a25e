"""Picks conversations at random, and of each the turn that a filter is about."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from django.db.models import QuerySet

from evalplatform.scoring.models import Score
from trajectories.api.filters import filtered_trajectories
from trajectories.assembly.outline import Turn
from trajectories.models import Trajectory
from trajectories.scores.listing import score_condition
from trajectories.scores.selectors import scores_of
from trajectories.scores.turns import turn_numbers
from trajectories.selectors.reader import TrajectoryReader
from trajectories.storage.refreshing import refresh_stale

Filters = Mapping[str, str]


@dataclass(frozen=True)
class DrawnTurn:
    reader: TrajectoryReader
    turn: Turn


def population_of(filters: Filters) -> QuerySet[Trajectory]:
    """Returns the conversations that the list shows for these filters, if they have a turn."""
    refresh_stale()
    return filtered_trajectories(filters).filter(turn_count__gt=0)


def draw(population: QuerySet[Trajectory], size: int) -> list[int]:
    """Gives every conversation the same chance. The database draws the ids, and no row is loaded."""
    return list(population.order_by("?").values_list("pk", flat=True)[:size])


def turns_of(trajectory_ids: list[int], filters: Filters, *, default_to_first: bool) -> Iterator[DrawnTurn]:
    """Yields the turn with the score or the mark that was filtered by, or else the last answer.

    With `default_to_first` it is the first turn instead, whose question makes sense without a history.
    """
    for pk in trajectory_ids:
        # A conversation may have been deleted since it was drawn.
        for trajectory in Trajectory.objects.filter(pk=pk, turn_count__gt=0):
            reader = TrajectoryReader(trajectory)
            turn = _scored_turn(reader, filters.get("score")) or _marked_turn(reader, filters.get("mark"))
            if turn is None:
                turn = reader.turn(1) if default_to_first else _last_answer(reader)
            yield DrawnTurn(reader, turn)


def _scored_turn(reader: TrajectoryReader, wanted: str | None) -> Turn | None:
    if not wanted:
        return None
    scores = list(scores_of(reader.trajectory.pk, Score.objects.given().filter(score_condition(wanted))))
    numbers = turn_numbers(reader.trajectory, scores).values()
    return reader.turn(max(numbers)) if numbers else None


def _marked_turn(reader: TrajectoryReader, mark: str | None) -> Turn | None:
    for counted in reader.trajectory.summary["marks"]:
        if counted["mark"] == mark:
            return reader.turn(counted["first_turn"])
    return None


def _last_answer(reader: TrajectoryReader) -> Turn:
    last_number = len(reader.turns)
    for number in range(last_number, 0, -1):
        reply = reader.output(reader.turn(number))
        if reply and reply.text:
            return reader.turn(number)
    return reader.turn(last_number)
