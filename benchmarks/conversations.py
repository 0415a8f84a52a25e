"""Seeded traffic of a support agent, as OpenInference exports it: each call holds its history twice."""

import itertools
import json
import random
import time
from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.support.traces import as_json, asks, result, says, system, user

FAILING_EXCHANGE = 13
SPANS_IN_A_BATCH = 512


class TrafficWriter:
    """Writes spans, and texts of made-up words. These are unevenly frequent, and a fifth are Chinese."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self._words = [self._word() for _ in range(8000)]
        frequencies = [1 / rank for rank in range(1, len(self._words) + 1)]
        self._weights = list(itertools.accumulate(frequencies))

    def _word(self) -> str:
        if self.random.random() < 0.2:
            return "".join(chr(0x4E00 + self.random.randrange(2500)) for _ in range(2))
        length = self.random.randint(2, 9)
        return "".join(self.random.choices("etaoinshrdlucmfwypvbgk", k=length))

    def text(self, words: int) -> str:
        return " ".join(self.random.choices(self._words, cum_weights=self._weights, k=words))

    def span(self, parent: Span | None, name: str, attributes: dict[str, Any], error: str = "") -> Span:
        now = time.time_ns()
        return Span(
            trace_id=parent.trace_id if parent else self.random.randbytes(16),
            span_id=self.random.randbytes(8),
            parent_span_id=parent.span_id if parent else b"",
            name=name,
            start_time_unix_nano=now,
            end_time_unix_nano=now + 10**6,
            attributes=[KeyValue(key=key, value=_value(value)) for key, value in attributes.items()],
            status=Status(code=Status.STATUS_CODE_ERROR, message=error) if error else None,
        )


def _value(value: Any) -> AnyValue:
    if isinstance(value, int):
        return AnyValue(int_value=value)
    return AnyValue(string_value=as_json(value))


def encoded(spans: list[Span]) -> bytes:
    request = ExportTraceServiceRequest()
    request.resource_spans.add().scope_spans.add().spans.extend(spans)
    return request.SerializeToString()


def _flattened(prefix: str, messages: list[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    for place, message in enumerate(messages):
        name = f"{prefix}.{place}.message"
        for key, value in message.items():
            if key != "tool_calls":
                yield f"{name}.{key}", value
        for call in message.get("tool_calls", ()):
            yield f"{name}.tool_calls.0.tool_call.id", call["id"]
            for key, value in call["function"].items():
                yield f"{name}.tool_calls.0.tool_call.function.{key}", value


def _model_call_attributes(
    history: list[dict[str, Any]], reply: dict[str, Any], tools: list[Any]
) -> dict[str, Any]:
    return {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-4o",
        "llm.token_count.prompt": 200 * len(history),
        "llm.token_count.completion": 80,
        "input.value": {"model": "gpt-4o", "messages": history, "tools": tools},
        "output.value": {"choices": [{"message": reply}]},
        **dict(_flattened("llm.input_messages", history)),
        **dict(_flattened("llm.output_messages", [reply])),
    }


def _retrieval_attributes(documents: list[str]) -> dict[str, str]:
    attributes = {"openinference.span.kind": "RETRIEVER"}
    for position, document in enumerate(documents):
        attributes[f"retrieval.documents.{position}.document.content"] = document
    return attributes


def conversation(name: str, exchanges: int, *, seed: int = 1, scale: float = 1) -> Iterator[bytes]:
    """Yields a request for each exchange: a question, a tool call with a retrieval, and an answer."""
    writer = TrafficWriter(seed)

    def text(words: int) -> str:
        return writer.text(round(words * scale))

    sections = [f"# {writer.text(2)}\n{text(150)}" for _ in range(6)]
    history = [system("\n\n".join(sections))]
    tools = []
    for number in range(6):
        tools.append({"type": "function", "function": {"name": f"tool{number}", "description": text(40)}})

    for number in range(1, exchanges + 1):
        root = writer.span(None, "agent", {"openinference.span.kind": "AGENT", "session.id": name})
        history.append(user(text(30)))
        tool_name = f"tool{number % 6}"
        arguments = {"order": f"SO-{1000 + number}"}
        call_id = f"call-{number}"
        request = asks(tool_name, arguments, call_id)
        asking = writer.span(root, "chat", _model_call_attributes(history, request, tools))

        documents = [text(130) for _ in range(3)]
        error = ""
        returned = json.dumps({**arguments, "notes": documents}, ensure_ascii=False)
        if number == FAILING_EXCHANGE:
            error = "Error: the order is closed"
            returned = error
        tool_attributes = {
            "openinference.span.kind": "TOOL",
            "tool.name": tool_name,
            "input.value": arguments,
            "output.value": returned,
        }
        tool = writer.span(root, "tool", tool_attributes, error)
        search = writer.span(tool, "search", _retrieval_attributes(documents))
        history += [request, result(returned, call_id)]

        answer = says(text(90))
        answering = writer.span(root, "chat", _model_call_attributes(history, answer, tools))
        history.append(answer)
        yield encoded([root, asking, tool, search, answering])


def small_traces(count: int, *, seed: int) -> Iterator[bytes]:
    """Yields traces of four spans, two of them model calls, in batches of the size that the SDK sends."""
    writer = TrafficWriter(seed)
    prompt = system(writer.text(30))
    spans = []
    for number in range(count):
        root = writer.span(None, "agent", {"openinference.span.kind": "AGENT"})
        history = [prompt, user(writer.text(10))]
        request = asks("orders", {"order": f"SO-{seed}-{number}"})
        returned = {"status": writer.text(5)}
        asking = writer.span(root, "chat", _model_call_attributes(history, request, tools=[]))
        tool_attributes = {"openinference.span.kind": "TOOL", "tool.name": "orders", "output.value": returned}
        tool = writer.span(root, "tool", tool_attributes)
        history += [request, result(returned)]
        answer = says(writer.text(15))
        answering = writer.span(root, "chat", _model_call_attributes(history, answer, tools=[]))
        spans += [root, asking, tool, answering]
        if len(spans) == SPANS_IN_A_BATCH or number == count - 1:
            yield encoded(spans)
            spans = []


def lone_exchanges(
    count: int, *, seed: int, words: int, session: str | None = None, root: Span | None = None
) -> Iterator[list[Span]]:
    """Yields exchanges of six spans, each with two model calls and no history of the others.

    Each is a conversation of its own, unless they have one `session`. With a `root` they are one trace too.
    """
    writer = TrafficWriter(seed)
    prompt = system(TrafficWriter(0).text(4 * words))
    for number in range(count):
        attributes = {"session.id": session or f"{seed}-{number}", "user.id": f"user-{number % 5000}"}
        agent = writer.span(root, "agent", {"openinference.span.kind": "AGENT", **attributes})
        history = [prompt, user(writer.text(words))]
        arguments = {"order": f"SO-{seed}-{number}"}
        request = asks("orders", arguments, f"call-{number}")
        asking = writer.span(agent, "chat", _model_call_attributes(history, request, tools=[]))
        notes = writer.text(2 * words)
        tool_attributes = {"openinference.span.kind": "TOOL", "tool.name": "orders", "input.value": arguments}
        error = "Error: the order is closed" if number % 700 == FAILING_EXCHANGE else ""
        tool = writer.span(agent, "tool", {**tool_attributes, "output.value": notes}, error)
        search = writer.span(tool, "search", _retrieval_attributes([notes]))
        history += [request, result(notes, f"call-{number}")]
        answer = says(writer.text(2 * words))
        answering = writer.span(agent, "chat", _model_call_attributes(history, answer, tools=[]))
        formatting = writer.span(agent, "format", {"openinference.span.kind": "CHAIN"})
        yield [agent, asking, tool, search, answering, formatting]
