"""Every route that writes takes effect once for an idempotency key, and refuses a state that has moved."""

import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import timedelta

import pytest
from django.db import connection, connections
from django.db.models import F
from django.urls import resolve

from evalplatform.core.api.writes import GuardedWrites
from evalplatform.core.models import ApiToken, IdempotentRequest, User
from evalplatform.core.web import idempotency
from evalplatform.usage.models import Budget
from tests.support import access_table as table
from tests.support.mock_provider import Says
from tests.support.sample_data import CALLS_OUT, no_network, receiver, rolled_back, sample_data

__all__ = ["no_network", "receiver", "sample_data"]

# It only checks a draft. Traces, which are outside /api/v1/, are stored once by their ids.
WRITES_NOTHING = "prompt-checks/"
WRITES = [
    row
    for row in table.rows(table.API)
    if row.method != "GET" and not row.path.startswith(("/", WRITES_NOTHING))
]
BOOKKEEPING = ("core_idempotentrequest",)


def view_of(row):
    return resolve(row.address(defaultdict(lambda: 1)).partition("?")[0]).func


def undone(row):
    return nullcontext() if row.path.endswith(CALLS_OUT) else rolled_back()


@contextmanager
def watching_writes():
    writes = []

    def watch(execute, sql, *more):
        if sql.startswith(("INSERT", "UPDATE", "DELETE")) and not any(name in sql for name in BOOKKEEPING):
            writes.append(sql)
        return execute(sql, *more)

    with connection.execute_wrapper(watch):
        yield writes


def at_once(*requests):
    ready = threading.Barrier(len(requests))

    def send(request):
        ready.wait()
        try:
            return request()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(send, requests))


def test_every_route_that_writes_is_guarded():
    assert [str(row) for row in WRITES if not issubclass(view_of(row).cls, GuardedWrites)] == []


def test_every_post_sent_twice_with_a_key_gets_one_answer_and_writes_once(sample_data, api, admin):
    ids = sample_data.ids_for(admin)
    api.credentials(HTTP_IDEMPOTENCY_KEY="one key")
    for row in WRITES:
        if row.method != "POST" or 409 in row.statuses:
            continue
        with undone(row):
            first = sample_data.send(api, row, ids)
            with watching_writes() as writes:
                second = sample_data.send(api, row, ids)
        assert first.status_code in row.statuses, (str(row), first.content)
        assert (second.status_code, second.content) == (first.status_code, first.content), str(row)
        assert writes == [], str(row)


def resource_of(api, address, row):
    """What GET gives at the address itself or, for an action, at the nearest resource above it."""
    address = address.partition("?")[0]
    view = resolve(address).func
    if row.method != "POST" and "get" in getattr(view, "actions", ["get"]):
        return api.get(address).json()
    while True:
        address = address.rstrip("/").rpartition("/")[0] + "/"
        if getattr(resolve(address).func, "actions", {}).get("get") == "retrieve":
            return api.get(address).json()


def test_every_change_goes_through_on_the_state_seen_and_is_refused_on_another(sample_data, api, admin):
    ids = sample_data.ids_for(admin)
    tried = 0
    for row in WRITES:
        view = view_of(row)
        body = sample_data.bodies.get(str(row), {})
        is_detail = getattr(view, "initkwargs", {}).get("detail", False)
        if "file" in body or not view.cls.takes_expected(row.method, is_detail):
            continue
        address = row.address(ids)
        name, value = next(iter(resource_of(api, address, row).items()))
        send = getattr(api, row.method.lower())

        with watching_writes() as writes:
            refused = send(address, {"expected": {name: "as it once was"}})
        assert (refused.status_code, refused.json()["code"], writes) == (409, "stale", []), str(row)
        assert refused.json()["current"] == {name: value}
        with undone(row):
            done = send(address, {**body, "expected": {name: value}})
        assert done.status_code in row.statuses, (str(row), done.content)
        tried += 1
    assert tried > 40


