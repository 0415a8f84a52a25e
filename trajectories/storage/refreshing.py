"""Works a trajectory's turns, summary and facets out again from its spans."""

import json
import zlib
from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

from django.db import transaction

from evalplatform.core.db.bulk_sql import chunks, insert_rows, rows_among, update_rows
from evalplatform.core.text.cleaning import excerpt, storable
from trajectories.assembly.outline import Turn
from trajectories.assembly.tree import SpanNode
from trajectories.assembly.turns import assemble
from trajectories.deployments import MAX_TAGS
from trajectories.models import Facet, Store, StoredSpan, Trace, Trajectory
from trajectories.storage.contents import ContentLoader
from trajectories.storage.summaries import MarkCount, PromptUsed, SpanSummary, TrajectorySummary

# An imported call's "time" is only its position in the file, and so is far below this.
FIRST_REAL_NS = 10**15
TITLE_LENGTH = 100
REFRESHED_FIELDS = [
    "is_stale",
    "is_priced",
    "release",
    "span_count",
    "turn_count",
    "started_at",
    "ended_at",
    "duration_ms",
    "summary",
    "packed_outline",
]


def refresh_stale(pk: int | None = None, *, limit: int | None = None) -> None:
    """Refreshes the trajectories whose newest spans have not been assembled yet, or only the one `pk`."""
    stale = Trajectory.objects.filter(is_stale=True).order_by().values_list("pk", flat=True)
    if pk:
        stale = stale.filter(pk=pk)
    for stale_pk in list(stale[:limit]):
        with transaction.atomic():
            Store.locked()
            # Another process may have refreshed or deleted it before the lock was taken.
            refresh(list(stale.filter(pk=stale_pk)))


def load_nodes(trajectory_ids: Collection[int]) -> dict[int, list[SpanNode]]:
    """Returns each trajectory's spans, not yet linked to one another."""
    nodes = defaultdict(list)
    columns = ["trace__trajectory", "pk", "trace", "hex_id", "packed_facts"]
    rows = rows_among(StoredSpan.objects.all(), "trace__trajectory", trajectory_ids, *columns)
    for trajectory_id, pk, trace, hex_id, packed in rows:
        nodes[trajectory_id].append(SpanNode(pk, trace, hex_id, SpanSummary.unpack(packed)))
    return nodes


def refresh(ids: Collection[int]) -> None:
    """Assembles these trajectories and saves the outcome. The store must be locked."""
    nodes_by_trajectory = load_nodes(ids)
    contents = _load_messages(nodes_by_trajectory.values())
    release_of_trace = dict(rows_among(Trace.objects.exclude(release=""), "trajectory", ids, "pk", "release"))
    rows = []
    facet_rows = []
    for pk, received_at in rows_among(Trajectory.objects.all(), "pk", ids, "pk", "received_at"):
        nodes = nodes_by_trajectory[pk]
        outline = assemble(nodes, contents)
        summary = _summarise(outline.turns, nodes, contents)
        started_at, ended_at = _period(nodes, default=received_at)
        packed = zlib.compress(json.dumps(outline.as_json(), separators=(",", ":")).encode())
        releases = _releases(nodes, release_of_trace)
        latest_release = releases[-1] if releases else ""
        duration_ms = round((ended_at - started_at).total_seconds() * 1000) if ended_at > started_at else None
        counts = (len(nodes), len(outline.turns))
        times = (started_at, ended_at, duration_ms)
        rows.append((False, False, latest_release, *counts, *times, summary.as_json(), packed, pk))
        for release in set(releases):
            facet_rows.append((pk, "release", release))
        for kind, value in _facets(summary):
            facet_rows.append((pk, kind, value))
    update_rows(Trajectory, REFRESHED_FIELDS, rows)
    for chunk in chunks(ids):
        Facet.objects.filter(trajectory__in=chunk).delete()
    insert_rows(Facet, ["trajectory_id", "kind", "value"], facet_rows)


def _load_messages(node_lists: Collection[list[SpanNode]]) -> ContentLoader:
    """Loads every message that assembly will read, in a few queries for all the trajectories."""
    list_ids = []
    message_ids = []
    for nodes in node_lists:
        for node in nodes:
            list_ids.append(node.summary.input)
            message_ids.append(node.summary.output)
            message_ids.append(node.summary.result)
    contents = ContentLoader()
    contents.load_trees(list_ids, levels=2)
    contents.load(message_ids)
    return contents


def _period(nodes: list[SpanNode], default: datetime) -> tuple[datetime, datetime]:
    times = []
    for node in nodes:
        for time_ns in (node.summary.start_ns, node.summary.end_ns):
            if time_ns > FIRST_REAL_NS:
                times.append(time_ns)
    if not times:
        return default, default
    return _as_datetime(min(times)), _as_datetime(max(times))


def _releases(nodes: list[SpanNode], release_of_trace: dict[int, str]) -> list[str]:
    """Returns the release of each span whose trace has one, in the order of their starts."""
    starts = []
    for node in nodes:
        if node.trace in release_of_trace:
            starts.append((node.summary.start_ns, release_of_trace[node.trace]))
    return [release for _start_ns, release in sorted(starts)]


def _as_datetime(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC)


def _summarise(turns: list[Turn], nodes: list[SpanNode], contents: ContentLoader) -> TrajectorySummary:
    models = [turn.model for turn in turns if turn.model]
    prompts = [PromptUsed(*turn.prompt) for turn in turns if turn.prompt]
    end_users = {node.summary.user for node in nodes if node.summary.user}
    tags: set[str] = set()
    for node in nodes:
        tags.update(node.summary.tags or ())
    return TrajectorySummary(
        title=_title(turns, contents),
        marks=_count_marks(turns),
        models=list(dict.fromkeys(models)),
        prompts=list(dict.fromkeys(prompts)),
        end_users=sorted(end_users),
        tags=sorted(tags)[:MAX_TAGS],
        answer=_last_answer(turns, contents),
    )


def _last_answer(turns: list[Turn], contents: ContentLoader) -> int | None:
    for turn in reversed(turns):
        if turn.output and contents.message(turn.output).text:
            return turn.output
    return None


def _title(turns: list[Turn], contents: ContentLoader) -> str:
    """Returns the start of the first user message."""
    if not turns:
        return ""
    for message in contents.messages(turns[0].input):
        if message.role == "user":
            return storable(excerpt(contents.text(message.text), TITLE_LENGTH))
    return ""


def _count_marks(turns: list[Turn]) -> list[MarkCount]:
    counts: dict[str, MarkCount] = {}
    for turn in turns:
        for mark in turn.marks:
            if mark not in counts:
                counts[mark] = MarkCount(mark, count=0, first_turn=turn.number)
            counts[mark].count += 1
    return list(counts.values())


def prompt_facet(name: str, version: str) -> str:
    """Returns the value of the facet for one version of a prompt."""
    return f"{name}\n{version}"


def _facets(summary: TrajectorySummary) -> set[tuple[str, str]]:
    """Returns the kind and the value of each facet."""
    facets: set[tuple[str, str]] = set()
    for mark_count in summary.marks:
        facets.add(("mark", mark_count.mark))
    for model in summary.models:
        facets.add(("model", model))
    for end_user in summary.end_users:
        facets.add(("end_user", end_user))
    for tag in summary.tags:
        facets.add(("tag", tag))
    for prompt in summary.prompts:
        facets.add(("prompt", prompt.name))
        facets.add(("prompt_version", prompt_facet(prompt.name, prompt.version)))
    return facets
