"""Reads OpenInference, the conventions of Arize Phoenix's instrumentations."""

from typing import Any

from evalplatform.core.text.canonical import parsed
from evalplatform.usage.counts import Tokens
from trajectories.dialects import genai
from trajectories.parsing import bodies
from trajectories.parsing.json_access import as_dict, as_number, numbered_groups, text_of, with_prefix
from trajectories.parsing.messages import (
    is_message,
    read_messages,
    read_optional_result,
    read_reply,
)
from trajectories.parsing.steps import Span, Step

NAME = "openinference"
HIDDEN = "__REDACTED__"


def read(span: Span) -> Step | None:
    kind = text_of(span.attributes, "openinference.span.kind").upper()
    if not kind:
        return None
    attributes = span.attributes
    if HIDDEN in attributes.values():
        attributes = {name: value for name, value in attributes.items() if value != HIDDEN}
    if kind == "LLM":
        return _read_call(span, attributes)
    if kind == "TOOL":
        return Step(
            "tool",
            dialect=NAME,
            name=text_of(attributes, "tool.name") or span.name,
            call_id=text_of(attributes, "tool.id", "tool_call.id"),
            arguments=text_of(attributes, "input.value"),
            result=read_optional_result(attributes.get("output.value")),
        )
    if kind == "RETRIEVER":
        return _read_retrieval(span, attributes)
    if kind == "AGENT":
        return Step(
            "agent", dialect=NAME, name=span.name, tokens=_tokens(attributes), cost_usd=_cost(attributes)
        )
    return Step("other", NAME)


def _cost(attributes: dict[str, Any]) -> float | None:
    costs = with_prefix(attributes, "llm.cost.")
    total = as_number(costs.get("total"))
    if total is not None:
        return total
    prompt = as_number(costs.get("prompt"))
    completion = as_number(costs.get("completion"))
    if prompt is None or completion is None:
        return genai.read_cost(attributes)
    return prompt + completion


def _tokens(attributes: dict[str, Any]) -> Tokens:
    counts = with_prefix(attributes, "llm.token_count.")
    return bodies.tokens_from_counts(
        inputs=counts.get("prompt"),
        outputs=counts.get("completion"),
        cache_read=counts.get("prompt_details.cache_read"),
        cache_write=counts.get("prompt_details.cache_write"),
        reasoning=counts.get("completion_details.reasoning"),
    )


def _read_call(span: Span, attributes: dict[str, Any]) -> Step:
    step = Step(
        "call",
        dialect=NAME,
        model=text_of(attributes, "llm.model_name"),
        tokens=_tokens(attributes),
        cost_usd=_cost(attributes),
        finish_reason=text_of(attributes, "llm.finish_reason"),
    )
    _read_input(step, span, attributes)
    _read_output(step, attributes)
    return step


def _read_input(step: Step, span: Span, attributes: dict[str, Any]) -> None:
    flattened = numbered_groups(attributes, "llm.input_messages")
    # The SDK drops attributes past its limit, 128 by default, while the whole request is only one.
    request = parsed(attributes.get("input.value"))
    has_whole_request = _is_request(request)
    is_only_input = "input.value" in attributes and not flattened
    if has_whole_request or is_only_input:
        bodies.read_request(step, request)
    if len(flattened) > len(step.messages):
        step.messages = read_messages([_message(entry) for entry in flattened])
    is_broken_json = attributes.get("input.mime_type") == "application/json" and isinstance(request, str)
    step.is_truncated = not has_whole_request and (span.dropped > 0 or is_broken_json)
    tools = [entry.get("tool.json_schema") for entry in numbered_groups(attributes, "llm.tools")]
    if step.tools is None and tools:
        step.tools = bodies.read_tools(tools)
    bodies.read_settings(step, as_dict(attributes.get("llm.invocation_parameters")))


def _read_output(step: Step, attributes: dict[str, Any]) -> None:
    response = as_dict(attributes.get("output.value"))
    has_whole_response = response.keys() & {"choices", "generations", "usage"}
    if not has_whole_response:
        flattened = numbered_groups(attributes, "llm.output_messages")
        step.output = read_reply([_message(entry) for entry in flattened])
    bodies.read_response(step, attributes.get("output.value"), response)
    step.model = text_of(attributes, "llm.model_name") or text_of(response, "model") or step.model


def _is_request(request: Any) -> bool:
    """Tells whether this value is a request's body or a list of messages, and not just any input."""
    content = request
    if isinstance(request, dict):
        names = [name for name in bodies.CONTENT_FIELDS if name in request]
        content = request[names[0]] if names else None
    while isinstance(content, list) and content:
        content = content[0]
    return is_message(content)


def _message(entry: dict[str, Any]) -> dict[str, Any]:
    """Puts a message that was flattened into attributes back into OpenAI's form."""
    fields = with_prefix(entry, "message.")
    content = fields.get("content")
    if not content:
        content = [_part(part) for part in numbered_groups(fields, "contents")]
    calls = [_tool_call(call) for call in numbered_groups(fields, "tool_calls")]
    role = "tool" if fields.get("tool_call_id") else fields.get("role", "user")
    return {**fields, "role": role, "content": content or None, "tool_calls": calls}


def _part(entry: dict[str, Any]) -> dict[str, Any]:
    part = with_prefix(entry, "message_content.")
    part["url"] = entry.get("message_content.image.image.url")
    return {name: value for name, value in part.items() if value}


def _tool_call(entry: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": entry.get("tool_call.id"),
        "thought_signature": entry.get("tool_call.reasoning_signature"),
        **with_prefix(entry, "tool_call.function."),
    }


def _read_retrieval(span: Span, attributes: dict[str, Any]) -> Step:
    listed = [with_prefix(entry, "document.") for entry in numbered_groups(attributes, "retrieval.documents")]
    documents = bodies.read_documents(attributes.get("output.value"))
    # If the exporter dropped attributes, the whole output may have documents that the numbered ones lack.
    if listed and not (span.dropped and documents):
        documents = bodies.read_documents(listed)
    # An empty retrieval has no attribute at all.
    if documents is None and not span.attributes.get("output.value"):
        documents = []
    return Step(
        "retrieval",
        dialect=NAME,
        name=span.name,
        query=text_of(attributes, "input.value"),
        documents=documents,
    )
