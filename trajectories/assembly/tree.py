"""Links spans into a tree, whichever of them have arrived so far."""

from dataclasses import dataclass, field

from trajectories.storage.summaries import SpanSummary


@dataclass(eq=False)
class SpanNode:
    """A span in the tree. `build_tree` fills in the fields that have a default."""

    pk: int
    trace: int
    hex_id: str
    start_ns: int
    """Spans are ordered by this. It is the summary's, but for what `storage/ties.py` has changed."""
    summary: SpanSummary
    parent: "SpanNode | None" = None
    children: list["SpanNode"] = field(default_factory=list)
    depth: int = 0
    agent: str = ""
    prompt_source: SpanSummary | None = None
    """This is the nearest span that names a prompt, which may be this one."""
    outer_tool: "SpanNode | None" = None
    """This is the nearest tool or retrieval that the span is inside."""
    outer_agent: "SpanNode | None" = None
    """This is the nearest agent's span that the span is inside, with no tool between them."""
    outer_call: "SpanNode | None" = None
    """This is the model call that the span is directly a part of."""


def time_order(node: SpanNode) -> tuple[int | str, ...]:
    """Returns the key by which spans sort in the order in which they began.

    Where a coarse clock gives a tie, a call comes before its tools, and before a call with more history.
    """
    summary = node.summary
    return node.start_ns, summary.kind != "call", summary.length, node.depth, node.hex_id


def build_tree(nodes: list[SpanNode]) -> list[SpanNode]:
    """Links the nodes, and returns them depth first. A span that is its own ancestor becomes a root."""
    by_id = {(node.trace, node.hex_id): node for node in nodes}
    in_time_order = sorted(nodes, key=time_order)
    roots = []
    for node in in_time_order:
        node.parent = by_id.get((node.trace, node.summary.parent))
        if node.parent:
            node.parent.children.append(node)
        else:
            roots.append(node)
    depth_first = []
    for root in roots:
        depth_first += _walk(root)
    # Any span that no root leads to is in a circle of parents, or below one.
    visited = set(depth_first)
    for node in in_time_order:
        if node not in visited and node.parent:
            node.parent.children.remove(node)
            node.parent = None
            branch = _walk(node)
            depth_first += branch
            visited.update(branch)
    return depth_first


def _walk(root: SpanNode) -> list[SpanNode]:
    """Returns a branch depth first, and lets each node inherit from its parent on the way."""
    branch = []
    waiting = [root]
    while waiting:
        node = waiting.pop()
        branch.append(node)
        if node.parent:
            _inherit(node, node.parent)
        if node.summary.agent:
            node.agent = node.summary.agent
        if node.summary.prompt:
            node.prompt_source = node.summary
        waiting += reversed(node.children)
    return branch


def _inherit(node: SpanNode, parent: SpanNode) -> None:
    node.depth = parent.depth + 1
    node.agent = parent.agent
    kind = parent.summary.kind
    if kind in ("tool", "retrieval"):
        # What runs inside a tool is no part of the agent, the prompt or the call outside it.
        node.outer_tool = parent
        return
    node.outer_tool = parent.outer_tool
    node.prompt_source = parent.prompt_source
    node.outer_agent = parent if kind == "agent" else parent.outer_agent
    if kind == "call":
        node.outer_call = parent
    elif kind == "other":
        node.outer_call = parent.outer_call
