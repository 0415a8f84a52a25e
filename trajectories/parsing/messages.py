"""Reads messages in the forms of OpenAI, Anthropic, Gemini, Bedrock, LangChain, Vercel and OpenTelemetry."""

from dataclasses import dataclass, field, replace
from typing import Any

from evalplatform.chat.messages import ROLE_ALIASES, ROLES, Attachment, Message, ToolCall, content_of
from evalplatform.core.text.canonical import as_text, parsed
from trajectories.parsing import provider_state
from trajectories.parsing.attachments import read_attachment
from trajectories.parsing.json_access import as_dict, as_list, first_of, text_of

MAX_ROLE_LENGTH = 32
KNOWN_ROLES = {*ROLES, *ROLE_ALIASES}
TEXT_PARTS = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
THINKING_PARTS = {"thinking", "reasoning", "redacted_thinking", "redacted-reasoning", "reasoningContent"}
# A part of Gemini's or Bedrock's has no type. The key that holds its content tells what it is.
PARTS_BY_KEY = {
    "functionCall": "tool_call",
    "function_call": "tool_call",
    "toolUse": "tool_call",
    "functionResponse": "tool_result",
    "function_response": "tool_result",
    "toolResult": "tool_result",
    "inlineData": "blob",
    "inline_data": "blob",
    "reasoningContent": "reasoning",
    "cachePoint": "cache_point",
}
CALLING_FIELDS = {"role", "content", "tool_calls"}
RESULT_FIELDS = {"role", "content", "tool_call_id"}
CALL_ENDINGS = ("_call", "tool_use", "tool-call")
RESULT_ENDINGS = ("tool_result", "tool-result", "_call_response", "_call_output")
VERCEL_OUTPUTS = {"text", "json", "content", "error-text", "error-json"}


def read_messages(items: Any, role: str = "user") -> list[Message]:
    """Reads one message or a list of them. A bare text gets `role`."""
    messages: list[Message] = []
    for item in _as_items(parsed(items)):
        if isinstance(item, dict) and "role" not in item and _is_model_item(item):
            reply = _read_item({"role": "assistant", "content": [item]}, role)[0]
            _continue_reply(messages, reply)
        else:
            messages += _read_item(item, role)
    return messages


def _as_items(value: Any) -> list[Any]:
    if value in (None, ""):
        return []
    if not isinstance(value, list):
        return [value]
    # LangChain sends a batch of one conversation.
    if len(value) == 1 and isinstance(value[0], list) and not _is_pair(value[0]):
        return value[0]
    return value


def read_reply(items: Any) -> Message | None:
    """Reads a reply as one assistant message, however many items it came as."""
    usual = _read_usual(items)
    if usual and usual.role == "assistant":
        return usual
    messages = read_messages(items, "assistant")
    return _joined(messages) if messages else None


def read_result(value: Any) -> Message:
    """Reads what a tool returned, which a framework may have wrapped as a message."""
    wrapper = parsed(value)
    if isinstance(wrapper, dict):
        wrapper = _unwrapped(wrapper)
        if "tool_call_id" in wrapper and "content" in wrapper:
            return _read_item({**wrapper, "role": "tool"}, "tool")[0]
    return Message("tool", as_text(value))


def read_optional_result(value: Any) -> Message | None:
    """Reads a tool's result from an attribute that may be missing."""
    return None if value is None else read_result(value)


def join_split_replies(messages: list[Message], *, after_text: bool) -> list[Message]:
    """Joins the tool calls of one reply, which some exporters record as a message each.

    With `after_text`, a call also belongs to an assistant's text that comes right before it.
    """
    joined: list[Message] = []
    for message in messages:
        is_only_calls = message.role == "assistant" and message.calls and not message.text
        is_waiting = bool(joined) and any(not call.result for call in joined[-1].calls)
        if is_only_calls and (after_text or is_waiting):
            _continue_reply(joined, message)
        else:
            joined.append(message)
    return joined


