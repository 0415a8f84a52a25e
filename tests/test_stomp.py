import json
import queue
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
import stomp
import websocket
from stomp.adapter.ws import WSStompConnection

from tests.support.mock_provider import Says
from tests.support.working import replay

QUESTION = {"question": "为什么？", "models": ["gpt-a", "claude-b"]}


class Inbox(stomp.ConnectionListener):
    def __init__(self):
        self.frames = queue.Queue()

    def on_message(self, frame):
        self.frames.put(json.loads(frame.body))

    def on_error(self, frame):
        self.frames.put({"type": "refused", "message": frame.body})

    def until(self, *types):
        messages = [self.frames.get(timeout=60)]
        while messages[-1]["type"] not in types:
            messages.append(self.frames.get(timeout=60))
        return messages


@contextmanager
def subscribed(site, destination, token=None):
    connection = WSStompConnection([("127.0.0.1", urlsplit(site.url).port)], ws_path="/ws/")
    connection.set_listener("inbox", inbox := Inbox())
    connection.connect(passcode=token or site.token, wait=True)
    connection.subscribe(destination, id="1")
    yield inbox
    if connection.is_connected():
        connection.transport.disconnect_socket()


def test_a_snapshot_then_numbered_events_for_early_and_late_subscribers(site, remote):
    remote.script("gpt-a", Says(["你好", "，世界"], gate=(gate := threading.Event())))
    pk = site.post("sessions/", QUESTION)["id"]
    with subscribed(site, f"/topic/sessions.{pk}") as early:
        first = early.until("snapshot")
        while replay(first[0], first[1:])["items"][0]["output"] != "你好":
            first += early.until("text", "item")
        with subscribed(site, f"/topic/sessions.{pk}") as late:
            second = late.until("snapshot")
            assert second[0]["items"][0]["output"] == "你好"
            gate.set()
            first, second = first + early.until("finished"), second + late.until("finished")
    final = site.get(f"sessions/{pk}/")
    assert replay(first[0], first[1:]) == replay(second[0], second[1:]) == final
    with subscribed(site, f"/topic/sessions.{pk}") as after:
        assert after.until("snapshot") == [{"type": "snapshot", **final}]


def test_nobody_subscribes_to_what_they_may_not_read(site, remote):
    pk = site.post("sessions/", QUESTION)["id"]

    def first_type(role, destination):
        site.post(
            "users/", {"username": (name := f"{role}-{len(site.get('users/')['results'])}"), "role": role}
        )
        with subscribed(site, destination, site.post("tokens/", {"user": name})["token"]) as inbox:
            return inbox.until("snapshot", "refused")[0]["type"]

    roles = ["operator", "reviewer", "service"]
    assert [first_type(role, f"/topic/sessions.{pk}") for role in roles] == ["snapshot", "refused", "refused"]
    assert {
        first_type("admin", place) for place in ("/topic/sessions.999999", "/topic/sessions.*", "/queue/a")
    } == {"refused"}


def answer_to(site, *frames, **options):
    with closing(
        websocket.create_connection(
            site.url.replace("http", "ws") + "/ws/", 60, subprotocols=["v12.stomp"], **options
        )
    ) as socket:
        for frame in frames:
            socket.send(frame)
            answer = socket.recv()
        return answer


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        ("CONNECT\naccept-version:1.2\npasscode:wrong\n\n\0", "valid API token"),
        ("CONNECT\naccept-version:1.2\n\n\0", "valid API token"),
        ("CONNECT\naccept-version:1.0\n\n\0", "only STOMP 1.2"),
        ("SUBSCRIBE\nid:1\ndestination:/topic/sessions.1\n\n\0", "CONNECT first"),
        ("nonsense\0", "empty line"),
    ],
)
def test_a_stranger_gets_an_error_frame(site, frame, words):
    assert (answer := answer_to(site, frame)).startswith("ERROR\n")
    assert words in answer


def test_a_client_cannot_publish(site):
    greeting = f"CONNECT\naccept-version:1.2\npasscode:{site.token}\n\n\0"
    assert answer_to(site, greeting, "SEND\ndestination:/topic/sessions.1\n\n{}\0").startswith("ERROR\n")
    assert answer_to(site, greeting, "DISCONNECT\nreceipt:7\n\n\0") == "RECEIPT\nreceipt-id:7\n\n\0"


def test_a_cookie_counts_only_from_our_own_origin(site, page):
    cookie = "; ".join(f"{entry['name']}={entry['value']}" for entry in page.context.cookies())
    answers = [
        answer_to(site, "CONNECT\naccept-version:1.2\n\n\0", cookie=cookie, origin=origin).split("\n")[0]
        for origin in (site.url, "http://127.0.0.1:1", "http://other.example", "null")
    ]
    assert answers == ["CONNECTED", "ERROR", "ERROR", "ERROR"]


def test_revoking_a_token_ends_its_subscription(site, remote):
    pk, token = site.post("sessions/", QUESTION)["id"], site.post("tokens/", {})
    with subscribed(site, f"/topic/sessions.{pk}", token["token"]) as inbox:
        inbox.until("snapshot")
        site.request("DELETE", f"tokens/{token['id']}/")
        assert "valid API token" in inbox.until("refused")[-1]["message"]
