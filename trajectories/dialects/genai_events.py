"""The GenAI events, on a span or sent as logs, rewritten as the attributes that replaced them."""

import re
from typing import Any

from evalplatform.core.canonical import parsed
from trajectories.loose import first, mapping
from trajectories.steps import Event

MESSAGE = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
HOLDING_ATTRIBUTES = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)


def as_attributes(events: list[Event]) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    for event in events:
        body = _fields(event)
        if event.name in HOLDING_ATTRIBUTES:
            attributes.update(body)
        elif role := MESSAGE.fullmatch(event.name):
            attributes.setdefault("gen_ai.input.messages", []).append({"role": role[1], **body})
        elif event.name == "gen_ai.choice":
            message = mapping(body.get("message")) or {"content": first(body, "message", "content")}
            reply = {"role": "assistant", "tool_calls": body.get("tool_calls"), **message}
            reply["finish_reason"] = body.get("finish_reason")
            attributes.setdefault("gen_ai.output.messages", [reply])
    return attributes


def _fields(event: Event) -> dict[str, Any]:
    body = parsed(first(event.attributes, "gen_ai.event.content", "event.body"))
    return {**event.attributes, **(body if isinstance(body, dict) else {"content": body} if body else {})}
