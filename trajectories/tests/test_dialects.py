import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalplatform.chat.messages import Message, ToolCall
from evalplatform.core.text.canonical import parsed
from evalplatform.usage.counts import Tokens
from tests.support import exporters
from tests.support.traces import App, asks, export, pairs, result, says, system, user
from trajectories import dialects
from trajectories.dialects import read_span
from trajectories.otlp.batches import SpanBatch
from trajectories.otlp.from_json import read_export
from trajectories.parsing.steps import ParsedDocument, Span, SpanEvent
from trajectories.storage.packing import SpanPacker

dump = json.dumps
ARGUMENTS = '{"order": "SO-1"}'
SCHEMA = {"type": "object"}
TOOL = {"type": "function", "function": {"name": "track", "parameters": SCHEMA}}
CHAT = [system("你是客服。"), user("Where?"), asks("track", ARGUMENTS, "c1"), result("shipped", "c1")]
CALL = {"name": "track", "args": {"order": "SO-1"}, "id": "c1", "type": "tool_call"}
USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 20,
    "prompt_tokens_details": {"cached_tokens": 40},
    "completion_tokens_details": {"reasoning_tokens": 5},
}
COMPLETION = {"model": "gpt-a", "choices": [{"message": says("Sent.")}], "usage": USAGE}
GENAI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-a",
    "gen_ai.request.temperature": 0.2,
    "gen_ai.tool.definitions": dump([TOOL]),
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": "20",
    "gen_ai.usage.cache_read.input_tokens": 40,
    "gen_ai.usage.reasoning.output_tokens": 5,
}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.model_name": "gpt-a",
    "llm.invocation_parameters": dump({"temperature": 0.2, "stream": False, "stop": None, "tools": [TOOL]}),
}
LANGFUSE = {"langfuse.observation.type": "generation", "langfuse.observation.model.name": "gpt-a"}


def flat(prefix, value):
    if not isinstance(value, dict | list):
        return {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, inner in items for key, leaf in flat(f"{prefix}.{name}", inner).items()}


def span(attributes, name="span", **fields):
    return Span("a" * 32, "b" * 16, name=name, attributes=attributes, **fields)


def step(*arguments, **fields):
    return read_span(span(*arguments, **fields)).step


