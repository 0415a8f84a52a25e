import json
import random
import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from evalplatform.core import examples
from evalplatform.webhooks.models import Delivery
from monitoring.alerting import checking
from monitoring.models import Alert, AppCheck
from tests.support.production import PROMPT, app_at, chat, count_everything, ran_under, tool_run
from tests.support.traces import says, user
from trajectories.models import Trajectory

MINUTE = timedelta(minutes=1)


@pytest.fixture
def alerts(production):
    """It checks the app `shop`, and returns its alerts."""

    def check(**query):
        count_everything()
        checking.check_app("shop")
        return production.get("alerts/", **query)["results"]

    return check


@pytest.fixture
def messages(production):
    production.call("post", "webhooks/", 201, name="Team", format="json", url="http://127.0.0.1:9/hook")
    return lambda: [delivery.payload for delivery in Delivery.objects.order_by("pk")]


@pytest.fixture
def wait(monkeypatch):
    def move_clock(**length):
        earlier = timezone.now
        monkeypatch.setattr(timezone, "now", lambda: earlier() + timedelta(**length))

    return move_clock


def priced(name, minutes_ago, fee, version="support@1"):
    app = app_at(name, ago=minutes_ago * MINUTE)
    more = {**ran_under(version), "gen_ai.usage.cost": fee}
    app.call([PROMPT, user("Hello?")], says("Hello."), more=more)
    return app


def dear_traffic(until=10):
    usual = [priced(f"usual-{number}", until + 60 - number / 2, 0.01) for number in range(60)]
    return usual + [priced(f"dear-{number}", until + 12 - number, 0.16, "support@2") for number in range(12)]


def test_a_new_problem_is_announced_once_and_without_a_users_words(production, alerts, messages, wait):
    production.send(tool_run("first", "Error: zhang's order is shut"))
    (alert,) = alerts()
    production.send(tool_run("second", "Error: zhang's order is shut"))
    wait(minutes=1)
    assert [row["id"] for row in alerts(status="open", app="shop")] == [alert["id"]]
    assert (alert["kind"], alert["suspects"]) == ("new_problem", [])
    (message,) = messages()
    assert message["data"]["alerts"][0]["problem"] == {
        "id": alert["problem"],
        "kind": "tool_error",
        "subject": "refund",
    }
    assert "zhang" not in json.dumps(message)


def test_a_fix_closes_the_alert_and_a_regression_opens_another(production, alerts, wait):
    production.send(tool_run("first", "Error: shut"))
    (alert,) = alerts()
    production.call("patch", f"problems/{alert['problem']}/", status="fixed")
    assert alerts()[0]["close_reason"] == "dealt_with"
    wait(minutes=10)
    production.send(tool_run("second", "Error: shut"))
    alerts()
    assert [(row["kind"], row["status"]) for row in alerts()] == [
        ("regressed", "open"),
        ("new_problem", "closed"),
    ]
    wait(days=1)
    assert alerts()[0]["close_reason"] == "quiet"


def test_old_imported_and_staging_failures_open_nothing_until_one_is_live(production, alerts):
    production.send(tool_run("imported", "Error: shut"))
    Trajectory.objects.update(is_imported=True)
    production.send(tool_run("old", "Error: shut", ago=61 * MINUTE), *dear_traffic(until=70))
    for environment in ("staging", "evaluation"):
        production.send(tool_run("trial", "Error: shut"), *dear_traffic(), environment=environment)
    assert alerts() == []
    production.send(tool_run("live", "Error: shut"))
    assert [row["kind"] for row in alerts(kind="new_problem")] == ["new_problem"]


def test_alerts_that_open_together_or_soon_after_a_message_make_one_digest(
    production, alerts, messages, wait
):
    production.send(tool_run("first", "Error: shut"))
    alerts()
    for number in range(7):
        production.send(tool_run(f"later-{number}", "Error: shut", tool=f"tool{number}"))
        alerts()
    wait(seconds=21)
    checking.check_for_a_while()
    _first, digest = messages()
    assert (digest["title"], digest["lines"][-1]) == ("7 alerts opened", "And 2 more alerts.")


def test_the_demos_alerts_go_to_no_webhook_and_stay_open(production, alerts, messages, wait, monkeypatch):
    monkeypatch.setattr(examples, "app_sources", [lambda: ["shop"]])
    production.send(tool_run("first", "Error: shut"))
    alerts()
    wait(days=9)
    checking.check_for_a_while()
    assert (Alert.objects.get().status, messages()) == ("open", [])


def test_a_rise_in_shuffled_history_names_its_version_and_closes_once_it_is_over(production, alerts):
    traffic = dear_traffic()
    random.Random(1).shuffle(traffic)
    production.send(*traffic)
    (alert,) = alerts()
    assert (alert["kind"], alert["metric"]) == ("rise", "fee")
    assert alert["after"]["value"] == pytest.approx(16 * alert["before"]["value"])
    (suspect,) = production.get(f"alerts/{alert['id']}/")["suspects"]
    assert (suspect["kind"], suspect["value"], suspect["rollback_url"]) == (
        "prompt_version",
        "support@2",
        None,
    )
    assert "/compare/" in suspect["diff_url"]

    production.send(*(priced(f"mended-{number}", 9 - number / 10, 0.01) for number in range(20)))
    alerts()
    assert [row["close_reason"] for row in alerts()] == ["recovered"]
    production.send(*(priced(f"again-{number}", 2, 0.16) for number in range(12)))
    assert [row["status"] for row in alerts()] == ["open", "closed"]


