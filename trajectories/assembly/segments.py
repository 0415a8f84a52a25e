"""Assembles one segment of a long trajectory, from the spans around it and from what earlier ones carry on.

A turn's number depends on all that came before it. So a segment numbers its turns from 1, and its links to
other turns, `previous` and `repeats`, hold the negated id of that turn's span until they are read.
"""

from dataclasses import astuple, dataclass, field

from trajectories.assembly.lineage import MAX_CANDIDATES, TracedCall
from trajectories.assembly.outline import Outline, Turn, pack_json, unpack_json
from trajectories.assembly.tool_uses import TurnLine
from trajectories.assembly.tree import SpanNode
from trajectories.assembly.turns import LinkedSpans
from trajectories.storage.summaries import MessageSource

# The lines of this many of the latest calls are carried on, each with this many of its latest tool calls.
CARRIED_LINES = 500
CARRIED_SIGNATURES = 1000


@dataclass(frozen=True)
class CarriedCall:
    """This is an agent's latest call. The agent can go on from it, however much others do meanwhile."""

    span: int
    input: int | None
    length: int
    output: int | None
    agent: str
    outer_tool: int | None
    trace: int
    tool_names: int
    model: str
    has_whole_input: bool

    @classmethod
    def of(cls, turn: Turn, call: TracedCall) -> "CarriedCall":
        return cls(
            span=turn.span,
            input=turn.input,
            length=call.length,
            output=turn.output,
            agent=call.agent,
            outer_tool=call.outer_tool,
            trace=call.trace,
            tool_names=call.tool_names,
            model=call.model,
            has_whole_input=call.has_whole_input,
        )

    def loaded(self, number: int, contents: MessageSource) -> TracedCall:
        return TracedCall(
            number=number,
            messages=contents.messages(self.input),
            length=self.length,
            output=contents.message(self.output) if self.output else None,
            agent=self.agent,
            outer_tool=self.outer_tool,
            trace=self.trace,
            tool_names=self.tool_names,
            model=self.model,
            has_whole_input=self.has_whole_input,
        )


@dataclass
class CarriedState:
    """This is what one segment hands to the next."""

    calls: list[CarriedCall] = field(default_factory=list)
    lines: dict[int, TurnLine] = field(default_factory=dict)

    def pack(self) -> bytes:
        # Many calls share one line, which is stored once and named by its position.
        distinct = {id(line): line for line in self.lines.values()}
        positions = {identity: position for position, identity in enumerate(distinct)}
        stored = {
            "calls": [astuple(call) for call in self.calls],
            "lines": [list(line.items())[-CARRIED_SIGNATURES:] for line in distinct.values()],
            "line_of_call": [(link, positions[id(line)]) for link, line in self.lines.items()],
        }
        return pack_json(stored)

    @classmethod
    def unpack(cls, packed: bytes) -> "CarriedState":
        if not packed:
            return cls()
        stored = unpack_json(packed)
        lines = [dict(items) for items in stored["lines"]]
        return cls(
            calls=[CarriedCall(*fields) for fields in stored["calls"]],
            lines={link: lines[position] for link, position in stored["line_of_call"]},
        )


def assemble_segment(
    nodes: list[SpanNode], period: range, carried: CarriedState, contents: MessageSource
) -> tuple[Outline, CarriedState]:
    """Returns the outline of those spans that began in the period, and what the next segment needs."""
    loaded_spans = {node.pk for node in nodes}
    distant = [call for call in carried.calls if call.span not in loaded_spans]
    # These are numbered so that they come before every call among the nodes.
    earlier = {call.loaded(number, contents): call for number, call in enumerate(distant, -len(distant))}
    linked = LinkedSpans(nodes, contents, list(earlier))

    for call, carried_call in earlier.items():
        call.number = -carried_call.span
    for node, call in linked.calls.items():
        call.number = -node.pk
    own_calls = [node for node in linked.calls if node.start_ns in period]
    turns = linked.finish_turns(own_calls, carried.lines)
    lump_sums = [lump_sum for node, lump_sum in linked.lump_sums.items() if node.start_ns in period]

    calls = _latest_calls(linked, earlier, until_ns=period.stop)
    links = [-call.span for call in calls] + list(carried.lines)[-CARRIED_LINES:]
    wanted = set(links)
    lines = {link: line for link, line in carried.lines.items() if link in wanted}
    return Outline(turns, lump_sums), CarriedState(calls, lines)


def _latest_calls(
    linked: LinkedSpans, earlier: dict[TracedCall, CarriedCall], *, until_ns: int
) -> list[CarriedCall]:
    """Returns the latest call of each of the agents that were active last, the newest last."""
    candidates: dict[TracedCall, CarriedCall | Turn] = dict(earlier)
    for node, call in linked.calls.items():
        if node.start_ns < until_ns:
            candidates[call] = linked.turns[node]
    latest: dict[tuple[str, bool, int], CarriedCall] = {}
    for call, source in reversed(candidates.items()):
        agent = (call.agent, call.outer_tool is None, linked.family_of[call])
        if agent not in latest and len(latest) < MAX_CANDIDATES:
            latest[agent] = CarriedCall.of(source, call) if isinstance(source, Turn) else source
    return list(reversed(latest.values()))