def langchain(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


def text(content):
    return [{"type": "text", "content": content}]


def in_parts(result_role, result_field):
    answer = {"type": "tool_call_response", "id": "c1", result_field: "shipped"}
    call = {"type": "tool_call", "id": "c1", "name": "track", "arguments": {"order": "SO-1"}}
    messages = [("user", text("Where?")), ("assistant", [call]), (result_role, [answer])]
    return {
        "gen_ai.system_instructions": dump(text("你是客服。")),
        "gen_ai.input.messages": dump([{"role": role, "parts": parts} for role, parts in messages]),
        "gen_ai.output.messages": dump([{"role": "assistant", "parts": text("Sent.")}]),
    }


EVENTS = [
    SpanEvent("gen_ai.system.message", 1, {"event.body": "你是客服。"}),
    SpanEvent("gen_ai.user.message", 2, {"content": "Where?"}),
    SpanEvent("gen_ai.assistant.message", 3, {"gen_ai.event.content": dump(CHAT[2])}),
    SpanEvent("gen_ai.tool.message", 4, {"event.body": {"id": "c1", "content": "shipped"}}),
    SpanEvent("gen_ai.choice", 5, {"event.body": {"index": 0, "message": {"content": "Sent."}}}),
]
DETAILS = "gen_ai.client.inference.operation.details"
LANGCHAIN_CHAT = [
    langchain("SystemMessage", content="你是客服。"),
    langchain("HumanMessage", content="Where?"),
    langchain("AIMessage", content="", tool_calls=[CALL]),
    langchain("ToolMessage", content="shipped", tool_call_id="c1", status="success"),
]
ONE_CALL = {
    "genai": span(GENAI | in_parts("tool", "response")),
    "genai, numbered": span(GENAI | flat("gen_ai", {"prompt": CHAT, "completion": [says("Sent.")]})),
    "genai, an event for each message": span(GENAI, events=EVENTS),
    "genai, one event": span({}, events=[SpanEvent(DETAILS, 1, GENAI | in_parts("tool", "response"))]),
    "genai, one log": span(
        GENAI, events=[SpanEvent(DETAILS, 1, {"event.body": in_parts("tool", "response")})]
    ),
    "genai, the first events": span(
        GENAI,
        events=[
            SpanEvent("gen_ai.content.prompt", 1, {"gen_ai.prompt": dump(CHAT)}),
            SpanEvent("gen_ai.content.completion", 2, {"gen_ai.completion": dump([says("Sent.")])}),
        ],
    ),
    "pydantic-ai": span(GENAI | in_parts("user", "result"), scope={"name": "pydantic-ai"}),
    "pydantic-ai, earlier": span(
        GENAI | {"events": dump([{"event.name": event.name, **event.attributes} for event in EVENTS])},
        scope={"name": "pydantic-ai"},
    ),
    "openllmetry": span(GENAI | in_parts("tool", "response") | {"traceloop.workflow.name": "shop"}),
    "openllmetry, earlier": span(
        flat("llm.request", {"type": "chat", "functions": [{"name": "track", "parameters": dump(SCHEMA)}]})
        | flat("gen_ai.request", {"model": "gpt-a", "temperature": 0.2})
        | flat("gen_ai.usage", USAGE | {"cache_read_input_tokens": 40, "reasoning_tokens": 5})
        | flat("gen_ai", {"prompt": CHAT, "completion": [{"content": "Sent."}]})
        | {"gen_ai.prompt.2.content": "null"}
    ),
    "openinference, flattened": span(
        OPENINFERENCE
        | flat("llm.input_messages", [{"message": message} for message in [*CHAT[:2], says(""), CHAT[3]]])
        | flat("llm.input_messages.2.message.tool_calls.0.tool_call", CHAT[2]["tool_calls"][0])
        | flat("llm.output_messages.0.message", says("Sent."))
        | flat("llm.token_count", {"prompt": 100, "completion": 20, "prompt_details.cache_read": 40})
        | {"llm.token_count.completion_details.reasoning": 5}
    ),
    "openinference, past the limit on attributes": span(
        OPENINFERENCE
        | flat("llm.input_messages.0.message", CHAT[0])
        | {"input.value": dump({"messages": CHAT}), "output.value": dump(COMPLETION)},
        dropped=12,
    ),
    "openinference, LangChain": span(
        OPENINFERENCE
        | {
            "input.value": dump({"messages": [LANGCHAIN_CHAT]}),
            "output.value": dump(
                {
                    "generations": [[{"text": "Sent.", "message": langchain("AIMessage", content="Sent.")}]],
                    "llm_output": {"token_usage": USAGE},
                }
            ),
        }
    ),
    "langfuse": span(
        LANGFUSE
        | flat(
            "langfuse.observation",
            {
                "input": dump({"messages": CHAT, "tools": [TOOL]}),
                "output": dump(says("Sent.")),
                "model.parameters": dump({"temperature": 0.2, "max_tokens": "Infinity", "top_p": 1}),
                "usage_details": dump(USAGE),
            },
        )
    ),
    "langfuse, LangChain": span(
        LANGFUSE
        | flat(
            "langfuse.observation",
            {
                "input": dump(
                    [*CHAT[:2], says("") | {"tool_calls": [CALL]}, CHAT[3], {"role": "tool", "content": TOOL}]
                ),
                "output": "Sent.",
                "model.parameters": dump({"temperature": 0.2}),
                "usage_details": dump(
                    {"input": 60, "output": 15, "total": 120, "input_cache_read": 40, "output_reasoning": 5}
                ),
            },
        )
    ),
}


@pytest.mark.parametrize("name", ONE_CALL)
def test_every_dialect_gives_one_call_the_same_form(name):
    read = read_span(ONE_CALL[name]).step
    assert (read.kind, read.dialect, read.model) == ("call", name.partition(",")[0], "gpt-a")
    assert read.messages == [
        Message("system", "你是客服。"),
        Message("user", "Where?"),
        Message("assistant", calls=(ToolCall("c1", "track", ARGUMENTS),)),
        Message("tool", "shipped", call_id="c1"),
    ]
    assert (read.output, read.tokens) == (Message("assistant", "Sent."), Tokens(100, 40, 0, 20, 5))
    assert (read.tools, read.parameters) == ([{"name": "track", "parameters": SCHEMA}], {"temperature": 0.2})
    assert (read.is_truncated, read.error) == (False, "")


FAILURE = {"content": "closed", "type": "tool", "tool_call_id": "c1", "status": "error"}
ONE_TOOL = [
    span(flat("gen_ai.tool", {"name": "track", "call.arguments": ARGUMENTS, "call.result": dump(FAILURE)})),
    span(
        {"gen_ai.tool.name": "track", "tool_arguments": ARGUMENTS, "tool_response": dump(FAILURE)},
        scope={"name": "pydantic-ai"},
    ),
    span(
        {"openinference.span.kind": "TOOL", "input.value": ARGUMENTS}
        | {"output.value": dump({"type": "tool", "data": FAILURE})},
        "track",
    ),
    span(
        flat("langfuse.observation", {"type": "tool", "input": ARGUMENTS, "output": dump(FAILURE)}), "track"
    ),
    span(
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "track",
            "traceloop.entity.input": dump({"input_str": "{'order': 'SO-1'}", "inputs": {"order": "SO-1"}}),
            "traceloop.entity.output": dump({"output": langchain("ToolMessage", **FAILURE), "kwargs": {}}),
        }
    ),
]


