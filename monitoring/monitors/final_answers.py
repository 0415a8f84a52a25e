"""Finds the final answers among a conversation's turns: the replies that its end user saw."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from django.utils import timezone

from evalplatform.core.db.bulk_sql import rows_among
from evalplatform.core.text.canonical import as_text
from trajectories.assembly.outline import Turn
from trajectories.models import StoredSpan, Trace
from trajectories.selectors.reader import TrajectoryReader

# An outermost span may never come, as when a gateway that exports nothing began the trace.
QUIET_TIME = timedelta(minutes=2)
# A turn is told from its neighbours, of which this many are read on each side.
CONTEXT_TURNS = 100
LONGEST_LABEL = 60
SENTENCE_ENDS = tuple(".!?。！？")
ASKS_FOR_TITLE = re.compile(
    r"\b(write|generate|create|give|suggest)\b.{0,40}\btitle\b|(生成|起|拟|写).{0,20}标题", re.IGNORECASE
)


@dataclass(frozen=True)
class SpanKey:
    """These ids, in hex, name a turn whatever becomes of its number or its conversation."""

    trace_id: str
    span_id: str


@dataclass
class SortedTurns:
    final: dict[SpanKey, Turn] = field(default_factory=dict)
    not_final: list[SpanKey] = field(default_factory=list)
    first_waiting: int | None = None
    """This is the number of the first turn whose trace is still arriving."""


def sort_turns(reader: TrajectoryReader, first: int, last: int) -> SortedTurns:
    """Tells which of the turns with these numbers are final answers."""
    turns = reader.turns[max(first - 1 - CONTEXT_TURNS, 0) : last + CONTEXT_TURNS]
    by_trace = defaultdict(list)
    for turn in turns:
        by_trace[turn.trace].append(turn)
    trace_ids = dict(rows_among(Trace.objects.all(), "pk", by_trace, "pk", "hex_id"))
    found = SortedTurns()
    for trace, trace_turns in by_trace.items():
        wanted = [turn for turn in trace_turns if first <= turn.number <= last]
        if not wanted:
            continue
        tree = TraceTree(trace, trace_turns)
        if not tree.is_whole and not _has_gone_quiet(reader, trace_turns[-1]):
            found.first_waiting = min(wanted[0].number, found.first_waiting or last)
            continue
        answers = _answers_of_trace(reader, tree, trace_turns)
        for turn in wanted:
            key = SpanKey(trace_ids[trace], tree.span_of(turn).hex_id)
            if turn.number in answers:
                found.final[key] = turn
            else:
                found.not_final.append(key)
    return found


class TraceTree:
    """Holds the spans of some turns of one trace, with the spans around them up to the outermost."""

    def __init__(self, trace: int, turns: Sequence[Turn]) -> None:
        self._by_pk = StoredSpan.objects.in_bulk([turn.span for turn in turns])
        self._by_hex_id = {span.hex_id: span for span in self._by_pk.values()}
        self.is_whole = True
        level = list(self._by_pk.values())
        while wanted := {span.summary.parent for span in level} - {""} - self._by_hex_id.keys():
            level = list(StoredSpan.objects.filter(trace=trace, hex_id__in=wanted))
            self._by_hex_id.update((span.hex_id, span) for span in level)
            if len(level) < len(wanted):
                self.is_whole = False

    def span_of(self, turn: Turn) -> StoredSpan:
        return self._by_pk[turn.span]

    def around(self, turn: Turn) -> list[StoredSpan]:
        """Returns the spans that the turn is inside, the outermost last."""
        spans: list[StoredSpan] = []
        span = self.span_of(turn)
        while (parent := self._by_hex_id.get(span.summary.parent)) and parent not in spans:
            spans.append(parent)
            span = parent
        return spans

    def is_inside_a_tool(self, turn: Turn) -> bool:
        # An app that is served as a tool has one as its outermost span, and its answers are inside that.
        return any(
            span.summary.kind in ("tool", "retrieval") and span.summary.parent for span in self.around(turn)
        )


def _has_gone_quiet(reader: TrajectoryReader, last_of_trace: Turn) -> bool:
    trajectory = reader.trajectory
    if trajectory.is_imported or trajectory.received_at < timezone.now() - QUIET_TIME:
        return True
    gone_on_for_ns = reader.turns[len(reader.turns) - 1].start_ns - last_of_trace.start_ns
    return gone_on_for_ns > QUIET_TIME.total_seconds() * 1e9


def _answers_of_trace(reader: TrajectoryReader, tree: TraceTree, turns: list[Turn]) -> set[int]:
    """A trace mostly has one answer. One that holds a whole dialogue has one before each user message."""
    reader.contents.load([turn.output for turn in turns if turn.output])
    outer = [turn for turn in turns if not tree.is_inside_a_tool(turn)]
    answers = set()
    last_request_start = 0
    for position, turn in enumerate(outer[:-1]):
        if is_replied_to(reader, turn, outer[position + 1]):
            answers.add(turn.number)
            last_request_start = position + 1
    if outer and (last := _last_answer(reader, tree, outer[last_request_start:])):
        answers.add(last.number)
    return answers


def plain_reply(reader: TrajectoryReader, turn: Turn) -> str:
    """Returns the reply's text, or nothing if the call failed or asked the app for a tool."""
    reply = reader.output(turn)
    if reply is None or turn.error or any(call.result is None for call in reply.calls):
        return ""
    return reader.contents.text(reply.text).strip()


