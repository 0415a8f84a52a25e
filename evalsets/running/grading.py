"""A judge's score of one result."""

from dataclasses import asdict
from typing import Any

from channels.db import database_sync_to_async

from evalplatform.core.errors import Refusal
from evalplatform.core.text import storable
from evalplatform.gateway import calls, slots
from evalplatform.gateway.requests import tool_calls_text
from evalplatform.jobs.leases import held
from evalplatform.jobs.models import Status
from evalplatform.jobs.registry import WorkKind
from evalplatform.scoring.judging import judge_messages, judge_parameters, without_names
from evalplatform.scoring.models import Rubric
from evalplatform.scoring.verdicts import read_verdict
from evalplatform.usage.budgets import BudgetExceeded
from evalplatform.usage.models import Outcome
from evalsets.contexts import last_user_place, text_of
from evalsets.drafts import Draft
from evalsets.models import Grade, Result, Run
from evalsets.recordings import Playback
from evalsets.running.assignments import Assignment
from evalsets.running.progress import changing
from evalsets.running.recording import RELEASED, pause
from evalsets.targets import CONTEXT_NAME, documents_text

MAX_MATERIAL = 20_000


def rubric_for(run: Run, own: list[str]) -> Rubric:
    criteria = [{"name": f"criterion {number}", "description": text} for number, text in enumerate(own, 1)]
    assert run.rubric
    return Rubric(criteria=criteria) if own else run.rubric


def _settle(grade: Grade, **fields: Any) -> None:
    with changing(grade.run_id) as change:
        if held(grade).update(**RELEASED, **fields):
            Result.objects.filter(pk=grade.result_id).update(seq=change.seq)
            change.run.judging -= 1
            if (value := fields.get("value")) is not None:
                change.run.scored, change.run.score_sum = change.run.scored + 1, change.run.score_sum + value


def give_up(grade: Grade, reason: str) -> None:
    _settle(grade, status=Status.ERROR, error=reason)


class Grading(calls.Observer):
    def __init__(self, grade: Grade, rubric: Rubric) -> None:
        self._grade, self._rubric = grade, rubric

    def store(self, result: calls.Result) -> None:
        if result.outcome == Outcome.ERROR:
            give_up(self._grade, result.error)
        elif result.outcome == Outcome.OK:
            verdict = read_verdict(result.answer, self._rubric.items)
            marks = (
                [{**asdict(one), "reason": storable(one.reason)} for one in verdict.marks] if verdict else []
            )
            value = verdict and verdict.value
            _settle(self._grade, status=Status.DONE, reply=result.answer, value=value, marks=marks)


def _material(case: Draft, details: dict[str, Any], question: str) -> list[str]:
    """What the answer could draw on. Addressed to a model, so not translated."""
    documents = case.context["documents"] if case.context else details.get("documents")
    parts = [
        f"variable {name}: {value}"
        for name, value in case.variables.items()
        if value not in question and not ("documents" in details and name.casefold() == CONTEXT_NAME)
    ]
    if documents is not None:
        parts.append(f"retrieved documents: {documents_text(documents) or 'none'}")
    # A result keeps only the start of what each call was given.
    playback = Playback(case.context["recording"] if case.context else [])
    for call in (call for call in details.get("tool_calls", ()) if "match" in call):
        parts.append(
            f"result of {tool_calls_text([call])}: {playback.take(call['name'], call['arguments'])[1]}"
        )
    return _within(parts, MAX_MATERIAL)


def _within(parts: list[str], room: int) -> list[str]:
    """The longest are cut alike, so that none pushes another out."""
    for done, length in enumerate(sorted(map(len, parts))):
        if length > (share := room // (len(parts) - done)):
            return [part if len(part) <= share else part[: share - 1] + "…" for part in parts]
        room -= length
    return parts


def _messages(run: Run, result: Result, rubric: Rubric) -> list[dict[str, Any]]:
    """The prompt under test is left out: a judge that read it would mark each prompt against itself."""
    case, details = result.revision.draft, result.details
    sent = run.target.request_for(case, details.get("documents"))
    asked = last_user_place(sent) or 0
    question = case.input if case.input and not run.target.rewrites_input(case) else text_of(sent[asked])
    others = [one for place, one in enumerate(sent) if place != asked and one["role"] != "system"]
    turns = [f"{one['role']}: {text_of(one)}" for one in others if text_of(one)]
    earlier = "\n\n".join([*turns, *_material(case, details, question)])
    said = "\n\n".join(filter(None, [tool_calls_text(details.get("tool_calls", [])), result.output]))
    names = [details.get("served_model", ""), run.target.model]
    answer = without_names(said, names=names, context="\n".join([earlier, question, case.reference]))
    return judge_messages(rubric, earlier=earlier, question=question, reference=case.reference, answer=answer)


async def grade(row: Grade) -> None:
    assignment = await Assignment.of(row)
    run = assignment.run
    rubric = rubric_for(run, row.result.revision.rubrics)
    try:
        messages = _messages(run, row.result, rubric)
        call = assignment.call(
            run.judge, run.judge_model, messages, "judge", preferred=judge_parameters(rubric)
        )
        await calls.call_model(call, Grading(row, rubric))
    except BudgetExceeded as refusal:
        await database_sync_to_async(pause)(row, refusal.detail)
    except Refusal as refusal:
        await database_sync_to_async(give_up)(row, refusal.detail)


GRADING = WorkKind(Grade, grade, give_up, slots.capacity, related=("result__revision",))
