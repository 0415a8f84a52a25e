import itertools
import json
import random

import pytest
from rest_framework.test import APIClient

from evalplatform.scoring.models import Score
from trajectories.models import StoredEvent, StoredSpan, Trajectory

INGESTION = "/api/public/ingestion"
_numbers = itertools.count(1)


def at(second):
    return f"2026-05-01T09:30:{second:06.3f}Z"


def event(event_type, second, **body):
    return {"id": f"event-{next(_numbers)}", "type": event_type, "timestamp": at(second), "body": body}


def ingest(api, *events):
    response = api.post(INGESTION, json.dumps({"batch": events}), content_type="application/json")
    assert response.status_code == 207, response.content
    return response.json()


def refund_events(trace):
    """These are the events of one request, as an older SDK makes them while the app runs."""
    of_trace = {"traceId": trace, "environment": "staging"}
    call = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
    return [
        event("trace-create", 0, id=trace, timestamp=at(0), name="chat", tags=["web"], environment="staging"),
        event("span-create", 1, id=f"{trace}/chain", name="chain", startTime=at(1), **of_trace),
        event(
            "generation-create",
            2,
            id=f"{trace}/call",
            parentObservationId=f"{trace}/chain",
            startTime=at(2),
            model="gpt-a",
            modelParameters={"temperature": 0.2},
            input=[{"role": "user", "content": "我要退款"}],
            promptName="support",
            promptVersion=3,
            **of_trace,
        ),
        event("generation-update", 3, id=f"{trace}/call", output="draft", model=None, **of_trace),
        event(
            "generation-update",
            4,
            id=f"{trace}/call",
            endTime=at(4),
            output={"role": "assistant", "content": "One moment.", "tool_calls": [call]},
            usage={"promptTokens": 100, "completionTokens": 20, "totalCost": 0.25},
            **of_trace,
        ),
        event("tool-create", 5, id=f"{trace}/tool", name="refund", startTime=at(5), **of_trace),
        event("span-update", 6, id=f"{trace}/tool", level="ERROR", statusMessage="Closed", **of_trace),
        event("event-create", 6, id=f"{trace}/note", name="handed over", startTime=at(6), **of_trace),
        event("span-update", 7, id=f"{trace}/chain", endTime=at(7), **of_trace),
        event(
            "trace-create",
            8,
            id=trace,
            timestamp=at(8),
            sessionId=f"session of {trace}",
            userId="alice",
            release="2.1",
            tags=["vip"],
            environment="staging",
        ),
        event("score-create", 9, id=f"{trace}/vote", name="user-feedback", value=0, **of_trace),
    ]


