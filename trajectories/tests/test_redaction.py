"""Redaction from the request to the database."""

import json
import re
import zlib

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile

from evalplatform.core.stored_secrets import unreadable_values
from tests.support.traces import App, any_value, asks, export, pairs, says, user
from trajectories.models import Trajectory
from trajectories.storage.erasing import erase

URL = "/api/v1/trajectories/"
REDACTIONS = "/api/v1/redactions/"
SHOP = {"service.name": "shop"}
WORKER = {"service.name": "worker"}
EMAIL = "mei@example.com"
PHONE = "13812345678"
QUESTION = f"我的手机是{PHONE}，邮箱{EMAIL}，会员VIP-123456"
SECRETS = [EMAIL, PHONE, "VIP-123456"]


@pytest.fixture
def redaction(api):
    rules = {"app": "shop", "patterns": [{"name": "member", "pattern": r"VIP-\d{6}"}]}
    response = api.post(REDACTIONS, rules, format="json")
    assert response.status_code == 201, response.content
    return f"{REDACTIONS}{response.json()['id']}/"


def post(api, document, signal="traces"):
    response = api.post(f"/v1/{signal}", json.dumps(document), content_type="application/json")
    assert (response.status_code, response.json()) == (200, {})


def log_of(span, text, resource=None):
    ids = {"traceId": span["traceId"], "spanId": span["spanId"]}
    record = {**ids, "eventName": "gen_ai.user.message", "body": any_value({"content": text})}
    group = {"resource": {"attributes": pairs(resource or {})}, "scopeLogs": [{"logRecords": [record]}]}
    return {"resourceLogs": [group]}


def leaked():
    """Returns the secrets that are in any table, compressed or not."""
    texts = []
    for model in apps.get_models():
        for row in model._base_manager.values_list():
            for value in row:
                if isinstance(value, bytes | memoryview):
                    value = zlib.decompress(value) if bytes(value[:2]) == b"x\x9c" else bytes(value)
                texts.append(str(value))
    everything = "\n".join(texts)
    return [secret for secret in SECRETS if secret in everything]


def found(api, **query):
    return api.get(URL, query).json()["count"]


def conversation():
    app = App(PHONE, EMAIL)
    root = app.agent("support", {"meta": {EMAIL: [int(PHONE)], "nested": json.dumps(json.dumps([QUESTION]))}})
    root["events"] = [{"name": f"mailed {EMAIL}", "attributes": pairs({"to": EMAIL})}]
    root["links"] = [{"traceId": "1" * 32, "spanId": "2" * 16, "attributes": pairs({"who": EMAIL})}]
    app.call([user(QUESTION)], asks("find", {"phone": int(PHONE)}), parent=root, tokens=(123456, 20))
    app.tool("find", {"phone": int(PHONE)}, f"No {PHONE}", parent=root, error=f"Unknown: {PHONE}")
    app.span(f"GET /users/{EMAIL}", parent=root)
    return app.spans


def test_nothing_personal_is_stored_and_the_real_values_still_find_it(api, redaction, stored):
    spans = conversation()
    post(api, log_of(spans[3], QUESTION, SHOP), "logs")
    post(api, export(spans, {**SHOP, "host.owner": EMAIL}))
    assert leaked() == []

    (row,) = api.get(URL).json()["results"]
    trajectory = stored(row["id"])
    turn = trajectory.turn(1)
    assert re.fullmatch(
        r"我的手机是\[phone:\w+]，邮箱\[email:\w+]，会员\[member:\w+]", turn["question"]["preview"]
    )
    assert json.loads(turn["tool_calls"][0]["arguments"]["preview"]) == {"phone": row["external_id"]}
    assert (turn["usage"]["input_tokens"], turn["marks"]) == (123456, ["tool_error"])
    for query in (
        {"end_user": EMAIL},
        {"external_id": PHONE},
        {"q": "+86 138 1234 5678"},
        {"q": "会员VIP-123456"},
    ):
        assert found(api, **query) == 1
    assert found(api, q="13912345678") == 0
    assert trajectory.get("search/", q=EMAIL)["results"][0]["turn"] == 1


def test_another_app_is_stored_as_it_is_sent(api, redaction):
    spans = conversation()
    post(api, export(spans[1:], {"service.name": "bank"}))
    post(api, export(spans[:1], {"service.name": "bank"}))
    assert api.get(URL).json()["results"][0]["title"] == QUESTION


def test_spans_that_come_before_the_root_are_redacted_then_and_from_then_on_at_once(api, redaction):
    spans = conversation()
    post(api, log_of(spans[3], QUESTION, WORKER), "logs")
    post(api, export(spans[1:], WORKER))
    post(api, export(spans[:1], SHOP))
    assert leaked() == []
    assert api.get(redaction).json()["services"] == ["worker"]

    spans = conversation()
    post(api, export(spans[1:], WORKER))
    assert leaked() == []
    post(api, export(spans[:1], SHOP))
    assert [(row["app"], row["span_count"]) for row in api.get(URL).json()["results"]] == [("shop", 8)]


