"""Sums up a trajectory for the list: from its turns and spans, or from the summaries of its segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from evalplatform.core.text.cleaning import excerpt, storable
from trajectories.assembly.outline import Turn
from trajectories.assembly.tree import SpanNode
from trajectories.deployments import MAX_TAGS
from trajectories.storage.contents import ContentLoader
from trajectories.storage.summaries import MarkCount, PromptUsed, StoredMessage, TrajectorySummary

# An imported call's "time" is only its position in the file, and so is far below this.
FIRST_REAL_NS = 10**15
TITLE_LENGTH = 100
# A row of the list names this many end users. The filter knows them all.
MAX_LISTED_END_USERS = 100


@dataclass
class PartSummary:
    """This sums up a whole trajectory, or one segment of it."""

    span_count: int
    turn_count: int
    period_ns: list[int]
    """These are the first and the last time of any span, or nothing if no span has a real time."""
    releases: list[str]
    """That of the latest span comes last."""
    listed: TrajectorySummary

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "listed": self.listed.as_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "PartSummary":
        fields: dict[str, Any] = {**stored, "listed": TrajectorySummary.from_json(stored["listed"])}
        return cls(**fields)

    def columns(self, received_at: datetime) -> dict[str, Any]:
        """Returns the values of a trajectory's own columns."""
        started_at, ended_at = map(_as_datetime, self.period_ns) if self.period_ns else [received_at] * 2
        duration_ms = round((ended_at - started_at).total_seconds() * 1000) if ended_at > started_at else None
        return {
            "is_priced": False,
            "release": self.releases[-1] if self.releases else "",
            "span_count": self.span_count,
            "turn_count": self.turn_count,
            "started_at": started_at,
            "ended_at": ended_at,
            "duration_ms": duration_ms,
            "summary": {**self.listed.as_json(), "end_users": self.listed.end_users[:MAX_LISTED_END_USERS]},
        }

    def facets(self) -> set[tuple[str, str]]:
        """Returns the kind and the value of each facet."""
        listed = self.listed
        facets = {("release", release) for release in self.releases}
        facets.update(("mark", mark_count.mark) for mark_count in listed.marks)
        facets.update(("model", model) for model in listed.models)
        facets.update(("end_user", end_user) for end_user in listed.end_users)
        facets.update(("tag", tag) for tag in listed.tags)
        for prompt in listed.prompts:
            facets.add(("prompt", prompt.name))
            facets.add(("prompt_version", prompt_facet(prompt.name, prompt.version)))
        return facets


def prompt_facet(name: str, version: str) -> str:
    """Returns the value of the facet for one version of a prompt."""
    return f"{name}\n{version}"


def _as_datetime(nanoseconds: int) -> datetime:
    return datetime.fromtimestamp(nanoseconds / 1e9, UTC)


def summarise(
    turns: Sequence[Turn], nodes: list[SpanNode], contents: ContentLoader, release_of_trace: Mapping[int, str]
) -> PartSummary:
    end_users = set()
    tags: set[str] = set()
    times: list[int] = []
    releases = []
    for node in nodes:
        span = node.summary
        if span.user:
            end_users.add(span.user)
        if span.tags:
            tags.update(span.tags)
        if node.trace in release_of_trace:
            releases.append((span.start_ns, release_of_trace[node.trace]))
        times += (span.start_ns, span.end_ns)
    listed = TrajectorySummary(
        title=_title(turns, contents),
        marks=_count_marks(turns),
        models=list(dict.fromkeys(turn.model for turn in turns if turn.model)),
        prompts=list(dict.fromkeys(PromptUsed(*turn.prompt) for turn in turns if turn.prompt)),
        end_users=sorted(end_users),
        tags=sorted(tags)[:MAX_TAGS],
        answer=_last_answer(turns, contents),
    )
    return PartSummary(
        span_count=len(nodes),
        turn_count=len(turns),
        period_ns=_period(times),
        releases=_latest_last([release for _start_ns, release in sorted(releases)]),
        listed=listed,
    )


def combine(parts: list[PartSummary]) -> PartSummary:
    """Returns the summary of a trajectory whose segments, in their order, have these."""
    listed = TrajectorySummary(title="", marks=[], models=[], prompts=[], end_users=[], tags=[], answer=None)
    whole = PartSummary(span_count=0, turn_count=0, period_ns=[], releases=[], listed=listed)
    marks: dict[str, MarkCount] = {}
    for part in parts:
        if not whole.turn_count:
            listed.title = part.listed.title
        for counted in part.listed.marks:
            first = MarkCount(counted.mark, count=0, first_turn=whole.turn_count + counted.first_turn)
            marks.setdefault(counted.mark, first).count += counted.count
        listed.models += part.listed.models
        listed.prompts += part.listed.prompts
        listed.end_users += part.listed.end_users
        listed.tags += part.listed.tags
        listed.answer = part.listed.answer or listed.answer
        whole.span_count += part.span_count
        whole.turn_count += part.turn_count
        whole.period_ns += part.period_ns
        whole.releases += part.releases
    listed.marks = list(marks.values())
    listed.models = list(dict.fromkeys(listed.models))
    listed.prompts = list(dict.fromkeys(listed.prompts))
    listed.end_users = sorted(set(listed.end_users))
    listed.tags = sorted(set(listed.tags))[:MAX_TAGS]
    whole.period_ns = _period(whole.period_ns)
    whole.releases = _latest_last(whole.releases)
    return whole


def _period(times_ns: list[int]) -> list[int]:
    real_times = [time_ns for time_ns in times_ns if time_ns > FIRST_REAL_NS]
    return [min(real_times), max(real_times)] if real_times else []


def _latest_last(names: list[str]) -> list[str]:
    """Returns each name once, in the order of their last appearances."""
    return list(dict.fromkeys(reversed(names)))[::-1]


def _last_answer(turns: Sequence[Turn], contents: ContentLoader) -> int | None:
    for turn in reversed(turns):
        if turn.output and contents.message(turn.output).text:
            return turn.output
    return None


def _title(turns: Sequence[Turn], contents: ContentLoader) -> str:
    """Returns the start of the first user message."""
    message = title_message(turns, contents)
    return storable(excerpt(contents.text(message.text), TITLE_LENGTH)) if message else ""


def title_message(turns: Sequence[Turn], contents: ContentLoader) -> StoredMessage | None:
    if turns:
        for message in contents.messages(turns[0].input):
            if message.role == "user":
                return message
    return None


def _count_marks(turns: Sequence[Turn]) -> list[MarkCount]:
    counts: dict[str, MarkCount] = {}
    for turn in turns:
        for mark in turn.marks:
            if mark not in counts:
                counts[mark] = MarkCount(mark, count=0, first_turn=turn.number)
            counts[mark].count += 1
    return list(counts.values())