@pytest.mark.parametrize("seed", range(6))
def test_events_give_the_same_conversation_in_any_order_and_however_often_they_come(api, stored, seed):
    events = refund_events("order #7")
    chance = random.Random(seed)
    batches = [events] if seed == 0 else [[one] for one in events + chance.sample(events, 4)]
    if seed > 1:
        chance.shuffle(batches)
    for batch in batches:
        answer = ingest(api, *batch)
        assert answer == {"successes": [{"id": one["id"], "status": 201} for one in batch], "errors": []}

    (row,) = api.get("/api/v1/trajectories/").json()["results"]
    assert (row["external_id"], row["environment"], row["release"]) == (
        "session of order #7",
        "staging",
        "2.1",
    )
    assert (row["tags"], row["end_users"], row["duration_ms"]) == (["vip", "web"], ["alice"], 7000)
    trajectory = stored(row["id"])
    turn = trajectory.turn(1)
    assert (turn["model"], turn["prompt"]) == ("gpt-a", {"name": "support", "version": "3"})
    assert (turn["question"]["preview"], turn["output"]["text"]["preview"]) == ("我要退款", "One moment.")
    assert (turn["duration_ms"], turn["marks"]) == (2000, ["tool_error"])
    usage = turn["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], float(usage["fee"])) == (100, 20, 0.25)
    spans = [(span["name"], span["depth"]) for span in trajectory.get("spans/")["results"]]
    assert spans == [("chat", 0), ("chain", 1), ("", 2), ("refund", 1), ("handed over", 1)]
    assert (StoredEvent.objects.count(), Score.objects.get().is_negative) == (10, True)
    assert api.get("/api/v1/trajectories/", {"score": "negative"}).json()["count"] == 1


def test_an_export_of_such_a_conversation_imports_as_the_same(api, stored):
    ingest(api, *refund_events("t"))
    before = stored(Trajectory.objects.get().pk)
    expected = before.turn(1)["output"], before.marks, before.get()["tags"]
    line = api.get("/api/v1/trajectories/export/").getvalue()
    api.delete(before.url)
    assert api.post("/v1/traces", line, content_type="application/json").status_code == 200
    after = stored(Trajectory.objects.get().pk)
    assert (after.turn(1)["output"], after.marks, after.get()["tags"]) == expected


def test_a_dify_workflow_has_its_retrieval_and_its_call(api, stored):
    trace = "0b1f6c1e-52f3-4f0e-9d0a-3a7c1f6e2b11"

    def node(event_type, second, node_type, **body):
        fields = {"traceId": trace, "startTime": at(second), "endTime": at(second + 1), "level": "DEFAULT"}
        return event(event_type, 20, id=node_type, metadata={"node_type": node_type}, **fields, **body)

    ingest(
        api,
        event("trace-create", 20, id=trace, timestamp=at(20), sessionId="dify-1", input={"sys.query": "Hi"}),
        node("span-create", 1, "knowledge-retrieval", name="知识检索", output={"result": []}),
        node(
            "generation-create",
            3,
            "llm",
            model="qwen-max",
            input=[{"role": "user", "content": "运费多少？", "files": []}],
            output={"text": "不知道。", "usage": {"total_tokens": 12}, "finish_reason": "stop"},
            usage={"input": 9, "output": 3, "total": 12, "unit": "TOKENS", "totalCost": 0},
        ),
        event(
            "generation-create",
            20,
            id="suggestions",
            traceId=trace,
            name="suggested_question",
            startTime=at(9),
            metadata={"message_id": trace},
            output=[{"role": "assistant", "content": "['And returns?']"}],
            usage={"input": 1, "output": 1, "unit": "CHARACTERS"},
        ),
    )
    trajectory = stored(Trajectory.objects.get().pk)
    turn = trajectory.turn(1)
    assert trajectory.get()["turn_count"] == 1
    assert (turn["output"]["text"]["preview"], turn["marks"]) == ("不知道。", ["empty_retrieval"])
    assert (turn["usage"]["input_tokens"], turn["usage"]["fee"]) == (9, None)
    assert api.get("/api/v1/trajectories/", {"q": trace}).json()["count"] == 1
    scored = api.post("/api/v1/scores/", {"name": "like", "value": False, "trace_id": trace})
    assert scored.json()["trajectory"] == trajectory.pk


def test_an_update_without_a_trace_id_finds_its_observation(api, stored):
    early = ingest(api, event("generation-update", 2, id="g", output="Too early"))
    assert "traceId" in early["errors"][0]["message"]
    ingest(api, event("observation-create", 1, id="g", type="GENERATION", traceId="t", input="Hi"))
    ingest(api, event("generation-update", 2, id="g", output="Hello"))
    assert stored(Trajectory.objects.get().pk).turn(1)["output"]["text"]["preview"] == "Hello"


def test_a_bad_event_is_refused_by_itself(api):
    deep = "x"
    for _level in range(100):
        deep = [deep]
    bad = {
        "not supported": event("dataset-run-item-create", 1, id="d"),
        "“id” is missing": event("span-create", 1, traceId="t"),
        "“startTime” must be a time": event("span-create", 1, id="s", traceId="t", startTime="today"),
        "“endTime” must be a time": event("span-create", 1, id="s", traceId="t", endTime="9999-01-01"),
        "“usage” must be an object": event("generation-create", 1, id="g", traceId="t", usage=5),
        "“tags” must be a list": event("trace-create", 1, id="t", tags="a"),
        "nested": event("span-create", 1, id="s", traceId="t", input=deep),
        "0 or 1": event("score-create", 1, name="n", traceId="t", value=2, dataType="BOOLEAN"),
        "Dataset runs": event("score-create", 1, name="n", datasetRunId="r", value=2),
        "an object": 7,
    }
    odd = event("trace-create", 1, id="\ud800\x00", name="\x00", sessionId="\ud800", metadata={"\x00": 1e400})
    answer = ingest(api, *bad.values(), odd, event("sdk-log", 1, log="Slow"))
    for cause, error in zip(bad, answer["errors"], strict=True):
        assert (cause in error["message"], error["status"]) == (True, 400), error
    assert (len(answer["successes"]), StoredSpan.objects.count()) == (2, 1)


def test_a_bad_request_and_a_route_that_we_lack_say_so_in_json(api):
    for response, status, cause in [
        (APIClient().post(INGESTION, {"batch": []}), 401, "Authorization"),
        (api.post(INGESTION, "{", content_type="application/json"), 400, "not JSON"),
        (api.post(INGESTION, {"events": []}), 400, "batch"),
        (api.post(INGESTION, {"batch": [{}] * 2001}), 413, "2000"),
        (
            api.get("/api/public/traces/abc"),
            404,
            "GET /api/public/traces/abc is not among the Langfuse routes",
        ),
        (api.get("/api/public/scores"), 404, "Langfuse routes"),
    ]:
        assert response.status_code == status
        assert cause in response.json()["message"]


def test_scores_come_one_at_a_time_or_in_a_list_and_can_be_deleted(api):
    one = api.post(
        "/api/public/scores", {"name": "like", "value": 0, "dataType": "BOOLEAN", "sessionId": "s"}
    )
    assert Score.objects.given().get().typed_value is False
    assert api.delete(f"/api/public/scores/{one.json()['id']}").status_code == 204
    assert not Score.objects.given().exists()

    correction = {"name": "output", "value": "很长" * 400, "dataType": "CORRECTION", "traceId": "t"}
    mixed = api.post("/api/public/scores", [correction, {"name": "no value", "traceId": "t"}])
    assert (mixed.status_code, mixed.json()["accepted"], mixed.json()["rejected"]) == (207, 1, 1)
    assert Score.objects.given().get().reason == correction["value"]


def test_an_apps_redaction_covers_every_event_and_leaves_their_times_and_parents(api, stored):
    assert api.post("/api/v1/redactions/", {"app": "default"}).status_code == 201
    for second in range(30):
        call = {"id": f"call-{second}", "traceId": "t", "parentObservationId": "1380013800000000"}
        ingest(
            api,
            event("generation-create", second, startTime=at(second), input="我的手机是13800138000", **call),
            event(
                "generation-update", second, endTime=at(second + 0.5), output="Mail mei@example.com", **call
            ),
        )
    trajectory = stored(Trajectory.objects.get().pk)
    assert [turn["duration_ms"] for turn in trajectory.get()["turns"]] == [500] * 30
    exported = api.get("/api/v1/trajectories/export/").getvalue().decode()
    assert "我的手机是" in exported
    assert "是13800138000" not in exported
    assert "mei@example.com" not in exported
