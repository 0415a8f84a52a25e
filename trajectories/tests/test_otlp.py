import base64
import gzip
import json
import zlib

import pytest
from django.db import OperationalError
from google.protobuf.json_format import ParseDict
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from rest_framework.test import APIClient

from evalplatform.core.accounts.roles import SystemActor
from evalplatform.core.actions.tokens import issue_token
from evalplatform.core.errors import TooLarge
from tests.support.traces import App, any_value, asks, export, pairs, result, says, system, user
from trajectories.models import StoredSpan, Trace, Trajectory
from trajectories.otlp import batches, from_json, from_protobuf, views
from trajectories.storage import writing

JSON, PROTOBUF = "application/json", "application/x-protobuf"
LANGFUSE = "/api/public/otel/v1/traces"


def with_base64_ids(value):
    if isinstance(value, dict):
        return {
            name: base64.b64encode(bytes.fromhex(inner)).decode()
            if name.endswith("Id")
            else with_base64_ids(inner)
            for name, inner in value.items()
        }
    return list(map(with_base64_ids, value)) if isinstance(value, list) else value


def encoded(document, kind):
    if kind == JSON:
        return json.dumps(document).encode()
    request = ExportLogsServiceRequest() if "resourceLogs" in document else ExportTraceServiceRequest()
    return ParseDict(with_base64_ids(document), request, max_recursion_depth=200).SerializeToString()


def decoded(document, kind):
    if kind == JSON:
        return from_json.read_export(document, batches.SpanBatch())
    return from_protobuf.read_traces(encoded(document, kind))


