import random
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from evalplatform.gateway.models import LanguageModel
from monitoring.counting import following, recounting, totals
from monitoring.models import Checkpoint, CountedConversation, HourlyTally, Occurrence, Problem
from tests.support.fuzzing import TIMES
from tests.support.production import PROMPT, app_at, chat, count_everything, tool_run
from tests.support.traces import asks, result, says, user
from trajectories.models import Mark, Store, Trajectory, TurnChange
from trajectories.storage.refreshing import refresh_stale
from trajectories.tasks import erase_expired


def test_a_week_is_summed_up_against_the_week_before(production, models):
    production.send(chat("a"), tool_run("b", "Error: closed"), chat("old", ago=timedelta(days=8)))
    production.send(chat("a"), environment="staging")
    production.send(chat("c"), app="desk")

    week = production.get("production/", app="shop")
    assert (week["conversations"], week["calls"], week["latency_ms"]) == (2, 3, 50)
    assert (week["usage"]["input_tokens"], week["usage"]["fee"]) == (300, "0.0012")
    assert week["marks"] == dict.fromkeys(Mark.values, 0) | {"tool_error": 1}
    assert (week["previous"]["conversations"], week["previous"]["usage"]["fee"]) == (1, "0.0004")
    assert sum(step["calls"] for step in week["series"]) == 3
    assert (len(week["series"]), week["apps"], week["is_complete"]) == (8, ["desk", "shop"], True)
    assert production.get("production/")["conversations"] == 3
    assert production.get("production/", environment="staging")["conversations"] == 1


def test_an_unknown_fee_is_not_zero_and_follows_a_price_that_is_set_later(production, provider):
    production.send(chat("a", model="house-7b"))
    week = production.get("production/")
    assert (week["usage"]["fee"], week["unknown_cost_calls"]) == (None, 1)

    LanguageModel.objects.create(
        code="house", model="house-7b", provider=provider, input_price=2, output_price=10
    )
    following.count_for_a_while()
    week = production.get("production/")
    assert (week["usage"]["fee"], week["unknown_cost_calls"]) == ("0.0004", 0)

    production.call("put", "currency/", code="CNY", per_usd="7", convert=True)
    following.count_for_a_while()
    assert production.get("production/")["usage"]["fee"] == "0.0028"


@pytest.mark.parametrize(
    ("query", "named"),
    [
        ({"since": "2026-03-02", "until": "2026-03-01"}, "until"),
        ({"since": "yesterday"}, "since"),
        ({"until": "9999-12-31"}, "until"),
        ({"ap": "shop"}, "app"),
    ],
)
def test_a_faulty_query_is_refused(api, query, named):
    response = api.get("/api/v1/production/", query)
    assert response.status_code == 400
    assert named in response.json()["detail"]


def test_the_longest_period_has_few_steps_and_a_date_includes_its_day(production):
    production.send(chat("a", ago=timedelta(days=2)))
    ages = production.get("production/", since="1901-01-01", until="8999-01-01")
    assert (ages["conversations"], ages["previous"]["conversations"]) == (1, 0)
    assert len(ages["series"]) <= 180
    day = timezone.localdate(Trajectory.objects.get().ended_at).isoformat()
    assert production.get("production/", since=day, until=day)["conversations"] == 1


def random_conversation(chance, name):
    app = app_at(
        name, ago=timedelta(minutes=chance.randrange(5, 300)), end_user=f"user-{chance.randrange(3)}"
    )
    history = [PROMPT]
    for exchange in range(chance.randrange(1, 5)):
        app.next_trace()
        if chance.random() < 0.3:
            app._start_ns += 3600 * 10**9
        root = app.agent("helper")
        history.append(user(f"Question {exchange} of {name}"))
        model = chance.choice(["gpt-a", "house-7b"])
        request = asks(chance.choice(["stock", "refund"]), {"order": chance.randrange(2)}, f"call-{exchange}")
        returned = chance.choice(["Error: order 7 is closed", "Error: no stock", "[]", "fine"])
        calls = [app.call(history, request, model=model, parent=root, tokens=chance.choice([None, (90, 9)]))]
        history += [request, result(returned, f"call-{exchange}")]
        error = chance.choice([None, None, "Overloaded"])
        calls.append(app.call(history, says("Done."), model=model, parent=root, error=error))
        history.append(says("Done."))
        # Only the root names the conversation, so a trace that comes without it is merged in later.
        for call in calls:
            call["attributes"] = [pair for pair in call["attributes"] if pair["key"] != "session.id"]
    return app


def assert_figures_equal_their_list(production, figures):
    rows = production.listed_at(figures["url"])
    details = [production.get(f"trajectories/{row['id']}/") for row in rows]
    assert figures["conversations"] == len(rows)
    assert figures["calls"] == sum(row["turn_count"] for row in rows)
    assert figures["unknown_cost_calls"] == sum(detail["unknown_cost_calls"] for detail in details)
    for name, total in figures["usage"].items():
        known = [Decimal(detail["usage"][name]) for detail in details if detail["usage"][name] is not None]
        expected = sum(known) if known or not rows else None
        assert (None if total is None else Decimal(total)) == expected, name
    marks = Counter(mark["mark"] for row in rows for mark in row["marks"])
    assert +Counter(figures["marks"]) == marks


