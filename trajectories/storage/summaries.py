"""Defines what is kept of a span, a message and a trajectory, so that they can be used without any long text.

The names of these fields are keys in stored JSON.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Final, Literal, Protocol

from evalplatform.usage.counts import Tokens
from trajectories.parsing.steps import SpanKind
from trajectories.storage.pieces import Ref

MAX_LABEL = 200

MarkName = Literal["tool_error", "empty_retrieval", "history_trimmed", "repeated_call", "model_error"]

# A tool or a retrieval that went well has an empty outcome.
ToolOutcome = Literal["failed", "empty", ""]
FAILED: Final = "failed"
EMPTY: Final = "empty"

# A gap is the reason why a call's input is not all there. A call with no gap has an empty one.
CAPTURE_OFF = "off"
TRUNCATED = "cut"
KEPT_BY_PROVIDER = "provider"

CONTENT_ID_FIELDS = (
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

StoredText = str | Ref
"""A short text is stored in place, and a long one as content of its own."""


@dataclass
class SpanSummary:
    """What assembly needs of one span. The fields in `CONTENT_ID_FIELDS` hold ids of `Content` rows."""

    raw: int
    """This content is the span as it was sent."""
    kind: SpanKind = "other"
    dialect: str = ""
    title: str = ""
    """This is the span's own name."""
    name: str = ""
    """This is the name of the tool, the retriever or the agent."""
    parent: str = ""
    start_ns: int = 0
    end_ns: int = 0
    error: str = ""
    user: str = ""
    agent: str = ""
    tags: list[str] | None = None
    prompt: list[str] | None = None
    """This holds the prompt's name and its version."""
    variables: int | None = None
    tokens: list[int | None] | None = None
    """These are the fields of `Tokens`, in their order."""
    cost_usd: float | None = None

    # A model call has these.
    model: str = ""
    input: int | None = None
    length: int = 0
    """This many of the messages in `input` were sent. The calls of a transcript share one longer list."""
    output: int | None = None
    tools: int | None = None
    tool_names: int = 0
    """This is a fingerprint of the names of the tools that were offered."""
    parameters: int | None = None
    finish_reason: str = ""
    gap: str = ""

    # A tool has these.
    call_id: str = ""
    arguments: int | None = None
    signature: int = 0
    result: int | None = None

    # A retrieval has these.
    query: int | None = None
    documents: int | None = None
    found: int | None = None
    """This is the number of documents, or None if they were not recorded."""

    @classmethod
    def unpack(cls, packed: str) -> "SpanSummary":
        return cls(**json.loads(packed))

    @property
    def content_ids(self) -> list[int]:
        ids = [getattr(self, name) for name in CONTENT_ID_FIELDS]
        return [content_id for content_id in ids if content_id]

    @property
    def duration_ms(self) -> float | None:
        if not 0 < self.start_ns < self.end_ns:
            return None
        return round((self.end_ns - self.start_ns) / 1e6, 2)


@dataclass(frozen=True)
class StoredCall:
    id: str = ""
    name: str = ""
    arguments: StoredText = ""
    signature: int = 0
    """Calls of one tool with the same arguments have the same signature."""
    result: Ref | None = None
    """Only a tool that the provider ran itself has its result here."""
    thought_signature: StoredText = ""


@dataclass(frozen=True)
class StoredAttachment:
    kind: Literal["image", "file"]
    url: StoredText


@dataclass(frozen=True)
class StoredDocument:
    id: str = ""
    text: StoredText = ""
    score: float | None = None


@dataclass(eq=False)
class StoredMessage:
    id: int
    role: str
    key: int
    """Messages that say the same have the same key."""
    text: StoredText = ""
    reasoning: StoredText = ""
    reasoning_items: list[StoredText] = field(default_factory=list)
    calls: list[StoredCall] = field(default_factory=list)
    attachments: list[StoredAttachment] = field(default_factory=list)
    call_id: str = ""
    name: str = ""
    outcome: ToolOutcome = ""
    sketch: list[int] = field(default_factory=list)
    """Only a system message has one. See `fingerprints.sketch`."""

    @classmethod
    def from_json(cls, content_id: int, stored: dict[str, Any]) -> "StoredMessage":
        message = cls(content_id, **stored)
        if "calls" in stored:
            message.calls = [StoredCall(**call) for call in stored["calls"]]
        if "attachments" in stored:
            message.attachments = [StoredAttachment(**attachment) for attachment in stored["attachments"]]
        return message


class MessageSource(Protocol):
    """Assembly reads messages through this, and so needs no database."""

    def message(self, content_id: int) -> StoredMessage: ...

    def messages(self, list_id: int | None) -> list[StoredMessage]: ...


def stored_tokens(counts: list[Any] | None) -> Tokens:
    """Reads the `tokens` of a span's summary or of a turn."""
    return Tokens(*counts) if counts else Tokens()


def system_count(messages: Sequence[StoredMessage]) -> int:
    """Counts the messages of the system prompt, which come first. A later system message is history."""
    for position, message in enumerate(messages):
        if message.role != "system":
            return position
    return len(messages)


def messages_after_last_reply(messages: list[StoredMessage]) -> list[StoredMessage]:
    for position in reversed(range(len(messages))):
        if messages[position].role == "assistant":
            return messages[position + 1 :]
    return messages


@dataclass
class MarkCount:
    mark: MarkName
    count: int
    first_turn: int


@dataclass(frozen=True)
class PromptUsed:
    name: str
    version: str


@dataclass
class TrajectorySummary:
    """What the list shows of a trajectory. It is stored in `Trajectory.summary`."""

    title: str
    marks: list[MarkCount]
    models: list[str]
    prompts: list[PromptUsed]
    end_users: list[str]
    tags: list[str]
    answer: int | None
    """This is the content id of the last reply that has text."""

    def as_json(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "marks": [vars(mark_count) for mark_count in self.marks],
            "models": self.models,
            "prompts": [vars(prompt) for prompt in self.prompts],
            "end_users": self.end_users,
            "tags": self.tags,
            "answer": self.answer,
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "TrajectorySummary":
        return cls(
            title=stored["title"],
            marks=[MarkCount(**mark_count) for mark_count in stored["marks"]],
            models=stored["models"],
            prompts=[PromptUsed(**prompt) for prompt in stored["prompts"]],
            end_users=stored["end_users"],
            tags=stored["tags"],
            answer=stored["answer"],
        )