@pytest.mark.parametrize("sent", ONE_TOOL)
def test_every_dialect_unwraps_a_langchain_tools_result(sent):
    read = read_span(sent).step
    assert (read.kind, read.name, read.call_id, read.arguments) == ("tool", "track", "c1", ARGUMENTS)
    assert read.result == Message("tool", "closed", call_id="c1", failed=True)


def retrievals(found):
    documents = [{"page_content": content, "metadata": {"id": name}} for name, content in found]
    listed = [{"document": {"id": name, "content": content}} for name, content in found]
    return [
        span(
            flat("gen_ai", {"operation.name": "retrieval", "retrieval.query.text": "退款"})
            | {"gen_ai.retrieval.documents": dump([entry["document"] for entry in listed])},
            "retrieval faq",
        ),
        span(
            {"openinference.span.kind": "RETRIEVER", "input.value": "退款"}
            | flat("retrieval.documents", listed),
            "faq",
        ),
        span(
            flat("langfuse.observation", {"type": "retriever", "input": "退款", "output": dump(documents)}),
            "faq",
        ),
        span(
            {"gen_ai.operation.name": "vector_db_retrieve", "traceloop.span.kind": "task"}
            | flat(
                "traceloop.entity",
                {"input": dump({"query": "退款"}), "output": dump({"documents": documents})},
            ),
            "vector_db_retrieve faq",
        ),
    ]


@pytest.mark.parametrize("found", [[], [("d1", "Three days"), ("d2", "No")]])
def test_every_dialect_gives_one_retrieval_the_same_form(found):
    for sent in retrievals(found):
        read = read_span(sent).step
        assert (read.kind, read.name, read.query) == ("retrieval", "faq", "退款")
        assert read.documents == [ParsedDocument(*entry) for entry in found]