def counted_rows():
    """Returns all that counting has stored, without the ids that it gave out."""
    problem_fields = ["key", "occurrence_count", "conversation_count", "first_seen_at", "last_seen_at"]
    occurrence_fields = ["problem__key", "trajectory_id", "turn", "span_id", "score_id", "at", "release"]
    return {
        "tallies": list(HourlyTally.objects.order_by("app", "hour").values_list("app", "hour", "sums")),
        "checkpoints": sorted(Checkpoint.objects.values_list("trajectory_id", "turn_count")),
        "problems": sorted(Problem.objects.values_list(*problem_fields)),
        "occurrences": Counter(Occurrence.objects.values_list(*occurrence_fields)),
    }


def count_from_nothing():
    for model in (Problem, HourlyTally, Checkpoint, CountedConversation):
        model.objects.all().delete()
    for pk in Trajectory.objects.values_list("pk", flat=True):
        TurnChange.objects.create(trajectory_id=pk, from_turn=1)
    count_everything()


def disturb(production, chance, traces):
    """Does one of the things that can happen between two batches of spans."""
    draw = chance.random()
    ids = sorted(Trajectory.objects.filter(span_count__gt=0).values_list("pk", flat=True))
    if draw < 0.1 and ids:
        assert production.api.delete(f"/api/v1/trajectories/{chance.choice(ids)}/").status_code == 204
    elif draw < 0.2 and ids:
        Store.objects.update_or_create(pk=1, defaults={"retention_days": 30})
        Trajectory.objects.filter(pk=chance.choice(ids)).update(
            received_at=timezone.now() - timedelta(days=31)
        )
        erase_expired()
    elif draw < 0.5:
        score = {"name": "helpful", "value": chance.random() < 0.3, "id": f"score-{chance.randrange(4)}"}
        assert (
            production.api.post("/api/v1/scores/", score | {"trace_id": chance.choice(traces)}).status_code
            == 201
        )


@pytest.mark.parametrize("seed", range(4 * TIMES))
def test_the_counts_equal_the_rows_after_late_spans_merges_deletions_and_retention(
    production, models, monkeypatch, seed
):
    # With limits this low, short conversations have checkpoints too, and take several rounds.
    monkeypatch.setattr(recounting, "CHECKPOINT_TURNS", 2)
    monkeypatch.setattr(recounting, "MAX_TURNS", 4)
    monkeypatch.setattr(following, "CHANGES_AT_ONCE", 4)
    chance = random.Random(seed)
    spans = [span for number in range(6) for span in random_conversation(chance, f"talk-{number}").spans]
    traces = sorted({span["traceId"] for span in spans})
    chance.shuffle(spans)
    for start in range(0, len(spans), 4):
        production.send(*spans[start : start + 4], app=chance.choice(["shop", "shop", "desk"]), release="1.0")
        refresh_stale()
        disturb(production, chance, traces)
        for _round in range(chance.randrange(4)):
            following.count_some()

    since = timezone.now() - timedelta(minutes=chance.randrange(60, 150))
    report = production.get("production/", since=since.isoformat())
    of_shop = production.get("production/", app="shop", until=since.isoformat())
    assert report["conversations"] + of_shop["conversations"] > 0
    for figures in (report, report["previous"], chance.choice(report["series"]), of_shop):
        assert_figures_equal_their_list(production, figures)
    for problem in production.problems():
        assert production.get("trajectories/", problem=problem["id"])["count"] == problem["conversations"]
    followed = counted_rows()
    count_from_nothing()
    assert followed == counted_rows()


def test_a_long_conversation_costs_only_what_is_new(production, monkeypatch):
    app = app_at("endless")
    for number in range(110):
        app.call([user(f"Question {number}")], says("Yes."), error="Overloaded" if number == 3 else None)
        app.next_trace()
    production.send(*app.spans[:-1])
    count_everything()
    added = []
    add_turn = totals.TurnTotals.add_turn
    monkeypatch.setattr(totals.TurnTotals, "add_turn", lambda *given: added.append(add_turn(*given)))
    production.send(app.spans[-1])
    assert production.get("production/")["calls"] == 110
    assert len(added) == 10
    assert production.problem(kind="model_error")["occurrences"] == 1


def test_a_round_that_another_process_overtakes_stores_nothing_stale(production, monkeypatch):
    app = tool_run("a", "Error: closed")
    production.send(app.spans[0])
    refresh_stale()
    recount = following.recount_trajectories

    def recount_and_be_overtaken(*given, **options):
        stale = recount(*given, **options)
        monkeypatch.undo()
        production.send(app.spans[1])
        count_everything()
        return stale

    monkeypatch.setattr(following, "recount_trajectories", recount_and_be_overtaken)
    following.count_some()
    week = production.get("production/")
    assert (week["conversations"], week["calls"], production.problem()["occurrences"]) == (1, 2, 1)


def test_a_conversation_that_cannot_be_read_does_not_hold_up_the_others(production, caplog):
    production.send(chat("broken"), chat("whole"))
    refresh_stale()
    Trajectory.objects.filter(external_id="broken").update(packed_outline=b"damaged")
    assert production.get("production/")["conversations"] == 1
    assert "cannot be counted" in caplog.text
