"""Finds the cause of each failure that a turn's marks stand for."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.core.errors import NotFound
from evalplatform.core.text.canonical import as_text
from monitoring.grouping import causes
from monitoring.grouping.causes import Cause
from trajectories.assembly.outline import Retrieval, ToolUse, Turn
from trajectories.models import StoredSpan
from trajectories.storage.contents import ContentLoader
from trajectories.storage.summaries import EMPTY, FAILED, SpanSummary

# A span that failed without a message has only the name of its exception for an error.
BARE_NAME = re.compile(r"[A-Za-z0-9_.]*")


@dataclass(frozen=True)
class TurnFailure:
    cause: Cause
    turn: Turn
    score_id: int | None = None


class FailureReader:
    """Reads the errors of some turns. It loads them for all those turns at once, in a few queries."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        span_ids = []
        content_ids = []
        for turn in turns:
            if "tool_error" not in turn.marks:
                continue
            content_ids.append(turn.output)
            span_ids += [retrieval.span for retrieval in turn.retrievals if retrieval.outcome == FAILED]
            for tool_use in turn.tool_uses:
                if tool_use.outcome == FAILED:
                    content_ids.append(tool_use.result)
                    span_ids.append(tool_use.span or 0)
        rows = rows_among(StoredSpan.objects.all(), "pk", span_ids, "pk", "packed_facts")
        self._spans = {pk: SpanSummary.unpack(packed) for pk, packed in rows}
        for span in self._spans.values():
            content_ids += [span.arguments, span.query]
        self._contents = ContentLoader()
        # If a trace has just been deleted, only its own conversation is to fail, when its error is read.
        with suppress(NotFound):
            self._contents.load_trees(content_ids, levels=2)

    def failures_of(self, turn: Turn, all_turns: Sequence[Turn]) -> list[TurnFailure]:
        found = self._of_tools_and_retrievals(turn)
        for tool_use in turn.tool_uses:
            if tool_use.repeats and not _is_retry_that_worked(tool_use, all_turns[tool_use.repeats - 1]):
                found.append(Cause("repeated_call", tool_use.name))
        if "history_trimmed" in turn.marks:
            found.append(Cause("history_trimmed", turn.agent))
        if "model_error" in turn.marks:
            found.append(causes.model_error(turn.error, turn.model))
        return [TurnFailure(cause, turn) for cause in found]

    def _of_tools_and_retrievals(self, turn: Turn) -> list[Cause]:
        found = []
        # A tool that only hands on what its retriever gave has not failed a second time.
        handed_on = set()
        for retrieval in turn.retrievals:
            if cause := self._of_retrieval(retrieval):
                found.append(cause)
                if not retrieval.is_input:
                    handed_on.add((cause.kind, cause.pattern))
        for tool_use in turn.tool_uses:
            cause = self._of_tool_use(turn, tool_use)
            if cause and (cause.kind, cause.pattern) not in handed_on:
                found.append(cause)
        return found

    def _of_retrieval(self, retrieval: Retrieval) -> Cause | None:
        if retrieval.outcome == EMPTY:
            return Cause("empty_retrieval", retrieval.name)
        span = self._spans.get(retrieval.span)
        if retrieval.outcome == FAILED and span:
            return causes.tool_error(retrieval.name, span.error, as_text(self._contents.whole(span.query)))
        return None

    def _of_tool_use(self, turn: Turn, tool_use: ToolUse) -> Cause | None:
        if tool_use.outcome == EMPTY:
            return Cause("empty_retrieval", tool_use.name)
        if tool_use.outcome == FAILED:
            return causes.tool_error(tool_use.name, self._error(tool_use), self._arguments(turn, tool_use))
        return None

    def _error(self, tool_use: ToolUse) -> str:
        """The span's error comes first, since a framework may tell the model the same for every error."""
        span = self._spans.get(tool_use.span or 0)
        error = span.error if span else ""
        if tool_use.result and BARE_NAME.fullmatch(error):
            result = self._contents.message(tool_use.result)
            if result.outcome == FAILED or not error:
                return self._contents.text(result.text)
        return error

    def _arguments(self, turn: Turn, tool_use: ToolUse) -> str:
        if turn.output and tool_use.position is not None:
            call = self._contents.message(turn.output).calls[tool_use.position]
            return self._contents.text(call.arguments)
        span = self._spans.get(tool_use.span or 0)
        return as_text(self._contents.whole(span.arguments)) if span else ""


def _is_retry_that_worked(tool_use: ToolUse, earlier_turn: Turn) -> bool:
    """To try again after an error is what an agent should do."""
    if tool_use.outcome == FAILED:
        return False
    for earlier in earlier_turn.tool_uses:
        if earlier.signature == tool_use.signature and earlier.outcome == FAILED:
            return True
    return False
