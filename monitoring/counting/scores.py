"""Works out what a conversation's scores add to its row, and which turn each negative one is about."""

from collections.abc import Iterator, Sequence

from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.scoring.models import Score
from monitoring.counting.failures import TurnFailure
from monitoring.grouping import causes
from monitoring.grouping.causes import Cause
from trajectories.assembly.outline import Turn
from trajectories.models import StoredSpan, Trace

TURNS_AT_ONCE = 100
# These are all the fields of a score that counting reads, with those that join it to its trajectory.
SCORE_FIELDS = ["name", "source", "text", "is_negative", "created_at"]
SCORE_FIELDS += ["trace_id", "span_id", "external_id", "app", "environment", "token_app"]


def verdicts_of(scores: Sequence[Score]) -> dict[str, bool | None]:
    """Returns the `scores` of a `CountedConversation`. A negative score outweighs others of its name."""
    verdicts: dict[str, bool | None] = {}
    for score in scores:
        so_far = verdicts.get(score.name)
        if so_far is None or score.is_negative:
            verdicts[score.name] = score.is_negative
    return verdicts


def failures_of_scores(negative: Sequence[Score], turns: Sequence[Turn]) -> list[TurnFailure]:
    """Gives each score its span's turn, or its trace's last, or else the last before it was given."""
    trace_ids = {score.trace_id for score in negative if score.trace_id}
    trace_pks = dict(rows_among(Trace.objects.all(), "hex_id", trace_ids, "hex_id", "pk"))
    span_ids = {score.span_id for score in negative if score.span_id}
    spans = rows_among(StoredSpan.objects.all(), "hex_id", span_ids, "trace", "hex_id", "pk")
    span_pks = {(trace, hex_id): pk for trace, hex_id, pk in spans}
    failures = []
    for score in negative:
        trace = trace_pks.get(score.trace_id)
        turn = None
        if trace:
            turn = _turn_in_trace(turns, trace, span_pks.get((trace, score.span_id)))
        failures.append(TurnFailure(_cause_of(score), turn or _turn_before(turns, score), score.pk))
    return failures


def _cause_of(score: Score) -> Cause:
    if score.source == Score.Source.MONITOR:
        return Cause("monitor", score.name)
    return causes.negative_feedback(score.name, score.text)


def _turn_in_trace(turns: Sequence[Turn], trace: int, span: int | None) -> Turn | None:
    last_of_trace = None
    for turn in _latest_first(turns):
        if turn.trace != trace:
            continue
        if span is None or span in turn.span_ids:
            return turn
        last_of_trace = last_of_trace or turn
    return last_of_trace


def _turn_before(turns: Sequence[Turn], score: Score) -> Turn:
    given_ns = score.created_at.timestamp() * 10**9
    for turn in _latest_first(turns):
        if turn.start_ns <= given_ns:
            return turn
    return turns[0]


def _latest_first(turns: Sequence[Turn]) -> Iterator[Turn]:
    """A score is mostly about a late turn, so a long conversation is loaded in parts from its end."""
    for end in range(len(turns), 0, -TURNS_AT_ONCE):
        yield from reversed(turns[max(end - TURNS_AT_ONCE, 0) : end])