def test_documents_that_were_not_recorded_are_not_an_empty_retrieval():
    for attributes in (
        {"gen_ai.operation.name": "retrieval"},
        {"openinference.span.kind": "RETRIEVER", "output.value": "__REDACTED__"},
        {"langfuse.observation.type": "retriever"},
        {"gen_ai.operation.name": "vector_db_retrieve", "traceloop.span.kind": "task"},
    ):
        assert (step(attributes).kind, step(attributes).documents) == ("retrieval", None)


def test_an_input_that_the_exporter_cut_is_known_to_be_cut():
    short = dump(CHAT)[:50]
    for sent in (
        span(GENAI | {"gen_ai.input.messages": short}),
        span(GENAI | {"gen_ai.input.messages": dump(CHAT[1:]), "gen_ai.system_instructions": short}),
        span(GENAI | flat("gen_ai.prompt", CHAT), dropped=1),
        span(GENAI, events=EVENTS[2:], dropped=2),
        span(OPENINFERENCE | {"input.value": short, "input.mime_type": "application/json"}),
        span(OPENINFERENCE | flat("llm.input_messages.0.message", CHAT[0]), dropped=1),
        span(LANGFUSE | {"langfuse.observation.input": short}),
        span(LANGFUSE | {"langfuse.observation.input": '{"messages": ' + short}),
    ):
        assert read_span(sent).step.is_truncated, sent
    assert not step(GENAI | {"gen_ai.input.messages": dump(CHAT)}, dropped=1).is_truncated
    for prompt in ('[urgent] {"order": 1', '[{"order": 1}] Sum this up.'):
        assert not step(LANGFUSE | {"langfuse.observation.input": prompt}).is_truncated


@pytest.mark.parametrize(
    "answer",
    [{"error": "no such order"}, {"candidates": [{"name": "Ann"}]}, {"choices": [{"text": "A"}]}, []],
)
def test_a_models_answer_in_json_is_its_text(answer):
    for attributes in (
        LANGFUSE | {"langfuse.observation.output": dump(answer)},
        OPENINFERENCE | {"output.value": dump(answer)},
        OPENINFERENCE
        | {"output.value": dump(answer)}
        | flat("llm.output_messages.0.message", says(dump(answer))),
    ):
        assert (parsed(step(attributes).output.text), step(attributes).error) == (answer, "")


def test_a_failure_says_its_cause_once_and_without_a_traceback():
    raised = [SpanEvent("exception", 1, {"exception.type": "shop.Closed", "exception.message": "too late"})]
    traceback = "Closed('too late')Traceback (most recent call last):\n File"
    assert step({}, failed=True, status_message=traceback, events=raised).error == "shop.Closed: too late"
    assert step({}, failed=True, status_message="Closed: too late", events=raised).error == "Closed: too late"
    assert step({"error.type": "429"}).error == "429"
    assert step({}, failed=True).error == "Error"
    assert step({}, events=raised).error == ""
    assert (
        step(LANGFUSE | flat("langfuse.observation", {"level": "ERROR", "status_message": "no"})).error
        == "no"
    )
    failed = dump({"object": "response", "error": {"message": "busy"}, "output": []})
    assert step(OPENINFERENCE | {"output.value": failed}).error == "busy"


def test_a_conversation_and_its_user_are_found_under_each_librarys_names():
    for attributes in (
        {"session.id": "会话-1", "gen_ai.conversation.id": "invented", "user.id": 7},
        {"gen_ai.conversation.id": "会话-1", "enduser.id": "7"},
        flat("traceloop.association.properties", {"thread_id": "会话-1", "user_id": "7"}),
        {"langfuse.observation.metadata.thread_id": dump("会话-1"), "langfuse.user.id": "7"},
    ):
        for reading in (read_span(span(attributes)), read_span(span({}, resource=attributes))):
            assert (reading.conversation, reading.user) == ("会话-1", "7")