def test_a_model_is_called_with_no_transaction_open_though_a_state_is_named(api, models, mock):
    def answer(*sent):
        User.objects.create_user("written-meanwhile")
        connections.close_all()
        return Says(["Hello"])(*sent)

    lab = api.post("/api/v1/labs/", {"name": "Greeting", "model": "gpt-a", "user_prompt": "Hi"}).json()
    mock.script("gpt-a", lambda *sent: at_once(lambda: answer(*sent))[0])
    run = api.post(f"/api/v1/labs/{lab['id']}/runs/", {"expected": {"name": "Greeting"}})
    assert run.json()["output"] == "Hello"


def new_token(client, key="key", name="ci"):
    return client.post("/api/v1/tokens/", {"name": name}, headers={"Idempotency-Key": key})


def test_repeats_that_arrive_together_make_one_thing(api):
    answers = at_once(*[lambda: new_token(api)] * 4)
    assert len({answer.content for answer in answers}) == 1
    assert sum("Idempotent-Replayed" in answer for answer in answers) == 3
    assert ApiToken.objects.filter(name="ci").count() == 1


def test_another_key_body_or_user_is_another_request(api, api_as):
    answers = [
        new_token(api),
        new_token(api, key="b"),
        new_token(api, name="b"),
        new_token(api_as("engineer")),
    ]
    assert len({answer.json()["token"] for answer in answers}) == 4


def test_a_stored_response_is_encrypted_and_forgotten_after_a_day(api):
    token = new_token(api).json()["token"]
    assert token not in str(list(IdempotentRequest.objects.values()))
    IdempotentRequest.objects.update(created_at=F("created_at") - timedelta(hours=25))
    assert new_token(api).json()["token"] != token
    assert IdempotentRequest.objects.count() == 1


def test_a_refused_request_can_be_sent_again_with_its_key(api):
    def budget():
        body = {"limit": "5", "period": "day", "user": "mei"}
        return api.post("/api/v1/budgets/", body, headers={"Idempotency-Key": "key"})

    assert budget().status_code == 400
    User.objects.create_user("mei")
    assert budget().status_code == 201


def test_a_request_that_never_ended_is_not_carried_out_again(api, monkeypatch):
    new_token(api)
    IdempotentRequest.objects.update(response="")
    monkeypatch.setattr(idempotency, "WAIT_SECONDS", 0.1)
    assert new_token(api).json()["code"] == "in_progress"
    assert ApiToken.objects.filter(name="ci").count() == 1


@pytest.fixture
def set_limit(api):
    budget = api.post("/api/v1/budgets/", {"limit": "50", "period": "day"}).json()
    return lambda limit, expected: api.patch(
        f"/api/v1/budgets/{budget['id']}/", {"limit": limit, "expected": expected}
    )


def test_of_several_changes_to_one_state_only_one_is_made(set_limit):
    limits = ["60", "70", "80", "90"]
    answers = at_once(*[lambda limit=limit: set_limit(limit, {"limit": "50"}) for limit in limits])
    statuses = [answer.status_code for answer in answers]
    assert sorted(statuses) == [200, 409, 409, 409]
    assert Budget.objects.get().limit == int(limits[statuses.index(200)])


def test_the_same_save_twice_succeeds_and_another_is_told_the_new_value(set_limit):
    assert [set_limit("60", {"limit": "50"}).status_code for _press in range(2)] == [200, 200]
    assert "Limit is now “60”" in set_limit("70", {"limit": "50"}).json()["detail"]


@pytest.mark.parametrize(
    ("expected", "cause"), [({"limt": "50"}, "Did you mean “limit”?"), ("50", "an object")]
)
def test_a_state_that_cannot_be_compared_is_refused(set_limit, expected, cause):
    answer = set_limit("60", expected)
    assert answer.status_code == 400
    assert cause in answer.json()["detail"]
