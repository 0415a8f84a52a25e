import threading
import time

import pytest

from evalplatform.gateway.models import LanguageModel, Provider, Slot
from evalplatform.usage.models import LedgerEntry
from sessions.live_text import GATHER_SECONDS
from sessions.models import Session
from tests.support.mock_provider import Responds, Says
from tests.support.waiting import eventually
from tests.support.working import events, replay, work, working


def test_submitting_calls_nobody_and_each_item_keeps_its_exact_exchange(submit, mock):
    session = submit(question="  为什么？\n", system_prompt="Be brief.", temperature=0, max_tokens=9)
    assert not mock.received
    mock.script("gpt-a", Says(["<think>Hm.</think>", "Because."]))
    work()
    state, item = session.state, session.item(0)
    assert (state["status"], state["done"], state["total"], state["usage"]["fee"]) == ("done", 2, 2, "0.0008")
    assert (item["output"], item["reasoning"], item["raw_output"]) == (
        "Because.",
        "Hm.",
        "<think>Hm.</think>Because.",
    )
    assert (item["error"], item["score"], item["usage"]["output_tokens"]) == (None, None, 20)
    assert item["duration_ms"] >= item["first_token_ms"]
    assert item["request"] == mock.calls_to("gpt-a")[0].body
    assert item["request"]["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "  为什么？\n"},
    ]
    assert (item["request"]["temperature"], item["request"]["max_tokens"]) == (0, 9)


def test_the_calls_run_in_parallel_and_text_arrives_before_they_end(submit, mock):
    mock.default = Says(gate=(gate := threading.Event()))
    session = submit(models=["gpt-a", "claude-b", "qwen-c"])
    with working():
        eventually(lambda: session.each("output") == ["Hello"] * 3)
        assert (session.state["status"], session.state["done"], mock.in_flight) == ("running", 0, 3)
        gate.set()
        eventually(lambda: session.state["status"] == "done")
        # Text that was still being gathered when the answer ended must not be added to it again.
        time.sleep(2 * GATHER_SECONDS)
    assert session.each("output") == ["Hello there."] * 3


def test_one_failure_leaves_the_others_whole_and_is_retried_alone(submit, mock):
    Provider.objects.update(max_retries=0)
    mock.script("gpt-a", Says(["Half"], ending="drop"), Says())
    session = submit()
    work()
    assert (session.state["status"], session.each("status"), session.each("output")) == (
        "done",
        ["error", "done"],
        ["Half", "Hello there."],
    )
    assert session.post(session.item_path(1) + "retry/").json()["code"] == "not_retryable"
    assert session.post(session.item_path(0) + "retry/").json()["status"] == "running"
    assert session.post(session.item_path(0) + "retry/").status_code == 409
    work()
    assert (session.each("output"), session.each("error")) == (["Hello there."] * 2, [None, None])
    assert session.item(0)["earlier_tries"][0]["output"] == "Half"
    assert len(mock.calls_to("claude-b")) == 1
    assert (session.state["usage"]["fee"], session.state["unknown_cost_calls"]) == ("0.0008", 1)


def test_a_session_whose_models_all_fail_is_an_error(submit, mock):
    mock.default = Responds(401)
    session = submit()
    work()
    assert (session.state["status"], session.state["usage"]["fee"]) == ("error", None)


def test_cancelling_stops_calls_keeps_what_arrived_and_starts_no_more(submit, mock):
    Provider.objects.update(max_concurrency=1)
    mock.script("claude-b", Says(gate=threading.Event()))
    session = submit(models=["gpt-a", "claude-b", "qwen-c"])
    with working():
        eventually(lambda: session.each("output")[1])
        assert session.post("cancel/").json()["status"] == "cancelled"
        eventually(lambda: not mock.in_flight and not Slot.objects.exists())
    assert session.each("status") == ["done", "cancelled", "cancelled"]
    assert session.each("output") == ["Hello there.", "Hello", ""]
    assert sorted(LedgerEntry.objects.values_list("outcome", flat=True)) == ["cancelled", "ok"]
    assert events(session.stream)[-1]["type"] == "finished"
    assert (session.item(1)["raw_output"], session.item(1)["request"]) == ("Hello", mock.received[1].body)
    assert session.post("cancel/").json()["code"] == "already_ended"


