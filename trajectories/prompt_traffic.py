"""Tells how one version of a prompt has fared, by the traces that name it."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean

from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.core.percentiles import nearest_rank
from evalplatform.core.rounding import round_half_up
from trajectories.assembly.outline import Turn
from trajectories.deployments import PRODUCTION
from trajectories.models import Facet, Mark, StoredSpan, Trajectory
from trajectories.storage.refreshing import refresh_for_reader
from trajectories.storage.summaries import stored_tokens
from trajectories.storage.summarising import prompt_facet

MAX_TRAJECTORIES = 2000
MAX_TURNS_OF_ONE = 2000


@dataclass(frozen=True)
class Traffic:
    calls: int
    marked_calls: int
    marks: dict[str, int]
    median_ms: int | None
    p95_ms: int | None
    mean_input_tokens: float | None
    mean_output_tokens: float | None
    is_sample: bool


def traffic_of(name: str, version: int, since: datetime, environment: str = PRODUCTION) -> Traffic:
    """Sums up the calls that have used this version since a time, in an environment's latest trajectories."""
    refresh_for_reader()
    facets = Facet.objects.filter(kind="prompt_version", value=prompt_facet(name, str(version)))
    trajectories = Trajectory.objects.filter(
        pk__in=facets.values("trajectory"), environment=environment, ended_at__gte=since
    )
    latest = list(
        trajectories.order_by("-ended_at").only("started_at", "turn_count", "has_segments", "packed_outline")[
            :MAX_TRAJECTORIES
        ]
    )
    turns = _turns_since(latest, [name, str(version)], since)
    mark_counts: Counter[str] = Counter()
    for turn in turns:
        mark_counts.update(turn.marks)
    durations = sorted(turn.duration_ms for turn in turns if turn.duration_ms is not None)
    tokens = [stored_tokens(turn.tokens) for turn in turns]
    return Traffic(
        calls=len(turns),
        marked_calls=len([turn for turn in turns if turn.marks]),
        marks={mark: mark_counts[mark] for mark in Mark.values},
        median_ms=nearest_rank(durations, 0.5),
        p95_ms=nearest_rank(durations, 0.95),
        mean_input_tokens=_mean([counts.input_tokens for counts in tokens]),
        mean_output_tokens=_mean([counts.output_tokens for counts in tokens]),
        is_sample=len(latest) == MAX_TRAJECTORIES
        or any(each.turn_count > MAX_TURNS_OF_ONE for each in latest),
    )


def _turns_since(trajectories: list[Trajectory], prompt: list[str], since: datetime) -> list[Turn]:
    """Returns the turns that used this prompt, given as a name and a version, since a time."""
    turns = []
    # A conversation that was under way at that time has earlier turns, which only their spans can tell.
    spans_to_check: set[int] = set()
    for trajectory in trajectories:
        with_prompt = [turn for turn in trajectory.outline.turns[-MAX_TURNS_OF_ONE:] if turn.prompt == prompt]
        turns += with_prompt
        if trajectory.started_at < since:
            spans_to_check.update(turn.span for turn in with_prompt)
    since_ns = since.timestamp() * 10**9
    too_early = set()
    for pk, start_ns in rows_among(StoredSpan.objects.all(), "id", spans_to_check, "pk", "start_ns"):
        if start_ns < since_ns:
            too_early.add(pk)
    return [turn for turn in turns if turn.span not in too_early]


def _mean(counts: list[int | None]) -> float | None:
    known = [count for count in counts if count is not None]
    return round_half_up(fmean(known), 1) if known else None
