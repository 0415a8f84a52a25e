"""Stored traces gain their app, environment, release and tags, and merged conversations come apart.

This reads the stored format with code of its own, so that it does the same whatever the product becomes.
"""

import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from django.db import migrations

APP = ("evalplatform.app", "service.namespace", "openinference.project.name", "service.name")
ENVIRONMENT = ("deployment.environment.name", "deployment.environment", "langfuse.environment")
RELEASE = ("langfuse.release", "service.version")
TAGS = (
    "evalplatform.tags",
    "langfuse.trace.tags",
    "langfuse.tags",
    "tag.tags",
    "logfire.tags",
    "ai.telemetry.metadata.tags",
)
CONTENT_FIELDS = (
    "raw",
    "variables",
    "input",
    "output",
    "tools",
    "parameters",
    "arguments",
    "result",
    "query",
    "documents",
)
MAX_NAME_LENGTH = 200
MAX_TAGS = 50
ROOT_LEAD = 2**63
TRAJECTORIES_AT_ONCE = 100


def chunks(items: Iterable[Any], size: int = 900) -> Iterator[list[Any]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


@dataclass(frozen=True)
class ChildId:
    id: int


class OldContents:
    """Reads pieces of content. Each is its JSON, with NaN for a child, and a line of the children's ids."""

    def __init__(self, apps: Any) -> None:
        self._table = apps.get_model("trajectories", "Content").objects
        self._pieces: dict[int, tuple[str, list[int]]] = {}

    def load(self, ids: Iterable[int]) -> None:
        for chunk in chunks({pk for pk in ids if pk not in self._pieces}):
            for pk, stored in self._table.filter(pk__in=chunk).values_list("pk", "data"):
                data = bytes(stored)
                plain = zlib.decompress(data) if data.startswith(b"x") else data
                encoded, _newline, last_line = plain.rpartition(b"\n")
                self._pieces[pk] = (
                    encoded.decode("utf-8", "surrogatepass"),
                    list(map(int, last_line.split())),
                )

    def value(self, pk: int) -> Any:
        self.load([pk])
        text, child_ids = self._pieces[pk]
        children = map(ChildId, child_ids)
        return json.loads(text, parse_constant=lambda placeholder: next(children))

    def resolved(self, value: Any) -> Any:
        if isinstance(value, ChildId):
            return self.resolved(self.value(value.id))
        if isinstance(value, dict):
            return {name: self.resolved(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self.resolved(item) for item in value]
        return value

    def with_descendants(self, ids: set[int]) -> set[int]:
        reached: set[int] = set()
        while ids:
            self.load(ids)
            reached |= ids
            ids = {child for pk in ids for child in self._pieces[pk][1]} - reached
        return reached


@dataclass
class OldTrace:
    pk: int
    # These are the rank, app, environment and release of its outermost span.
    outermost: tuple[int, str, str, str] | None = None
    span_count: int = 0
    first_start_ns: int = 0
    last_start_ns: int = 0
    tags: set[str] = field(default_factory=set)
    content_ids: set[int] = field(default_factory=set)

    @property
    def place(self) -> tuple[str, str]:
        return self.outermost[1:3] if self.outermost else ("default", "production")

    @property
    def release(self) -> str:
        return self.outermost[3] if self.outermost else ""


def as_name(value: Any) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    encoded = text.strip()[:MAX_NAME_LENGTH].encode("utf-16-le", "surrogatepass")
    return encoded.decode("utf-16-le", "replace").replace("\x00", "␀").strip()


def first_name(sources: list[dict[str, Any]], attributes: tuple[str, ...]) -> str:
    for attribute in attributes:
        for source in sources:
            if name := as_name(source.get(attribute)):
                return name
    return ""


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return [value]
    return value if isinstance(value, list) else [value]


def tags_in(own: dict[str, Any], resource: dict[str, Any]) -> list[str]:
    tags: set[str] = set()
    for attribute in TAGS:
        if value := own.get(attribute) or resource.get(attribute):
            tags.update(map(as_name, as_list(value)))
    return sorted(tags - {""})[:MAX_TAGS]


def claims_of(contents: OldContents, raw_id: int) -> list[dict[str, Any]]:
    """Returns those attributes of a span, and those of its resource, that say where it comes from."""
    raw = contents.value(raw_id)
    resource = contents.value(raw["resource"].id) if "resource" in raw else {}
    wanted = {*APP, *ENVIRONMENT, *RELEASE, *TAGS}
    claims = []
    for attributes in (raw["attributes"], resource):
        claims.append({name: contents.resolved(attributes[name]) for name in wanted & attributes.keys()})
    return claims


def read_traces(apps: Any, contents: OldContents, trajectory_ids: list[int]) -> dict[int, list[OldTrace]]:
    """Returns each trajectory's traces, and writes each span's tags into its summary."""
    spans = apps.get_model("trajectories", "StoredSpan").objects
    stored_traces = apps.get_model("trajectories", "Trace").objects.filter(trajectory__in=trajectory_ids)
    traces = {}
    by_trajectory = defaultdict(list)
    for pk, trajectory_id in stored_traces.order_by("pk").values_list("pk", "trajectory"):
        traces[pk] = OldTrace(pk)
        by_trajectory[trajectory_id].append(traces[pk])
    rows = spans.filter(trace__trajectory__in=trajectory_ids).values_list("pk", "trace", "packed_facts")
    summaries = [(pk, trace_id, json.loads(packed)) for pk, trace_id, packed in rows]
    contents.load(summary["raw"] for _pk, _trace_id, summary in summaries)
    for pk, trace_id, summary in summaries:
        claims = claims_of(contents, summary["raw"])
        note_span(traces[trace_id], summary, claims)
        if tags := tags_in(*claims):
            traces[trace_id].tags.update(tags)
            packed = json.dumps({**summary, "tags": tags}, separators=(",", ":"), ensure_ascii=False)
            spans.filter(pk=pk).update(packed_facts=packed)
    return by_trajectory


def note_span(trace: OldTrace, summary: dict[str, Any], claims: list[dict[str, Any]]) -> None:
    start_ns = summary.get("start_ns", 0)
    candidate = (
        start_ns if summary.get("parent") else start_ns - ROOT_LEAD,
        first_name(claims, APP) or "default",
        first_name(claims, ENVIRONMENT) or "production",
        first_name(claims, RELEASE),
    )
    trace.outermost = min(trace.outermost or candidate, candidate)
    trace.first_start_ns = min(trace.first_start_ns, start_ns) if trace.span_count else start_ns
    trace.last_start_ns = max(trace.last_start_ns, start_ns)
    trace.span_count += 1
    trace.content_ids.update(summary[name] for name in CONTENT_FIELDS if summary.get(name))


def last_answer(contents: OldContents, packed_outline: bytes) -> int | None:
    if not packed_outline:
        return None
    for turn in reversed(json.loads(zlib.decompress(packed_outline))["turns"]):
        if turn.get("output") and contents.value(turn["output"]).get("text"):
            return int(turn["output"])
    return None


def new_key(old_key: str, app: str, environment: str) -> str:
    if old_key.startswith("t"):
        return old_key
    parts = json.dumps([app, environment, old_key[1:]])
    return "c" + hashlib.sha256(parts.encode()).hexdigest()[:32]


def describe(apps: Any, trajectory: Any, traces: list[OldTrace], old_key: str) -> None:
    """Saves the trajectory as that of these traces, which share an app and an environment."""
    trajectory.app, trajectory.environment = traces[0].place
    trajectory.key = new_key(old_key, trajectory.app, trajectory.environment)
    releases = sorted((trace.last_start_ns, trace.release) for trace in traces if trace.release)
    trajectory.release = releases[-1][1] if releases else ""
    tags = sorted({tag for trace in traces for tag in trace.tags})[:MAX_TAGS]
    trajectory.summary = {**trajectory.summary, "tags": tags}
    if trajectory.ended_at > trajectory.started_at:
        trajectory.duration_ms = round((trajectory.ended_at - trajectory.started_at).total_seconds() * 1000)
    trajectory.save()
    for trace in traces:
        apps.get_model("trajectories", "Trace").objects.filter(pk=trace.pk).update(
            trajectory=trajectory.pk,
            conversation=old_key[1:] if old_key.startswith("c") else "",
            outermost_rank=trace.outermost[0] if trace.outermost else None,
            release=trace.release,
        )
    facets = {("tag", tag) for tag in tags} | {("release", release) for _start_ns, release in releases}
    facet_table = apps.get_model("trajectories", "Facet")
    facet_table.objects.bulk_create(
        facet_table(trajectory_id=trajectory.pk, kind=kind, value=value) for kind, value in facets
    )


def refer_to_content(apps: Any, contents: OldContents, trajectory_id: int, traces: list[OldTrace]) -> None:
    """Makes the trajectory refer to what its own traces use, and to nothing else."""
    events = apps.get_model("trajectories", "StoredEvent").objects.filter(trace__trajectory=trajectory_id)
    used = set(events.values_list("content_id", flat=True))
    for trace in traces:
        used |= trace.content_ids
    references = apps.get_model("trajectories", "ContentReference")
    references.objects.filter(trajectory=trajectory_id).delete()
    references.objects.bulk_create(
        references(trajectory_id=trajectory_id, content_id=pk) for pk in contents.with_descendants(used)
    )


def take_apart(apps: Any, contents: OldContents, trajectory: Any, groups: list[list[OldTrace]]) -> None:
    """Makes a trajectory of each group. The first keeps the address, and all are assembled again."""
    references = apps.get_model("trajectories", "ContentReference").objects
    first_id = trajectory.pk
    referred_before = set(references.filter(trajectory=first_id).values_list("content_id", flat=True))
    old_key = trajectory.key
    trajectory.is_stale = True
    ids = []
    for traces in groups:
        trajectory.span_count = sum(trace.span_count for trace in traces)
        describe(apps, trajectory, traces, old_key)
        ids.append(trajectory.pk)
        # With no id, the next save makes a new row.
        trajectory.pk = None
    for pk, traces in zip(ids, groups, strict=True):
        refer_to_content(apps, contents, pk, traces)
    # What no span uses any more stays with the first, so that it is still deleted with it.
    unused = referred_before - set(references.filter(trajectory__in=ids).values_list("content_id", flat=True))
    references.bulk_create(references.model(trajectory_id=first_id, content_id=pk) for pk in unused)


def fill_in(apps: Any, schema_editor: Any) -> None:
    trajectories = apps.get_model("trajectories", "Trajectory").objects.order_by("pk")
    for ids in chunks(list(trajectories.values_list("pk", flat=True)), TRAJECTORIES_AT_ONCE):
        contents = OldContents(apps)
        traces_by_trajectory = read_traces(apps, contents, ids)
        for trajectory in trajectories.filter(pk__in=ids):
            trajectory.summary["answer"] = last_answer(contents, trajectory.packed_outline)
            groups = defaultdict(list)
            for trace in sorted(traces_by_trajectory[trajectory.pk], key=lambda trace: trace.first_start_ns):
                groups[trace.place].append(trace)
            if len(groups) > 1:
                take_apart(apps, contents, trajectory, list(groups.values()))
            elif groups:
                describe(apps, trajectory, traces_by_trajectory[trajectory.pk], trajectory.key)


class Migration(migrations.Migration):
    dependencies = [("trajectories", "0010_apps")]
    operations = [migrations.RunPython(fill_in)]
