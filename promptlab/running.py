"""Makes a run's call within the request that asked for it, and stores the run."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import F

from evalplatform.core.errors import Refusal
from evalplatform.core.text.phrases import phrase as _
from evalplatform.gateway.calling.calls import Call, call_model
from evalplatform.gateway.calling.results import CallResult, Observer
from evalplatform.gateway.models import LanguageModel
from evalplatform.jobs.processes import ENDS_CLEANLY
from evalplatform.usage.models import Outcome
from promptlab.erasure import blank_runs
from promptlab.models import ORIGIN, Lab, LabRun

EventJson = dict[str, Any]
"""This is one server-sent event, as the client receives it."""


@dataclass
class PlannedRun(Observer):
    """Holds a run that has passed every check and is not yet stored, and observes its call."""

    run: LabRun
    call: Call
    on_event: Callable[[EventJson], None] | None = None
    """A streamed response sets this to hear of the call's progress."""
    refusal: Refusal | None = None
    """This is set if the call was refused after all, in which case no run is stored."""

    def emit(self, type: str, **fields: Any) -> None:
        if self.on_event:
            self.on_event({"type": type, "side": self.run.side, **fields})

    def text(self, answer: str, reasoning: str) -> None:
        self.emit("text", output=answer, reasoning=reasoning)

    async def retrying(self, notice: str) -> None:
        self.waiting(notice)

    def waiting(self, notice: str) -> None:
        self.emit("wait", notice=notice)

    def store(self, result: CallResult) -> None:
        run = self.run
        run.fill_from(result)
        if result.outcome == Outcome.CANCELLED:
            run.error = _("The run was stopped before the answer was complete.")
            run.error_code = "stopped"
        # The model may have been renamed while the call waited for its slot.
        run.model = self.call.model.code
        # A run is numbered in the transaction that stores it, so a lost call leaves no gap.
        lab = Lab.objects.filter(pk=run.lab_id)
        lab.update(run_count=F("run_count") + 1)
        run.version, erased_at = lab.values_list("run_count", "erased_at").get()
        run.save()
        if erased_at != run.lab.erased_at:
            # The lab was erased while the model was answering.
            blank_runs({run.pk})
            run.refresh_from_db()

    async def perform(self) -> None:
        try:
            await call_model(self.call, self)
        except Refusal as refusal:
            self.refusal = refusal


@dataclass(frozen=True)
class LabRunResults:
    """Holds the runs that one request made."""

    runs: list[LabRun]
    refused: Refusal | None


def plan_run(run: LabRun, model: LanguageModel) -> PlannedRun:
    run.model = model.code
    run.base_url = model.provider.base_url
    run.used_key = model.provider.has_key
    call = Call(
        model, run.chat_request(), user_id=run.user_id, source="lab", origin_kind=ORIGIN, origin_id=run.lab_id
    )
    return PlannedRun(run, call)


async def perform_all(planned_runs: Sequence[PlannedRun]) -> LabRunResults:
    """Makes the calls at the same time. If all of them are refused, it raises the first refusal."""
    async with asyncio.TaskGroup() as group:
        for planned in planned_runs:
            group.create_task(planned.perform(), name=ENDS_CLEANLY)
    runs = [planned.run for planned in planned_runs if not planned.refusal]
    refusals = [planned.refusal for planned in planned_runs if planned.refusal]
    if not runs:
        raise refusals[0]
    return LabRunResults(runs=runs, refused=refusals[0] if refusals else None)