def is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    item = _unwrapped(item)
    kind = text_of(item, "type")
    return (
        isinstance(item.get("role"), str)
        or (kind in KNOWN_ROLES and "content" in item)
        or kind.endswith(RESULT_ENDINGS)
        or _is_model_item(item)
    )


def role_of(message: dict[str, Any]) -> str:
    role = text_of(_unwrapped(message), "role", "type").strip().lower()[:MAX_ROLE_LENGTH]
    return ROLE_ALIASES.get(role, role)


def _is_pair(item: Any) -> bool:
    """Tells whether this is LangChain's short form of a message, `[role, content]`."""
    if not isinstance(item, list) or len(item) != 2:
        return False
    return isinstance(item[0], str) and item[0] in KNOWN_ROLES


def _read_usual(item: Any) -> Message | None:
    """Reads OpenAI's three usual forms, which need no taking apart: a text, tool calls, and a result."""
    if not isinstance(item, dict):
        return None
    role = item.get("role")
    content = item.get("content")
    has_text = isinstance(content, str)
    if has_text and len(item) == 2 and role in ("system", "user", "assistant"):
        return Message(role, item["content"])
    if has_text and role == "tool" and item.keys() == RESULT_FIELDS:
        return Message(role, item["content"], call_id=as_text(item["tool_call_id"]))
    if (has_text or content is None) and role == "assistant" and item.keys() <= CALLING_FIELDS:
        calls = [_read_call(as_dict(entry)) for entry in as_list(item.get("tool_calls"))]
        return Message(role, content or "", calls=tuple(calls))
    return None


def _is_model_item(item: dict[str, Any]) -> bool:
    """Tells whether this is a reply's reasoning or call, which the Responses API lists as items apart."""
    kind = text_of(item, "type")
    return kind == "reasoning" or kind.endswith("_call")


def _continue_reply(messages: list[Message], part: Message) -> None:
    if messages and messages[-1].role == "assistant":
        messages[-1] = _joined([messages[-1], part])
    else:
        messages.append(part)


def _joined(parts: list[Message]) -> Message:
    calls: list[ToolCall] = []
    attachments: list[Attachment] = []
    reasoning_items: list[str] = []
    for part in parts:
        calls += part.calls
        attachments += part.attachments
        reasoning_items += provider_state.reasoning_items_of(part)
    text = _join_lines([part.text for part in parts])
    return Message(
        role="assistant",
        content=content_of(text, attachments),
        reasoning=_join_lines([part.reasoning for part in parts]),
        calls=tuple(calls),
        provider_state=provider_state.reasoning_state(reasoning_items),
    )


def _join_lines(texts: list[str]) -> str:
    return "\n".join(filter(None, texts))


def _unwrapped(item: dict[str, Any]) -> dict[str, Any]:
    """Takes a message out of either of the two wrappers in which LangChain serialises one."""
    if "lc" in item and isinstance(item.get("kwargs"), dict):
        # The id is the path of a class, such as `AIMessage`.
        class_path = as_list(item.get("id"))
        class_name = as_text(class_path[-1]) if class_path else ""
        kind = class_name.lower().partition("message")[0]
        return {**item["kwargs"], "type": kind}
    if isinstance(item.get("data"), dict) and "type" in item and "content" in item["data"]:
        return {**item["data"], "type": item["type"]}
    return item


