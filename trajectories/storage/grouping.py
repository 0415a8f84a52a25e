"""Puts each trace in the trajectory of its app, its environment and its conversation.

A trace that names no conversation is a trajectory of its own. A trace is never split: when a later span
names its conversation, or is further out and names another app, the whole trace moves.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from django.utils import timezone

from evalplatform.core.accounts.bindings import Binding
from evalplatform.core.db.bulk_sql import insert_rows, rows_among, update_rows
from trajectories.deployments import DEFAULT_APP, PRODUCTION, Deployment, deployment_of
from trajectories.models import ContentReference, StoredEvent, StoredSpan, Trace, Trajectory
from trajectories.parsing.steps import LoggedEvent, ParsedSpan, Span
from trajectories.storage import erasing
from trajectories.storage.contents import ContentLoader
from trajectories.storage.packing import as_label
from trajectories.storage.summaries import SpanSummary

# A trajectory's key begins with one of these.
LONE_TRACE = "t"
CONVERSATION = "c"
# A root's rank is this much lower, so that it is outermost even if its service's clock is ahead.
ROOT_LEAD = 2**63
TRACE_COLUMNS = ["trajectory_id", "conversation", "named_at_ns", "outermost_rank", "release"]
TRAJECTORY_COLUMNS = ["key", "external_id", "app", "environment"]


@dataclass
class TracePlacement:
    """This says which trajectory one trace belongs in. `place_traces` fills in the ids."""

    hex_id: str
    external_id: str
    deployment: Deployment
    outermost_rank: int | None = None
    conversation: str = ""
    """This is the digest of the conversation's id, if the trace names one."""
    named_at_ns: int | None = None
    trace: int = 0
    trajectory: int = 0
    moved_from: int = 0
    """If this batch changes what is known of a stored trace, the trace was in this trajectory."""

    @property
    def key(self) -> str:
        if not self.conversation:
            return LONE_TRACE + self.hex_id
        parts = [self.deployment.app, self.deployment.environment, self.conversation]
        return CONVERSATION + _digest(json.dumps(parts))

    def is_further_out(self, rank: int | None, deployment: Deployment) -> bool:
        """Tells whether this placement's outermost span overrules another. The names settle a tie."""
        if self.outermost_rank is None:
            return False
        return rank is None or (self.outermost_rank, self.deployment) < (rank, deployment)

    def is_named_earlier(self, named_at_ns: int | None) -> bool:
        """Of two spans that name a conversation, the earlier one wins, being further out."""
        if self.named_at_ns is None:
            return False
        return named_at_ns is None or self.named_at_ns < named_at_ns

    def trace_row(self) -> tuple[object, ...]:
        """Returns the values of `TRACE_COLUMNS`."""
        release = self.deployment.release
        return (self.trajectory, self.conversation, self.named_at_ns, self.outermost_rank, release)

    def trajectory_row(self) -> tuple[str, ...]:
        """Returns the values of `TRAJECTORY_COLUMNS`."""
        return (self.key, self.external_id, self.deployment.app, self.deployment.environment)


def span_rank(span: Span) -> int:
    """The span with the lowest rank is a trace's outermost: its root, or else the one that began first."""
    return span.start_ns if span.parent_id else span.start_ns - ROOT_LEAD


def plan_placements(
    spans: Sequence[ParsedSpan], events: Sequence[LoggedEvent], labels: Mapping[str, str], binding: Binding
) -> dict[str, TracePlacement]:
    """Returns, by trace id, where each trace belongs as far as this batch tells."""
    trace_ids = [parsed.span.trace_id for parsed in spans]
    trace_ids += [event.trace_id for event in events]
    undecided = Deployment(binding.app or DEFAULT_APP, binding.environment or PRODUCTION)
    placements = {}
    for trace_id in dict.fromkeys(trace_ids):
        placements[trace_id] = TracePlacement(trace_id, as_label(labels.get(trace_id, trace_id)), undecided)
    for parsed in spans:
        placement = placements[parsed.span.trace_id]
        _note_deployment(placement, parsed.span, binding)
        if parsed.conversation:
            _note_conversation(placement, parsed)
    return placements


