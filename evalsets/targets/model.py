"""The target that is a model with a prompt. Its tool calls are answered from the case's recording."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from evalplatform.chat.messages import ToolCall
from evalplatform.chat.requests import ChatRequest
from evalplatform.core.text.cleaning import excerpt
from evalplatform.gateway.calling.results import CallResult
from evalplatform.gateway.calling.tool_replay import LoopEnd, ReplayStep, ToolReplay
from evalplatform.gateway.models import LanguageModel
from evalplatform.gateway.selectors import find_models
from evalsets.cases.case_data import NEXT_ACTION, CaseData
from evalsets.targets.base import USUAL_KIND, Conclude, Observation, RunServices, Target
from evalsets.targets.prompting import Documents
from evalsets.targets.tool_playback import NO_MATCH, Playback, PlayedResult

RESULT_PREVIEW = 300
# A case makes no sense without these. Another model may refuse its other recorded parameters.
REQUIRED_AS_RECORDED = ("tools", "json_schema")


@dataclass(frozen=True)
class ModelTarget(Target):
    kind = USUAL_KIND

    base_url: str = ""
    """Only a command's own model has one."""

    @property
    def is_command_only(self) -> bool:
        return bool(self.base_url)

    def find_model(self) -> LanguageModel:
        return find_models([self.model], field="model")[0]

    def request_for(self, case: CaseData, documents: Documents | None = None) -> ChatRequest:
        recorded = case.context["parameters"] if case.context else {}
        required = {name: recorded[name] for name in REQUIRED_AS_RECORDED if name in recorded}
        required |= self.parameters
        preferred = {name: value for name, value in recorded.items() if name not in required}
        if required.get("tools") == []:
            del required["tools"]
        return ChatRequest(self.prompt.messages_for(case, documents), required, preferred)

    async def observe(self, case: CaseData, run: RunServices, conclude: Conclude) -> None:
        documents = await run.documents_for(case)
        call = run.model_call(self.request_for(case, documents))
        await CaseReplay(case, documents, conclude).run(call)


class CaseReplay(ToolReplay[PlayedResult]):
    def __init__(self, case: CaseData, documents: Documents | None, conclude: Conclude) -> None:
        # With a method of its own here, this object and its result would wait for the garbage collector.
        play_back = partial(_play_back, Playback(case.recorded_calls))
        find_result = None if case.checks == NEXT_ACTION else play_back
        super().__init__(find_result=find_result, max_steps=case.max_steps)
        self._documents = documents
        self._conclude = conclude

    async def ended(self, result: CallResult) -> None:
        await super().ended(result)
        if self.steps[-1].end:
            await self._conclude(self._observation())

    def _observation(self) -> Observation:
        last = self.steps[-1]
        results = [step.result for step in self.steps]
        tool_calls = []
        for step in self.steps:
            tool_calls += _calls_of(step)
        return Observation(
            reply=last.result.message,
            tool_calls=tool_calls,
            usages=[result.usage for result in results],
            duration_ms=sum(result.duration_ms for result in results),
            finish_reason=last.result.finish_reason,
            served_model=last.result.served_model,
            documents=self._documents,
            diverged=str(last.end) if last.end in (LoopEnd.NO_RECORDING, LoopEnd.STEP_LIMIT) else "",
            rate_limited=sum(result.rate_limited_attempts for result in results),
            error=last.result.error,
            error_code=last.result.error_code,
        )


async def _play_back(playback: Playback, call: ToolCall) -> PlayedResult | None:
    return playback.take(call)


def _calls_of(step: ReplayStep[PlayedResult]) -> list[dict[str, Any]]:
    """Each call that was looked up says how it matched, and has the start of its result."""
    if step.end == LoopEnd.FAILED:
        return []
    calls: list[dict[str, Any]] = [
        {"name": call.name, "arguments": call.arguments} for call in step.result.message.calls
    ]
    for call, played in zip(calls, step.matches, strict=False):
        call["match"] = played.match if played else NO_MATCH
        call["result"] = excerpt(played.text, RESULT_PREVIEW) if played else None
    return calls
