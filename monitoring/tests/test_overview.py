from datetime import timedelta

from evalplatform.core import examples
from monitoring.selectors import overview as selector
from tests.support.production import chat, tool_run

FAILED = '{"error": "the order is closed"}'


def days(count):
    return timedelta(days=count)


def names(overview):
    return [week["app"] for week in overview["apps"]]


def test_each_figure_of_a_week_counts_exactly_the_conversations_of_its_link(production):
    production.send(*[tool_run(f"old-{age}", FAILED, ago=days(age)) for age in (8, 15)])
    production.send(*[tool_run(f"new-{age}", FAILED, ago=days(age)) for age in (1, 3)], chat("fine"))
    production.send(tool_run("other", FAILED, tool="search"))
    # This one failed last week, and went on in this week.
    production.send(tool_run("long", FAILED, ago=days(9)), chat("long", ago=days(2)))
    production.send(tool_run("tried", FAILED), environment="staging")

    overview = production.get("overview/")
    assert (overview["environment"], overview["environments"]) == ("production", ["production", "staging"])
    (shop,) = overview["apps"]
    assert (shop["week"]["conversations"], shop["previous"]["conversations"]) == (5, 1)
    assert shop["week"]["usage"]["fee"] is None
    assert [top["problem"]["subject"] for top in shop["problems"]] == ["refund", "search"]
    top = shop["problems"][0]
    assert (top["conversations"], top["previous_conversations"]) == (3, 1)
    periods = [shop["week"], shop["previous"], *shop["week"]["series"]]
    counts = [top["conversations"], top["previous_conversations"], *top["series"]]
    for period, count in zip(periods, counts, strict=True):
        assert len(production.listed_at(period["url"])) == period["conversations"]
        assert len(production.listed_at(period["url"], problem=top["problem"]["id"])) == count

    production.call("patch", f"problems/{top['problem']['id']}/", status="ignored")
    assert production.get("overview/")["apps"][0]["problem_count"] == 1


def test_with_only_old_traffic_outside_production_it_shows_that(production):
    production.send(chat("evaluated"), environment="evaluation")
    production.send(chat("first", ago=days(100)), chat("last", ago=days(92)), environment="staging")

    overview = production.get("overview/")
    (shop,) = overview["apps"]
    assert overview["environment"] == "staging"
    assert (shop["week"]["conversations"], shop["previous"]["conversations"]) == (1, 1)
    assert production.get("overview/", environment="production")["apps"] == []


def test_many_apps_come_in_pages_and_a_quiet_one_leads_to_its_last_week(production, monkeypatch):
    monkeypatch.setattr(selector, "APPS_ON_A_PAGE", 2)
    for app, count in (("a", 1), ("b", 3), ("c", 2)):
        production.send(*[chat(f"{app}-{number}") for number in range(count)], app=app)
    production.send(chat("gone", ago=days(40)), app="retired")

    first = production.get("overview/")
    second = production.get("overview/", page=2)
    assert (names(first), first["has_more_apps"]) == (["b", "c"], True)
    assert (names(second), second["has_more_apps"]) == (["a"], False)
    (quiet,) = first["quiet_apps"]
    (retired,) = production.get("overview/", app=quiet["app"], until=quiet["active_until"])["apps"]
    assert (retired["app"], retired["week"]["conversations"]) == ("retired", 1)


def test_the_demos_week_stays_whole_and_gives_way_to_the_teams_own(production, monkeypatch):
    monkeypatch.setattr(examples, "app_sources", [lambda: ["demo"]])
    production.send(chat("first", ago=days(9)), chat("last", ago=days(3)), app="demo")
    (demo,) = production.get("overview/")["apps"]
    assert (demo["is_demo"], demo["week"]["conversations"]) == (True, 2)

    production.send(chat("ours"), environment="staging")
    overview = production.get("overview/")
    assert names(overview) == ["shop"]
    assert names(production.get("overview/", app="demo")) == ["demo"]
    assert production.get("production/")["conversations"] == 0


def test_traffic_folds_the_first_steps_away(production, pages):
    assert "Get started" in pages.get("/admin/").text
    production.send(chat("tried"), environment="staging")
    home = pages.get("/admin/").text
    assert "Get started" not in home
    assert "Add a provider" in home
    assert "bundles/overview.js" in home
