"""From a trajectory's spans to its turns and their marks. The order of arrival makes no difference."""

from collections import defaultdict
from typing import TYPE_CHECKING

from trajectories.assembly.actions import SpanMatcher, add_issued_calls
from trajectories.assembly.lineage import Call, link_calls
from trajectories.assembly.outline import Outline, Turn
from trajectories.assembly.tree import Node, grow_tree
from trajectories.storage.facts import EMPTY, FAILED

if TYPE_CHECKING:
    from trajectories.storage.contents import Contents


def assemble(nodes: list[Node], contents: "Contents") -> Outline:
    tree = grow_tree(nodes)
    in_time = sorted(tree, key=lambda node: node.order)
    chosen = _model_calls(tree)
    called = [node for node in in_time if node in chosen]
    turns = {node: _turn(number, node) for number, node in enumerate(called, start=1)}
    calls = [_call(turn, node, contents) for node, turn in turns.items()]
    link_calls(calls)
    add_issued_calls(list(turns.values()), calls, contents)
    matcher = SpanMatcher(turns, contents)
    for node in in_time:
        matcher.take(node)
    made: dict[tuple[object, int], int] = {}
    for (node, turn), call in zip(turns.items(), calls, strict=True):
        turn.previous, turn.is_fresh = call.previous.number if call.previous else None, call.is_fresh
        for action in turn.actions:
            if action.signature:
                key = (call.agent, call.caller), action.signature
                action.repeats, made[key] = made.get(key), turn.number
        outcomes = {one.outcome for one in turn.actions} | {one.outcome for one in turn.retrievals}
        marks = {
            "tool_error": FAILED in outcomes,
            "empty_retrieval": EMPTY in outcomes,
            "history_trimmed": call.is_trimmed,
            "repeated_call": any(action.repeats for action in turn.actions),
            "model_error": bool(node.facts.error) or node.facts.finish_reason == "error",
        }
        turn.marks = [mark for mark, applies in marks.items() if applies]
    return Outline(list(turns.values()), _lump_sums(tree, chosen))


def _model_calls(tree: list[Node]) -> set[Node]:
    """A framework and its client may each record one call, one inside the other. It counts once."""
    calls = {node for node in tree if node.facts.kind == "call"}
    inner: dict[Node, list[Node]] = defaultdict(list)
    for node in reversed(tree):
        if node.facts.kind != "call":
            continue
        standing, facts = inner.get(node) or [node], node.facts
        if len(standing) == 1 and standing != [node]:
            only = standing[0].facts
            kept, other = (facts, only) if only.gap and not facts.gap else (only, facts)
            for name in ("tokens", "cost_usd", "model", "output", "error"):
                setattr(kept, name, getattr(kept, name) or getattr(other, name))
            if kept is facts:
                calls -= set(standing)
                standing = [node]
        if standing != [node]:
            calls.discard(node)
        if node.wrapper:
            inner[node.wrapper] += standing
    return calls


def _turn(number: int, node: Node) -> Turn:
    facts = node.facts
    shared = ("input", "length", "output", "gap", "dialect", "model", "duration_ms", "tokens", "cost_usd")
    turn = Turn(
        number, node.pk, node.trace, agent=node.agent, **{name: getattr(facts, name) for name in shared}
    )
    prompted = node.prompted or facts
    turn.prompt, turn.variables = prompted.prompt, facts.variables or prompted.variables
    return turn


def _call(turn: Turn, node: Node, contents: "Contents") -> Call:
    return Call(
        turn.number,
        contents.messages(turn.input),
        turn.length,
        contents.message(turn.output) if turn.output else None,
        agent=node.agent,
        caller=node.action.pk if node.action else None,
        trace=node.trace,
        tool_names=node.facts.tool_names,
        is_whole=not turn.gap,
    )


def _lump_sums(tree: list[Node], calls: set[Node]) -> list[tuple[list[int | None] | None, float | None]]:
    """A parent's usage counts only where nothing inside it reports any."""
    covered: set[Node | None] = set()
    sums = []
    for node in reversed(tree):
        if node.facts.tokens or node in covered:
            covered.add(node.parent)
            if node not in covered and node not in calls and node.facts.kind == "agent":
                sums.append((node.facts.tokens, node.facts.cost_usd))
    return sums
