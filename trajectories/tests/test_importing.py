import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from evalplatform.core.errors import Refusal, TooLarge
from tests.support.traces import App, asks, export, result, says, system, user
from trajectories import importing
from trajectories.importing import read_file
from trajectories.models import Trajectory

USAGE = {"prompt_tokens": 100, "completion_tokens": 20}
CHAT = [system("你是客服。"), user("Refund Zoë"), asks("refund"), result("Error: closed"), says("Sorry")]


def completion(message):
    return {"model": "gpt-a", "choices": [{"message": message}], "usage": USAGE}


def lines(*records):
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records)


def calls(content, name="run.json"):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return [reading.step for reading in read_file(name, content).spans if reading.step.kind == "call"]


def texts(step):
    return [message.text for message in step.messages[: step.length]]


def upload(client, content, name="run.json"):
    content = content if isinstance(content, str) else json.dumps(content)
    file = SimpleUploadedFile(name, content.encode())
    return client.post("/api/v1/trajectories/import/", {"file": file}, format="multipart")


EXCHANGES = [{"request": {"messages": CHAT[:place]}, "response": completion(CHAT[place])} for place in (2, 4)]
FORMATS = {
    "messages": CHAT,
    "message-lines": lines(*CHAT),
    "tau-bench": {"task_id": 3, "reward": 0.0, "traj": CHAT},
    "swe-agent": {"history": CHAT, "trajectory": [], "info": {}},
    "openhands": {"messages": CHAT[:4], "response": completion(CHAT[4]), "kwargs": {}},
    "exchanges": EXCHANGES,
    "exchange-lines": lines(*EXCHANGES),
    "otlp": export(App("otlp").converse(*CHAT).spans),
    "otlp-lines": lines(*(export([span]) for span in App("otlp-lines").converse(*CHAT).spans)),
}


def test_every_format_gives_the_same_turns_and_is_stored_once(api, stored):
    for name, content in FORMATS.items():
        response = upload(api, content, f"{name}.json")
        assert response.status_code == 201, response.content
        (trajectory,) = map(stored, response.json()["ids"])
        assert [turn["marks"] for turn in trajectory.get()["turns"]] == [["tool_error"], []], name
        assert trajectory.turn(1)["tool_calls"][0]["result"]["text"]["preview"] == "Error: closed"
        assert trajectory.turn(2)["output"]["text"]["preview"] == "Sorry"
        assert upload(api, content).json() == response.json()
    names = set(Trajectory.objects.values_list("external_id", flat=True))
    assert names == FORMATS.keys() - {"message-lines", "exchange-lines"}


def test_a_refused_file_stores_nothing(api, api_as, monkeypatch):
    response = upload(api, [{"messages": CHAT}, {"messages": [user("Hi"), {"content": "Hello"}]}])
    assert (response.status_code, response.json()["detail"]) == (400, "Entry 2: Message 2 has no “role”.")
    assert upload(api_as("reviewer"), CHAT).status_code == 403
    monkeypatch.setattr(importing, "MAX_UPLOAD_BYTES", 100)
    assert upload(api, CHAT).status_code == 413
    assert not Trajectory.objects.exists()