def test_spans_of_another_service_that_come_after_the_root_are_redacted(api, redaction):
    spans = conversation()
    post(api, export(spans[:1], SHOP))
    post(api, export(spans[1:], WORKER))
    post(api, log_of(spans[3], QUESTION), "logs")
    assert leaked() == []


def test_langfuses_events_and_scores_are_redacted_and_keep_their_tree(api, stored):
    rules = {"app": "default", "patterns": [{"name": "digits", "pattern": "[0-9]{2}"}]}
    assert api.post(REDACTIONS, rules, format="json").status_code == 201
    times = {"startTime": "2026-01-01T10:00:00Z", "endTime": "2026-01-01T10:00:02Z"}
    call = {
        "input": [user(QUESTION)],
        "output": "好",
        "model": "gpt-41",
        "usage": {"input": 123, "output": 45},
    }
    bodies = {
        "trace": {"id": "t", "sessionId": PHONE, "userId": EMAIL, "timestamp": times["startTime"]},
        "span": {"id": "s", "traceId": "t", **times},
        "generation": {"id": "g", "traceId": "t", "parentObservationId": "s", **call, **times},
        "score": {"id": "c", "sessionId": PHONE, "name": "thumb", "value": 0, "comment": f"Call {PHONE}"},
    }
    batch = [{"id": kind, "type": f"{kind}-create", "body": body} for kind, body in bodies.items()]
    assert api.post("/api/public/ingestion", {"batch": batch}, format="json").json()["errors"] == []
    assert leaked() == []
    (row,) = api.get(URL, {"external_id": PHONE, "score": "thumb"}).json()["results"]
    turn = stored(row["id"]).turn(1)
    assert (turn["model"], turn["usage"]["input_tokens"], turn["duration_ms"]) == ("gpt-41", 123, 2000)
    assert [span["depth"] for span in stored(row["id"]).get("spans/")["results"]] == [0, 1, 2]


def test_files_are_redacted_and_an_export_keeps_its_stand_ins(api, redaction):
    def upload(name, content):
        fields = {"file": SimpleUploadedFile(name, content), "app": "shop"}
        assert api.post(URL + "import/", fields, format="multipart").status_code == 201

    upload(f"{PHONE}.json", json.dumps({"user_id": EMAIL, "messages": [user(QUESTION), says("好")]}).encode())
    upload("spans.json", json.dumps(export(conversation())).encode())
    assert (leaked(), found(api, end_user=EMAIL)) == ([], 2)
    content = api.get(URL + "export/").getvalue()
    erase(Trajectory.objects.all())
    upload("export.jsonl", content)
    assert found(api, q=PHONE, end_user=EMAIL) == 2


def test_an_end_user_is_erased_by_the_real_id_even_after_redaction_has_stopped(api, redaction):
    post(api, export(conversation(), SHOP))
    assert api.delete(redaction).status_code == 204
    assert api.post(URL + "delete-end-user/", {"end_user": EMAIL}, format="json").json()["deleted"] == 1


def test_a_lost_key_is_told_wherever_it_matters_and_redaction_goes_on(api, redaction, settings):
    def warnings():
        listing = api.get(URL, {"q": EMAIL}).json()
        erasure = api.post(URL + "delete-end-user/", {"end_user": "nobody"}, format="json").json()
        keys = api.get(REDACTIONS + "lost-keys/").json()
        return {bool(one.get("warning")) for one in (listing, erasure, keys)} | {bool(unreadable_values())}

    post(api, export(conversation(), SHOP))
    assert warnings() == {False}
    old_secret = settings.SECRET_KEY
    settings.SECRET_KEY = "another secret, after a restore"
    post(api, export(conversation(), SHOP))
    assert (warnings(), leaked(), found(api, q=EMAIL)) == ({True}, [], 1)

    settings.SECRET_KEY = old_secret
    assert found(api, q=EMAIL) == 1
    assert api.delete(REDACTIONS + "lost-keys/").status_code == 204
    assert warnings() == {False}


def test_rules_can_be_tried_and_bad_ones_are_refused(api, redaction):
    tried = api.post(REDACTIONS + "try/", {"text": QUESTION, "phones": False}, format="json").json()["text"]
    assert (PHONE in tried, EMAIL in tried) == (True, False)
    nothing = dict.fromkeys(["emails", "phones", "identity_numbers", "card_numbers"], False)
    for fields in [
        {"patterns": [{"name": "a b", "pattern": "a"}]},
        {"patterns": [{"name": "a", "pattern": "("}]},
        {"patterns": [{"name": "a"}]},
        {"phone_regions": ["China"]},
        {**nothing, "patterns": []},
    ]:
        assert api.patch(redaction, fields, format="json").status_code == 400
    assert api.post(REDACTIONS, {"app": "shop"}, format="json").status_code == 400
