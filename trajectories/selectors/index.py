"""Describes a whole trajectory by the index of its turns, which loads no message."""

from dataclasses import dataclass
from datetime import datetime

from django.utils.translation import gettext_lazy as _

from evalplatform.core.api.responses import described, omitted_when_none
from evalplatform.usage.totals import Usage
from trajectories.assembly.outline import Turn
from trajectories.costs import TracePrices
from trajectories.models import Trajectory
from trajectories.selectors.capture_advice import capture_advice
from trajectories.storage.summaries import CAPTURE_OFF, MarkCount, MarkName, PromptUsed, TrajectorySummary

TURNS_IN_A_PART = 1000


@dataclass(kw_only=True)
class TrajectoryHead:
    """These are the fields that the list and the index have in common."""

    id: int
    external_id: str
    url: str
    app: str
    environment: str
    release: str = described(_("That of the latest trace which names one."))
    tags: list[str]
    turn_count: int
    span_count: int
    started_at: datetime
    ended_at: datetime
    duration_ms: int | None = described(_("From the start of its first span to the end of its last."))
    marks: list[MarkCount]
    models: list[str]
    prompts: list[PromptUsed]
    end_users: list[str]


@dataclass(kw_only=True)
class TurnRow:
    number: int
    marks: list[MarkName]
    tools: list[str]
    agent: str
    previous: int | None = described(_("The same agent's previous turn."))
    duration_ms: float | None


@dataclass(kw_only=True)
class TrajectoryIndex(TrajectoryHead):
    usage: Usage = described(_("The traced app's. It is not in the ledger."))
    unknown_cost_calls: int
    capture_advice: str | None
    turns: list[TurnRow]
    marked_before: int | None = omitted_when_none(_("The nearest marked turn before those that are listed."))
    marked_after: int | None = omitted_when_none(_("The nearest marked turn after those that are listed."))


def trajectory_head(trajectory: Trajectory) -> TrajectoryHead:
    summary = TrajectorySummary.from_json(trajectory.summary)
    return TrajectoryHead(
        id=trajectory.pk,
        external_id=trajectory.external_id,
        url=trajectory.get_absolute_url(),
        app=trajectory.app,
        environment=trajectory.environment,
        release=trajectory.release,
        tags=summary.tags,
        turn_count=trajectory.turn_count,
        span_count=trajectory.span_count,
        started_at=trajectory.started_at,
        ended_at=trajectory.ended_at,
        duration_ms=trajectory.duration_ms,
        marks=summary.marks,
        models=summary.models,
        prompts=summary.prompts,
        end_users=summary.end_users,
    )


def trajectory_index(trajectory: Trajectory, around: int | None = None) -> TrajectoryIndex:
    """Lists every turn, or only the part that has the turn `around`, where 0 is the first marked turn."""
    outline = trajectory.outline
    start = 0
    stop = len(outline.turns)
    if around is not None and stop > TURNS_IN_A_PART:
        number = min(around or outline.marked_after(0) or 1, stop)
        start = (number - 1) // TURNS_IN_A_PART * TURNS_IN_A_PART
        stop = min(start + TURNS_IN_A_PART, stop)
    turns = outline.turns[start:stop]
    total = TracePrices().total(outline)
    uncaptured = [turn for turn in turns if turn.gap == CAPTURE_OFF]
    return TrajectoryIndex(
        **vars(trajectory_head(trajectory)),
        usage=total.usage,
        unknown_cost_calls=total.unknown_cost_calls,
        capture_advice=capture_advice(uncaptured[0]) if uncaptured else None,
        turns=[turn_row(turn) for turn in turns],
        marked_before=outline.marked_before(start + 1) if start else None,
        marked_after=outline.marked_after(stop) if stop < len(outline.turns) else None,
    )


def turn_row(turn: Turn) -> TurnRow:
    return TurnRow(
        number=turn.number,
        marks=turn.marks,
        tools=[tool_use.name for tool_use in turn.tool_uses],
        agent=turn.agent,
        previous=turn.previous,
        duration_ms=turn.duration_ms,
    )