def test_a_runs_own_total_is_its_usage_and_its_other_fields_can_be_seen(api_as, stored):
    run = {
        "history": CHAT,
        "reward": 0.5,
        "info": {"model_stats": {"tokens_sent": 900, "tokens_received": 40}},
    }
    (trajectory,) = map(stored, upload(api_as("service"), run).json()["ids"])
    assert [trajectory.get()["usage"][name] for name in ("input_tokens", "output_tokens")] == [900, 40]
    values = trajectory.get(f"spans/{trajectory.get('spans/')['results'][0]['id']}/")["values"]
    assert {value["name"]: value["value"]["preview"] for value in values}["reward"] == "0.5"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_may_be_saved_as_windows_saves_it(encoding):
    content = (lines(*CHAT).replace("\n", "\r\n\r\n") + "\r\n").encode(encoding)
    assert texts(calls(content)[0]) == ["你是客服。", "Refund Zoë"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "holds no messages"),
        ([], "holds no messages"),
        (lines(*CHAT).encode("gb18030"), "not UTF-8 text: see byte 32"),
        (lines(*CHAT).encode()[:-3], "not JSON or JSONL: Unterminated string starting at: line 5"),
        (b"role,content\nuser,Hi", "not JSON or JSONL"),
        (b"[" * 70 + b"]" * 70, "nested more than 64"),
        (b"[" * 100_000, "nested more than 64"),
        ({"dialogue": CHAT}, "No messages were found"),
        ([{"content": "Hi"}, says("Hello")], "Message 1 has no “role”"),
        ([*CHAT, None], "Message 6 has no “role”"),
        (7, "No messages were found"),
        (CHAT[:2], "no model call"),
        ([{"response": {}}, *EXCHANGES], "Entry 1 has no “request”"),
        ([*EXCHANGES, {"request": {"url": "/"}}], "Entry 3 has no “request”"),
        (export([]), "holds no spans"),
        (export([App().span("good"), {"name": "bad"}]), "Record 2: The trace id"),
        ({"resourceSpans": 1}, "not OTLP/JSON"),
        (lines(export([]), user("Hi")).encode(), "Entry 2 is not OTLP/JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(content, cause):
    with pytest.raises(Refusal, match=cause) as refused:
        calls(content)
    assert refused.value.extra == {"fields": {"file": [refused.value.detail]}}


def test_a_file_has_a_limit_on_turns(monkeypatch):
    monkeypatch.setattr(importing, "MAX_RECORDS", 4)
    assert len(calls(CHAT[3:] * 4)) == 4
    with pytest.raises(TooLarge, match="more than 4 turns"):
        calls(CHAT[3:] * 5)


def test_several_conversations_are_named_by_their_ids_or_their_places():
    content = lines({"id": "first", "messages": CHAT}, CHAT, {"traj": CHAT}).encode()
    assert list(read_file("logs/runs.traj.json", content).labels.values()) == ["first", "runs#2", "runs#3"]


def test_a_replys_usage_is_read_however_its_role_and_counts_are_written():
    replies = [
        {"role": "Assistant", "content": "a", "usage": USAGE},
        {"role": "model", "content": "b", "usage": {"prompt_tokens": "200"}},
        says("c"),
    ]
    steps = calls([message for reply in replies for message in (user("Go on"), reply)])
    assert [step.tokens.input_tokens for step in steps] == [100, 200, None]


def test_worked_examples_are_history_and_not_turns():
    examples = [user("Example") | {"is_demo": True}, says("Like so") | {"is_demo": True}]
    (step,) = calls({"system": "Help.", "history": [*examples, user("Now you"), says("Done")]})
    assert texts(step) == ["Help.", "Example", "Like so", "Now you"]


def test_history_that_the_provider_kept_is_put_back():
    first = {"id": "r1", "output": [says("One")], "usage": USAGE}
    steps = calls(
        [
            {"request": {"instructions": "Count.", "input": "Start"}, "response": first},
            {"request": {"instructions": "Count!", "input": "More", "previous_response_id": "r1"}},
            {"request": {"input": "More", "previous_response_id": "unknown"}},
        ]
    )
    assert (texts(steps[1]), steps[1].parameters) == (["Count!", "Start", "One", "More"], {})
    assert (texts(steps[2]), steps[2].parameters) == (["More"], {"previous_response_id": "unknown"})


def test_a_logged_call_may_have_failed_or_have_only_text_for_its_response():
    endings = [{"response": {"error": {"message": "busy"}}}, {"error": "timed out"}, {"response": "Hello"}]
    steps = calls([{"request": {"messages": CHAT[:2]}, **ending} for ending in endings])
    assert [(step.error, step.output and step.output.text) for step in steps] == [
        ("busy", None),
        ("timed out", None),
        ("", "Hello"),
    ]
