import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from evalplatform.core.accounts.roles import SystemActor
from evalplatform.core.errors import Refusal
from tests.support.traces import App, any_value, asks, export, result, says, system, user
from trajectories import exporting, importing
from trajectories.actions import import_file
from trajectories.models import Trajectory
from trajectories.storage.erasing import erase

URL = "/api/v1/trajectories/"
# These differ between two imports, being the ids of rows, or the time of a file's import.
UNSTABLE = {"id", "url", "span", "started_at", "ended_at"}


def stable(value):
    if isinstance(value, dict):
        return {name: stable(inner) for name, inner in value.items() if name not in UNSTABLE}
    return [stable(item) for item in value] if isinstance(value, list) else value


def everything(api):
    conversations = {}
    for row in api.get(URL).json()["results"]:
        paths = ["", "transcript/"]
        for number in range(1, row["turn_count"] + 1):
            paths += [f"turns/{number}/", f"turns/{number}/input/"]
        pages = [api.get(f"{URL}{row['id']}/{path}").json() for path in paths]
        conversations[row["external_id"]] = stable([row, *pages])
    return conversations


def exported(api, **query):
    return api.get(URL + "export/", query).getvalue()


def upload(api, content, name="export.jsonl", **fields):
    response = api.post(
        URL + "import/", {"file": SimpleUploadedFile(name, content), **fields}, format="multipart"
    )
    assert response.status_code == 201, response.content


def test_an_export_imports_again_as_the_same_conversations(api):
    app = App("退款-1", "mei")
    root = app.agent("support", {"tag.tags": ["vip"], "odd": {"half": "\ud83d", "list": [1, 2.5, True]}})
    app.call([system("Be kind."), user("退款 " * 300)], asks("order"), parent=root)
    app.tool("order", {}, "closed", parent=root, error="closed")
    logged = app.call(None, parent=root)
    record = {**logged, "eventName": "gen_ai.user.message", "body": any_value({"content": "From a log"})}
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}
    upload(
        api,
        json.dumps(export(app.spans, {"service.version": "7"}) | logs).encode(),
        app="shop",
        environment="qa",
    )
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    thought = {
        **asks("look"),
        "reasoning_content": "Hmm",
        "usage": {"prompt_tokens": 7, "completion_tokens": 1},
    }
    messages = [
        user([{"type": "text", "text": "See"}, picture]),
        thought,
        result("Error: no"),
        says("No"),
        user("Bye"),
    ]
    record = {"messages": messages, "model": "gpt-4o", "temperature": 0.5, "user_id": "ola"}
    upload(api, json.dumps(record).encode(), "chat.json")
    before = everything(api)
    assert before.keys() == {"退款-1", "chat"}

    for _round in range(2):
        content = exported(api)
        erase(Trajectory.objects.all())
        upload(api, content)
        assert everything(api) == before
    upload(api, content)
    assert everything(api) == before


def test_an_export_has_only_what_the_filter_matches(api, send):
    for name in ("one", "two"):
        send(App(name).converse(user(f"Question {name}"), says("Hi")))
    assert b"Question two" in exported(api, external_id="two")
    assert b"Question one" not in exported(api, external_id="two")
    assert api.get(URL + "export/", {"apps": "shop"}).status_code == 400


def test_an_export_past_the_limit_of_a_file_is_imported_line_by_line_or_not_at_all(api, send, monkeypatch):
    monkeypatch.setattr(exporting, "MAX_LINE_BYTES", 2000)
    monkeypatch.setattr(importing, "MAX_UPLOAD_BYTES", 3000)
    send(App("long").converse(*[user("Again?"), says("Yes")] * 8))
    content = exported(api)
    assert len(content) > 3000
    erase(Trajectory.objects.all())
    with pytest.raises(Refusal, match=r"Line \d+: The file is not JSON"):
        import_file(actor=SystemActor.SHELL, name="cut.jsonl", file=io.BytesIO(content[:-9]))
    assert not Trajectory.objects.exists()
    assert len(import_file(actor=SystemActor.SHELL, name="whole.jsonl", file=io.BytesIO(content))) == 1
    assert [row["turn_count"] for row in api.get(URL).json()["results"]] == [8]
