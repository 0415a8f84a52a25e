"""Reads a span in whichever instrumentation's attributes it has. Start at `read_span`.

Each dialect is a module whose `read` returns a span's `Step`, or None for a span that is not its own. To add
one, write that function and list the module in `DIALECTS`.
"""

import logging

from trajectories.dialects import (
    claude_code,
    exported_file,
    genai,
    google_adk,
    langfuse,
    langfuse_events,
    litellm,
    openinference,
    openllmetry,
    pydantic_ai,
    spring_ai,
    strands,
    vercel,
)
from trajectories.dialects.prompt_names import read_prompt
from trajectories.parsing.json_access import as_dict, first_of, text_of, unquoted
from trajectories.parsing.steps import ParsedSpan, Span, Step

logger = logging.getLogger(__name__)

# The GenAI conventions come last, because most of the others build on them.
DIALECTS = [
    exported_file,
    google_adk,
    openinference,
    langfuse,
    vercel,
    strands,
    litellm,
    spring_ai,
    claude_code,
    openllmetry,
    pydantic_ai,
    genai,
]
# An app sets a session id on purpose, while a framework may invent a conversation id for each run.
CONVERSATION_ATTRIBUTES = (
    "session.id",
    "langfuse.session.id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.conversation_id",
    "ai.telemetry.metadata.sessionId",
    "ai.telemetry.metadata.session_id",
    "ai.telemetry.metadata.conversationId",
    "spring.ai.chat.client.conversation.id",
    "gen_ai.conversation.id",
    "gcp.vertex.agent.session_id",
    "ai.telemetry.metadata.threadId",
    "traceloop.association.properties.thread_id",
    "langfuse.observation.metadata.thread_id",
)
USER_ATTRIBUTES = (
    "user.id",
    "enduser.id",
    "langfuse.user.id",
    "traceloop.association.properties.user_id",
    "ai.telemetry.metadata.userId",
    "ai.telemetry.metadata.user_id",
)


def read_span(span: Span) -> ParsedSpan:
    if span.events:
        span = langfuse_events.with_events_applied(span)
    attributes = span.attributes
    step = _read_step(span)
    if not step.error:
        step.error = _error_text(span)
    # LangChain gives the id of a tool's call only in the message that it wraps the result in.
    if not step.call_id and step.result:
        step.call_id = step.result.call_id
    agent = text_of(attributes, "gen_ai.agent.name", "agent.name")
    if not agent and step.kind == "agent":
        agent = step.name
    variables = first_of(attributes, "evalplatform.prompt.variables", "llm.prompt_template.variables")
    prompt_name, prompt_version = read_prompt(attributes)
    return ParsedSpan(
        span=span,
        step=step,
        conversation=_from_span_or_resource(span, CONVERSATION_ATTRIBUTES),
        user=_from_span_or_resource(span, USER_ATTRIBUTES),
        agent=agent,
        prompt_name=prompt_name,
        prompt_version=prompt_version,
        variables=as_dict(variables) or None,
    )


def _read_step(span: Span) -> Step:
    # Logfire announces each span with a copy of its attributes.
    if span.attributes.get("logfire.span_type") == "pending_span":
        return Step("other")
    try:
        for dialect in DIALECTS:
            if step := dialect.read(span):
                return step
    except Exception:
        logger.exception("Span %s could not be interpreted, and is kept as it was sent", span.span_id)
    return Step("other")


def _from_span_or_resource(span: Span, names: tuple[str, ...]) -> str:
    text = text_of(span.attributes, *names) or text_of(span.resource, *names)
    # Langfuse sends metadata as JSON, with its quotes and escapes.
    return unquoted(text)


def _error_text(span: Span) -> str:
    error_type = text_of(span.attributes, "error.type")
    if not (span.failed or error_type):
        return ""
    exception = {}
    for event in span.events:
        if event.name == "exception":
            exception = event.attributes
    if not error_type:
        error_type = text_of(exception, "exception.type")
    message = span.status_message
    # OpenInference puts the whole traceback in the status.
    if not message or "Traceback (most recent call last)" in message:
        message = text_of(exception, "exception.message") or message
    if not message:
        return error_type or "Error"
    class_name = error_type.rpartition(".")[2]
    if class_name in message:
        return message
    return f"{error_type}: {message}"