def test_any_snapshot_plus_its_later_events_equals_a_fresh_snapshot(submit, mock):
    slow = {"seconds": 0.7}
    mock.script(
        "gpt-a", Says(["Bro", "ken"], ending="drop", **slow), Says([{"reasoning": "hm"}, *"答案\x00"], **slow)
    )
    mock.script("claude-b", Responds(400), Says(list("later"), **slow))
    session = submit(judges=["gemini-judge"])
    snapshots = []

    def watch_until_done():
        eventually(lambda: snapshots.append(session.state) or snapshots[-1]["status"] == "done")

    with working():
        watch_until_done()
        session.post(session.item_path(1) + "retry/")
        session.post(session.item_path(0) + "scores/", {"score": 3})
        session.post("picks/", {"choice": "tie"})
        session.post("rescore/", {"judges": ["deepseek-judge"]})
        watch_until_done()
    log = events(session.stream)
    assert {event["type"] for event in log} == {"item", "text", "score", "rescore", "pick", "finished"}
    for snapshot in snapshots:
        for later in snapshots[snapshots.index(snapshot) :]:
            assert replay(snapshot, log[snapshot["seq"] : later["seq"]]) == later


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"models": ["gpt-a", "claude-x"]}, "There is no model “claude-x”. Did you mean “claude-b”?"),
        ({"models": ["gpt-a"]}, "models: Choose at least 2."),
        ({"models": list("abcdefghi")}, "models: Choose at most 8."),
        ({"models": ["gpt-a", "gpt-a"]}, "named twice"),
        ({"models": ["gpt-a", "qwen-c"]}, "not active"),
        ({"question": " \n\u3000"}, "question: This field may not be blank."),
        ({"question": "x" * 100_001}, "no more than 100000 characters"),
        ({"question": "a\x00b"}, "question: Null characters"),
        ({"system_prompt": "a\x00b"}, "system_prompt: Null characters"),
        ({"temperature": "nan"}, "temperature"),
        ({"rubric": "genral"}, "Did you mean “general”?"),
    ],
    ids=range(11),
)
def test_bad_input_is_refused_with_its_cause(api, models, fields, words):
    LanguageModel.objects.filter(code="qwen-c").update(is_active=False)
    response = api.post("/api/v1/sessions/", {"question": "Why?", "models": ["gpt-a", "claude-b"], **fields})
    assert response.status_code == 400
    assert words in response.json()["detail"]
    assert not Session.objects.exists()


def test_ten_submissions_a_minute_for_each_user_and_refusals_do_not_count(api, api_as, submit):
    body = {"question": "Why?", "models": ["gpt-a", "claude-b"]}
    api.post("/api/v1/sessions/", {**body, "models": ["gpt-a", "nobody"]})
    for _ in range(10):
        submit()
    limited = api.post("/api/v1/sessions/", body)
    assert (limited.status_code, limited.json()["code"]) == (429, "rate_limited")
    assert 0 < int(limited["Retry-After"]) <= 60
    assert api_as("engineer").post("/api/v1/sessions/", body).status_code == 202


def test_each_persons_latest_pick_counts(submit, api_as):
    session, other = submit(), submit()
    work()
    best = session.each("id")[1]
    assert session.post("picks/", {"item": other.each("id")[0]}).status_code == 400
    session.post("picks/", {"choice": "tie"})
    session.post("picks/", {"item": best})
    api_as("operator").post(session.path + "picks/", {"choice": "all_bad"})
    assert session.state["picks"] == [
        {"user": "admin", "choice": "best", "item": best},
        {"user": "operator", "choice": "all_bad", "item": None},
    ]
