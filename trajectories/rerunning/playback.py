"""Performs a re-run. Nothing here can run a tool: a call gets a recorded result, or none."""

import asyncio
from dataclasses import asdict, dataclass
from itertools import zip_longest

from channels.db import database_sync_to_async

from evalplatform.chat.messages import ToolCall
from evalplatform.core.errors import Refusal
from evalplatform.gateway.calling.calls import Call
from evalplatform.gateway.calling.results import CallResult
from evalplatform.gateway.calling.tool_replay import ToolReplay
from evalplatform.jobs.processes import ENDS_CLEANLY
from evalplatform.usage.models import Outcome
from trajectories.assembly.outline import ToolUse, Turn
from trajectories.assembly.results import answered_calls
from trajectories.models import Rerun, RerunReply, StoredSpan
from trajectories.selectors.reader import TrajectoryReader
from trajectories.storage.fingerprints import call_signature
from trajectories.storage.summaries import FAILED


@dataclass(frozen=True)
class RecordedToolResult:
    """This says which result a re-run's tool call was given. It is stored with the call."""

    turn: int
    """This is 0 for a result that only the history has."""
    result: int | None
    error: str
    failed: bool


@dataclass(frozen=True)
class ReplayedResult:
    recorded: RecordedToolResult
    text: str


class TrajectoryPlayback:
    """Gives out the results that a trajectory has, as seen from one of its turns.

    A call gets the results from that turn on in their order, and after those the latest one again.
    """

    def __init__(self, reader: TrajectoryReader, start: Turn) -> None:
        self._reader = reader
        # The keys of both are the signatures of calls.
        self._latest: dict[int, RecordedToolResult] = {}
        self._upcoming: dict[int, list[RecordedToolResult]] = {}
        history = reader.input(start)
        for position, call in answered_calls(history):
            if call:
                message = history[position]
                self._latest[call.signature] = RecordedToolResult(
                    turn=0, result=message.id, error="", failed=message.outcome == FAILED
                )
        for turn in reader.turns_near(start):
            for tool_use in turn.tool_uses:
                recorded = self._result_of(turn, tool_use)
                if recorded is None:
                    continue
                if turn.number < start.number:
                    self._latest[tool_use.signature] = recorded
                else:
                    self._upcoming.setdefault(tool_use.signature, []).append(recorded)

    def _result_of(self, turn: Turn, tool_use: ToolUse) -> RecordedToolResult | None:
        error = self._reader.error_without_result(tool_use)
        if not tool_use.result and not error:
            return None
        return RecordedToolResult(
            turn=turn.number, result=tool_use.result, error=error, failed=tool_use.outcome == FAILED
        )

    def take(self, call: ToolCall) -> ReplayedResult | None:
        """Returns the next result for a call with this name and these arguments."""
        signature = call_signature(call.name, call.arguments)
        if upcoming := self._upcoming.get(signature):
            self._latest[signature] = upcoming.pop(0)
        recorded = self._latest.get(signature)
        if recorded is None:
            return None
        if not recorded.result:
            return ReplayedResult(recorded, recorded.error)
        message = self._reader.contents.message(recorded.result)
        return ReplayedResult(recorded, self._reader.storable_text(message.text))


class PlannedRerun(ToolReplay[ReplayedResult]):
    """This is a re-run that has passed its checks. `perform` fills in its replies, or its refusal."""

    def __init__(self, rerun: Rerun, call: Call, playback: TrajectoryPlayback, max_steps: int) -> None:
        super().__init__(find_result=database_sync_to_async(playback.take), max_steps=max_steps)
        self.rerun = rerun
        self.replies: list[RerunReply] = []
        self.refusal: Refusal | None = None
        self._call = call

    def store(self, result: CallResult) -> None:
        """Saves one step's reply, in the transaction that writes the step's row of the ledger."""
        reply = RerunReply(rerun=self.rerun)
        reply.fill_from(result)
        matches = []
        if result.outcome == Outcome.CANCELLED:
            reply.finish_reason = "stopped"
        else:
            matches = self.steps[-1].matches
        for call, match in zip_longest(reply.tool_calls, matches):
            call["recorded"] = asdict(match.recorded) if match else None
        self.replies.append(reply)
        # The model may have been renamed while the call waited for its slot.
        self.rerun.model = self._call.model.code
        # The ledger's row must stand even if the trace was deleted during the call.
        locked_span = StoredSpan.objects.select_for_update().filter(pk=self.rerun.span_id).values_list("pk")
        if locked_span:
            self.rerun.save()
            reply.save()

    async def perform(self) -> None:
        try:
            await asyncio.create_task(self.run(self._call), name=ENDS_CLEANLY)
        except Refusal as refusal:
            self.refusal = refusal