@dataclass
class _MessageParts:
    """Sorts the parts of one message's content by their kind."""

    texts: list[str] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    reasoning_items: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    results: list[Message] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)

    def add(self, part: Any) -> None:
        if not isinstance(part, dict):
            self.texts.append(as_text(part))
            return
        original = part
        kind = text_of(part, "type")
        if not kind:
            kind, part = _kind_and_content(part)
        if kind in THINKING_PARTS or part.get("thought") is True:
            self.add_reasoning(part)
        elif kind in TEXT_PARTS or (not kind and "text" in part):
            self.texts.append(text_of(part, "text", "content", "refusal"))
        elif kind.endswith(RESULT_ENDINGS):
            self.results.append(_read_result_part(part))
        elif kind.endswith(CALL_ENDINGS):
            self.calls.append(_read_call(part))
        elif attachment := read_attachment(kind, part):
            self.attachments.append(attachment)
        elif part.keys() == {"json"}:
            self.texts.append(as_text(part["json"]))
        elif kind != "cache_point":
            self.texts.append(as_text(original))

    def add_reasoning(self, part: dict[str, Any]) -> None:
        content: Any = ""
        for name in ("thinking", "content", "summary", "reasoning", "reasoningText", "text"):
            if part.get(name):
                content = part[name]
                break
        # OpenLLMetry records the list of summaries as JSON.
        summaries = as_list(content)
        if summaries and all(map(_is_plain_part, summaries)):
            content = summaries
        self.thoughts.append(_read_parts(content).text)
        if item := provider_state.reasoning_item(part):
            self.reasoning_items.append(item)

    @property
    def text(self) -> str:
        return _join_lines(self.texts)