def post(client, body, kind=JSON, path="/v1/traces", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    body = body if isinstance(body, bytes) else encoded(body, kind)
    return client.generic("POST", path, body, kind, headers=headers, CONTENT_TYPE=kind)


def complaint(response):
    if response["Content-Type"] == PROTOBUF:
        return Status.FromString(response.content).message
    return response.json()["message"]


def greeting(name=None):
    return export(App(name).converse(user("Hello"), says("Hi")).spans)


def nested(depth):
    return [nested(depth - 1)] if depth else "bottom"


def logs(span, *events):
    records = [
        {
            "traceId": span["traceId"],
            "spanId": span["spanId"],
            "eventName": name,
            "timeUnixNano": str(int(span["startTimeUnixNano"]) + place),
            "body": any_value(body),
        }
        for place, (name, body) in enumerate(events)
    ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def whole(trajectory, text):
    return trajectory.get(text["url"])["text"] if "url" in text else text["preview"]


def test_both_encodings_give_the_same_span():
    values = {"text": "é", "count": 2**62, "ratio": 0.5, "flag": False, "list": [1, {"a": "b"}], "none": ""}
    app = App()
    span = app.span("work", values, parent=app.span("root"), error="broke")
    span["attributes"] += [
        {"key": "bytes", "value": {"bytesValue": "AAE="}},
        {"key": "unset", "value": {}},
    ]
    span["events"] = [{"name": "tick", "timeUnixNano": "5", "attributes": pairs({"n": 1})}]
    span["links"] = [{"traceId": "a" * 32, "spanId": "b" * 16}]
    span["droppedAttributesCount"] = 3
    document = export([span])
    document["resourceSpans"][0]["resource"] = {"attributes": pairs({"service.name": "shop"})}
    (read,) = decoded(document, JSON).spans
    assert decoded(document, PROTOBUF).spans == decoded(with_base64_ids(document), JSON).spans == [read]
    assert read.attributes == {**values, "bytes": "AAE=", "unset": None}
    assert (read.failed, read.status_message, read.dropped) == (True, "broke", 3)
    assert (read.parent_id, read.resource) == (span["parentSpanId"], {"service.name": "shop"})


def test_json_may_have_capitals_numbers_for_times_and_unknown_fields():
    span = {
        "traceId": "AB" * 16,
        "spanId": "CD" * 8,
        "parentSpanId": "0" * 16,
        "startTimeUnixNano": 7,
        "new": 1,
    }
    (read,) = decoded({**export([span]), "newer": {}}, JSON).spans
    assert (read.trace_id, read.span_id, read.parent_id, read.start_ns) == ("ab" * 16, "cd" * 8, "", 7)


def test_every_route_encoding_and_compression_stores(api):
    packers = {"": bytes, "gzip": gzip.compress, "deflate": zlib.compress}
    sent = set()
    for path in ("/v1/traces", LANGFUSE):
        for kind, empty in ((JSON, b"{}"), (PROTOBUF, b"")):
            for packing, pack in packers.items():
                sent.add(name := f"{path} {kind} {packing}")
                response = post(
                    api, pack(encoded(greeting(name), kind)), kind, path, content_encoding=packing
                )
                assert (response.status_code, response["Content-Type"], response.content) == (
                    200,
                    kind,
                    empty,
                )
            assert post(api, empty, kind, path).status_code == 200
    assert set(Trajectory.objects.values_list("external_id", "turn_count")) == {(name, 1) for name in sent}


def test_a_token_is_taken_as_bearer_or_as_the_basic_password(user_with):
    token = issue_token(actor=SystemActor.SHELL, user=user_with("service"))[1]

    def basic(text):
        return "Basic " + base64.b64encode(text.encode()).decode()

    for header in (f"Bearer {token}", f"bearer {token}", basic(f"pk-anything:{token}")):
        assert post(APIClient(), greeting(), path=LANGFUSE, authorization=header).status_code == 200
    assert Trajectory.objects.count() == 3
    for header in (
        "",
        token,
        "Bearer wrong",
        basic(f"{token}:wrong"),
        "Basic !é",
        "Basic /w==",
        basic("a:\0"),
    ):
        response = post(APIClient(), greeting(), PROTOBUF, authorization=header)
        assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
        assert "token" in complaint(response).lower()
        assert APIClient().get("/api/public/projects", headers={"Authorization": header}).status_code == 401
    assert Trajectory.objects.count() == 3


def test_only_some_roles_may_send_and_a_cookie_never_may(api_as, pages):
    wanted = {"admin": 200, "engineer": 200, "service": 200, "operator": 403, "reviewer": 403}
    assert {role: post(api_as(role), greeting()).status_code for role in wanted} == wanted
    assert post(pages, greeting()).status_code == 401
    assert Trajectory.objects.count() == 3


def test_each_refusal_has_the_protocols_status_and_names_its_cause(api):
    good = encoded(greeting(), PROTOBUF)
    for body, kind, packing, status, cause in [
        (good, "text/plain", "", 415, "content type"),
        (good, PROTOBUF, "br", 415, "content encoding"),
        (good[:-9], PROTOBUF, "", 400, "not an OTLP request"),
        (encoded(greeting(), JSON), PROTOBUF, "", 400, "not an OTLP request"),
        (good, JSON, "", 400, "not JSON"),
        (b"", JSON, "", 400, "not JSON"),
        (b"[]", JSON, "", 400, "An object was expected"),
        (b'{"spans": []}', JSON, "", 400, "resourceSpans"),
        (b'{"resourceSpans": {}}', JSON, "", 400, "“resourceSpans” cannot be dict"),
        (b"[" * 200_000, JSON, "", 400, "nested too deeply"),
        (export([{"name": "no ids"}]), JSON, "", 400, "trace id"),
        (good, PROTOBUF, "gzip", 400, "not valid gzip"),
        (gzip.compress(good)[:-9], PROTOBUF, "gzip", 400, "not valid gzip"),
        (zlib.compress(good)[:-9], PROTOBUF, "deflate", 400, "not valid deflate"),
        (export([{}] * (batches.MAX_RECORDS + 1)), JSON, "", 413, "more than 20000 spans"),
        (b"\n\0" * (batches.MAX_VALUES + 1), PROTOBUF, "", 413, "attributes and values"),
        (gzip.compress(bytes(2**20)) * 4096, PROTOBUF, "gzip", 413, "larger than 64"),
    ]:
        response = post(api, body, kind, content_encoding=packing)
        assert response.status_code == status, cause
        assert cause in complaint(response)
        assert response["Content-Type"] == (PROTOBUF if kind == PROTOBUF else JSON)
    response = api.get("/v1/traces")
    assert (response.status_code, response["Allow"]) == (405, "POST")
    assert not Trajectory.objects.exists()


def test_the_size_limit_holds_as_sent_and_once_unpacked(api, monkeypatch):
    monkeypatch.setattr(views, "MAX_BODY_BYTES", 5000)
    for packing, pack in {"": bytes, "gzip": gzip.compress, "deflate": zlib.compress}.items():
        bodies = [pack(b"{}".ljust(size)) for size in (5000, 5001)]
        assert [post(api, body, content_encoding=packing).status_code for body in bodies] == [200, 413]


@pytest.mark.parametrize("kind", [JSON, PROTOBUF])
def test_values_are_limited_in_depth_and_in_number(kind, monkeypatch):
    app = App()
    for depth in (batches.MAX_NESTING, batches.MAX_NESTING + 1):
        app.span("deep", {"value": nested(depth)})
    batch = decoded(export(app.spans), kind)
    assert [span.attributes["value"] for span in batch.spans] == [nested(batches.MAX_NESTING)]
    assert batch.rejections == ["Record 2: A value is nested more than 32 deep."]
    monkeypatch.setattr(batches, "MAX_VALUES", 100)
    for many in ({"attributes": pairs({"list": [[0] * 101]})}, {"events": [{}] * 101}, {"links": [{}] * 101}):
        with pytest.raises(TooLarge):
            decoded(export([app.span("wide") | many]), kind)


def test_a_bad_span_does_not_lose_its_batch(api):
    app = App()
    faults = [{"traceId": "00" * 16}, {"spanId": "abcd"}, {"parentSpanId": "ab"}, {"endTimeUnixNano": 2**63}]
    spans = [app.span("bad") | fault for fault in faults]
    response = post(api, export([*spans, app.call([user("One")], says("1"))]), PROTOBUF)
    answer = ExportTraceServiceResponse.FromString(response.content).partial_success
    assert (response.status_code, answer.rejected_spans) == (200, 4)
    assert "Record 2: The span id must be 8 bytes" in answer.error_message

    faults = [{"name": 5}, {"attributes": [7]}, {"startTimeUnixNano": "\ud800"}, {"status": "OK"}]
    spans += [None, "span", *(app.span("bad") | fault for fault in faults)]
    response = post(api, export([*spans[::-1], app.call([user("Two")], says("2"))]))
    assert (response.status_code, response.json()["partialSuccess"]["rejectedSpans"]) == (200, "10")
    assert StoredSpan.objects.count() == Trajectory.objects.get().turn_count == 2


def test_broken_bytes_in_protobuf_cost_only_their_own_character_or_span():
    app = App()
    body = encoded(export([app.span("caf?"), app.span("broken")]), PROTOBUF)
    batch = from_protobuf.read_traces(body.replace(b"caf?", b"caf\xe9").replace(b"\x06broken", b"\x7fbroken"))
    assert ([span.name for span in batch.spans], len(batch.rejections)) == (["caf\ufffd"], 1)


def test_a_database_failure_asks_for_the_batch_again(api, monkeypatch):
    def fail(*arguments):
        raise OperationalError("database is locked")

    document = greeting()
    with monkeypatch.context() as patch:
        patch.setattr(writing.BatchWriter, "_insert_spans", fail)
        response = post(api, document)
    assert (response.status_code, response["Retry-After"], StoredSpan.objects.count()) == (503, "2", 0)
    assert [post(api, document).status_code for _ in range(2)] == [200, 200]
    assert StoredSpan.objects.count() == 1


def test_messages_sent_as_logs_join_their_span_whenever_they_come(api, stored):
    for kind, order in ((JSON, "LS"), (PROTOBUF, "SL"), (PROTOBUF, "LSLS")):
        span = App().call(None)
        records = logs(
            span,
            ("gen_ai.user.message", {"content": "yes"}),
            ("gen_ai.assistant.message", {"content": "Sure?"}),
            ("gen_ai.user.message", {"content": "yes"}),
            ("app.started", "not wanted"),
            ("gen_ai.choice", {"finish_reason": "length", "message": {"content": "Done"}}),
        )
        for signal in order:
            body, path = (records, "/v1/logs") if signal == "L" else (export([span]), "/v1/traces")
            assert post(api, body, kind, path).status_code == 200
        trajectory = stored(Trace.objects.get(hex_id=span["traceId"]).trajectory_id)
        turn, messages = trajectory.turn(1), trajectory.get("turns/1/input/")["messages"]
        assert [message["text"]["preview"] for message in messages] == ["yes", "Sure?", "yes"]
        assert (turn["output"]["text"]["preview"], turn["finish_reason"]) == ("Done", "length")
        assert (turn["capture_advice"], turn["usage"]["input_tokens"]) == (None, 100)


def test_logs_without_a_span_list_nothing(api):
    span = App().span("never sent")
    records = logs(span, *[("gen_ai.user.message", {"content": "Hi"})] * 2, ("", "an ordinary log line"))
    for record in records["resourceLogs"][0]["scopeLogs"][0]["logRecords"][1:]:
        del record["traceId"]
    assert post(api, records, path="/v1/logs").json()["partialSuccess"]["rejectedLogRecords"] == "1"
    assert api.get("/api/v1/trajectories/").json()["count"] == 0


def test_nul_and_lone_surrogates_are_stored_wherever_they_are(api, send):
    odd = "a\0b\ud83d"
    app = App(odd, odd)
    history = [system(f"# {odd}\nBe kind"), user(odd), asks(odd, {odd: odd}, odd), result({odd: odd}, odd)]
    root = app.agent(odd, {odd: odd, "evalplatform.prompt.name": odd, "evalplatform.prompt.version": odd})
    app.call(history[:2], history[2], model=odd, parent=root, more={f"gen_ai.request.{odd}": odd})
    app.tool(odd, {odd: odd}, {odd: odd}, call_id=odd, error=odd)
    app.retrieval(odd, {odd: odd}, source=odd)
    app.call([*history, {"role": odd, "content": odd}], says(odd), tools=[{"name": odd}], error=odd)
    trajectory = send(app)
    assert trajectory.marks == {1: ["tool_error"], 2: ["model_error"]}
    assert trajectory.get("turns/2/input/")["messages"][1]["text"]["preview"] == odd
    assert trajectory.turn(2)["output"]["text"]["preview"] == odd
    assert all(trajectory.turn(number) and trajectory.changes(number) for number in (1, 2))
    values = trajectory.get(f"spans/{trajectory.get('spans/')['results'][0]['id']}/")["values"]
    assert {value["name"]: value["value"]["preview"] for value in values}[odd] == odd
    assert api.get("/api/v1/trajectories/").json()["count"] == 1


def test_a_huge_field_and_an_inline_image_are_stored_whole_and_previewed_short(send):
    huge = "0123456789" * 2_000_000 + "the end"
    image = "data:image/png;base64," + base64.b64encode(bytes(range(256)) * 1000).decode()
    picture = user([{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": image}}])
    trajectory = send(App().converse(picture, says(huge)))
    turn = trajectory.turn(1)
    responses = [trajectory.get(), turn, trajectory.diff(1), trajectory.get(f"spans/{turn['id']}/")]
    assert len(json.dumps(responses)) < 20_000
    assert whole(trajectory, turn["output"]["text"]) == huge
    (attachment,) = turn["newest"][0]["attachments"]
    assert (attachment["kind"], whole(trajectory, attachment["url"])) == ("image", image)


def test_unknown_attributes_can_be_seen_as_they_were_sent(send):
    spaced = '{"cart":  [' + "1, " * 400 + "2]}"
    app = App()
    span = app.call([user("Hi")], says("Hello"), more={"shop.cart": spaced, "shop.tags": ["新", 2]})
    span["events"] = [{"name": "cache.miss", "attributes": pairs({"key": "k1"})}]
    trajectory = send(app)
    values = trajectory.get(f"spans/{trajectory.turn(1)['id']}/")["values"]
    assert {(value["group"], value["name"], whole(trajectory, value["value"])) for value in values} >= {
        ("attributes", "shop.cart", spaced),
        ("attributes", "shop.tags", '["新", 2]'),
        ("event 1: cache.miss", "key", "k1"),
        ("scope", "name", "app"),
    }


def test_a_call_without_content_says_how_its_own_library_turns_capture_on(api):
    chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-a"}
    blank = json.dumps([{"role": "user", "parts": [{"type": "text"}]}])
    for scope, attributes, advice in [
        ("app", chat, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
        (
            "app",
            {"openinference.span.kind": "LLM", "input.value": "__REDACTED__"},
            "OPENINFERENCE_HIDE_INPUTS",
        ),
        ("app", {**chat, "traceloop.workflow.name": "shop"}, "TRACELOOP_TRACE_CONTENT"),
        (
            "opentelemetry.instrumentation.openai.v1",
            {**chat, "gen_ai.is_streaming": False},
            "TRACELOOP_TRACE",
        ),
        ("pydantic-ai", {**chat, "gen_ai.input.messages": blank}, "include_content=True"),
        ("app", {"langfuse.observation.type": "generation"}, "capture_input"),
    ]:
        document = export([App().span("call", attributes)])
        document["resourceSpans"][0]["scopeSpans"][0]["scope"]["name"] = scope
        post(api, document)
        assert (
            advice
            in api.get(f"/api/v1/trajectories/{Trajectory.objects.latest('pk').pk}/").json()["capture_advice"]
        )