@pytest.mark.parametrize("reason", ["new_normal", "accepted"])
def test_a_rise_becomes_the_baseline(production, alerts, wait, reason):
    production.send(*dear_traffic())
    (alert,) = alerts()
    if reason == "accepted":
        for _press in range(2):
            production.call("post", f"alerts/{alert['id']}/accept/")
    else:
        wait(days=7)
        alerts()
    production.send(*(priced(f"still-{number}", 5, 0.16) for number in range(30)))
    assert [row["close_reason"] for row in alerts()] == [reason]
    production.send(*(priced(f"dearer-{number}", 2, 2.0) for number in range(12)))
    assert len(alerts(status="open")) == 1


@pytest.mark.parametrize("sends_praise", [True, False])
def test_scores_that_come_later_open_an_alert_that_leads_to_a_failing_turn(production, alerts, sends_praise):
    versions = ["support@1"] * 50 + ["support@2"] * 10
    talks = [chat(f"talk-{n}", ago=(65 - n) * MINUTE, prompt_version=name) for n, name in enumerate(versions)]
    production.send(*talks)
    assert alerts() == []
    for number, talk in reversed(list(enumerate(talks))):
        is_good = 0 < number < 50
        if sends_praise or not is_good:
            production.api.post(
                "/api/v1/scores/", {"name": "thumbs", "value": is_good, "trace_id": talk.trace_id}
            )
    (alert,) = alerts(kind="rise")
    assert (alert["metric"], alert["before"]["value"], alert["after"]["value"]) == ("score:thumbs", 0.02, 1)
    assert "support@2: 100.0% (72.2% to 100.0%), against 2.0%" in alert["what_changed"]
    detail = production.get(f"alerts/{alert['id']}/")
    assert detail["turn_url"] == Trajectory.objects.get(external_id="talk-59").turn_url(1) + "#model-output"
    assert len(production.listed_at(detail["conversations_url"])) == 10
    assert alerts(kind="new_problem")[0]["suspects"][0]["value"] == "support@2"


def test_traffic_that_stops_and_comes_back(production, alerts, wait):
    production.send(*(chat(f"talk-{number}", ago=(50 + 2 * number) * MINUTE) for number in range(100)))
    assert alerts() == []
    wait(seconds=31)
    checking.check_for_a_while()
    assert [(row["kind"], row["status"]) for row in alerts()] == [("silence", "open")]
    production.send(chat("back"))
    assert alerts()[0]["close_reason"] == "recovered"


def test_a_threshold_in_staging_opens_and_closes(production, alerts, wait):
    limit = {"app": "shop", "environment": "staging", "metric": "mark:tool_error", "min_conversations": 3}
    production.call("post", "thresholds/", 400, **limit, above=10)
    production.call("post", "thresholds/", 400, **limit | {"metric": "mark:rude"}, above=0.5)
    threshold = production.call("post", "thresholds/", 201, **limit, above=0.5)
    production.send(tool_run("a", "Error: shut"), tool_run("b", "Error: shut"), environment="staging")
    assert alerts() == []
    production.send(chat("c"), environment="staging")
    assert [row["summary"] for row in alerts()] == ["It is 66.7% in 3 conversations, and the limit is 50.0%."]
    production.call("patch", f"thresholds/{threshold['id']}/", above=0.6)
    assert [row["close_reason"] for row in alerts()] == [None, "withdrawn"]
    wait(hours=1)
    assert alerts()[0]["close_reason"] == "recovered"
    production.call("delete", f"thresholds/{threshold['id']}/", 204)
    assert len(alerts()) == 2


def test_an_apps_alerts_go_with_its_last_conversation(production, alerts):
    production.send(tool_run("only", "Error: shut"))
    production.call("post", "thresholds/", 201, app="shop", metric="latency", above=1, min_conversations=1)
    assert len(alerts()) == 2
    production.api.delete(f"/api/v1/trajectories/{Trajectory.objects.get().pk}/")
    assert (alerts(), AppCheck.objects.count()) == ([], 0)


@pytest.mark.django_db(transaction=True)
def test_several_workers_open_and_announce_an_alert_once(production, messages, monkeypatch):
    production.send(tool_run("first", "Error: shut"), *dear_traffic())
    count_everything()
    all_have_read = threading.Barrier(3, timeout=30)
    store = checking._store

    def store_together(*arguments):
        all_have_read.wait()
        store(*arguments)

    def work():
        checking.check_app("shop")
        connection.close()

    monkeypatch.setattr(checking, "_store", store_together)
    workers = [threading.Thread(target=work) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert Alert.objects.count() == 2
    assert [message["data"]["alert_count"] for message in messages()] == [2]
