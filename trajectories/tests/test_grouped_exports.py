"""Export requests that wait at one moment are stored together, and a bad one fails alone."""

import asyncio
import gzip
import json
import threading

import pytest
from django.core.asgi import get_asgi_application
from django.db import connection, connections, transaction

from evalplatform.core.models import User
from tests.support.traces import App, export, says, user
from tests.support.waiting import eventually
from trajectories.models import StoredSpan, Trajectory
from trajectories.otlp import grouped_exports
from trajectories.otlp.grouped_exports import GroupedExports

pytestmark = pytest.mark.django_db(transaction=True)


def chat(name):
    return json.dumps(export(App(name).converse(user("Hi"), says("Hello")).spans)).encode()


@pytest.fixture
def token(api):
    api.post("/api/v1/users/", {"username": "sender", "role": "service"}, format="json")
    assert User.objects.filter(username="sender").exists()
    return api.post("/api/v1/tokens/", {"user": "sender"}, format="json").json()["token"]


@pytest.fixture
def groups(monkeypatch):
    """Has the size of each group. The thread that stores them gives its connection back after each."""
    sizes = []
    store_together = grouped_exports.store_together

    def store_and_close(exports):
        sizes.append(len(exports))
        try:
            store_together(exports)
        finally:
            connections.close_all()

    monkeypatch.setattr(grouped_exports, "store_together", store_and_close)
    return sizes


async def post(application, token, body, **more):
    headers = {"host": "localhost", "authorization": f"Bearer {token}", "content-type": "application/json"}
    encoded = [(name.replace("_", "-").encode(), value.encode()) for name, value in (headers | more).items()]
    scope = {"type": "http", "method": "POST", "path": "/v1/traces", "query_string": b"", "headers": encoded}
    received = asyncio.Queue()
    received.put_nowait({"type": "http.request", "body": body[:10], "more_body": True})
    received.put_nowait({"type": "http.request", "body": body[10:]})
    sent = asyncio.Queue()
    await application(scope, received.get, sent.put)
    return sent.get_nowait()["status"], sent.get_nowait()["body"]


def post_together(requests):
    """Lets all the requests queue before the thread that stores them starts."""

    async def send_all():
        application = GroupedExports(get_asgi_application())
        application._thread = threading.Thread(target=application._keep_storing, daemon=True)
        asyncio.get_running_loop().call_later(0.05, application._thread.start)
        return await asyncio.gather(
            *(post(application, token, body, **more) for token, body, more in requests)
        )

    return asyncio.run(send_all())


def names():
    return sorted(Trajectory.objects.values_list("external_id", flat=True))


def test_good_requests_share_a_group_and_each_bad_one_gets_its_own_answer(token, groups):
    half_bad = json.loads(chat("half"))
    half_bad["resourceSpans"][0]["scopeSpans"][0]["spans"].append({"traceId": "zz"})
    answers = post_together(
        [
            (token, chat("a"), {}),
            (token, b"{not JSON at all", {}),
            ("wrong", chat("stranger"), {}),
            (token, chat("elsewhere"), {"host": "example.invalid"}),
            (token, json.dumps(half_bad).encode(), {}),
            (token, gzip.compress(chat("b")), {"content_encoding": "gzip"}),
        ]
    )
    assert [status for status, _body in answers] == [200, 400, 401, 400, 200, 200]
    assert (answers[0][1], b"rejectedSpans" in answers[4][1]) == (b"{}", True)
    assert (groups, names()) == ([6], ["a", "b", "half"])


def test_when_a_group_fails_each_of_its_requests_is_stored_alone(token, groups, monkeypatch):
    def fail(**arguments):
        raise ValueError

    monkeypatch.setattr(grouped_exports, "receive_batch", fail)
    assert post_together([(token, chat(name), {}) for name in "ab"]) == [(200, b"{}")] * 2
    assert (names(), StoredSpan.objects.count()) == (["a", "b"], 2)


def test_the_thread_outlives_a_want_of_memory(token, groups, monkeypatch):
    def fail(*arguments, **keywords):
        raise MemoryError

    monkeypatch.setattr(grouped_exports, "receive_batch", fail)
    monkeypatch.setattr(grouped_exports.logger, "exception", fail)

    async def send_in_turn():
        application = GroupedExports(get_asgi_application())
        return [await asyncio.wait_for(post(application, token, chat(name)), 20) for name in "ab"]

    assert asyncio.run(send_in_turn()) == [(200, b"{}")] * 2


def test_a_request_past_the_size_of_a_group_is_handed_on_whole(token, groups, monkeypatch):
    monkeypatch.setattr(grouped_exports, "MAX_BYTES", 5)
    assert post_together([(token, chat("large"), {})]) == [(200, b"{}")]
    assert (groups, names()) == ([], ["large"])


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer")
def test_a_conversation_that_is_held_keeps_no_other_in_its_group_waiting(token, groups):
    post_together([(token, chat("held"), {})])
    answers = []
    requests = [(token, chat("held"), {}), (token, chat("free"), {})]
    sending = threading.Thread(target=lambda: answers.extend(post_together(requests)))
    with transaction.atomic():
        Trajectory.objects.select_for_update().get()
        sending.start()
        eventually(lambda: names() == ["free", "held"])
        assert not answers
    sending.join(30)
    assert (answers, StoredSpan.objects.count()) == ([(200, b"{}")] * 2, 3)