def _kind_and_content(part: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Reads a part that has no type. One that is not known is returned as it is, with no kind."""
    for key, kind in PARTS_BY_KEY.items():
        if part.get(key):
            # Gemini's signature is beside the call, and not inside it.
            signature = provider_state.thought_signature(part)
            return kind, {"thought_signature": signature, **as_dict(part[key])}
    return "", part


def _read_parts(content: Any) -> _MessageParts:
    if not isinstance(content, list):
        content = [content]
    parts = _MessageParts()
    for part in content:
        parts.add(part)
    return parts


def _read_item(item: Any, default_role: str) -> list[Message]:
    """Reads one recorded message. Each tool result inside it becomes a message of its own."""
    if message := _read_usual(item):
        return [message]
    if _is_pair(item):
        item = {"role": item[0], "content": item[1]}
    elif isinstance(item, dict) and item.keys() == {"parts"}:
        # Gemini's role is optional.
        item = {"role": default_role, **item}
    if not is_message(item):
        return [Message(default_role, as_text(item))]
    item = _unwrapped(item)
    if _is_result(item):
        return [_read_result_part(item)]
    role = role_of(item)
    content = first_of(item, "content", "parts", "refusal", "tools")
    if role == "tool" and not _has_results(content):
        return [_read_result_part(item)]

    parts = _read_parts(content)
    fields = {**as_dict(item.get("additional_kwargs")), **item}
    calls = parts.calls + _calls_beside_content(item, parts)
    calls = _with_langchain_signatures(calls, fields)
    reasoning = _reasoning(parts, fields)
    results = parts.results
    if role == "assistant":
        calls, results = _attach_results(calls, results)
    reasoning_items = list(dict.fromkeys(parts.reasoning_items))
    message = Message(
        role=role,
        content=content_of(parts.text, parts.attachments),
        reasoning=reasoning,
        calls=tuple(calls),
        provider_state=provider_state.reasoning_state(reasoning_items),
    )
    if results and message.is_blank and not calls:
        return results
    return [*results, message]


def _calls_beside_content(item: dict[str, Any], parts: _MessageParts) -> list[ToolCall]:
    # LangChain lists a call whose arguments are not JSON apart from the others.
    entries = as_list(item.get("tool_calls")) + as_list(item.get("invalid_tool_calls"))
    if not entries and item.get("function_call"):
        entries = [item["function_call"]]
    if not entries:
        return []
    calls = [_read_call(as_dict(entry)) for entry in entries]
    # LangChain lists Anthropic's calls a second time.
    ids_in_content = {call.id for call in parts.calls}
    return [call for call in calls if call.id not in ids_in_content]


def _attach_results(calls: list[ToolCall], results: list[Message]) -> tuple[list[ToolCall], list[Message]]:
    """Gives each tool that the provider ran itself its result. Returns the calls, and the other results."""
    by_id = {result.call_id: result for result in results}
    completed = []
    for call in calls:
        if call.id in by_id:
            call = replace(call, result=by_id.pop(call.id))
        completed.append(call)
    return completed, list(by_id.values())


def _reasoning(parts: _MessageParts, fields: dict[str, Any]) -> str:
    """Adds the reasoning items that stand beside the content to `parts`, and returns the reasoning's text."""
    in_content = _join_lines(parts.thoughts)
    for item in [*as_list(fields.get("reasoning_items")), fields.get("reasoning")]:
        if isinstance(item, dict):
            parts.add_reasoning(item)
    if in_content:
        return in_content
    beside_content = first_of(fields, "reasoning_content", "reasoning")
    if isinstance(beside_content, str):
        return beside_content
    return _join_lines(parts.thoughts)


def _with_langchain_signatures(calls: list[ToolCall], fields: dict[str, Any]) -> list[ToolCall]:
    signatures = as_dict(fields.get(provider_state.LANGCHAIN_SIGNATURES))
    signed = []
    for call in calls:
        if call.id in signatures:
            state = provider_state.signature_state(text_of(signatures, call.id))
            call = replace(call, provider_state=state)
        signed.append(call)
    return signed


def _has_results(content: Any) -> bool:
    return isinstance(content, list) and any(_is_result(part) for part in content)


def _is_result(part: Any) -> bool:
    return isinstance(part, dict) and text_of(part, "type").endswith(RESULT_ENDINGS)


def _read_call(entry: dict[str, Any]) -> ToolCall:
    function = as_dict(entry.get("function")) or entry
    name = text_of(function, "name", "toolName")
    # A provider's own tool has no name but its type, such as `web_search_call`.
    kind = text_of(entry, "type").removesuffix("_call")
    if not name and kind not in ("function", "tool"):
        name = kind
    signature = provider_state.thought_signature(entry)
    return ToolCall(
        id=text_of(entry, "call_id", "id", "toolUseId", "toolCallId"),
        name=name,
        arguments=text_of(function, "arguments", "args", "input", "action"),
        provider_state=provider_state.signature_state(signature),
    )


def _read_result_part(entry: dict[str, Any]) -> Message:
    content = first_of(entry, "content", "response", "result", "output", "parts")
    failed = entry.get("is_error") is True or entry.get("isError") is True or entry.get("status") == "error"
    if "toolCallId" in entry:
        # From version 5, the Vercel AI SDK wraps a result in an object that names its type.
        output = as_dict(entry.get("output"))
        if text_of(output, "type") in VERCEL_OUTPUTS and "value" in output:
            content = output["value"]
            failed = output["type"].startswith("error")
    is_parts = False
    if isinstance(content, list) and content:
        # Bedrock's parts have no type, but its results are always parts.
        is_parts = "toolUseId" in entry or all(_is_plain_part(part) for part in content)
    parts = _read_parts(content if is_parts else as_text(content))
    return Message(
        role="tool",
        content=content_of(parts.text, parts.attachments),
        call_id=_answered_call_id(entry),
        name=text_of(entry, "name", "toolName"),
        failed=failed,
    )


def _answered_call_id(result: dict[str, Any]) -> str:
    call_id = text_of(result, "tool_call_id", "tool_use_id", "call_id", "toolUseId", "toolCallId", "id")
    if call_id:
        return call_id
    # SWE-agent has a list of ids.
    call_ids = as_list(result.get("tool_call_ids"))
    return as_text(call_ids[0]) if call_ids else ""


def _is_plain_part(part: Any) -> bool:
    """Tells a text or an attachment from an item of a tool's own list, none of whose fields may be lost."""
    if not isinstance(part, dict):
        return False
    fields = part.keys() - {"type", "cache_control", "citations", "annotations"}
    kind = text_of(part, "type")
    if kind in TEXT_PARTS and fields - {"id"} in ({"text"}, {"content"}):
        return True
    return len(fields) <= 3 and read_attachment(kind, part) is not None