def test_a_span_names_its_prompt():
    ours = read_span(
        span(flat("evalplatform.prompt", {"name": "help", "version": 3, "variables": '{"a": 1}'}))
    )
    theirs = read_span(span(flat("langfuse.observation.prompt", {"name": "help", "version": 3})))
    assert (ours.prompt_name, ours.prompt_version, ours.variables) == ("help", "3", {"a": 1})
    assert (theirs.prompt_name, theirs.prompt_version) == ("help", "3")


def test_spans_that_only_resemble_a_call_are_not_turns():
    for sent in (
        span({"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "e"}),
        span({"gen_ai.request.model": "e"}, "openai.embeddings"),
        span({"llm.request.type": "embedding", "gen_ai.request.model": "e"}),
        span({"openinference.span.kind": "EMBEDDING"}),
        span({"langfuse.observation.type": "embedding"}),
        span(GENAI | {"logfire.span_type": "pending_span"}),
        span({}, events=[SpanEvent("gen_ai.evaluation.result", 1, {})]),
    ):
        assert read_span(sent).step.kind == "other", sent


def test_messages_that_openllmetry_logs_under_the_calls_parent_are_the_calls(send):
    app = App()
    task = app.span(
        "execute_task model", {"traceloop.span.kind": "task", "gen_ai.operation.name": "execute_task"}
    )
    task["events"] = [{"name": event.name, "attributes": pairs(event.attributes)} for event in EVENTS]
    app.call(None, parent=task, more={"traceloop.workflow.name": "shop"})
    trajectory = send(app)
    index, turn = trajectory.get(), trajectory.turn(1)
    assert (len(index["turns"]), index["usage"]["input_tokens"], index["capture_advice"]) == (1, 100, None)
    assert (turn["model"], turn["input_messages"], turn["output"]["text"]["preview"]) == ("gpt-a", 4, "Sent.")


def test_a_span_that_breaks_its_dialect_is_kept(monkeypatch, caplog):
    monkeypatch.setattr(dialects.genai, "read", lambda span: 1 / 0)
    reading = read_span(span({"session.id": "s"}))
    assert (reading.step.kind, reading.conversation) == ("other", "s")
    assert "could not be interpreted" in caplog.text


SAMPLES = [*ONE_CALL.values(), *ONE_TOOL, *retrievals([("d1", "text")])]
for run in exporters.RUNS.values():
    SAMPLES += read_export(export(run().spans), SpanBatch()).spans
NAMES = """role type content parts text tool_calls function name id messages choices message usage output
input kwargs lc data error tool assistant tool_result tool_use image source metadata documents
config contents value json toolCallId toolUse toolResult reasoning summary anthropic cost"""
WORDS = st.sampled_from(NAMES.split())
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


@given(st.sampled_from(SAMPLES), ANYTHING | ANYTHING.map(dump))
def test_any_value_in_any_attribute_can_be_read_and_packed(sample, value):
    for name in sample.attributes:
        changed = replace(sample, attributes=sample.attributes | {name: value})
        # Called directly, because `read_span` would hide a dialect's exception.
        wanted = next((found for dialect in dialects.DIALECTS if (found := dialect.read(changed))), None)
        assert SpanPacker().summary(read_span(changed))["kind"] == (wanted.kind if wanted else "other")


@pytest.mark.parametrize(
    "attributes",
    [
        {"metadata": dump({"thread_id": "t", "prompt_name": "客服", "prompt_version": 4})},
        flat("langfuse.observation.metadata", {"prompt_name": dump("客服"), "prompt_version": 4}),
        flat("traceloop.association.properties", {"prompt_name": "客服", "prompt_version": "4"}),
        flat("ai.telemetry.metadata", {"prompt_name": "客服", "prompt_version": 4}),
        flat("evalplatform.prompt", {"name": "客服", "version": 4})
        | {"metadata": '{"prompt_name": "other"}'},
    ],
)
def test_a_frameworks_metadata_names_the_prompt(attributes):
    read = read_span(span(attributes))
    assert (read.prompt_name, read.prompt_version) == ("客服", "4")
