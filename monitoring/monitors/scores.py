"""Works out and stores a check's scores. An assertion's is final at once, and a judge's is queued."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evalplatform.core.db.bulk_sql import chunks, rows_among
from evalplatform.core.db.connections import DATABASE_AWAY
from evalplatform.gateway.selectors import registered_model
from evalplatform.jobs import lanes
from evalplatform.jobs.models import Status
from evalplatform.scoring import assertions
from evalplatform.scoring.judging.sentences import sentence_rubric
from evalplatform.scoring.models import SPAN, Score
from evalplatform.scoring.tasks import background_resource
from monitoring.models import MONITOR_ORIGIN, Monitor, MonitorCheck
from monitoring.monitors.answers import FinalAnswer
from monitoring.monitors.final_answers import SortedTurns, SpanKey, sort_turns
from trajectories.costs import TracePrices
from trajectories.models import ERASED, Trace, Trajectory
from trajectories.scores.watchers import announce_scores
from trajectories.selectors.reader import TrajectoryReader

logger = logging.getLogger(__name__)

TURNS_AT_ONCE = 100
# A new turn can change what the few before it are, as when an answer turns out to have been a draft.
TURNS_LOOKED_BACK = 20


@dataclass
class Findings:
    """This is what one look at a part of a conversation has to store."""

    trajectory_id: int
    scores: list[Score] = field(default_factory=list)
    not_final: list[SpanKey] = field(default_factory=list)
    next_turn: int | None = None
    """The turns from this one on have not been looked at."""
    first_waiting: int | None = None


class Checker:
    """Applies one check to conversations. It serves one round, or one request."""

    def __init__(self, check: MonitorCheck, *, asks_again: bool = False) -> None:
        """With `asks_again`, an answer on which the judge failed or could not be read counts as unchecked."""
        self.check = check
        self._asks_again = asks_again
        self._rubric = sentence_rubric(check.rubric)
        self._prices = TracePrices()
        judge = registered_model(check.judge) if check.judge else None
        self.provider_id = judge.provider_id if judge else 0

    def examine(
        self, trajectory: Trajectory, from_turn: int, deadline: float, last_old_span_id: int = 0
    ) -> Findings:
        """Reads some turns. A conversation that cannot be read must not hold up the others."""
        try:
            findings = self._examine(trajectory, from_turn, deadline, last_old_span_id)
        except DATABASE_AWAY:
            raise
        except Exception:
            if _is_unchanged(trajectory):
                logger.exception("Monitor %d cannot read trajectory %d", self.check.monitor_id, trajectory.pk)
            findings = Findings(trajectory.pk)
        # Spans that were stored meanwhile may have made a trace look whole before its last turn was known.
        if not _is_unchanged(trajectory):
            return Findings(trajectory.pk, first_waiting=from_turn)
        return findings

    def _examine(
        self, trajectory: Trajectory, from_turn: int, deadline: float, last_old_span_id: int
    ) -> Findings:
        reader = TrajectoryReader(trajectory)
        last = from_turn + TURNS_AT_ONCE - 1
        turns = sort_turns(reader, max(from_turn - TURNS_LOOKED_BACK, 1), last)
        findings = Findings(trajectory.pk, not_final=turns.not_final, first_waiting=turns.first_waiting)
        if last < trajectory.turn_count:
            findings.next_turn = last + 1
        for key, answer in self.unchecked_answers(reader, turns):
            if answer.turn.span <= last_old_span_id:
                continue
            if findings.scores and time.monotonic() > deadline:
                findings.next_turn = answer.turn.number
                break
            findings.scores.append(self.new_score(key, answer))
        return findings

    def unchecked_answers(
        self, reader: TrajectoryReader, turns: SortedTurns
    ) -> Iterator[tuple[SpanKey, FinalAnswer]]:
        checked = self._checked_among(list(turns.final))
        for key, answer in self.answers(reader, turns):
            if key not in checked:
                yield key, answer

    def answers(self, reader: TrajectoryReader, turns: SortedTurns) -> Iterator[tuple[SpanKey, FinalAnswer]]:
        """Yields the final answers to which the check applies, in order."""
        for key, turn in sorted(turns.final.items(), key=lambda entry: entry[1].number):
            answer = FinalAnswer(reader, turn)
            if answer.falls_under(self._rubric):
                yield key, answer

    def new_score(self, key: SpanKey, answer: FinalAnswer) -> Score:
        monitor = self.check.monitor
        score = Score(
            subject_kind=SPAN,
            trace_id=key.trace_id,
            span_id=key.span_id,
            app=monitor.app,
            environment=monitor.environment,
            origin_kind=MONITOR_ORIGIN,
            origin_id=monitor.pk,
            source=Score.Source.MONITOR,
            user_id=monitor.user_id,
            name=self.check.score_name,
            value_type=Score.ValueType.BOOLEAN,
        )
        if self.check.rubric:
            score.model_code = self.check.judge
            score.provider_model = self.check.provider_model
            score.lane = lanes.BULK
            score.resource = background_resource(self.provider_id)
        else:
            self._apply_assertions(score, answer)
        return score

    def _apply_assertions(self, score: Score, answer: FinalAnswer) -> None:
        """One failed assertion fails the answer. Otherwise one that cannot be decided leaves it unscored."""
        observed = answer.observed(self._prices)
        results = [assertions.check(assertion, observed) for assertion in self.check.assertions]
        failed = [result for result in results if result.passed is False]
        undecided = [result for result in results if result.passed is None]
        score.status = Status.DONE
        score.due_at = None
        score.reason = "\n".join(result.detail for result in failed or undecided)
        if failed or not undecided:
            score.set_value(not failed)
            score.is_negative = bool(failed)

    def _stored_among(self, keys: Sequence[SpanKey]) -> dict[SpanKey, Score]:
        """The query names only the traces, so that it does not go through all the monitor's scores."""
        wanted = set(keys)
        columns = [
            "trace_id",
            "span_id",
            "subject_kind",
            "origin_kind",
            "origin_id",
            "name",
            "status",
            "value",
        ]
        own = (SPAN, MONITOR_ORIGIN, self.check.monitor_id, self.check.score_name)
        stored = {}
        for trace_ids in chunks({key.trace_id for key in keys}):
            for score in Score.objects.order_by().filter(trace_id__in=trace_ids).only(*columns):
                key = SpanKey(score.trace_id, score.span_id)
                if (
                    key in wanted
                    and (score.subject_kind, score.origin_kind, score.origin_id, score.name) == own
                ):
                    stored[key] = score
        return stored

    def _checked_among(self, keys: Sequence[SpanKey]) -> set[SpanKey]:
        stored = self._stored_among(keys)
        return {key for key, score in stored.items() if not self._is_to_ask_again(score)}

    def _is_to_ask_again(self, score: Score) -> bool:
        if score.status == Status.CANCELLED:
            # It was withdrawn while the turn seemed not to be a final answer.
            return True
        has_no_verdict = score.status in (Status.DONE, Status.ERROR) and score.value is None
        return self._asks_again and bool(self.check.rubric) and has_no_verdict

    def lock(self) -> Monitor | None:
        """Locks the monitor, and returns it unless it has been deleted or given another check."""
        monitor = Monitor.objects.filter(pk=self.check.monitor_id).select_for_update(no_key=True).first()
        if monitor and monitor.present_check() == self.check:
            return monitor
        return None

    def store(self, all_findings: Sequence[Findings]) -> list[Score]:
        """Returns the scores that were new. Call it under `lock`, so that each answer gets only one."""
        scores = of_living_traces([score for findings in all_findings for score in findings.scores])
        not_final = [key for findings in all_findings for key in findings.not_final]
        by_key = {SpanKey(score.trace_id, score.span_id): score for score in scores}
        stored = self._stored_among([*by_key, *not_final])
        new = []
        for key, score in by_key.items():
            if key in stored and self._is_to_ask_again(stored[key]):
                stored.pop(key).delete()
            if key not in stored:
                new.append(score)
        Score.objects.bulk_create(new)

        mistaken = [
            stored[key] for key in not_final if key in stored and stored[key].status != Status.CANCELLED
        ]
        if mistaken:
            withdrawn = Score.objects.filter(pk__in=[score.pk for score in mistaken])
            withdrawn.cancel()
            withdrawn.update(status=Status.CANCELLED)
        announce_scores([*mistaken, *(score for score in new if score.status == Status.DONE)])
        if new and self.check.rubric:
            lanes.wake(lanes.BULK)
        return new


def _is_unchanged(trajectory: Trajectory) -> bool:
    return Trajectory.objects.filter(pk=trajectory.pk, version=trajectory.version, is_stale=False).exists()


def of_living_traces(scores: list[Score]) -> list[Score]:
    """Leaves out the scores of conversations that have been deleted since they were read."""
    living = Trace.objects.exclude(trajectory__key__startswith=ERASED)
    trace_ids = {score.trace_id for score in scores}
    kept = {hex_id for (hex_id,) in rows_among(living, "hex_id", trace_ids, "hex_id")}
    return [score for score in scores if score.trace_id in kept]
