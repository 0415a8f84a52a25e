"""Reads changed trajectories, and works out their new rows and failures. It writes nothing."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.core.db.connections import DATABASE_AWAY
from evalplatform.scoring.models import Score
from evalplatform.usage.counts import TOKEN_FIELDS
from monitoring.counting.failures import FailureReader, TurnFailure
from monitoring.counting.scores import SCORE_FIELDS, failures_of_scores, verdicts_of
from monitoring.counting.totals import TurnTotals, traits_of
from monitoring.grouping.causes import Cause
from monitoring.models import Checkpoint, CountedConversation, Occurrence
from trajectories.assembly.outline import Turn
from trajectories.costs import TracePrices
from trajectories.models import Trace, Trajectory, TurnChange
from trajectories.scores.selectors import scores_by_trajectory
from trajectories.storage.summarising import FIRST_REAL_NS

logger = logging.getLogger(__name__)

# The totals are kept after every so many turns, so a new turn has no more than these read with it.
CHECKPOINT_TURNS = 25
# One round reads about this many turns. A longer conversation takes several rounds.
MAX_TURNS = 2000


@dataclass(frozen=True)
class Sighting:
    """This is an occurrence that has no problem yet."""

    cause: Cause
    turn: int
    span_id: int
    score_id: int | None
    at: datetime
    has_clock: bool
    """An imported transcript has no times, so `at` is only when it arrived."""
    traits: dict[str, str]


@dataclass
class Recount:
    """This is all that is to be stored for one trajectory."""

    trajectory_id: int
    old: CountedConversation | None
    new: CountedConversation | None = None
    """It is None if the trajectory is gone, or has no model call."""
    kept_turns: int = 0
    """So many turns at the start were not read again, and what is stored for them stays."""
    is_whole: bool = True
    """If this is false, turns after `new.calls` are left to the next round, and so are the scores."""
    checkpoints: list[dict[str, Any]] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    kept_scores: set[int] = field(default_factory=set)
    """These negative scores are about turns that were not read again, so their occurrences stay."""

    @property
    def outdates_checkpoints(self) -> bool:
        return self.old is not None and self.old.calls >= self.kept_turns + CHECKPOINT_TURNS


@dataclass
class TurnsToCount:
    trajectory: Trajectory
    recount: Recount
    totals: TurnTotals
    turns: list[Turn]


def recount_trajectories(
    first_changed: Mapping[int, int], prices: TracePrices, last_change_id: int
) -> list[Recount]:
    """Takes each trajectory's first changed turn. Those that the result leaves out must be tried again."""
    old_rows = CountedConversation.objects.in_bulk(list(first_changed))
    trajectories = Trajectory.objects.filter(turn_count__gt=0).defer("summary").in_bulk(list(first_changed))
    recounts = []

    @contextmanager
    def apart_from_others(recount: Recount) -> Iterator[None]:
        """Keeps one conversation that cannot be read from stopping the count of all others."""
        try:
            yield
        except DATABASE_AWAY:
            raise
        except Exception:
            # If it was deleted or assembled again meanwhile, the next round will see how it is now.
            pk = recount.trajectory_id
            if not TurnChange.objects.filter(trajectory_id=pk, pk__gt=last_change_id).exists():
                logger.exception("Trajectory %d cannot be counted, and is left out", pk)
                recounts.append(Recount(pk, recount.old))

    pending = []
    turn_count = 0
    for pk, from_turn in first_changed.items():
        recount = Recount(pk, old_rows.get(pk))
        if pk not in trajectories:
            recounts.append(recount)
        elif turn_count < MAX_TURNS:
            with apart_from_others(recount):
                pending.append(_load_turns(trajectories[pk], recount, from_turn))
                turn_count += len(pending[-1].turns)
    if pending:
        counter = TurnCounter(pending, prices)
        for to_count in pending:
            with apart_from_others(to_count.recount):
                counter.count(to_count)
                recounts.append(to_count.recount)
    return recounts


