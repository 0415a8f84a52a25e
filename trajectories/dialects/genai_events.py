"""The GenAI events, on a span or sent as logs, rewritten as the attributes that replaced them."""

import re
from typing import Any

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
        if event.name in HOLDING_ATTRIBUTES:
            attributes.update(event.attributes)
            continue
        body = {**event.attributes, **mapping(first(event.attributes, "gen_ai.event.content", "event.body"))}
        if role := MESSAGE.fullmatch(event.name):
            attributes.setdefault("gen_ai.input.messages", []).append({"role": role[1], **body})
        elif event.name == "gen_ai.choice":
            message = mapping(body.get("message")) or {"content": first(body, "message", "content")}
            reply = {"role": "assistant", "tool_calls": body.get("tool_calls"), **message}
            attributes.setdefault("gen_ai.output.messages", [reply])
    return attributes
