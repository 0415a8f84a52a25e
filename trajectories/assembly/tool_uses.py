"""Gives each turn the tool calls in its reply, with the results that later inputs carry."""

from collections import defaultdict

from trajectories.assembly.lineage import TracedCall
from trajectories.assembly.outline import ToolUse, Turn
from trajectories.assembly.results import answered_calls
from trajectories.storage.summaries import CAPTURE_OFF, FAILED, MessageSource, StoredCall, StoredMessage

# A tool use is listed under its id and its signature together, and under each of the two alone.
ToolUseIndex = dict[object, list[ToolUse]]
NO_ID = ""

TurnLine = dict[int, int]
"""A line of turns shares one of these. It gives the latest call that used each signature, the newest last."""


def set_result(tool_use: ToolUse, result: StoredMessage) -> None:
    """Gives a tool use its result. A failure that is known already stands."""
    tool_use.result = result.id
    if result.outcome and tool_use.outcome != FAILED:
        tool_use.outcome = result.outcome


def add_tool_uses(turns: list[Turn], calls: list[TracedCall], contents: MessageSource) -> None:
    matcher = ResultMatcher()
    for turn, call in zip(turns, calls, strict=True):
        matcher.match(_new_messages(call), previous=call.previous)
        waiting: ToolUseIndex = defaultdict(list)
        tool_calls = call.output.calls if call.output else []
        for position, tool_call in enumerate(tool_calls):
            # With capture off, the arguments are missing, so every call of a tool would look like a repeat.
            signature = 0 if turn.gap == CAPTURE_OFF else tool_call.signature
            tool_use = ToolUse(tool_call.name, signature, position)
            turn.tool_uses.append(tool_use)
            if tool_call.result:
                set_result(tool_use, contents.message(tool_call.result.id))
            else:
                waiting[tool_call.id, tool_call.signature].append(tool_use)
                waiting[tool_call.id].append(tool_use)
                waiting[tool_call.signature].append(tool_use)
        matcher.expect(call, waiting)
    if calls:
        # A transcript may go on after its last call.
        last = calls[-1]
        matcher.match(last.messages[last.length :], previous=last)


class ResultMatcher:
    """Finds, for each tool result in an input, the tool use that it answers."""

    def __init__(self) -> None:
        self._by_call: dict[TracedCall | None, ToolUseIndex] = {}
        self._latest: ToolUseIndex = {}
        # Two tool uses may be equal, so these are their identities.
        self._answered: set[int] = set()

    def expect(self, call: TracedCall, tool_uses: ToolUseIndex) -> None:
        self._by_call[call] = tool_uses
        self._latest.update(tool_uses)

    def match(self, messages: list[StoredMessage], previous: TracedCall | None) -> None:
        """Matches the results among messages that have come since the same agent's previous call."""
        own = self._by_call.get(previous, {})
        for position, tool_call in answered_calls(messages):
            result = messages[position]
            # Parallel calls that cannot be told apart are answered in order.
            for tool_use in self._candidates(result, tool_call, own):
                if id(tool_use) not in self._answered:
                    self._answered.add(id(tool_use))
                    set_result(tool_use, result)
                    break

    def _candidates(
        self, result: StoredMessage, tool_call: StoredCall | None, own: ToolUseIndex
    ) -> list[ToolUse]:
        keys: list[object] = [result.call_id]
        if tool_call:
            keys = [(tool_call.id, tool_call.signature), tool_call.id, (NO_ID, tool_call.signature)]
        for key in keys:
            if key == NO_ID:
                continue
            # Agents that work side by side may use the same ids, so the agent's own calls come first.
            if key in own:
                return own[key]
            if key in self._latest:
                return self._latest[key]
        # An exporter may rewrite or drop the id between a reply and the history that repeats it.
        return own.get(tool_call.signature if tool_call else NO_ID, [])


def _new_messages(call: TracedCall) -> list[StoredMessage]:
    """Returns the part of a call's history in which its new tool results are."""
    previous = call.previous
    if previous and previous.has_whole_input and call.extends(previous):
        repeated_count = previous.length - previous.history_start
        return call.messages[call.history_start + repeated_count : call.length]
    # An older result in a history that was rearranged could be taken for a newer call's of the same id.
    # So this starts at the first request for tools that the previous call did not know, or else at the last.
    history = call.history
    known_keys = previous.known_keys if previous else frozenset()
    start = 0
    for position, message in enumerate(history):
        if message.calls:
            start = position
            if message.key not in known_keys:
                break
    return history[start:]


def note_repeats(turn: Turn, call: TracedCall, lines: dict[int, TurnLine], *, is_followed_up: bool) -> None:
    """Notes each of a turn's tool uses that repeats an earlier one in the same agent's line of turns.

    `lines` has the line of each earlier call by its number, and gains this call's. Agents that work side by
    side may each need the same thing, which is no repeat.
    """
    line: TurnLine = {}
    if call.previous and _continues_line(call, call.previous):
        line = lines.setdefault(call.previous.number, line)
    lines[call.number] = line
    for tool_use in turn.tool_uses:
        tool_use.repeats = line.get(tool_use.signature)
        # A call that nothing follows up is a structured answer, or a reply that was thrown away.
        has_run = tool_use.result or tool_use.span or is_followed_up
        if tool_use.signature and has_run:
            line.pop(tool_use.signature, None)
            line[tool_use.signature] = call.number


def _continues_line(call: TracedCall, previous: TracedCall) -> bool:
    is_parallel_task = call.is_fresh and call.has_whole_input and call.trace == previous.trace
    return call.outer_tool == previous.outer_tool and not is_parallel_task
