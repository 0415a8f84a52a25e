"""A monitor checks what the end user saw, once, however the spans arrive."""

import json
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from evalplatform.scoring.models import Score
from monitoring.models import UncheckedTurns
from monitoring.monitors.final_answers import QUIET_TIME
from tests.support.monitors import queue_checks
from tests.support.production import PROMPT, app_at, chat
from tests.support.traces import asks, result, says, system, user
from trajectories.models import Trajectory, TurnChange

QUESTION = [PROMPT, user("Where is my order?")]
ANSWER = "It left the warehouse today."


@pytest.fixture(autouse=True)
def monitor(production):
    return production.call("post", "monitors/", 201, name="m", app="shop", assertions=[{"type": "is-json"}])


def checked():
    queue_checks()
    return sorted(Score.objects.given().values_list("span_id", flat=True))


def ids(*spans):
    return sorted(span["spanId"] for span in spans)


def test_tool_steps_routers_and_sub_agents_are_not_answers(production):
    app = app_at("c")
    root = app.agent("support")
    app.call([system("Route it."), QUESTION[1]], says("orders"), parent=root)
    app.call(QUESTION, {**asks("research"), "content": "One moment."}, parent=root)
    tool = app.tool("research", returned="shipped", parent=root)
    app.call([system("You research."), user("order 7")], says("shipped"), parent=tool)
    answer = app.call([*QUESTION, asks("research"), result("shipped")], says(ANSWER), parent=root)
    production.send(app)
    assert checked() == ids(answer)


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [("Write a title for: Where is my order?", "Order status"), (f"Is this safe? {ANSWER}", "safe")],
)
def test_a_side_call_after_the_answer_is_not_the_answer(production, prompt, reply):
    app = app_at("c")
    root = app.agent("support")
    answer = app.call(QUESTION, says(ANSWER), parent=root)
    app.call([user(prompt)], says(reply), parent=root)
    production.send(app)
    assert checked() == ids(answer)


def test_the_outermost_spans_output_tells_which_reply_was_shown(production):
    app = app_at("c")
    root = app.span("handle", {"output.value": json.dumps({"reply": "今天已发货。"})})
    answer = app.call(QUESTION, says("今天已发货。"), parent=root)
    app.call([user("Suggest what to ask next.")], says("Ask when it arrives."), parent=root)
    production.send(app)
    assert checked() == ids(answer)


def test_a_short_answer_that_was_written_from_a_draft_is_the_answer(production):
    app = app_at("c")
    root = app.agent("support")
    app.call(QUESTION, says(ANSWER), parent=root)
    answer = app.call([user(f"Shorten this. Title: order. {ANSWER}")], says("Today."), parent=root)
    production.send(app)
    assert checked() == ids(answer)


def test_a_step_that_asks_for_its_tool_in_plain_text_is_not_an_answer(production):
    app = app_at("c")
    root = app.agent("support")
    app.call(QUESTION, says("Action: track"), parent=root)
    app.tool("track", returned="shipped", parent=root)
    answer = app.call(
        [*QUESTION, says("Action: track"), user("Observation: shipped")], says(ANSWER), parent=root
    )
    production.send(app)
    assert checked() == ids(answer)


def test_a_run_that_ends_in_an_error_has_no_answer(production):
    app = app_at("c")
    root = app.agent("support")
    app.call([system("Route it."), QUESTION[1]], says("orders"), parent=root)
    app.call(QUESTION, error="overloaded", parent=root)
    production.send(app)
    assert checked() == []


def test_each_reply_of_a_long_dialogue_in_one_trace_is_an_answer(production):
    app = app_at("c")
    messages = [PROMPT]
    for number in range(130):
        messages += [user(f"q{number}"), says(f"a{number}")]
    app.converse(*messages)
    production.send(app)
    checked()
    assert checked() == ids(*app.spans)


def test_an_answer_waits_for_the_rest_of_its_trace(production):
    app = app_at("c")
    root = app.agent("support")
    draft = app.call([system("Draft it."), QUESTION[1]], says("shipped"), parent=root)
    answer = app.call(QUESTION, says(ANSWER), parent=root)
    for span in (draft, answer):
        production.send(span)
        assert checked() == []
    production.send(root)
    assert checked() == ids(answer)
    assert Score.objects.count() == 1
    assert not UncheckedTurns.objects.exists()


def test_a_trace_whose_outermost_span_never_comes_is_checked_once_it_is_quiet(production):
    app = app_at("c")
    answer = app.call(QUESTION, says(ANSWER), parent=app.agent("gateway"))
    production.send(answer)
    assert checked() == []
    Trajectory.objects.update(received_at=timezone.now() - QUIET_TIME - timedelta(seconds=1))
    assert checked() == ids(answer)


def test_a_reply_that_a_late_span_shows_to_be_a_draft_loses_its_score(production):
    app = app_at("c")
    root = app.agent("support")
    draft = app.call([system("Draft it."), QUESTION[1]], says("shipped"), parent=root)
    answer = app.call(QUESTION, says(ANSWER), parent=root)
    production.send(root, draft)
    assert checked() == ids(draft)
    production.send(answer)
    assert checked() == ids(answer)
    assert production.problem(kind="monitor")["occurrences"] == 1


@pytest.mark.parametrize("seed", range(5))
def test_any_order_of_arrival_ends_with_one_score_for_each_answer(production, seed):
    app = app_at("c")
    history = [PROMPT]
    answers = []
    for number in range(2):
        app.next_trace()
        root = app.agent("support")
        history.append(user(f"Order {number}?"))
        app.call(history, asks("research", call_id=str(number)), parent=root)
        tool = app.tool("research", returned="shipped", call_id=str(number), parent=root)
        app.call([system("You research."), user(f"order {number}")], says("shipped"), parent=tool)
        history += [asks("research", call_id=str(number)), result("shipped", call_id=str(number))]
        answers.append(app.call(history, says(f"Order {number} has left."), parent=root))
        history.append(says(f"Order {number} has left."))
    for span in random.Random(seed).sample(app.spans, len(app.spans)):
        production.send(span)
        checked()
    assert checked() == ids(*answers)
    assert Score.objects.count() == 2


def test_renumbering_repeats_and_recounts_check_nothing_twice(production):
    later = chat("c")
    earlier = chat("c", question="First?", ago=timedelta(days=14))
    production.send(later)
    checked()
    production.send(earlier, later)
    checked()
    TurnChange.objects.create(trajectory_id=Trajectory.objects.get().pk, from_turn=1)
    assert checked() == ids(*later.spans, *earlier.spans)
    assert Score.objects.count() == 2
