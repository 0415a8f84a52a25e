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


class Writer:
    """Words of a made-up language, as unevenly frequent as real ones, a fifth of them Chinese."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self._words = [self._word() for _ in range(8000)]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def _word(self) -> str:
        if self.random.random() < 0.2:
            return "".join(chr(0x4E00 + self.random.randrange(2500)) for _ in range(2))
        return "".join(self.random.choices("etaoinshrdlucmfwypvbgk", k=self.random.randint(2, 9)))

    def text(self, words: int) -> str:
        return " ".join(self.random.choices(self._words, cum_weights=self._weights, k=words))

    def span(self, root: Span | None, name: str, attributes: dict[str, Any], error: str = "") -> Span:
        now = time.time_ns()
        return Span(
            trace_id=root.trace_id if root else self.random.randbytes(16),
            span_id=self.random.randbytes(8),
            parent_span_id=root.span_id if root else b"",
            name=name,
            start_time_unix_nano=now,
            end_time_unix_nano=now + 10**6,
            attributes=[KeyValue(key=key, value=_value(value)) for key, value in attributes.items()],
            status=Status(code=Status.STATUS_CODE_ERROR, message=error) if error else None,
        )


def _value(value: Any) -> AnyValue:
    return AnyValue(int_value=value) if isinstance(value, int) else AnyValue(string_value=as_json(value))


def encoded(spans: list[Span]) -> bytes:
    request = ExportTraceServiceRequest()
    request.resource_spans.add().scope_spans.add().spans.extend(spans)
    return request.SerializeToString()


def _flattened(prefix: str, messages: list[dict[str, Any]]) -> Iterator[tuple[str, Any]]:
    for place, message in enumerate(messages):
        name = f"{prefix}.{place}.message"
        yield from ((f"{name}.{key}", value) for key, value in message.items() if key != "tool_calls")
        for call in message.get("tool_calls", ()):
            yield f"{name}.tool_calls.0.tool_call.id", call["id"]
            for key, value in call["function"].items():
                yield f"{name}.tool_calls.0.tool_call.function.{key}", value


def _call(history: list[dict[str, Any]], reply: dict[str, Any], tools: list[Any]) -> dict[str, Any]:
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


def conversation(name: str, exchanges: int, *, seed: int = 1, scale: float = 1) -> Iterator[bytes]:
    """One request for each exchange: a question, a tool call with a retrieval, and an answer."""
    writer = Writer(seed)

    def text(words: int) -> str:
        return writer.text(round(words * scale))

    history = [system("\n\n".join(f"# {writer.text(2)}\n{text(150)}" for _ in range(6)))]
    tools = [
        {"type": "function", "function": {"name": f"tool{n}", "description": text(40)}} for n in range(6)
    ]
    for number in range(1, exchanges + 1):
        root = writer.span(None, "agent", {"openinference.span.kind": "AGENT", "session.id": name})
        history.append(user(text(30)))
        arguments, call_id = {"order": f"SO-{1000 + number}"}, f"call-{number}"
        request = asks(f"tool{number % 6}", arguments, call_id)
        spans = [root, writer.span(root, "chat", _call(history, request, tools))]
        documents = [text(130) for _ in range(3)]
        error = "Error: the order is closed" * (number == FAILING_EXCHANGE)
        returned = error or json.dumps({**arguments, "notes": documents}, ensure_ascii=False)
        ran = {"tool.name": f"tool{number % 6}", "input.value": arguments, "output.value": returned}
        spans.append(writer.span(root, "tool", {"openinference.span.kind": "TOOL", **ran}, error))
        found = {f"retrieval.documents.{n}.document.content": one for n, one in enumerate(documents)}
        spans.append(writer.span(spans[-1], "search", {"openinference.span.kind": "RETRIEVER", **found}))
        history += [request, result(returned, call_id)]
        spans.append(writer.span(root, "chat", _call(history, answer := says(text(90)), tools)))
        history.append(answer)
        yield encoded(spans)


def small_traces(count: int, *, seed: int) -> Iterator[bytes]:
    """Traces of four spans, two of them model calls, in the SDK's batches of 512."""
    writer = Writer(seed)
    prompt, spans = system(writer.text(30)), []
    for number in range(count):
        root = writer.span(None, "agent", {"openinference.span.kind": "AGENT"})
        history, request = [prompt, user(writer.text(10))], asks("orders", {"order": f"SO-{seed}-{number}"})
        returned = {"status": writer.text(5)}
        ran = {"openinference.span.kind": "TOOL", "tool.name": "orders", "output.value": returned}
        spans += [
            root,
            writer.span(root, "chat", _call(history, request, [])),
            writer.span(root, "tool", ran),
        ]
        history += [request, result(returned)]
        spans.append(writer.span(root, "chat", _call(history, says(writer.text(15)), [])))
        if len(spans) == 512 or number == count - 1:
            yield encoded(spans)
            spans = []
