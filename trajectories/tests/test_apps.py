import itertools
import json
from datetime import UTC, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from rest_framework.test import APIClient

from evalplatform.core.errors import Refusal
from evalplatform.core.models import ApiToken
from evalplatform.usage.models import Currency
from tests.support.traces import App, asks, export, says, user
from trajectories.api.filters import filtered_trajectories
from trajectories.models import Content, Trajectory
from trajectories.prompt_traffic import traffic_of
from trajectories.storage.erasing import erase
from trajectories.storage.refreshing import refresh_stale
from trajectories.tasks import price_some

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


def bound_client(api, **binding):
    created = api.post("/api/v1/tokens/", binding, format="json").json()
    assert binding.items() <= created.items()
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {created['token']}")
    return client


def test_a_bound_token_overrules_what_it_is_bound_to_and_nothing_else(api):
    claims = {"evalplatform.app": "bank", "deployment.environment": "qa"}
    post(bound_client(api, app="shop", environment="staging"), chat("both"), claims)
    post(bound_client(api, app="shop"), chat("app"), claims)
    assert listed(api, "external_id", "app", "environment") == [
        ("app", "shop", "qa"),
        ("both", "shop", "staging"),
    ]


def test_the_command_binds_a_token_for_a_new_service_user(api):
    call_command("token", "shop-backend", "--app", "商店", "--environment", "staging")
    token = ApiToken.objects.get(user__username="shop-backend")
    assert (token.app, token.environment, token.user.role) == ("商店", "staging", "service")


def test_a_file_goes_to_the_app_that_is_named_or_bound(api):
    for client, fields in [
        (api, {}),
        (api, {"app": "shop"}),
        (bound_client(api, app="bank"), {"app": "shop"}),
    ]:
        file = SimpleUploadedFile("chat.json", json.dumps([user("Hello"), says("Hi")]).encode())
        assert client.post(URL + "import/", {"file": file, **fields}, format="multipart").status_code == 201
    assert listed(api, "app") == [("bank",), ("default",), ("shop",)]


def test_a_prompts_traffic_is_that_of_production(api):
    prompt = {"evalplatform.prompt.name": "support", "evalplatform.prompt.version": "1"}
    for environment in ("production", "staging", "staging"):
        app = App().converse(user("Hello"), says("Hi"), more=prompt)
        post(api, app.spans, {"deployment.environment": environment})
    refresh_stale()
    assert traffic_of("support", 1, datetime(2020, 1, 1, tzinfo=UTC)).calls == 1


def costing(name, fee, calls):
    app = App(name)
    for _number in range(calls):
        app.call(
            [user("Hello")], says(f"Answer of {name}"), model="unpriced", more={"gen_ai.usage.cost": fee}
        )
    app.call([user("Hello")], asks("close_ticket"), model="unpriced")
    return app.spans


def test_the_list_sorts_by_fee_and_duration_with_the_unknown_last(api):
    def order(ordering):
        return [row["external_id"] for row in api.get(URL, {"ordering": ordering}).json()["results"]]

    post(api, costing("dear", 10.0, 1) + costing("unknown", None, 2) + costing("cheap", 3.0, 3))
    assert listed(api, "fee", "answer", external_id="cheap") == [("9", "Answer of cheap")]
    assert (order("-fee"), order("fee")) == (["dear", "cheap", "unknown"], ["cheap", "dear", "unknown"])
    assert order("-duration") == ["cheap", "unknown", "dear"]
    post(api, costing("cheap", 3.0, 1))
    assert order("-fee") == ["cheap", "dear", "unknown"]
    assert api.get(URL, {"ordering": "size"}).status_code == 400


def test_a_stored_fee_follows_a_change_of_prices(api):
    post(api, costing("dear", 10.0, 1))
    assert listed(api, "fee", ordering="fee") == [("10",)]
    Currency.objects.update_or_create(pk=1, defaults={"code": "CNY", "per_usd": 7})
    assert listed(api, "fee") == [("70",)]
    price_some()
    assert Trajectory.objects.get().fee == 70


def test_a_filter_that_another_tool_applies_is_checked_as_the_lists_is(api):
    post(api, chat(), SHOP)
    assert [filtered_trajectories({"app": app}).count() for app in ("shop", "bank")] == [1, 0]
    for query in ({"ap": "shop"}, {"since": "soon"}):
        with pytest.raises(Refusal):
            filtered_trajectories(query)