def is_replied_to(reader: TrajectoryReader, turn: Turn, following: Turn) -> bool:
    """Tells whether the same agent was next given this reply and then a user's message."""
    reply = reader.output(turn)
    if reply is None or following.previous != turn.number or not plain_reply(reader, turn):
        return False
    # An agent that asks for its tools in plain text is given their results as a user's message.
    if any(tool_use.span and tool_use.position is None for tool_use in turn.tool_uses):
        return False
    roles_after = set()
    for message in reversed(reader.input(following)):
        if message.role == "assistant":
            return message.key == reply.key and "user" in roles_after
        roles_after.add(message.role)
    return False


def _last_answer(reader: TrajectoryReader, tree: TraceTree, turns: list[Turn]) -> Turn | None:
    replies = [turn for turn in turns if plain_reply(reader, turn)]
    if not replies:
        return None
    if len(turns) == 1:
        return replies[0]
    # A title, a guardrail's verdict or a note for the memory may come after the answer.
    while len(turns) > 1 and _is_side_call(reader, turns[-1], replies):
        turns = turns[:-1]
    if plain_reply(reader, turns[-1]) and len(replies) == 1:
        return turns[-1]
    if returned := _returned_by_the_app(reader, tree, replies):
        return returned
    return turns[-1] if plain_reply(reader, turns[-1]) else None


def _is_side_call(reader: TrajectoryReader, turn: Turn, replies: list[Turn]) -> bool:
    """Such a call replies with no sentence, and is asked for a title or given an earlier reply to read."""
    earlier = [reply for reply in replies if reply.number < turn.number]
    own_text = plain_reply(reader, turn)
    is_label = len(own_text) <= LONGEST_LABEL and not own_text.endswith(SENTENCE_ENDS)
    if not earlier or not (is_label or own_text.startswith("{")):
        return False
    prompts = [message for message in reader.input(turn) if message.role in ("system", "user")]
    prompt = "\n".join(reader.contents.text(message.text) for message in prompts)
    if not reader.tool_calls(turn) and ASKS_FOR_TITLE.search(prompt):
        return True
    texts = [plain_reply(reader, reply) for reply in earlier]
    # A router's one word may well be in the prompt by chance.
    return any(text in prompt for text in texts if len(text) > LONGEST_LABEL or text.endswith(SENTENCE_ENDS))


def _returned_by_the_app(reader: TrajectoryReader, tree: TraceTree, replies: list[Turn]) -> Turn | None:
    """Returns the reply that the outermost span records as its output, if it holds just one of them."""
    around = tree.around(replies[-1])
    if not around:
        return None
    attributes = reader.contents.span(around[-1]).attributes
    output = "\n".join(as_text(value) for name, value in attributes.items() if "output" in name)
    returned = {}
    for turn in replies:
        text = plain_reply(reader, turn)
        forms = (json.dumps(text), json.dumps(text, ensure_ascii=False))
        if text == output.strip() or any(form in output for form in forms):
            returned[text] = turn
    return returned.popitem()[1] if len(returned) == 1 else None
