import itertools
import json

import pytest

from tests.support.traces import App, export, says, user
from trajectories.models import Content, Trajectory
from trajectories.storage.erasing import erase

URL = "/api/v1/trajectories/"
SHOP = {"service.name": "shop"}


def post(api, spans, resource=None):
    response = api.post("/v1/traces", json.dumps(export(spans, resource)), content_type="application/json")
    assert response.status_code == 200


def listed(api, *fields, **query):
    rows = api.get(URL, query).json()["results"]
    return sorted(tuple(row[name] for name in fields) for row in rows)


def chat(conversation="chat", **options):
    return App(conversation, **options).converse(user("Hello"), says("Hi")).spans


@pytest.mark.parametrize(
    ("resource", "expected"),
    [
        ({}, ("default", "production", "")),
        ({**SHOP, "service.version": "1.2"}, ("shop", "production", "1.2")),
        ({**SHOP, "openinference.project.name": "bot", "langfuse.environment": "qa"}, ("bot", "qa", "")),
        ({**SHOP, "service.namespace": "客服", "deployment.environment": "dev"}, ("客服", "dev", "")),
        ({"service.namespace": "a", "evalplatform.app": "b"}, ("b", "production", "")),
        ({"deployment.environment": "a", "deployment.environment.name": "b"}, ("default", "b", "")),
        ({"service.version": "1", "langfuse.release": 2}, ("default", "production", "2")),
        ({**SHOP, "service.namespace": " "}, ("shop", "production", "")),
    ],
)
def test_the_first_attribute_that_is_there_decides(api, resource, expected):
    post(api, chat(), resource)
    assert listed(api, "app", "environment", "release") == [expected]


def test_apps_and_environments_that_share_a_conversations_id_stay_apart(api):
    for resource in (SHOP, SHOP, {**SHOP, "deployment.environment": "staging"}, {"service.name": "bank"}):
        post(api, chat(), resource)
    assert listed(api, "app", "environment", "turn_count") == [
        ("bank", "production", 1),
        ("shop", "production", 2),
        ("shop", "staging", 1),
    ]
    assert listed(api, "turn_count", app="shop", environment="staging") == [(1,)]


@pytest.mark.parametrize("conversation", ["chat", None])
def test_the_outermost_span_decides_in_every_order_of_arrival(api, conversation):
    app = App()
    # The root's clock is ahead, and only the innermost span names the conversation.
    middle = app.span("middle")
    call = app.call([user("Hello")], says("Hi"), more={"session.id": conversation}, parent=middle)
    root = app.agent("front")
    middle["parentSpanId"] = root["spanId"]
    parts = [
        (root, {**SHOP, "service.version": "7"}),
        (middle, {"service.name": "router", "deployment.environment": "staging"}),
        (call, {"service.name": "worker", "service.version": "1"}),
    ]
    for order in itertools.permutations(parts):
        ids = set()
        for span, resource in order:
            post(api, [span], resource)
            ids.add(Trajectory.objects.get().pk)
        assert listed(api, "app", "environment", "release", "span_count") == [("shop", "production", "7", 3)]
        assert len(ids) == 1
        erase(Trajectory.objects.all())
        assert not Content.objects.exists()


def test_a_trace_that_changes_app_leaves_the_other_traces_behind(api):
    post(api, chat(), {"service.name": "worker"})
    app = App("chat")
    root = app.agent("front")
    post(api, [app.call([user("Later")], says("Yes"), parent=root)], {"service.name": "worker"})
    post(api, [root], SHOP)
    assert listed(api, "app", "title", "span_count") == [("shop", "Later", 2), ("worker", "Hello", 1)]


def test_every_release_and_tag_finds_its_conversation(api):
    later = App("chat", start_ns=1_770_000_000 * 10**9)
    later.call([user("Hello")], says("Hi"), more={"langfuse.trace.tags": ["vip", "退款"]})
    later.span("more", {"tag.tags": '["beta", "vip"]'})
    post(api, later.spans, {"service.version": "2"})
    post(api, chat(), {"service.version": "1"})
    post(api, chat("other"))
    for query in ({"release": "1"}, {"release": "2"}, {"tag": "退款"}):
        assert listed(api, "release", "tags", **query) == [("2", ["beta", "vip", "退款"])]