def _note_deployment(placement: TracePlacement, span: Span, binding: Binding) -> None:
    rank = span_rank(span)
    if placement.outermost_rank is not None and placement.outermost_rank < rank:
        return
    deployment = deployment_of(span, binding)
    if not placement.is_further_out(rank, deployment):
        placement.outermost_rank = rank
        placement.deployment = deployment


def _note_conversation(placement: TracePlacement, parsed: ParsedSpan) -> None:
    span = parsed.span
    # On a coarse clock a parent starts with its child, and a root must still come first.
    named_at_ns = span.start_ns if span.parent_id else span.start_ns - 1
    if placement.named_at_ns is None or named_at_ns < placement.named_at_ns:
        placement.conversation = _digest(parsed.conversation)
        placement.external_id = as_label(parsed.conversation)
        placement.named_at_ns = named_at_ns


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def stored_placements(hex_ids: Iterable[str]) -> Iterator[TracePlacement]:
    """Yields where each of these traces is now, if it is stored."""
    columns = ["hex_id", "pk", *TRACE_COLUMNS]
    columns += ["trajectory__external_id", "trajectory__app", "trajectory__environment"]
    for row in rows_among(Trace.objects.all(), "hex_id", hex_ids, *columns):
        hex_id, pk, trajectory, conversation, named_at_ns, rank, release, external_id, app, environment = row
        yield TracePlacement(
            hex_id=hex_id,
            external_id=external_id,
            deployment=Deployment(app, environment, release),
            outermost_rank=rank,
            conversation=conversation,
            named_at_ns=named_at_ns,
            trace=pk,
            trajectory=trajectory,
        )


def place_traces(placements: dict[str, TracePlacement]) -> set[int]:
    """Creates or moves the traces, and returns the trajectories that lost one and still have others."""
    changed = []
    leaving = []
    relabelled = []
    for stored in stored_placements(placements):
        placement = placements[stored.hex_id]
        _merge(placement, stored)
        if placement != stored:
            changed.append(placement)
            placement.moved_from = stored.trajectory
        if placement.key != stored.key:
            placement.trajectory = 0
            leaving.append(placement)
        elif placement.trajectory_row() != stored.trajectory_row():
            # Only a lone trace has the same key in another app.
            relabelled.append((*placement.trajectory_row(), placement.trajectory))
    update_rows(Trajectory, TRAJECTORY_COLUMNS, relabelled)
    _find_trajectories(list(placements.values()), leaving)
    _insert_new_traces(placements)
    update_rows(Trace, TRACE_COLUMNS, [(*placement.trace_row(), placement.trace) for placement in changed])
    moved = [placement for placement in leaving if placement.trajectory != placement.moved_from]
    return _move_references(moved)


def _merge(placement: TracePlacement, stored: TracePlacement) -> None:
    """Keeps what is stored of a trace, except where this batch overrules it."""
    placement.trace = stored.trace
    placement.trajectory = stored.trajectory
    if not placement.is_further_out(stored.outermost_rank, stored.deployment):
        placement.outermost_rank = stored.outermost_rank
        placement.deployment = stored.deployment
    if not placement.is_named_earlier(stored.named_at_ns):
        placement.conversation = stored.conversation
        placement.external_id = stored.external_id
        placement.named_at_ns = stored.named_at_ns


