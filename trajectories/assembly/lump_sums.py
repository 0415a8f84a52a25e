"""Finds the tokens and the fees that an agent's run reported only as a whole."""

from collections import defaultdict
from collections.abc import Callable

from trajectories.assembly.outline import LumpSum, Turn
from trajectories.assembly.tree import SpanNode


def find_lump_sums(tree: list[SpanNode], turns: dict[SpanNode, Turn]) -> dict[SpanNode, LumpSum]:
    """Returns the lump sums by agent, and notes which turns' fees are in one. `tree` is depth first."""
    with_tokens = _sole_reporters(tree, turns, _reports_tokens)
    with_fees = _sole_reporters(tree, turns, _reports_fee)
    paid_for = set(with_fees)
    for node in tree:
        if node.parent in paid_for:
            paid_for.add(node)
    for node, turn in turns.items():
        turn.is_in_lump_sum = node in paid_for
    lump_sums = {}
    for node in tree:
        if node in with_tokens or node in with_fees:
            tokens = node.summary.tokens if node in with_tokens else None
            cost_usd = node.summary.cost_usd if node in with_fees else None
            lump_sums[node] = LumpSum(tokens, cost_usd)
    return lump_sums


def _reports_tokens(node: SpanNode) -> bool:
    return bool(node.summary.tokens)


def _reports_fee(node: SpanNode) -> bool:
    return node.summary.cost_usd is not None


def _sole_reporters(
    tree: list[SpanNode], turns: dict[SpanNode, Turn], reports: Callable[[SpanNode], bool]
) -> set[SpanNode]:
    """Returns the agents that report a figure while nothing inside them does."""
    has_reporter_inside: set[SpanNode | None] = set()
    agents = []
    for node in reversed(tree):
        if node in has_reporter_inside:
            has_reporter_inside.add(node.parent)
        elif reports(node):
            has_reporter_inside.add(node.parent)
            if node.summary.kind == "agent":
                agents.append(node)
    # A branch whose parent span is late, or was filtered out, may be inside any of these agents.
    root_of: dict[SpanNode, SpanNode] = {}
    orphaned_roots: dict[int, set[SpanNode]] = defaultdict(set)
    for node in tree:
        root = root_of[node.parent] if node.parent else node
        root_of[node] = root
        is_billed_call = node in turns and (_reports_tokens(node) or reports(node))
        if is_billed_call and root.summary.parent:
            orphaned_roots[node.trace].add(root)
    return {agent for agent in agents if orphaned_roots[agent.trace] <= {root_of[agent]}}
