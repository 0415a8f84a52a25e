"""Defines the common form that every dialect and every file format is read into."""

from dataclasses import dataclass, field
from typing import Any, Literal

from evalplatform.chat.messages import Message
from evalplatform.usage.counts import Tokens

SpanKind = Literal["call", "tool", "retrieval", "agent", "other"]
NO_TOKENS = Tokens()


@dataclass(frozen=True)
class ParsedDocument:
    id: str
    text: str
    score: float | None = None


@dataclass
class Step:
    """A step is what one span means. Each kind of step fills in its own group of fields."""

    kind: SpanKind
    dialect: str = ""
    name: str = ""
    """This is the name of the tool, the retriever or the agent."""
    error: str = ""
    tokens: Tokens = NO_TOKENS
    cost_usd: float | None = None

    model: str = ""
    messages: list[Message] = field(default_factory=list)
    length: int | None = None
    """The calls of a transcript share one list of messages. This many of them are this call's input."""
    output: Message | None = None
    tools: list[dict[str, Any]] | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    finish_reason: str = ""
    is_truncated: bool = False
    """The exporter dropped or truncated some of the input, or of a tool's arguments."""

    call_id: str = ""
    arguments: str = ""
    result: Message | None = None

    query: str = ""
    documents: list[ParsedDocument] | None = None
    """This is None if the documents were not recorded."""


@dataclass
class SpanEvent:
    name: str
    time_ns: int
    attributes: dict[str, Any]


@dataclass
class Span:
    """A span as the exporter sent it."""

    trace_id: str
    span_id: str
    parent_id: str = ""
    name: str = ""
    start_ns: int = 0
    end_ns: int = 0
    failed: bool = False
    status_message: str = ""
    attributes: dict[str, Any] = field(default_factory=dict)
    events: list[SpanEvent] = field(default_factory=list)
    links: list[dict[str, Any]] = field(default_factory=list)
    dropped: int = 0
    """The exporter says that it left out this many attributes and events."""
    resource: dict[str, Any] = field(default_factory=dict)
    scope: dict[str, Any] = field(default_factory=dict)


@dataclass
class LoggedEvent:
    """An event that was sent as a log record, apart from its span."""

    trace_id: str
    span_id: str
    event: SpanEvent
    resource: dict[str, Any] = field(default_factory=dict)
    """It tells whose rules of redaction hold, and is not stored."""


@dataclass
class ParsedSpan:
    """A span together with its meaning, and the conversation, user, agent and prompt that it names."""

    span: Span
    step: Step
    conversation: str = ""
    user: str = ""
    agent: str = ""
    prompt_name: str = ""
    prompt_version: str = ""
    variables: dict[str, Any] | None = None
