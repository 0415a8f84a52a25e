"""Reads the bodies of a model call's request and response, and of a retriever's answer."""

from dataclasses import replace
from typing import Any

from evalplatform.chat.messages import Message
from evalplatform.core.text.canonical import as_text, parsed
from evalplatform.usage.counts import MAX_COUNT, Tokens, normalise, reported_cost_usd
from trajectories.parsing.json_access import as_dict, as_list, as_number, first_list, first_of, text_of
from trajectories.parsing.messages import read_messages, read_reply
from trajectories.parsing.steps import NO_TOKENS, ParsedDocument, Step

CONTENT_FIELDS = ("messages", "input", "contents", "prompt", "prompts")
SYSTEM_FIELDS = ("system", "instructions", "system_instruction", "systemInstruction")
# How a request travels, or who sent it, does not change the answer. Headers may hold a key.
NOT_PARAMETERS = {*CONTENT_FIELDS, *SYSTEM_FIELDS, "tools", "functions", "model", "model_name", "_type"}
NOT_PARAMETERS |= {"stream", "stream_options", "streaming", "is_stream", "timeout", "user", "metadata"}
NOT_PARAMETERS |= {"extra_headers", "headers", "api_key"}
ENVELOPE_FIELDS = {"object", "usage", "usageMetadata", "llm_output"}
CHOICE_FIELDS = {"message", "finish_reason", "finishReason", "generation_info"}
SCHEMA_FIELDS = ("input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
DOCUMENT_LISTS = ("documents", "docs", "results", "result", "nodes", "hits", "matches", "chunks")


def read_request(step: Step, body: Any) -> None:
    """Reads a request, or bare messages, into the fields that the step does not have yet."""
    body = parsed(body)
    if not isinstance(body, dict) or "role" in body or not body.keys() & CONTENT_FIELDS:
        if not step.messages:
            step.messages = read_messages(body)
        return
    if not step.messages:
        step.messages = system_messages(first_of(body, *SYSTEM_FIELDS))
        step.messages += read_messages(first_of(body, *CONTENT_FIELDS))
    read_settings(step, body)


def read_settings(step: Step, settings: dict[str, Any]) -> None:
    """Reads the model, the tools and the parameters. What the step has already is kept."""
    if not step.model:
        step.model = text_of(settings, "model", "model_name")
    tools = first_of(settings, "tools", "functions")
    if step.tools is None and tools is not None:
        step.tools = read_tools(tools)
    parameters = {}
    for name, value in settings.items():
        if name not in NOT_PARAMETERS and value is not None:
            parameters[name] = value
    step.parameters = parameters | step.parameters


def system_messages(instructions: Any) -> list[Message]:
    """Returns system instructions that were recorded apart from the history, as messages."""
    if not instructions:
        return []
    if isinstance(instructions, list) and all("role" in as_dict(item) for item in instructions):
        # LiteLLM records them as messages, with whatever role.
        return [replace(message, role="system") for message in read_messages(instructions)]
    content = instructions
    if isinstance(instructions, dict):
        content = instructions.get("parts")
    if not content:
        return []
    return read_messages([{"role": "system", "content": content}])


def read_response(step: Step, body: Any, fields: dict[str, Any] | None = None) -> None:
    """Reads a response, or a bare reply, into the fields that the step does not have yet.

    A caller that has parsed the body already passes its `fields` too.
    """
    if fields is None:
        fields = as_dict(body)
    choice = _first_choice(fields)
    # In a span, JSON may be the model's own answer, which is free to have an `error` or `choices`.
    is_envelope = (
        not isinstance(body, str) or bool(fields.keys() & ENVELOPE_FIELDS) or fields.get("type") == "error"
    )
    if choice and (is_envelope or choice.keys() & CHOICE_FIELDS):
        reply = first_of(choice, "message", "content", "text")
    elif is_envelope and _is_error(fields):
        reply = None
        if not step.error:
            error = fields["error"]
            step.error = text_of(as_dict(error), "message") or as_text(error)
    else:
        reply = _reply_without_choices(body, fields)
    if not step.output:
        step.output = _as_reply(reply)
    if not step.finish_reason:
        ending = {**fields, **as_dict(choice.get("generation_info")), **choice}
        step.finish_reason = text_of(ending, "finish_reason", "stop_reason", "finishReason", "stopReason")
    langchain_output = as_dict(fields.get("llm_output"))
    langchain_usage = as_dict(langchain_output.get("token_usage"))
    _read_spending(step, {"usage": langchain_usage} if langchain_usage else fields)


def _first_choice(response: dict[str, Any]) -> dict[str, Any]:
    choices = as_list(first_of(response, "choices", "candidates", "generations"))
    if not choices:
        return {}
    choice = choices[0]
    # LangChain has a list of generations for each prompt.
    if isinstance(choice, list) and choice:
        choice = choice[0]
    return as_dict(choice)


def _is_error(response: dict[str, Any]) -> bool:
    return bool(response.get("error")) and "role" not in response and not response.get("output")


def _reply_without_choices(body: Any, fields: dict[str, Any]) -> Any:
    """Finds the reply of Bedrock, the Responses API or Ollama. Any other body is itself the reply."""
    output = fields.get("output")
    if isinstance(output, dict) and "stopReason" in fields:
        return output.get("message")
    if isinstance(output, list) and "usage" in fields:
        return output
    message = fields.get("message")
    if isinstance(message, dict) and "role" in message:
        return message
    return body


def _as_reply(reply: Any) -> Message | None:
    if isinstance(reply, str) and reply and not _holds_messages(reply):
        return Message("assistant", reply)
    return read_reply(reply)


def _read_spending(step: Step, body: dict[str, Any]) -> None:
    if step.tokens == NO_TOKENS:
        step.tokens = read_usage(body)
    elif step.tokens.cache_write_tokens and (for_an_hour := read_usage(body).cache_write_1h_tokens):
        # A span's own counts seldom say how long the cache was written for.
        step.tokens = with_one_hour_writes(step.tokens, for_an_hour)
    if step.cost_usd is None:
        step.cost_usd = read_cost(body)


def read_cost(body: dict[str, Any]) -> float | None:
    """Returns the fee in a response's usage. A `cost` elsewhere may be part of the model's answer."""
    usage = body.get("usage")
    if not isinstance(usage, dict):
        return None
    cost = reported_cost_usd({"usage": _with_numbers(usage)})
    return None if cost is None else float(cost)


def with_one_hour_writes(tokens: Tokens, count: float | None) -> Tokens:
    """Returns the counts, with this many of their cache writes noted as lasting an hour."""
    reported = max(int(count or 0), 0)
    all_writes = tokens.cache_write_tokens or 0
    return replace(tokens, cache_write_1h_tokens=min(reported, all_writes))


def read_usage(body: dict[str, Any]) -> Tokens:
    """Returns the token counts of a response, or of its usage alone. They may be written as text."""
    usage = first_of(body, "usage", "usageMetadata")
    return normalise(_with_numbers(usage if isinstance(usage, dict) else body))


def _with_numbers(counts: dict[str, Any]) -> dict[str, Any]:
    converted: dict[str, Any] = {}
    for name, value in counts.items():
        if isinstance(value, dict):
            converted[name] = _with_numbers(value)
        elif isinstance(value, str):
            converted[name] = as_number(value)
        else:
            converted[name] = value
    return converted


def _holds_messages(text: str) -> bool:
    """Tells a reply that was recorded as JSON from an answer that the model itself wrote in JSON."""
    value = parsed(text)
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(_is_reply_item(item) for item in items)


def _is_reply_item(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    if item.get("role") in ("assistant", "model"):
        return True
    return item.get("type") in ("ai", "function_call", "reasoning")


def read_tools(definitions: Any) -> list[dict[str, Any]]:
    """Returns the definitions of tools, each with a `name` and with its schema under `parameters`."""
    tools = []
    for definition in as_list(definitions):
        entry = as_dict(definition)
        # Gemini declares several functions in one tool.
        functions = as_list(first_of(entry, "functionDeclarations", "function_declarations"))
        if not functions:
            functions = [entry.get("function") or entry]
        for function in functions:
            tools.append(_read_tool(as_dict(function)))
    return tools


def _read_tool(function: dict[str, Any]) -> dict[str, Any]:
    tool = {name: value for name, value in function.items() if value is not None}
    schema = first_of(tool, "parameters", *SCHEMA_FIELDS)
    if as_dict(schema).keys() == {"json"}:
        # Bedrock wraps the schema.
        schema = as_dict(schema)["json"]
    for name in (*SCHEMA_FIELDS, "cache_control"):
        tool.pop(name, None)
    if tool.get("type") == "function":
        del tool["type"]
    tool["name"] = text_of(tool, "name", "type")
    if schema is not None:
        tool["parameters"] = parsed(schema)
    return tool


def read_documents(value: Any) -> list[ParsedDocument] | None:
    """Returns the documents in a retriever's answer, or None if it holds no list of them."""
    value = parsed(value)
    if isinstance(value, dict):
        value = first_list(value, *DOCUMENT_LISTS)
    if not isinstance(value, list):
        return None
    return [_read_document(entry) for entry in value]


def _read_document(entry: Any) -> ParsedDocument:
    entry = parsed(entry)
    if not isinstance(entry, dict):
        return ParsedDocument(id="", text=as_text(entry))
    # LangChain wraps a document in `kwargs`, and LlamaIndex in `node`.
    fields = {**entry, **as_dict(first_of(entry, "kwargs", "node"))}
    metadata = as_dict(fields.get("metadata"))
    document_id = first_of(fields, "id", "id_", "doc_id", "document_id")
    if not document_id:
        document_id = first_of(metadata, "id", "chunk_id")
    text = text_of(fields, "content", "page_content", "text")
    if not text:
        other_fields = {name: value for name, value in entry.items() if name not in ("id", "score")}
        text = as_text(other_fields) if other_fields else ""
    return ParsedDocument(
        id=as_text(document_id) if isinstance(document_id, str | int) else "",
        text=text,
        score=as_number(first_of(metadata | fields, "score", "relevance_score")),
    )


def _is_count(number: float) -> bool:
    return number.is_integer() and 0 <= number <= MAX_COUNT


def tokens_from_counts(
    *, inputs: Any, outputs: Any, cache_read: Any = None, cache_write: Any = None, reasoning: Any = None
) -> Tokens:
    """Returns the tokens for counts that a span gives one by one, as numbers or as text."""
    inputs = as_number(inputs)
    outputs = as_number(outputs)
    if inputs is None and outputs is None:
        return NO_TOKENS
    has_only_totals = not (cache_read or cache_write or reasoning)
    if has_only_totals and inputs and outputs and _is_count(inputs) and _is_count(outputs):
        return Tokens(int(inputs), 0, 0, int(outputs), 0)
    cache_read = as_number(cache_read)
    cache_write = as_number(cache_write)
    cached = (cache_read or 0) + (cache_write or 0)
    # The input should include the cache. A cache that is larger than the input shows that it does not.
    if inputs is not None and cached > inputs:
        inputs += cached
    return normalise(
        {
            "prompt_tokens": inputs,
            "completion_tokens": outputs,
            "prompt_tokens_details": {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
            "reasoning_tokens": as_number(reasoning),
        }
    )
