"""Conversations as an instrumented app would send them, in the GenAI conventions and OTLP/JSON."""

import itertools
import json

FIRST_NS = 1_760_000_000 * 10**9
STEP_NS = 10**8
_ids = itertools.count(1)


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(name, arguments=None, call_id="call-1"):
    function = {"name": name, "arguments": as_json(arguments or {})}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}


def result(content, call_id="call-1"):
    return {"role": "tool", "tool_call_id": call_id, "content": as_json(content)}


def as_json(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def any_value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    kind = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}[type(value)]
    return {kind: value}


def pairs(attributes):
    return [{"key": key, "value": any_value(value)} for key, value in attributes.items() if value is not None]


def export(spans, resource=None):
    group = {"scopeSpans": [{"scope": {"name": "app"}, "spans": spans}]}
    if resource:
        group["resource"] = {"attributes": pairs(resource)}
    return {"resourceSpans": [group]}


class App:
    """Records spans one after another. Each method returns its span, which can be a later one's `parent`."""

    def __init__(self, conversation=None, end_user=None, start_ns=FIRST_NS):
        self.spans = []
        self._start_ns = start_ns
        self._shared = {"session.id": conversation, "user.id": end_user}
        self.next_trace()

    def next_trace(self):
        self.trace_id = f"{next(_ids):032x}"

    def span(self, name, attributes=None, *, parent=None, error=None):
        start = self._start_ns + len(self.spans) * STEP_NS
        span = {
            "traceId": self.trace_id,
            "spanId": f"{next(_ids):016x}",
            "parentSpanId": parent["spanId"] if parent else "",
            "name": name,
            "startTimeUnixNano": str(start),
            "endTimeUnixNano": str(start + STEP_NS // 2),
            "attributes": pairs({**self._shared, **(attributes or {})}),
            "status": {"code": 2, "message": error} if error else {},
        }
        self.spans.append(span)
        return span

    def call(self, messages, reply=None, *, model="gpt-a", tools=None, tokens=(100, 20), more=None, **place):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": model,
            "gen_ai.input.messages": as_json(messages) if messages else None,
            "gen_ai.output.messages": reply and as_json([reply]),
            "gen_ai.tool.definitions": tools and as_json(tools),
            "gen_ai.usage.input_tokens": tokens and tokens[0],
            "gen_ai.usage.output_tokens": tokens and tokens[1],
        }
        return self.span(f"chat {model}", {**attributes, **(more or {})}, **place)

    def tool(self, name, arguments=None, returned=None, *, call_id="call-1", **place):
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id,
            "gen_ai.tool.call.arguments": as_json(arguments or {}),
            "gen_ai.tool.call.result": None if returned is None else as_json(returned),
        }
        return self.span(f"execute_tool {name}", attributes, **place)

    def retrieval(self, query, documents, *, source="help-centre", **place):
        """`documents` maps ids to texts, best first."""
        attributes = {
            "gen_ai.operation.name": "retrieval",
            "gen_ai.data_source.id": source,
            "gen_ai.retrieval.query.text": query,
            "gen_ai.retrieval.documents": as_json(
                [{"id": name, "content": text} for name, text in documents.items()]
            ),
        }
        return self.span(f"retrieval {source}", attributes, **place)

    def agent(self, name, more=None, **place):
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return self.span(f"invoke_agent {name}", {**attributes, **(more or {})}, **place)

    def converse(self, *messages, **options):
        """One call for each assistant message, with all before it as its input."""
        for place, message in enumerate(messages):
            if message["role"] == "assistant":
                self.call(list(messages[:place]), message, **options)
        return self
