"""Finds the turn that a score is about."""

from collections.abc import Collection

from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.scoring.models import Score
from trajectories.models import StoredSpan, Trace, Trajectory


def turn_numbers(trajectory: Trajectory, scores: Collection[Score]) -> dict[int, int]:
    """Returns a turn's number by score id. The trajectory must have been refreshed.

    A score of a model call, a tool or a retrieval is about that turn. A score of a trace, or of another span,
    is about the trace's last turn, which gave the answer. A score of the conversation has no turn.
    """
    traces = Trace.objects.filter(trajectory=trajectory)
    trace_pks = dict(rows_among(traces, "hex_id", {score.trace_id for score in scores}, "hex_id", "pk"))
    if not trace_pks:
        return {}
    span_pks = {}
    span_ids = {score.span_id for score in scores if score.span_id}
    for trace, hex_id, pk in rows_among(
        StoredSpan.objects.all(), "hex_id", span_ids, "trace", "hex_id", "pk"
    ):
        span_pks[trace, hex_id] = pk
    turn_of_span = {}
    last_turn_of_trace = {}
    scored_traces = set(trace_pks.values())
    for turn in trajectory.outline.turns:
        if turn.trace in scored_traces:
            last_turn_of_trace[turn.trace] = turn.number
            turn_of_span.update(dict.fromkeys(turn.span_ids, turn.number))
    numbers = {}
    for score in scores:
        trace = trace_pks.get(score.trace_id, 0)
        span = span_pks.get((trace, score.span_id), 0)
        if number := turn_of_span.get(span) or last_turn_of_trace.get(trace):
            numbers[score.pk] = number
    return numbers