def _load_turns(trajectory: Trajectory, recount: Recount, from_turn: int) -> TurnsToCount:
    """Loads the turns after the last checkpoint that still holds."""
    totals = TurnTotals()
    old = recount.old
    # In another app, or no longer from a file, every occurrence is another one.
    if old and _origin_of(old) == _origin_of(trajectory):
        unchanged_turns = min(from_turn - 1, old.calls, trajectory.turn_count)
        if unchanged_turns >= CHECKPOINT_TURNS:
            turn_count = unchanged_turns - unchanged_turns % CHECKPOINT_TURNS
            checkpoint = Checkpoint.objects.filter(trajectory_id=trajectory.pk, turn_count=turn_count).first()
            if checkpoint:
                totals = TurnTotals(**checkpoint.totals)
    recount.kept_turns = totals.calls
    end = totals.calls + MAX_TURNS
    recount.is_whole = end >= trajectory.turn_count
    return TurnsToCount(trajectory, recount, totals, list(trajectory.outline.turns[totals.calls : end]))


def _origin_of(row: CountedConversation | Trajectory) -> tuple[str, str, bool]:
    return row.app, row.environment, row.is_imported


class TurnCounter:
    """Counts some conversations. What they need from the database is loaded for all of them at once."""

    def __init__(self, pending: list[TurnsToCount], prices: TracePrices) -> None:
        turns = list(chain.from_iterable(to_count.turns for to_count in pending))
        self._prices = prices
        self._failures = FailureReader(turns)
        self._releases: dict[int, str] = {}
        self._load_releases(turns)
        ids = [to_count.trajectory.pk for to_count in pending]
        self._scores = scores_by_trajectory(ids, Score.objects.given().only(*SCORE_FIELDS))

    def _load_releases(self, turns: list[Turn]) -> None:
        unknown = {turn.trace for turn in turns} - self._releases.keys()
        self._releases.update(rows_among(Trace.objects.all(), "pk", unknown, "pk", "release"))

    def count(self, to_count: TurnsToCount) -> None:
        trajectory = to_count.trajectory
        recount = to_count.recount
        totals = to_count.totals
        failures = []
        for turn in to_count.turns:
            totals.add_turn(turn, self._releases.get(turn.trace, ""))
            if totals.calls % CHECKPOINT_TURNS == 0:
                recount.checkpoints.append(asdict(totals))
            if turn.marks:
                failures += self._failures.failures_of(turn, trajectory.outline.turns)
        # This is what the trajectory's own page shows. A long one keeps it for each of its segments.
        spent = self._prices.total(trajectory.outline)
        tokens = {name: getattr(spent.usage, name) for name in TOKEN_FIELDS}

        scores = self._scores.get(trajectory.pk, [])
        if recount.is_whole:
            failures += self._failures_of_scores(trajectory, recount, scores)
        recount.sightings = [self._sighting(failure, trajectory) for failure in failures]
        recount.new = CountedConversation(
            id=trajectory.pk,
            app=trajectory.app,
            environment=trajectory.environment,
            started_at=trajectory.started_at,
            ended_at=trajectory.ended_at,
            is_imported=trajectory.is_imported,
            fee=spent.usage.fee,
            unknown_cost_calls=spent.unknown_cost_calls,
            tokens={name: count for name, count in tokens.items() if count is not None},
            scores=verdicts_of(scores),
            **vars(totals),
        )

    def _failures_of_scores(
        self, trajectory: Trajectory, recount: Recount, scores: list[Score]
    ) -> list[TurnFailure]:
        negative = [score for score in scores if score.is_negative]
        if negative and recount.kept_turns:
            placed = Occurrence.objects.filter(trajectory_id=trajectory.pk, turn__lt=recount.kept_turns)
            placed_ids = set(placed.exclude(score_id=None).values_list("score_id", flat=True))
            recount.kept_scores = {score.pk for score in negative if score.pk in placed_ids}
            negative = [score for score in negative if score.pk not in placed_ids]
        failures = failures_of_scores(negative, trajectory.outline.turns)
        self._load_releases([failure.turn for failure in failures])
        return failures

    def _sighting(self, failure: TurnFailure, trajectory: Trajectory) -> Sighting:
        turn = failure.turn
        has_clock = turn.start_ns > FIRST_REAL_NS
        return Sighting(
            cause=failure.cause,
            turn=turn.number,
            span_id=turn.span,
            score_id=failure.score_id,
            at=datetime.fromtimestamp(turn.start_ns / 1e9, UTC) if has_clock else trajectory.ended_at,
            has_clock=has_clock,
            traits=traits_of(turn, self._releases.get(turn.trace, "")),
        )