def _find_trajectories(placements: list[TracePlacement], leaving: list[TracePlacement]) -> None:
    """Gives each placement its trajectory: one that has its key, one that is renamed, or a new one."""
    unplaced = [placement for placement in placements if not placement.trajectory]
    by_key = {placement.key: placement for placement in unplaced}
    id_of_key = dict(rows_among(Trajectory.objects.all(), "key", by_key, "key", "pk"))
    still_wanted = set(id_of_key.values())
    old_ids = {placement.moved_from for placement in leaving}
    trace_counts = Counter(
        pk for (pk,) in rows_among(Trace.objects.all(), "trajectory", old_ids, "trajectory")
    )
    renamed = []
    for placement in leaving:
        old_id = placement.moved_from
        # A trace that was alone keeps its address, if it is the first under its new key.
        if placement.key not in id_of_key and trace_counts[old_id] == 1 and old_id not in still_wanted:
            id_of_key[placement.key] = old_id
            renamed.append((*placement.trajectory_row(), old_id))
    update_rows(Trajectory, TRAJECTORY_COLUMNS, renamed)
    new = [placement for key, placement in by_key.items() if key not in id_of_key]
    id_of_key |= _insert_trajectories(new)
    for placement in unplaced:
        placement.trajectory = id_of_key[placement.key]


def _insert_trajectories(placements: list[TracePlacement]) -> dict[str, int]:
    """Inserts empty trajectories, and returns their ids by key."""
    now = timezone.now()
    blank = {
        "release": "",
        "received_at": now,
        "started_at": now,
        "ended_at": now,
        "is_stale": True,
        "is_priced": False,
        "span_count": 0,
        "turn_count": 0,
        "summary": {},
        "packed_outline": b"",
    }
    rows = [(*placement.trajectory_row(), *blank.values()) for placement in placements]
    insert_rows(Trajectory, [*TRAJECTORY_COLUMNS, *blank], rows)
    keys = [placement.key for placement in placements]
    return dict(rows_among(Trajectory.objects.all(), "key", keys, "key", "pk"))


def _insert_new_traces(placements: dict[str, TracePlacement]) -> None:
    new = {hex_id: placement for hex_id, placement in placements.items() if not placement.trace}
    rows = [(hex_id, *placement.trace_row()) for hex_id, placement in new.items()]
    insert_rows(Trace, ["hex_id", *TRACE_COLUMNS], rows)
    for hex_id, pk in rows_among(Trace.objects.all(), "hex_id", new, "hex_id", "pk"):
        new[hex_id].trace = pk


def _move_references(moved: list[TracePlacement]) -> set[int]:
    """Makes the references to content follow the traces. Returns the old trajectories that are not empty."""
    if not moved:
        return set()
    _refer_to_stored_content({placement.trace: placement.trajectory for placement in moved})
    # An old trajectory's references are made again from the traces that stay in it.
    old_ids = {placement.moved_from for placement in moved}
    staying = dict(rows_among(Trace.objects.all(), "trajectory", old_ids, "pk", "trajectory"))
    content_ids = erasing.delete_references(old_ids)
    _refer_to_stored_content(staying)
    not_empty = set(staying.values())
    erasing.delete_trajectories(old_ids - not_empty)
    erasing.delete_unreferenced(content_ids)
    return not_empty


def _refer_to_stored_content(trajectory_of_trace: dict[int, int]) -> None:
    """Makes each trace's trajectory refer to all that the trace's stored spans and events use."""
    roots: dict[int, list[int]] = defaultdict(list)
    spans = rows_among(StoredSpan.objects.all(), "trace", trajectory_of_trace, "trace", "packed_facts")
    for trace, packed in spans:
        roots[trajectory_of_trace[trace]] += SpanSummary.unpack(packed).content_ids
    events = rows_among(StoredEvent.objects.all(), "trace", trajectory_of_trace, "trace", "content_id")
    for trace, content_id in events:
        roots[trajectory_of_trace[trace]].append(content_id)
    contents = ContentLoader()
    # Loading it all at once saves queries for each trajectory.
    contents.load_trees(chain.from_iterable(roots.values()))
    rows = []
    for trajectory, root_ids in roots.items():
        for content_id in contents.load_trees(root_ids):
            rows.append((trajectory, content_id))
    insert_rows(ContentReference, ["trajectory_id", "content_id"], rows)
