"""A recorded turn as a request that can be sent again."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalplatform.core.errors import Refusal
from evalplatform.core.text import storable
from evalplatform.core.validation import validated
from evalplatform.gateway.requests import ParametersSerializer, given_parameters
from trajectories.assembly.lineage import system_count
from trajectories.assembly.outline import Turn
from trajectories.assembly.results import answered_calls
from trajectories.loose import mapping
from trajectories.selectors import capture_advice
from trajectories.showing import Shown
from trajectories.storage.facts import StoredCall, StoredMessage, Text

# Any other is left out: some, such as `mcp_servers`, would make the provider itself run a tool.
SENT_AGAIN = {
    **{name: name for name in ("temperature", "top_p", "max_tokens", "stop")},
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
    "response_format": "json_schema",
}
JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", dict: "object"}


@dataclass
class Request:
    system: list[dict[str, Any]]
    history: list[dict[str, Any]]
    parameters: dict[str, Any]
    left_out: list[str]
    tools: list[dict[str, Any]]
    tools_are_inferred: bool

    @property
    def system_prompt(self) -> str:
        return "\n\n".join(map(text_in, self.system))

    @property
    def last_user_message(self) -> dict[str, Any] | None:
        return next((message for message in reversed(self.history) if message["role"] == "user"), None)

    @property
    def user_prompt(self) -> str | None:
        return text_in(self.last_user_message) if self.last_user_message else None


def text_in(message: dict[str, Any]) -> str:
    content = message["content"] or ""
    return content if isinstance(content, str) else content[0]["text"]


def recorded_request(shown: Shown, turn: Turn) -> Request:
    if turn.gap:
        raise Refusal(capture_advice(turn), code="incomplete_input")
    messages = shown.input(turn)
    shown.contents.load_texts(messages)
    start = system_count(messages, len(messages))
    parameters: dict[str, Any] = {}
    left_out = []
    for name, value in shown.contents.whole(turn.parameters, {}).items():
        if name == "response_format":
            value = mapping(mapping(value).get("json_schema")).get("schema")
        accepted = _accepted(SENT_AGAIN[name], value) if name in SENT_AGAIN else {}
        parameters |= accepted
        left_out += [name] * (not accepted)
    recorded = shown.contents.whole(turn.tools, [])
    tools = []
    for tool in recorded or _inferred_tools(shown, turn):
        function = {name: tool[name] for name in ("name", "description", "parameters") if name in tool}
        accepted = _accepted("tools", [function]) if tool.get("type") in (None, "custom") else {}
        tools += accepted.get("tools", [])
        left_out += [tool["name"]] * (not accepted)
    wire = [_chat_messages(shown, part) for part in (messages[:start], messages[start:])]
    return Request(wire[0], wire[1], parameters, left_out, tools, bool(tools) and not recorded)


def _accepted(name: str, value: Any) -> dict[str, Any]:
    with suppress(Refusal):
        listed = [value] if name == "stop" and isinstance(value, str) else value
        return given_parameters(validated(ParametersSerializer, {name: listed}))
    return {}


def _inferred_tools(shown: Shown, turn: Turn) -> list[dict[str, Any]]:
    """A log may hold the calls and not the definitions, without which a model could call nothing."""
    if any(other.agent == turn.agent and other.tools for other in shown.turns):
        return []
    outputs = [other.output for other in shown.turns if other.output and other.agent == turn.agent]
    shown.contents.load(outputs)
    properties: dict[str, dict[str, Any]] = {}
    for message in (*shown.input(turn), *map(shown.contents.message, outputs)):
        for call in (call for call in message.calls if not call.result):
            arguments = mapping(shown.contents.text(call.arguments))
            properties.setdefault(call.name, {}).update(
                (name, _schema(value)) for name, value in arguments.items()
            )
    return [
        {"name": name, "parameters": {"type": "object", "properties": found}}
        for name, found in properties.items()
    ]


def _schema(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {"type": "array", "items": _schema(value[0]) if value else {}}
    return {"type": JSON_TYPES[type(value)]} if value is not None else {}


def _chat_messages(shown: Shown, messages: list[StoredMessage]) -> list[dict[str, Any]]:
    """As OpenAI's chat endpoint takes them. Calls get ids where the recording has none."""

    contents = shown.contents

    def text(stored: Text) -> str:
        return storable(contents.text(stored))

    ids: dict[int, str] = {}
    answered = dict(answered_calls(messages))
    wire: list[dict[str, Any]] = []
    for place, message in enumerate(messages):
        role = message.role if message.role in ("system", "assistant", "tool") else "user"
        entry: dict[str, Any] = {"role": role, "content": text(message.text)}
        wire.append(entry)
        if images := [one["url"] for one in message.attachments if one["kind"] == "image" and role == "user"]:
            parts = [{"type": "image_url", "image_url": {"url": text(url)}} for url in images]
            entry["content"] = [{"type": "text", "text": entry["content"]}, *parts]
        if role == "tool":
            entry["tool_call_id"] = ids.get(id(answered[place]), message.call_id)
        calls: list[StoredCall] = message.calls
        ids.update((id(call), call.id or f"call_{place}_{number}") for number, call in enumerate(calls))
        if calls:
            functions = [{"name": call.name, "arguments": text(call.arguments) or "{}"} for call in calls]
            wire[-1] = {
                "role": role,
                "content": entry["content"] or None,
                "tool_calls": [
                    {"id": ids[id(call)], "type": "function", "function": function}
                    for call, function in zip(calls, functions, strict=True)
                ],
            }
        wire += [
            {
                "role": "tool",
                "tool_call_id": ids[id(call)],
                "content": text(contents.message(call.result.id).text),
            }
            for call in calls
            if call.result
        ]
    return wire
