"""Makes a trajectory's turns, and their marks, from its spans."""

from collections.abc import Sequence

from trajectories.assembly.lineage import TracedCall, link_calls
from trajectories.assembly.lump_sums import find_lump_sums
from trajectories.assembly.nested_calls import distinct_calls
from trajectories.assembly.outline import Outline, Turn
from trajectories.assembly.span_matching import SpanMatcher
from trajectories.assembly.tool_uses import TurnLine, add_tool_uses, note_repeats
from trajectories.assembly.tree import SpanNode, build_tree, time_order
from trajectories.dialects import genai, spring_ai
from trajectories.storage.summaries import EMPTY, FAILED, MarkName, MessageSource


def assemble(nodes: list[SpanNode], contents: MessageSource) -> Outline:
    """Assembles all of a trajectory. `segments.py` assembles a part of a long one."""
    linked = LinkedSpans(nodes, contents)
    turns = linked.finish_turns(list(linked.turns), lines={})
    return Outline(turns, list(linked.lump_sums.values()))


class LinkedSpans:
    """Holds some spans as turns, each with its previous call and its tools, but with no marks yet."""

    def __init__(
        self, nodes: list[SpanNode], contents: MessageSource, earlier_calls: Sequence[TracedCall] = ()
    ) -> None:
        """`earlier_calls` were made before these spans, and a turn may go on from one of them."""
        tree = build_tree(nodes)
        in_time_order = sorted(tree, key=time_order)
        call_nodes = distinct_calls(tree)

        self.turns: dict[SpanNode, Turn] = {}
        self.calls: dict[SpanNode, TracedCall] = {}
        for node in in_time_order:
            if node in call_nodes:
                turn = _new_turn(len(self.turns) + 1, node)
                self.turns[node] = turn
                self.calls[node] = _traced_call(turn, node, contents)

        calls = list(self.calls.values())
        self.family_of = link_calls([*earlier_calls, *calls])
        add_tool_uses(list(self.turns.values()), calls, contents)
        matcher = SpanMatcher(self.turns, tree, contents)
        for node in in_time_order:
            matcher.add(node)
        self.lump_sums = find_lump_sums(tree, self.turns)

    def finish_turns(self, nodes: list[SpanNode], lines: dict[int, TurnLine]) -> list[Turn]:
        """Returns the turns of these calls, numbered from 1, with their links and their marks."""
        followed_up = {call.author for call in self.calls.values()}
        turns = []
        for number, node in enumerate(nodes, start=1):
            turn = self.turns[node]
            call = self.calls[node]
            note_repeats(turn, call, lines, is_followed_up=call in followed_up)
            turn.number = number
            turn.previous = call.previous.number if call.previous else None
            turn.is_fresh = call.is_fresh
            turn.marks = _marks_of(turn, call)
            turns.append(turn)
        return turns


def _marks_of(turn: Turn, call: TracedCall) -> list[MarkName]:
    outcomes = {tool_use.outcome for tool_use in turn.tool_uses}
    outcomes |= {retrieval.outcome for retrieval in turn.retrievals}
    marks: list[MarkName] = []
    if FAILED in outcomes:
        marks.append("tool_error")
    if EMPTY in outcomes:
        marks.append("empty_retrieval")
    if call.is_trimmed:
        marks.append("history_trimmed")
    if any(tool_use.repeats for tool_use in turn.tool_uses):
        marks.append("repeated_call")
    if turn.error or turn.finish_reason == "error":
        marks.append("model_error")
    return marks


def _new_turn(number: int, node: SpanNode) -> Turn:
    summary = node.summary
    prompt_source = node.prompt_source or summary
    turn = Turn(
        number=number,
        span=node.pk,
        trace=node.trace,
        start_ns=summary.start_ns,
        input=summary.input,
        length=summary.length,
        output=summary.output,
        tools=summary.tools,
        parameters=summary.parameters,
        error=summary.error,
        finish_reason=summary.finish_reason,
        gap=summary.gap,
        dialect=summary.dialect,
        agent=node.agent,
        model=summary.model,
        prompt=prompt_source.prompt,
        variables=summary.variables or prompt_source.variables,
        duration_ms=summary.duration_ms,
        tokens=summary.tokens,
        cost_usd=summary.cost_usd,
    )
    if node.outer_agent:
        turn.extra_parameters = node.outer_agent.summary.parameters
        if not turn.tools:
            turn.tools = node.outer_agent.summary.tools
    for child in node.children:
        if child.summary.kind == "other" and child.summary.parameters:
            turn.extra_parameters = child.summary.parameters
    # Nothing on the span of a model call need say that Spring AI made it.
    if node.parent and node.parent.summary.dialect == spring_ai.NAME and turn.dialect == genai.NAME:
        turn.dialect = spring_ai.NAME
    return turn


def _traced_call(turn: Turn, node: SpanNode, contents: MessageSource) -> TracedCall:
    return TracedCall(
        number=turn.number,
        messages=contents.messages(turn.input),
        length=turn.length,
        output=contents.message(turn.output) if turn.output else None,
        agent=node.agent,
        outer_tool=node.outer_tool.pk if node.outer_tool else None,
        trace=node.trace,
        tool_names=node.summary.tool_names,
        model=turn.model,
        has_whole_input=not turn.gap,
    )
