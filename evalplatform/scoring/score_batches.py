"""Lets the scores of one origin share their transactions, so that a judged run is not held up by them."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from channels.db import database_sync_to_async

from evalplatform.gateway.calling.batching import CallBatcher, EndedCall
from evalplatform.gateway.calling.results import CallResult, Observer
from evalplatform.gateway.models import LanguageModel
from evalplatform.jobs.leases import LeaseLost
from evalplatform.jobs.models import Status
from evalplatform.scoring.judging.sentences import SentenceRubric, read_sentence_verdict
from evalplatform.scoring.judging.verdicts import read_verdict
from evalplatform.scoring.models import Score
from evalplatform.scoring.subjects import JudgeTask, Report, ScoreChange, subject_kinds
from evalplatform.usage.models import Outcome

_batches: WeakValueDictionary[object, "ScoreBatch"] = WeakValueDictionary()


class ScoreBatch:
    """The scores in this process that have one origin, payer and judge. It is forgotten with the last."""

    def __init__(self, score: Score) -> None:
        self._changing = partial(subject_kinds[score.subject_kind].changing, score.origin_id)
        self.batcher = CallBatcher(store=partial(_store, self._changing))
        self._waiting: list[Score] = []
        self._starting: asyncio.Future[set[int]] | None = None

    @classmethod
    def of(cls, score: Score, judge: LanguageModel) -> "ScoreBatch":
        origin = (score.subject_kind, score.origin_kind, score.origin_id)
        caller = (score.user_id, score.lane, judge.code, judge.provider_id)
        key = (asyncio.get_running_loop(), origin, caller)
        batch = _batches.get(key)
        if batch is None:
            batch = cls(score)
            _batches[key] = batch
        return batch

    async def start(self, score: Score) -> None:
        """Marks the score as running, together with those that got their slots at the same moment."""
        self._waiting.append(score)
        if self._starting is None:
            self._starting = asyncio.ensure_future(self._start_waiting())
        # The others still need the write if this score is cancelled.
        started = await asyncio.shield(self._starting)
        if score.pk not in started:
            raise LeaseLost

    async def _start_waiting(self) -> set[int]:
        scores = self._waiting
        self._waiting = []
        self._starting = None
        return await database_sync_to_async(self._start)(scores)

    def _start(self, scores: list[Score]) -> set[int]:
        """Returns the ids of the scores that were still held."""
        with self._changing() as report:
            started = [score for score in scores if score.start_call()]
            if started:
                report(ScoreChange([score.subject_id for score in started], Status.RUNNING))
        return {score.pk for score in started}


class ScoreObserver(Observer):
    def __init__(self, score: Score, task: JudgeTask, batch: ScoreBatch) -> None:
        self._score = score
        self._task = task
        self._batch = batch

    async def started(self) -> None:
        await self._batch.start(self._score)

    def end(self, result: CallResult, report: Report) -> None:
        score = self._score
        if score.end_call(result, **self._verdict_fields(result)):
            report(ScoreChange([score.subject_id], score.status, judged_value=score.value, judged=score))

    def _verdict_fields(self, result: CallResult) -> dict[str, Any]:
        if result.error:
            return {}
        if isinstance(self._task.rubric, SentenceRubric):
            return _pass_or_fail_fields(result.answer)
        verdict = read_verdict(result.answer, self._task.rubric.items)
        if not verdict:
            return {}
        reasons = [f"{scored.name}: {scored.reason}" for scored in verdict.criteria if scored.reason]
        pass_mark = self._task.pass_mark
        return {
            "value": verdict.value,
            "is_negative": None if pass_mark is None else verdict.value < pass_mark,
            "criteria": [asdict(scored) for scored in verdict.criteria],
            "reason": "\n".join(reasons),
        }


def _pass_or_fail_fields(reply: str) -> dict[str, Any]:
    verdict = read_sentence_verdict(reply)
    if verdict is None:
        return {}
    return {
        "value_type": Score.ValueType.BOOLEAN,
        "value": float(verdict.passed),
        "is_negative": not verdict.passed,
        "reason": verdict.reason,
    }


def _store(changing: Callable[[], AbstractContextManager[Report]], calls: list[EndedCall]) -> None:
    ended = [call for call in calls if call.result.outcome != Outcome.CANCELLED]
    if not ended:
        return
    with changing() as report:
        for call in ended:
            assert isinstance(call.observer, ScoreObserver)
            call.observer.end(call.result, report)
